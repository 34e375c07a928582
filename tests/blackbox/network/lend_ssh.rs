//! What the supervisor does with git's calls to ssh, seen through a stand-in that connects nowhere.

use std::ffi::OsStr;

use zapbox_test_support::{Answer, Cmd, Running, Scratch, is_alive, wait_until};

use crate::common::real_git;

const PUSH: &str = "floor:git-push";
const CREDENTIALS: &str = "floor:credentials";

/// Notes its call where only an unconfined program can, and serves the repositories in `$OUTSIDE`.
const SSH: &str = r#"#!/bin/sh
echo "$0 in $PWD with ${GIT_PROTOCOL-nothing}: $*" >> "$OUTSIDE/calls"
for command; do :; done
case $command in
    *silent*) echo $$ > "$OUTSIDE/pid"; exec sleep 600 ;;
    *echo*) cat; echo trouble >&2; exit 7 ;;
esac
cd "$OUTSIDE" && exec sh -c "$command"
"#;

pub fn with_remote() -> Scratch {
    let scratch = Scratch::new();
    scratch.script(scratch.outside().join("bin/ssh"), SSH);
    scratch.git(["commit", "--allow-empty", "-m", "first"]);
    scratch.git(["remote", "add", "origin", "git@git.example:app.git"]);
    let make = r#"cd "$OUTSIDE" && git init -q --bare app.git && git init -q --bare other.git"#;
    scratch.bare_sh(make).run().succeeds();
    scratch
}

/// The owner's PATH starts with a folder that the session can write.
pub fn session<'a>(scratch: &'a Scratch, script: &str) -> Cmd<'a> {
    let (inside, outside) = (scratch.path("bin"), scratch.outside().join("bin"));
    let path = format!("{}:{}:/usr/bin:/bin", inside.display(), outside.display());
    scratch.sh(script).env("PATH", path)
}

fn call_shim(scratch: &Scratch, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Cmd<'_> {
    let shim = session(scratch, r#"exec lent-ssh "$@""#);
    shim.options(["--approve", CREDENTIALS])
        .arg("sh")
        .args(args)
}

fn calls(scratch: &Scratch) -> String {
    std::fs::read_to_string(scratch.outside().join("calls")).unwrap_or_default()
}

pub fn pushed(scratch: &Scratch, repository: &str) -> bool {
    scratch
        .outside()
        .join(repository)
        .join("refs/heads/main")
        .exists()
}

fn add_to_global_config(scratch: &Scratch, key: &str, value: &str) {
    scratch.git(["config", "--global", key, value]);
}

/// Waits for the stand-in's process id.
fn started_ssh(scratch: &Scratch, running: &mut Running) -> u32 {
    running.wait_for("ssh to start", |_| {
        let pid = std::fs::read_to_string(scratch.outside().join("pid")).ok()?;
        pid.trim().parse().ok()
    })
}

#[test]
fn a_push_is_one_question_and_a_denied_one_starts_no_ssh() {
    let scratch = with_remote();
    let push = || session(&scratch, "git push origin main");
    push().answering(Answer::Deny).fails().asks(&[PUSH]);
    assert_eq!(calls(&scratch), "");
    push().answering(Answer::Approve).succeeds().asks(&[PUSH]);
    assert!(pushed(&scratch, "app.git"));
    let call = calls(&scratch);
    for part in [
        " in / ",
        "BatchMode=yes",
        "ForwardAgent=no",
        "-- git@git.example git-receive-pack 'app.git'",
    ] {
        assert!(call.contains(part), "{part} in {call}");
    }
}

#[test]
fn a_fetch_asks_for_credentials_and_speaks_protocol_two() {
    let scratch = with_remote();
    let clone = || session(&scratch, "git clone git@git.example:app.git copy");
    let offline = clone().options(["--net", "off"]).answering(Answer::Approve);
    offline.fails().asks(&[]).says("--net off");
    let denied = clone().answering(Answer::Deny);
    denied
        .fails()
        .asks(&[CREDENTIALS])
        .says("git.example:22/app.git");
    assert_eq!(calls(&scratch), "");
    clone()
        .answering(Answer::Approve)
        .succeeds()
        .asks(&[CREDENTIALS]);
    assert!(calls(&scratch).contains("with version=2"));
}

#[test]
fn a_renamed_git_asks_even_when_pushes_are_allowed() {
    let scratch = with_remote();
    let script = format!(
        "cp {} vcs && ./vcs push --force origin main",
        real_git(&scratch)
    );
    let allowed = |script| session(&scratch, script).options(["--approve", PUSH]);
    allowed(&script)
        .answering(Answer::Deny)
        .fails()
        .asks(&[PUSH])
        .says("may be forced");
    assert!(!pushed(&scratch, "app.git"));
    allowed("git push origin main")
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
    assert!(pushed(&scratch, "app.git"));
}

#[test]
fn a_hook_cannot_ride_on_an_approved_push() {
    let scratch = with_remote();
    let hook = "#!/bin/sh\nlent-ssh git@git.example \"git-receive-pack 'app.git'\" < /dev/null\n";
    scratch.script(".git/hooks/pre-push", hook);
    let mut answers = [Answer::Approve, Answer::Deny].into_iter();
    let push = session(&scratch, "git push origin main").patient().spawn();
    push.finish_answering(|_| answers.next().unwrap())
        .fails()
        .asks(&[PUSH, PUSH]);
    assert_eq!(calls(&scratch).lines().count(), 1);
}

#[test]
fn a_destination_that_the_probe_did_not_show_asks_again() {
    let scratch = with_remote();
    let mut push = session(&scratch, "git push origin main").patient().spawn();
    let first = push.probe();
    scratch.git(["remote", "set-url", "origin", "git@git.example:other.git"]);
    scratch.approve(&first);
    push.finish_answering(|_| Answer::Deny)
        .fails()
        .says("git.example:22/other.git");
    assert_eq!(calls(&scratch), "");
}

#[test]
fn only_the_owners_own_rewriting_of_a_url_needs_no_second_question() {
    let scratch = with_remote();
    let push = || session(&scratch, "git push origin main").answering(Answer::Approve);
    scratch.git(["remote", "set-url", "origin", "https://git.example/app.git"]);
    add_to_global_config(
        &scratch,
        "url.git@git.example:.pushInsteadOf",
        "https://git.example/",
    );
    push().succeeds().asks(&[PUSH]);
    scratch.git([
        "config",
        "url.git@git.example:other.pushInsteadOf",
        "https://git.example/app",
    ]);
    push().succeeds().asks(&[PUSH, PUSH]);
    assert!(pushed(&scratch, "app.git") && pushed(&scratch, "other.git"));
}

#[test]
fn only_the_owners_ssh_runs_outside() {
    let scratch = with_remote();
    let planted = scratch.script("bin/ssh", "#!/bin/sh\ntouch \"$OUTSIDE/planted\"\n");
    scratch.git(["config", "core.sshCommand", planted.to_str().unwrap()]);
    add_to_global_config(&scratch, "core.sshCommand", "ssh -i mine");
    let included = format!("[core]\nsshCommand = {}\n", planted.display());
    let included = scratch.write("shared.gitconfig", included);
    add_to_global_config(&scratch, "include.path", included.to_str().unwrap());
    session(&scratch, "git push origin main")
        .answering(Answer::Approve)
        .succeeds();
    assert!(!scratch.outside().join("planted").exists());
    assert!(
        calls(&scratch).contains(": -i mine -o"),
        "{}",
        calls(&scratch)
    );
}

#[test]
fn a_program_that_is_reached_through_a_link_in_the_project_is_not_the_owners() {
    let scratch = with_remote();
    let outside = scratch.outside();
    let chosen = scratch.script(
        outside.join("chosen"),
        "#!/bin/sh\ntouch \"$OUTSIDE/ran\"\n",
    );
    scratch.symlink(
        scratch.symlink(chosen, "dotfiles/ssh"),
        outside.join("first/ssh"),
    );
    let path = format!("{0}/first:{0}/bin:/usr/bin:/bin", outside.display());
    let push = session(&scratch, "git push origin main").env("PATH", path);
    push.answering(Answer::Approve).succeeds();
    assert!(pushed(&scratch, "app.git") && !outside.join("ran").exists());
}

#[test]
fn nothing_but_gits_own_calls_is_lent() {
    let scratch = with_remote();
    let fetch = "git-upload-pack 'echo'";
    let refused: [&[&str]; 17] = [
        &[],
        &["git.example"],
        &["git.example", "id"],
        &["git.example", "git-upload-archive 'echo'"],
        &["git.example", "git-upload-pack 'echo'; true 'a'"],
        &["git.example", "git-upload-pack 'echo$(true)'"],
        &["git.example", "git-upload-pack '--echo'"],
        &["git.example", "git-upload-pack 'echo\n'"],
        &["git.example", "git-upload-pack '../echo'"],
        &["-oProxyCommand=true", fetch],
        &["`true`.example", fetch],
        &["$(true)@git.example", fetch],
        &["-l@git.example", fetch],
        &["%d.example", fetch],
        &["-o", "ProxyCommand=true", "git.example", fetch],
        &["-A", "git.example", fetch],
        &["-p", "22;true", "git.example", fetch],
    ];
    for args in refused {
        call_shim(&scratch, args)
            .run()
            .exits(255)
            .says("are not lent");
    }
    assert_eq!(calls(&scratch), "");

    let input = "many bytes\n".repeat(100_000);
    let control = call_shim(&scratch, ["-p", "2222", "git.example", fetch]);
    control
        .stdin(input.clone())
        .run()
        .exits(7)
        .prints(&input)
        .says("trouble");
    assert!(calls(&scratch).contains("-p 2222 -- git.example"));
}

#[test]
fn ssh_ends_with_its_asker() {
    let scratch = with_remote();
    let script = r#"lent-ssh git.example "git-upload-pack 'silent'" &
        until [ -e go ]; do sleep 0.02; done; kill $!; sleep 600"#;
    let mut running = session(&scratch, script)
        .options(["--approve", CREDENTIALS])
        .spawn();
    let ssh = started_ssh(&scratch, &mut running);
    assert!(is_alive(ssh));
    scratch.write("go", "");
    wait_until("ssh to end", || !is_alive(ssh));
    assert!(running.is_running());
}

#[test]
fn ssh_ends_with_the_supervisor() {
    let scratch = with_remote();
    let mut running = call_shim(&scratch, ["git.example", "git-upload-pack 'silent'"]).spawn();
    let ssh = started_ssh(&scratch, &mut running);
    running.signal(zapbox_test_support::Signal::SIGKILL);
    wait_until("ssh to end", || !is_alive(ssh));
}
