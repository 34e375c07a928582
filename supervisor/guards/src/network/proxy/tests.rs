use std::io::Read;
use std::net::{Ipv6Addr, TcpListener};

use zapbox_test_support::Fuzzer;

use super::plain::{failure, read_response};
use super::request::{Plain, ProxyRequest};
use super::{dial, socks};
use crate::http::MOST_HEADERS;
use crate::network::Target;

/// Whether it is an upgrade, and its length unless it is chunked.
fn framing(plain: &Plain) -> (bool, Option<u64>) {
    (plain.is_upgrade, plain.request.length)
}

fn target(authority: &str) -> Target {
    Target::parse(authority, None).unwrap()
}

fn fuzzer(samples: impl IntoIterator<Item: AsRef<[u8]>>) -> Fuzzer {
    let words = "\r\n|\r|\n|\0|\t| |:|/|@|[|]|#|?|%|,|;|+|-|.|0|1|9|a|F|0x|::ffff:|:80|\x01|\x03|\x04|\x05|\x7f|\
        Content-Length: 1\r\n|Transfer-Encoding: chunked\r\n|Connection: |Upgrade|Host";
    Fuzzer::new(samples, words.split('|'))
}

#[test]
fn a_request_is_written_afresh_for_the_host_in_its_url() {
    let given = "POST http://Site.Example.:81?q HTTP/1.1\r\nHost: other.example\r\n\
        Proxy-Authorization: x\r\nConnection: X-Hop, content-length\r\nX-Hop: 1\r\n\
        Accept: */*\r\ncontent-length: 02\r\n\r\nhi";
    let mut rest = given.as_bytes();
    let request = ProxyRequest::read(&mut rest).unwrap();
    assert_eq!(request.target, target("site.example:81"));
    assert_eq!(
        str::from_utf8(&request.plain.unwrap().head("", "")).unwrap(),
        "POST /?q HTTP/1.1\r\nHost: site.example:81\r\nAccept: */*\r\n\
         Content-Length: 2\r\nConnection: close\r\n\r\n"
    );
    assert_eq!(rest, b"hi");
}

#[test]
fn a_request_that_could_be_read_in_two_ways_is_refused() {
    let read = |line: &str, headers: &str| {
        ProxyRequest::read(&mut format!("{line} HTTP/1.1\r\n{headers}\r\n").as_bytes())
    };
    for line in [
        "GET /",
        "GET https://a.example/",
        "GET http://a.example@b.example/",
        "GET http://a.example:80@b.example/",
        "GET http://a.example#.b.example/",
        "GET http://a.example\\.b.example/",
        "GET http://[a.example]/",
        "GET http://2001:db8::1/",
        "TRACE http://a.example/",
        "CONNECT a.example",
        "CONNECT a.example:0",
        "CONNECT a.example:+1",
        "CONNECT a.example:65536",
        "CONNECT a.example\0.b.example:1",
    ] {
        assert!(read(line, "").is_err(), "{line}");
    }
    for headers in [
        "Content-Length: 1\r\nContent-Length: 2\r\n",
        "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n",
        "Content-Length: +1\r\n",
        "Content-Length : 1\r\n",
        "Transfer-Encoding: gzip, chunked\r\n",
        "A: b\r\n c\r\n",
        &"A: b\r\n".repeat(257),
    ] {
        assert!(read("PUT http://a.example/", headers).is_err(), "{headers}");
    }
    let control = read(
        "PUT http://[2001:db8::1]/",
        "Transfer-Encoding: Chunked\r\n",
    )
    .unwrap();
    assert_eq!(control.target, target("[2001:db8::1]:80"));
    assert_eq!(framing(&control.plain.unwrap()), (false, None));
}

#[test]
fn endless_input_is_cut_off() {
    let endless = || std::io::BufReader::new(std::io::repeat(b'1'));
    let error = ProxyRequest::read(&mut endless()).err().unwrap();
    assert!(error.to_string().contains("64 KiB"));
    assert!(read_response(&mut endless()).is_err());
}

#[test]
fn fuzz_an_upstream_proxy_reads_the_request_that_was_judged() {
    let samples = [
        "PUT http://a.example:81/b?c HTTP/1.1\r\nHost: d\r\nContent-Length: 12\r\n\r\n",
        "POST http://203.0.113.10 HTTP/1.1\r\nTransfer-Encoding: chunked\r\nTE: x\r\n\r\n",
        "GET ws://[2001:db8::1]/ HTTP/1.1\r\nConnection: a, Upgrade\r\nUpgrade: websocket\r\n\r\n",
        "CONNECT a.example:443 HTTP/1.1\r\nProxy-Authorization: Basic YTpi\r\n\r\n",
    ];
    fuzzer(samples).bytes(5000, |mut bytes| {
        let Ok(request) = ProxyRequest::read(&mut bytes) else {
            return false;
        };
        assert_eq!(target(&request.target.to_string()), request.target);
        if let Some(plain) = request.plain {
            let sent = plain.head(&format!("http://{}", request.target.authority(80)), "");
            // Our own headers may take a request at the limit beyond it.
            if sent.split(|byte| *byte == b'\n').count() < MOST_HEADERS {
                let mut rest = &sent[..];
                let again = ProxyRequest::read(&mut rest).unwrap();
                assert_eq!((again.target, again.password), (request.target, None));
                assert_eq!(framing(&again.plain.unwrap()), framing(&plain));
                assert!(rest.is_empty());
            }
        }
        true
    });
}

#[test]
fn fuzz_a_response_that_is_passed_on_keeps_its_status_and_ends_once() {
    let sample = "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nContent-Length: 1\r\n\r\n";
    fuzzer([sample]).bytes(5000, |mut bytes| {
        let response = read_response(&mut bytes).inspect(|(status, head)| {
            let mut rest = &head[..];
            if head.split(|byte| *byte == b'\n').count() < MOST_HEADERS {
                assert_eq!(read_response(&mut rest).unwrap().0, *status);
                assert!(rest.is_empty());
            }
        });
        response.is_ok()
    });
}

#[test]
fn fuzz_an_upstream_socks_proxy_reads_the_target_that_was_judged() {
    let by_name = b"\x05\x01\x00\x05\x01\x00\x03\x09a.example\x01\xbb".to_vec();
    let by_ipv4 = b"\x05\x01\x00\x05\x01\x00\x01\xcb\x00\x71\x0a\x01\xbb".to_vec();
    let by_ipv6 = [
        &by_name[..6],
        &[4],
        &Ipv6Addr::LOCALHOST.octets(),
        &[1, 187],
    ]
    .concat();
    let with_login = [b"\x05\x02\x00\x02\x01\x01a\x01b", &by_name[3..]].concat();
    let read = |mut bytes: &[u8], needs_login| {
        socks::read_request(&mut bytes, Vec::new(), needs_login).map(|request| request.target)
    };
    let samples = [by_name, by_ipv4, by_ipv6, with_login];
    let meant = [
        "a.example:443",
        "203.0.113.10:443",
        "[::1]:443",
        "a.example:443",
    ];
    for (place, sample) in samples.iter().enumerate() {
        assert_eq!(read(sample, place == 3).unwrap(), target(meant[place]));
    }
    fuzzer(samples).bytes(15_000, |bytes| {
        let judged = read(bytes, true).or(read(bytes, false)).inspect(|judged| {
            let (connected, mut sent) = (socks::reply(200), Vec::new());
            let mut answers = [5, 0].chain(&connected[..]);
            socks::connect(&mut answers, &mut sent, judged, None).unwrap();
            assert_eq!(read(&sent, false).unwrap(), *judged);
            assert_eq!(target(&judged.to_string()), *judged);
        });
        judged.is_ok()
    });
}

#[test]
fn words_cannot_add_a_header() {
    let response = failure(403, "no\r\nLocation: x");
    assert!(response.starts_with(b"HTTP/1.1 403 no??Location: x\r\nContent-Type"));
}

#[test]
fn dialling_falls_back_to_the_next_address() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let open = server.local_addr().unwrap();
    // A connected socket holds its port and accepts nothing on it.
    let held = dial::dial(&[open]).unwrap();
    let closed = held.local_addr().unwrap();
    assert_eq!(
        dial::dial(&[closed, open]).unwrap().peer_addr().unwrap(),
        open
    );
    let error = dial::dial(&[closed]).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::ConnectionRefused);
}
