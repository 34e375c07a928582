//! Real clients behind the proxy, in a network of the test's own.

use std::net::Ipv4Addr;

use zapbox_test_support::{Answer, Cmd, Scratch, Web};

use crate::internet::{Internet, PUBLIC, PUBLIC_V6};

struct World {
    scratch: Scratch,
    /// At `site.example`, and at `refused.example` too.
    site: Web,
    internet: Internet,
}

impl World {
    fn new() -> Self {
        let internet = Internet::enter(&[
            ("site.example", PUBLIC),
            ("refused.example", PUBLIC),
            ("both.example", PUBLIC),
            ("both.example", PUBLIC_V6),
            ("local.example", Ipv4Addr::LOCALHOST.into()),
        ]);
        Self {
            scratch: Scratch::new(),
            site: Web::start(PUBLIC),
            internet,
        }
    }

    /// `$SITE` is allowed, and `$REFUSED` is not.
    fn sh(&self, script: &str) -> Cmd<'_> {
        let url = |name| format!("http://{name}.example:{}", self.site.port);
        let session = self.scratch.sh(script);
        session
            .options(["--allow-host", "site.example"])
            .env("SITE", url("site"))
            .env("REFUSED", url("refused"))
    }

    fn curl(&self, allowed: &str, url: &str) -> Cmd<'_> {
        self.sh(&format!("curl -fsS '{url}'"))
            .options(["--allow-host", allowed])
    }
}

const PYTHON: &str =
    "python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read())'";

/// Node before 22.21 has no client that reads the variables, so this asks as its libraries do.
const NODE: &str = "node -e 'const { hostname, port } = new URL(process.env.HTTP_PROXY);
    require(\"http\").get({ hostname, port, path: process.argv[1], agent: false }, response => {
        process.exitCode = response.statusCode == 200 ? 0 : 1; response.pipe(process.stdout) })'";

#[test]
fn clients_reach_an_allowed_name_and_a_refused_one_is_never_looked_up() {
    let world = World::new();
    for (client, answer) in [
        ("curl -fsS", "hello"),
        ("curl -fsS --proxytunnel", "hello"),
        ("curl -fsS --proxy socks5h://${ALL_PROXY#http://}", "hello"),
        ("git ls-remote", "refs/heads/served"),
        (PYTHON, "hello"),
        (NODE, "hello"),
    ] {
        let allowed = world.sh(&format!("{client} $SITE")).run();
        assert!(allowed.succeeds().stdout.contains(answer), "{client}");
        let refused = world.sh(&format!("{client} $REFUSED")).run();
        refused.fails().says("floor:network");
    }
    assert_eq!(world.internet.looked_up(), ["site.example"]);
}

#[test]
fn a_second_url_is_judged_by_its_own_host() {
    let world = World::new();
    world.sh("curl -fsS $SITE/a $REFUSED/b").run().fails();
    assert_eq!(world.site.heads().len(), 1);
}

#[test]
fn a_name_that_resolves_to_loopback_needs_its_own_permission() {
    let world = World::new();
    let local = Web::start(Ipv4Addr::LOCALHOST);
    let url = format!("http://local.example:{}", local.port);
    let curl = world.curl("local.example", &url);
    let denied = curl.clone().answering(Answer::Deny);
    denied.fails().asks(&["floor:network"]);
    assert!(local.heads().is_empty());
    curl.answering(Answer::Approve).prints("hello\n");
}

#[test]
fn a_response_streams() {
    let script = "curl -fsSN $SITE/stream | { read -r line; echo $line;
        curl -fsS $SITE/release >/dev/null; cat; }";
    World::new().sh(script).run().prints("first\nsecond\n");
}

#[test]
fn ipv6_works_and_each_family_falls_back_to_the_other() {
    let world = World::new();
    let six = Web::start(PUBLIC_V6);
    for port in [six.port, world.site.port] {
        let url = format!("http://both.example:{port}");
        world.curl("both.example", &url).run().prints("hello\n");
    }
    let address = format!("[{PUBLIC_V6}]:{}", six.port);
    let literal = world.curl(&address, &format!("http://{address}"));
    literal.run().prints("hello\n");
}

#[test]
fn the_users_proxy_gets_what_is_allowed_with_a_login_that_the_session_never_sees() {
    let world = World::new();
    let login = "Proxy-Authorization: Basic bWU6c2VzYW1l";
    for (scheme, client, asked, proof) in [
        ("http", "curl", "GET http://site.example:", login),
        ("http", "curl -p", "CONNECT site.example:", login),
        ("socks5h", "curl", "SOCKS5 ", "me:sesame site.example:"),
    ] {
        let upstream = Web::start(PUBLIC);
        let url = format!("{scheme}://me:sesame@{PUBLIC}:{}", upstream.port);
        let script = format!("env; {client} -fsS $REFUSED; {client} -fsS $SITE");
        let session = world.sh(&script).env("http_proxy", &url);
        let outcome = session.env("https_proxy", &url).run();
        let printed = &outcome.succeeds().never_says("sesame").stdout;
        assert!(printed.ends_with("hello\n") && !printed.contains("sesame"));
        let heads = upstream.heads();
        assert!(heads[0].starts_with(asked) && heads[0].contains(proof));
        assert!(!heads.concat().contains("refused.example"));
    }
    assert!(world.site.heads().is_empty());
    assert!(world.internet.looked_up().is_empty());
}

#[test]
fn no_proxy_skips_the_users_proxy_and_not_the_question() {
    let world = World::new();
    let upstream = Web::start(PUBLIC);
    let session = world
        .sh("curl -fsS $REFUSED; curl -fsS $SITE")
        .env("http_proxy", format!("http://{PUBLIC}:{}", upstream.port))
        .env("NO_PROXY", ".example");
    let outcome = session.answering(Answer::Deny);
    outcome.asks(&["floor:network"]).prints("hello\n");
    assert_eq!(world.site.heads().len(), 1);
    assert!(upstream.heads().is_empty());
}

#[test]
fn a_proxy_in_a_tools_own_settings_gives_way_to_ours() {
    let world = World::new();
    let theirs = Web::start(PUBLIC);
    let url = format!("http://{PUBLIC}:{}", theirs.port);
    let (scratch, home) = (&world.scratch, world.scratch.home());
    scratch.git(["config", "--global", "http.proxy", &url]);
    scratch.write(home.join(".npmrc"), format!("https-proxy={url}\n"));
    let git = world.sh("git ls-remote $SITE").run();
    assert!(git.succeeds().stdout.contains("served"));
    let npm =
        world.sh("test $(npm config get https-proxy | tr -d /) = $(echo $HTTPS_PROXY | tr -d /)");
    npm.run().succeeds();
    assert!(theirs.heads().is_empty());
}

/// Resolvers drop some of dozens of queries, which cost `bun add` five seconds.
#[test]
fn connections_that_open_together_share_one_lookup() {
    let internet = Internet::enter(&[("registry.example", PUBLIC)]);
    let (scratch, server) = (
        Scratch::new(),
        std::net::TcpListener::bind((PUBLIC, 443)).unwrap(),
    );
    let script = r#"for n in $(seq 40); do exec {fd}<>/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}
        printf "CONNECT registry.example:443 HTTP/1.1\r\n\r\n" >&$fd; all+=($fd); done
        for fd in ${all[@]}; do head -c 12 <&$fd; echo; done | uniq -c"#;
    let session = scratch.session(["bash", "-c", script]);
    session
        .options(["--allow-host", "registry.example"])
        .run()
        .shows("40 HTTP/1.1 200");
    // One for each kind of address, and perhaps again on a machine that is slow.
    assert!((1..=8).contains(&internet.queries()), "{server:?}");
}
