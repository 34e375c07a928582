//! A file goes to or from the chat whole or not at all, and holds up no probe on its way.

use zapbox_chat::tables::PostKind::{Answer, Note};
use zapbox_chat::tables::{posts, spool, topics};
use zapbox_chat::telegram::{Api, DownloadError, Token};
use zapbox_test_support::Scratch;
use zapbox_test_support::telegram::{ChatKind, Fault, Telegram};

use crate::chat::post_rig::Rig;
use crate::chat::telegram::approve;
use crate::common::COMMIT;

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
    let spool = spool::folder(&rig.store, "a").unwrap();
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
    posts::add(&rig.store, "b", Answer, "meanwhile").unwrap();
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
    topics::set(&rig.store, &rig.room(), "a", Some(&topic.to_string())).unwrap();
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
