//! Any key that travels in a header can be lent.

use std::net::Ipv4Addr;

use zapbox_test_support::Web;

use super::*;

const TOKEN: &str = "q7Zr2LmX9vTb4KpW8sNc3HdY6fGj5AeU";
const SEND: &str = r#"curl -sS -H "X-Mine: a $MY_KEY b""#;

#[test]
fn a_variable_or_a_masked_value_is_real_at_its_host_alone() {
    let world = World::new();
    let script = format!("echo $MY_KEY; {SEND} https://service.example https://other.example");
    let check = |session: Cmd| {
        unasked(session.options(["--allow-host", "other.example"])).never_says(TOKEN);
        let all = world.server.take();
        assert_eq!(all[0].header("x-mine"), format!("a {TOKEN} b"));
        assert!(all[1].header("x-mine").len() == TOKEN.len() + 4 && !all[1].holds(TOKEN));
    };
    check(
        world
            .sh(&script)
            .env("MY_KEY", TOKEN)
            .options(["--lend", "MY_KEY=service.example"]),
    );
    world.scratch.write(".env", format!("MY_KEY={TOKEN}\n"));
    world
        .scratch
        .configure("[lend]\nMY_KEY = 'service.example'\n");
    check(world.sh(&format!(". ./.env; {script}")));

    unasked(world.sh(
        r#". ./.env; curl -sS -u "me:$MY_KEY" -d "$MY_KEY" "https://service.example/$MY_KEY""#,
    ));
    let request = world.only_request();
    assert_eq!(
        request.header("authorization"),
        "Basic bWU6cTdacjJMbVg5dlRiNEtwVzhzTmMzSGRZNmZHajVBZVU="
    );
    assert!(!request.holds(TOKEN));

    for other in ["", "-H \"X-Mine: $MY_KEY\" -u other:account"] {
        world.asks_to_upload(|| {
            world.sh(&format!(
                ". ./.env; curl -sS -d 1 {other} https://service.example"
            ))
        });
    }
    let unread = world
        .sh("curl -sS https://service.example")
        .answering(Answer::Deny);
    unread.asks(&["floor:network"]);

    let open = world
        .sh("true")
        .options(["--lend", "MY_KEY=service.example", "--net", "open"]);
    open.run()
        .exits(125)
        .says("--lend needs the session's proxy");
}

#[test]
fn a_reply_that_echoes_the_key_is_masked_again() {
    let world = World::answering(|request| {
        let (mine, basic) = (request.header("x-mine"), request.header("authorization"));
        match request.path() {
            "/pieces" => Reply::in_pieces(
                200,
                Vec::from_iter(mine.as_bytes().chunks(7).map(Vec::from)),
            ),
            "/deflate" => Reply::new(
                200,
                miniz_oxide::deflate::compress_to_vec_zlib(mine.as_bytes(), 6),
            )
            .header("content-encoding", "deflate"),
            "/unknown" => Reply::new(200, mine).header("content-encoding", "other"),
            "/basic" => Reply::new(200, basic),
            _ => Reply::new(401, mine).header("x-seen", mine),
        }
    });
    let run = |script: &str| {
        unasked(
            world
                .sh(script)
                .env("MY_KEY", TOKEN)
                .options(["--lend", "MY_KEY=service.example"]),
        )
    };
    let sent = run(r#"printf "a $MY_KEY b""#).stdout;
    for version in ["--http1.1", "--http2"] {
        let get = |path: &str| {
            run(&format!(
                "{SEND} {version} --compressed https://service.example/{path}"
            ))
        };
        for path in ["", "pieces", "deflate"] {
            get(path).prints(&sent);
        }
        get(" -i")
            .shows(&format!("x-seen: {sent}"))
            .never_says(TOKEN);
        get("unknown").shows("cannot read").never_says(TOKEN);
        get("basic -u me:$MY_KEY")
            .shows("Basic ")
            .never_says("bWU6cTdacjJMbVg5");
    }
}

#[test]
fn the_one_network_question_offers_a_well_known_key() {
    let world = World::new();
    world
        .scratch
        .write(".env", format!("PAYMENTS=sk_live_{TOKEN}\n"));
    let script =
        r#". ./.env; curl -sS -H "Authorization: Bearer $PAYMENTS" https://api.stripe.com; true"#;
    let allowed = || world.sh(script).options(["--allow-host", "api.stripe.com"]);
    allowed()
        .answering(Answer::Deny)
        .asks(&["floor:credentials"]);
    assert!(!world.only_request().holds(TOKEN));

    let unread = world
        .sh("curl -sS https://api.stripe.com")
        .answering(Answer::Approve);
    assert!(!format!("{:?}", unread.asks(&["floor:network"]).probes()).contains("PAYMENTS"));
    world.only_request();

    let asked = world.sh(script).answering(Answer::Approve);
    let question = format!(
        "{:?}",
        asked.asks(&["floor:network"]).never_says(TOKEN).probes()
    );
    assert!(question.contains("and lend it PAYMENTS"), "{question}");
    assert!(world.only_request().holds(TOKEN));
    unasked(allowed());
    assert!(world.only_request().holds(TOKEN));
}

#[test]
fn the_projects_own_key_passes_at_the_models_host_once_it_is_lent() {
    let world = World::new();
    world
        .scratch
        .write(".env", format!("APP_KEY={STRANGERS}\n"));
    let script = r#". ./.env; curl -sS -d 1 -H "x-api-key: $APP_KEY" https://api.anthropic.com/v1/files; true"#;
    unasked(
        world
            .claude(script)
            .options(["--lend", "APP_KEY=api.anthropic.com"]),
    );
    assert!(world.only_request().holds(STRANGERS));
    world
        .claude(script)
        .answering(Answer::Approve)
        .asks(&["floor:credentials"]);
    assert!(world.only_request().holds(STRANGERS));
}

#[test]
fn a_key_is_not_sent_where_a_stranger_could_read_it() {
    let world = World::new();
    let lend = |to: &str, args: &str| {
        let session = world.sh(&format!("curl -sS {args}")).env("MY_KEY", TOKEN);
        unasked(session.options(["--lend", &format!("MY_KEY={to}")]));
    };
    for args in [
        r#"-A "$MY_KEY""#,
        r#"-H "X-Mine: $MY_KEY" -H 'Authorization: Bearer theirs'"#,
    ] {
        lend(
            "service.example",
            &format!("{args} https://service.example"),
        );
        assert!(!world.only_request().holds(TOKEN), "{args}");
    }
    for (address, host, is_sent) in [
        (PUBLIC, "service.example", false),
        (Ipv4Addr::LOCALHOST.into(), "localhost", true),
    ] {
        let plain = Web::start(address);
        let to = format!("{host}:{}", plain.port);
        lend(&to, &format!(r#"-H "X-Mine: $MY_KEY" http://{to}"#));
        assert_eq!(plain.heads()[0].contains(TOKEN), is_sent);
    }
}
