//! `zapbox service`, against a stand-in for `systemctl` that is alone on PATH.

use std::fs;
use std::path::PathBuf;

use zapbox_test_support::{Cmd, Scratch};

const INSTALL: &str =
    "--user daemon-reload\n--user enable zapbox.service\n--user restart zapbox.service\n";

pub fn unit(scratch: &Scratch) -> PathBuf {
    scratch.home().join(".config/systemd/user/zapbox.service")
}

/// zapbox, with a PATH on which the machine's own `systemctl` cannot be found.
pub fn isolated<'a>(scratch: &'a Scratch, args: &[&str]) -> Cmd<'a> {
    let path = scratch.root().join("fakes");
    scratch.zapbox(args).env("PATH", path)
}

/// It records its arguments, and then runs `rest`.
pub fn fake_systemctl(scratch: &Scratch, rest: &str) {
    let script = format!("#!/bin/sh\necho \"$*\" >> \"$OUTSIDE/calls\"\n{rest}\n");
    scratch.script(scratch.root().join("fakes/systemctl"), &script);
}

pub fn take_calls(scratch: &Scratch) -> String {
    let file = scratch.outside().join("calls");
    let calls = fs::read_to_string(&file).unwrap_or_default();
    scratch.write(file, "");
    calls
}

fn service<'a>(scratch: &'a Scratch, verb: &str) -> Cmd<'a> {
    isolated(scratch, &["service", verb])
}

#[test]
fn install_writes_what_print_shows_and_uninstall_takes_it_away() {
    let scratch = Scratch::new();
    fake_systemctl(&scratch, "");
    let printed = service(&scratch, "install").arg("--print").run();
    assert!(!unit(&scratch).exists() && take_calls(&scratch).is_empty());
    let start = format!("\nExecStart={} serve\n", scratch.binary().display());
    assert!(printed.succeeds().stdout.contains(&start));
    assert!(printed.stdout.contains("\nKillMode=process\n"));

    for _ in 0..2 {
        let installed = service(&scratch, "install").run();
        installed.succeeds().says("loginctl enable-linger");
        assert_eq!(scratch.read(unit(&scratch)), printed.stdout);
        assert_eq!(take_calls(&scratch), INSTALL);
    }

    let shown = service(&scratch, "uninstall").arg("--print").run();
    assert_eq!(shown.stdout.trim(), unit(&scratch).to_str().unwrap());
    assert!(unit(&scratch).exists());
    service(&scratch, "uninstall").run().succeeds();
    assert!(!unit(&scratch).exists());
    let calls = "--user disable --now zapbox.service\n--user daemon-reload\n";
    assert_eq!(take_calls(&scratch), calls);
    let again = service(&scratch, "uninstall").run();
    again.succeeds().says("no service is installed");
}

#[test]
fn the_path_keeps_no_folder_that_a_session_can_write() {
    let scratch = Scratch::new();
    let (home, root) = (scratch.home(), scratch.root());
    let earlier = scratch.mkdir(root.join("earlier"));
    scratch.session(["true"]).cwd(&earlier).run().succeeds();
    scratch.configure("projects_root = \"~/projects\"\n[sandbox]\nwrite = [\"~/notes\"]\n");
    let hop = scratch.symlink("/usr/bin", "hop");
    let exposed = [
        scratch.path("node_modules/.bin"),
        home.join("projects/other/bin"),
        home.join("notes"),
        home.join(".claude/local"),
        home.join(".cache/zapbox/bin"),
        earlier.join("bin"),
        scratch.temp(),
        scratch.symlink(scratch.project(), root.join("link")),
        scratch.symlink(hop, root.join("through")),
        ".".into(),
        "/opt/line\nExecStartPre=/bin/false".into(),
    ];
    let agents = home.join(".npm-global/bin");
    let path = std::env::join_paths(exposed.iter().chain([&agents])).unwrap();
    let command = service(&scratch, "install").arg("--print").cwd("/");
    let outcome = command.env("PATH", path).run();
    let kept = format!("\"PATH={}:/usr/local/bin:/usr/bin:/bin\"", agents.display());
    assert!(
        outcome.succeeds().stdout.contains(&kept),
        "{}",
        outcome.stdout
    );
    assert_eq!(outcome.stderr.matches("left off").count(), exposed.len());
}

#[test]
fn folders_in_force_are_copied_and_secrets_are_not() {
    let scratch = Scratch::new();
    for (platform, expected) in [
        ("linux", r#"Environment="XDG_STATE_HOME=/x/%%h \"$a\\<&""#),
        ("macos", r#"<string>/x/%h "$a\&lt;&amp;</string>"#),
    ] {
        let command = service(&scratch, "install").args(["--print", "--platform", platform]);
        let command = command.env("OPENAI_API_KEY", "dummy-value");
        let odd = command
            .clone()
            .env("XDG_STATE_HOME", r#"/x/%h "$a\<&"#)
            .run();
        assert!(odd.succeeds().stdout.contains(expected), "{}", odd.stdout);
        assert!(!odd.stdout.contains("dummy-value"));
        let broken = command.env("XDG_STATE_HOME", "/x\nUser=root").run();
        assert_eq!(broken.exits(1).says("not printable").stdout, "");
    }
}

#[test]
fn the_service_learns_where_a_moved_secret_is() {
    let scratch = Scratch::new();
    let print = service(&scratch, "install").args(["--print", "--platform", "linux"]);
    let print = print.env("KUBECONFIG", "/a:/b").env("DOCKER_CONFIG", "/c");
    (print
        .env("GOOGLE_APPLICATION_CREDENTIALS", "{dummy-value}")
        .run())
    .shows("Environment=\"KUBECONFIG=/a:/b\"")
    .shows("Environment=\"DOCKER_CONFIG=/c\"")
    .never_says("dummy-value");
}

#[test]
fn a_zapbox_that_sessions_can_replace_is_refused() {
    let scratch = Scratch::new();
    fake_systemctl(&scratch, "");
    let bin = scratch.root().join("bin");
    scratch.configure(format!("[sandbox]\nwrite = [{bin:?}]\n"));
    let refused = service(&scratch, "install").run();
    refused.exits(1).says("install zapbox elsewhere");
    assert!(!unit(&scratch).exists());
    scratch.configure("");
    service(&scratch, "install").run().succeeds();
}

#[test]
fn a_missing_systemctl_or_user_bus_is_explained() {
    let scratch = Scratch::new();
    let absent = service(&scratch, "install").run();
    absent.exits(1).says("systemctl is not on your PATH");
    assert!(!unit(&scratch).exists());

    fake_systemctl(&scratch, "echo 'Failed to connect to bus' >&2; exit 1");
    let failed = service(&scratch, "install").run();
    failed.exits(1).says("connect to bus").says("enable-linger");
    service(&scratch, "uninstall")
        .run()
        .exits(1)
        .says("removed");
    assert!(!unit(&scratch).exists());
}

#[test]
fn a_unit_that_the_user_wrote_is_left_alone() {
    let scratch = Scratch::new();
    fake_systemctl(&scratch, "");
    scratch.write(unit(&scratch), "[Service]\n");
    for verb in ["install", "uninstall"] {
        service(&scratch, verb).run().exits(1).says("left alone");
    }
    assert_eq!(scratch.read(unit(&scratch)), "[Service]\n");
    assert_eq!(take_calls(&scratch), "");
}
