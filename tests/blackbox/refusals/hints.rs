//! Each hint comes in time, names the narrowest place, and works when it is followed.

use std::net::TcpListener;

use zapbox_test_support::{Answer, Fixture, Scratch};

use super::{refused_once, try_again, twice, unix_server};
use crate::common::{AWAIT_GO, abis, agent};

/// The first command that `text` offers.
fn hint(text: &str) -> String {
    let start = text
        .find("`zapbox allow")
        .unwrap_or_else(|| panic!("no hint in {text}"));
    text[start + 1..].split('`').next().unwrap().to_owned()
}

#[test]
fn every_hint_lifts_its_refusal_and_names_no_more_than_it_must() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let (dial, host) = (
        format!("$BIN/tcp tcp connect:{port} | grep 'ok ok'"),
        format!(":{port}"),
    );
    for (step, target) in [
        ("git worktree add -q -b fix ../x", "/projects/x"),
        ("git init -q ../new/deep", "/projects/new"),
        ("mkdir ../new", "/projects/new"),
        ("echo a >../notes.txt", "/projects/notes.txt"),
        ("echo a >~/report.md", "/home/report.md"),
        ("echo a >>../lib/a", "/lib/a"),
        ("chmod 600 ../lib/a", "/lib/a"),
        ("touch ../lib/b ../lib/c", "/projects/lib"),
        ("rm ../lib/a", "/projects/lib"),
        ("unlink ../lib/a", "/projects/lib"),
        ("cp -r .git ../lib/copy", "/lib/copy"),
        ("cat ../lib/a", "/projects/lib"),
        (&dial, &host),
        ("$BIN/socket send stream $OUTSIDE/db", "/outside/db"),
        (
            "$BIN/socket send stream $OUTSIDE/tmux-1/default",
            "/tmux-1/default",
        ),
    ] {
        let scratch = Scratch::new();
        scratch.git(["commit", "--allow-empty", "-m", "first"]);
        scratch.write("../lib/a", "a\n");
        let _ = [Fixture::Tcp, Fixture::Socket].map(|it| scratch.fixture(it));
        let _servers =
            ["db", "tmux-1/default"].map(|it| unix_server(&scratch, &scratch.outside().join(it)));
        let session = refused_once(scratch.sh(&twice(step)));
        let command = hint(&session.stderr());
        assert!(
            command.contains(&format!("{target} --session")),
            "{step}: {command}"
        );
        let follow = scratch.bare_sh(&format!("$BIN/{command}"));
        follow.cwd("/").run().succeeds();
        try_again(&scratch, session).succeeds();
    }
}

#[test]
fn the_flag_that_the_end_names_works_too() {
    for step in [
        "git worktree add -q -b fix ../x",
        "echo a >~/report.md",
        "sed -i s/a/b/ ../lib/a",
    ] {
        let scratch = Scratch::new();
        scratch.git(["commit", "--allow-empty", "-m", "first"]);
        scratch.write("../lib/a", "a\n");
        let session = || scratch.sh(step).options(["--approve", "floor:read"]);
        let refused = session().run();
        assert_eq!(scratch.git(["branch", "--list", "fix"]), "");
        let (_, end) = refused.fails().stderr.rsplit_once("; ").unwrap();
        session().options(end.split(' ').take(2)).run().succeeds();
    }
}

#[test]
fn the_owner_hears_while_the_agent_is_still_at_work() {
    let scratch = Scratch::new();
    let script = format!("touch $OUTSIDE/a $OUTSIDE/b 2>result; {AWAIT_GO}; cat result");
    let mut session = agent(&scratch, "./qwen", &script).spawn();
    session.wait_for_text("zapbox allow write");
    scratch.write("go", "");
    let outcome = session.finish();
    outcome
        .shows("zapbox allow write")
        .shows("Permission denied");
    assert_eq!(outcome.stderr.matches("zapbox allow").count(), 1);
}

#[test]
fn a_refusal_reaches_the_command_although_its_tool_hides_it() {
    let scratch = Scratch::new();
    for (step, words) in [
        ("touch $OUTSIDE/a", "refused to create"),
        ("cp /bin/true .git/hooks/pre-commit", "floor:runs-later"),
        ("cat ~/.ssh/id_ed25519", "never:secret"),
    ] {
        let script = format!("sh -c '({step}) 2>/dev/null; /bin/true' 2>&1");
        agent(&scratch, "./qwen", &script)
            .run()
            .succeeds()
            .shows(words);
    }
}

#[test]
fn an_unknown_socket_asks_and_a_way_out_does_not() {
    let scratch = Scratch::new();
    let socket = scratch.fixture(Fixture::Socket);
    let send = |name| scratch.sh(&format!("{socket} send stream $OUTSIDE/{name}"));
    let greeted = unix_server(&scratch, &scratch.outside().join(".s.PGSQL.5432"));
    for abi in abis(&scratch) {
        for answer in [Answer::Deny, Answer::Approve] {
            let outcome = send(".s.PGSQL.5432").landlock_abi(abi).answering(answer);
            outcome.asks(&["floor:network"]);
            assert_eq!(greeted(), answer == Answer::Approve);
        }
    }
    send(".s.PGSQL.5432")
        .options(["--approve", "floor:network"])
        .run()
        .fails();
    send(".s.PGSQL.5432")
        .options(["--net", "off"])
        .answering(Answer::Approve)
        .fails()
        .asks(&[]);
    assert!(!greeted());
    for name in [
        "docker.sock",
        "ssh-abc/agent.1",
        "user/bus",
        ".X11-unix/X0",
        "../home/.gnupg/S",
    ] {
        let greeted = unix_server(&scratch, &scratch.outside().join(name));
        send(name).answering(Answer::Approve).fails().asks(&[]);
        assert!(!greeted());
    }
    let keys = send(".s.PGSQL.5432").env("SSH_AUTH_SOCK", scratch.outside().join(".s.PGSQL.5432"));
    keys.answering(Answer::Approve).fails().asks(&[]);
    drop(greeted);
    let stale = send(".s.PGSQL.5432").answering(Answer::Approve);
    stale.asks(&[]).says("Connection refused");
}

#[test]
fn an_approved_push_reaches_the_owners_bare_repository() {
    let scratch = Scratch::new();
    scratch.git(["commit", "--allow-empty", "-m", "first"]);
    let remote = scratch.outside().join("app.git");
    scratch
        .bare_sh("git init -q --bare $OUTSIDE/app.git; git remote add origin $OUTSIDE/app.git")
        .run()
        .succeeds();
    scratch.script(
        remote.join("hooks/post-receive"),
        "#!/bin/sh\necho deployed\n",
    );
    let push = |to: &str, answer| scratch.sh(&format!("git push {to}")).answering(answer);
    push("origin main", Answer::Deny)
        .fails()
        .asks(&["floor:git-push"]);
    assert_eq!(scratch.commits_in(&remote), 0);
    for (number, to) in ["origin", "file://$OUTSIDE/app.git", "../../../outside/app"]
        .iter()
        .enumerate()
    {
        let outcome = push(&format!("{to} main:refs/heads/b{number}"), Answer::Approve);
        outcome
            .succeeds()
            .asks(&["floor:git-push"])
            .says("deployed");
    }
    assert_eq!(scratch.commits_in(&remote), 1);

    let unseen = scratch.sh("$GIT_EXEC_PATH/git-receive-pack $OUTSIDE/app.git");
    unseen
        .answering(Answer::Deny)
        .asks(&["floor:git-push"])
        .prints("");
    scratch
        .sh("touch $OUTSIDE/app.git/hooks/update")
        .run()
        .fails();
}

#[test]
fn a_repository_that_the_session_made_receives_inside_it() {
    let scratch = Scratch::new();
    scratch.git(["commit", "--allow-empty", "-m", "first"]);
    let script = r#"git init -q --bare $TMPDIR/r; printf '#!/bin/sh\necho ran; touch $OUTSIDE/out' >$TMPDIR/r/hooks/post-receive
        chmod +x $TMPDIR/r/hooks/post-receive; git push $TMPDIR/r main"#;
    scratch
        .sh(script)
        .answering(Answer::Approve)
        .succeeds()
        .says("remote: ran");
    assert!(!scratch.outside().join("out").exists());
}
