//! Modes, owners, times, extended attributes and truncation by path.
//!
//! Landlock does not stand behind these, not even for the broker, and most work on a read-only
//! descriptor. So such a call never proceeds: it is refused, or performed on the pinned object.

use std::ffi::CString;
use std::os::fd::AsFd;

use nix::NixPath;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, fchownat, truncate};

use super::areas::Area;
use super::pins::PinnedObject;
use super::{Attempt, Change, Effect, Kind, LockedBroker, Reply};
use crate::linux::pinned::link_to;

pub enum MetadataChange {
    Mode(u32),
    Owner(u32, u32),
    Times([TimeSpec; 2]),
    SetAttribute {
        name: CString,
        value: Vec<u8>,
        flags: libc::c_int,
    },
    RemoveAttribute(CString),
    Length(i64),
}

impl LockedBroker<'_> {
    pub(super) fn alter(&self, object: &PinnedObject, alteration: &MetadataChange) -> Attempt {
        let (path, status) = self.broker.deep.locate(object)?;
        if status.links > 1
            && let Some(own) = self.unshared(object)?
        {
            return self.alter(&own, alteration);
        }
        let (effect, what) = match alteration {
            MetadataChange::Mode(mode) => (Effect::Mode(*mode), "chmod"),
            MetadataChange::Owner(..) => (Effect::Metadata, "chown"),
            MetadataChange::Times(_) => (Effect::Metadata, "set the times of"),
            MetadataChange::SetAttribute { .. } | MetadataChange::RemoveAttribute(_) => {
                (Effect::Metadata, "set attributes of")
            }
            MetadataChange::Length(_) => (Effect::Write, "truncate"),
        };
        // A pipe, a socket or a deleted file has no name by which anyone else could meet the change.
        let is_nameless = status.links == 0 || path.is_relative();
        let is_own_pty = || status.kind == Kind::Other && self.broker.ptys.is_own(object.0.as_fd());
        match self.broker.areas.of(&path) {
            _ if is_nameless || is_own_pty() => {}
            Area::Direct | Area::Shared => {}
            Area::Brokered => self.review(&[Change::new(path, effect, Some(status))])?,
            // Scripts `touch` whatever they write to, /dev/null included.
            Area::Outside
                if matches!(alteration, MetadataChange::Times(_))
                    && status.kind == Kind::Other
                    && path.starts_with("/dev") =>
            {
                return Ok(Reply::Done);
            }
            Area::Outside => {
                self.refuse(&path, what);
                return Err(Errno::EACCES.into());
            }
        }
        perform(object, alteration)?;
        Ok(Reply::Done)
    }
}

/// The link in `/proc` leads to the pinned object and no further, even if that is itself a link.
fn perform(object: &PinnedObject, alteration: &MetadataChange) -> nix::Result<()> {
    let pinned = &link_to(object.0.as_fd());
    match alteration {
        MetadataChange::Mode(mode) => fchmodat(
            AT_FDCWD,
            pinned,
            Mode::from_bits_truncate(*mode),
            FchmodatFlags::FollowSymlink,
        ),
        MetadataChange::Owner(user, group) => fchownat(
            &object.0,
            "",
            Some(Uid::from_raw(*user)),
            Some(Gid::from_raw(*group)),
            AtFlags::AT_EMPTY_PATH,
        ),
        MetadataChange::Times([accessed, modified]) => utimensat(
            AT_FDCWD,
            pinned,
            accessed,
            modified,
            UtimensatFlags::FollowSymlink,
        ),
        MetadataChange::Length(length) => truncate(pinned, *length),
        MetadataChange::SetAttribute { name, value, flags } => pinned.with_nix_path(|path| {
            // SAFETY: both strings end in NUL, and the call reads `value.len()` bytes of the value.
            Errno::result(unsafe {
                libc::setxattr(
                    path.as_ptr(),
                    name.as_ptr(),
                    value.as_ptr().cast(),
                    value.len(),
                    *flags,
                )
            })
            .map(drop)
        })?,
        MetadataChange::RemoveAttribute(name) => pinned.with_nix_path(|path| {
            // SAFETY: both strings end in NUL.
            Errno::result(unsafe { libc::removexattr(path.as_ptr(), name.as_ptr()) }).map(drop)
        })?,
    }
}
