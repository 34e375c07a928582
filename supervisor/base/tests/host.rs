//! A host is read once, strictly, and matched on label boundaries.

use zapbox_base::{Host, HostRule};

fn read(text: &str) -> Option<String> {
    let host = Host::parse(text.as_bytes()).ok()?;
    Some(host.to_string())
}

fn covers(rule: &str, place: &str) -> bool {
    let (host, port) = Host::with_port(place).unwrap();
    HostRule::parse(rule).unwrap().covers(&host, port.unwrap())
}

#[test]
fn spellings_of_one_host_read_alike() {
    for (written, host) in [
        ("API.Example.TEST.", "api.example.test"),
        ("_a-1.test", "_a-1.test"),
        ("192.0.2.1.", "192.0.2.1"),
        ("2001:DB8:0::1", "[2001:db8::1]"),
        ("[::ffff:192.0.2.1]", "192.0.2.1"),
    ] {
        assert_eq!(read(written).as_deref(), Some(host));
    }
}

#[test]
fn what_two_readers_could_read_differently_is_refused() {
    let stray = "|.|a..test|.a.test|a.test..|bad.test\0.good.test|a.test\n| a.test|me@a.test\
                 |a.test/b|a.test#b|a.test\\b|a%2etest|bücher.test|a\u{3002}test|a.test:80|-oa.test";
    let numeric = "2130706433|0x7f000001|0X7F.1|127.1|0177.0.0.1|127.0.0.01|1.2.3.4.5|256.0.0.1\
                   |a.0x|[192.0.2.1]|[a.test]|[::1|fe80::1%eth0";
    for text in stray.split('|').chain(numeric.split('|')) {
        assert_eq!(read(text), None, "{text:?}");
    }
    assert!(read(&"a".repeat(63)).is_some() && read(&"a".repeat(64)).is_none());
    assert!(read(&"a.".repeat(127)).is_some() && read(&("a.".repeat(126) + "aa")).is_none());
}

#[test]
fn a_rule_covers_what_it_names_and_no_look_alike() {
    for (rule, place, covered) in [
        ("a.test", "A.test.:1", true),
        ("a.test", "b.a.test:1", false),
        ("a.test:443", "a.test:443", true),
        ("a.test:443", "a.test:444", false),
        (" *.A.test ", "c.b.a.test:1", true),
        ("*.a.test", "a.test:1", false),
        ("*.a.test", "nota.test:1", false),
        ("*.a.test", "b.a.test.other.test:1", false),
        ("localhost:80", "127.0.0.1:80", true),
        ("localhost:80", "[::1]:80", true),
        ("localhost:80", "127.0.0.2:80", false),
        ("192.0.2.1", "[::ffff:192.0.2.1]:1", true),
        ("2001:db8::1", "[2001:db8::1]:9", true),
        ("[2001:db8::1]:8", "[2001:db8::1]:9", false),
    ] {
        assert_eq!(covers(rule, place), covered, "{rule} and {place}");
    }
    let rules = "|*|*.|a.*|*a.test|*.192.0.2.1|a.test:|a.test:0|a.test:+1|a.test:65536|:80\
                 |https://a.test|a.test,b.test|192.0.2.0/24";
    for rule in rules.split('|') {
        assert!(HostRule::parse(rule).is_err(), "{rule:?}");
    }
}

#[test]
fn whatever_is_accepted_is_plain_and_is_saved_as_itself() {
    let pieces: Vec<&[u8]> = b"a|B|test|.|.|.|0|1|127|0x|f|:|::|[|]|-|_|*|@|\0|%|/| |\xff"
        .split(|byte| *byte == b'|')
        .collect();
    let mut random = fastrand::Rng::with_seed(6);
    let mut accepted = 0;
    for _ in 0..50_000 {
        let piece = |_| pieces[fastrand::Rng::usize(&mut random.fork(), ..pieces.len())];
        let text = [(); 7].map(piece)[..random.usize(1..=7)].concat();
        let Ok(host) = Host::parse(&text) else {
            continue;
        };
        accepted += 1;
        let shown = host.to_string();
        let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-' | b'_');
        assert!(matches!(host, Host::Address(_)) || shown.bytes().all(is_plain));
        assert_eq!(Host::parse(shown.as_bytes()).as_ref(), Ok(&host));
        assert_eq!(Host::parse(&text.to_ascii_uppercase()).as_ref(), Ok(&host));
        let rule = HostRule::exactly(&host, 443);
        assert_eq!(HostRule::parse(&rule.to_string()).as_ref(), Ok(&rule));
        assert!(rule.covers(&host, 443) && !rule.covers(&host, 80), "{rule}");
    }
    assert!(accepted > 1000, "{accepted}");
}
