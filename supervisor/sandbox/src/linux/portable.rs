//! What glibc and musl do not offer alike, as the kernel has it.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::Path;

use nix::NixPath;
use nix::errno::Errno;
use nix::fcntl::OFlag;

/// The bits of an open's flags that say whether it reads or writes. Never use `O_ACCMODE`: musl's
/// includes `O_PATH`, so an open that only names a file would pass for one that writes it.
pub(crate) const ACCESS: OFlag = OFlag::O_WRONLY.union(OFlag::O_RDWR);

/// `renameat2`, which nix has only for glibc. Each end is a folder and a name in it.
pub(crate) fn rename(
    (from_folder, from): (BorrowedFd, &Path),
    (to_folder, to): (BorrowedFd, &Path),
    flags: u32,
) -> nix::Result<()> {
    let result = from.with_nix_path(|from| {
        // SAFETY: both names end in NUL, and they and the descriptors outlive the call.
        to.with_nix_path(|to| unsafe {
            libc::syscall(
                libc::SYS_renameat2,
                from_folder.as_raw_fd(),
                from.as_ptr(),
                to_folder.as_raw_fd(),
                to.as_ptr(),
                flags,
            )
        })
    })??;
    Errno::result(result).map(drop)
}
