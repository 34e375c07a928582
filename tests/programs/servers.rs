//! A session's own servers and datagrams. The other machine is a network namespace of the test's own.

use std::net::UdpSocket;
use std::process::Command;

use zapbox_test_support::{Answer, Scratch};

use crate::agents::offline::Offline;

/// Prints its port, and greets whoever connects. With no address it never binds.
const SERVER: &str = r#"
import socket, sys
server = socket.socket(socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET)
if sys.argv[1]:
    server.bind((sys.argv[1], 0))
server.listen()
try:
    server.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"")
except OSError:
    pass
print(server.getsockname()[1], flush=True)
while True:
    server.accept()[0].sendall(b"hello")
"#;

/// Whether 192.0.2.1 greets a machine that is joined to this one by a cable.
fn greets_a_neighbour(port: &str) -> bool {
    let script = format!(
        "ip link add far type veth peer name near netns $1
        nsenter --net=$1 sh -c 'ip address add 192.0.2.1/24 dev near; ip link set near up'
        ip address add 192.0.2.2/24 dev far; ip link set far up
        bash -c 'head -c 5 </dev/tcp/192.0.2.1/{port}' || echo refused; ip link delete far"
    );
    let here = format!("/proc/{}/ns/net", nix::unistd::gettid());
    let mut neighbour = Command::new("unshare");
    let output = neighbour
        .args(["--net", "sh", "-ec", &script, "sh", &here])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout == b"hello"
}

#[test]
fn a_server_on_every_address_is_for_this_machine_alone() {
    let (scratch, _offline) = (Scratch::new(), Offline::enter());
    for address in ["0.0.0.0", "::", ""] {
        for (flag, variable, is_open) in [
            ("--quiet", "none", false),
            ("--allow-listen", "none", true),
            ("--quiet", "container", true),
        ] {
            let server = scratch.session(["/usr/bin/python3", "-c", SERVER, address]);
            let mut server = server
                .options([flag])
                .env(variable, "podman")
                .patient()
                .spawn();
            let port = server.first_line();
            let owner = scratch.bare([
                "bash",
                "-c",
                &format!("head -c 5 </dev/tcp/127.0.0.1/{port}"),
            ]);
            owner.run().prints("hello");
            assert_eq!(greets_a_neighbour(&port), is_open, "{address} {flag}");
            assert_eq!(scratch.probes(), []);
        }
    }
}

#[test]
fn datagrams_reach_the_sessions_own_sockets_and_no_others() {
    let (scratch, _offline) = (Scratch::new(), Offline::enter());
    let outside = UdpSocket::bind("127.0.0.1:8125").unwrap();
    outside.set_nonblocking(true).unwrap();
    let own = r#"
        const dgram = require("dgram"), server = dgram.createSocket("udp4"), client = dgram.createSocket("udp4");
        server.on("message", (text, from) => server.send([text, "!"], from.port, from.address));
        client.on("message", text => { console.log(`${text}`); process.exit(); });
        server.bind(() => client.send("hello", server.address().port, "127.0.0.1"));"#;
    let stray = r#"require("dgram").createSocket("udp4").send("a", 8125, "127.0.0.1", it => process.exit(+!!it))"#;
    let node = |script| scratch.session(["node", "-e", script]);
    if scratch.landlock_abi() >= 10 {
        node(own)
            .answering(Answer::Deny)
            .prints("hello!\n")
            .asks(&[]);
        node(stray)
            .answering(Answer::Approve)
            .fails()
            .asks(&[])
            .says("--allow-host localhost:8125");
        assert!(outside.recv(&mut [0]).is_err());
        node(stray)
            .options(["--allow-host", "localhost:8125"])
            .run()
            .succeeds();
        assert!(outside.recv(&mut [0]).is_ok());
    }
    node(own)
        .landlock_abi(9)
        .run()
        .prints("")
        .says("no UDP before Linux 7.2");
}

#[test]
fn a_refusal_is_explained_where_standard_error_is_a_socket() {
    let scratch = Scratch::new();
    let spawn = r#"console.log(`${require("child_process").spawnSync("touch", [process.env.OUTSIDE + "/a"]).stderr}`)"#;
    scratch
        .session(["node", "-e", spawn])
        .run()
        .shows("zapbox allow write");
}
