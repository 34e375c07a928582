//! Each provider's replies, in pieces of every size.

use miniz_oxide::deflate::core::CompressorOxide;
use miniz_oxide::deflate::stream::deflate;
use miniz_oxide::{DataFormat, MZFlush};
use zapbox_store::Tokens;
use zapbox_test_support::Fuzzer;

use super::*;

const ANTHROPIC: &str = r#"event: message_start
data: {"type":"message_start","message":{"model":"claude","content":[],"usage":{"input_tokens":10,"cache_read_input_tokens":200,"cache_creation_input_tokens":30,"output_tokens":1}}}

: a comment with { and "

data: {"type":"content_block_delta","delta":{"text":"\\\"}}\n\ndata: {\"usage\":{\"output_tokens\":999}}"}}

data: {"type":"content_block_start","content_block":{"input":{"usage":{"output_tokens":999}}}}

data: {"type":"message_delta","usage":{"input_tokens":null,"output_tokens":4}}

data:{"type":"message_delta",
data: "usage":{"output_tokens":7}}

"#;
const RESPONSE: &str = r#"{"type":"response.completed","response":{"model":"gpt","output":[{"usage":{"input_tokens":999}}],"usage":{"input_tokens":50,"input_tokens_details":{"cached_tokens":40},"output_tokens":6,"output_tokens_details":{"reasoning_tokens":2},"total_tokens":56}}}"#;
const OPENROUTER: &str = r#": OPENROUTER PROCESSING

data: {"model":"a/b","choices":[{"delta":{"content":"é"}}],"usage":null}

data: {"model":"a/b","choices":[],"usage":{"prompt_tokens":20,"prompt_tokens_details":{"cached_tokens":5,"cache_write_tokens":3},"completion_tokens":2,"total_tokens":22,"cost":0.25}}

data: [DONE]

"#;
const GEMINI: &str = r#"[{
  "candidates": [{"content": {"parts": [{"text": "]}"}]}}],
  "usageMetadata": {"promptTokenCount": 80, "candidatesTokenCount": 1},
  "modelVersion": "gemini"
},

{"usageMetadata": {"promptTokenCount": 80, "cachedContentTokenCount": 60, "candidatesTokenCount": 4, "thoughtsTokenCount": 5, "toolUsePromptTokenCount": 2}}]"#;
const CODE_ASSIST: &str = r#"data: {"response":{"usageMetadata":{"promptTokenCount":8,"candidatesTokenCount":3},"modelVersion":"gemini"},"traceId":"1"}"#;
const MESSAGE: &str = r#" {"model":"claude","content":[{"type":"tool_use","input":{"usage":{"input_tokens":999}}}],"usage":{"input_tokens":3,"output_tokens":2}}"#;

fn body() -> Framing {
    Framing::Unknown
}

fn socket() -> Framing {
    Framing::WebSocket(Messages::default())
}

fn counted(framing: Framing, reply: &[u8], piece: usize) -> Used {
    let (mut reader, mut sum) = (Reader::new(framing), Used::default());
    for piece in reply.chunks(piece) {
        reader.feed(piece, &mut |used| {
            sum.add(&used);
            sum.model = used.model;
        });
    }
    sum
}

#[track_caller]
fn assert_counts(framing: fn() -> Framing, reply: &[u8], model: &str, counts: [u64; 4]) {
    let [input, cache_read, cache_write, output] = counts;
    let tokens = Tokens {
        input,
        cache_read,
        cache_write,
        output,
    };
    for piece in (1..20).chain([usize::MAX]) {
        let used = counted(framing(), reply, piece);
        assert_eq!((&*used.model, used.tokens), (model, tokens), "by {piece}");
    }
}

fn frame(flags: u8, payload: &[u8]) -> Vec<u8> {
    let length = match payload.len() {
        short @ ..126 => vec![short as u8],
        medium @ ..65536 => [&[126], &(medium as u16).to_be_bytes()[..]].concat(),
        long => [&[127], &(long as u64).to_be_bytes()[..]].concat(),
    };
    [&[flags], &length[..], payload].concat()
}

/// Each message in two frames, with a ping between them.
fn conversation(messages: &[&str], flush: Option<MZFlush>) -> Vec<u8> {
    let mut compressor = Box::<CompressorOxide>::default();
    compressor.set_format_and_level(DataFormat::Raw, 6);
    let frames = |message: &&str| {
        let mut payload = message.as_bytes().to_vec();
        if let Some(flush) = flush {
            let written = deflate(&mut compressor, message.as_bytes(), &mut payload, flush);
            payload.truncate(written.bytes_written);
            if flush == MZFlush::Finish {
                compressor.reset();
                payload.push(0);
            } else {
                payload.truncate(payload.len() - 4);
            }
        }
        let (first, second) = payload.split_at(payload.len() / 2);
        let first = frame(if flush.is_some() { 0x41 } else { 0x01 }, first);
        [first, frame(0x89, b"{\""), frame(0x80, second)].concat()
    };
    messages.iter().flat_map(frames).collect()
}

/// [`RESPONSE`], with far more text than an outline may hold.
fn long_response() -> String {
    let (text, items) = ("é\\\"".repeat(outlines::LONGEST / 4), "1,".repeat(99));
    let long = format!(r#""instructions":"{text}","tools":[{items}"{text}"],"output""#);
    RESPONSE.replace("\"output\"", &long)
}

#[test]
fn each_providers_reply_counts_once_and_quoted_usage_not_at_all() {
    for (reply, model, counts) in [
        (ANTHROPIC, "claude", [240, 200, 30, 7]),
        (
            &ANTHROPIC.replace('\n', "\r\n"),
            "claude",
            [240, 200, 30, 7],
        ),
        (&ANTHROPIC.replace('\n', "\r"), "claude", [240, 200, 30, 7]),
        (MESSAGE, "claude", [3, 0, 0, 2]),
        (
            &format!("data: {{\"\n\ndata: {RESPONSE}"),
            "gpt",
            [50, 40, 0, 6],
        ),
        (OPENROUTER, "a/b", [20, 5, 3, 2]),
        (GEMINI, "gemini", [82, 60, 0, 9]),
        (CODE_ASSIST, "gemini", [8, 0, 0, 3]),
        // The replies of count_tokens and countTokens, and an error.
        (r#"{"input_tokens":9}{"totalTokens":9}"#, "", [0; 4]),
        (r#"<p>{"usage":{"input_tokens":9}}"#, "", [0; 4]),
    ] {
        assert_counts(body, reply.as_bytes(), model, counts);
    }
}

#[test]
fn a_cost_counts_once_and_only_if_it_is_reported() {
    let cost = |reply: &str| counted(body(), reply.as_bytes(), 7).cost;
    assert_eq!(cost(&OPENROUTER.repeat(2)), Some(0.25));
    assert_eq!(cost(&OPENROUTER.replace("0.25", "0")), Some(0.0));
    assert_eq!(cost(&OPENROUTER.replace("0.25", "-1")), None);
    assert_eq!(cost(ANTHROPIC), None);
}

#[test]
fn a_reply_of_any_length_counts() {
    let used = counted(body(), long_response().as_bytes(), 1000);
    assert_eq!(used.tokens.total(), 56);
}

#[test]
fn every_response_on_a_socket_counts() {
    let created = r#"{"type":"response.created","response":{"model":"gpt","usage":null},"a":"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}"#;
    for flush in [None, Some(MZFlush::Sync), Some(MZFlush::Finish)] {
        let short = conversation(&[created, RESPONSE, created, RESPONSE], flush);
        assert_counts(socket, &short, "gpt", [100, 80, 0, 12]);
        let long = conversation(&[&long_response(), RESPONSE], flush);
        assert_eq!(counted(socket(), &long, 1000).tokens.total(), 112);
    }
}

#[test]
fn fuzz_a_body_counts_the_same_in_any_pieces() {
    let samples = [
        ANTHROPIC,
        RESPONSE,
        OPENROUTER,
        GEMINI,
        CODE_ASSIST,
        MESSAGE,
    ];
    let words = "{ } [ ] \" \\ \n \r data: \"usage\": 18446744073709551615".split(' ');
    Fuzzer::new(samples, words).bytes(500, |reply| {
        // White space at the start is passed over only if it comes by itself.
        let reply = reply.trim_ascii_start();
        let whole = counted(body(), reply, usize::MAX);
        assert_eq!(counted(body(), reply, 1), whole);
        whole.tokens.total() > 0
    });
}

#[test]
fn fuzz_no_frame_causes_a_panic_or_a_hang() {
    let flushes = [None, Some(MZFlush::Sync), Some(MZFlush::Finish)];
    let samples = flushes.map(|flush| conversation(&[RESPONSE, RESPONSE], flush));
    let words: [&[u8]; 5] = [
        b"\x81\0",
        b"\xc1\x7e",
        b"\x88\x7f",
        b"\xff",
        b"\0\0\xff\xff",
    ];
    Fuzzer::new(samples, words).bytes(500, |frames| {
        counted(socket(), frames, 1);
        counted(socket(), frames, usize::MAX).tokens.total() > 0
    });
}
