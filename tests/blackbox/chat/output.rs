//! What passes between the chat and an agent: progress, answers and files, but no secret.

use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{Chat, FAKE_KEY, Scratch};

use crate::chat::start::{QUIET, prompts_with};

#[test]
fn verbosity_chooses_between_one_silent_trace_diffs_and_the_answer_alone() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start("probe=no");
    let sent = topic.send("run true first\nawait go\nrun false second\nawait end\nsay traced");
    let trace = topic.after(&sent, "true first");
    scratch.write("go", "");
    assert_eq!(topic.after(&sent, "✗ false second").id, trace.id);
    scratch.write("end", "");
    assert!(trace.silent && !topic.after(&trace, "traced").silent);

    let before = topic.ask("/verbose diff", "Verbosity: diff");
    topic.ask("edit a.txt one\\ntwo\nsay edited", "edited");
    let diff = topic.after(&before, "+one\n+two");
    assert!(diff.silent && diff.text.contains("a.txt +2 -0"), "{diff:?}");

    topic.ask("/verbose result", "Verbosity: result");
    let count = topic.messages().len();
    topic.ask("think hidden\nedit a.txt three\nsay quiet", "quiet");
    assert_eq!(
        (topic.messages().len(), topic.count("hidden")),
        (count + 1, 0)
    );
}

#[test]
fn a_long_markdown_answer_arrives_whole_with_its_code_as_code() {
    let scratch = Scratch::new();
    let code: String = (0..400).map(|n| format!("if a<{n} && b {{}}\n")).collect();
    scratch.write(
        "answer.md",
        format!("**Bold** <b>text\n\n```rust\n{code}```\n"),
    );
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start(QUIET);
    topic.ask("run cat answer.md", "exit 0");
    let pages = &topic.messages()[1..];
    assert!(pages.len() > 1 && pages[0].text.contains("Bold <b>text"));
    let blocks = pages.iter().flat_map(|page| &page.code);
    assert!(blocks.flat_map(|block| block.lines()).eq(code.lines()));
}

#[test]
fn no_secret_leaves_by_any_way_out() {
    let scratch = Scratch::new();
    let token = format!("ghp_{}", "a1B2c3".repeat(6));
    let secrets = format!("public {token} and {}", Chat::KEY);
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start("probe=no");
    let sent = topic.send(&format!("run true {secrets}\nawait go\nsay said {secrets}"));
    topic.after(&sent, "true public");
    scratch.write("go", "");
    topic.after(&sent, "said public [redacted] and [redacted]");
    topic.send("/verbose diff");
    topic.ask(&format!("edit a.txt {secrets}"), "+public");
    topic.ask("/diff", "+public");
    topic.ask(&format!("fail failed {secrets}"), "failed public");
    topic.send("run (env; cat a.txt ~/.local/state/zapbox/chat-token) > $ZAPBOX_OUTBOX/all.txt");
    let (_, document) = chat.telegram.wait_for_document("all.txt");
    let document = String::from_utf8(document).expect("text");
    assert!(
        document.contains("SCRIPTED_API_KEY=[redacted]"),
        "{document}"
    );

    let requests = chat.telegram.requests("*").into_iter();
    let sent = requests.map(|request| request.parameters.to_string());
    for text in sent.chain([document]) {
        for secret in [&token, Chat::KEY, &chat.telegram.secret()] {
            assert!(!text.contains(secret), "{secret} in {text}");
        }
    }
}

#[test]
fn a_file_joins_the_prompt_under_a_harmless_name() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start(QUIET);
    let escape = format!(
        "../../../../../../../..{}/x y.txt",
        scratch.outside().display()
    );
    let sent = topic.owner().send_document(&escape, b"the log", "files");
    topic.after(&sent, "x_y.txt holds the log");
    assert_eq!(scratch.outside().read_dir().expect("a folder").count(), 0);

    let photo = topic
        .owner()
        .send_photo(b"\xff\xd8\xff\xe0 pixels", "files");
    topic.after(&photo, "image image/jpeg");
    let large = vec![0; 21 << 20];
    let sent = topic
        .owner()
        .send_document("large.bin", &large, "say large");
    topic.after(&sent, "20 M");
    topic.after(&topic.owner().send_document("a.txt", b"a", ""), "caption");
    assert_eq!(prompts_with(&scratch, ""), 2);
}

#[test]
fn the_outbox_sends_plain_files_once_and_follows_no_link() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let (telegram, topic) = (&chat.telegram, chat.start(QUIET));
    let script = "run cd $ZAPBOX_OUTBOX; echo fine > report.txt; ln -s ~/.ssh/id_ed25519 key; \
        mkfifo pipe; truncate -s 51M huge";
    let problems = topic.ask(script, "key was not sent").text;
    assert!(problems.contains("pipe was not") && problems.contains("50 MB"));
    assert_eq!(telegram.wait_for_document("report.txt").1, b"fine\n");

    let swap = "run rmdir $ZAPBOX_OUTBOX && ln -s ~/.ssh $ZAPBOX_OUTBOX";
    topic.ask(swap, "Nothing was sent");
    topic.send("run echo again > $ZAPBOX_OUTBOX/second.txt");
    telegram.wait_for_document("second.txt");
    assert_eq!(telegram.requests("sendDocument").len(), 2);
    assert_eq!(scratch.read(scratch.ssh_key()), FAKE_KEY);
}

#[test]
fn an_answer_past_the_limit_is_cut_and_the_next_is_whole() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start(QUIET);
    topic.ask("run seq 60000", "cut at 256 KiB");
    let (_, answer) = chat.telegram.wait_for_document("answer.md");
    assert!(answer.starts_with(b"1\n2\n") && (255 << 10..=256 << 10).contains(&answer.len()));
    assert_eq!(topic.ask("say short", "short").text, "short");
}
