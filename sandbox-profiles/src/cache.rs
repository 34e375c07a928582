//! zapbox's cache: a folder per project that its sessions write, and copies of
//! the user's settings that they only read.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process;

use nix::errno::Errno;
use nix::fcntl::{self, AtFlags, OFlag};
use nix::sys::stat::{self, Mode};
use nix::unistd::{self, UnlinkatFlags};
use sha2::{Digest, Sha256};

use crate::Error;
use crate::boundary::make_folder;

const FOLDER: OFlag = OFlag::O_DIRECTORY
    .union(OFlag::O_NOFOLLOW)
    .union(OFlag::O_CLOEXEC);

pub struct Cache {
    root: PathBuf,
    project: PathBuf,
}

impl Cache {
    pub fn open(root: &Path, project: &Path) -> Result<Cache, Error> {
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        // Only to help a person who looks. Tools put this path in lists and scripts, so it stays plain.
        let hint: String = name
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(24)
            .collect();
        let digest = digest(project.as_os_str().as_encoded_bytes());
        let project = root.join("projects").join(format!("{hint}-{digest}"));
        make_folder(&project).map_err(Error::at("make the cache folder", &project))?;
        Ok(Cache {
            root: root.to_owned(),
            project,
        })
    }

    /// The same project's cache below another root. Nothing is made.
    pub fn moved_to(&self, root: &Path) -> Cache {
        let name = self.project.file_name().unwrap_or_default();
        Cache {
            root: root.to_owned(),
            project: root.join("projects").join(name),
        }
    }

    /// This project's folder.
    pub fn path(&self) -> &Path {
        &self.project
    }

    pub fn all_projects(&self) -> PathBuf {
        self.root.join("projects")
    }

    /// A folder below this project's, made if it is absent.
    pub fn folder(&self, below: &str) -> io::Result<Folder> {
        Folder(fcntl::open(&self.project, FOLDER, Mode::empty())?).folder(below)
    }

    /// Keeps `text` in a file whose path ends with `name`. The rest of the path is
    /// a digest of the text, so a copy never changes under a running session.
    pub fn store_copy(&self, name: &str, text: &str) -> Result<PathBuf, Error> {
        let file = self
            .root
            .join("copies")
            .join(digest(text.as_bytes()))
            .join(name);
        write_once(&file, text, 0o600).map_err(Error::at("write", &file))?;
        Ok(file)
    }

    /// As [`Cache::store_copy`], for named scripts that share the returned folder.
    pub fn store_scripts(&self, scripts: &[(&str, String)]) -> Result<PathBuf, Error> {
        let all: String = scripts.iter().map(|(_, text)| text.as_str()).collect();
        let folder = self.root.join("wrappers").join(digest(all.as_bytes()));
        for (name, text) in scripts {
            write_once(&folder.join(name), text, 0o700).map_err(Error::at("write in", &folder))?;
        }
        Ok(folder)
    }
}

fn write_once(file: &Path, text: &str, mode: u32) -> io::Result<()> {
    if fs::metadata(file).is_ok_and(|kept| kept.len() == text.len() as u64) {
        return Ok(());
    }
    file.parent().map_or(Ok(()), make_folder)?;
    // By rename, so that a session starting beside this one never reads half a file.
    let draft = file.with_extension(process::id().to_string());
    File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(mode)
        .open(&draft)?
        .write_all(text.as_bytes())?;
    fs::rename(draft, file)
}

fn digest(bytes: &[u8]) -> String {
    let mut first = [0; 16];
    first.copy_from_slice(&Sha256::digest(bytes)[..16]);
    format!("{:032x}", u128::from_be_bytes(first))
}

/// A folder that sessions can write. Nothing here follows a link or opens an
/// existing file, so what a session planted cannot lead zapbox elsewhere.
pub struct Folder(OwnedFd);

impl Folder {
    pub fn folder(self, below: &str) -> io::Result<Folder> {
        below
            .split('/')
            .try_fold(self, |parent, name| parent.child(name))
    }

    fn child(&self, name: &str) -> io::Result<Folder> {
        if name == ".." {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        let open = || fcntl::openat(&self.0, name, FOLDER, Mode::empty());
        if let Ok(folder) = open() {
            return Ok(Folder(folder));
        }
        self.remove(name);
        // If another session made it just now, or it cannot be made, opening tells.
        let _ = stat::mkdirat(&self.0, name, Mode::S_IRWXU);
        Ok(Folder(open()?))
    }

    pub fn has(&self, name: &str) -> bool {
        stat::fstatat(&self.0, name, AtFlags::AT_SYMLINK_NOFOLLOW).is_ok()
    }

    /// Removes a file or link, if there is one.
    pub fn remove(&self, name: &str) {
        let _ = unistd::unlinkat(&self.0, name, UnlinkatFlags::NoRemoveDir);
    }

    pub fn links_to(&self, name: &str, target: &Path) -> bool {
        fcntl::readlinkat(&self.0, name).is_ok_and(|current| current == target.as_os_str())
    }

    /// Makes `name` a link to `target`, in place of any file.
    pub fn link(&self, name: &str, target: &Path) -> io::Result<()> {
        if self.links_to(name, target) {
            return Ok(());
        }
        self.remove(name);
        match unistd::symlinkat(target, &self.0, name) {
            Err(Errno::EEXIST) if self.links_to(name, target) => Ok(()),
            made => Ok(made?),
        }
    }

    /// Writes a new file, in place of any other.
    pub fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.remove(name);
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        File::from(fcntl::openat(
            &self.0,
            name,
            flags,
            Mode::S_IRUSR | Mode::S_IWUSR,
        )?)
        .write_all(bytes)
    }
}
