use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::Error;
use crate::testing::{Session, words};

/// The settings that Claude Code is given, and the arguments after them.
fn launched(session: &Session, args: &[&str]) -> (Value, Vec<String>) {
    let launch = session.launch("claude", args).unwrap();
    let [option, ref rest @ ..] = words(&launch)[..] else {
        panic!("no settings in {launch:?}");
    };
    let file = option.strip_prefix("--settings=").unwrap();
    let settings = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    (settings, rest.iter().map(|&word| word.to_owned()).collect())
}

#[test]
fn the_users_words_follow_unchanged() {
    for args in [
        &["-p", "agents"][..],
        &["mcp", "list"],
        &["--permission-mode=plan", "--resume"],
        &["--append-system-prompt", "--bg"],
        &["-p", "--", "--settings", "--bg"],
        &["--settings"],
    ] {
        assert_eq!(launched(&Session::new(), args).1, args);
    }
}

#[test]
fn the_users_last_settings_are_merged_inline_or_from_a_file() {
    let own = json!({
        "env": {"NOTE": "a \"quoted\"\\\n$(word)"},
        "sandbox": {"enabled": true},
        "disableAllHooks": true,
        "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "own"}]}]},
        "permissions": {"allow": ["WebSearch"], "ask": ["Bash(make)"], "defaultMode": "plan"},
    });
    let mut expected = own.clone();
    let (ours, _) = launched(
        &Session::new(),
        &["--settings", r#"{"permissions":{"ask":["Edit"]}}"#],
    );
    expected["disableAllHooks"] = json!(false);
    expected["hooks"] = json!({
        "PreToolUse": [own["hooks"]["PreToolUse"][0], ours["hooks"]["PreToolUse"][0]],
        "PermissionRequest": ours["hooks"]["PermissionRequest"],
        "UserPromptSubmit": ours["hooks"]["UserPromptSubmit"],
    });
    expected["sandbox"]["enabled"] = json!(false);
    expected["permissions"]["allow"] = json!(["WebSearch", "Bash", "Edit", "Read"]);

    let session = Session::new();
    fs::write(
        session.project.path().join("my settings.json"),
        format!("\u{feff}{own:#}\r\n"),
    )
    .unwrap();
    for given in [format!(" {own}"), "my settings.json".to_owned()] {
        let args = [
            "--settings",
            r#"{"model":"x"}"#,
            "go",
            &format!("--settings={given}"),
        ];
        assert_eq!(
            launched(&session, &args),
            (expected.clone(), vec!["go".to_owned()])
        );
    }
}

#[test]
fn path_rules_from_a_file_still_start_at_its_folder() {
    let session = Session::new();
    let project = session.project.path().canonicalize().unwrap();
    let rules = ["Edit(/a)", "Read(//etc/b)", "Read(./c)", "Bash(/bin/d)"];
    fs::create_dir(project.join("[x]")).unwrap();
    fs::write(
        project.join("[x]/s.json"),
        json!({"permissions": {"deny": rules}}).to_string(),
    )
    .unwrap();
    let (settings, _) = launched(&session, &["--settings", "[x]/s.json"]);
    let anchored = format!(r"Edit(/{}/\[x\]/a)", project.display());
    assert_eq!(
        settings["permissions"]["deny"],
        json!([anchored, rules[1], rules[2], rules[3]])
    );
}

#[test]
fn unusable_settings_are_refused_with_the_cause() {
    let session = Session::new();
    let (project, outside) = (session.project.path(), session.runtime.path());
    fs::write(project.join("list.json"), "[]").unwrap();
    fs::write(project.join("huge.json"), " ".repeat(3 << 20)).unwrap();
    fs::write(outside.join("token.json"), "{}").unwrap();
    symlink(outside, project.join("link")).unwrap();
    for (given, cause) in [
        ("{oops", "line 1"),
        ("absent.json", "No such file"),
        ("list.json", "expected a map"),
        ("huge.json", "2 MiB"),
        ("link/token.json", "a link out of the project"),
    ] {
        let error = session
            .launch("claude", &["--settings", given])
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    let named_directly = outside.join("token.json");
    assert!(
        session
            .launch("claude", &["--settings", named_directly.to_str().unwrap()])
            .is_ok()
    );
}

#[test]
fn ways_out_of_the_session_are_refused() {
    for args in [
        &["--bg", "go"][..],
        &["go", "--background"],
        &["attach", "1"],
        &["--cloud=x"],
    ] {
        for session in [Session::new(), Session::unconfined()] {
            let result = session.launch("claude", args);
            assert!(
                matches!(result, Err(Error::LeavesSession { .. })),
                "{args:?}"
            );
        }
    }
}

#[test]
fn claude_is_told_of_a_sandbox_only_for_the_bypass_mode_and_only_if_there_is_one() {
    let told = |session: Session, args: &[&str]| {
        let launch = session.launch("claude", args).unwrap();
        launch.env.iter().any(|(name, _)| name == "IS_SANDBOX")
    };
    assert!(told(Session::new(), &["--dangerously-skip-permissions"]));
    assert!(told(
        Session::new(),
        &["--permission-mode", "bypassPermissions"]
    ));
    assert!(!told(Session::new(), &[]));
    assert!(!told(
        Session::unconfined(),
        &["--dangerously-skip-permissions"]
    ));
}

#[test]
fn without_zapboxs_sandbox_claude_gets_only_the_hook() {
    let (settings, _) = launched(&Session::unconfined(), &[]);
    let keys = |value: &Value| {
        value
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
    };
    assert_eq!(keys(&settings), ["disableAllHooks", "hooks"]);
    assert_eq!(keys(&settings["hooks"]), ["PreToolUse"]);
}

#[test]
fn modes_that_run_no_hook_are_not_taken_for_hooked() {
    let mut session = Session::new();
    assert!(session.launch("claude", &[]).unwrap().hooked);
    for flag in ["--bare", "--safe-mode"] {
        assert!(!session.launch("claude", &[flag]).unwrap().hooked);
    }
    session.env.push(("CLAUDE_CODE_SIMPLE".into(), "1".into()));
    assert!(!session.launch("claude", &[]).unwrap().hooked);
}
