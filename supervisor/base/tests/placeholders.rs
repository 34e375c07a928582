//! Seeded property tests of finding secret values and masking them.

use fastrand::Rng;
use zapbox_base::secrets::{Placeholders, Use, values_in};

const SECRET: &str = "q7Zr2LmX9vTb4KpW8sNc3HdY";

fn placeholders(project: &str) -> Placeholders {
    Placeholders::open(tempfile::tempdir().unwrap().path(), project.as_ref()).unwrap()
}

#[test]
fn values_lie_in_order_within_any_text_and_masking_keeps_its_length() {
    let pieces = [
        "API_KEY",
        "A",
        "=",
        ":",
        "\"",
        "'",
        "\\",
        "\n",
        "\r\n",
        " ",
        "#",
        "export ",
        "set ",
        "<",
        ">",
        "://",
        "@",
        "/",
        "é",
        "$",
        "-----BEGIN PRIVATE KEY-----",
        "eyJ",
        ".",
        SECRET,
    ];
    let (mut rng, placeholders) = (Rng::with_seed(1), placeholders("/a"));
    for _ in 0..20_000 {
        let mut text =
            String::from_iter((0..rng.usize(..14)).map(|_| pieces[rng.usize(..pieces.len())]))
                .into_bytes();
        if rng.u8(..8) == 0 {
            text.insert(rng.usize(..=text.len()), 0xff);
        }
        let values = values_in(&text);
        assert!(
            values
                .windows(2)
                .all(|pair| pair[0].whole.end <= pair[1].whole.start)
        );
        for value in &values {
            assert!(
                value
                    .secrets
                    .iter()
                    .all(|it| value.whole.start <= it.start && it.end <= value.whole.end)
            );
        }
        assert_eq!(placeholders.mask(&text, &values).len(), text.len());
    }
}

#[test]
fn each_value_is_known_for_what_it_is_used_for() {
    for (line, kind) in [
        ("STRIPE_KEY=sk_live_#", Some(Use::Service)),
        ("set -gx API_TOKEN #", Some(Use::Service)),
        ("  <password>#</password>", Some(Use::Needed)),
        ("DB_PASSWORD='a b #'", Some(Use::Needed)),
        ("APP_KEY=base64:#=", Some(Use::Needed)),
        ("URL=postgres://a:p@#@db.example.com/a", Some(Use::Needed)),
        ("URL=postgres://a:#@[::1]:5432/a", Some(Use::Harmless)),
        ("VITE_KEY=#", Some(Use::Harmless)),
        ("SECRET_KEY=change-me", Some(Use::Harmless)),
        ("DB_PASSWORD='$tr0ngPassw0rd!x'", Some(Use::Needed)),
        ("DB_PW=/9fK2+abQ7zz", Some(Use::Needed)),
        (
            "URL=postgres://a:$uper5ecret@db.example.com/a",
            Some(Use::Needed),
        ),
        ("MNEMONIC=\"tide oak lamp\"", Some(Use::Needed)),
        ("RPC_URL=https://node.example.com/v2/#", Some(Use::Service)),
        (
            "export A_TOKEN=\"${A_TOKEN:-Hunter2hunter}\"",
            Some(Use::Service),
        ),
        ("ACCESS_TOKEN_EXPIRE_MINUTES=30", Some(Use::Harmless)),
        ("PASSWORD_MIN_LENGTH=8", Some(Use::Harmless)),
        ("TOKEN_URL=https://login.example.com/oauth/token", None),
        ("SSL_KEY=certs/server.key", Some(Use::Harmless)),
        ("SORT_KEY=created_at", Some(Use::Harmless)),
        ("SECRET_NAME=prod-db", Some(Use::Harmless)),
        ("URL=postgres://a:${DB_PASSWORD}@db/a", None),
        ("CLIENT_ID=#", None),
        ("API_KEY=$OTHER", None),
        ("KEY_FILE=/run/key", None),
        ("PATH=/nix/store/#/bin:$PATH", None),
        ("AUTH_URL=https://login.example.com/start", None),
    ] {
        let values = values_in(line.replace('#', SECRET).as_bytes());
        assert_eq!(values.first().map(|value| value.kind), kind, "{line}");
    }
}

#[test]
fn a_placeholder_keeps_the_shape_and_tells_nothing_of_the_value() {
    let placeholders = placeholders("/a");
    let of = |secret: &str| String::from_utf8(placeholders.of(secret.as_bytes())).unwrap();
    assert!(of(&format!("ghp_{SECRET}")).starts_with("ghp_"));
    assert!(
        of("0f1e2d3c4b5a69788796a5b4c3d2e1f0")
            .bytes()
            .all(|it| it.is_ascii_hexdigit())
    );
    assert!(
        of("p@$$/w0rd!é")
            .bytes()
            .all(|it| it.is_ascii_alphanumeric())
    );
    let token = of(&format!("eyJhIjoxfQ.eyJiIjoyfQ.{SECRET}"));
    assert!(token.starts_with("eyJhIjoxfQ.eyJiIjoyfQ.") && !token.contains(SECRET));
    assert_eq!(of(SECRET), of(SECRET));
    assert_ne!(
        of(SECRET).as_bytes(),
        self::placeholders("/a").of(SECRET.as_bytes())
    );
}

#[test]
fn a_password_in_markup_is_found_wherever_it_stands_in_its_line() {
    let text = b"<server><id>own</id><password>hunter-22-x</password></server>\r\n\
        <add key=\"ClearTextPassword\" value=\"hunter-33-y\" /><!-- <<> key=\"";
    let found = values_in(text)
        .into_iter()
        .filter(|it| it.kind != Use::Harmless);
    let found = Vec::from_iter(found.map(|it| &text[it.whole]));
    assert_eq!(found, [b"hunter-22-x", b"hunter-33-y"]);
}
