//! Finds the data of server-sent events, without holding a line.

use super::Piece;

const DATA: &[u8] = b"data:";

#[derive(Default)]
pub struct Events {
    /// The first bytes of the present line, as many as [`DATA`] has.
    start: Vec<u8>,
    is_after_return: bool,
}

impl Events {
    pub fn feed(&mut self, bytes: &[u8], take: &mut impl FnMut(Piece)) {
        for part in bytes.split_inclusive(|byte| b"\r\n".contains(byte)) {
            let is_rest_of_crlf = self.is_after_return && part == b"\n";
            self.is_after_return = part.ends_with(b"\r");
            if is_rest_of_crlf {
                continue;
            }
            let ends_line = self.is_after_return || part.ends_with(b"\n");
            let text = &part[..part.len() - usize::from(ends_line)];
            let (start, rest) = text.split_at(text.len().min(DATA.len() - self.start.len()));
            self.start.extend(start);
            if self.start == DATA {
                take(Piece::Data(rest));
            }
            if ends_line {
                if self.start.is_empty() {
                    take(Piece::End);
                }
                self.start.clear();
            }
        }
    }
}
