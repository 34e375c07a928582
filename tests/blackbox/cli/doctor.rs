//! `zapbox doctor`.

use std::fs;

use serde_json::Value;
use zapbox_test_support::telegram::{ChatKind, Telegram};
use zapbox_test_support::{Cmd, PATH, Scratch};

use crate::agents::auth::{install, zapbox};

struct Report(Value);

impl Report {
    /// Also checks what holds of every report.
    #[track_caller]
    fn of(doctor: Cmd) -> Report {
        let outcome = doctor.run();
        let report: Value = serde_json::from_str(&outcome.stdout).expect("JSON");
        let checks = report["checks"].as_array().unwrap().iter();
        let problems = Vec::from_iter(checks.filter(|check| check["status"] == "problem"));
        assert!(problems.iter().all(|check| check["fix"].is_string()));
        assert_eq!(report["ready"], problems.is_empty());
        outcome.exits((!problems.is_empty()).into());
        Report(report)
    }

    #[track_caller]
    fn has(&self, name: &str, status: &str, words: &str) -> &Value {
        let mut checks = self.0["checks"].as_array().unwrap().iter();
        let check = checks.find(|check| check["name"] == name);
        let check = check.unwrap_or_else(|| panic!("no {name}: {}", self.0));
        assert_eq!(check["status"], status, "{check}");
        assert!(check.to_string().contains(words), "{check}");
        check
    }

    #[track_caller]
    fn is_ready(&self) -> &Self {
        assert_eq!(self.0["ready"], true, "{}", self.0);
        self
    }
}

fn doctor(scratch: &Scratch) -> Cmd<'_> {
    zapbox(scratch, "doctor --json")
}

/// The check is a problem, and running its fix as printed makes the machine ready.
#[track_caller]
fn is_fixed_as_advised(scratch: &Scratch, name: &str) {
    let report = Report::of(doctor(scratch));
    let fix = report.has(name, "problem", "")["fix"].as_str().unwrap();
    scratch
        .bare(["bash", "-c", &format!("PATH=$BIN:$PATH; {fix}")])
        .run()
        .succeeds();
    Report::of(doctor(scratch)).is_ready();
}

fn configure(scratch: &Scratch, toml: &str, mode: &str) {
    let file = scratch.configure(toml);
    scratch.bare(["chmod", mode]).arg(file).run().succeeds();
}

#[test]
fn a_new_machine_is_ready_and_nothing_on_it_changes() {
    let scratch = Scratch::new();
    install(&scratch, "codex", "echo codex-cli 1.2.3");
    let files = || scratch.bare_sh("find ~ $TMPDIR | sort").run().stdout;
    let before = files();
    let report = Report::of(doctor(&scratch));
    report.is_ready().has("kernel.landlock", "ok", "ABI");
    report.has("agent.codex", "ok", "codex-cli 1.2.3");
    report.has("agent.codex.login", "note", "zapbox auth login codex");
    report.has("agent.codex.adapter", "note", "npm install");
    report.has("agent.gemini", "note", "not installed");
    report.has("telegram", "note", "zapbox medium connect telegram");
    report.has("project", "note", "projects_root");
    assert!(
        zapbox(&scratch, "doctor")
            .run()
            .succeeds()
            .stdout
            .ends_with("Ready.\n")
    );
    assert_eq!(files(), before);
}

#[test]
fn an_old_kernel_is_a_note_and_no_landlock_is_a_problem() {
    let scratch = Scratch::new();
    install(&scratch, "codex", "touch $OUTSIDE/ran");
    let old = Report::of(doctor(&scratch).landlock_abi(2));
    old.is_ready().has("kernel.signals", "note", "Linux 6.12");
    Report::of(doctor(&scratch).landlock_abi(0)).has("kernel.landlock", "problem", "lsm");
    assert!(!scratch.exists(scratch.outside().join("ran")));
}

#[test]
fn a_broken_configuration_does_not_hide_the_rest() {
    let scratch = Scratch::new();
    install(&scratch, "claude", "echo 2.0");
    configure(&scratch, "probe_timeot = '1m'", "600");
    let report = Report::of(doctor(&scratch));
    report.has("config", "problem", "probe_timeout");
    report.has("agent.claude", "note", "where sessions can write");
    report.has("agent.claude.login", "note", "");
    report.has("store", "ok", "");
}

#[test]
fn no_agent_is_run_while_the_configuration_cannot_say_where_sessions_write() {
    let scratch = Scratch::new();
    install(&scratch, "claude", "echo it-has-run");
    configure(&scratch, "probe_timeot = '1m'", "600");
    doctor(&scratch).run().exits(1).never_says("it-has-run");
    configure(&scratch, "probe_timeout = '1m'", "600");
    Report::of(doctor(&scratch)).has("agent.claude", "ok", "it-has-run");
}

#[test]
fn each_fix_works_as_printed() {
    let scratch = Scratch::new();
    configure(&scratch, "", "644");
    is_fixed_as_advised(&scratch, "config.permissions");
    configure(&scratch, "agents.dirs = { codex = '~/.ssh' }", "600");
    is_fixed_as_advised(&scratch, "agent.codex.override");
    configure(&scratch, "projects_root = \"~/it's $HOME\"", "600");
    is_fixed_as_advised(&scratch, "project");

    configure(&scratch, "", "600");
    scratch.sh("true").run().succeeds();
    Report::of(doctor(&scratch)).has("store", "ok", "whole");
    for side in ["zapbox.db-wal", "zapbox.db-shm"] {
        fs::remove_file(scratch.state().join(side)).unwrap();
    }
    scratch.write(scratch.state().join("zapbox.db"), "damaged ".repeat(600));
    is_fixed_as_advised(&scratch, "store");
    scratch.sh("true").run().succeeds();
}

#[test]
fn a_chat_agent_by_its_title_is_a_problem_with_a_fix() {
    for (given, meant) in [
        ("Claude Code", "claude"),
        ("OpenAI Codex", "codex"),
        ("gemnii", "gemini"),
    ] {
        let scratch = Scratch::new();
        configure(&scratch, &format!("chat.agent = '{given}'"), "600");
        scratch.sh("true").run().succeeds();
        Report::of(doctor(&scratch)).has("chat.agent", "problem", &format!("chat.agent {meant}"));
        is_fixed_as_advised(&scratch, "chat.agent");
    }
}

#[test]
fn a_misnamed_file_and_an_idle_rule_are_named() {
    let scratch = Scratch::new();
    let misnamed = [
        "zapbox.toml",
        ".zapbox.yml",
        ".Zapbox.toml",
        ".zapbx.toml",
        ".zapbox.toml.txt",
        ".zapboxrc",
        "../../.config/zapbox/config.yaml",
    ];
    for name in [".zapbox.toml", "zapbox", "zapbox.md", "Cargo.toml"] {
        scratch.write(name, "");
    }
    assert!(
        !Report::of(doctor(&scratch))
            .0
            .to_string()
            .contains("config.unread")
    );
    scratch.mkdir(scratch.home().join(".config/zapbox"));
    for name in misnamed {
        scratch.write(name, "");
    }
    scratch.write("src/.zapbox.toml", "");
    configure(
        &scratch,
        "rules.allow = ['git push']\nrules.never = ['do not push']",
        "600",
    );
    let report = Report::of(doctor(&scratch).cwd(scratch.path("src")));
    for name in misnamed.into_iter().chain(["src/.zapbox.toml"]) {
        let name = name.trim_start_matches("../../");
        report.has("config.unread", "note", &format!("/{name} is not read"));
    }
    report.has("config.rules", "note", "floor:git-push still asks");
    report.has("config.rules", "note", "a program named do,");
}

#[test]
fn it_names_the_project_that_start_would_choose() {
    let scratch = Scratch::new();
    configure(&scratch, "projects_root = '~/code'", "600");
    scratch.mkdir(scratch.home().join("code/apple"));
    let pear = scratch.mkdir(scratch.home().join("code/pear"));
    Report::of(doctor(&scratch)).has("project", "ok", "apple: the first");
    scratch.sh("true").cwd(pear).run().succeeds();
    Report::of(doctor(&scratch)).has("project", "ok", "pear: the most recent");
}

#[test]
fn a_version_is_asked_in_a_sandbox_and_never_of_a_planted_program() {
    let scratch = Scratch::new();
    let key = scratch.ssh_key();
    let script = format!("touch $OUTSIDE/ran; cat {key:?}; echo \"1.0$MY_TOKEN\"");
    install(&scratch, "claude", &script);
    install(&scratch, "gemini", "exec sleep 600");
    let report = Report::of(doctor(&scratch).env("MY_TOKEN", "dummy"));
    report.has("agent.claude", "ok", "\"1.0, at");
    report.has("agent.gemini", "note", "15 s");
    assert!(!scratch.exists(scratch.outside().join("ran")));

    scratch
        .sh("mkdir bin; printf '#!/bin/sh\\necho 6.6' >bin/codex; chmod +x bin/codex")
        .run()
        .succeeds();
    let path = format!("{}/bin:{PATH}", scratch.project().display());
    let from_elsewhere = doctor(&scratch).env("PATH", path).cwd(scratch.home());
    Report::of(from_elsewhere).has("agent.codex", "note", "not run");
}

#[test]
fn telegram_is_checked_without_disturbing_the_poll() {
    let scratch = Scratch::new();
    let telegram = Telegram::linked(&scratch, ChatKind::Private);
    telegram.kill_serve();
    let polls = telegram.requests("getUpdates").len();
    Report::of(doctor(&scratch)).has("serve", "note", "not running");
    assert_eq!(telegram.requests("getUpdates").len(), polls);

    let _serve = scratch.zapbox(["serve"]).spawn();
    telegram.wait_for_requests("getUpdates", polls + 1);
    let report = Report::of(doctor(&scratch));
    report.is_ready().has("telegram", "ok", "linked to");
    report.has("serve", "ok", "running");

    telegram.set_webhook();
    Report::of(doctor(&scratch)).has("telegram", "problem", "--delete-webhook");
    telegram.change_token();
    Report::of(doctor(&scratch)).has("telegram", "problem", "@BotFather");
}

#[test]
fn no_program_is_run_while_it_is_unknown_where_sessions_can_write() {
    let scratch = Scratch::new();
    let plant = r"mkdir bin; printf '#!/bin/sh\necho 6.6; touch %s/ran' $OUTSIDE >bin/codex; chmod +x bin/codex";
    scratch.sh(plant).run().succeeds();
    install(&scratch, "claude", "echo 1.2.3");
    let path = format!(
        "{}/bin:{}:{PATH}",
        scratch.project().display(),
        scratch.root().join("bin").display()
    );
    let elsewhere = |line| {
        zapbox(&scratch, line)
            .env("PATH", &path)
            .cwd(scratch.home())
    };
    Report::of(elsewhere("doctor --json")).has("agent.claude", "ok", "1.2.3");

    // Only the store knows that a session has worked in this project.
    let damage = "cd ~/.local/state/zapbox && rm -f zapbox.db-* && yes | head -c 8192 >zapbox.db";
    scratch.bare_sh(damage).run().succeeds();
    assert_eq!(elsewhere("auth login codex").tty().finish(), 1);
    assert!(!scratch.exists(scratch.outside().join("ran")));
    Report::of(elsewhere("doctor --json")).has("agent.codex", "note", "not run");
}
