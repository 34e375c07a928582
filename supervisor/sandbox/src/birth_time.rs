//! When a file was made.

use std::fs::Metadata;
use std::path::Path;
use std::time::SystemTime;

/// The birth time of the file at `path`, whose `status` has just been read, if its file system
/// keeps one. Use this for `Metadata::created`, which always fails with musl.
pub fn born(path: &Path, status: &Metadata) -> Option<SystemTime> {
    status.created().ok().or_else(|| ask_kernel(path, status))
}

#[cfg(target_os = "linux")]
fn ask_kernel(path: &Path, status: &Metadata) -> Option<SystemTime> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    use std::os::unix::fs::MetadataExt;

    let mut flags = AtFlags::empty();
    flags.set(AtFlags::SYMLINK_NOFOLLOW, status.is_symlink());
    let found = statx(CWD, path, flags, StatxFlags::BTIME | StatxFlags::INO).ok()?;
    let time = found.stx_btime;
    let since = std::time::Duration::new(time.tv_sec.try_into().ok()?, time.tv_nsec);
    (found.stx_mask & StatxFlags::BTIME.bits() != 0 && found.stx_ino == status.ino())
        .then(|| SystemTime::UNIX_EPOCH + since)
}

#[cfg(not(target_os = "linux"))]
fn ask_kernel(_: &Path, _: &Metadata) -> Option<SystemTime> {
    None
}
