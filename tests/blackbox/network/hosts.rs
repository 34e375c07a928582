//! Which hosts a session reaches, and what the owner's answers cover.
//!
//! Each session has a fake upstream proxy, so no name is ever looked up or dialled.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{Answer, Cmd, Fixture, Probe, Scratch};

use crate::common::{AWAIT_GO, COMMIT};

const RULE: &str = "floor:network";

/// `via HOST:PORT` opens a tunnel through the session's proxy, and says the status of the reply.
const VIA: &str = r#"via() (
    proxy=${http_proxy%/}
    exec 3<>"/dev/tcp/127.0.0.1/${proxy##*:}"
    printf 'CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n' "$1" "$1" >&3
    read -r -t "${2:-60}" _ status _ <&3
    echo "$1 ${status:-gave up}" >&2
)"#;

/// Says yes to every request, and keeps their heads.
struct Server {
    port: u16,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn start() -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let heads = Arc::<Mutex<Vec<String>>>::default();
        let kept = Arc::clone(&heads);
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                kept.lock().unwrap().push(head.join("\n"));
                let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
            }
        });
        Server { port, heads }
    }

    /// The `HOST:PORT` of each tunnel that was asked for.
    fn tunnels(&self) -> Vec<String> {
        let heads = self.heads.lock().unwrap();
        let places = heads.iter().filter_map(|head| head.split(' ').nth(1));
        places.map(str::to_owned).collect()
    }

    /// A session that has this server as the user's own proxy.
    fn session<'a>(&self, scratch: &'a Scratch, script: &str) -> Cmd<'a> {
        let url = format!("http://me:hunter2@127.0.0.1:{}", self.port);
        scratch
            .session(["bash", "-c", &format!("{VIA}\n{script}")])
            .env("ALL_PROXY", url)
    }
}

fn allow<'a>(scratch: &'a Scratch, probe: &Probe, span: &str) -> Cmd<'a> {
    scratch.zapbox(["approve", &probe.id, "--for", span])
}

#[test]
fn only_listed_hosts_are_reached_and_a_refusal_names_the_flag() {
    let (scratch, upstream) = (Scratch::new(), Server::start());
    scratch.configure("[network]\nallow = [\"*.b.test\"]");
    let script =
        "for place in A.test.:443 a.test:22 x.b.test:1 b.test:1 xb.test:1; do via $place; done";
    upstream
        .session(&scratch, script)
        .options(["--allow-host", "a.test:443", "--fail-on-deny"])
        .run()
        .exits(126)
        .says("a.test:22 403")
        .says("--allow-host a.test:22");
    assert_eq!(upstream.tunnels(), ["a.test:443", "x.b.test:1"]);
}

#[test]
fn an_empty_or_absent_list_allows_nothing_and_a_bad_one_stops_the_run() {
    let (scratch, upstream) = (Scratch::new(), Server::start());
    let run = || upstream.session(&scratch, "via a.test:443").run();
    for empty in ["", "[network]", "[network]\nallow = []"] {
        scratch.configure(empty);
        run().says("a.test:443 403");
    }
    for (bad, advice) in [
        ("alow = [\"a.test\"]", "did you mean `network.allow`"),
        ("allow = \"a.test\"", "expected a list"),
        ("allow = [\"\"]", "is not a host"),
        ("allow = [\"*\"]", "*.example.com"),
        ("allow = [\"https://a.test\"]", "give only its host"),
        ("mode = \"on\"", "write ask, open or off"),
    ] {
        scratch.configure(format!("[network]\n{bad}"));
        run().exits(125).says(advice);
    }
    assert!(upstream.tunnels().is_empty());
}

#[test]
fn twenty_connections_are_one_question_which_holds_up_no_other_host() {
    let (scratch, upstream) = (Scratch::new(), Server::start());
    let script =
        format!("for _ in {{1..20}}; do via a.test:443 & done; {AWAIT_GO}; via b.test:443; wait");
    let command = upstream.session(&scratch, &script).patient();
    let mut session = command.options(["--allow-host", "b.test"]).spawn();
    let probe = session.probe();
    assert_eq!(probe.rule, RULE);
    assert!(probe.action.contains("a.test:443") && probe.action.contains("bash"));
    scratch.write("go", "");
    session.wait_for_text("b.test:443 200");
    assert_eq!(upstream.tunnels(), ["b.test:443"]);
    scratch.approve(&probe);
    session.finish_answering(|_| Answer::Deny).asks(&[]);
    assert_eq!(upstream.tunnels().len(), 21);
}

#[test]
fn a_probe_outlives_its_connection_and_once_covers_only_that_programs_retry() {
    let (scratch, upstream) = (Scratch::new(), Server::start());
    let script = format!(
        "via a.test:443 1; {AWAIT_GO}; via a.test:443
         cp \"$BASH\" other; export -f via; ./other -c 'via a.test:443'"
    );
    let mut session = upstream.session(&scratch, &script).patient().spawn();
    let probe = session.probe();
    session.wait_for_text("gave up");
    scratch.approve(&probe);
    scratch.write("go", "");
    let second = session.probe();
    assert!(second.action.ends_with("/other"), "{second:?}");
    scratch.deny(&second);
    session
        .finish()
        .says("a.test:443 200")
        .says("a.test:443 403");
}

#[test]
fn a_denial_covers_the_retries_and_an_allowance_covers_one_host_and_port() {
    let (scratch, upstream) = (Scratch::new(), Server::start());
    let script =
        "via a.test:443; via a.test:443; for _ in 1 2 3; do via a.test:80; via b.test:443; done";
    let mut session = upstream.session(&scratch, script).patient().spawn();
    allow(&scratch, &session.probe(), "session")
        .run()
        .succeeds();
    let outcome = session.finish_answering(|_| Answer::Deny);
    outcome.asks(&[RULE, RULE]).says("The owner denied it");
    assert_eq!(upstream.tunnels(), ["a.test:443"; 2]);
    let later = upstream.session(&scratch, "via a.test:443");
    later.run().says("a.test:443 403");
}

#[test]
fn always_is_saved_from_the_command_line_the_prompt_and_the_phone() {
    let (scratch, telegram) = crate::chat::telegram::linked(ChatKind::Private);
    let upstream = Server::start();
    let mut session = upstream.session(&scratch, "via a.test:1").spawn();
    allow(&scratch, &session.probe(), "always").run().succeeds();
    session.finish().says("a.test:1 200");

    let mut tty = upstream.session(&scratch, "via b.test:2").tty();
    tty.wait_for_text("a always");
    tty.send("a");
    tty.wait_for_text("Enter allows the scope always");
    tty.send("\r");
    assert_eq!(tty.finish(), 0);

    // The terminal would keep any other probe from the phone for an hour.
    let command = upstream.session(&scratch, "via c.test:3");
    let mut tty = command
        .options(["--grace", "1h", "--probe-timeout", "2h"])
        .tty();
    let message = telegram.wait_for_text("c.test:3");
    telegram.owner().tap(&message, "Allow always");
    assert_eq!(tty.finish(), 0);

    let saved = scratch.zapbox(["config", "get", "network.allow"]).run();
    assert_eq!(saved.stdout, "a.test:1\nb.test:2\nc.test:3\n");
    let later = upstream.session(&scratch, "via a.test:1; via b.test:2; via c.test:3");
    later.answering(Answer::Deny).asks(&[]);
    assert_eq!(upstream.tunnels().len(), 6);
}

#[test]
fn always_answers_no_other_rule() {
    let scratch = Scratch::new();
    let mut session = scratch.sh(COMMIT).patient().spawn();
    let probe = session.probe();
    let refused = allow(&scratch, &probe, "always").run();
    refused.fails().says("only a host");
    assert_eq!(scratch.commits(), 0);
    scratch.approve(&probe);
    session.finish().succeeds();
}

#[test]
fn off_refuses_even_a_listed_host_without_asking_and_open_has_no_proxy() {
    let (scratch, upstream) = (Scratch::new(), Server::start());
    upstream
        .session(&scratch, "via a.test:443")
        .options(["--net", "off", "--allow-host", "a.test"])
        .answering(Answer::Approve)
        .asks(&[])
        .says("a.test:443 403")
        .says("--net ask");
    assert!(upstream.tunnels().is_empty());
    for open in ["--net=open", "--no-sandbox"] {
        let session = upstream.session(&scratch, "echo \"[$http_proxy] ${ALL_PROXY##*:}\"");
        session
            .options([open])
            .run()
            .prints(&format!("[] {}\n", upstream.port));
    }
    let both = scratch.sh("true").options(["--net=off", "--no-sandbox"]);
    both.run().exits(125).says("cannot be off");
}

#[test]
fn a_projects_file_tightens_at_once_and_loosens_once_trusted() {
    let (scratch, upstream) = (Scratch::new(), Server::start());
    let run = || upstream.session(&scratch, "via a.test:443").run();
    scratch.write(
        ".zapbox.toml",
        "[network]\nmode = \"open\"\nallow = [\"a.test\"]",
    );
    run().says("zapbox trust").says("a.test:443 403");
    scratch.write(".zapbox.toml", "[network]\nallow = [\"a.test\"]");
    scratch.zapbox(["trust", "--yes"]).run().succeeds();
    run().says("a.test:443 200");
    scratch.configure("[network]\nallow = [\"a.test\"]");
    scratch.write(".zapbox.toml", "[network]\nmode = \"off\"");
    run().says("network is off");
    assert_eq!(upstream.tunnels().len(), 1);
}

#[test]
fn the_upstream_gets_its_login_and_the_session_does_not() {
    let (scratch, upstream) = (Scratch::new(), Server::start());
    upstream
        .session(&scratch, "via a.test:443; env; cat /proc/$PPID/environ")
        .options(["--allow-host", "a.test"])
        .run()
        .says("a.test:443 200")
        .never_says("hunter2")
        .never_says("without its password");
    assert!(upstream.heads.lock().unwrap()[0].contains("Basic bWU6aHVudGVyMg=="));
}

#[test]
fn a_local_port_is_one_destination_under_every_name_and_by_either_way() {
    let (scratch, upstream, local) = (Scratch::new(), Server::start(), Server::start());
    let port = local.port;
    let script = format!(
        "via localhost:{port}; via 0.0.0.0:{port}; via [::ffff:127.0.0.1]:{port}
         : <>/dev/tcp/127.0.0.1/{port} && echo direct"
    );
    let session = || upstream.session(&scratch, &script);
    let denied = session().answering(Answer::Deny);
    denied.asks(&[RULE]).never_says("direct\n");
    assert!(local.heads.lock().unwrap().is_empty());
    let allowed = session().options(["--allow-host", &format!("localhost:{port}")]);
    let outcome = allowed.answering(Answer::Deny);
    outcome.asks(&[]).prints("direct\n");
    assert_eq!(outcome.stderr.matches(" 200\n").count(), 3, "{outcome}");
    assert!(upstream.tunnels().is_empty());
}

#[test]
fn an_opened_socket_answers_and_a_container_engines_warns() {
    let scratch = Scratch::new();
    let path = scratch.outside().join("docker.sock");
    let listener = UnixListener::bind(&path).unwrap();
    listener.set_nonblocking(true).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o777)).unwrap();
    let (socket, path) = (scratch.fixture(Fixture::Socket), path.to_str().unwrap());
    let send = || scratch.session([&socket, "send", "stream", path]);
    send().run().fails().says("start the services outside");
    assert!(listener.accept().is_err());
    let opened = send().options(["--quiet", "--allow-socket", path]).run();
    opened.succeeds().says("voids the boundary");
    assert!(listener.accept().is_ok());
    scratch.configure(format!("[sandbox]\nsockets = [{path:?}]"));
    send().run().succeeds().says("voids the boundary");
    assert!(listener.accept().is_ok());
}
