//! What `git-receive-pack` says first: its refs, and beside the first of them what it can do.

use std::io::{Cursor, Read};

/// A thin pack has deltas against objects that it does not hold. We would have to take those from
/// the session's repository, which can link to any other that the owner can read.
const NO_THIN: &str = "no-thin";
/// Over HTTP the service's name and a `0000` come first, and then a version may.
const MOST_BEFORE_REFS: usize = 3;

/// A stand-in's offer. Each of `refs` is an id, a space and a name.
pub(super) fn of(
    mut refs: impl Iterator<Item = String>,
    id_length: usize,
    format: &str,
) -> Vec<u8> {
    let none = format!("{} capabilities^{{}}", "0".repeat(id_length));
    let first = refs.next().unwrap_or(none);
    let first =
        format!("{first}\0delete-refs ofs-delta push-options {NO_THIN} object-format={format}");
    let lines = [first].into_iter().chain(refs);
    lines
        .flat_map(|it| line(it.as_bytes()))
        .chain(*b"0000")
        .collect()
}

/// A server's output, changed to tell git that it takes no thin pack. What is no offer stays as it is.
pub fn refusing_thin_packs(mut from: impl Read) -> impl Read {
    let mut start = Vec::new();
    for count in 0..=MOST_BEFORE_REFS {
        let mut read = |length: u16| {
            let mut bytes = Vec::new();
            let _ = (from.by_ref().take(length.into())).read_to_end(&mut bytes);
            bytes
        };
        let digits = read(4);
        let length = match hex::decode(&digits).as_deref() {
            Ok(&[high, low]) => u16::from_be_bytes([high, low]).saturating_sub(4),
            _ => 0,
        };
        let text = read(length);
        if text.contains(&0) && text.len() == usize::from(length) && length < 0xff00 {
            start.extend(line(
                &[text.trim_ascii_end(), b" ", NO_THIN.as_bytes(), b"\n"].concat(),
            ));
            break;
        }
        start.extend([&digits[..], &text].concat());
        // After anything else the server may be waiting for git.
        if !(text.starts_with(b"# ")
            || text.starts_with(b"version ")
            || (count == 1 && digits == b"0000"))
        {
            break;
        }
    }
    Cursor::new(start).chain(from)
}

fn line(text: &[u8]) -> Vec<u8> {
    [format!("{:04x}", text.len() + 4).as_bytes(), text].concat()
}

#[cfg(test)]
mod tests {
    use zapbox_test_support::Fuzzer;

    use super::*;

    fn changed(output: &[u8]) -> Vec<u8> {
        let mut changed = Vec::new();
        refusing_thin_packs(output)
            .read_to_end(&mut changed)
            .unwrap();
        changed
    }

    #[test]
    fn fuzz_only_the_line_of_capabilities_changes() {
        let starts = [
            "",
            "000eversion 1\n",
            "0008# s\n0000",
            "0008# s\n0000000eversion 1\n",
        ];
        let samples = starts.map(|start| format!("{start}000aa b\0c\n0008d e\n0000"));
        for (start, sample) in starts.iter().zip(&samples) {
            let expected = format!("{start}0012a b\0c no-thin\n0008d e\n0000");
            assert_eq!(changed(sample.as_bytes()), expected.as_bytes());
        }
        Fuzzer::new(samples, ["0000", "0001", "ffff", "\0", "\n"]).bytes(2000, |input| {
            let output = changed(input);
            let mark = b" no-thin\n";
            let Some(at) = output.windows(mark.len()).position(|it| it == mark) else {
                assert_eq!(output, input);
                return false;
            };
            assert!(input.contains(&0) && input.ends_with(&output[at + mark.len()..]));
            true
        });
    }
}
