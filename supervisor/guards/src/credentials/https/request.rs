//! One plain HTTP request from the session, and the answer to it. A connection carries only one.

use std::io::{self, BufRead, Read, Write};

use reqwest::header::{CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue, TRANSFER_ENCODING};
use reqwest::{Method, StatusCode};

const LONGEST_HEAD: u64 = 32 << 10;
const MOST_HEADERS: usize = 64;
const LONGEST_CHUNK_LINE: u64 = 256;

pub(in crate::credentials) struct Head {
    pub method: Method,
    pub target: String,
    pub headers: HeaderMap,
}

/// The bytes of a request's body, without their framing. One that is cut short is an error.
pub(in crate::credentials) struct Body<R> {
    from: R,
    /// Of the whole body, or of this chunk.
    left: u64,
    more_chunks: bool,
    /// If the request has stated it.
    pub length: Option<u64>,
}

pub(in crate::credentials) fn read<R: BufRead>(mut from: R) -> io::Result<(Head, Body<R>)> {
    let mut text = Vec::new();
    let mut limited = from.by_ref().take(LONGEST_HEAD);
    while !text.ends_with(b"\r\n\r\n") {
        if limited.read_until(b'\n', &mut text)? == 0 {
            return Err(malformed());
        }
    }
    let head = parse(&text).ok_or_else(malformed)?;
    let values = |name| head.headers.get_all(name).iter().collect::<Vec<_>>();
    let length = match (&values(CONTENT_LENGTH)[..], &values(TRANSFER_ENCODING)[..]) {
        ([], []) => Some(0),
        ([length], []) => {
            let number = length.to_str().ok().and_then(|text| text.parse().ok());
            Some(number.ok_or_else(malformed)?)
        }
        ([], [coding]) if *coding == "chunked" => None,
        _ => return Err(malformed()),
    };
    let body = Body {
        from,
        left: length.unwrap_or(0),
        more_chunks: length.is_none(),
        length,
    };
    Ok((head, body))
}

fn parse(text: &[u8]) -> Option<Head> {
    let mut fields = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut request = httparse::Request::new(&mut fields);
    request.parse(text).ok()?.is_complete().then_some(())?;
    let headers = request.headers.iter().map(|field| {
        let name = HeaderName::from_bytes(field.name.as_bytes()).ok()?;
        Some((name, HeaderValue::from_bytes(field.value).ok()?))
    });
    Some(Head {
        method: request.method?.parse().ok()?,
        target: request.path?.to_owned(),
        headers: headers.collect::<Option<_>>()?,
    })
}

impl Head {
    /// The headers with these names. No other is passed on.
    pub fn only(&self, names: &[&str]) -> HeaderMap {
        let kept = self.headers.iter();
        kept.filter(|(name, _)| names.contains(&name.as_str()))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }
}

impl<R: BufRead> Body<R> {
    fn line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        let mut limited = self.from.by_ref().take(LONGEST_CHUNK_LINE);
        limited.read_until(b'\n', &mut line)?;
        Ok(line)
    }

    fn end_chunk(&mut self) -> io::Result<()> {
        (self.line()? == b"\r\n")
            .then_some(())
            .ok_or_else(malformed)
    }
}

impl<R: BufRead> Read for Body<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 && self.more_chunks {
            let Ok(httparse::Status::Complete((_, size))) =
                httparse::parse_chunk_size(&self.line()?)
            else {
                return Err(malformed());
            };
            (self.left, self.more_chunks) = (size, size > 0);
            if size == 0 {
                self.end_chunk()?;
            }
        }
        if self.left == 0 || buffer.is_empty() {
            return Ok(0);
        }
        let count = self.from.by_ref().take(self.left).read(buffer)?;
        if count == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.left -= count as u64;
        if self.left == 0 && self.more_chunks {
            self.end_chunk()?;
        }
        Ok(count)
    }
}

/// Passes `body` on as it comes. In chunks, so that the client notices one that is cut short.
pub(in crate::credentials) fn answer(
    to: &mut impl Write,
    status: StatusCode,
    headers: &HeaderMap,
    mut body: impl Read,
) -> io::Result<()> {
    let mut head = format!("HTTP/1.1 {status}\r\nconnection: close\r\n").into_bytes();
    for (name, value) in headers {
        head.extend([name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"transfer-encoding: chunked\r\n\r\n");
    to.write_all(&head)?;
    let mut buffer = vec![0; 64 << 10];
    loop {
        let count = body.read(&mut buffer)?;
        let size = format!("{count:x}\r\n");
        to.write_all(&[size.as_bytes(), &buffer[..count], b"\r\n"].concat())?;
        if count == 0 {
            return Ok(());
        }
    }
}

/// An answer of the relay's own.
pub(in crate::credentials) fn refuse(
    to: &mut impl Write,
    kind: &'static str,
    text: &str,
) -> io::Result<()> {
    let headers = HeaderMap::from_iter([(
        reqwest::header::CONTENT_TYPE,
        HeaderValue::from_static(kind),
    )]);
    answer(to, StatusCode::FORBIDDEN, &headers, text.as_bytes())
}

fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "malformed HTTP request")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body_of(request: &[u8]) -> io::Result<Vec<u8>> {
        let mut body = Vec::new();
        read(request)?.1.read_to_end(&mut body)?;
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
            "Transfer-Encoding: gzip",
            &format!("X: {}", "x".repeat(LONGEST_HEAD as usize)),
        ] {
            assert!(with(headers).is_err(), "{headers}");
        }
    }
}
