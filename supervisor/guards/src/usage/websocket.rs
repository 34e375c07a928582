//! Finds the data of a WebSocket server's messages (RFC 6455), and inflates it (RFC 7692), without
//! holding a frame.

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};

use super::Piece;

// The bits of a frame's first byte.
const FINAL: u8 = 0x80;
const COMPRESSED: u8 = 0x40;
const CONTROL: u8 = 0x08;

/// The sender takes this off the end of each compressed message.
const DEFLATE_TAIL: &[u8] = &[0, 0, 0xff, 0xff];

#[derive(Default)]
pub struct Messages {
    /// As much of the next frame's header as has come.
    header: Vec<u8>,
    /// The present frame's first byte, and how much of its payload is yet to come.
    frame: Option<(u8, u64)>,
    /// Only a message's first frame says so.
    is_compressed: bool,
    /// It outlasts a message, since the next may refer to this one's text.
    inflater: Option<Box<InflateState>>,
}

impl Messages {
    pub fn feed(&mut self, mut bytes: &[u8], take: &mut impl FnMut(Piece)) {
        loop {
            let Some((flags, left)) = self.frame else {
                let Some(byte) = bytes.split_off_first() else {
                    return;
                };
                self.header.push(*byte);
                self.frame = read_header(&self.header).inspect(|_| self.header.clear());
                continue;
            };
            let (payload, rest) = bytes.split_at(left.min(bytes.len() as u64) as usize);
            let (left, is_data) = (left - payload.len() as u64, flags & CONTROL == 0);
            if is_data {
                self.is_compressed |= flags & COMPRESSED != 0;
                self.pass_on(payload, take);
            }
            (bytes, self.frame) = (rest, (left > 0).then_some((flags, left)));
            if left > 0 {
                return;
            }
            if is_data && flags & FINAL != 0 {
                if self.is_compressed {
                    self.pass_on(DEFLATE_TAIL, take);
                }
                self.is_compressed = false;
                take(Piece::End);
            }
        }
    }

    fn pass_on(&mut self, mut payload: &[u8], take: &mut impl FnMut(Piece)) {
        if !self.is_compressed {
            return take(Piece::Data(payload));
        }
        let new = || InflateState::new_boxed(DataFormat::Raw);
        let (inflater, mut text) = (self.inflater.get_or_insert_with(new), [0; 4096]);
        loop {
            let step = inflate(inflater, payload, &mut text, MZFlush::None);
            take(Piece::Data(&text[..step.bytes_written]));
            payload = &payload[step.bytes_consumed..];
            // A sender may end its stream with each message.
            if step.status == Ok(MZStatus::StreamEnd) {
                inflater.reset(DataFormat::Raw);
            } else if step.status.is_err() || step.bytes_consumed + step.bytes_written == 0 {
                return;
            }
        }
    }
}

/// The first byte and the payload's length, once the header is whole. A server masks nothing.
fn read_header(header: &[u8]) -> Option<(u8, u64)> {
    let (&[flags, short], long) = header.split_first_chunk()?;
    let length = match short {
        126 => u16::from_be_bytes(long.try_into().ok()?).into(),
        127 => u64::from_be_bytes(long.try_into().ok()?),
        _ => short.into(),
    };
    Some((flags, length))
}
