//! JSON-RPC, one frame to a line.
//!
//! Frames are read as plain JSON: the protocol's own crate would turn on serde_json's
//! `preserve_order` for all of zapbox, and we read only a few fields, of any version.

use std::mem;

use serde_json::{Value, json};

/// In bytes. A longer frame is passed over.
pub const LARGEST_FRAME: usize = 8 << 20;

const METHOD_NOT_FOUND: i64 = -32601;
const LOGIN_REQUIRED: i64 = -32000;

#[derive(Debug, PartialEq)]
pub enum Frame {
    Reply {
        id: u64,
        result: Result<Value, RpcError>,
    },
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
}

/// The error in an agent's reply. Its words are the agent's.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    code: Option<i64>,
    message: String,
}

impl RpcError {
    fn read(error: &Value) -> RpcError {
        let data = &error["data"];
        let parts = [&error["message"], data, &data["details"], &data["message"]];
        let mut parts = Vec::from_iter(parts.into_iter().filter_map(Value::as_str));
        parts.dedup();
        RpcError {
            code: error["code"].as_i64(),
            message: match parts[..] {
                [] => error.to_string(),
                _ => parts.join(": "),
            },
        }
    }

    pub fn wants_login(&self) -> bool {
        self.code == Some(LOGIN_REQUIRED)
    }

    pub fn is_unknown_method(&self) -> bool {
        self.code == Some(METHOD_NOT_FOUND)
    }
}

impl Frame {
    /// `None` if the line is no frame, or answers nothing that we could have asked.
    pub fn parse(line: &[u8]) -> Option<Frame> {
        let Ok(Value::Object(mut frame)) = serde_json::from_slice(line) else {
            return None;
        };
        let mut take = |key| frame.remove(key).unwrap_or_default();
        let (id, params) = (take("id"), take("params"));
        Some(match take("method") {
            Value::String(method) if id.is_null() => Frame::Notification { method, params },
            Value::String(method) => Frame::Request { id, method, params },
            _ => Frame::Reply {
                id: id.as_u64()?,
                result: match take("error") {
                    Value::Null => Ok(take("result")),
                    error => Err(RpcError::read(&error)),
                },
            },
        })
    }
}

/// A method of the agent's, with its parameters.
pub struct Call {
    pub(super) method: &'static str,
    pub(super) params: Value,
}

impl Call {
    pub fn request(self, id: u64) -> Value {
        let mut frame = self.notification();
        frame["id"] = id.into();
        frame
    }

    pub fn notification(self) -> Value {
        let mut frame = json!({"jsonrpc": "2.0", "method": self.method});
        frame["params"] = self.params;
        frame
    }
}

/// The reply to a request that we do not offer.
pub fn unknown_method(id: &Value) -> Value {
    let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
    json!({"jsonrpc": "2.0", "id": id, "error": error})
}

/// Cuts a stream into lines, and holds no more of one than a frame may have.
#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
    is_skipping: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    Whole(Vec<u8>),
    /// The start of a line that is longer than [`LARGEST_FRAME`].
    Overlong(Vec<u8>),
}

impl Lines {
    /// The lines that `bytes` completes, without the blank ones.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Line> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if !self.is_skipping {
                self.partial.extend(piece);
            }
            if self.partial.len() > LARGEST_FRAME {
                self.is_skipping = true;
                lines.push(Line::Overlong(mem::take(&mut self.partial)));
            }
            if piece.ends_with(b"\n") {
                self.is_skipping = false;
                let line = mem::take(&mut self.partial);
                if !line.trim_ascii().is_empty() {
                    lines.push(Line::Whole(line));
                }
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use zapbox_test_support::Fuzzer;

    use super::*;
    use crate::acp::{Choices, ToolCalls, Update};

    #[test]
    fn lines_are_the_same_however_the_stream_is_cut() {
        let stream = b"{\"a\":1}\r\n\n  \n{\"b\":\"\xc3\xa9\"}\nunfinished";
        let whole = Lines::default().feed(stream);
        assert_eq!(whole.len(), 2);
        for size in 1..stream.len() {
            let mut lines = Lines::default();
            let cut = Vec::from_iter(stream.chunks(size).flat_map(|chunk| lines.feed(chunk)));
            assert_eq!(cut, whole);
        }
    }

    #[test]
    fn an_overlong_line_is_reported_once_and_the_next_is_whole() {
        let (mut lines, chunk) = (Lines::default(), vec![b'x'; 1 << 20]);
        let overlong = (0..24).flat_map(|_| lines.feed(&chunk));
        assert!(matches!(Vec::from_iter(overlong)[..], [Line::Overlong(_)]));
        assert!(lines.partial.is_empty());
        assert_eq!(lines.feed(b"x\n{}\n"), [Line::Whole(b"{}\n".into())]);
    }

    #[test]
    fn a_request_with_the_id_of_one_of_ours_is_no_reply() {
        let request = Frame::parse(br#"{"id":0,"method":"fs/read_text_file"}"#);
        assert!(matches!(request, Some(Frame::Request { .. })));
        let reply = Frame::parse(br#"{"id":0,"result":null}"#);
        assert!(matches!(
            reply,
            Some(Frame::Reply {
                id: 0,
                result: Ok(_)
            })
        ));
        for odd in ["[]", "3", "starting up", r#"{"id":"a","result":1}"#] {
            assert_eq!(Frame::parse(odd.as_bytes()), None);
        }
    }

    #[test]
    fn fuzz_a_refusal_never_picks_an_option_that_allows() {
        let samples = [
            r#"{"id":1,"method":"m","params":{"toolCall":{"toolCallId":"a","content":[{"type":"diff","path":"b","newText":"c"}]},"options":[{"kind":"allow_once","optionId":"y"},{"kind":"reject_once","optionId":"n"}]}}"#,
            r#"{"method":"m","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"a"}}}}"#,
            r#"{"id":2,"error":{"code":-32000,"message":"a","data":{"details":"b"}}}"#,
        ];
        let words = r#"[]|{}|[|null|-1|1e99|"|,|\ud800|"id":"a",|"params":3,|"toolCall":[],|"options":{},|"content":"a",|"update":1,"#;
        let mut calls = ToolCalls::default();
        Fuzzer::new(samples, words.split('|')).bytes(5000, |line| {
            match Frame::parse(line) {
                Some(Frame::Request { id, params, .. }) => {
                    calls.merge(&params["toolCall"], line.len()).edits().count();
                    let refusal = Choices::read(id.clone(), &params).answer(false);
                    assert_eq!(refusal["id"], id);
                    let picked = &refusal["result"]["outcome"]["optionId"];
                    let mut options = params["options"].as_array().into_iter().flatten();
                    let refuses = |option: &Value| {
                        option["kind"]
                            .as_str()
                            .is_some_and(|kind| kind.starts_with("reject"))
                    };
                    assert!(
                        picked.is_null()
                            || options.any(|it| it["optionId"] == *picked && refuses(it))
                    );
                }
                Some(Frame::Notification { params, .. }) => return Update::read(&params).is_some(),
                other => return other.is_some(),
            }
            true
        });
    }

    #[test]
    fn a_fault_has_its_details() {
        let error =
            json!({"code": -32603, "message": "Internal error", "data": {"details": "no quota"}});
        assert_eq!(
            RpcError::read(&error).to_string(),
            "Internal error: no quota"
        );
        assert!(RpcError::read(&json!({"code": -32000})).wants_login());
    }
}
