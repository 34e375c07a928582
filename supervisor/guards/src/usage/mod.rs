//! Counts the tokens that a model's replies report. It only reads them, and waits for nothing.
//!
//! A reply passes through [`events`] or [`websocket`] for its framing, [`outlines`] for its JSON, and
//! [`report`] for what a provider's fields mean.

mod events;
mod outlines;
mod report;
#[cfg(test)]
mod tests;
mod websocket;

use zapbox_gate::GateHandle;
use zapbox_store::Used;

use events::Events;
use outlines::Outlines;
use report::Tally;
use websocket::Messages;

/// Reads one reply. Each count is recorded as soon as it has been read, so a reply that is broken off
/// counts as far as it came.
pub struct Meter {
    gate: GateHandle,
    reader: Reader,
}

impl Meter {
    /// For a body of JSON or of server-sent events, already decompressed.
    pub fn for_body(gate: GateHandle) -> Meter {
        let reader = Reader::new(Framing::Unknown);
        Meter { gate, reader }
    }

    /// For all that the server sends after its `101`.
    pub fn for_websocket(gate: GateHandle) -> Meter {
        let reader = Reader::new(Framing::WebSocket(Messages::default()));
        Meter { gate, reader }
    }

    /// Whether the session is past `--max-tokens`.
    pub fn is_exceeded(&self) -> bool {
        self.gate.is_out_of_tokens()
    }

    /// Takes the next piece, of any length.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.reader.feed(bytes, &mut |used| self.gate.count(used));
    }
}

enum Framing {
    /// Only white space has come.
    Unknown,
    Json,
    Events(Events),
    WebSocket(Messages),
}

/// What a framing finds in a reply.
enum Piece<'a> {
    Data(&'a [u8]),
    /// The end of an event or of a message.
    End,
}

struct Reader {
    framing: Framing,
    outlines: Outlines,
    tally: Tally,
}

impl Reader {
    fn new(framing: Framing) -> Reader {
        Reader {
            framing,
            outlines: Outlines::default(),
            tally: Tally::default(),
        }
    }

    fn feed(&mut self, bytes: &[u8], count: &mut impl FnMut(Used)) {
        // The body decides, since some servers name no content type.
        if let Framing::Unknown = self.framing {
            match bytes.trim_ascii_start().first() {
                None => return,
                Some(b'{' | b'[') => self.framing = Framing::Json,
                Some(_) => self.framing = Framing::Events(Events::default()),
            }
        }
        // A socket carries many responses, and each reports its usage in one message.
        let has_many = matches!(self.framing, Framing::WebSocket(_));
        let mut take = |piece: Piece| match piece {
            Piece::Data(data) => self.outlines.feed(data, &mut |outline| {
                self.tally.increase(outline).map(&mut *count);
            }),
            Piece::End => {
                self.outlines = Outlines::default();
                if has_many {
                    self.tally = Tally::default();
                }
            }
        };
        match &mut self.framing {
            Framing::Unknown | Framing::Json => take(Piece::Data(bytes)),
            Framing::Events(events) => events.feed(bytes, &mut take),
            Framing::WebSocket(messages) => messages.feed(bytes, &mut take),
        }
    }
}
