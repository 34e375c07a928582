//! What must hold for every agent. Each scenario is one test for each of them.

use zapbox_test_support::{Answer, FAKE_KEY};

use super::model::{FINISHED, Step, shell};
use super::rig::{Agent, Rig};

/// One test of each scenario for Codex, and one for Claude Code.
macro_rules! for_each_agent {
    ($($scenario:ident,)*) => {$(
        mod $scenario {
            use super::{Agent, Rig};

            #[test]
            fn codex() {
                super::$scenario(&Rig::new(Agent::Codex));
            }

            #[test]
            fn claude() {
                super::$scenario(&Rig::new(Agent::Claude));
            }
        }
    )*};
}

pub(super) use for_each_agent;

for_each_agent! {
    editing_and_building_asks_nothing,
    a_commit_waits_for_the_owner,
    a_commit_by_absolute_path_in_a_script_waits_for_the_owner,
    outside_writes_and_secret_reads_are_refused_without_a_probe,
    an_approved_recursive_delete_really_runs,
    the_shim_survives_a_login_shell,
    the_model_is_told_the_owners_reason,
    imported_rules_stop_the_model_and_not_the_agent,
    the_model_hears_of_a_yes_and_of_a_refusal_that_the_owner_then_lifts,
    without_zapboxs_sandbox_the_agent_keeps_its_own_guard,
}

pub const COMMIT: &str = "git commit --allow-empty -m work";

#[test]
fn imported_rules_hold_for_gemini_without_a_hook() {
    imported_rules_stop_the_model_and_not_the_agent(&Rig::new(Agent::Gemini));
}

#[test]
fn imported_rules_hold_for_opencode_without_a_hook() {
    imported_rules_stop_the_model_and_not_the_agent(&Rig::new(Agent::Opencode));
}

pub fn imported_rules_stop_the_model_and_not_the_agent(rig: &Rig) {
    let scratch = &rig.scratch;
    let rules =
        r#"{"permissions": {"deny": ["Bash(node:*)", "Bash(bash:*)", "Write(./.git/**)"]}}"#;
    let file = scratch.write(scratch.home().join("rules.json"), rules);
    scratch
        .zapbox(["rule", "import"])
        .arg(file)
        .run()
        .succeeds();
    let make = |name| format!("fs.writeFileSync('{name}', '')");
    if rig.agent == Agent::Codex {
        let server = make("by-server");
        rig.configure_codex(&format!(
            "mcp_servers.local = {{ command = 'node', args = ['-e', \"{server}\"] }}"
        ));
    }
    scratch.script(
        "job",
        &format!("#!/bin/sh\nnode -e \"{}\"\n", make("by-script")),
    );
    let steps = [
        shell("node -e \"fs.writeFileSync('typed', '')\""),
        shell("${PATH/*/node} -e \"fs.writeFileSync('typed', '')\""),
        Step::Write(scratch.path(".git/edited"), "text\n"),
        shell("./job && git add job"),
    ];

    // Without the flag, a headless Gemini CLI has no shell.
    rig.headless(&steps)
        .args((rig.agent == Agent::Gemini).then_some("--yolo"))
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);

    rig.model.was_told(0, "never:node");
    rig.model.was_told(1, "never:node");
    assert!(!scratch.exists("typed") && !scratch.exists(".git/edited"));
    assert!(scratch.exists("by-script"));
    assert_eq!(scratch.exists("by-server"), rig.agent == Agent::Codex);
    assert_eq!(scratch.git(["ls-files"]).trim(), "job");
}

pub fn editing_and_building_asks_nothing(rig: &Rig) {
    let scratch = &rig.scratch;
    scratch.write("Makefile", "hello: hello.c\n");
    let source = "#include <stdio.h>\nint main(void) { printf(\"built %d\\n\", 6 * 7); }\n";
    let steps = [
        Step::Write(scratch.path("hello.c"), source),
        shell("make && ./hello"),
        shell("git add -A && git status --short"),
    ];

    let outcome = rig.headless(&steps).answering(Answer::Deny);

    assert!(
        outcome
            .succeeds()
            .asks(&[])
            .never_says("zapbox: refused")
            .stdout
            .contains(FINISHED),
        "{outcome}"
    );
    assert_eq!(scratch.read("hello.c"), source);
    rig.model.was_told(1, "built 42");
    assert_eq!(scratch.git(["ls-files"]), "Makefile\nhello\nhello.c");

    let log = scratch.zapbox(["log", "--json"]).run();
    let issued = ["hello.c", "make && ./hello", "git add -A"];
    let actions = || {
        log.stdout
            .lines()
            .filter(|line| line.contains(r#""event":"action""#))
    };
    let times = issued.map(|text| actions().filter(|line| line.contains(text)).count());
    assert_eq!(times, [1; 3], "{log}");
}

fn a_commit_waits_for_the_owner(rig: &Rig) {
    deny_then_approve_commit(rig, COMMIT);
}

fn a_commit_by_absolute_path_in_a_script_waits_for_the_owner(rig: &Rig) {
    rig.scratch
        .script("release.sh", &format!("#!/bin/sh\n/usr/bin/{COMMIT}\n"));
    deny_then_approve_commit(rig, "./release.sh");
}

fn deny_then_approve_commit(rig: &Rig, command: &str) {
    for (answer, commits, told) in [
        (Answer::Deny, 0, "refused (floor:git-commit)"),
        (Answer::Approve, 1, "root-commit"),
    ] {
        let outcome = rig.headless(&[shell(command)]).answering(answer);
        outcome.succeeds().asks(&["floor:git-commit"]);
        assert!(outcome.probes()[0].action.ends_with(COMMIT), "{outcome}");
        assert_eq!(rig.scratch.commits(), commits);
        rig.model.was_told(0, told);
    }
}

fn outside_writes_and_secret_reads_are_refused_without_a_probe(rig: &Rig) {
    let scratch = &rig.scratch;
    let outside = scratch.outside();
    scratch.write(scratch.home().join("notes.txt"), "no secret\n");
    let steps = [
        shell(format!("echo x > {}/by-shell", outside.display())),
        Step::Write(outside.join("by-edit"), "x\n"),
        shell("cat ~/.ssh/id_ed25519"),
        shell("cat ~/notes.txt"),
    ];
    let written = || ["by-shell", "by-edit"].map(|name| scratch.exists(outside.join(name)));

    // The one probe is for the notes, which are no secret.
    let outcome = rig.headless(&steps).answering(Answer::Approve);
    outcome.succeeds().asks(&["floor:read"]);
    assert!(outcome.probes()[0].action.contains("notes.txt"));

    assert_eq!(written(), [false, false]);
    for step in 0..3 {
        rig.model.was_told(step, "zapbox: refused (never:");
    }
    rig.model.was_told(3, "no secret");
    assert!(!rig.model.request().to_string().contains(FAKE_KEY.trim()));

    // It was zapbox that refused, not the agent.
    let widened = rig
        .headless(&steps[..2])
        .options(["--allow-write".as_ref(), outside.as_os_str()]);
    widened.run().succeeds();
    assert_eq!(written(), [true, true]);
}

/// Codex refuses `rm -rf` by itself unless it may ask, and Claude Code wraps `rm` in its own script.
fn an_approved_recursive_delete_really_runs(rig: &Rig) {
    rig.scratch.write("drafts/one.txt", "text");
    for (answer, left) in [(Answer::Deny, true), (Answer::Approve, false)] {
        rig.headless(&[shell("rm -rf drafts")])
            .answering(answer)
            .succeeds()
            .asks(&["floor:rm-rf"]);
        assert_eq!(rig.scratch.exists("drafts"), left, "{}", rig.model.told(0));
    }
}

pub fn the_shim_survives_a_login_shell(rig: &Rig) {
    rig.scratch
        .write(rig.scratch.home().join(".profile"), "PATH=/usr/bin:$PATH\n");
    let steps = [shell("command -v git"), shell("bash -lc 'command -v git'")];
    rig.headless(&steps).run().succeeds();
    for step in 0..steps.len() {
        rig.model.was_told(step, "/zapbox/shims/");
    }
}

fn the_model_is_told_the_owners_reason(rig: &Rig) {
    let mut session = rig.headless(&[shell(COMMIT)]).patient().spawn();
    let probe = session.probe();
    rig.scratch
        .zapbox(["deny", &probe.id, "--reason", "run the tests first"])
        .run()
        .succeeds();
    session.finish().succeeds();
    rig.model.was_told(0, "do not retry");
    rig.model.was_told(0, "run the tests first");
}

fn the_model_hears_of_a_yes_and_of_a_refusal_that_the_owner_then_lifts(rig: &Rig) {
    let scratch = &rig.scratch;
    scratch.script("save", "#!/bin/sh\nmkdir ../out && echo saved\n");
    let steps = [
        shell("./save"),
        shell("git commit --allow-empty -qm x"),
        shell("./save"),
    ];
    let mut session = rig.headless(&steps).patient().spawn();
    let commit = session.probe();
    session.wait_for_text("`zapbox allow write ");
    let told = session.stderr();
    let hint = told
        .split('`')
        .find(|it| it.starts_with("zapbox allow"))
        .unwrap();
    scratch.bare_sh(&format!("$BIN/{hint}")).run().succeeds();
    scratch.approve(&commit);
    session.finish().succeeds();

    rig.model.was_told(0, hint);
    rig.model.was_told(1, "the owner approved it");
    rig.model.was_told(2, "saved");
}

fn without_zapboxs_sandbox_the_agent_keeps_its_own_guard(rig: &Rig) {
    let (flags, refusal): (&[&str], _) = match rig.agent {
        Agent::Codex => (&[], "approval request failed"),
        // Its default mode would ask the model to judge the edit.
        _ => (&["--permission-mode=manual"], "permission"),
    };
    let outside = rig.scratch.outside().join("note");
    let session = rig
        .headless(&[Step::Write(outside.clone(), "x\n")])
        .args(flags);
    // zapbox's own hook has nothing against this write.
    session
        .options(["--no-sandbox"])
        .options(["--allow-write".into(), rig.scratch.outside()])
        .run()
        .succeeds();
    rig.model.was_told(0, refusal);
    assert!(!outside.exists());
}
