//! The bot's token: how it is read, where it is sent, and that it is never seen.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::thread;

use zapbox_test_support::telegram::{ChatKind, Telegram};
use zapbox_test_support::{Cmd, Scratch};

use crate::chat::medium::{files_with, listed};

const TOKEN: &str = "12345:made-up-secret";
const SECRET: &str = "made-up-secret";

fn connect<'a>(scratch: &'a Scratch, url: &str) -> Cmd<'a> {
    let command = scratch.zapbox(["medium", "connect", "telegram", "--api-url", url]);
    command.stdin(TOKEN)
}

/// The URL of a server that gives one request this answer.
fn answering(head: &str, body: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer = format!("HTTP/1.1 {head}\r\nConnection: close\r\n\r\n{body}");
    thread::spawn(move || -> io::Result<u64> {
        let (mut client, _) = listener.accept()?;
        client.read_exact(&mut [0])?;
        client.write_all(answer.as_bytes())?;
        client.shutdown(Shutdown::Write)?;
        io::copy(&mut client, &mut io::sink())
    });
    url
}

#[test]
fn a_token_is_read_as_people_save_and_paste_it() {
    let scratch = Scratch::new();
    let telegram = Telegram::new(&scratch, ChatKind::Private);
    for form in ["@", "\u{feff}@\r\n", "\n  @\t\n\n", "bot@\n", "Bot @"] {
        let input = form.replace('@', &telegram.token());
        telegram.connect(&scratch).stdin(input).run().succeeds();
    }
}

#[test]
fn a_bad_token_is_refused_unseen_and_leaves_the_good_one() {
    let scratch = Scratch::new();
    let telegram = Telegram::new(&scratch, ChatKind::Private);
    telegram.connect(&scratch).run().succeeds();
    let utf16 = TOKEN.bytes().flat_map(|byte| [byte, 0]);
    let cases: [(Vec<u8>, &str); 7] = [
        (" \n".into(), "no token"),
        (SECRET.into(), "not a bot token"),
        (format!("{TOKEN}/../x").into(), "not a bot token"),
        (format!("{TOKEN}\n{TOKEN}").into(), "not a bot token"),
        (TOKEN.repeat(1000).into(), "not a bot token"),
        ([0xff, 0xfe].into_iter().chain(utf16).collect(), "UTF-8"),
        (TOKEN.into(), "does not accept"),
    ];
    for (input, cause) in cases {
        let refused = telegram.connect(&scratch).stdin(input).run();
        refused.exits(1).says(cause).never_says(SECRET);
    }
    let in_argv = telegram.connect(&scratch).arg(TOKEN).run();
    in_argv.exits(1).says("an argument").never_says(SECRET);
    assert_eq!(files_with(&scratch, SECRET), [""; 0]);
    assert_eq!(files_with(&scratch, &telegram.secret()), ["chat-token"]);
}

#[test]
fn a_closed_port_is_named_without_the_token() {
    let scratch = Scratch::new();
    let telegram = Telegram::linked(&scratch, ChatKind::Private);
    telegram.go_offline();
    let refused = telegram.connect(&scratch).run();
    refused.exits(1).says("cannot be reached");
    refused.never_says(&telegram.secret());

    let mut serve = scratch.zapbox(["serve"]).spawn();
    serve.wait_for_text("cannot be reached");
    assert!(!(serve.stdout() + &serve.stderr()).contains(&telegram.secret()));
    assert_eq!(files_with(&scratch, &telegram.secret()), ["chat-token"]);
}

#[test]
fn a_strange_answer_is_named_without_the_token() {
    let scratch = Scratch::new();
    let echo = format!(r#"{{"ok":false,"description":"no /bot{TOKEN}/getMe \u001b[2J"}}"#);
    let name = r#"{"ok":true,"result":{"id":1,"is_bot":true,"first_name":1}}"#;
    for (head, body, cause) in [
        ("400 Bad Request", &*echo, "<token>"),
        ("404 Not Found", TOKEN, "not the Bot API's"),
        ("200 OK", name, "not the Bot API's"),
        ("200 OK", &" ".repeat(5 << 20), "longer than 4 MiB"),
    ] {
        let refused = connect(&scratch, &answering(head, body)).run();
        refused.exits(1).says(cause);
        refused.never_says(SECRET).never_says("\x1b");
    }
    assert!(listed(&scratch).is_null());
}

#[test]
fn the_token_goes_only_to_the_address_that_was_given() {
    let scratch = Scratch::new();
    let elsewhere = Telegram::new(&scratch, ChatKind::Private);
    let url = elsewhere.url();
    let redirect = format!("307 Moved\r\nLocation: {url}/bot{TOKEN}/getMe");
    for (url, cause) in [
        (answering(&redirect, ""), "redirect"),
        (format!("{url}/bot{TOKEN}"), "no token"),
    ] {
        let refused = connect(&scratch, &url).run();
        refused.exits(1).says(cause).never_says(SECRET);
    }
    let telegram = Telegram::new(&scratch, ChatKind::Private);
    let proxied = telegram.connect(&scratch).env("http_proxy", &url);
    proxied.run().succeeds();
    assert!(elsewhere.requests("*").is_empty());
}

#[test]
fn the_token_is_in_one_private_file_which_no_session_can_read() {
    let scratch = Scratch::new();
    let telegram = Telegram::linked(&scratch, ChatKind::Private);
    let (secret, file) = (telegram.secret(), scratch.state().join("chat-token"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    for command in ["config show", "medium list", "medium list --json"] {
        let shown = scratch.zapbox(command.split(' ')).run();
        shown.succeeds().never_says(&secret);
    }

    let serve = scratch.zapbox(["serve"]).spawn();
    telegram.wait_for_requests("getUpdates", 1);
    for part in ["cmdline", "environ"] {
        let bytes = fs::read(format!("/proc/{}/{part}", serve.pid())).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(&secret));
    }

    // The shell reads the file itself, so that the kernel answers and not a rule.
    let look = format!("env; read -r t < {}; echo \"read: $t\"", file.display());
    scratch.script("look", &format!("#!/bin/sh\n{look}\n"));
    assert!(scratch.bare(["./look"]).run().stdout.contains(&secret));
    let inside = scratch.session(["./look"]).run();
    inside.says("Permission denied").never_says(&secret);

    let binary = scratch.binary();
    let binary = binary.to_str().unwrap();
    for command in ["rotate-link-code", "disconnect"] {
        let inside = scratch.session([binary, "medium", command]).run();
        inside.fails().never_says("/link ");
    }
    assert_eq!(listed(&scratch)["linked"], true);
    assert!(listed(&scratch)["code_expires"].is_null());
    assert_eq!(files_with(&scratch, &secret), ["chat-token"]);
}
