//! A folder that sessions can write. Nothing here follows a link, so what a session planted cannot
//! lead zapbox elsewhere.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{self, AtFlags, OFlag};
use nix::sys::stat::{self, Mode, SFlag};
use nix::unistd::{self, UnlinkatFlags};

const PLAIN: OFlag = OFlag::O_NOFOLLOW.union(OFlag::O_CLOEXEC);
const FOLDER: OFlag = PLAIN.union(OFlag::O_DIRECTORY);
const LARGEST_TEXT: u64 = 1 << 20;

pub struct Folder(OwnedFd);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Folder> {
        Ok(Folder(fcntl::open(path, FOLDER, Mode::empty())?))
    }

    /// A folder below this one, made if it is absent. A file or a link in its way is removed.
    pub fn make(&self, below: impl AsRef<Path>) -> io::Result<Folder> {
        let start = Folder(self.0.try_clone()?);
        below.as_ref().iter().try_fold(start, |parent, name| {
            parent.child(name).or_else(|_| {
                parent.remove(name);
                // If another session made it just now, or it cannot be made, opening tells.
                let _ = stat::mkdirat(&parent.0, name, Mode::S_IRWXU);
                parent.child(name)
            })
        })
    }

    /// A folder below this one, if it is there.
    pub fn find(&self, below: &Path) -> io::Result<Folder> {
        let start = Folder(self.0.try_clone()?);
        (below.iter()).try_fold(start, |parent, name| parent.child(name))
    }

    fn child(&self, name: &OsStr) -> io::Result<Folder> {
        if name == ".." || name == "/" {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        Ok(Folder(fcntl::openat(&self.0, name, FOLDER, Mode::empty())?))
    }

    pub fn has(&self, name: impl AsRef<OsStr>) -> bool {
        stat::fstatat(&self.0, name.as_ref(), AtFlags::AT_SYMLINK_NOFOLLOW).is_ok()
    }

    pub fn is_file(&self, name: &OsStr) -> bool {
        let status = stat::fstatat(&self.0, name, AtFlags::AT_SYMLINK_NOFOLLOW);
        status
            .is_ok_and(|it| SFlag::from_bits_truncate(it.st_mode) & SFlag::S_IFMT == SFlag::S_IFREG)
    }

    pub fn is_link(&self, name: &OsStr) -> bool {
        fcntl::readlinkat(&self.0, name).is_ok()
    }

    /// Removes a file or link, if there is one.
    pub fn remove(&self, name: impl AsRef<OsStr>) {
        let _ = unistd::unlinkat(&self.0, name.as_ref(), UnlinkatFlags::NoRemoveDir);
    }

    pub fn rename(&self, name: &OsStr, folder: &Folder, to: &OsStr) -> io::Result<()> {
        Ok(fcntl::renameat(&self.0, name, &folder.0, to)?)
    }

    pub fn links_to(&self, name: impl AsRef<OsStr>, target: &Path) -> bool {
        fcntl::readlinkat(&self.0, name.as_ref()).is_ok_and(|current| current == target.as_os_str())
    }

    /// Makes `name` a link to `target`, in place of any file.
    pub fn link(&self, name: impl AsRef<OsStr>, target: &Path) -> io::Result<()> {
        let name = name.as_ref();
        if self.links_to(name, target) {
            return Ok(());
        }
        self.remove(name);
        match unistd::symlinkat(target, &self.0, name) {
            Err(Errno::EEXIST) if self.links_to(name, target) => Ok(()),
            made => Ok(made?),
        }
    }

    pub fn read(&self, name: &OsStr) -> Option<String> {
        let flags = PLAIN | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
        let file = File::from(fcntl::openat(&self.0, name, flags, Mode::empty()).ok()?);
        io::read_to_string(file.take(LARGEST_TEXT)).ok()
    }

    /// Writes a new file in place of any other, by rename: a session beside this one may be reading it.
    pub fn write(&self, name: impl AsRef<OsStr>, bytes: &[u8]) -> io::Result<()> {
        let draft = format!(".zapbox-{}", std::process::id());
        self.remove(&draft);
        let flags = PLAIN | OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL;
        let mode = Mode::S_IRUSR | Mode::S_IWUSR;
        File::from(fcntl::openat(&self.0, draft.as_str(), flags, mode)?).write_all(bytes)?;
        self.rename(draft.as_ref(), self, name.as_ref())
    }
}
