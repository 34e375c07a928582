//! Reads an HTTP request from the session, for the proxy and for the git and `gh` relays.
//!
//! hyper parses the head and decodes the body, on the caller's thread and with no runtime. It is fed
//! the bytes and never holds the socket, so a tunnel gets its connection back with nothing read
//! ahead. A connection carries one request, and the caller writes the response.

use std::convert::Infallible;
use std::future::{self, poll_fn};
use std::io::{self, BufRead, Read};
use std::pin::{Pin, pin};
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};

use hyper::body::{Body as _, Buf, Bytes, Incoming};
use hyper::header::{CONTENT_LENGTH, HeaderMap, TRANSFER_ENCODING};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use percent_encoding::percent_encode_byte;
use tokio::io::{AsyncWriteExt, DuplexStream};

/// The most bytes in a request's or a response's line and headers.
const LONGEST_HEAD: u64 = 64 * 1024;
pub const MOST_HEADERS: usize = 256;

pub struct Request {
    pub head: Parts,
    /// Of the body. `None` for a chunked one.
    pub length: Option<u64>,
    /// The head as it arrived.
    text: Vec<u8>,
    parser: Parser,
    body: Incoming,
}

/// A request's body as a stream, with its framing taken off. One that is cut short is an error.
pub struct Body<R> {
    pub length: Option<u64>,
    parser: Parser,
    incoming: Incoming,
    from: R,
    decoded: Bytes,
}

struct Parser {
    /// Our end of what hyper has for a socket. What hyper writes is never read.
    input: DuplexStream,
    /// `None` once it has ended.
    connection: Option<Pin<Box<dyn Future<Output = hyper::Result<()>> + Send>>>,
}

/// Reads the head, and not a byte more.
pub fn read_request(from: &mut impl BufRead) -> io::Result<Request> {
    let text = read_head(from)?;
    let (input, socket) = tokio::io::duplex(usize::MAX);
    let (sender, parsed) = mpsc::channel();
    let hand_over = service_fn(move |request| {
        let _ = sender.send(request);
        future::pending::<Result<hyper::Response<String>, Infallible>>()
    });
    let connection = http1::Builder::new()
        .max_headers(MOST_HEADERS)
        .header_read_timeout(None)
        .serve_connection(TokioIo::new(socket), hand_over);
    let mut parser = Parser {
        input,
        connection: Some(Box::pin(connection)),
    };
    parser.feed(&with_escaped_target(&text))?;
    let request = parsed
        .try_recv()
        .map_err(|_| invalid("the request is empty"))?;
    let (head, body) = request.into_parts();
    let headers = &head.headers;
    // hyper drops a length that repeats or that stands beside a coding. Another reader might not.
    let is_whole = text.iter().filter(|byte| **byte == b'\n').count() == headers.len() + 2;
    let is_plain = match Vec::from_iter(headers.get_all(TRANSFER_ENCODING))[..] {
        [] => true,
        [coding] => {
            coding.as_bytes().eq_ignore_ascii_case(b"chunked")
                && !headers.contains_key(CONTENT_LENGTH)
        }
        _ => false,
    };
    if !(is_whole && is_plain) {
        return Err(invalid("give one Content-Length, or a chunked body"));
    }
    // hyper drops a fragment too, behind which a host's name could go on.
    if (text.iter().take_while(|byte| **byte != b'\n')).any(|byte| *byte == b'#') {
        return Err(invalid("a request's URL has no fragment"));
    }
    let length = body.size_hint().exact();
    Ok(Request {
        head,
        length,
        text,
        parser,
        body,
    })
}

/// curl and Go send these bytes in a URL as they are, and hyper takes them only escaped.
fn with_escaped_target(head: &[u8]) -> Vec<u8> {
    let (line, headers) = head.split_at(head.iter().position(|byte| *byte == b'\n').unwrap_or(0));
    let escaped = line.iter().flat_map(|byte| match byte {
        b'"' | b'<' | b'>' | b'`' => percent_encode_byte(*byte).as_bytes(),
        _ => std::slice::from_ref(byte),
    });
    escaped.chain(headers).copied().collect()
}

/// Lines up to and including the first empty one, and not a byte more.
pub fn read_head(from: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut from, mut head) = (from.take(LONGEST_HEAD), Vec::new());
    loop {
        let start = head.len();
        from.read_until(b'\n', &mut head)?;
        match &head[start..] {
            b"\r\n" | b"\n" => return Ok(head),
            [.., b'\n'] => {}
            _ if from.limit() == 0 => return Err(invalid("the headers are longer than 64 KiB")),
            _ => return Err(invalid("the connection ended before the headers did")),
        }
    }
}

pub fn invalid(why: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.to_string())
}

/// The headers whose names are wanted. No other is passed on.
pub fn only(headers: &HeaderMap, is_wanted: impl Fn(&str) -> bool) -> HeaderMap {
    let wanted = headers.iter().filter(|(name, _)| is_wanted(name.as_str()));
    wanted
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// One chunk of a chunked body. An empty one ends it.
pub fn chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}

impl Request {
    /// A header's name in the case that the client wrote, on which some servers insist.
    pub fn spelling<'a>(&'a self, name: &'a str) -> &'a str {
        let lines = self.text.split(|byte| *byte == b'\n').skip(1);
        let mut names = lines.filter_map(|line| line.split(|byte| *byte == b':').next());
        let given = names.find(|given| given.eq_ignore_ascii_case(name.as_bytes()));
        given.and_then(|it| str::from_utf8(it).ok()).unwrap_or(name)
    }

    pub fn into_text(self) -> Vec<u8> {
        with_escaped_target(&self.text)
    }

    /// `from` is where the head was read.
    pub fn with_body<R>(self, from: R) -> (Parts, Body<R>) {
        let body = Body {
            length: self.length,
            parser: self.parser,
            incoming: self.body,
            from,
            decoded: Bytes::new(),
        };
        (self.head, body)
    }
}

/// Extensions and trailers are dropped, and so may be bytes that follow the body.
impl<R: BufRead> Read for Body<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut is_input_used = false;
        while self.decoded.is_empty() {
            match poll_once(poll_fn(|context| {
                Pin::new(&mut self.incoming).poll_frame(context)
            })) {
                Poll::Ready(None) => return Ok(0),
                Poll::Ready(Some(frame)) => {
                    self.decoded = frame.map_err(invalid)?.into_data().unwrap_or_default();
                    is_input_used = false;
                }
                Poll::Pending if is_input_used => {
                    let bytes = self.from.fill_buf()?;
                    let count @ 1.. = bytes.len() else {
                        return Err(io::ErrorKind::UnexpectedEof.into());
                    };
                    self.parser.feed(bytes)?;
                    self.from.consume(count);
                }
                Poll::Pending => {
                    self.parser.feed(&[])?;
                    is_input_used = true;
                }
            }
        }
        (&mut self.decoded).reader().read(buffer)
    }
}

impl Parser {
    /// Has hyper work, until its input is used up or a piece of the body waits.
    fn feed(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut connection = self.connection.take().ok_or(io::ErrorKind::UnexpectedEof)?;
        // It has room for anything, so this is done at once.
        let _ = poll_once(self.input.write_all(bytes));
        match poll_once(&mut connection) {
            Poll::Ready(ended) => return ended.map_err(invalid),
            Poll::Pending => self.connection = Some(connection),
        }
        Ok(())
    }
}

fn poll_once<F: Future>(future: F) -> Poll<F::Output> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body_of(request: &[u8]) -> io::Result<Vec<u8>> {
        let mut body = Vec::new();
        // In small pieces, as a network may bring it.
        let mut from = io::BufReader::with_capacity(7, request);
        read_request(&mut from)?
            .with_body(from)
            .1
            .read_to_end(&mut body)?;
        Ok(body)
    }

    #[test]
    fn a_chunked_body_arrives_whole_or_as_an_error() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let body: Vec<u8> = (0..rng.usize(..200)).map(|_| rng.u8(..)).collect();
            let mut request = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n".to_vec();
            for chunk in body.chunks(rng.usize(1..40)).chain([&[][..]]) {
                request
                    .extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
            }
            assert_eq!(body_of(&request).unwrap(), body);
            assert!(body_of(&request[..rng.usize(..request.len())]).is_err());
        }
    }

    #[test]
    fn doubtful_framing_and_long_heads_are_refused() {
        let with =
            |headers: &str| body_of(format!("POST / HTTP/1.1\r\n{headers}\r\n\r\nab").as_bytes());
        assert_eq!(with("Content-Length: 1").unwrap(), b"a");
        for headers in [
            "Content-Length: 1\r\nContent-Length: 2",
            "Content-Length: 1\r\nTransfer-Encoding: chunked",
            "Content-Length: -1",
            "Content-Length: 1\r\nContent-Length: 1",
            "Transfer-Encoding: chunked\r\nContent-Length: 1",
            "Transfer-Encoding: gzip",
            &format!("X: {}", "x".repeat(LONGEST_HEAD as usize)),
        ] {
            assert!(with(headers).is_err(), "{headers}");
        }
    }

    #[test]
    fn a_chunk_has_the_size_that_its_digits_say() {
        let head = "POST / HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n";
        let sized = |size: &str| {
            body_of(format!("{head}{size}\r\n0123456789\r\n0\r\nA: b\r\n\r\n").as_bytes())
        };
        assert_eq!(sized("0A;name=x").unwrap(), b"0123456789");
        for size in ["", "9", "b", "+a", "0xa", "a\n", &"1".repeat(100_000)] {
            assert!(sized(size).is_err(), "{size}");
        }
    }
}
