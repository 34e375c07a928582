//! The user's `config.toml`, and the commands that change it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};
use zapbox_test_support::{Answer, Cmd, Scratch};

use crate::common::{COMMIT, COMMIT_RULE};

fn config_file(scratch: &Scratch) -> PathBuf {
    scratch.home().join(".config/zapbox/config.toml")
}

/// `zapbox config edit`, with a shell script for an editor.
fn edit<'a>(scratch: &'a Scratch, script: &str) -> Cmd<'a> {
    let editor = scratch.script(
        scratch.outside().join("editor"),
        &format!("#!/bin/sh\n{script}\n"),
    );
    scratch.zapbox(["config", "edit"]).env("EDITOR", editor)
}

#[test]
fn an_added_rule_holds_in_a_session_until_it_is_removed() {
    let scratch = Scratch::new();
    let add = [
        "rule",
        "add",
        "--never",
        "touch a",
        "--reason",
        "It is precious",
    ];
    scratch.zapbox(add).run().succeeds();
    scratch.zapbox(["rule", "add", "touch b"]).run().succeeds();
    scratch
        .zapbox(["rule", "add", "--never", "--observe", "touch c"])
        .run()
        .succeeds();

    scratch
        .sh("touch a")
        .answering(Answer::Approve)
        .exits(126)
        .asks(&[])
        .says("It is precious");
    scratch
        .sh("touch b")
        .answering(Answer::Deny)
        .exits(126)
        .asks(&["ask:touch b"]);
    assert!(!scratch.exists("a") && !scratch.exists("b"));
    scratch
        .sh("touch b")
        .answering(Answer::Approve)
        .succeeds()
        .asks(&["ask:touch b"]);
    scratch.sh("touch c").run().succeeds();

    scratch
        .zapbox(["rule", "remove", "touch a"])
        .run()
        .succeeds();
    scratch.sh("touch a").run().succeeds();
    assert!(["a", "b", "c"].iter().all(|file| scratch.exists(file)));
}

#[test]
fn nothing_in_the_configuration_lifts_the_floor() {
    let scratch = Scratch::new();
    scratch
        .zapbox(["rule", "add", "--allow", "git commit"])
        .run()
        .succeeds();
    let before = scratch.read(config_file(&scratch));
    for rule in [
        "!git commit",
        "-git commit",
        "allow:git commit",
        "not:git",
        "except:git",
        " ",
    ] {
        scratch
            .zapbox(["rule", "add", rule])
            .run()
            .exits(1)
            .says("is rejected");
    }
    scratch
        .zapbox(["rule", "remove", COMMIT_RULE])
        .run()
        .exits(1)
        .says("Built-in rules cannot be removed");
    assert_eq!(scratch.read(config_file(&scratch)), before);
    scratch
        .sh(COMMIT)
        .answering(Answer::Deny)
        .asks(&[COMMIT_RULE]);
    assert_eq!(scratch.commits(), 0);
}

#[test]
fn a_mistake_stops_the_start_with_its_line_and_a_suggestion() {
    let scratch = Scratch::new();
    for (config, line, advice) in [
        ("[rules]\n\nnevr = []", 3, "did you mean `rules.never`?"),
        ("[rules]\ndeny = []", 2, "did you mean `rules.never`?"),
        ("\r\n[Rules]\r\nask = []", 2, "did you mean `rules`?"),
        ("never = []", 1, "did you mean `rules.never`?"),
        ("[rules]\nprobe_timeout = 5", 2, "above the first [section]"),
        ("[rules]\nask = 'git tag'", 2, "write ask = ["),
        ("[rules]\nask = [\n'ls',\n'!git push',\n]", 4, "is rejected"),
        ("[rules]\nask = ['']", 2, "is rejected"),
        (
            "[rules]\nask = [{ rule = 'ls', obsreve = true }]",
            2,
            "`observe`",
        ),
        ("[rules]\nask = [{ reason = 'why' }]", 2, "needs rule ="),
        ("[rules]\nask = [“git tag”]", 2, "curly quotes"),
        ("[rules]\nask = ['git tag —delete']", 2, "long dash"),
        ("[rules]\nask\u{a0}= []", 2, "no-break space"),
        ("[sandbox]\nwrite = ['']", 2, "must start with /"),
        ("version = 2\nnew = 1", 1, "upgrade zapbox"),
    ] {
        scratch.configure(config);
        let outcome = scratch.session(["touch", "ran"]).run();
        outcome
            .exits(125)
            .says(&format!("config.toml\": line {line}: "))
            .says(advice);
    }
    scratch.configure("#".repeat((1 << 20) + 1));
    scratch
        .session(["touch", "ran"])
        .run()
        .exits(125)
        .says("1 MiB");
    assert!(!scratch.exists("ran"));

    scratch.configure("[rules]\nask = []\nallow = []\n[sandbox]\nwrite = []");
    scratch.sh("touch ran; touch \"$OUTSIDE/no\"").run().fails();
    assert!(scratch.exists("ran") && !scratch.exists(scratch.outside().join("no")));
}

#[test]
fn edits_keep_comments_and_the_link_and_close_the_file() {
    let scratch = Scratch::new();
    let text =
        "# Mine\nprobe_timeout = 60 # short\n\n[rules]\nask = [\n  \"git tag\", # releases\n]\n";
    let real = scratch.write(scratch.home().join("dotfiles/zapbox.toml"), text);
    let link = scratch.symlink(&real, config_file(&scratch));
    scratch
        .zapbox(["rule", "add", "make deploy"])
        .run()
        .succeeds();
    scratch
        .zapbox(["rule", "add", "make deploy"])
        .run()
        .succeeds()
        .says("already");
    scratch
        .zapbox(["config", "set", "probe_timeout", "5m"])
        .run()
        .succeeds();
    assert_eq!(
        scratch.read(&real),
        "# Mine\nprobe_timeout = \"5m\" # short\n\n[rules]\nask = [\n  \"git tag\", # releases\n  \"make deploy\",\n]\n"
    );
    assert!(link.is_symlink());
    assert_eq!(
        fs::metadata(&real).unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn edits_at_the_same_time_all_arrive() {
    let scratch = Scratch::new();
    let add = |number| {
        scratch
            .zapbox(["rule", "add", &format!("tool{number}")])
            .spawn()
    };
    for adding in Vec::from_iter((0..12).map(add)) {
        adding.finish().succeeds();
    }
    let rules = scratch.zapbox(["config", "get", "rules.ask"]).run();
    assert_eq!(rules.succeeds().stdout.lines().count(), 12);
}

#[test]
fn a_value_is_checked_before_it_is_set_and_then_holds() {
    let scratch = Scratch::new();
    let set = |args: &[&str]| scratch.zapbox(["config", "set"]).args(args).run();
    let get = |key| scratch.zapbox(["config", "get", key]).run();
    set(&["probe_timeout", "soon"]).exits(1).says("90s");
    set(&["probe_timout", "5"]).exits(1).says("`probe_timeout`");
    set(&["sandbox.write", "notes"])
        .exits(1)
        .says("must start with");
    assert!(!config_file(&scratch).exists());
    get("probe_timeout").prints("15m\n");

    let outside = scratch.outside().display().to_string();
    set(&["sandbox.write", &outside]).succeeds();
    scratch.sh("touch \"$OUTSIDE/yes\"").run().succeeds();
    set(&["sandbox.write", "[]"]).succeeds();
    scratch.sh("touch \"$OUTSIDE/no\"").run().fails();

    set(&["sandbox.env", "A"]).succeeds();
    set(&["--add", "sandbox.env", "A", "B"]).succeeds();
    get("sandbox.env").prints("A\nB\n");
    scratch.configure(scratch.zapbox(["config", "show"]).run().stdout);
    get("sandbox.env").prints("A\nB\n");
}

#[test]
fn the_list_says_where_each_rule_is_and_a_rule_in_two_lists_needs_its_id() {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nnever = [{ rule = 'ls', reason = 'why' }]\nallow = ['ls']");
    scratch
        .zapbox(["rule", "remove", "ls"])
        .run()
        .exits(1)
        .says("never:ls");
    scratch
        .zapbox(["rule", "remove", "allow:ls"])
        .run()
        .succeeds();
    scratch
        .zapbox(["rule", "add", "--project", "--allow", "make"])
        .run()
        .succeeds()
        .says("zapbox trust");
    let listed = scratch.zapbox(["rule", "list", "--json"]).run();
    assert_eq!(
        serde_json::from_str::<Value>(&listed.stdout).unwrap(),
        json!([
            {"id": "never:ls", "tier": "never", "rule": "ls", "reason": "why", "observe": false, "source": "user", "active": true},
            {"id": "allow:make", "tier": "allow", "rule": "make", "reason": null, "observe": false, "source": "project", "active": false},
        ])
    );
}

#[test]
fn the_editor_saves_valid_text_and_loses_no_other() {
    let scratch = Scratch::new();
    let file = scratch.configure("broken = \n");
    edit(&scratch, "echo 'probe_timeout = 5' >\"$1\"")
        .run()
        .succeeds();
    assert_eq!(scratch.read(&file), "probe_timeout = 5\n");
    assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);

    for (script, cause) in [
        ("echo 'my work' >>\"$1\"", "line 2"),
        ("echo '# my work' >>\"$1\"; exit 3", "failed"),
        (
            "echo '# my work' >>\"$1\"; \"$ZB\" rule add ls",
            "while you were editing",
        ),
    ] {
        let outcome = edit(&scratch, script).run();
        let said = outcome.exits(1).says(cause).stderr.trim_end();
        assert!(
            scratch
                .read(said.rsplit(' ').next().unwrap())
                .contains("my work")
        );
        assert!(!scratch.read(&file).contains("my work"));
    }
}

#[test]
fn on_a_terminal_the_editor_returns_to_a_broken_draft() {
    let scratch = Scratch::new();
    let script = "if grep -q soon \"$1\"; then sed -i s/soon/5m/ \"$1\"; else echo 'probe_timeout = \"soon\"' >\"$1\"; fi";
    let mut tty = edit(&scratch, script).tty();
    tty.wait_for_text("Edit it again?");
    tty.send("y\n");
    assert_eq!(tty.finish(), 0);
    assert_eq!(
        scratch.read(config_file(&scratch)),
        "probe_timeout = \"5m\"\n"
    );
}

#[test]
fn a_value_is_read_as_its_key_takes_it_and_one_bad_item_adds_none() {
    let scratch = Scratch::new();
    let set = |args: &[&str]| scratch.zapbox(["config", "set"]).args(args).run();
    let get = |key| scratch.zapbox(["config", "get", key]).run();
    for (key, value) in [("chat.project", "2048"), ("network.allow", "[::1]:80")] {
        set(&[key, value]).succeeds();
        get(key).prints(&format!("{value}\n"));
    }
    set(&["version", "2"]).exits(1).says("newer zapbox");
    set(&["network.allow", "[\"a\""]).exits(1).says("TOML list");
    set(&["--add", "network.allow", "a.example", "no host"]).exits(1);
    get("network.allow").prints("[::1]:80\n");
}

#[test]
fn a_projects_text_cannot_steer_the_terminal_from_json() {
    let scratch = Scratch::new();
    let rules = r#"rules.ask = [{ rule = "ls", reason = "a\u009b2J\u202e" }]"#;
    scratch.write(".zapbox.toml", rules);
    let listed = scratch.zapbox(["rule", "list", "--json"]).run();
    assert!(listed.succeeds().stdout.is_ascii(), "{listed}");
    let rules: Value = serde_json::from_str(&listed.stdout).unwrap();
    assert_eq!(rules[0]["reason"], "a\u{9b}2J\u{202e}");
}
