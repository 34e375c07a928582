//! zapbox as pid 1 of a pid namespace, which needs root to make.

use std::fs;
use std::os::unix::fs::MetadataExt;

use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{Chat, Cmd, Scratch, Signal, Stat, send, wait_until};

fn as_init<'a>(scratch: &'a Scratch, args: &[&str]) -> Cmd<'a> {
    let user = fs::metadata(scratch.home()).unwrap().uid().to_string();
    let unshare = scratch.bare(["unshare", "--pid", "--fork", "--mount-proc"]);
    let unshare = unshare.keep_user().args(["-S", &user, "-G", &user]);
    unshare.arg(scratch.binary()).args(args)
}

fn children(parent: u32) -> Vec<u32> {
    let found = Stat::all().filter(|stat| stat.parent == parent);
    found.map(|stat| stat.pid).collect()
}

#[test]
fn the_exit_status_is_the_commands() {
    let scratch = Scratch::new();
    for (script, status) in [("exit 0", 0), ("exit 7", 7), ("kill -KILL $$", 137)] {
        let args = ["run", "--require-full", "sh", "-c", script];
        as_init(&scratch, &args).run().exits(status);
    }
}

#[test]
fn a_stop_reaches_the_command() {
    let scratch = Scratch::new();
    let script = "trap 'touch stopped; exit 3' TERM; echo ready; sleep 600 & wait";
    let mut container = as_init(&scratch, &["run", "sh", "-c", script]).spawn();
    container.wait_for_text("ready");
    send(children(container.pid())[0], Signal::SIGTERM);
    container.finish().exits(3);
    assert!(scratch.exists("stopped"));
}

#[test]
fn a_probe_is_answered_on_the_containers_terminal() {
    let scratch = Scratch::new();
    let commit = ["run", "git", "commit", "--allow-empty", "-m", "work"];
    let mut tty = as_init(&scratch, &commit).tty();
    tty.wait_for_text("y approve");
    tty.send("y");
    wait_until("the commit is made", || scratch.commits() == 1);
}

#[test]
fn orphans_are_reaped_and_a_stopped_serve_leaves_its_session_resumable() {
    let scratch = Scratch::new();
    let mut chat = Chat::new(&scratch, ChatKind::Private);
    chat.kill_serve();
    let serve = as_init(&scratch, &["serve"]).env("SCRIPTED_API_KEY", Chat::KEY);
    let mut container = serve.spawn();
    container.wait_for_text("serving @");
    let init = children(container.pid())[0];

    // As `docker exec` does.
    let enter = scratch.bare(["nsenter", "--pid", "--target", &init.to_string()]);
    let orphaning = enter.keep_user().args(["sh", "-c", "sleep 600 >&- 2>&- &"]);
    let before = children(init);
    orphaning.run().succeeds();
    let orphan = children(init).into_iter().find(|pid| !before.contains(pid));
    send(orphan.expect("an orphan"), Signal::SIGKILL);
    wait_until("the orphan is reaped", || children(init) == before);

    chat.start("probe=no")
        .ask("remember apple\nsay noted", "noted");
    let sent = chat.main().send("run touch began\nawait never");
    wait_until("the turn runs", || scratch.exists("began"));
    send(init, Signal::SIGTERM);
    container.finish().exits(143);

    chat.restart_serve();
    chat.main().after(&sent, "told to end");
    chat.main().ask("recall", "I recall [apple]");
}
