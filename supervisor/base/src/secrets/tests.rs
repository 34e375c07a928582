//! No whole token stands in this file, so that secret scanners stay quiet.

use zapbox_test_support::Fuzzer;

use super::*;

const RANDOM: &str = "a1B2c3D4e5F6g7H8i9J0";

/// `§` in `pattern` stands for `secret`.
fn takes_out(pattern: &str, secret: &str) {
    let text = pattern.replace('§', secret);
    assert_eq!(scrub(&text, &[]), pattern.replace('§', MARK), "{text}");
}

#[test]
fn tokens_are_known_by_their_shape() {
    let prefixed = ["ghp_", "sk-ant-api03-", "xoxb-12-", "AIza", "ya29.", "hf_"];
    let tokens = prefixed.map(|prefix| [prefix, RANDOM, RANDOM].concat());
    let others = [
        ["AKIA", "ABCDEFGH23456789"].concat(),
        ["eyJ", RANDOM, ".eyJ", RANDOM, ".", RANDOM].concat(),
    ];
    for token in tokens.iter().chain(&others) {
        for pattern in [
            "§",
            "it is §.",
            "-§\n+§",
            "\"a\\n§\"",
            "https://§@host/é",
            "é§é",
        ] {
            takes_out(pattern, token);
        }
    }
    takes_out("/bot123456:§/getMe", &["AA", RANDOM, RANDOM].concat());
}

#[test]
fn values_are_known_by_their_names() {
    for pattern in [
        "export GITHUB_TOKEN=§; make",
        "A=1\r\nDB_PASS=§\r\n-STRIPE_KEY='§'",
        "{\"apiKey\": \"§\", \"a\": 1}",
        r#"-d "{\"password\":\"§\"}""#,
        "db:\n  password: §\n  port: 1",
        "client_secret = \"§\" # ours",
        "aws_secret_access_key = §",
        "env['API_KEY'] = '§'",
        "login --password § --token=§ -v",
        "curl -u me:§ https://host/?access_token=§&a=1",
        "curl -H 'Authorization: Bearer §' -H \"X-Api-Key: §\" host",
        "{\"Authorization\": \"Basic §\"}",
        "postgres://me:§@db:5432/app",
        "mysql -p§ app; sshpass -p § ssh -p 22 host",
        "//host/:_authToken=§",
    ] {
        for secret in ["hunter2", "pä55!wörd", RANDOM] {
            takes_out(pattern, secret);
        }
    }
    takes_out("Cookie: §\nHost: a", "id=1; theme=dark");
    takes_out("PASSWORD=§\n", "a&b;(c");
    takes_out("password: §", "swordfish");
    takes_out("secret = \"§\"", "two \\\" words");
    takes_out("redis://:§@host", "p@ss");
    takes_out("TOKEN=\"§$(rm x)\"", "abcd");
}

#[test]
fn ordinary_text_is_left_alone() {
    for text in [
        "let token = lexer.next();",
        "token = next_token\npassword = self.password\n",
        "fn f(token: &str, password: String, secret: Option<u8>)",
        "token: Token,\npassword: str\nid-token: write",
        "login(token=token, password=read())",
        "if token == \"if\" { token::Kind }",
        "input(\"password: \")",
        "TOKEN=$TOKEN API_KEY=\"${KEY}\" SECRET=$(cat f) PASSWORD= run --token \"$T\"",
        "curl -H \"Authorization: Bearer $TOKEN\" https://me:$PASS@host:80/a@b",
        "token: ${{ secrets.TOKEN }}",
        "max_tokens=4096 PWD=/a SSH_KEY=~/.ssh/id --password-stdin --no-password db",
        "git show 2a0b768f0c1d4e5a6b7c8d9e0f1a2b3c4d5e6f70 git@host:a/b ssh://git@host:22/a",
        "npm_config_user_agent_name sk-learn-is-a-library task-1234567890abcdefghij",
        "curl host\ndocker run -u 1000:1000 image",
        "mysql app && find -print",
        "The token: it is read first. Bearer authentication is used.",
        "cookie = jar.get(name)",
        "Kind::Secret => \"secret\",\nrpassword = \"7\"",
    ] {
        assert_eq!(scrub(text, &[]), text);
    }
}

#[test]
fn a_private_key_goes_however_it_is_framed_or_cut() {
    let [begin, end] = ["BEGIN", "END"].map(|it| format!("-----{it} RSA PRIVATE {}-----", "KEY"));
    let line = [RANDOM, "/+", RANDOM, RANDOM].concat();
    let (key, gone) = (
        [&begin, &line, &line, "Zq9=", &end],
        [&begin, MARK, MARK, MARK, &end],
    );
    for joint in [
        "\n",
        "\r\n",
        "\n+",
        "\n-",
        "\\n",
        "\n    ",
        "\\n\" +\n  \"",
        " ",
    ] {
        for part in [0..5, 0..3, 1..5] {
            let text = format!("é\n{}\n\nand so on", key[part.clone()].join(joint));
            let clean = format!("é\n{}\n\nand so on", gone[part].join(joint));
            assert_eq!(scrub(&text, &[]), clean);
        }
    }
    takes_out(&format!("{begin}\n§"), RANDOM);
    let public = key.join("\n").replace("PRIVATE", "PUBLIC");
    assert_eq!(scrub(&public, &[]), public);
}

#[test]
fn known_values_go_even_where_they_overlap() {
    let known = ["open sesame", "sesame seeds\n", "", "a"].map(String::from);
    assert_eq!(scrub("a open sesame seeds!", &known), "a [redacted]!");
}

const PIECES: &str = "token|PASSWORD|--secret|cookie|Authorization|Bearer|curl -u|mysql -p|eyJ|=|:|\
    ://|@|.| |\n|\"|'|\\|$|(|é|😀|-|+|---BEGIN PRIVATE KEY|---END PRIVATE KEY|a1B2c3D4e5F6g7H8i9J0";

#[test]
fn fuzz_any_text_keeps_its_lines_and_loses_its_token() {
    let samples = ["token=\"a b\" https://a:b@c/", "Authorization: Bearer a.b"];
    let secret = "Zz9".repeat(12);
    Fuzzer::new(samples, PIECES.split('|')).text(5000, |around| {
        let (before, after) = around.split_at(around.floor_char_boundary(around.len() / 2));
        let text = format!("{before} ghp_{secret} {after}");
        let clean = scrub(&text, &[]);
        assert!(!clean.contains(&secret));
        assert_eq!(clean.lines().count(), text.lines().count());
        true
    });
}
