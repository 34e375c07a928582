//! `zapbox medium`: connecting a bot, and who can complete its link.

use std::process::Command;

use nix::sys::termios::LocalFlags;
use serde_json::{Value, json};
use zapbox_test_support::telegram::{BOT_NAME, ChatKind, OWNER, STRANGER, Standing, Telegram};
use zapbox_test_support::{Running, Scratch};

/// The one entry of `medium list`, or null.
pub fn listed(scratch: &Scratch) -> Value {
    let mut media = scratch.json(&["medium", "list"]);
    media.pop().unwrap_or_default()
}

/// Returns the line to send, and the `serve` that waits for it.
fn invite<'a>(scratch: &'a Scratch, telegram: &Telegram) -> (String, Running<'a>) {
    let line = telegram.connect(scratch).run().succeeds().link_line();
    (line, scratch.zapbox(["serve"]).spawn())
}

fn rotate(scratch: &Scratch) -> String {
    let command = scratch.zapbox(["medium", "rotate-link-code"]);
    command.run().succeeds().link_line()
}

/// The linked owner, once the bot has read everything and has replied exactly this often.
#[track_caller]
fn owner(scratch: &Scratch, telegram: &Telegram, replies: usize) -> Option<i64> {
    telegram.wait("the replies", |it| {
        (it.messages().len() == replies).then_some(())
    });
    telegram.wait_until_read();
    listed(scratch)["owner"].as_i64()
}

/// The names of the files in the scratch folder that hold `text`.
pub fn files_with(scratch: &Scratch, text: &str) -> Vec<String> {
    let mut grep = Command::new("grep");
    let found = grep.args(["-rlF", "-e", text]).arg(scratch.home());
    let found = found.arg(scratch.temp()).output().unwrap();
    let paths = String::from_utf8(found.stdout).unwrap();
    let name = |path: &str| path.rsplit('/').next().unwrap().to_owned();
    paths.lines().map(name).collect()
}

#[test]
fn without_a_terminal_connect_prints_the_code_and_serve_completes_the_link() {
    let scratch = Scratch::new();
    let telegram = Telegram::new(&scratch, ChatKind::Private);
    let connected = telegram.connect(&scratch).run();
    connected.succeeds().says("`zapbox serve` completes");
    let line = connected.link_line();
    let code = line.strip_prefix("/link ").unwrap();
    for expected in [
        format!("https://t.me/{BOT_NAME}?start={code}\n"),
        format!("https://t.me/{BOT_NAME}?startgroup={code}&admin=manage_topics\n"),
        "█▀".to_owned(),
    ] {
        assert!(connected.stdout.contains(&expected), "{connected}");
    }
    assert_eq!(files_with(&scratch, code), [""; 0]);
    assert_eq!(listed(&scratch)["linked"], false);
    assert!(telegram.requests("getUpdates").is_empty());

    telegram.owner().send(&line);
    let _serve = scratch.zapbox(["serve"]).spawn();
    telegram.wait_for_text("Linked");
    let expected = json!({
        "medium": "telegram", "bot": BOT_NAME, "api_url": telegram.url(), "linked": true,
        "chat": OWNER, "owner": OWNER, "forum": false, "code_expires": null,
    });
    assert_eq!(listed(&scratch), expected);
    let list = scratch.zapbox(["medium", "list"]).run();
    assert!(list.stdout.contains("in a private chat"), "{list}");
}

#[test]
fn at_a_terminal_connect_hides_the_token_waits_and_names_a_missing_right() {
    for (standing, lacks_right) in [(Standing::Admin, true), (Standing::TopicManager, false)] {
        let scratch = Scratch::new();
        let telegram = Telegram::new(&scratch, ChatKind::Forum);
        telegram.set_standing(standing);
        let url = telegram.url();
        let connect = ["medium", "connect", "telegram", "--api-url", &url];
        let mut tty = scratch.zapbox(connect).tty_sized(50, 200);
        tty.wait_for("the hidden prompt", |tty| {
            (!tty.termios().local_flags.contains(LocalFlags::ECHO)).then_some(())
        });
        tty.send(telegram.token() + "\r");
        tty.wait_for_text("waiting");
        let screen = tty.text();
        let line = screen.lines().find(|line| line.starts_with("/link "));
        telegram.owner().send(line.unwrap());
        tty.wait_for_text("Set projects_root to ~/projects?");
        // One case takes the offer, and the others show that Enter alone does not.
        tty.send(if lacks_right { "\r" } else { "y\r" });

        assert_eq!(tty.finish(), 0);
        let root = scratch.zapbox(["config", "get", "projects_root"]).run();
        assert_eq!(root.stdout.contains("~/projects"), !lacks_right);
        let shown = String::from_utf8(tty.transcript()).unwrap();
        assert!(shown.contains(&format!("(id {OWNER}) in the forum group")));
        assert!(!shown.contains(&telegram.secret()));
        assert_eq!(shown.contains("Manage Topics"), lacks_right, "{shown}");
        let reply = telegram.wait_for_text("Linked").text;
        assert_eq!(reply.contains("Manage Topics"), lacks_right, "{reply}");
        assert_eq!(telegram.count_status(409), 0);
    }
}

#[test]
fn the_code_links_as_a_deep_link_sends_it_and_as_people_type_it() {
    for (kind, form) in [
        (ChatKind::Private, "/start CODE"),
        (ChatKind::Forum, "/start@BOT CODE"),
        (ChatKind::Group, "/link@BOT CODE"),
        (ChatKind::Private, "/Link   code \n"),
    ] {
        let scratch = Scratch::new();
        let telegram = Telegram::new(&scratch, kind);
        let (line, _serve) = invite(&scratch, &telegram);
        let code = line.strip_prefix("/link ").unwrap();
        let text = (form.replace("CODE", code))
            .replace("BOT", BOT_NAME)
            .replace("code", &code.to_lowercase());
        telegram.owner().send(&text);
        assert_eq!(owner(&scratch, &telegram, 1), Some(OWNER), "{form}");
        assert_eq!(listed(&scratch)["chat"], telegram.chat());
    }
}

#[test]
fn only_a_person_who_writes_the_code_to_this_bot_becomes_the_owner() {
    let scratch = Scratch::new();
    let telegram = Telegram::new(&scratch, ChatKind::Supergroup);
    telegram.lift_rate_limits();
    let (line, _serve) = invite(&scratch, &telegram);
    telegram.anonymous_admin().send(&line);
    telegram.owner().forwarding().send(&line);
    (telegram.owner()).send(&line.replace("/link", "/link@another_bot"));
    let chat = json!({"id": telegram.chat(), "type": "supergroup"});
    let user = |id, is_bot| json!({"id": id, "is_bot": is_bot, "first_name": "x"});
    for (field, value) in [("via_bot", user(77, true)), ("sender_chat", chat.clone())] {
        let message = json!({
            "message_id": 900, "date": 1, "chat": chat, "from": user(OWNER, false),
            "text": line, field: value,
        });
        telegram.push_update("message", message);
    }
    assert_eq!(owner(&scratch, &telegram, 4), None);
    telegram.wait_for_text("not as an anonymous admin");

    telegram.owner().send(&line);
    assert_eq!(owner(&scratch, &telegram, 5), Some(OWNER));
    telegram.stranger().send(&line);
    assert_eq!(
        owner(&scratch, &telegram, 5),
        Some(OWNER),
        "a code works once"
    );
}

#[test]
fn an_update_of_an_unknown_shape_does_not_hold_up_the_next() {
    let scratch = Scratch::new();
    let telegram = Telegram::new(&scratch, ChatKind::Private);
    let line = telegram.connect(&scratch).run().succeeds().link_line();
    let deep = (0..200).fold(json!(0), |inner, _| json!([inner]));
    telegram.push_update("message", json!({"chat": "new", "text": deep}));
    telegram.owner().send(&line);
    let _serve = scratch.zapbox(["serve"]).spawn();
    assert_eq!(owner(&scratch, &telegram, 1), Some(OWNER));
}

#[test]
fn a_guesser_loses_their_own_tries_and_not_the_owners() {
    let scratch = Scratch::new();
    let telegram = Telegram::new(&scratch, ChatKind::Private);
    telegram.lift_rate_limits();
    let (line, _serve) = invite(&scratch, &telegram);
    for guess in 0..30 {
        telegram.stranger().send(&format!("/link {guess:016}"));
    }
    telegram.stranger().send(&line);
    telegram.owner().send("/link typo");
    assert_eq!(owner(&scratch, &telegram, 6), None);
    telegram.wait_for_text("Too many tries");

    telegram.owner().send(&line);
    assert_eq!(owner(&scratch, &telegram, 7), Some(OWNER));

    // A new code brings new tries.
    telegram.stranger().send(&rotate(&scratch));
    assert_eq!(owner(&scratch, &telegram, 8), Some(STRANGER));
}

#[test]
fn an_expired_or_replaced_code_links_nobody() {
    let scratch = Scratch::new();
    let telegram = Telegram::new(&scratch, ChatKind::Private);
    telegram.lift_rate_limits();
    let (first, _serve) = invite(&scratch, &telegram);
    telegram.wait_for_requests("getUpdates", 1);
    let database = rusqlite::Connection::open(scratch.state().join("zapbox.db")).unwrap();
    let age = "UPDATE chat_link SET code_expires = code_expires - 15 * 60 * 1000";
    assert_eq!(database.execute(age, []), Ok(1));
    telegram.owner().send(&first);
    telegram.wait_for_text("expired");
    assert_eq!(owner(&scratch, &telegram, 1), None);

    let (second, third) = (rotate(&scratch), rotate(&scratch));
    telegram.owner().send(&second);
    assert_eq!(owner(&scratch, &telegram, 2), None);
    telegram.owner().send(&third);
    assert_eq!(owner(&scratch, &telegram, 3), Some(OWNER));
}

#[test]
fn a_link_outlasts_a_new_token_and_an_unused_code_but_not_another_server() {
    let scratch = Scratch::new();
    let telegram = Telegram::linked(&scratch, ChatKind::Private);
    let old = telegram.secret();
    telegram.change_token();
    let again = telegram.connect(&scratch).run();
    again.succeeds().says("link is kept").never_says("/link ");
    assert_eq!(files_with(&scratch, &old), [""; 0]);
    rotate(&scratch);
    assert_eq!(listed(&scratch)["owner"], OWNER);

    let other = Telegram::new(&scratch, ChatKind::Private);
    other.connect(&scratch).run().succeeds().link_line();
    assert_eq!(listed(&scratch)["linked"], false);
}

#[test]
fn a_webhook_is_named_and_removed_only_on_request() {
    let scratch = Scratch::new();
    let telegram = Telegram::new(&scratch, ChatKind::Private);
    telegram.set_webhook();
    let refused = telegram.connect(&scratch).run();
    refused.exits(1).says("--delete-webhook");
    assert!(telegram.has_webhook() && listed(&scratch).is_null());

    let connect = telegram.connect(&scratch).arg("--delete-webhook");
    connect.run().succeeds().link_line();
    assert!(!telegram.has_webhook());
}

#[test]
fn disconnect_removes_the_link_and_the_token() {
    let scratch = Scratch::new();
    let telegram = Telegram::linked(&scratch, ChatKind::Private);
    assert_eq!(files_with(&scratch, &telegram.secret()), ["chat-token"]);
    let medium = |command| scratch.zapbox(["medium", command]).run();
    medium("disconnect").succeeds();
    assert_eq!(files_with(&scratch, &telegram.secret()), [""; 0]);
    assert!(listed(&scratch).is_null());
    medium("disconnect").succeeds().says("no chat");
    medium("rotate-link-code").exits(1).says("medium connect");
}
