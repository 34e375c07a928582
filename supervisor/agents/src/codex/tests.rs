use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use toml::Value;

use crate::Error;
use crate::testing::{Session, words};

fn launched(args: &[&str]) -> Vec<String> {
    let launch = Session::new().launch("codex", args).unwrap();
    words(&launch).into_iter().map(str::to_owned).collect()
}

/// What zapbox adds when the user gives nothing, followed by `rest`.
fn added_then(rest: &[&str]) -> Vec<String> {
    let mut args = launched(&[]);
    args.extend(rest.iter().map(|&word| word.to_owned()));
    args
}

fn hooks(args: &[&str]) -> Value {
    let args = launched(args);
    let last = args.iter().rev().find_map(|arg| arg.strip_prefix("hooks="));
    last.unwrap().parse().unwrap()
}

#[test]
fn the_users_words_follow_unchanged() {
    for args in [
        &["fix the build"][..],
        &["exec", "--json", "-m", "x", "-"],
        &["resume", "--last"],
        &["-m", "login", "agents are slow"],
        &["exec", "--", "-s", "read-only", "--remote", "--no-daemon"],
        &["-s", "mistyped"],
        &["-c"],
    ] {
        assert_eq!(launched(args), added_then(args));
    }
}

#[test]
fn bytes_that_are_not_text_pass_through() {
    let args = [OsString::from_vec(b"caf\xe9".to_vec())];
    assert!(
        Session::new()
            .launch_raw("codex", &args)
            .unwrap()
            .args
            .ends_with(&args)
    );
}

#[test]
fn flags_that_zapbox_stands_in_for_are_dropped() {
    for flags in [
        "-s workspace-write",
        "--sandbox=danger-full-access",
        "-anever",
        "--ask-for-approval on-request",
        "--approve-for-me",
        "--no-daemon",
    ] {
        let args: Vec<_> = ["resume"].into_iter().chain(flags.split(' ')).collect();
        assert_eq!(launched(&args), added_then(&["resume"]), "{flags}");
    }
}

#[test]
fn only_the_bypass_flag_silences_tools_that_zapbox_does_not_confine() {
    let command = |args| hooks(args)["PermissionRequest"][0]["hooks"][0]["command"].to_string();
    assert!(command(&["-a", "never"]).contains("--silence confined"));
    assert!(command(&["exec", "--yolo"]).contains("--silence all"));
    assert!(!launched(&["--yolo"]).contains(&"--yolo".to_owned()));
}

#[test]
fn the_users_overrides_come_before_zapboxs() {
    let mut expected = added_then(&["exec", "go"]);
    expected.splice(1..1, ["-ca=1", "--config", "b=2"].map(str::to_owned));
    assert_eq!(
        launched(&["-ca=1", "exec", "--config", "b=2", "go"]),
        expected
    );
}

#[test]
fn the_users_hooks_keep_their_places_and_their_text() {
    let command = "echo \"it's\" \\ \n ''' done";
    let own = format!(
        "hooks.PermissionRequest=[{{hooks=[{{command={}}}]}}]",
        Value::from(command)
    );
    let hooks = hooks(&["-c", &own, "-c", "hooks.state={'a.b'={enabled=false}}"]);
    assert_eq!(
        hooks["PermissionRequest"][0]["hooks"][0]["command"],
        command.into()
    );
    assert_eq!(hooks["state"]["a.b"]["enabled"], false.into());
    let ours = "/<session-flags>/config.toml:permission_request:1:0";
    assert_eq!(hooks["state"][ours]["enabled"], true.into());
}

#[test]
fn hooks_of_the_wrong_shape_are_named() {
    for key in ["hooks", "hooks.state", "hooks.PermissionRequest"] {
        let error = Session::new()
            .launch("codex", &["-c", &format!("{key}=[oops")])
            .unwrap_err();
        assert!(
            error.to_string().contains(&format!("`{key}` must be")),
            "{error}"
        );
    }
}

#[test]
fn a_request_for_read_only_is_refused_not_widened() {
    for args in [
        ["-s", "read-only"],
        ["exec", "--sandbox=read-only"],
        ["-c", "sandbox_mode = 'read-only'"],
    ] {
        let result = Session::new().launch("codex", &args);
        assert!(
            result.unwrap_err().to_string().contains("read-only mode"),
            "{args:?}"
        );
    }
}

#[test]
fn ways_out_of_the_session_are_refused() {
    for args in [
        &["--remote=unix://"][..],
        &["exec", "--cloud"],
        &["-m", "x", "agents"],
        &["app-server", "daemon", "start"],
    ] {
        for session in [Session::new(), Session::unconfined()] {
            let result = session.launch("codex", args);
            assert!(
                matches!(result, Err(Error::LeavesSession { .. })),
                "{args:?}"
            );
        }
    }
}

#[test]
fn housekeeping_only_loses_the_daemon() {
    assert_eq!(
        launched(&["mcp", "add", "x", "tool", "--remote"]),
        ["--no-daemon", "mcp", "add", "x", "tool", "--remote"]
    );
}

#[test]
fn without_zapboxs_sandbox_codex_keeps_its_own() {
    let launch = Session::unconfined()
        .launch("codex", &["-s", "read-only", "-a", "never"])
        .unwrap();
    let words = words(&launch);
    assert!(words.ends_with(&["-s", "read-only", "-a", "never"]));
    let added = words[..words.len() - 4].concat();
    assert!(launch.hooked && added.contains("PreToolUse"), "{added}");
    for absent in ["PermissionRequest", "approval_policy", "sandbox"] {
        assert!(!added.contains(absent), "{added}");
    }
}

#[test]
fn switching_hooks_off_is_refused() {
    let result = Session::new().launch("codex", &["exec", "--disable=hooks"]);
    assert!(result.unwrap_err().to_string().contains("needs its hook"));
}
