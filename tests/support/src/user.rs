//! The ordinary user that commands run as. Root passes checks that users fail, so tests avoid it.

use std::fs;
use std::os::fd::AsFd;
use std::os::unix::fs::{fchown, lchown};
use std::path::Path;

use nix::unistd::geteuid;

const NOBODY: u32 = 65534;

/// The user and group id to switch to, if the tests run as root.
pub(crate) fn stand_in() -> Option<u32> {
    geteuid().is_root().then_some(NOBODY)
}

/// Gives `path` and all below it to the user that commands run as. Follows no link.
pub fn hand_over(path: impl AsRef<Path>) {
    let path = path.as_ref();
    hand_over_one(path);
    if path.is_dir() && !path.is_symlink() {
        for entry in fs::read_dir(path).expect("list a folder") {
            hand_over(entry.expect("list a folder").path());
        }
    }
}

pub(crate) fn hand_over_one(path: &Path) {
    lchown(path, stand_in(), stand_in()).unwrap_or_else(|cause| panic!("chown {path:?}: {cause}"));
}

/// Only its owner can open a pipe or a pty again by name, as `/dev/stdout` does.
pub(crate) fn hand_over_fd(fd: impl AsFd) {
    fchown(fd, stand_in(), stand_in()).expect("chown a descriptor");
}
