//! `zapbox hook install` and `uninstall`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};
use zapbox_test_support::{Outcome, Scratch};

/// Each agent's file below the home folder, and the variable that moves the first part of its path.
const FILES: [(&str, &str, &str); 4] = [
    ("claude", ".claude/settings.json", "CLAUDE_CONFIG_DIR"),
    ("codex", ".codex/config.toml", "CODEX_HOME"),
    ("gemini", "./.gemini/settings.json", "GEMINI_CLI_HOME"),
    (
        "opencode",
        ".config/opencode/plugins/zapbox.js",
        "XDG_CONFIG_HOME",
    ),
];

fn file(scratch: &Scratch, agent: &str) -> PathBuf {
    let (_, file, _) = FILES.iter().find(|(name, ..)| *name == agent).unwrap();
    scratch.home().join(file)
}

fn hook(scratch: &Scratch, verb: &str, agent: &str) -> Outcome {
    scratch.zapbox(["hook", verb, agent]).run()
}

#[test]
fn a_new_file_goes_where_the_agent_looks_and_is_removed_again() {
    let scratch = Scratch::new();
    for (agent, path, variable) in FILES {
        let moved = scratch.outside().join(path.split_once('/').unwrap().1);
        for (folder, file) in [
            (PathBuf::new(), file(&scratch, agent)),
            (scratch.outside(), moved),
        ] {
            let hook = |verb| scratch.zapbox(["hook", verb, agent]).env(variable, &folder);
            let dry = hook("install").arg("--dry-run").run();
            assert!(
                dry.succeeds().stdout.contains("bin/zapbox") && !file.exists(),
                "{dry}"
            );
            hook("install").run().succeeds();
            hook("uninstall").arg("--dry-run").run().succeeds();
            assert!(scratch.read(&file).contains("bin/zapbox"));
            hook("uninstall").run().succeeds();
            assert!(!file.exists(), "{file:?}");
            hook("uninstall").run().succeeds().says("there is no hook");
        }
    }
}

#[test]
fn the_users_file_is_backed_up_merged_and_restored_byte_for_byte() {
    let scratch = Scratch::new();
    for (agent, own) in [
        ("claude", ""),
        (
            "claude",
            "\u{feff}{\r\n\t\"model\" : \"mine\",\r\n\t\"hooks\": {}\r\n}",
        ),
        (
            "claude",
            r#"{"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"mine"}]}]}}"#,
        ),
        ("gemini", "// mine\n{\n    \"ui\": {} /* too */\n}\n"),
        (
            "codex",
            "\u{feff}# mine\r\nmodel='x'\r\n[features]\r\nhooks=true",
        ),
        (
            "codex",
            "hooks = {PreToolUse = [{hooks = [{type = 'command', command = 'mine'}]}]}\n",
        ),
        ("codex", "hooks.PreToolUse = []\nmodel = 'mine'\n"),
    ] {
        let file = scratch.write(file(&scratch, agent), own);
        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        let backup = file.with_added_extension("before-zapbox");

        hook(&scratch, "install", agent)
            .succeeds()
            .says("before-zapbox");
        let merged = scratch.read(&file);
        assert_eq!(merged.matches("hook run").count(), 1, "{merged}");
        assert_eq!(merged.contains("mine"), own.contains("mine"), "{merged}");
        hook(&scratch, "install", agent).succeeds().says("already");
        assert_eq!(
            (scratch.read(&file), scratch.read(&backup)),
            (merged, own.to_owned())
        );
        for path in [&file, &backup] {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
        }

        hook(&scratch, "uninstall", agent).succeeds();
        assert_eq!(scratch.read(&file), own);
        assert!(!backup.exists());
    }
}

#[test]
fn later_changes_survive_an_uninstall() {
    let scratch = Scratch::new();
    let settings = scratch.write(scratch.home().join("dotfiles/claude.json"), "{}");
    let link = scratch.symlink(&settings, file(&scratch, "claude"));
    hook(&scratch, "install", "claude").succeeds();
    scratch.write(
        &settings,
        scratch
            .read(&settings)
            .replacen('{', r#"{"model": "x","#, 1),
    );
    hook(&scratch, "uninstall", "claude").succeeds();
    let left: Value = serde_json::from_str(&scratch.read(&settings)).unwrap();
    assert!(left == json!({"model": "x"}) && link.is_symlink(), "{left}");

    // Codex trusts a hook by its position, which changes when zapbox's goes.
    let config = file(&scratch, "codex");
    let own = |position| {
        format!(
            "\n[[hooks.PreToolUse]]\nhooks = [{{ command = 'mine' }}]\n\n\
         [hooks.state.\"{}:pre_tool_use:{position}:0\"]\ntrusted_hash = 'mine'\n",
            config.display()
        )
    };
    hook(&scratch, "install", "codex").succeeds();
    scratch.write(&config, scratch.read(&config) + &own(1));
    hook(&scratch, "uninstall", "codex").succeeds();
    assert_eq!(scratch.read(&config), own(0));
}

#[test]
fn a_file_that_cannot_take_the_hook_is_left_alone() {
    let scratch = Scratch::new();
    for (agent, own, cause) in [
        ("claude", "{\n\"a\": 1,\n}", "line 2"),
        ("claude", "[]", "not a JSON object"),
        ("claude", r#"{"hooks": []}"#, "`hooks` is not an object"),
        ("claude", r#"{"disableAllHooks": true}"#, "never run"),
        ("gemini", r#"{"hooks": {"BeforeTool": 1}}"#, "not a list"),
        ("gemini", &"[".repeat(100_000), "depth"),
        ("codex", "\nmodel = ", "line 2"),
        ("codex", "hooks.PreToolUse = [1]", "not a list of tables"),
        ("codex", "features.hooks = false", "never run"),
        ("opencode", "// mine", "not zapbox's plugin"),
    ] {
        let file = scratch.write(file(&scratch, agent), own);
        hook(&scratch, "install", agent)
            .exits(1)
            .says(cause)
            .says("Nothing was changed");
        assert_eq!(scratch.read(&file), own);
        assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
    }
}

#[test]
fn the_saved_command_follows_zapbox_and_refuses_without_it() {
    let scratch = Scratch::new();
    hook(&scratch, "install", "claude").succeeds();
    let moved = scratch
        .mkdir(scratch.outside().join("it's $(touch x) \"here\""))
        .join("zapbox");
    fs::rename(scratch.binary(), &moved).unwrap();
    let saved = || {
        let settings: Value =
            serde_json::from_str(&scratch.read(file(&scratch, "claude"))).unwrap();
        let [group] = &settings["hooks"]["PreToolUse"].as_array().unwrap()[..] else {
            panic!("not one hook in {settings}");
        };
        let call = json!({"hook_event_name": "PreToolUse", "cwd": scratch.project(), "tool_name": "TodoWrite"});
        scratch
            .bare_sh(group["hooks"][0]["command"].as_str().unwrap())
            .stdin(call.to_string())
            .run()
    };
    saved().exits(2).says("its hook failed");
    scratch
        .bare([&moved])
        .args(["hook", "install", "claude"])
        .run()
        .succeeds();
    saved().succeeds().prints("");
    assert!(!scratch.exists("x"));
}
