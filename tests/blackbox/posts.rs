//! What a conversation says reaches its own topic once and in order, and never delays a probe.
//!
//! These tests stand in for the host: they write to the store, and watch what `serve` does.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::time::SystemTime;

use serde_json::{Value, json};
use zapbox_chat::telegram::{Api, DownloadError, Token};
use zapbox_store::PostKind::{self, Answer, Diff, Failure, Note, Progress};
use zapbox_store::{Conversation, OrderKind, Room, Store, Verbosity};
use zapbox_test_support::telegram::{BOT, ChatKind, Fault, Message, STRANGER, Telegram};
use zapbox_test_support::{Running, Scratch, hand_over, wait_until};

use crate::common::COMMIT;
use crate::telegram::{approve, linked};

struct Rig {
    store: Store,
    telegram: Telegram,
    scratch: Scratch,
}

impl Rig {
    /// With the conversation `a`.
    fn new(kind: ChatKind) -> Rig {
        let (scratch, telegram) = linked(kind);
        let store = Store::open(&scratch.state()).unwrap();
        let rig = Rig {
            store,
            telegram,
            scratch,
        };
        rig.open("a");
        rig
    }

    fn room(&self) -> Room {
        Room {
            bot: BOT,
            chat: self.telegram.chat(),
        }
    }

    fn open(&self, id: &str) {
        let conversation = Conversation {
            id: id.to_owned(),
            room: self.room(),
            name: Some(format!("topic {id}")),
            agent: "codex".to_owned(),
            project: self.scratch.project(),
            model: None,
            mode: None,
            asks_all: false,
            verbosity: Verbosity::Trace,
            approve: Vec::new(),
            agent_session: None,
            forked_from: None,
            session: None,
            last_turn: None,
            is_open: true,
            active: SystemTime::now(),
        };
        self.store.put_conversation(&conversation).unwrap();
    }

    fn post(&self, kind: PostKind, text: &str) -> i64 {
        self.store.add_post("a", kind, text).unwrap()
    }

    fn repeat(&self, count: usize, kind: PostKind, text: &str) {
        for _ in 0..count {
            self.post(kind, text);
        }
    }

    fn document(&self, name: &str, bytes: &[u8]) {
        let file = fastrand::u64(..).to_string();
        std::fs::write(self.store.spool("a").unwrap().join(&file), bytes).unwrap();
        hand_over(self.scratch.state().join("spool"));
        self.store.add_document("a", name, &file).unwrap();
    }

    fn serve(&self) -> Running<'_> {
        self.scratch.zapbox(["serve"]).spawn()
    }

    /// Waits until nothing is left to send, and returns the chat.
    fn delivered(&self) -> Vec<Message> {
        wait_until("every post is delivered", || {
            self.store.due_posts(self.room()).unwrap().is_empty()
        });
        self.telegram.messages()
    }

    fn texts(&self) -> Vec<String> {
        self.delivered().into_iter().map(|it| it.text).collect()
    }
}

fn paragraphs(count: usize) -> String {
    (0..count)
        .map(|n| format!("<{n}> {}\n\n", "word ".repeat(20)))
        .collect()
}

#[test]
fn posts_keep_their_order_and_only_an_answer_or_a_failure_notifies() {
    let rig = Rig::new(ChatKind::Private);
    let kinds = [Note, Progress, Diff, Answer, Failure];
    for kind in kinds {
        rig.post(kind, &format!("{kind:?}"));
    }
    rig.post(Answer, " \n");
    let _serve = rig.serve();
    let messages = rig.delivered();
    assert_eq!(messages.len(), kinds.len());
    for (kind, message) in kinds.into_iter().zip(messages) {
        assert!(message.text.contains(&format!("{kind:?}")), "{message:?}");
        assert_eq!(message.silent, !matches!(kind, Answer | Failure));
        assert!(!message.previews);
    }
}

#[test]
fn a_restart_between_pages_repeats_none() {
    let rig = Rig::new(ChatKind::Private);
    // Leaves room under the rate limit for one page.
    rig.repeat(14, Note, "filler");
    let id = rig.post(Answer, &paragraphs(70));
    let serve = rig.serve();
    wait_until("a page is sent", || {
        rig.store.post(id).unwrap().unwrap().pages_sent == 1
    });
    drop(serve);
    let _serve = rig.serve();
    let pages = &rig.delivered()[14..];
    let whole: String = pages.iter().map(|page| &*page.text).collect();
    assert!((0..70).all(|n| whole.matches(&format!("<{n}>")).count() == 1));
    assert!(pages.len() > 1 && !pages[0].silent && pages[1..].iter().all(|page| page.silent));
}

#[test]
fn progress_is_one_message_and_comes_back_if_it_is_deleted() {
    let rig = Rig::new(ChatKind::Private);
    let _serve = rig.serve();
    let id = rig.post(Progress, "step 0");
    let message = rig.delivered().remove(0);
    for step in 1..=50 {
        rig.store.rewrite_post(id, &format!("step {step}")).unwrap();
    }
    assert_eq!(rig.texts(), ["step 50"]);
    let times: Vec<_> = (["sendMessage", "editMessageText"].iter())
        .flat_map(|method| rig.telegram.requests(method))
        .map(|request| request.at)
        .collect();
    assert!(times.windows(2).all(|at| (at[1] - at[0]).as_secs() >= 3));

    rig.telegram.delete(&message);
    rig.store.rewrite_post(id, "step 51").unwrap();
    assert_eq!(rig.texts(), ["step 51"]);
}

#[test]
fn under_the_rate_limit_progress_gives_way_to_answers_and_answers_to_probes() {
    let rig = Rig::new(ChatKind::Supergroup);
    rig.repeat(10, Note, "filler");
    let _serve = rig.serve();
    rig.delivered();
    rig.post(Progress, "progress");
    rig.repeat(10, Answer, "answer");
    rig.telegram.wait_for_requests("sendMessage", 15);
    let _session = rig.scratch.sh(COMMIT).spawn();
    rig.telegram.probe();
    let count = |text| {
        (rig.telegram.messages().iter())
            .filter(|it| it.text == text)
            .count()
    };
    assert_eq!((count("progress"), count("answer")), (0, 5));
    assert_eq!(rig.telegram.count_status(429), 0);
}

#[test]
fn conversations_take_turns_and_each_keeps_to_its_topic() {
    let rig = Rig::new(ChatKind::Forum);
    rig.repeat(30, Note, "a");
    for id in ["b", "c", "d"] {
        rig.open(id);
        rig.store.add_post(id, Answer, id).unwrap();
    }
    let _serve = rig.serve();
    rig.telegram.wait_for_text("d");
    let topics = rig.telegram.topics();
    assert_eq!(topics.len(), 4);
    let messages = rig.telegram.messages();
    assert!(messages.iter().position(|it| it.text == "d") < Some(6));
    for message in messages {
        assert!(topics.contains(&(message.thread.unwrap(), format!("topic {}", message.text))));
    }
}

#[test]
fn without_topics_a_message_names_its_conversation_once_there_are_two() {
    let rig = Rig::new(ChatKind::Private);
    let _serve = rig.serve();
    rig.post(Answer, "alone");
    rig.delivered();
    rig.open("b");
    rig.post(Note, "1 < 2");
    assert_eq!(rig.texts(), ["alone", "topic a\n1 < 2"]);
}

#[test]
fn a_very_long_answer_ends_as_a_document() {
    let rig = Rig::new(ChatKind::Private);
    let answer = paragraphs(1000);
    rig.post(Answer, &answer);
    rig.post(Note, "after");
    let _serve = rig.serve();
    let messages = rig.delivered();
    let (document, bytes) = rig.telegram.wait_for_document("answer.md");
    assert!(bytes == answer.as_bytes() && document.silent);
    assert_eq!((messages.len(), messages[3].id), (5, document.id));
}

#[test]
fn refused_markup_comes_as_plain_text_and_refused_text_as_a_file() {
    let rig = Rig::new(ChatKind::Private);
    let _serve = rig.serve();
    let refusal = "Bad Request: can't parse entities: Unsupported start tag";
    rig.telegram
        .fail("sendMessage", 1, Fault::Error(400, refusal));
    rig.post(Answer, "`a < b && c`");
    let message = rig.delivered().remove(0);
    assert!(message.text.contains("a < b && c") && message.code.is_empty() && !message.silent);

    rig.telegram
        .fail("sendMessage", 1, Fault::Error(400, "Bad Request: no"));
    rig.post(Answer, "kept");
    let (document, bytes) = rig.telegram.wait_for_document("answer.md");
    assert!(bytes == b"kept" && !document.silent);
}

#[test]
fn a_conversation_follows_its_lost_topic() {
    let rig = Rig::new(ChatKind::Forum);
    let _serve = rig.serve();
    rig.post(Note, "first");
    let old = rig.delivered()[0].thread.unwrap();
    rig.telegram.delete_topic(old);
    rig.document("second", b"x");
    let new = rig.delivered()[0].thread.unwrap();
    assert_eq!(rig.telegram.topics(), [(new, "topic a".to_owned())]);
    let bound = rig.store.conversation_in(rig.room(), new).unwrap();
    assert_eq!(bound.unwrap().id, "a");

    // So does what a later session of it has to say.
    rig.store.next_session_of("a").unwrap();
    let resumed = rig.store.next_session_of("a").unwrap();
    drop(
        rig.store
            .begin_session(
                &resumed,
                "codex",
                &rig.scratch.project(),
                false,
                zapbox_store::Event::unconfined_start("codex", &rig.scratch.project()),
            )
            .unwrap(),
    );
    rig.store.tell_phone(&resumed, "a notice").unwrap();
    assert_eq!(rig.telegram.wait_for_text("a notice").thread, Some(new));
}

#[test]
fn a_document_arrives_whole_or_the_chat_is_told_why_not() {
    let rig = Rig::new(ChatKind::Private);
    let bytes: Vec<u8> = (0..=255).chain(*b"\r\n--\r\n").collect();
    rig.document("a\"\r\nb/\u{202e}é.bin", &bytes);
    rig.document("empty", b"");
    rig.document("huge", &vec![0; 50_000_001]);
    let _serve = rig.serve();
    assert_eq!(rig.telegram.wait_for_document("a___b__é.bin").1, bytes);
    let texts = rig.texts();
    assert!(
        texts[1].contains("empty was not sent: it is empty"),
        "{texts:?}"
    );
    assert!(texts[2].contains("huge was not sent") && texts[2].contains("50 MB"));

    rig.telegram.keep_failing("sendDocument", Fault::BadGateway);
    rig.document("unlucky", b"x");
    rig.post(Note, "after");
    let texts = rig.texts();
    assert!(texts[3].contains("unlucky was not sent") && texts[4] == "after");
    let spool = rig.store.spool("a").unwrap();
    assert_eq!(spool.read_dir().unwrap().count(), 0);
}

#[test]
fn a_stalled_upload_holds_up_only_its_own_conversation() {
    let rig = Rig::new(ChatKind::Private);
    rig.open("b");
    rig.telegram.keep_failing("sendDocument", Fault::Hang);
    rig.document("slow", b"x");
    rig.post(Note, "after");
    let _serve = rig.serve();
    rig.telegram.wait_for_requests("sendDocument", 1);

    let session = rig.scratch.sh(COMMIT).spawn();
    approve(&rig.telegram);
    session.finish().succeeds();
    rig.store.add_post("b", Answer, "meanwhile").unwrap();
    rig.telegram.wait_for_text("meanwhile");
    assert_eq!(rig.telegram.messages().len(), 2);

    rig.telegram.heal();
    let (document, _) = rig.telegram.wait_for_document("slow");
    assert!(rig.telegram.wait_for_text("after").id > document.id);
}

#[test]
fn a_stalled_download_holds_up_no_probe_and_no_tap() {
    let rig = Rig::new(ChatKind::Forum);
    let topic = rig.telegram.owner().open_topic("mine");
    rig.store.set_topic(rig.room(), "a", Some(topic)).unwrap();
    rig.telegram.keep_failing("download", Fault::Hang);
    let _serve = rig.serve();
    (rig.telegram.owner().in_topic(topic)).send_document("slow", b"x", "read this");
    rig.telegram.wait_for_requests("download", 1);

    let session = rig.scratch.sh(COMMIT).spawn();
    approve(&rig.telegram);
    session.finish().succeeds();
    rig.telegram.heal();
    assert_eq!(
        rig.telegram.wait_for_text("send it again").thread,
        Some(topic)
    );
}

#[test]
fn the_next_owner_gets_none_of_the_last_ones_posts() {
    let rig = Rig::new(ChatKind::Private);
    let _serve = rig.serve();
    let rotated = rig.scratch.zapbox(["medium", "rotate-link-code"]).run();
    rig.telegram
        .stranger()
        .send(&rotated.succeeds().link_line());
    rig.telegram.wait_for_requests("sendMessage", 1);
    wait_until("the link moves", || {
        rig.store
            .chat_link()
            .unwrap()
            .unwrap()
            .binding
            .unwrap()
            .chat
            == STRANGER
    });
    rig.post(Answer, "private");
    rig.open("b");
    rig.store
        .change_conversation("b", |it| it.room.chat = STRANGER)
        .unwrap();
    rig.store.add_post("b", Answer, "theirs").unwrap();
    assert_eq!(rig.telegram.wait_for_text("theirs").chat, STRANGER);
    assert!(!rig.telegram.transcript().contains("\"text\":\"private"));
}

#[test]
fn a_download_is_whole_or_absent() {
    let (scratch, telegram) = (Scratch::new(), Telegram::start(ChatKind::Private));
    telegram
        .owner()
        .send_document("../notes.txt", b"notes", "read this");
    telegram.owner().send_photo(b"the largest size", "");
    telegram
        .owner()
        .send_document("big", &vec![0; (20 << 20) + 1], "");
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.unwrap().block_on(async {
        let api = Api::new(&telegram.url(), Token::parse(&telegram.token()).unwrap()).unwrap();
        let updates = api.get_updates(0, Default::default()).await.unwrap();
        let file = |n: usize| updates[n].message.as_ref().unwrap().attachment().unwrap();
        for (n, content) in [(0, "notes"), (1, "the largest size")] {
            api.download(&file(n), &scratch.path(content))
                .await
                .unwrap();
            assert_eq!(scratch.read(content), content);
        }

        let into = scratch.path("never");
        let mut big = file(2);
        for size in [big.size, None] {
            big.size = size;
            assert!(matches!(
                api.download(&big, &into).await,
                Err(DownloadError::TooBig)
            ));
        }
        telegram.fail("download", 1, Fault::LostReply);
        let error = api.download(&file(0), &into).await.unwrap_err().to_string();
        assert!(error.contains("send it again") && !error.contains(&telegram.secret()));
        assert!(!into.exists());
    });
}

/// Waits for a request, answers with a redirect to itself, and returns its first line and body.
fn next_report(listener: &TcpListener) -> (String, Value) {
    let mut accepted = None;
    wait_until("a report comes", || {
        accepted = listener.accept().ok();
        accepted.is_some()
    });
    let (mut stream, _) = accepted.unwrap();
    let mut reader = BufReader::new(&stream);
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let body = serde_json::Deserializer::from_reader(reader)
        .into_iter()
        .next();
    let answer = "HTTP/1.1 307 \r\nLocation: /elsewhere\r\nConnection: close\r\n\r\n";
    stream.write_all(answer.as_bytes()).unwrap();
    (head[0].clone(), body.unwrap().unwrap())
}

#[test]
fn a_report_has_only_its_four_fields_and_is_never_redirected() {
    let rig = Rig::new(ChatKind::Private);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    (rig.scratch).configure(format!(
        "[chat]\nreport_url = 'http://{address}/hook?key=1'"
    ));
    let expect = |status: &str| {
        let counts = json!({"probes": 0, "approved": 0, "denied": 0});
        let body = json!({"session": "a", "agent": "codex", "status": status, "counts": counts});
        let line = "POST /hook?key=1 HTTP/1.1".to_owned();
        assert_eq!(next_report(&listener), (line, body));
    };
    let (store, project) = (&rig.store, rig.scratch.project());
    let _hosting = store.begin_hosting("a").unwrap();
    let id = store.next_session_of("a").unwrap();
    store
        .add_order("a", OrderKind::Prompt, "a prompt", &[])
        .unwrap();

    let _bell = store
        .begin_session(
            &id,
            "codex",
            &project,
            false,
            zapbox_store::Event::unconfined_start("codex", &project),
        )
        .unwrap();
    hand_over(rig.scratch.state());
    let mut serve = rig.serve();

    // The first report has no answer yet, and the chat does not wait for one.
    rig.post(Answer, "meanwhile");
    rig.telegram.wait_for_text("meanwhile");
    expect("working");
    store
        .finish_order("a", store.orders("a").unwrap()[0].id)
        .unwrap();
    expect("idle");
    store.end_session(&id, 0, None).unwrap();
    expect("ended");
    serve.wait_for_text("it answers 307");
    assert!(!serve.stderr().contains("key=1"));
}

#[test]
fn reports_are_not_sent_in_the_clear_and_serve_carries_on() {
    let rig = Rig::new(ChatKind::Private);
    // No session begins here, so there is nothing to send even if the address were accepted.
    (rig.scratch).configure("[chat]\nreport_url = 'http://reports.invalid/'");
    let mut serve = rig.serve();
    serve.wait_for_text("chat.report_url is not used: plain http");
    rig.post(Answer, "still here");
    assert_eq!(rig.texts(), ["still here"]);
}
