//! The system calls that a session is refused, and those that the supervisor hears of.

use libc::*;
use nix::errno::Errno;

use crate::linux::bpf::Action::{Allow, Fail, Notify, Pretend};
use crate::linux::bpf::{Row, Test, row};
use crate::linux::files::{SUBSTITUTES, SYS_FCHMODAT2, SYS_RENAMEAT};
use crate::linux::portable::ACCESS;
use crate::sockets::{Network, can_take_descriptors};
use crate::{Kernel, Protection};

const NAMESPACES: u32 = (CLONE_NEWUSER
    | CLONE_NEWNS
    | CLONE_NEWPID
    | CLONE_NEWNET
    | CLONE_NEWIPC
    | CLONE_NEWUTS
    | CLONE_NEWCGROUP) as u32;

pub fn refusals() -> Vec<Row> {
    let refuse = Fail(Errno::EPERM);
    // Programs treat this as an old kernel and fall back to a call that we can see.
    let absent = Fail(Errno::ENOSYS);
    let other_process = Test::has_any(0, u32::MAX);
    let new_limit = Test::has_any(2, u32::MAX);
    vec![
        // Both type into a terminal, which the owner's shell would read.
        row(SYS_ioctl, &[Test::is(1, TIOCSTI as u32)], refuse),
        row(SYS_ioctl, &[Test::is(1, TIOCLINUX as u32)], refuse),
        // A newer listener is asked first, and could let through what ours would stop.
        row(
            SYS_seccomp,
            &[
                Test::is(0, SECCOMP_SET_MODE_FILTER),
                Test::has_any(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as u32),
            ],
            refuse,
        ),
        // A ring opens, connects and renames without passing any filter.
        row(SYS_io_uring_setup, &[], absent),
        row(SYS_io_uring_enter, &[], absent),
        row(SYS_io_uring_register, &[], absent),
        // A new namespace gives capabilities back, and makes a path mean one thing to the caller
        // and another to us. `clone3` hides its flags behind a pointer.
        row(SYS_clone, &[Test::has_any(0, NAMESPACES)], refuse),
        row(SYS_unshare, &[Test::has_any(0, NAMESPACES)], refuse),
        row(SYS_setns, &[], refuse),
        row(SYS_clone3, &[], absent),
        // The user's keyrings hold secrets, and are not files.
        row(SYS_keyctl, &[], refuse),
        row(SYS_add_key, &[], refuse),
        row(SYS_request_key, &[], refuse),
        // A CPU limit of zero kills a process without sending it a signal.
        row(SYS_prlimit64, &[other_process, new_limit], refuse),
        row(
            SYS_prlimit64,
            &[other_process, new_limit.in_high_half()],
            refuse,
        ),
    ]
}

/// For a Landlock that does not govern ioctls. It asks no right for an open that neither reads nor
/// writes, and the descriptor would drive any device, the owner's terminal too.
pub fn opens_for_ioctl() -> Vec<Row> {
    let neither = |flags| {
        [
            Test::has_any(flags, O_WRONLY as u32),
            Test::has_any(flags, O_RDWR as u32),
        ]
    };
    vec![
        row(SYS_openat, &neither(2), Fail(Errno::EACCES)),
        #[cfg(target_arch = "x86_64")]
        row(SYS_open, &neither(1), Fail(Errno::EACCES)),
        // It hides its flags behind a pointer. Programs fall back to `openat`.
        row(SYS_openat2, &[], Fail(Errno::ENOSYS)),
    ]
}

pub fn exec_gate() -> Vec<Row> {
    vec![
        row(SYS_execve, &[], Notify),
        row(SYS_execveat, &[], Notify),
        // ssh-agent and gpg hide their memory this way, and we could not read what they exec.
        row(
            SYS_prctl,
            &[Test::is(0, PR_SET_DUMPABLE as u32), Test::is(1, 0)],
            Pretend,
        ),
    ]
}

/// The calls that make a pty or open its other end. Creating a file is not among them.
pub fn ptys() -> Vec<Row> {
    let reopens = |flags| {
        [
            Test::has_any(flags, ACCESS.bits() as u32),
            Test::has_none(flags, O_CREAT as u32),
        ]
    };
    vec![
        row(SYS_ioctl, &[Test::is(1, TIOCGPTPEER as u32)], Notify),
        row(SYS_openat, &reopens(2), Notify),
        #[cfg(target_arch = "x86_64")]
        row(SYS_open, &reopens(1), Notify),
    ]
}

/// Every call that changes a file by its name, or changes its metadata. Reads are not among them,
/// nor writes through a descriptor that is open already.
pub fn files() -> Vec<Row> {
    const SYS_SETXATTRAT: c_long = 463;
    const SYS_REMOVEXATTRAT: c_long = 466;
    const SYS_FILE_SETATTR: c_long = 469;
    let changes = |flags| {
        [Test::has_any(
            flags,
            (ACCESS.bits() | O_CREAT | O_TRUNC) as u32,
        )]
    };
    let mut trapped = vec![
        SYS_openat2,
        SYS_mkdirat,
        SYS_mknodat,
        SYS_symlinkat,
        SYS_linkat,
        SYS_unlinkat,
        SYS_RENAMEAT,
        SYS_renameat2,
        SYS_bind,
        SYS_truncate,
        SYS_fchmod,
        SYS_fchmodat,
        SYS_FCHMODAT2,
        SYS_fchown,
        SYS_fchownat,
        SYS_utimensat,
        SYS_setxattr,
        SYS_lsetxattr,
        SYS_fsetxattr,
        SYS_removexattr,
        SYS_lremovexattr,
        SYS_fremovexattr,
    ];
    #[cfg(target_arch = "x86_64")]
    trapped.extend([
        SYS_creat,
        SYS_mkdir,
        SYS_mknod,
        SYS_symlink,
        SYS_link,
        SYS_unlink,
        SYS_rmdir,
        SYS_rename,
        SYS_chmod,
        SYS_chown,
        SYS_lchown,
        SYS_utime,
        SYS_utimes,
        SYS_futimesat,
    ]);
    let mut rows = vec![
        row(SYS_openat, &changes(2), Notify),
        #[cfg(target_arch = "x86_64")]
        row(SYS_open, &changes(1), Notify),
    ];
    rows.extend(trapped.drain(..).map(|call| row(call, &[], Notify)));
    // Newer spellings of the above, for which programs have a fallback.
    rows.extend(
        [SYS_SETXATTRAT, SYS_REMOVEXATTRAT, SYS_FILE_SETATTR]
            .map(|call| row(call, &[], Fail(Errno::ENOSYS))),
    );
    // The broker would act for a program that had confined itself further, so it is told that it cannot.
    rows.extend(
        [SYS_landlock_create_ruleset, SYS_landlock_restrict_self]
            .map(|call| row(call, &[], Fail(Errno::EOPNOTSUPP))),
    );
    rows.extend(
        CHANGING_IOCTLS
            .map(|request| row(SYS_ioctl, &[Test::is(1, request)], Fail(Errno::EOPNOTSUPP))),
    );
    rows
}

/// Every open that could read a file, and what `restart` and `substitute` need to keep that unseen. An open that can only give a folder or a pin is not among them.
pub fn reads() -> Vec<Row> {
    let reads = |flags| [Test::has_none(flags, (O_DIRECTORY | O_PATH) as u32)];
    let is_substitute =
        Test::is(0, SUBSTITUTES.start as u32).within(!(SUBSTITUTES.len() as u32 - 1));
    let of_descriptor = Test::has_any(3, AT_EMPTY_PATH as u32);
    vec![
        row(SYS_openat, &reads(2), Notify),
        #[cfg(target_arch = "x86_64")]
        row(SYS_open, &reads(1), Notify),
        row(
            SYS_rt_sigaction,
            &[Test::is(0, SIGCHLD as u32), Test::has_any(1, u32::MAX)],
            Notify,
        ),
        row(SYS_fstat, &[is_substitute], Notify),
        row(SYS_newfstatat, &[is_substitute, of_descriptor], Notify),
    ]
}

/// These change a file or a folder through a descriptor that was opened only to read it.
const CHANGING_IOCTLS: [u32; 12] = [
    0x4008_6602, // FS_IOC_SETFLAGS
    0x401c_5820, // FS_IOC_FSSETXATTR
    0x4008_7602, // FS_IOC_SETVERSION
    0x4008_6604, // EXT4_IOC_SETVERSION
    0x4080_6685, // FS_IOC_ENABLE_VERITY
    0x800c_6613, // FS_IOC_SET_ENCRYPTION_POLICY
    0x5000_9401, // BTRFS_IOC_SNAP_CREATE
    0x5000_9417, // BTRFS_IOC_SNAP_CREATE_V2
    0x5000_940e, // BTRFS_IOC_SUBVOL_CREATE
    0x5000_9418, // BTRFS_IOC_SUBVOL_CREATE_V2
    0x5000_940f, // BTRFS_IOC_SNAP_DESTROY
    0x5000_943f, // BTRFS_IOC_SNAP_DESTROY_V2
];

/// A `sendmsg` with just these flags is left to Landlock. The listener is handed over by one.
pub const UNTRAPPED_SEND: c_int = MSG_EOR | MSG_NOSIGNAL;

/// Sockets. With an open network only unix sockets are guarded.
pub fn sockets(network: &Network, kernel: Kernel) -> Vec<Row> {
    let guards_unix = !kernel.gives(Protection::NamedSockets);
    let mut rows = vec![row(SYS_connect, &[], Notify), row(SYS_bind, &[], Notify)];
    if network.keeps_to_loopback {
        rows.push(row(SYS_listen, &[], Notify));
    }
    if network.open && !guards_unix {
        return rows;
    }
    let family = |family: c_int| Test::is(0, family as u32);
    let kind = |kind: c_int| Test::is(1, kind as u32).within(0xf);
    let protocol = |protocol: c_int| Test::is(2, protocol as u32);
    if guards_unix {
        // A datagram names its peer in `sendmsg`, where we cannot judge it. SOCK_RAW is one too.
        for call in [SYS_socket, SYS_socketpair] {
            let is_datagram = [
                family(AF_UNIX),
                Test::is_not(1, SOCK_STREAM as u32).within(0xf),
                Test::is_not(1, SOCK_SEQPACKET as u32).within(0xf),
            ];
            rows.push(row(call, &is_datagram, Fail(Errno::EACCES)));
        }
    }
    rows.push(row(
        SYS_socket,
        &[family(AF_UNIX)],
        if guards_unix { Notify } else { Allow },
    ));
    // How programs list the machine's addresses.
    rows.push(row(
        SYS_socket,
        &[family(AF_NETLINK), protocol(NETLINK_ROUTE)],
        Allow,
    ));
    if network.open {
        rows.push(row(SYS_socket, &[], Notify));
        return rows;
    }
    for internet in [AF_INET, AF_INET6].map(family) {
        rows.extend([0, IPPROTO_TCP].map(|tcp| {
            row(
                SYS_socket,
                &[internet, kind(SOCK_STREAM), protocol(tcp)],
                Notify,
            )
        }));
        // Where Landlock does not keep it from sending, it is refused with a word.
        let action = if kernel.governs_udp() { Allow } else { Notify };
        rows.extend([0, IPPROTO_UDP].map(|udp| {
            row(
                SYS_socket,
                &[internet, kind(SOCK_DGRAM), protocol(udp)],
                action,
            )
        }));
    }
    // Java lists interfaces through a UDP socket, and survives only this error.
    rows.extend([
        row(SYS_socket, &[], Fail(Errno::EPROTONOSUPPORT)),
        row(
            SYS_socketpair,
            &[Test::is_not(0, AF_UNIX as u32)],
            Fail(Errno::EPROTONOSUPPORT),
        ),
    ]);
    // Fast Open connects as it sends.
    for (call, flags) in [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)] {
        rows.push(row(
            call,
            &[Test::has_any(flags, MSG_FASTOPEN as u32)],
            Fail(Errno::EOPNOTSUPP),
        ));
    }
    // Landlock refuses each datagram that names its peer, so the supervisor sends those that may go.
    if kernel.governs_udp() && can_take_descriptors() {
        rows.extend([
            row(SYS_sendto, &[Test::has_any(5, u32::MAX)], Notify),
            row(
                SYS_sendmsg,
                &[Test::is_not(2, UNTRAPPED_SEND as u32)],
                Notify,
            ),
            row(SYS_sendmmsg, &[], Notify),
        ]);
    }
    // A routing header sends packets by way of an address that nobody judged.
    for option in [IPV6_RTHDR, IPV6_2292RTHDR, IPV6_2292PKTOPTIONS] {
        rows.push(row(
            SYS_setsockopt,
            &[Test::is(1, IPPROTO_IPV6 as u32), Test::is(2, option as u32)],
            Fail(Errno::EPERM),
        ));
    }
    rows
}

/// Every way to signal a process, for a Landlock that does not scope signals.
pub fn signals() -> Vec<Row> {
    const F_SETOWN_EX: u32 = 15;
    const FIOSETOWN: u32 = 0x8901;
    const SIOCSPGRP: u32 = 0x8902;
    let by_number = [
        SYS_kill,
        SYS_tkill,
        SYS_tgkill,
        SYS_rt_sigqueueinfo,
        SYS_rt_tgsigqueueinfo,
    ];
    // A trapped call can fail with EINTR, so what is certain to stay inside is not trapped.
    let mut rows = vec![row(SYS_kill, &[Test::is(0, 0)], Allow)];
    rows.extend(by_number.map(|call| row(call, &[], Notify)));
    rows.extend([
        row(SYS_fcntl, &[Test::is(1, F_SETOWN as u32)], Notify),
        // These name their target by a descriptor or in memory, and either could change under us.
        row(SYS_pidfd_send_signal, &[], Fail(Errno::ENOSYS)),
        row(SYS_fcntl, &[Test::is(1, F_SETOWN_EX)], Fail(Errno::EPERM)),
        row(SYS_ioctl, &[Test::is(1, FIOSETOWN)], Fail(Errno::EPERM)),
        row(SYS_ioctl, &[Test::is(1, SIOCSPGRP)], Fail(Errno::EPERM)),
    ]);
    rows
}
