//! Following and reading paths that the agent may have planted.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use nix::fcntl::OFlag;

/// What a path names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Folder,
    /// A file, a link, a device or the like.
    Other,
}

/// The kernel gives up after as many.
pub const MOST_LINKS: usize = 40;

/// Follows links and `..`, also a link that leads nowhere yet. What is absent stays as written.
///
/// So does all below `/proc`, where `self` would mean the supervisor and not the caller.
pub fn resolve(path: &Path) -> PathBuf {
    let mut real = PathBuf::from("/");
    let mut ahead = match path.is_relative() {
        true => std::env::current_dir().unwrap_or_default().join(path),
        false => path.to_owned(),
    };
    // The last round walks what the last link leads to.
    for _ in 0..=MOST_LINKS {
        match walk_to_link(&mut real, &ahead) {
            Some(rest) => ahead = rest,
            None if cfg!(target_os = "macos") => return in_stored_case(&real),
            None => return real,
        }
    }
    real.join(ahead)
}

/// A Mac takes a name in any case, and Seatbelt sees the one that is stored.
fn in_stored_case(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Ok(real), _) => real,
        (Err(_), Some((parent, name))) => in_stored_case(parent).join(name),
        (Err(_), None) => path.to_owned(),
    }
}

/// `path` as it reads up to each link that is met on the way, and last as `resolve` gives it.
pub fn spellings(path: &Path) -> Vec<PathBuf> {
    let mut spellings = Vec::new();
    let mut real = PathBuf::from("/");
    let mut ahead = path.to_owned();
    while spellings.len() < MOST_LINKS {
        let spelling = without_dots(&real.join(&ahead));
        let Some(rest) = walk_to_link(&mut real, &ahead) else {
            break;
        };
        spellings.push(spelling);
        ahead = rest;
    }
    if spellings.len() < MOST_LINKS {
        spellings.push(real);
    }
    spellings
}

/// Reads a leading `~` as `home`.
pub fn expand_home(path: &Path, home: &Path) -> PathBuf {
    (path.strip_prefix("~")).map_or_else(|_| path.to_owned(), |below| home.join(below))
}

pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(component),
        }
    }
    plain
}

/// Moves `real` along `path`. At a link it stops, and returns the way that is left.
fn walk_to_link(real: &mut PathBuf, path: &Path) -> Option<PathBuf> {
    let mut components = path.components();
    // No link lies below what is absent.
    let mut is_absent = false;
    while let Some(component) = components.next() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            _ => real.push(component),
        }
        is_absent &= matches!(component, Component::Normal(_));
        if is_absent {
            continue;
        }
        if depends_on_caller(real) {
            real.extend(components);
            return None;
        }
        match fs::read_link(&real) {
            Ok(target) => {
                real.pop();
                return Some(target.join(components.as_path()));
            }
            Err(cause) => is_absent = cause.kind() == io::ErrorKind::NotFound,
        }
    }
    None
}

/// The first mebibyte of a regular file, as text.
pub fn start_of(path: &Path) -> Option<String> {
    let mut start = Vec::new();
    open(&resolve(path), u64::MAX)?
        .take(1 << 20)
        .read_to_end(&mut start)
        .ok()?;
    Some(
        String::from_utf8_lossy(&start)
            .trim_start_matches('\u{feff}')
            .to_owned(),
    )
}

pub fn kind(path: &Path) -> Option<Kind> {
    Some(kind_of(fs::symlink_metadata(path).ok()?.file_type()))
}

fn kind_of(kind: fs::FileType) -> Kind {
    if kind.is_dir() {
        Kind::Folder
    } else {
        Kind::Other
    }
}

/// Most file systems give the kind with the name, which saves a call for each entry.
pub fn entries_with_kinds(folder: &Path) -> Vec<(OsString, Option<Kind>)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .map(|entry| (entry.file_name(), entry.file_type().ok().map(kind_of)))
        .collect()
}

pub fn entries(folder: &Path) -> Vec<OsString> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name()).collect()
}

/// Whether [`resolve`] had to leave this path as it was.
pub fn depends_on_caller(path: &Path) -> bool {
    path.starts_with("/proc")
}

/// True only if nothing is there; a path that cannot be looked at is not absent.
pub fn is_absent(path: &Path) -> bool {
    let is_missing =
        |error: io::Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
    fs::symlink_metadata(path).is_err_and(is_missing)
}

/// Reads a plain file of at most `limit` bytes. An absent file reads as empty.
///
/// `None` for anything else: a link, a FIFO that would block us, a device, a larger file.
pub fn read(path: &Path, limit: u64) -> Option<Vec<u8>> {
    if is_absent(path) {
        return Some(Vec::new());
    }
    read_plain(path, limit, OFlag::O_NOFOLLOW).ok()
}

/// Opens a plain file of at most `limit` bytes.
pub fn open(path: &Path, limit: u64) -> Option<File> {
    open_plain(path, limit, OFlag::O_NOFOLLOW).ok()
}

/// Reads a plain file of at most 32 MiB, also through a link.
pub fn read_following(path: &Path) -> io::Result<Vec<u8>> {
    read_plain(path, 32 << 20, OFlag::empty())
}

/// As [`read_following`], as text without a byte order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    let bytes = read_following(path)?;
    Ok(String::from_utf8_lossy(&bytes)
        .trim_start_matches('\u{feff}')
        .to_owned())
}

/// Reads a plain file of at most `limit` bytes, opened with these further flags.
pub fn read_plain(path: &Path, limit: u64, flags: OFlag) -> io::Result<Vec<u8>> {
    // With no room to begin with, even a small file takes ten reads.
    let mut bytes = Vec::with_capacity(8 << 10);
    open_plain(path, limit, flags)?
        .take(limit)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn open_plain(path: &Path, limit: u64, flags: OFlag) -> io::Result<File> {
    let check = |metadata: fs::Metadata| match metadata.is_file() {
        false => Err(io::Error::other("it is not a regular file")),
        true if metadata.len() > limit => Err(io::Error::other(format!(
            "it is larger than {} MiB",
            limit >> 20
        ))),
        true => Ok(()),
    };
    // Look first, since opening a device may have effects, and again, since it may be swapped.
    check(match flags.contains(OFlag::O_NOFOLLOW) {
        true => fs::symlink_metadata(path)?,
        false => fs::metadata(path)?,
    })?;
    let flags = flags | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
    let file = File::options()
        .read(true)
        .custom_flags(flags.bits())
        .open(path)?;
    check(file.metadata()?)?;
    Ok(file)
}

/// The text of one of the owner's files of settings, which is often a link into a dotfiles folder.
pub fn settings(path: &Path) -> Option<String> {
    let bytes = read(&resolve(path), 1 << 20)?;
    Some(String::from_utf8_lossy(&bytes).replace('\u{feff}', ""))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_as_the_kernel_would() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("a/b")).unwrap();
        symlink("a/b", root.join("near")).unwrap();
        symlink(root.join("absent"), root.join("dangling")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        symlink("/proc/self/cwd", root.join("own")).unwrap();

        assert_eq!(resolve(&root.join("near/../c")), root.join("a/c"));
        assert_eq!(resolve(&root.join("dangling/x")), root.join("absent/x"));
        assert_eq!(resolve(&root.join("loop")), root.join("loop"));
        assert_eq!(
            resolve(&root.join("own/../../../x")),
            Path::new("/proc/self/cwd/../../../x")
        );
    }

    #[test]
    fn only_a_small_plain_file_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        fs::write(path("file"), "12345").unwrap();
        symlink("file", path("link")).unwrap();
        nix::unistd::mkfifo(&path("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();

        assert_eq!(read(&path("file"), 5).unwrap(), b"12345");
        assert_eq!(read(&path("absent"), 5).unwrap(), b"");
        assert_eq!(read(&path("file"), 4), None);
        assert_eq!(read(&path("link"), 5), None);
        assert_eq!(read(&path("fifo"), 5), None);
    }
}
