//! `zapbox rule import`.

use zapbox_test_support::{Answer, Outcome, Scratch};

const CLAUDE: &str = r#"{"permissions": {"deny": ["Bash(touch claude:*)"], "allow": ["Bash(make:*)", "Bash(./build:*)"]}}"#;

fn import(scratch: &Scratch, args: &[&str]) -> Outcome {
    scratch.zapbox(["rule", "import"]).args(args).run()
}

fn allows(scratch: &Scratch) -> Outcome {
    scratch.zapbox(["config", "get", "rules.allow"]).run()
}

#[test]
fn the_rules_of_five_tools_are_found_once_and_hold_in_a_session() {
    let scratch = Scratch::new();
    for (path, text) in [
        (".claude/settings.json", CLAUDE),
        (
            ".codex/rules/default.rules",
            "\u{feff}prefix_rule(pattern=['touch', 'codex'], decision='forbidden', justification='Use jj')\r\n",
        ),
        (
            ".config/opencode/opencode.jsonc",
            r#"{"permission": {"bash": {"touch opencode *": "deny",}}} // mine"#,
        ),
        (
            ".agent-permissions.jsonc",
            r#"{"permissions": {"ask": ["Shell(touch {agentperm,other})"]}}"#,
        ),
        (
            ".agent-zap/config.json",
            r#"{"api_token": "dummy-token", "user_never_rules": ["touch zap"]}"#,
        ),
    ] {
        scratch.write(scratch.home().join(path), text);
    }
    let config = scratch.home().join(".config/zapbox/config.toml");
    let dry = import(&scratch, &["--dry-run"]);
    assert!(
        dry.succeeds().stdout.contains("+ never  touch codex"),
        "{dry}"
    );
    assert!(
        dry.stdout
            .contains("! Bash(./build:*): it allows a program by its path"),
        "{dry}"
    );
    assert!(!config.exists());

    import(&scratch, &[]).succeeds().never_says("dummy-token");
    let once = scratch.read(&config);
    import(&scratch, &[]).succeeds().never_says("  + ");
    assert_eq!(scratch.read(&config), once);
    allows(&scratch).prints("make\n");

    let names = ["claude", "codex", "opencode", "agentperm", "zap", "free"];
    let script = names.map(|name| format!("touch {name}")).join("; ");
    scratch
        .sh(&script)
        .answering(Answer::Deny)
        .asks(&["ask:touch agentperm"])
        .says("Use jj");
    for name in names {
        assert_eq!(scratch.exists(name), name == "free", "{name}");
    }
}

#[test]
fn a_projects_allows_wait_for_trust_however_the_file_is_named() {
    for args in [&[][..], &[".claude/settings.json"]] {
        let scratch = Scratch::new();
        scratch.write(".claude/settings.json", CLAUDE);
        import(&scratch, args).succeeds().says("zapbox trust");
        assert!(!scratch.home().join(".config/zapbox/config.toml").exists());
        scratch.sh("touch claude").run().exits(126);
        allows(&scratch).prints("");
        scratch.zapbox(["trust"]).run().succeeds();
        allows(&scratch).prints("make\n");
    }
}

#[test]
fn another_repository_gives_its_restrictions_and_no_allow() {
    let scratch = Scratch::new();
    scratch.git(["init", "--quiet", "../other"]);
    scratch.write("../other/.claude/settings.json", CLAUDE);
    let outcome = import(&scratch, &["../other/.claude/settings.json"]);
    assert!(
        outcome
            .succeeds()
            .stdout
            .contains("another project's allow"),
        "{outcome}"
    );
    scratch.sh("touch claude").run().exits(126);
    allows(&scratch).prints("");
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_the_others_are_imported() {
    let scratch = Scratch::new();
    scratch.write(scratch.home().join(".claude/settings.json"), CLAUDE);
    scratch.write(
        scratch.home().join(".codex/rules/a.rules"),
        "\nprefix_rule(\n",
    );
    scratch.symlink(scratch.ssh_key(), "opencode.json");
    import(&scratch, &[])
        .exits(1)
        .says("a.rules: line 2")
        .says("leads out of the project");
    allows(&scratch).prints("make\n");
    import(&scratch, &["missing.json"])
        .exits(1)
        .says("missing.json");
}
