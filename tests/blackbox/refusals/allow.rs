//! `zapbox allow`.

use std::net::TcpListener;

use zapbox_test_support::{Answer, FAKE_KEY, Fixture, Scratch};

use super::{allow, refused_once, try_again, twice, unix_server};
use crate::common::{AWAIT_GO, abis, agent};

#[test]
fn a_folder_opens_to_writing_at_once_and_is_journaled() {
    let scratch = Scratch::new();
    let file = scratch.write(scratch.outside().join("lib/a"), "old\n");
    let step = "cd $OUTSIDE/lib && sed -i s/old/new/ a && mkdir d && echo b >d/b && mv d e && chmod 600 a \
        && cat a && ! touch ../beside";
    for abi in [2, scratch.landlock_abi()] {
        let session = refused_once(scratch.sh(&twice(step)).landlock_abi(abi));
        allow(&scratch, "write $OUTSIDE/lib")
            .succeeds()
            .says("from now on");
        try_again(&scratch, session).succeeds().prints("new\n");
        assert!(
            scratch.outside().join("lib/e/b").exists()
                && !scratch.outside().join("beside").exists()
        );

        scratch.zapbox(["undo", "--yes"]).run().succeeds();
        assert_eq!(scratch.read(&file), "old\n");
        assert!(!scratch.outside().join("lib/e").exists());
    }
}

#[test]
fn what_runs_later_still_asks_there() {
    let scratch = Scratch::new();
    let script = format!("echo ready; {AWAIT_GO}; echo a >$OUTSIDE/.envrc; /bin/true");
    for answer in [Answer::Deny, Answer::Approve] {
        let mut session = scratch.sh(&script).patient().spawn();
        session.first_line();
        allow(&scratch, "write $OUTSIDE").succeeds();
        let go = scratch.write("go", "");
        session
            .finish_answering(|_| answer)
            .asks(&["floor:runs-later"]);
        let saved = std::fs::read_to_string(scratch.outside().join(".envrc"));
        assert_eq!(saved.is_ok_and(|it| it == "a\n"), answer == Answer::Approve);
        std::fs::remove_file(go).unwrap();
    }
}

#[test]
fn it_may_be_absent_and_never_becomes_a_link() {
    for (target, step) in [
        (
            "../x",
            "! ln -s ~/Documents ../x && mkdir ../x && echo a >../x/a",
        ),
        (
            "../x/y",
            "mkdir -p ../x/y && ! touch ../x/z && echo a >../x/y/a",
        ),
        ("~/new", "mkdir ~/new && echo a >~/new/a"),
        ("~/report.md", "echo a >~/report.md"),
        (
            "~/notes/today",
            "mkdir -p ~/notes/today && echo a >~/notes/today/a",
        ),
        (
            "~/.config/tool",
            "test -L ~/.config/tool && mkdir -p ~/.config/tool && echo a >~/.config/tool/a",
        ),
    ] {
        for is_flag in [false, true] {
            let scratch = Scratch::new();
            scratch.mkdir(scratch.home().join(".config"));
            if is_flag {
                scratch
                    .sh(step)
                    .options(["--allow-write", target])
                    .run()
                    .succeeds();
            } else {
                let session = refused_once(scratch.sh(&twice(step)));
                allow(&scratch, &format!("write {target}")).succeeds();
                try_again(&scratch, session).succeeds();
            }
            scratch
                .bare_sh(&format!("grep -rh a {target}"))
                .run()
                .prints("a\n");
            scratch.zapbox(["undo", "--yes"]).run().succeeds();
            scratch.bare_sh(&format!("test -e {target}")).run().fails();
        }
    }
}

#[test]
fn it_opens_nothing_that_the_flag_would_refuse() {
    let scratch = Scratch::new();
    scratch.symlink(scratch.outside(), "link");
    let step = "cat $OUTSIDE/../home/.ssh/* || touch $OUTSIDE/../home/.ssh/new || touch link/new";
    let session = refused_once(scratch.sh(&twice(step)));
    for words in [
        "read ~/.ssh",
        "read ~/.config/zapbox",
        "write ~/.ssh/new",
        "write ~",
        "write ~/.local/state/zapbox",
        "write link",
        "host http://a.example",
        "env A=b",
    ] {
        for span in ["session", "project", "always"] {
            allow(&scratch, &format!("{words} --for {span}")).exits(1);
        }
    }
    try_again(&scratch, session).fails().never_says(FAKE_KEY);
    assert!(!scratch.home().join(".config/zapbox").exists());
}

#[test]
fn a_session_cannot_allow_itself_anything() {
    let scratch = Scratch::new();
    let script = "for span in session project always; do $ZB allow write $OUTSIDE --for $span; done; touch $OUTSIDE/a";
    scratch.sh(script).run().fails();
    scratch.sh("touch $OUTSIDE/a").run().fails();
}

#[test]
fn it_reaches_only_the_sessions_that_are_meant_and_is_remembered_as_long_as_asked() {
    let scratch = Scratch::new();
    let other = scratch.mkdir("../other");
    let writes = |project: &std::path::Path, name: &str| {
        let touch = scratch.sh(&format!("touch $OUTSIDE/{name}/a"));
        touch.cwd(project).run().code == 0
    };
    for span in ["session", "project", "always"] {
        scratch.mkdir(scratch.outside().join(span));
        let step = twice(&format!("touch $OUTSIDE/{span}/a"));
        let (here, there) = (
            refused_once(scratch.sh(&step)),
            refused_once(scratch.sh(&step).cwd(&other)),
        );
        allow(&scratch, &format!("write $OUTSIDE/{span} --for {span}")).succeeds();
        try_again(&scratch, here).succeeds();
        let go = scratch.write(other.join("go"), "");
        assert_eq!(there.finish().code == 0, span == "always");
        std::fs::remove_file(go).unwrap();
        assert_eq!(writes(&scratch.project(), span), span != "session");
        assert_eq!(writes(&other, span), span == "always");
    }
    assert_eq!(scratch.git(["status", "--porcelain", "--ignored"]), "");
    allow(&scratch, "write $OUTSIDE")
        .exits(1)
        .says("--for project");
    let from_home = scratch.bare_sh("$ZB allow host a.example --for always");
    from_home.cwd(scratch.home()).run().succeeds();
}

#[test]
fn it_settles_the_probe_that_waits() {
    let (scratch, server) = (Scratch::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = server.local_addr().unwrap().port();
    scratch.write("../docs/a", "text\n");
    let _greeted = unix_server(&scratch, &scratch.outside().join("db"));
    let (tcp, socket) = (
        scratch.fixture(Fixture::Tcp),
        scratch.fixture(Fixture::Socket),
    );
    for (step, words, output) in [
        ("cat ../docs/a".into(), "read ../docs".into(), "text\n"),
        (
            format!("{tcp} tcp connect:{port}"),
            format!("host localhost:{port}"),
            "ok ok\n",
        ),
        (
            format!("{socket} send stream $OUTSIDE/db"),
            "socket $OUTSIDE/db".to_owned(),
            "",
        ),
    ] {
        let mut session = scratch.sh(&step).patient().spawn();
        session.probe();
        allow(&scratch, &words).succeeds();
        session.finish().succeeds().prints(output);
    }
}

#[test]
fn a_closed_socket_opens_at_every_abi_and_dockers_with_a_warning() {
    let scratch = Scratch::new();
    let greeted = unix_server(&scratch, &scratch.outside().join("docker.sock"));
    let step = format!(
        "{} send stream $OUTSIDE/docker.sock",
        scratch.fixture(Fixture::Socket)
    );
    for (abi, net) in abis(&scratch).flat_map(|abi| [(abi, "ask"), (abi, "open")]) {
        let session = refused_once(
            scratch
                .sh(&twice(&step))
                .options(["--net", net])
                .patient()
                .landlock_abi(abi),
        );
        assert!(!greeted());
        allow(&scratch, "socket $OUTSIDE/docker.sock")
            .succeeds()
            .says("voids the boundary");
        try_again(&scratch, session).succeeds();
        assert!(greeted());
    }
}

#[test]
fn a_named_dotenv_is_no_longer_masked() {
    let (scratch, key) = (Scratch::new(), "sk_live_q8Zr1vX0bN4mK7pL2wY9cT5h");
    scratch.write(".env", format!("STRIPE_KEY={key}\n"));
    let session = refused_once(scratch.sh(&twice("grep -c q8Zr1vX0b .env")));
    allow(&scratch, "read .env").succeeds();
    try_again(&scratch, session).succeeds();
}

#[test]
fn what_cannot_take_effect_prints_a_command_that_resumes_the_agent_with_it() {
    let scratch = Scratch::new();
    let resumed = "case \"$*\" in *--continue) printenv API_TOKEN && touch $OUTSIDE/a; exit; esac";
    let session = agent(
        &scratch,
        "./qwen",
        &format!("{resumed}; {}", twice("false")),
    );
    let session = refused_once(
        session
            .options(["--files", "direct"])
            .env("API_TOKEN", "made-up"),
    );
    allow(&scratch, "write $OUTSIDE")
        .succeeds()
        .says("cannot take it");
    let command = allow(&scratch, "env API_TOKEN").succeeds().stdout.clone();
    try_again(&scratch, session);
    let again = scratch.bare_sh(&format!("PATH=$BIN:$PATH; {command}"));
    again
        .cwd("/")
        .env("API_TOKEN", "made-up")
        .run()
        .succeeds()
        .prints("made-up\n");
}

#[test]
fn a_change_to_the_configuration_says_that_running_sessions_do_not_see_it() {
    let scratch = Scratch::new();
    let set = || scratch.zapbox(["config", "set", "grace", "5s"]).run();
    set().succeeds().never_says("running");
    let session = refused_once(scratch.sh(&twice("false")));
    set().says("running sessions do not see this");
    scratch
        .zapbox(["rule", "add", "git tag"])
        .run()
        .says("running sessions do not see this");
    try_again(&scratch, session);
}

#[test]
fn the_agents_own_added_folders_are_writable() {
    let scratch = Scratch::new();
    let [a, b] = ["a", "b"].map(|name| scratch.mkdir(scratch.outside().join(name)));
    let script =
        "cd $OUTSIDE; for name in a b; do touch $name/made 2>/dev/null && echo $name; done; true";
    let both = format!("--include-directories={},{}", a.display(), b.display());
    let run = |name| agent(&scratch, name, script);
    run("./claude")
        .arg("--add-dir")
        .args([&a, &b])
        .run()
        .prints("a\nb\n");
    run("./codex")
        .arg("--add-dir")
        .args([&a, &b])
        .run()
        .prints("a\n");
    run("./gemini").arg(both).run().prints("a\nb\n");
    run("./other").arg("--add-dir").arg(&a).run().prints("");
    run("./codex")
        .args(["--add-dir", "~/.ssh"])
        .run()
        .exits(125);
}

#[test]
fn projects_root_may_be_a_list() {
    let scratch = Scratch::new();
    let (work, elsewhere) = (
        scratch.mkdir("../../work/api"),
        scratch.mkdir("../../elsewhere"),
    );
    let config = |words: &str| scratch.zapbox(["config"]).args(words.split(' ')).run();
    config("set projects_root ~/projects").succeeds();
    scratch.sh("true").cwd(&work).run().exits(125);
    config("set --add projects_root ~/work").succeeds();
    config("get projects_root").prints("~/projects\n~/work\n");
    let script = "touch ~/projects/a ~/work/b && ! touch ~/elsewhere/c";
    scratch.sh(script).cwd(&work).run().succeeds();
    scratch
        .sh("true")
        .cwd(elsewhere)
        .run()
        .exits(125)
        .says("work");
}

#[test]
fn another_session_of_the_project_leaves_it_open() {
    let scratch = Scratch::new();
    let file = scratch.write(scratch.home().join(".config/tool/a"), "");
    let session = refused_once(scratch.sh(&twice(
        "test -e ~/.config/tool/a && echo a >~/.config/tool/a",
    )));
    allow(&scratch, "write ~/.config/tool").succeeds();
    scratch.sh("echo b >~/.config/tool/a").run().fails();
    try_again(&scratch, session).succeeds();
    assert_eq!(scratch.read(file), "a\n");
}
