//! A program that ignores the proxy gains nothing. Every server here is the test's own, on loopback.

use std::io::Read;
use std::net::{TcpListener, TcpStream, UdpSocket};

use zapbox_test_support::{Answer, Fixture, Scratch};

use crate::common::{AWAIT_GO, abis};

struct Server(TcpListener);

impl Server {
    fn start() -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Server(listener)
    }

    fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    /// How many have connected since the last call.
    fn visitors(&self) -> usize {
        self.0.incoming().take_while(Result::is_ok).count()
    }
}

#[test]
fn a_port_that_was_not_granted_sees_nothing_by_any_spelling() {
    let (scratch, server) = (Scratch::new(), Server::start());
    let (tcp, port) = (scratch.fixture(Fixture::Tcp), server.port());
    let script = format!(
        "{tcp} tcp connect:{port} zero:{port} fastopen:{port} tcp6 mapped:{port} tcp bind connect:{port} mptcp packet"
    );
    for abi in abis(&scratch) {
        let outcome = scratch.sh(&script).landlock_abi(abi).run();
        outcome.prints(
            "ok EACCES EACCES EOPNOTSUPP ok EACCES ok ok EACCES EPROTONOSUPPORT EPROTONOSUPPORT\n",
        );
        assert_eq!(server.visitors(), 0);

        let allowed = scratch.sh(&format!(
            "{tcp} tcp connect:{port} connect:{port} tcp6 mapped:{port} tcp bind connect:{port}"
        ));
        let allowed = allowed
            .options(["--allow-host", &format!("127.0.0.1:{port}")])
            .landlock_abi(abi);
        allowed.run().prints("ok ok EISCONN ok ok ok ok ok\n");
        assert_eq!(server.visitors(), 3);
    }
}

#[test]
fn a_direct_connection_waits_for_the_answer() {
    let (scratch, server) = (Scratch::new(), Server::start());
    let connect = scratch.session([
        scratch.fixture(Fixture::Tcp),
        "tcp".into(),
        format!("connect:{}", server.port()),
    ]);
    connect
        .clone()
        .answering(Answer::Deny)
        .prints("ok EACCES\n")
        .asks(&["floor:network"]);
    assert_eq!(server.visitors(), 0);
    connect
        .answering(Answer::Approve)
        .prints("ok ok\n")
        .asks(&["floor:network"]);
    assert_eq!(server.visitors(), 1);
}

#[test]
fn racing_the_address_reaches_only_the_allowed_port() {
    let (scratch, allowed, closed) = (Scratch::new(), Server::start(), Server::start());
    let race = format!("race:{}:{}", allowed.port(), closed.port());
    for abi in [2, scratch.landlock_abi()] {
        let session = scratch
            .session([&scratch.fixture(Fixture::Tcp), &race])
            .landlock_abi(abi);
        session
            .options(["--allow-host", &format!("127.0.0.1:{}", allowed.port())])
            .run()
            .succeeds();
        assert!(allowed.visitors() > 0);
        assert_eq!(closed.visitors(), 0);
    }
}

#[test]
fn no_datagram_leaves_unless_the_network_is_open() {
    let scratch = Scratch::new();
    let server = UdpSocket::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let port = server.local_addr().unwrap().port();
    let send = scratch.sh(&format!(
        "{} udp sendto:{port} connect:{port}",
        scratch.fixture(Fixture::Tcp)
    ));
    for abi in abis(&scratch) {
        send.clone()
            .landlock_abi(abi)
            .answering(Answer::Approve)
            .asks(&[]);
        assert!(server.recv(&mut [0]).is_err());
        send.clone()
            .landlock_abi(abi)
            .options(["--net", "open"])
            .run()
            .prints("ok ok ok\n");
        assert!(server.recv(&mut [0]).is_ok());
    }
}

#[test]
fn a_sessions_own_server_is_reached_with_no_question_and_its_port_is_freed() {
    let scratch = Scratch::new();
    let script = format!(
        "{} tcp bind close tcp own rebind listen tcp own",
        scratch.fixture(Fixture::Tcp)
    );
    for abi in abis(&scratch) {
        let outcome = scratch
            .sh(&script)
            .landlock_abi(abi)
            .answering(Answer::Deny);
        outcome
            .prints("ok ok ok ok ECONNREFUSED ok ok ok ok\n")
            .asks(&[]);
    }
}

#[test]
fn the_host_reaches_a_server_inside() {
    let scratch = Scratch::new();
    let source = r#"#include <arpa/inet.h>
        #include <stdio.h>
        #include <unistd.h>
        int main(void) {
            struct sockaddr_in own = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
            socklen_t length = sizeof own;
            int fd = socket(AF_INET, SOCK_STREAM, 0);
            if (bind(fd, (void *)&own, length) || listen(fd, 1) || getsockname(fd, (void *)&own, &length)) return 1;
            dprintf(1, "%d\n", ntohs(own.sin_port));
            return write(accept(fd, NULL, NULL), "hello", 5) != 5;
        }"#;
    let mut session = scratch
        .session([scratch.c_program("greeter", source, &[])])
        .spawn();
    let mut greeting = String::new();
    TcpStream::connect(format!("127.0.0.1:{}", session.first_line().trim()))
        .unwrap()
        .read_to_string(&mut greeting)
        .unwrap();
    assert_eq!(greeting, "hello");
    session.finish().succeeds();
}

#[test]
fn a_peer_sees_the_close_while_the_session_goes_on() {
    let (scratch, server) = (Scratch::new(), Server::start());
    let script = format!(
        "{} tcp nonblock connect:{} close; {AWAIT_GO}",
        scratch.fixture(Fixture::Tcp),
        server.port()
    );
    let mut session = scratch
        .sh(&script)
        .options(["--allow-host", &format!("localhost:{}", server.port())])
        .spawn();
    let (mut peer, _) = session.wait_for("the connection", |_| server.0.accept().ok());
    peer.set_read_timeout(Some(zapbox_test_support::LIMIT))
        .unwrap();
    assert_eq!(peer.read(&mut [0]).unwrap(), 0);
    scratch.write("go", "");
    session.finish().succeeds();
}
