//! Reads objects and checks each against its id, since a session can put anything under any name.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};

use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::invalid;
use super::scratch_git::{Running, ScratchGit};
use crate::byte_reader::Reader;
use crate::refs::as_id;

/// Of a larger object, only this much is kept.
const LARGEST_CONTENT: usize = 16 << 20;
const KIND_OF_ENTRY: u32 = 0o170000;
const SUBMODULE: u32 = 0o160000;

pub(super) struct Objects {
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    _git: Running,
}

pub(super) struct Object {
    pub id: String,
    /// `commit`, `tree`, `blob` or `tag`.
    pub kind: String,
    pub content: Vec<u8>,
}

impl Objects {
    pub fn open(git: &ScratchGit) -> io::Result<Objects> {
        let mut git = git.start(&["cat-file", "--batch"], Stdio::piped())?;
        let streams = git.child.stdin.take().zip(git.child.stdout.take());
        let (requests, replies) = streams.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Objects {
            requests,
            replies: BufReader::new(replies),
            _git: git,
        })
    }

    /// `name` is an id or `COMMIT:PATH`, on one line. `None` if there is no such object.
    pub fn read(&mut self, name: &str) -> io::Result<Option<Object>> {
        let damaged = || invalid("an object of the repository is damaged");
        self.requests.write_all(format!("{name}\n").as_bytes())?;
        let mut line = String::new();
        self.replies.read_line(&mut line)?;
        if line.ends_with(" missing\n") {
            return Ok(None);
        }
        let [id, kind, size] = Vec::from_iter(line.split_whitespace())[..] else {
            return Err(damaged());
        };
        let header = format!("{kind} {size}\0");
        let content = (&mut self.replies).take(size.parse().map_err(|_| damaged())?);
        let (hash, content) = match id.len() {
            64 => hash_and_keep(Sha256::new_with_prefix(header), content)?,
            _ => hash_and_keep(Sha1::new_with_prefix(header), content)?,
        };
        self.replies.read_exact(&mut [0])?;
        let (id, kind) = (id.to_owned(), kind.to_owned());
        let object = (hash == id).then_some(Object { id, kind, content });
        object.map(Some).ok_or_else(damaged)
    }
}

fn hash_and_keep(mut hash: impl Digest, mut from: impl BufRead) -> io::Result<(String, Vec<u8>)> {
    let mut kept = Vec::new();
    while let piece @ [_, ..] = from.fill_buf()? {
        let length = piece.len();
        hash.update(piece);
        kept.extend(&piece[..length.min(LARGEST_CONTENT - kept.len())]);
        from.consume(length);
    }
    Ok((hex::encode(hash.finalize()), kept))
}

impl Object {
    /// A commit's tree, or what a tag names.
    pub fn target(&self) -> Option<String> {
        let line = self.lines().next()?;
        id_after("tree ", line).or_else(|| id_after("object ", line))
    }

    /// As for git, only the lines right after the tree's count.
    pub fn parents(&self) -> Vec<String> {
        let lines = self.lines().skip(1).take_while(|_| self.kind == "commit");
        Vec::from_iter(lines.map_while(|line| id_after("parent ", line)))
    }

    pub fn subject(&self) -> &[u8] {
        let mut message = self.lines().skip_while(|line| !line.is_empty());
        message.find(|line| !line.is_empty()).unwrap_or_default()
    }

    /// A tree's names and ids, without its submodules, whose commits a push does not send.
    pub fn entries(&self) -> Vec<(&[u8], String)> {
        let mut tree = Reader(&self.content);
        let entries = std::iter::from_fn(|| {
            let mut fields = tree.text()?.splitn(2, |byte| *byte == b' ');
            let mode = u32::from_str_radix(str::from_utf8(fields.next()?).ok()?, 8).ok()?;
            let entry = (fields.next()?, hex::encode(tree.take(self.id.len() / 2)?));
            Some((mode & KIND_OF_ENTRY != SUBMODULE).then_some(entry))
        });
        entries.flatten().collect()
    }

    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.content.split(|byte| *byte == b'\n')
    }
}

fn id_after(label: &str, line: &[u8]) -> Option<String> {
    as_id(str::from_utf8(line).ok()?.strip_prefix(label)?)
}

#[cfg(test)]
mod tests {
    use zapbox_test_support::Fuzzer;

    use super::*;

    fn commit(content: &[u8]) -> Object {
        Object {
            id: "0".repeat(40),
            kind: "commit".into(),
            content: content.into(),
        }
    }

    #[test]
    fn fuzz_an_object_names_only_ids_that_it_holds() {
        let [a, b, c] = ["a", "b", "c"].map(|digit| digit.repeat(40));
        let text = format!("tree {a}\nparent {b}\nauthor x\nparent {c}\n\n\nOne\nTwo");
        let sample = commit(text.as_bytes());
        assert_eq!((sample.target(), sample.parents()), (Some(a), vec![b]));
        assert_eq!(sample.subject(), b"One");
        let tree = [&b"100644 a b\0"[..], &[1; 20], b"160000 sub\0", &[2; 20]].concat();
        assert_eq!(commit(&tree).entries(), [(&b"a b"[..], "01".repeat(20))]);
        Fuzzer::new([text.into_bytes(), tree], ["\n", "\0", " ", "parent "]).bytes(2000, |input| {
            let (object, text) = (commit(input), String::from_utf8_lossy(input).to_lowercase());
            let ids = Vec::from_iter(object.target().into_iter().chain(object.parents()));
            assert!(ids.iter().all(|id| text.contains(id)) && !object.subject().contains(&b'\n'));
            let entries = object.entries();
            assert!(entries.iter().all(|it| hex::encode(input).contains(&it.1)));
            ids.len() + entries.len() > 0
        });
    }
}
