//! What a session gives up where the supervisor stands in for a newer Landlock.

use std::fs;

use zapbox_test_support::{Fixture, Scratch, Signal, Stat, wait_until};

use crate::common::{NAMED_SOCKETS, SIGNALS, abis};

/// Even a connected pair can send to any address, so it is refused like other datagram sockets.
#[test]
fn a_datagram_pair_is_refused_until_landlock_can_judge_its_peer() {
    let scratch = Scratch::new();
    let syscall = scratch.fixture(Fixture::Syscall);
    let pairs = [&syscall, "pair-stream", "pair-seqpacket", "pair-datagram"];
    for abi in abis(&scratch) {
        // EFAULT is the kernel's answer: the fixture gives it nowhere to put the pair.
        let is_judged = abi >= NAMED_SOCKETS.since;
        let datagram = if is_judged { "EFAULT" } else { "EACCES" };
        let outcome = scratch.session(pairs).landlock_abi(abi).run();
        outcome.prints(&format!("EFAULT\nEFAULT\n{datagram}\n"));
    }
}

fn is_stopped(pid: u32) -> bool {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    threads
        .filter_map(|thread| Stat::of(thread.ok()?.file_name().to_str()?.parse().ok()?))
        .all(|thread| thread.state == 'T')
}

/// A call can be interrupted until the supervisor has received it. Stopping the supervisor makes
/// that moment last.
#[test]
fn a_signal_can_interrupt_kill_until_landlock_scopes_signals() {
    let scratch = Scratch::new();
    let syscall = scratch.fixture(Fixture::Syscall);
    for abi in abis(&scratch) {
        let mut session = scratch
            .session([&syscall, "signal", "await-go", "signal-amid-alarms"])
            .landlock_abi(abi)
            .spawn();
        session.first_line();
        session.signal(Signal::SIGSTOP);
        wait_until("the supervisor has stopped", || is_stopped(session.pid()));
        let go = scratch.write("go", "");
        session.wait_for("the last call", |session| {
            (session.stdout().lines().count() == 3).then_some(())
        });
        session.signal(Signal::SIGCONT);

        let last = if abi >= SIGNALS.since { "ok" } else { "EINTR" };
        session.finish().prints(&format!("ok\nok\n{last}\n"));
        fs::remove_file(go).unwrap();
    }
}
