//! What a conversation says reaches its own topic once and in order, and never delays a probe.

use zapbox_chat::tables::PostKind::{Answer, Diff, Failure, Note, Progress};
use zapbox_chat::tables::{chat_link, conversations, posts};
use zapbox_test_support::telegram::{ChatKind, Fault, STRANGER};
use zapbox_test_support::wait_until;

use crate::chat::post_rig::Rig;
use crate::common::COMMIT;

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
        let due = posts::due(&rig.store, &rig.room()).unwrap();
        due.iter().any(|it| it.id == id && it.pages_sent == 1)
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
        posts::rewrite(&rig.store, id, &format!("step {step}")).unwrap();
    }
    assert_eq!(rig.texts(), ["step 50"]);
    let times: Vec<_> = (["sendMessage", "editMessageText"].iter())
        .flat_map(|method| rig.telegram.requests(method))
        .map(|request| request.at)
        .collect();
    assert!(times.windows(2).all(|at| (at[1] - at[0]).as_secs() >= 3));

    rig.telegram.delete(&message);
    posts::rewrite(&rig.store, id, "step 51").unwrap();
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
        posts::add(&rig.store, id, Answer, id).unwrap();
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
    let bound = conversations::in_topic(&rig.store, &rig.room(), &new.to_string()).unwrap();
    assert_eq!(bound.unwrap().id, "a");

    // So does what a later session of it has to say.
    conversations::next_session(&rig.store, "a").unwrap();
    let resumed = conversations::next_session(&rig.store, "a").unwrap();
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
fn the_next_owner_gets_none_of_the_last_ones_posts() {
    let rig = Rig::new(ChatKind::Private);
    let _serve = rig.serve();
    let rotated = rig.scratch.zapbox(["medium", "rotate-link-code"]).run();
    rig.telegram
        .stranger()
        .send(&rotated.succeeds().link_line());
    rig.telegram.wait_for_requests("sendMessage", 1);
    wait_until("the link moves", || {
        chat_link::get(&rig.store)
            .unwrap()
            .unwrap()
            .binding
            .unwrap()
            .chat
            == STRANGER.to_string()
    });
    rig.post(Answer, "private");
    rig.open("b");
    conversations::change(&rig.store, "b", |it| it.room.chat = STRANGER.to_string()).unwrap();
    posts::add(&rig.store, "b", Answer, "theirs").unwrap();
    assert_eq!(rig.telegram.wait_for_text("theirs").chat, STRANGER);
    assert!(!rig.telegram.transcript().contains("\"text\":\"private"));
}
