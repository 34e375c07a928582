//! A session keeps its own version of zapbox, whatever becomes of the installed file.

use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{Answer, Chat, Running, Scratch};

use crate::chat::start::QUIET;
use crate::chat::telegram::{linked, recorded_probe};
use crate::common::{AWAIT_GO, COMMIT, COMMIT_RULE};
use crate::network::lend_ssh::{self, pushed, with_remote};

/// By rename, as dpkg and cargo do. Whatever runs the new file fails.
const REPLACE: &str =
    r#"printf '#!/bin/sh\nexit 99\n' > "$APP.new" && chmod +x "$APP.new" && mv "$APP.new" "$APP""#;
const REMOVE: &str = r#"rm "$APP""#;
/// A new file is a new version.
const UPGRADE: &str = r#"cp "$ZB" "$APP.new" && mv "$APP.new" "$APP""#;
/// Apart from `$ZB`, which answers the probes.
const APP: &str = r#"APP="$OUTSIDE/zapbox""#;

fn change(scratch: &Scratch, how: &str) {
    scratch.bare_sh(&format!("{APP}; {how}")).run().succeeds();
}

/// A session of `$APP` that has started, and runs `script` once the project has a file `go`.
fn waiting<'a>(scratch: &'a Scratch, script: &str) -> Running<'a> {
    let script = format!("echo started; {AWAIT_GO}; {script}");
    let app = scratch.bare([scratch.outside().join("zapbox")]);
    let run = app.args(["run", "--probe-timeout", "5m", "sh", "-c", &script]);
    let mut session = run.spawn();
    session.wait_for_text("started");
    session
}

fn installed(scratch: Scratch) -> Scratch {
    change(&scratch, UPGRADE);
    scratch
}

/// The inode of each copy in the cache.
fn copies(scratch: &Scratch) -> Vec<String> {
    let find = scratch.bare_sh("find ~/.cache/zapbox -name zapbox -type f -exec ls -i {} +");
    let found = find.run();
    found.succeeds().stdout.lines().map(Into::into).collect()
}

#[test]
fn shims_still_run_and_ask_once() {
    for how in [REPLACE, REMOVE] {
        let scratch = installed(Scratch::new());
        let session = waiting(&scratch, &format!("git status && ! {COMMIT} && {COMMIT}"));
        change(&scratch, how);
        scratch.write("go", "");
        let mut answers = [Answer::Deny, Answer::Approve].into_iter();
        let outcome = session.finish_answering(|_| answers.next().expect("only two probes"));
        outcome.succeeds().asks(&[COMMIT_RULE; 2]);
        // Only a shim says this, so the exec gate has known it for one.
        outcome.says("Keep waiting");
        assert_eq!(scratch.commits(), 1);
    }
}

#[test]
fn an_agents_hook_still_reaches_the_gate() {
    let scratch = installed(Scratch::new());
    let agent = format!("#!/bin/sh\necho started; {AWAIT_GO}\n{CALL_HOOK}");
    scratch.script(scratch.root().join("bin/claude"), &agent);
    let app = scratch.bare([scratch.outside().join("zapbox")]);
    let path = format!("{}/bin:/usr/bin:/bin", scratch.root().display());
    let mut session = app.args(["run", "claude"]).env("PATH", path).spawn();
    session.wait_for_text("started");
    change(&scratch, REPLACE);
    scratch.write("go", "");
    session.finish().succeeds().shows("never:");
}

/// Finds the hook's program in the settings that it was given, and shows it a call as data.
const CALL_HOOK: &str = r#"
for word; do word=${word#--settings=}; [ -f "$word" ] && cat "$word" || echo "$word"; done > settings
hook=$(grep -o "[A-Z_]*= '[^']*' hook run claude" settings | head -n 1)
printf '{"hook_event_name":"PreToolUse","cwd":"%s","tool_name":"Read","tool_input":{"file_path":"%s"}}' \
    "$PWD" "$HOME/.ssh/id_ed25519" | sh -c "$hook"
"#;

#[test]
fn an_installed_hook_of_another_version_hands_over_to_the_sessions() {
    let scratch = installed(Scratch::new());
    // The hook waits for its input, which ends once its process has shown what it runs.
    let script = r#"mkfifo call; "$ZB" hook run gemini < call & exec 3> call
        until readlink /proc/$!/exe | grep /versions/; do sleep 0.05; done"#;
    let session = waiting(&scratch, script);
    scratch.write("go", "");
    session.finish().succeeds().shows("/.cache/zapbox/shims/");
}

#[test]
fn keys_are_still_lent() {
    let scratch = with_remote();
    let script = format!(
        r#"echo started; {AWAIT_GO}; git push origin main && "$GIT_EXEC_PATH/git-remote-https" 2>&1; [ $? -lt 99 ]"#
    );
    let session = lend_ssh::session(&scratch, &script);
    let mut session = session.options(["--approve", "floor:git-push"]).spawn();
    session.wait_for_text("started");
    change(&scratch, &format!(r#"APP="$ZB"; {REPLACE}"#));
    scratch.write("go", "");
    session.wait_for("its end", |_| pushed(&scratch, "app.git").then_some(()));
    session.finish().succeeds();
}

#[test]
fn a_serve_that_is_started_later_delivers_the_probe() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let scratch = installed(scratch);
    let session = waiting(&scratch, COMMIT);
    change(&scratch, REMOVE);
    scratch.write("go", "");
    let probe = recorded_probe(&telegram);
    telegram.kill_serve();
    telegram.owner().tap(&probe, "Approve");
    session.finish().succeeds();
    assert_eq!(scratch.commits(), 1);
}

#[test]
fn a_running_serve_still_starts_a_host_whose_shims_work() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    change(&scratch, &format!(r#"APP="$ZB"; {REPLACE}"#));
    let topic = chat.start(QUIET);
    let probe = topic.probe_after(&topic.send(&format!("run {COMMIT}")));
    topic.owner().tap(&probe, "Approve");
    topic.after(&probe, "exit 0");
    assert_eq!(scratch.commits(), 1);
}

#[test]
fn a_version_is_copied_once_and_kept_while_in_use_and_its_recorded_shims_outlast_it() {
    let scratch = installed(Scratch::new());
    let run = || change(&scratch, r#""$APP" run true"#);
    let session = waiting(&scratch, "command -v git > recorded");
    let first = copies(&scratch);
    run();
    assert_eq!((first.len(), &copies(&scratch)), (1, &first));

    change(&scratch, UPGRADE);
    run();
    let both = copies(&scratch);
    assert!(both.len() == 2 && both.contains(&first[0]), "{both:?}");
    scratch.write("go", "");
    session.finish().succeeds();

    change(&scratch, UPGRADE);
    run();
    let last = copies(&scratch);
    assert!(last.len() == 1 && !both.contains(&last[0]), "{last:?}");

    let recorded = scratch.read("recorded");
    let commit = [recorded.trim(), "commit", "--allow-empty", "-m", "later"];
    let inside = scratch.session(commit).answering(Answer::Deny);
    inside.exits(126).asks(&[COMMIT_RULE]);
    change(&scratch, REMOVE);
    scratch.bare(commit).run().succeeds();
    assert_eq!(scratch.commits(), 1);
}

#[test]
fn a_copy_that_was_cut_short_is_made_again_and_no_session_can_change_it() {
    let scratch = Scratch::new();
    let cut =
        r#"for copy in ~/.cache/zapbox/shims/versions/*/zapbox; do true > "$copy" || exit; done"#;
    scratch.sh(cut).run().fails();
    scratch.bare_sh(cut).run().succeeds();
    scratch.sh("git --version").run().shows("git version");
}

#[test]
fn with_no_room_for_a_copy_the_installed_file_is_the_shim() {
    let scratch = Scratch::new();
    let script = r#"trap '' XFSZ; ulimit -f 4096; "$ZB" run sh -c 'readlink "$(command -v git)"'"#;
    let outcome = scratch.bare_sh(script).run();
    outcome.prints(&format!("{}\n", scratch.binary().display()));
    change(
        &scratch,
        r#"test -z "$(find ~/.cache/zapbox -type f -size +100)""#,
    );
}
