//! Describes a change from what the kernel says of its object.

use std::path::PathBuf;

use nix::sys::stat::FileStat;

use super::{Before, Change, Effect, Kind};

impl Change {
    pub(super) fn new(path: PathBuf, effect: Effect, before: Option<Before>) -> Change {
        Change {
            path,
            effect,
            before,
            content: None,
            opens: false,
            renamed_to: None,
        }
    }
}

impl Kind {
    pub(super) fn of(mode: u32) -> Kind {
        match mode & libc::S_IFMT {
            libc::S_IFREG => Kind::File,
            libc::S_IFDIR => Kind::Folder,
            libc::S_IFLNK => Kind::Link,
            _ => Kind::Other,
        }
    }
}

impl From<FileStat> for Before {
    #[allow(
        clippy::useless_conversion,
        reason = "a link count has 32 bits on arm64"
    )]
    fn from(status: FileStat) -> Before {
        Before {
            kind: Kind::of(status.st_mode),
            mode: status.st_mode & 0o7777,
            size: status.st_size.cast_unsigned(),
            links: status.st_nlink.into(),
            device: status.st_dev,
            inode: status.st_ino,
        }
    }
}

impl Before {
    pub(super) fn is_same_object(self, other: Before) -> bool {
        (self.device, self.inode) == (other.device, other.inode)
    }
}
