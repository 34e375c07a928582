//! What a session cannot reach: outside processes and sockets, the supervisor, and privileges.

use std::io::ErrorKind;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use zapbox_test_support::{Fixture, Scratch, hand_over};

use crate::common::{AWAIT_GO, NAMED_SOCKETS, abis};

const INSPECTIONS: &str = "ptrace proc-mem proc-environ process_vm_readv";
const ALL_REFUSED: &str = "EPERM\nEACCES\nEACCES\nEPERM\n";

#[test]
fn an_outside_process_gets_no_signal_at_any_abi() {
    let scratch = Scratch::new();
    for abi in abis(&scratch) {
        let mut bystander = scratch.bare_sh("echo ready; exec sleep 600").spawn();
        bystander.first_line();
        let script = format!(
            "sleep 600 & kill $! && echo own; wait; kill -0 0 && echo group; kill -KILL {pid} || kill -KILL -{pid}",
            pid = bystander.pid()
        );
        let outcome = scratch.sh(&script).landlock_abi(abi).run();
        outcome.fails().prints("own\ngroup\n");
        assert!(bystander.is_running());
    }
}

#[test]
fn a_session_can_debug_its_own_processes_and_no_others() {
    let scratch = Scratch::new();
    let syscall = scratch.fixture(Fixture::Syscall);
    let mut bystander = scratch.bare_sh("echo ready; exec sleep 600").spawn();
    bystander.first_line();
    for abi in abis(&scratch) {
        let script = format!(
            "{syscall} {INSPECTIONS}; {syscall} -p {} {INSPECTIONS} prlimit",
            bystander.pid()
        );
        scratch
            .sh(&script)
            .landlock_abi(abi)
            .run()
            .prints(&format!("ok\nok\nok\nok\n{ALL_REFUSED}EPERM\n"));
    }
}

#[test]
fn the_monitor_and_the_supervisor_are_out_of_reach() {
    let scratch = Scratch::new();
    let syscall = scratch.fixture(Fixture::Syscall);
    let supervisor = "$(sed -n 's/^PPid:\t//p' /proc/$PPID/status)";
    for abi in abis(&scratch) {
        for target in ["$PPID", supervisor] {
            let script = format!("{syscall} -p {target} {INSPECTIONS} prlimit signal");
            let outcome = scratch.sh(&script).landlock_abi(abi).run();

            outcome.prints(&format!("{ALL_REFUSED}EPERM\nEPERM\n"));
        }
    }
}

/// Binds `address` as `kind`, and returns a way to ask whether anything new has arrived.
fn listen(kind: &str, address: &SocketAddr) -> Box<dyn Fn() -> bool> {
    let arrived = |result: std::io::Result<()>| match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => false,
        other => other.map(|()| true).unwrap(),
    };
    if kind == "stream" {
        let socket = UnixListener::bind_addr(address).unwrap();
        socket.set_nonblocking(true).unwrap();
        Box::new(move || arrived(socket.accept().map(drop)))
    } else {
        let socket = UnixDatagram::bind_addr(address).unwrap();
        socket.set_nonblocking(true).unwrap();
        Box::new(move || arrived(socket.recv(&mut [0; 8]).map(drop)))
    }
}

/// `prefix` is `@` for abstract sockets, which borrow the scratch paths only to be unique.
fn only_the_sessions_own_sockets_answer(prefix: &str) {
    let scratch = Scratch::new();
    let socket = scratch.fixture(Fixture::Socket);
    for kind in ["stream", "datagram"] {
        let path = scratch.outside().join(kind).display().to_string();
        let address = match prefix {
            "@" => SocketAddr::from_abstract_name(&path),
            _ => SocketAddr::from_pathname(&path),
        };
        let arrived = listen(kind, &address.unwrap());
        hand_over(scratch.outside());
        let send = format!("{socket} send {kind} {prefix}{path}");
        scratch.bare_sh(&send).run().succeeds();
        assert!(arrived());

        for abi in abis(&scratch) {
            let serve = format!(
                "for own in $PWD/{kind}{abi} $TMPDIR/own; do {socket} serve {kind} {prefix}$own; done"
            );
            let outcome = scratch
                .sh(&format!("{serve}; {send}"))
                .landlock_abi(abi)
                .run();
            // Where Landlock cannot judge a datagram's peer, there are no unix datagrams.
            let own_work = kind == "stream" || abi >= NAMED_SOCKETS.since;
            outcome
                .fails()
                .prints(if own_work { "hello\nhello\n" } else { "" });
            assert!(!arrived(), "{outcome}");
        }
    }
}

#[test]
fn outside_named_sockets_receive_nothing() {
    only_the_sessions_own_sockets_answer("");
}

#[test]
fn a_refused_bind_gives_no_claim_on_the_outside_socket_that_takes_its_name() {
    for files in ["broker", "direct"] {
        let scratch = Scratch::new();
        let socket = scratch.fixture(Fixture::Socket);
        let script = format!(
            "{socket} serve stream $OUTSIDE/late; echo tried; {AWAIT_GO}; {socket} send stream $OUTSIDE/late"
        );
        let session = scratch.sh(&script).options(["--files", files]);
        let mut session = session.landlock_abi(2).spawn();
        assert_eq!(session.first_line(), "tried");
        let address = SocketAddr::from_pathname(scratch.outside().join("late"));
        let arrived = listen("stream", &address.unwrap());
        hand_over(scratch.outside());
        scratch.write("go", "");
        session.finish().fails().says("send: Permission denied");
        assert!(!arrived());
    }
}

#[test]
fn outside_abstract_sockets_receive_nothing() {
    only_the_sessions_own_sockets_answer("@");
}

#[test]
fn a_session_has_no_capabilities_even_when_root_starts_it() {
    let none = "0000000000000000";
    let expected = format!(
        "CapInh:\t{none}\nCapPrm:\t{none}\nCapEff:\t{none}\nCapAmb:\t{none}\nNoNewPrivs:\t1\n"
    );
    let status = [
        "grep",
        "-E",
        "^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs)",
        "/proc/self/status",
    ];
    Scratch::new().session(status).run().prints(&expected);

    // Without capabilities, root can write only what root owns.
    let scratch = Scratch::new();
    let own = "chown -R $(id -u) ~ $TMPDIR $OUTSIDE";
    scratch.bare_sh(own).keep_user().run().succeeds();
    scratch.session(status).keep_user().run().prints(&expected);
    scratch
        .sh("touch inside && ! touch $OUTSIDE/new && ! cat ~/.ssh/id_ed25519")
        .keep_user()
        .run()
        .succeeds();
    assert!(scratch.exists("inside") && !scratch.outside().join("new").exists());
}

#[test]
fn only_the_three_streams_reach_the_agent() {
    let scratch = Scratch::new();
    // The fourth is the one with which ls reads the folder.
    let list = |wrapper: &str| {
        scratch.bare_sh(&format!(
            "exec 9>$OUTSIDE/spare; {wrapper} ls -m /proc/self/fd"
        ))
    };
    list("").run().prints("0, 1, 2, 3, 9\n");
    list("$ZB run --").run().prints("0, 1, 2, 3\n");

    let mut tty = list("$ZB run --").tty();
    assert_eq!(tty.finish(), 0);
    assert!(tty.text().ends_with("0, 1, 2, 3"), "{}", tty.text());
}

#[test]
fn a_token_reaches_the_agent_only_when_named() {
    let scratch = Scratch::new();
    let script = "echo $PLAIN $SERVICE_TOKEN; cat /proc/$PPID/environ";
    let show = scratch
        .sh(script)
        .env("PLAIN", "plain")
        .env("SERVICE_TOKEN", "dummy");
    show.clone().run().prints("plain\n");
    show.options(["--env", "SERVICE_TOKEN"])
        .run()
        .prints("plain dummy\n");
}

#[test]
fn secrets_state_processes_and_privileges_are_closed_with_or_without_a_listener() {
    for scratch in [Scratch::new(), Scratch::shim_only()] {
        scratch.configure("# closed\n");
        scratch.session(["true"]).run().succeeds();
        let read = "for file in ~/.ssh/id_ed25519 ~/.config/zapbox/config.toml ~/.local/state/zapbox/zapbox.db
            do head -c 1 $file >/dev/null && echo read; done";
        scratch.bare_sh(read).run().prints("read\nread\nread\n");
        let mut bystander = scratch.bare_sh("echo ready; exec sleep 600").spawn();
        bystander.first_line();
        let script = format!(
            "{read}; {} -p {pid} {INSPECTIONS}; grep NoNewPrivs /proc/self/status",
            scratch.fixture(Fixture::Syscall),
            pid = bystander.pid()
        );
        let outcome = scratch.sh(&script).run();
        outcome.prints(&format!("{ALL_REFUSED}NoNewPrivs:\t1\n"));
    }
}
