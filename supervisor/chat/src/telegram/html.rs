//! A page in Telegram's HTML.

use crate::page::{Page, Style};

/// In UTF-16 units, once the markup is gone.
const LONGEST_TEXT: usize = 4096;

pub fn render(page: &Page) -> String {
    let mut text = String::new();
    for (style, piece) in page.pieces() {
        let (open, close) = match style {
            Style::Plain => ("", ""),
            Style::Strong => ("<b>", "</b>"),
            Style::Code => ("<code>", "</code>"),
            Style::Block => ("<pre>", "</pre>"),
        };
        text.extend([open, &escape(piece), close]);
    }
    text
}

/// Quotes stay as they are, so this is not for an attribute that may hold one.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// The same words with no markup.
pub fn stripped(html: &str) -> String {
    let after_tag = |piece| str::split_once(piece, '>').map_or(piece, |(_, text)| text);
    let text: String = html.split('<').map(after_tag).collect();
    (text.replace("&lt;", "<").replace("&gt;", ">"))
        .replace("&quot;", "\"")
        .replace("&amp;", "&")
}

pub fn with_heading(heading: &Page, body: String) -> String {
    let whole = render(heading) + &body;
    let length = stripped(&whole).encode_utf16().count();
    if length <= LONGEST_TEXT { whole } else { body }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use zapbox_base::Shown;
    use zapbox_store::{Answer, Outcome, Probe, Session, Status};

    use super::*;
    use crate::platform::Platform;
    use crate::question::{Question, ending_words, notice_page};
    use crate::telegram::Api;

    const PIECES: [&str; 20] = [
        "<",
        ">",
        "&",
        "&lt",
        "&amp;",
        "</pre>",
        "<b>",
        "</code>",
        "\"",
        "\\",
        " ",
        "\n",
        "\t",
        "\r",
        "\u{202e}",
        "\u{30a}",
        "\u{10ffff}",
        "😀",
        "é",
        "x",
    ];

    fn noise(random: &mut fastrand::Rng, longest: usize) -> String {
        (0..random.usize(1..longest))
            .map(|_| PIECES[random.usize(..PIECES.len())])
            .collect()
    }

    /// Reads a page as strictly as Telegram does, and returns what its block shows.
    fn block_of(page: &Page) -> String {
        let html = render(page);
        assert!(html.len() <= 32768);
        let decode = |text: &str| {
            let named = ["&lt;", "&gt;", "&amp;"].map(|name| text.matches(name).count());
            assert_eq!(
                text.matches('&').count(),
                named.iter().sum::<usize>(),
                "{text}"
            );
            assert!(!text.contains(['<', '>']), "{text}");
            text.replace("&lt;", "<")
                .replace("&gt;", ">")
                .replace("&amp;", "&")
        };
        let (mut rest, mut shown, mut block) = (html.as_str(), String::new(), String::new());
        while let Some((before, after)) = rest.split_once('<') {
            let (tag, after) = after.split_once('>').unwrap();
            assert!(["b", "code", "pre"].contains(&tag), "{tag}");
            let (inside, after) = after.split_once(&format!("</{tag}>")).unwrap();
            shown.extend([decode(before), decode(inside)]);
            block.extend((tag == "pre").then(|| decode(inside)));
            rest = after;
        }
        shown += &decode(rest);
        assert!(shown.encode_utf16().count() <= 4096);
        assert!(shown.chars().all(|c| c == '\n' || Shown::is_visible(c)));
        block
    }

    #[test]
    fn markup_is_well_formed_and_only_a_whole_command_can_be_approved() {
        let mut random = fastrand::Rng::with_seed(4);
        let (mut paged, mut cut) = (0, 0);
        for round in 0..120 {
            let longest = [20, 20, 20, 400, 3000, 14_000][round % 6];
            let action = Shown::text(noise(&mut random, longest).as_ref()).to_string();
            let mut text = || noise(&mut random, longest / 10 + 5);
            let session = Session {
                id: "0123456789ab".to_owned(),
                agent: text(),
                project: text().into(),
                status: Status::Running,
                asks_all: false,
                started: SystemTime::now(),
            };
            let probe = Probe {
                id: session.id.clone(),
                session: session.id.clone(),
                rule: text(),
                reason: text(),
                action,
                cwd: text(),
                allowance: text(),
                stake: Some(text()),
                send_at: session.started,
                deadline: session.started,
            };
            let question = Question::new(&probe, &session, Api::PROBE_PAGE);
            let (mut shown, mut sent) = (String::new(), 0);
            let buttons = loop {
                let (page, buttons) = question.page(sent, session.started);
                shown += &block_of(&page);
                sent += 1;
                if !buttons.is_empty() {
                    break buttons;
                }
            };
            let can_approve = buttons.iter().any(|button| !button.denies());
            assert_eq!(can_approve, shown == probe.action, "round {round}");
            paged += usize::from(sent > 1);
            cut += usize::from(!can_approve);

            let denial = Outcome::Answered(Answer::Deny {
                span: None,
                reason: Some(text()),
            });
            block_of(&question.closed(&ending_words(&denial, None)));
            block_of(&notice_page(&session, &text()));
        }
        assert!(paged > 5 && cut > 2, "{paged} paged, {cut} cut");
    }
}
