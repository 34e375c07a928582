//! Thin wrappers for libproc and sysctl. They answer only about the user's own processes.

use std::ffi::{OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{io, mem, ptr};

/// Room for processes that start between counting and listing.
const SLACK: usize = 256;

/// `proc_regionwithpathinfo` of `<sys/proc_info.h>`.
#[repr(C)]
struct MappedFile {
    region: libc::proc_regioninfo,
    file: libc::vnode_info_path,
}

/// Allocates nothing, so it can be called between a fork and an exec. A zombie has none.
pub fn status(pid: u32) -> io::Result<libc::proc_bsdinfo> {
    // SAFETY: this flavour fills a `proc_bsdinfo`.
    unsafe { info(pid, libc::PROC_PIDTBSDINFO, 0) }
}

pub fn cwd(pid: u32) -> io::Result<PathBuf> {
    // SAFETY: this flavour fills a `proc_vnodepathinfo`.
    let folders: libc::proc_vnodepathinfo = unsafe { info(pid, libc::PROC_PIDVNODEPATHINFO, 0) }?;
    let path = folders.pvi_cdir.vip_path.as_flattened().iter();
    let path = Vec::from_iter(path.map(|byte| *byte as u8).take_while(|byte| *byte != 0));
    Ok(OsStr::from_bytes(&path).into())
}

/// The file that this very code was mapped from.
pub fn own_image() -> io::Result<libc::vinfo_stat> {
    let address = own_image as *const () as u64;
    // SAFETY: this flavour fills a `MappedFile`, for the region that holds the address.
    let mapped: MappedFile =
        unsafe { info(std::process::id(), libc::PROC_PIDREGIONPATHINFO, address) }?;
    Ok(mapped.file.vip_vi.vi_stat)
}

/// # Safety
///
/// `T` is the C structure of `flavour`, which holds only integers.
unsafe fn info<T>(pid: u32, flavour: c_int, argument: u64) -> io::Result<T> {
    let size = size_of::<T>() as c_int;
    // SAFETY: zeroes are valid integers, and the call writes at most `size` bytes.
    let (written, info) = unsafe {
        let mut info: T = mem::zeroed();
        let buffer = (&raw mut info).cast();
        let written = libc::proc_pidinfo(pid.cast_signed(), flavour, argument, buffer, size);
        (written, info)
    };
    (written == size)
        .then_some(info)
        .ok_or_else(io::Error::last_os_error)
}

pub fn usage(pid: u32) -> io::Result<libc::rusage_info_v2> {
    // SAFETY: zeroes are valid integers, and this flavour fills a `rusage_info_v2`.
    let (failed, usage) = unsafe {
        let mut usage: libc::rusage_info_v2 = mem::zeroed();
        let buffer = (&raw mut usage).cast();
        let failed = libc::proc_pid_rusage(pid.cast_signed(), libc::RUSAGE_INFO_V2, buffer);
        (failed, usage)
    };
    (failed == 0)
        .then_some(usage)
        .ok_or_else(io::Error::last_os_error)
}

pub fn program(pid: u32) -> io::Result<PathBuf> {
    let mut path = [0u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    let room = path.len() as u32;
    // SAFETY: the call writes at most `room` bytes.
    match unsafe { libc::proc_pidpath(pid.cast_signed(), path.as_mut_ptr().cast(), room) } {
        ..=0 => Err(io::Error::last_os_error()),
        length => Ok(OsStr::from_bytes(&path[..length as usize]).into()),
    }
}

pub fn pids() -> Vec<u32> {
    // SAFETY: with no buffer the call only counts.
    let count = unsafe { libc::proc_listallpids(ptr::null_mut(), 0) };
    let mut pids = vec![0u32; count.max(0) as usize + SLACK];
    let room = size_of_val(&pids[..]) as c_int;
    // SAFETY: the call writes at most `room` bytes. It returns a number of ids.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), room) };
    pids.truncate(count.max(0) as usize);
    pids
}

/// The block that [`crate::os::procargs::parse`] reads.
pub fn argument_block(pid: u32) -> Option<Vec<u8>> {
    // The whole of ARG_MAX, since a short buffer is given the block's end instead of its start.
    let most = nix::unistd::sysconf(nix::unistd::SysconfVar::ARG_MAX).ok()??;
    let mut block = vec![0u8; most as usize];
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.cast_signed()];
    let (buffer, mut length) = (block.as_mut_ptr().cast(), block.len());
    // SAFETY: the name has three parts, and the call writes at most `length` bytes and sets nothing.
    let failed = unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            3,
            buffer,
            &mut length,
            ptr::null_mut(),
            0,
        )
    };
    block.truncate(length);
    (failed == 0).then_some(block)
}
