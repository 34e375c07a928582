//! `zapbox agent` and `zapbox auth`, with stand-ins for the agents.

use std::os::unix::fs::MetadataExt;

use serde_json::Value;
use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{AGENT, Chat, Cmd, PATH, Scratch};

use crate::chat::medium::files_with;

/// Like no known kind, so that only zapbox's own knowledge of it can hide it.
const TOKEN: &str = "plum.orchard.lantern";

/// Puts a shell script outside the project under an agent's name.
pub fn install(scratch: &Scratch, agent: &str, script: &str) {
    let text = format!("#!/bin/sh\n{script}\n");
    scratch.script(scratch.root().join("bin").join(agent), &text);
}

/// `zapbox ARGS`, with those scripts on its PATH.
pub fn zapbox<'a>(scratch: &'a Scratch, args: &str) -> Cmd<'a> {
    let path = format!("{}/bin:{PATH}", scratch.root().display());
    scratch.zapbox(args.split(' ')).env("PATH", path)
}

/// The agent's row in a JSON listing.
fn row(listing: Cmd, agent: &str) -> Value {
    let rows: Vec<Value> = serde_json::from_str(&listing.run().succeeds().stdout).unwrap();
    rows.into_iter().find(|row| row["agent"] == agent).unwrap()
}

fn store(scratch: &Scratch, agent: &str, token: &str) {
    let login = zapbox(scratch, "auth login").arg(agent).stdin(token).run();
    login.succeeds().never_says(token.trim());
}

#[test]
fn the_folder_is_the_override_else_the_variable_else_the_default() {
    let scratch = Scratch::new();
    let (home, list) = (scratch.home(), || zapbox(&scratch, "agent list --json"));
    let with_variable = || list().env("CODEX_HOME", home.join("variable"));
    let expect = |list, dir: &str, source: &str| {
        let row = row(list, "codex");
        assert_eq!(row["dir"], home.join(dir).to_str().unwrap());
        assert_eq!(row["source"], source);
    };
    expect(list(), ".codex", "default");
    expect(with_variable(), "variable", "variable");
    zapbox(&scratch, "agent set-dir codex ~/work")
        .run()
        .succeeds();
    expect(with_variable(), "work", "override");
    assert!(
        zapbox(&scratch, "agent list")
            .run()
            .stdout
            .contains("work (override)")
    );
    zapbox(&scratch, "agent clear-dir codex").run().succeeds();
    expect(with_variable(), "variable", "variable");

    for given in ["~/g", "~/g/.gemini"] {
        zapbox(&scratch, "agent set-dir gemini")
            .arg(given)
            .run()
            .succeeds();
        assert_eq!(
            row(list(), "gemini")["dir"],
            home.join("g/.gemini").to_str().unwrap()
        );
    }
}

#[test]
fn an_override_is_used_by_its_agent_and_hidden_from_the_others() {
    let scratch = Scratch::new();
    let home = scratch.home();
    install(&scratch, "codex", "echo ran >>$CODEX_HOME/installation_id");
    zapbox(&scratch, "agent set-dir codex ~/work")
        .run()
        .succeeds();
    let moved = |command: Cmd| command.env("CODEX_HOME", home.join("variable")).run();

    assert_eq!(zapbox(&scratch, "auth login codex").tty().finish(), 0);
    moved(zapbox(&scratch, "run --env CODEX_HOME codex")).succeeds();
    assert_eq!(
        scratch.read(home.join("work/installation_id")),
        "ran\nran\n"
    );

    moved(zapbox(&scratch, "hook install codex")).succeeds();
    assert!(
        scratch
            .read(home.join("work/config.toml"))
            .contains("hook run codex")
    );

    let login = || row(zapbox(&scratch, "auth status --json"), "codex")["login"].clone();
    assert_eq!(login(), "none");
    for folder in ["work", "variable", ".codex", "unrelated"] {
        scratch.write(home.join(folder).join("auth.json"), folder);
    }
    assert_eq!(login(), "own");
    moved(
        scratch
            .sh("cat ~/*/auth.json $OUTSIDE/../home/.codex/auth.json")
            .options(["--allow-read", "~"]),
    )
    .prints("unrelated");
    zapbox(&scratch, "check")
        .arg("cat ~/work/auth.json")
        .run()
        .exits(2);
}

#[test]
fn a_folder_that_would_widen_the_boundary_is_refused() {
    let scratch = Scratch::new();
    let config = "projects_root = '~/code'\n";
    let file = scratch.configure(config);
    scratch.symlink(scratch.home().join(".ssh"), scratch.home().join("link"));
    for (dir, why) in [
        ("~", "your home"),
        ("/", "your home"),
        ("~/.ssh/codex", "a secret"),
        ("~/link", "a secret"),
        ("~/.claude", "another agent's"),
        ("~/.config/zapbox", "zapbox's own"),
        ("~/.local", "zapbox's own"),
        ("~/code/codex", "projects_root"),
        ("/usr", "PATH"),
        ("~/.gitconfig", "not a folder"),
        ("~/absent/../.ssh", "`..`"),
    ] {
        zapbox(&scratch, "agent set-dir codex")
            .arg(dir)
            .run()
            .exits(1)
            .says(why);
    }
    zapbox(&scratch, "agent set-dir opencode ~/o")
        .run()
        .exits(1)
        .says("no variable");
    zapbox(&scratch, "agent set-dir nobody ~/o")
        .run()
        .exits(1)
        .says("codex");
    assert_eq!(scratch.read(file), config);
}

#[test]
fn a_handwritten_override_does_not_open_another_agents_folder() {
    let scratch = Scratch::new();
    install(&scratch, "codex", "cat ~/.claude/login; echo ran");
    scratch.write(scratch.home().join(".claude/login"), TOKEN);
    scratch.configure("[agents]\ndirs = { codex = '~/.claude' }\n");
    let refused = zapbox(&scratch, "run codex").run();
    refused.exits(125).says("another agent's").prints("");
    scratch.configure("[agents]\ndirs = { codex = '~/work' }\n");
    zapbox(&scratch, "run codex").run().prints("ran\n");
}

#[test]
fn only_the_owners_file_moves_a_folder() {
    let scratch = Scratch::new();
    scratch.write(".zapbox.toml", "[agents]\ndirs = { codex = '~/work' }\n");
    let run = scratch.sh("echo \"[$CODEX_HOME]\"").run();
    run.prints("[]\n").says("only your own file");
    scratch.sh("$ZB agent set-dir codex ~/work").run().fails();
    assert_eq!(
        row(zapbox(&scratch, "agent list --json"), "codex")["source"],
        "default"
    );
}

#[test]
fn a_token_reaches_its_own_agent_alone_until_it_is_removed() {
    let scratch = Scratch::new();
    for agent in ["claude", "opencode"] {
        install(
            &scratch,
            agent,
            "echo \"$CLAUDE_CODE_OAUTH_TOKEN|$ANTHROPIC_API_KEY\"; cat ~/.local/state/zapbox/tokens/*",
        );
    }
    store(&scratch, "claude", &format!("\u{feff}{TOKEN}\r\n"));
    let file = scratch.state().join("tokens/claude");
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);
    let inside = || zapbox(&scratch, "run --login inside claude").run();
    inside().prints(&format!("{TOKEN}|\n"));
    let lent = zapbox(&scratch, "run claude").run();
    assert_eq!(lent.never_says(TOKEN).stdout.find('|'), Some(TOKEN.len()));
    zapbox(&scratch, "run opencode").run().prints("|\n");
    scratch.sh("env").run().succeeds().never_says(TOKEN);
    let status = row(zapbox(&scratch, "auth status --json"), "claude");
    assert_eq!(status["variable"], "CLAUDE_CODE_OAUTH_TOKEN");

    store(&scratch, "claude", "sk-ant-api03-dummy");
    inside().prints("|sk-ant-api03-dummy\n");
    zapbox(&scratch, "auth logout claude").run().succeeds();
    assert!(!file.exists());
    zapbox(&scratch, "run claude").run().prints("|\n");
}

#[test]
fn a_token_is_in_no_record_and_no_listing() {
    let scratch = Scratch::new();
    install(
        &scratch,
        "gemini",
        "git commit -m \"x $GEMINI_API_KEY\"; true",
    );
    store(&scratch, "gemini", TOKEN);
    zapbox(&scratch, "run gemini")
        .run()
        .succeeds()
        .says("floor:git-commit");
    assert_eq!(files_with(&scratch, TOKEN), ["gemini"]);

    scratch.configure(format!("[chat]\nmodel = '{TOKEN}'\n"));
    let shown = zapbox(&scratch, "config show").run();
    assert!(
        shown
            .never_says(TOKEN)
            .stdout
            .contains("gemini's stored token is ********")
    );
    zapbox(&scratch, "config get chat.model")
        .run()
        .prints("********\n");
    for broken in [format!("grace = '{TOKEN}'"), format!("x = {TOKEN}")] {
        scratch.configure(broken);
        zapbox(&scratch, "config show")
            .run()
            .exits(1)
            .says("line 1")
            .never_says(TOKEN);
    }
}

#[test]
fn a_chat_session_gets_the_token_and_the_chat_does_not() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let profile = scratch
        .home()
        .join(format!(".config/zapbox/profiles/{AGENT}.toml"));
    scratch.write(&profile, scratch.read(&profile) + "token = 'PASSCODE'\n");
    store(&scratch, AGENT, TOKEN);
    let topic = chat.start("probe=no");
    topic.ask(
        &format!("run echo $PASSCODE >seen\nsay it is {TOKEN} indeed"),
        "indeed",
    );
    assert_eq!(scratch.read("seen"), format!("{TOKEN}\n"));
    assert_eq!(topic.count(TOKEN), 0);
}

#[test]
fn a_typed_token_is_not_shown_and_what_is_no_token_is_not_stored() {
    let scratch = Scratch::new();
    let login = || zapbox(&scratch, "auth login codex");
    login()
        .arg(TOKEN)
        .run()
        .exits(1)
        .says("never taken")
        .never_says(TOKEN);
    login().run().exits(1).says("no token");
    login()
        .stdin(format!("export A={TOKEN}"))
        .run()
        .exits(1)
        .never_says(TOKEN);
    login().stdin("x".repeat(9000)).run().exits(1).says("limit");
    let file = scratch.state().join("tokens/codex");
    assert!(!file.exists());

    let mut tty = login().arg("--token").tty();
    tty.wait_for_text("hidden");
    tty.wait_for("the echo to stop", |tty| {
        let echoes = nix::sys::termios::LocalFlags::ECHO;
        (!tty.termios().local_flags.contains(echoes)).then_some(())
    });
    tty.send(format!("{TOKEN}\r"));
    assert_eq!(tty.finish(), 0);
    assert!(!tty.text().contains(TOKEN));
    assert_eq!(scratch.read(file), TOKEN);
}

#[test]
fn a_login_program_that_a_session_could_have_planted_is_not_run() {
    let scratch = Scratch::new();
    let planted = scratch.script("bin/codex", "#!/bin/sh\ntouch $OUTSIDE/planted\n");
    let path = format!("{}:{PATH}", planted.parent().unwrap().display());
    let mut tty = zapbox(&scratch, "auth login codex").env("PATH", path).tty();
    assert_eq!(tty.finish(), 1);
    assert!(!scratch.exists(scratch.outside().join("planted")));

    install(&scratch, "codex", "touch $OUTSIDE/$1; exit 7");
    assert_eq!(zapbox(&scratch, "auth login codex").tty().finish(), 7);
    assert!(scratch.exists(scratch.outside().join("login")));
}
