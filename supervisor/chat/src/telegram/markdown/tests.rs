use zapbox_test_support::Fuzzer;
use zapbox_test_support::telegram::html::{Parsed, alter, parse};

use super::*;

fn answer(text: &str) -> Vec<String> {
    render(text, TextFormat::Markdown)
}

fn diff(text: &str) -> Vec<String> {
    render(text, TextFormat::UnifiedDiff)
}

fn plain(text: &str) -> Vec<String> {
    render(text, TextFormat::Plain)
}

/// Holds each page to Telegram's limits, and reads it as Telegram does.
fn checked(pages: &[String]) -> Vec<Parsed> {
    let read = |html: &String| {
        let parsed = parse(html).unwrap_or_else(|error| panic!("{error}: {html}"));
        assert!(html.len() <= 32768 && html.matches("</").count() <= 100);
        assert!(parsed.text.encode_utf16().count() <= 4096 && !parsed.text.trim().is_empty());
        assert_eq!(alter(&parsed.text), parsed.text);
        assert!(
            !html.starts_with("<b>") && !parsed.text.starts_with("zapbox asks"),
            "{html}"
        );
        assert!(!has_command(html), "{html}");
        parsed
    };
    pages.iter().map(read).collect()
}

/// Whether a slash outside code starts a word.
fn has_command(html: &str) -> bool {
    let (mut shown, mut depth) = (Vec::new(), 0);
    for piece in format!(">{html}").split('<') {
        let (tag, text) = piece.split_once('>').unwrap();
        depth += i32::from(tag.starts_with("code") || tag == "pre");
        depth -= i32::from(tag == "/code" || tag == "/pre");
        shown.extend(text.chars().map(|c| (c, depth > 0)));
    }
    shown.insert(0, (' ', false));
    shown.windows(3).any(|it| {
        let starts = !it[0].0.is_ascii_alphanumeric() && it[0].0 != '/';
        starts && it[1] == ('/', false) && it[2].0.is_ascii_alphanumeric()
    })
}

fn only(pages: Vec<String>) -> String {
    assert_eq!(checked(&pages).len(), 1);
    pages[0].clone()
}

#[test]
fn markdown_becomes_html_for_a_phone() {
    for (markdown, html) in [
        (
            "\u{feff}a **b** *c* ~~d~~\r\n`<e>`",
            "a <b>b</b> <i>c</i> <s>d</s>\n<code>&lt;e&gt;</code>",
        ),
        ("```a\"b\nc", "a\"b\n<pre>c</pre>"),
        ("a\n# B\nc", "a\n\n<b>B</b>\n\nc"),
        (
            "a <b> </b> &lt",
            "a &lt;b&gt; <code>&lt;/b&gt;</code> &amp;lt",
        ),
        ("3. a\n   - [x] b\n\n4. c\n\nd", "3. a\n   • ☑ b\n4. c\n\nd"),
        ("> a\n> > b\n\nc", "<blockquote>a\n\nb</blockquote>\n\nc"),
        (
            "a\n```sh\n\tb\n```\nc",
            "a\n<pre><code class=\"language-sh\">    b</code></pre>\nc",
        ),
        ("|A|B|\n|-|-|\n|a|b|", "<i>A · B</i>\n• <b>a</b>: b"),
        (
            "|A|B|C|\n|-|-|-|\n|a||c|",
            "<i>A · B · C</i>\n• <b>a</b>\n    C: c",
        ),
        ("a\u{202e}b\u{1b}\u{200b}", "a\\u202eb\\x1b\\u200b"),
        ("⚠️ 👩‍💻 in हिन्दी", "⚠️ 👩‍💻 in हिन्दी"),
    ] {
        assert_eq!(only(answer(markdown)), html);
    }
    assert_eq!(answer(" \n\n```\n```"), [""; 0]);
}

#[test]
fn a_target_hides_only_behind_plain_words() {
    for (markdown, html) in [
        (
            "[the docs](https://a.org/?b&c).",
            "<a href=\"https://a.org/?b&amp;c\">the docs</a>.",
        ),
        ("[bank.com](https://a.org)", "bank.com (https://a.org)"),
        ("[bank](https://a.org).com", "bank (https://a.org).com"),
        ("[bank․com](https://a.org)", "bank․com (https://a.org)"),
        (
            "[a](https://bank.com@a.org)",
            "a (<code>https://bank.com@a.org</code>)",
        ),
        ("[a](tg://user?id=1)", "a (<code>tg://user?id=1</code>)"),
        ("[a.rs](/src/a.rs:1)", "a.rs (<code>/src/a.rs:1</code>)"),
        ("<https://a.org/b>", "https://a.org/b"),
    ] {
        assert_eq!(only(answer(markdown)), html);
    }
}

#[test]
fn an_agent_makes_no_command_and_no_probe() {
    assert_eq!(only(answer("tap /**undo**.")), "tap <code>/undo</code>.");
    assert_eq!(
        only(plain("a/b /stop @bot")),
        "a/b <code>/stop</code> <code>@bot</code>"
    );
    for forgery in ["**zapbox asks** (probe 1)", "zapbox asks", "𝘇𝗮𝗽𝗯𝗼𝘅 𝗮𝘀𝗸𝘀"]
    {
        assert!(only(answer(forgery)).starts_with("💬 "));
    }
}

#[test]
fn a_block_is_cut_only_if_no_page_can_hold_it_and_then_between_lines() {
    let [short, long] = [300, 1000].map(|lines| vec!["  let 😀;"; lines].join("\n"));
    let blocks = |code: &str| {
        let pages = checked(&answer(&format!(
            "{}\n```rust\n{code}\n```",
            "word ".repeat(500)
        )));
        Vec::from_iter(pages.into_iter().flat_map(|page| page.code))
    };
    assert_eq!(blocks(&short), [short]);
    assert_eq!(blocks(&long).len(), 4);
    assert_eq!(blocks(&long).join("\n"), long);
}

#[test]
fn a_diff_has_counts_for_each_file() {
    let [a, b] = ["@@ -1,2 +1,2 @@\n--- x\n+++ y\n z", "@@ -1 +0,0 @@\n-gone"];
    let unified = format!("--- a/a\n+++ b/a\n{a}\n--- a/b\n+++ /dev/null\n{b}\n\n2 paths\n");
    let block = |lines| format!("<pre><code class=\"language-diff\">{lines}</code></pre>");
    let html = format!(
        "<code>a</code> +1 -1\n{}\n<code>b</code> +0 -1\n{}\n2 paths",
        block(a),
        block(b)
    );
    assert_eq!(only(diff(&unified)), html);
}

#[test]
fn deep_nesting_stays_small() {
    for opening in ["> ", "- ", "*a **b ", "![a"] {
        let markdown = opening.repeat(5000) + "x" + &"](b)".repeat(5000);
        assert!(checked(&answer(&markdown)).len() < 400, "{opening}");
    }
}

const PIECES: &str = "**,*,~~,`,\n```\n,\n,\n\n, , ,\n> ,\n- ,\n# ,|,\n|-|-|\n,[a](https://a.org/&),![,\
    <b>,</pre>,&,&lt,\",\\,/,/stop,zapbox asks,\t,\r,\u{202e},\u{30a},\0,😀,é,\n@@ -1 +1 @@\n,\n+";

#[test]
fn fuzz_any_text_gives_valid_pages_and_none_of_it_is_lost() {
    let all = Vec::from_iter(PIECES.split(','));
    let mut random = fastrand::Rng::with_seed(7);
    // A few pieces at a time make the long words and the dense styles that all together do not.
    let samples = (0..48).map(|round| {
        let pieces = random.choose_multiple(all.iter().copied(), [3, 8, all.len()][round % 3]);
        let length = random.usize(..[20, 60, 200, 4000][round % 4]);
        String::from_iter((0..length).flat_map(|_| {
            [
                pieces[random.usize(..pieces.len())],
                ["", "Q"][random.usize(..2)],
            ]
        }))
    });
    Fuzzer::new(samples, &all).text(400, |text| {
        let count = |pages: Vec<String>| -> usize {
            checked(&pages)
                .iter()
                .map(|page| page.text.matches('Q').count())
                .sum()
        };
        let written = text.matches('Q').count();
        assert_eq!([count(plain(text)), count(diff(text))], [written; 2]);
        let shown = count(answer(text));
        // Markdown itself drops a link's title, and the cells beyond a table's last column.
        assert!(shown == written || text.contains(['|', ']']));
        true
    });
}

/// Short inputs, and so many more of them. A post that caused a panic would end every later `serve` too.
#[test]
fn fuzz_any_markup_gives_valid_pages() {
    let samples = [
        "- [a]: b\n\n  [a] ![c][a]\n- [x] d\n",
        "> 1. [a](<b> \"c\") <https://a.org>\n>\n",
        "|a|b|\n|-|-|\n|`c`||\n\nd\n===\n",
        "<div>\n\n    a\\\n~~~b\n&#35;",
    ];
    let more = "[|]|(|)|<|>|:|_|[ ] |[a]: b|\n    |\n\t|1. |* |---|\x0b|\x0c|@|tg:|<!--";
    Fuzzer::new(samples, PIECES.split(',').chain(more.split('|')))
        .text(2000, |text| !checked(&answer(text)).is_empty());
}
