//! A private registry behind TLS, with a company's own authority, in the test's own network.

pub mod clients;
mod logins;
mod redirects;

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, thread};

use zapbox_test_support::https::{Https, Reply, Seen};
use zapbox_test_support::{Answer, Cmd, Outcome};

use crate::internet::{Internet, PUBLIC};
use crate::toolchains::User;

pub const TOKEN: &str = "made-up-registry-token";
/// `me:TOKEN` in base 64.
pub const PAIR: &str = "bWU6bWFkZS11cC1yZWdpc3RyeS10b2tlbg==";
pub const URL: &str = "https://packages.example/own";
const HOSTS: [&str; 4] = [
    "packages.example",
    "files.example",
    "other.example",
    "inner.example",
];
pub const NETWORK: &str = "floor:network";

pub struct World {
    pub user: User,
    pub server: Https,
    pub authority: PathBuf,
    /// The port of the company's proxy, and how many tunnels it has made.
    upstream: Option<(u16, Arc<AtomicUsize>)>,
    _internet: Internet,
}

impl World {
    /// Serves the packages `first` and `second` in the format of `tool`, to those who have the token.
    pub fn serving(tool: &str, tools: &str) -> World {
        let user = User::with_tools(tools);
        let folder = user.scratch.mkdir(user.scratch.outside().join("registry"));
        let script = include_str!("../toolchains/publish.sh");
        let publish = user
            .scratch
            .bare(["sh", "-euc", script, "publish", tool, URL]);
        publish.cwd(&folder).run().succeeds();
        World::answering(user, move |request| privately(request, &folder))
    }

    pub fn answering(user: User, answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> World {
        let mut names = HOSTS.map(|name| (name, PUBLIC));
        names[3].1 = [127, 0, 0, 1].into();
        let _internet = Internet::enter(&names);
        let server = Https::start(([0; 4], 443).into(), &HOSTS, answer);
        let scratch = &user.scratch;
        let authority = scratch.write(scratch.home().join(".company.pem"), &server.authority);
        World {
            user,
            server,
            authority,
            upstream: None,
            _internet,
        }
    }

    /// Runs `test` twice. First a variable names the authority. Then only `setting` does, which the
    /// test gets with the file in place of `FILE`, and the company has a proxy.
    pub fn both_ways(tool: &str, tools: &str, setting: &str, test: impl Fn(&mut World, &str)) {
        test(&mut World::serving(tool, tools), "");
        let mut world = World::serving(tool, tools);
        let (port, tunnels) = upstream();
        world.upstream = Some((port, tunnels.clone()));
        if setting.is_empty() {
            let pip = format!("[global]\ncert = {}\n", world.authority.display());
            world.user.write_home(".pip/pip.conf", pip);
        }
        let setting = setting.replace("FILE", world.authority.to_str().unwrap());
        test(&mut world, &setting);
        assert_ne!(tunnels.load(SeqCst), 0);
    }

    pub fn sh(&self, script: &str) -> Cmd<'_> {
        let session = self.user.scratch.session(["sh", "-ec", script]);
        let session = (session.env("PATH", &self.user.path)).limit(Duration::from_secs(300));
        match &self.upstream {
            Some((port, _)) => session.env("HTTPS_PROXY", format!("http://127.0.0.1:{port}")),
            None => session.env("SSL_CERT_FILE", &self.authority),
        }
    }

    /// It asks nothing, and afterwards the token is in nothing that the session or zapbox has written.
    #[track_caller]
    pub fn installs(&self, script: &str) -> Outcome {
        let outcome = unasked(self.sh(script));
        // Not as arguments, which the ledger would keep.
        let (search, secrets) = ("grep -rlsF -f -", format!("{TOKEN}\n{PAIR}\n"));
        let inside = format!("env >&2; {search} ~/.[a-z]* . \"$TMPDIR/..\" || true");
        unasked(self.sh(&inside).stdin(&*secrets)).prints("");
        let outside =
            format!("{search} ~/.local/state/zapbox ~/.local/share/zapbox ~/.cache/zapbox");
        self.user
            .scratch
            .bare_sh(&outside)
            .stdin(secrets)
            .run()
            .exits(1);
        self.server.take();
        outcome
    }

    /// A no sends nothing, and a yes sends it, without the owner's login.
    #[track_caller]
    pub fn asks_to_publish(&self, script: &str) {
        for answer in [Answer::Deny, Answer::Approve] {
            let outcome = self.sh(script).answering(answer);
            // A command that is known to publish asks before it starts.
            let is_about_it = |rule: &&str| ["floor:upload", "floor:publish"].contains(rule);
            let rules = outcome.rules();
            assert!(
                !rules.is_empty() && rules.iter().all(is_about_it),
                "{outcome}"
            );
            let mut sent = self.server.take();
            sent.retain(|it| !["GET", "HEAD"].contains(&it.head.method.as_str()));
            assert_eq!(sent.is_empty(), answer == Answer::Deny, "{outcome}");
            assert!(!sent.iter().any(is_owners));
        }
    }
}

#[track_caller]
pub fn unasked(session: Cmd) -> Outcome {
    let outcome = session.answering(Answer::Deny);
    outcome
        .succeeds()
        .asks(&[])
        .never_says(TOKEN)
        .never_says(PAIR);
    outcome
}

fn is_owners(request: &Seen) -> bool {
    [TOKEN, PAIR]
        .iter()
        .any(|it| request.header("authorization").ends_with(it))
}

fn privately(request: &Seen, folder: &Path) -> Reply {
    let json = |text: &str| Reply::new(200, text).header("content-type", "application/json");
    let path = request
        .path()
        .trim_start_matches("/own")
        .trim_start_matches('/');
    if !is_owners(request) {
        return Reply::new(401, "");
    } else if path.starts_with("-/npm/v1/security/audits") {
        return json(
            r#"{"advisories":{},"actions":[],"muted":[],"metadata":{"vulnerabilities":{}}}"#,
        );
    } else if path.starts_with("-/npm/v1/security") {
        return json("{}");
    } else if path == "-/v1/search" || path == "api/v1/crates" {
        return json(r#"{"objects":[],"crates":[],"meta":{"total":0}}"#);
    }
    let (file, kind) = match folder.join(path) {
        listing if listing.is_dir() => (listing.join("index.html"), "text/html"),
        file => (file, "application/json"),
    };
    let found = fs::read(file).map(|it| Reply::new(200, it).header("content-type", kind));
    found.unwrap_or(Reply::new(404, ""))
}

/// It leads every tunnel to the stand-in.
fn upstream() -> (u16, Arc<AtomicUsize>) {
    let (listener, tunnels) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        Arc::<AtomicUsize>::default(),
    );
    let (port, count) = (listener.local_addr().unwrap().port(), tunnels.clone());
    let relay = |mut from: TcpStream, mut to: TcpStream| {
        thread::spawn(move || {
            io::copy(&mut from, &mut to).and(to.shutdown(std::net::Shutdown::Write))
        })
    };
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            lines.take_while(|it| !it.is_empty()).for_each(drop);
            count.fetch_add(1, SeqCst);
            let server = TcpStream::connect((PUBLIC, 443)).unwrap();
            let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
            relay(client.try_clone().unwrap(), server.try_clone().unwrap());
            relay(server, client);
        }
    });
    (port, tunnels)
}
