//! Reads an HTTP request from the session, for the proxy and for the git and `gh` relays.
//!
//! hyper parses the head and decodes the body, on the caller's thread and with no runtime. It is fed
//! the bytes and never holds the socket, so a tunnel gets its connection back with nothing read
//! ahead. A connection carries one request, and the caller writes the response.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::future;
use std::io::{self, BufRead, Read};
use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Waker};

use hyper::body::{Body as _, Buf, Bytes, Incoming};
use hyper::header::{CONTENT_LENGTH, HeaderMap, TRANSFER_ENCODING};
use hyper::rt::ReadBufCursor;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response, Uri, Version};
use percent_encoding::percent_encode_byte;
use zapbox_gate::lock;

/// The most bytes in a request's or a response's line and headers.
const LONGEST_HEAD: u64 = 64 * 1024;
pub const MOST_HEADERS: usize = 256;

pub struct Head {
    pub method: Method,
    pub uri: Uri,
    pub version: Version,
    pub headers: HeaderMap,
    /// As it arrived.
    text: Vec<u8>,
}

/// Takes the framing off a request's body. One that is cut short is an error.
pub struct Decoder {
    /// `None` for a chunked body.
    pub length: Option<u64>,
    parser: Parser,
    incoming: Incoming,
}

/// A request's body, as a stream.
pub struct Body<R> {
    pub decoder: Decoder,
    from: R,
    decoded: Bytes,
}

struct Parser {
    input: Input,
    /// `None` once it has ended.
    connection: Option<Pin<Box<dyn Future<Output = hyper::Result<()>> + Send>>>,
}

/// What hyper has for a socket. What it writes is dropped.
#[derive(Clone)]
struct Input(Arc<Mutex<VecDeque<u8>>>);

/// Reads the head, and not a byte more.
pub fn read_request(from: &mut impl BufRead) -> io::Result<(Head, Decoder)> {
    let text = read_head(from)?;
    let input = Input(Arc::new(Mutex::new(with_escaped_target(&text))));
    let (sender, parsed) = mpsc::channel();
    let hand_over = service_fn(move |request| {
        let _ = sender.send(request);
        future::pending::<Result<Response<String>, Infallible>>()
    });
    let connection = http1::Builder::new()
        .max_headers(MOST_HEADERS)
        .header_read_timeout(None)
        .serve_connection(input.clone(), hand_over);
    let mut parser = Parser {
        input,
        connection: Some(Box::pin(connection)),
    };
    parser.advance()?;
    let request = parsed
        .try_recv()
        .map_err(|_| invalid("the request is empty"))?;
    let (parts, incoming) = request.into_parts();
    let headers = parts.headers;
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
    let head = Head {
        method: parts.method,
        uri: parts.uri,
        version: parts.version,
        headers,
        text,
    };
    let length = incoming.size_hint().exact();
    Ok((
        head,
        Decoder {
            length,
            parser,
            incoming,
        },
    ))
}

/// curl and Go send these bytes in a URL as they are, and hyper takes them only escaped.
fn with_escaped_target(head: &[u8]) -> VecDeque<u8> {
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

impl Head {
    /// The headers with these names. No other is passed on.
    pub fn only(&self, names: &[&str]) -> HeaderMap {
        (self.headers.iter())
            .filter(|(name, _)| names.contains(&name.as_str()))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }

    /// A header's name in the case that the client wrote, on which some servers insist.
    pub fn spelling<'a>(&'a self, name: &'a str) -> &'a str {
        let lines = self.text.split(|byte| *byte == b'\n').skip(1);
        let mut names = lines.filter_map(|line| line.split(|byte| *byte == b':').next());
        let given = names.find(|given| given.eq_ignore_ascii_case(name.as_bytes()));
        given.and_then(|it| str::from_utf8(it).ok()).unwrap_or(name)
    }
}

impl Decoder {
    /// The next piece of the body, which is not empty, or `None` at its end. Extensions and
    /// trailers are dropped, and so may be bytes that follow the body.
    pub fn next(&mut self, from: &mut impl BufRead) -> io::Result<Option<Bytes>> {
        let mut is_input_used = false;
        loop {
            match Pin::new(&mut self.incoming).poll_frame(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(None) => return Ok(None),
                Poll::Ready(Some(frame)) => match frame.map_err(invalid)?.into_data() {
                    Ok(piece) if !piece.is_empty() => return Ok(Some(piece)),
                    _ => is_input_used = false,
                },
                Poll::Pending => {
                    if is_input_used {
                        let count = match from.fill_buf()? {
                            [] => return Err(io::ErrorKind::UnexpectedEof.into()),
                            bytes => {
                                lock(&self.parser.input.0).extend(bytes);
                                bytes.len()
                            }
                        };
                        from.consume(count);
                    }
                    self.parser.advance()?;
                    is_input_used = true;
                }
            }
        }
    }

    pub fn reading<R>(self, from: R) -> Body<R> {
        Body {
            decoder: self,
            from,
            decoded: Bytes::new(),
        }
    }
}

impl<R: BufRead> Read for Body<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.decoded.is_empty() {
            self.decoded = self.decoder.next(&mut self.from)?.unwrap_or_default();
        }
        (&mut self.decoded).reader().read(buffer)
    }
}

impl Parser {
    /// Has hyper work on its input, until that is used up or a piece of the body waits.
    fn advance(&mut self) -> io::Result<()> {
        let mut connection = self.connection.take().ok_or(io::ErrorKind::UnexpectedEof)?;
        match connection
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            Poll::Ready(ended) => return ended.map_err(invalid),
            Poll::Pending => self.connection = Some(connection),
        }
        Ok(())
    }
}

impl hyper::rt::Read for Input {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context,
        mut to: ReadBufCursor,
    ) -> Poll<io::Result<()>> {
        let mut bytes = lock(&self.0);
        if bytes.is_empty() {
            return Poll::Pending;
        }
        let count = to.remaining().min(bytes.len());
        to.put_slice(&bytes.make_contiguous()[..count]);
        bytes.drain(..count);
        Poll::Ready(Ok(()))
    }
}

impl hyper::rt::Write for Input {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body_of(request: &[u8]) -> io::Result<Vec<u8>> {
        let mut body = Vec::new();
        // In small pieces, as a network may bring it.
        let mut from = io::BufReader::with_capacity(7, request);
        read_request(&mut from)?
            .1
            .reading(from)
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
