//! Which headers are meant for the other end, and which only for the proxy.

use httparse::Header;

const HOP_BY_HOP: [&str; 7] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "upgrade",
];
/// These say where a body ends, so no `Connection` header can have them dropped.
pub const FRAMING: [&str; 2] = ["content-length", "transfer-encoding"];

pub fn values<'a>(headers: &'a [Header], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    headers
        .iter()
        .filter(move |header| header.name.eq_ignore_ascii_case(name))
        .map(|header| header.value.trim_ascii())
}

pub fn connection_names(headers: &[Header], name: &str) -> bool {
    values(headers, "connection")
        .flat_map(|list| list.split(|byte| *byte == b','))
        .any(|token| token.trim_ascii().eq_ignore_ascii_case(name.as_bytes()))
}

/// The lines for the other end, but for those that the caller writes itself.
pub fn end_to_end(headers: &[Header], rewritten: &[&str]) -> Vec<u8> {
    let mut lines = Vec::new();
    for Header { name, value } in headers {
        let is_in = |names: &[&str]| names.iter().any(|it| name.eq_ignore_ascii_case(it));
        let is_ours = is_in(&HOP_BY_HOP) || (connection_names(headers, name) && !is_in(&FRAMING));
        if !is_ours && !is_in(rewritten) {
            push(&mut lines, name, value);
        }
    }
    lines
}

pub fn push(lines: &mut Vec<u8>, name: &str, value: &[u8]) {
    lines.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
}
