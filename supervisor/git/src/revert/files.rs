//! The files of a git folder, as they are now and as the session changed them.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{Dir, Mode, OFlags, openat};
use rustix::io::Errno;

use super::kind::{self, Kind};
use super::{Changes, Content};

/// The most bytes that are read from one file, or from git.
pub const MAX_BYTES: u64 = 1 << 30;
const MAX_LISTED: usize = 1_000_000;

pub struct Files<'a> {
    folder: File,
    changes: &'a Changes,
}

pub fn cannot_read(path: &Path, cause: impl Into<io::Error>) -> io::Error {
    let cause = cause.into();
    io::Error::new(cause.kind(), format!("cannot read git's {path:?}: {cause}"))
}

pub fn read_bounded(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match source.take(MAX_BYTES).read_to_end(&mut bytes)? as u64 {
        MAX_BYTES => Err(io::ErrorKind::FileTooLarge.into()),
        _ => Ok(bytes),
    }
}

pub fn lines(content: &Content) -> impl Iterator<Item = &[u8]> {
    let content = content.as_deref().unwrap_or_default();
    content.split_inclusive(|it| *it == b'\n')
}

pub fn path_from(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes.trim_ascii_end()))
}

impl<'a> Files<'a> {
    pub fn open(folder: &Path, changes: &'a Changes) -> io::Result<Self> {
        let folder = File::open(folder).map_err(|cause| cannot_read(folder, cause))?;
        Ok(Self { folder, changes })
    }

    /// Follows no link, and does not wait for a FIFO.
    pub fn open_file(&self, path: &Path) -> io::Result<Option<File>> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
        let mut names = path.iter().filter(|name| *name != "..");
        let open = |folder, name| openat(folder, name, flags | OFlags::NOFOLLOW, Mode::empty());
        match names.try_fold(openat(&self.folder, ".", flags, Mode::empty())?, open) {
            Ok(file) => Ok(Some(file.into())),
            Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
            Err(Errno::LOOP) => Err(cannot_read(path, io::Error::other("it is behind a link"))),
            Err(cause) => Err(cannot_read(path, cause)),
        }
    }

    pub fn now(&self, path: impl AsRef<Path>) -> io::Result<Content> {
        let path = path.as_ref();
        match self.open_file(path)? {
            Some(file) if file.metadata()?.is_file() => read_bounded(file)
                .map(Some)
                .map_err(|cause| cannot_read(path, cause)),
            _ => Ok(None),
        }
    }

    /// When the file was last written, since the epoch.
    pub fn modified(&self, path: &Path) -> io::Result<Option<Duration>> {
        let file = self.open_file(path)?;
        let time = file.map(|it| it.metadata()?.modified()).transpose()?;
        Ok(time.and_then(|it| it.duration_since(UNIX_EPOCH).ok()))
    }

    /// The paths directly in a folder. Anything else holds none.
    pub fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        let Some(file) = self.open_file(folder)? else {
            return Ok(paths);
        };
        if file.metadata()?.is_dir() {
            for entry in Dir::new(file)? {
                let entry = entry.map_err(|cause| cannot_read(folder, cause))?;
                let name = OsStr::from_bytes(entry.file_name().to_bytes());
                if paths.len() == MAX_LISTED {
                    return Err(cannot_read(folder, io::ErrorKind::FileTooLarge));
                } else if name != "." && name != ".." {
                    paths.push(folder.join(name));
                }
            }
        }
        Ok(paths)
    }

    /// The folder of each worktree. The main one's is the empty path.
    pub fn worktrees(&self) -> io::Result<Vec<PathBuf>> {
        Ok([vec![PathBuf::new()], self.list(Path::new("worktrees"))?].concat())
    }

    pub fn changed(&self, kind: Kind) -> impl Iterator<Item = &'a Path> {
        let changed = self.changes.iter().filter(|(_, edits)| !edits.is_empty());
        let paths = changed.map(|(path, _)| path.as_path());
        paths.filter(move |path| kind::of(path) == Some(kind))
    }

    pub fn edits(&self, path: impl AsRef<Path>) -> &'a [(Content, Content)] {
        self.changes.get(path.as_ref()).map_or(&[], Vec::as_slice)
    }

    /// What the file held before the session's first change.
    pub fn original(&self, path: &Path) -> io::Result<Content> {
        let first = self.edits(path).first();
        first.map_or_else(|| self.now(path), |edit| Ok(edit.0.clone()))
    }

    /// What it held after the last.
    pub fn left(&self, path: &Path) -> io::Result<Content> {
        let last = self.edits(path).last();
        last.map_or_else(|| self.now(path), |edit| Ok(edit.1.clone()))
    }

    /// What a file that never changes holds, or held before someone removed it.
    pub fn any_version(&self, path: &Path) -> io::Result<Content> {
        let copy = (self.edits(path).iter()).find_map(|it| it.0.clone().or(it.1.clone()));
        Ok(copy.or(self.now(path)?))
    }

    /// Whether nobody else has changed any of these files since the session first did.
    pub fn untouched<'p>(&self, paths: impl IntoIterator<Item = &'p Path>) -> io::Result<bool> {
        for path in paths {
            match self.edits(path) {
                [] => {}
                [(_, after)] if *after == self.now(path)? => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }
}
