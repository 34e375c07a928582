//! `zapbox serve --token-file`, and `zapbox health`.

use std::path::Path;

use zapbox_test_support::telegram::{ChatKind, Telegram};
use zapbox_test_support::{Cmd, Scratch};

use crate::chat::medium::files_with;

fn serve<'a>(scratch: &'a Scratch, telegram: &Telegram, file: &Path) -> Cmd<'a> {
    let serve = scratch.zapbox(["serve", "--api-url", &telegram.url(), "--token-file"]);
    serve.arg(file)
}

#[test]
fn serve_is_linked_without_a_terminal_and_stays_linked() {
    let scratch = Scratch::new();
    let telegram = Telegram::new(&scratch, ChatKind::Private);
    let file = scratch.home().join(".config/zapbox/bot");
    scratch.write(&file, telegram.token() + "\r\n");
    let health = || scratch.zapbox(["health"]).run();

    let mut first = serve(&scratch, &telegram, &file).spawn();
    first.wait_for_text("serving @");
    health().exits(1).shows("no chat is linked");
    let line = first.wait_for("the code", |it| {
        let printed = it.stdout();
        let mut lines = printed.split_inclusive('\n');
        let line = lines.find(|line| line.starts_with("/link ") && line.ends_with('\n'));
        line.map(str::to_owned)
    });
    telegram.owner().send(line.trim());
    first.wait_for("the link", |_| {
        (!telegram.messages().is_empty()).then_some(())
    });
    health().succeeds();
    assert!(!(first.stdout() + &first.stderr()).contains(&telegram.secret()));
    telegram.kill_serve();
    health().exits(1);

    let mut second = serve(&scratch, &telegram, &file).spawn();
    second.wait_for_text("serving @");
    health().succeeds();
    assert_eq!(second.stdout(), "");
    scratch.bare(["cat"]).arg(&file).run().succeeds();
    scratch.session(["cat"]).arg(&file).run().fails().prints("");
}

#[test]
fn a_file_that_a_session_could_read_is_refused() {
    let scratch = Scratch::new();
    let telegram = Telegram::new(&scratch, ChatKind::Private);
    let home = scratch.home();
    let open = scratch.write(home.join("bot"), telegram.token());
    let agents = scratch.write(home.join(".codex/bot"), telegram.token());
    let link = scratch.symlink(&open, home.join(".kube/bot"));
    for file in [open, agents, link] {
        let refused = serve(&scratch, &telegram, &file).run();
        refused.exits(1).says("sessions could read");
    }
    assert_eq!(files_with(&scratch, &telegram.secret()), ["bot", "bot"]);

    let hidden = home.join(".ssh/other-bot");
    let attempt = || serve(&scratch, &telegram, &hidden);
    attempt().run().exits(1).says("cannot read");
    scratch.write(&hidden, "\n");
    attempt().run().exits(1).says("no token");
    scratch.write(&hidden, telegram.token());
    attempt().spawn().wait_for_text("serving @");
}

#[test]
fn a_running_session_is_healthy() {
    let scratch = Scratch::new();
    scratch
        .zapbox(["health"])
        .run()
        .exits(1)
        .shows("no session");
    let mut session = scratch.sh("echo ready; sleep 600").spawn();
    session.wait_for_text("ready");
    scratch.zapbox(["health"]).run().succeeds();
}
