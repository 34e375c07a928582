//! The calls that the seccomp filter refuses, each beside a neighbour that reaches the kernel.

use zapbox_test_support::{Fixture, Scratch};

/// Each row is a call of `support/c/syscall.c` and its result in a session. A filter with no
/// listener must refuse the same calls.
#[track_caller]
fn expect(rows: &[(&str, &str)]) {
    let scratch = Scratch::new();
    let (syscall, take_listener) = (
        scratch.fixture(Fixture::Syscall),
        scratch.fixture(Fixture::TakeListener),
    );
    for wrapper in ["env", &take_listener] {
        let session = scratch
            .bare([wrapper])
            .arg(scratch.binary())
            .args(["run", "--", &syscall]);
        let outcome = session.args(rows.iter().map(|row| row.0)).run();
        let results: Vec<_> = rows
            .iter()
            .map(|row| row.0)
            .zip(outcome.succeeds().stdout.lines())
            .collect();
        assert_eq!(results, rows, "under {wrapper}");
    }
}

#[test]
fn typing_into_a_terminal_is_refused_whatever_the_high_bits() {
    expect(&[
        ("tiocgwinsz", "EBADF"),
        ("tiocsti", "EPERM"),
        ("tiocsti-high", "EPERM"),
        ("tioclinux", "EPERM"),
        ("tioclinux-high", "EPERM"),
    ]);
}

#[test]
fn a_session_may_add_a_filter_but_no_listener() {
    expect(&[
        ("filter", "EFAULT"),
        ("listener", "EPERM"),
        ("listener-high", "EPERM"),
    ]);
}

#[test]
fn namespaces_cannot_be_made_or_entered() {
    expect(&[
        ("clone", "EINVAL"),
        ("clone-user", "EPERM"),
        ("clone-mount", "EPERM"),
        ("clone-net", "EPERM"),
        ("clone-pid", "EPERM"),
        ("clone3", "ENOSYS"),
        ("unshare-user", "EPERM"),
        ("unshare-mount", "EPERM"),
        ("setns", "EPERM"),
    ]);
}

#[test]
fn there_is_no_other_entrance_to_the_kernel() {
    expect(&[
        ("getpid", "ok"),
        ("io_uring_setup", "ENOSYS"),
        ("io_uring_enter", "ENOSYS"),
        ("io_uring_register", "ENOSYS"),
        #[cfg(target_arch = "x86_64")]
        ("getpid-x32", "ENOSYS"),
        #[cfg(target_arch = "x86_64")]
        ("getpid-i386", "ENOSYS"),
    ]);
}

#[test]
fn keyrings_and_the_limits_of_other_processes_are_closed() {
    expect(&[
        ("add_key", "EPERM"),
        ("request_key", "EPERM"),
        ("keyctl", "EPERM"),
        ("prlimit", "EPERM"),
        ("prlimit-self", "ok"),
    ]);
}
