//! zapbox's cache: a folder per project that its sessions write, and copies of
//! the user's settings that they only read.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process;

use sha2::{Digest, Sha256};

use crate::Error;
use crate::boundary::make_folder;

pub struct Cache {
    root: PathBuf,
    project: PathBuf,
}

impl Cache {
    pub fn open(root: &Path, project: &Path) -> Result<Cache, Error> {
        let project = root.join("projects").join(folder_name(project));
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

/// The name under which zapbox keeps things for a project.
pub fn folder_name(project: &Path) -> String {
    let name = project.file_name().unwrap_or_default().to_string_lossy();
    // Only to help a person who looks. Tools put this path in lists and scripts, so it stays plain.
    let hint = String::from_iter(name.chars().filter(char::is_ascii_alphanumeric).take(24));
    format!("{hint}-{}", digest(project.as_os_str().as_encoded_bytes()))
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
