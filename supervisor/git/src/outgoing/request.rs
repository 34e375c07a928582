//! Reads what a client says to `git-receive-pack` (gitprotocol-pack(5)), to its end and no further.
//! Whatever a server might read in another way is refused.

use std::fs::File;
use std::io::{self, BufRead, BufWriter, Seek, Write};
use std::path::Path;

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};

use super::{Update, invalid};
use crate::pack::{DELTA_BY_ID, DELTA_BY_OFFSET};
use crate::refs::as_id;

pub(super) const LARGEST_REQUEST: u64 = 4 << 30;
/// All that stands before the pack.
const LARGEST_HEAD: u64 = 16 << 20;
const MOST_OBJECTS: u32 = 1_000_000;
const MOST_INFLATED: u64 = 16 << 30;
const TOO_LARGE: &str = "it is too large to be checked; push it in parts";

/// A whole request, in a file that has no name. The server is sent this copy and nothing else.
pub struct Request {
    pub(super) file: File,
    pub(super) layout: Layout,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Layout {
    pub updates: Vec<Update>,
    pub options: Vec<String>,
    pub pack_start: u64,
    pub objects: u32,
    pub length: u64,
}

impl Request {
    /// `folder` is out of the session's reach.
    pub fn receive(from: impl BufRead, folder: &Path) -> io::Result<Request> {
        let mut copy = BufWriter::new(tempfile::tempfile_in(folder)?);
        let layout = read(from, &mut copy)?;
        let file = copy.into_inner()?;
        Ok(Request { file, layout })
    }

    /// Its bytes, and their number.
    pub fn into_file(mut self) -> io::Result<(File, u64)> {
        self.file.rewind()?;
        Ok((self.file, self.layout.length))
    }
}

fn read(from: impl BufRead, copy: impl Write) -> io::Result<Layout> {
    let mut input = Input {
        from,
        copy,
        length: 0,
        inflated: 0,
    };
    let (mut layout, mut has_options) = (Layout::default(), false);
    while let Some(line) = input.line()? {
        let (command, capabilities) = match line.split_once('\0') {
            Some(both) if layout.updates.is_empty() => both,
            _ => (&*line, ""),
        };
        has_options |= capabilities.split(' ').any(|it| it == "push-options");
        match line.strip_prefix("shallow ").and_then(as_id) {
            Some(_) => {}
            None if command == "push-cert" => return Err(invalid("it is a signed push")),
            None => (layout.updates).push(update(command).ok_or_else(malformed)?),
        }
    }
    while has_options && let Some(option) = input.line()? {
        layout.options.push(option);
    }
    layout.pack_start = input.length;
    if let Some(update) = layout.updates.iter().find(|it| !it.deletes()) {
        layout.objects = input.pack(update.new.len() / 2)?;
    }
    layout.length = input.length;
    Ok(layout)
}

fn update(command: &str) -> Option<Update> {
    let [old, new, name] = Vec::from_iter(command.split(' '))[..] else {
        return None;
    };
    is_ref_name(name).then_some(Update {
        name: name.to_owned(),
        old: as_id(old).filter(|_| old.len() == new.len())?,
        new: as_id(new)?,
        is_forced: false,
    })
}

pub(super) fn is_ref_name(name: &str) -> bool {
    name.starts_with("refs/")
        && name.len() <= 1024
        && !name.contains(|c: char| c == ' ' || c.is_control())
}

fn malformed() -> io::Error {
    invalid("it is not a request of git's protocol")
}

/// Copies each byte that it takes.
struct Input<R, W> {
    from: R,
    copy: W,
    length: u64,
    inflated: u64,
}

impl<R: BufRead, W: Write> Input<R, W> {
    fn take(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        (self.from.read_exact(&mut bytes)).map_err(|_| invalid("it is cut short"))?;
        self.copy.write_all(&bytes)?;
        self.length += count as u64;
        Ok(bytes)
    }

    /// Four hexadecimal digits give a line's length, with themselves. `0000` ends a list.
    fn line(&mut self) -> io::Result<Option<String>> {
        let length = match hex::decode(self.take(4)?).as_deref() {
            _ if self.length > LARGEST_HEAD => return Err(invalid(TOO_LARGE)),
            Ok([0, 0]) => return Ok(None),
            Ok(&[high, low]) => u16::from_be_bytes([high, low]).checked_sub(4),
            _ => None,
        };
        let mut line = self.take(length.ok_or_else(malformed)?.into())?;
        line.pop_if(|last| *last == b'\n');
        String::from_utf8(line).map(Some).map_err(|_| malformed())
    }

    /// Returns the number of objects. Only their ends are found here (gitformat-pack(5)).
    fn pack(&mut self, id_length: usize) -> io::Result<u32> {
        let [b'P', b'A', b'C', b'K', 0, 0, 0, 2, a, b, c, d] = self.take(12)?[..] else {
            return Err(malformed());
        };
        let objects @ ..=MOST_OBJECTS = u32::from_be_bytes([a, b, c, d]) else {
            return Err(invalid(TOO_LARGE));
        };
        let (mut state, mut output) = (InflateState::new_boxed(DataFormat::Zlib), vec![0; 1 << 16]);
        for _ in 0..objects {
            match self.number()? >> 4 & 7 {
                DELTA_BY_OFFSET => drop(self.number()?),
                DELTA_BY_ID => drop(self.take(id_length)?),
                _ => {}
            }
            state.reset(DataFormat::Zlib);
            while !self.inflate_some(&mut state, &mut output)? {}
        }
        self.take(id_length).map(|_checksum| objects)
    }

    /// Takes a number of variable length, and returns its first byte.
    fn number(&mut self) -> io::Result<u8> {
        let mut bytes = self.take(1)?;
        while bytes.last().is_some_and(|last| last & 0x80 != 0) {
            if bytes.len() == 10 {
                return Err(malformed());
            }
            bytes.extend(self.take(1)?);
        }
        Ok(bytes[0])
    }

    /// Returns whether the object has ended.
    fn inflate_some(&mut self, state: &mut InflateState, output: &mut [u8]) -> io::Result<bool> {
        let step = inflate(state, self.from.fill_buf()?, output, MZFlush::None);
        self.take(step.bytes_consumed)?;
        self.inflated += step.bytes_written as u64;
        match step.status {
            _ if self.length > LARGEST_REQUEST || self.inflated > MOST_INFLATED => {
                Err(invalid(TOO_LARGE))
            }
            Ok(MZStatus::StreamEnd) => Ok(true),
            Ok(MZStatus::Ok) if step.bytes_consumed + step.bytes_written > 0 => Ok(false),
            _ => Err(malformed()),
        }
    }
}

#[cfg(test)]
mod tests {
    use miniz_oxide::deflate::compress_to_vec_zlib;
    use zapbox_test_support::Fuzzer;

    use super::*;

    fn line(text: &str) -> Vec<u8> {
        format!("{:04x}{text}", text.len() + 4).into()
    }

    fn samples() -> [Vec<u8>; 3] {
        let [zero, one] = ["0", "1"].map(|digit| digit.repeat(40));
        let data = compress_to_vec_zlib(&b"text ".repeat(30_000), 6);
        let whole = [
            &line(&format!("shallow {one}\n"))[..],
            &line(&format!("{zero} {one} refs/heads/a\0 push-options")),
            &line(&format!("{one} {zero} refs/heads/b")),
            b"0000000bci.skip0000PACK\0\0\0\x02\0\0\0\x03\xb0\x01",
            &data,
            b"\x61\x81\x01",
            &data,
            &[0x71; 21],
            &data,
            &[0; 20],
        ];
        let deletion = [line(&format!("{one} {zero} refs/tags/v\0")), "0000".into()];
        [whole.concat(), deletion.concat(), "0000".into()]
    }

    #[test]
    fn a_request_is_read_whole_or_not_at_all() {
        for (sample, counts) in samples().iter().zip([(2, 1, 3), (1, 0, 0), (0, 0, 0)]) {
            let it = read(&sample[..], io::sink()).unwrap();
            assert_eq!((it.updates.len(), it.options.len(), it.objects), counts);
            for end in 0..sample.len() {
                assert!(read(&sample[..end], io::sink()).is_err(), "{end}");
            }
        }
    }

    #[test]
    fn what_a_server_might_read_otherwise_is_refused() {
        let [zero, one] = ["0", "1"].map(|digit| digit.repeat(40));
        let deletion = format!("{one} {zero} refs/heads/a");
        for second in [
            format!("{deletion}\0 push-options"),
            format!("{deletion}\n{deletion}"),
            format!("{deletion} b"),
            format!("{one} {zero} HEAD"),
            format!("shallow {one}\0 push-options"),
            "push-cert".into(),
        ] {
            let request = [line(&deletion), line(&second), "00000000".into()].concat();
            assert!(read(&request[..], io::sink()).is_err(), "{second}");
        }
    }

    #[test]
    fn fuzz_the_copy_is_what_was_read_however_it_arrives() {
        let words = ["0000", "0001", "0004", "\0", " ", "\n", "PACK", "ffff"];
        Fuzzer::new(samples(), words).bytes(1000, |input| {
            let (mut rest, mut copy) = (input, Vec::new());
            let Ok(layout) = read(&mut rest, &mut copy) else {
                return false;
            };
            assert_eq!([&copy[..], rest].concat(), input);
            assert_eq!(layout.length, copy.len() as u64);
            let in_pieces = io::BufReader::with_capacity(7, &copy[..]);
            assert_eq!(read(in_pieces, io::sink()).unwrap(), layout);
            true
        });
    }
}
