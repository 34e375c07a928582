//! Telegram's reading of a message's text: its HTML, and the characters that it changes.

const TAGS: &str = "a b blockquote code del em i ins pre s span strike strong tg-emoji \
    tg-spoiler tg-time u";

#[derive(Debug, Default)]
pub struct Parsed {
    pub text: String,
    /// The text inside each outermost `pre` or `code`.
    pub code: Vec<String>,
}

/// The error is what follows `can't parse entities: `.
pub fn parse(markup: &str) -> Result<Parsed, String> {
    let is_code = |name: &str| matches!(name, "pre" | "code");
    let mut parsed = Parsed::default();
    // Each open tag, and where its text starts.
    let mut open: Vec<(String, usize)> = Vec::new();
    let mut rest = markup;
    while let Some(next) = rest.chars().next() {
        let at = markup.len() - rest.len();
        if let Some(tag) = rest.strip_prefix("</") {
            let (expected, start) =
                (open.pop()).ok_or(format!("Unexpected end tag at byte offset {at}"))?;
            let (name, after) =
                (tag.split_once('>')).ok_or(format!("Unclosed end tag at byte offset {at}"))?;
            let name = name.trim_end().to_lowercase();
            if !name.is_empty() && name != expected {
                return Err(format!(
                    "Unmatched end tag at byte offset {at}, \
                     expected \"</{expected}>\", found \"</{name}>\""
                ));
            }
            if is_code(&expected) && !open.iter().any(|(name, _)| is_code(name)) {
                parsed.code.push(alter(&parsed.text[start..]));
            }
            rest = after;
        } else if let Some(tag) = rest.strip_prefix('<') {
            let (name, after) = start_tag(tag, at)?;
            open.push((name, parsed.text.len()));
            rest = after;
        } else {
            let (character, after) = entity(rest).unwrap_or((next, &rest[next.len_utf8()..]));
            parsed.text.push(character);
            rest = after;
        }
    }
    match open.pop() {
        Some((name, _)) => Err(format!(
            "Can't find end tag corresponding to start tag \"{name}\""
        )),
        None => Ok(parsed),
    }
}

/// The name of the tag that `tag` starts with, and what follows its `>`.
fn start_tag(tag: &str, at: usize) -> Result<(String, &str), String> {
    let unclosed = || format!("Unclosed start tag at byte offset {at}");
    let end = tag.find(|next: char| next == '>' || next.is_ascii_whitespace());
    let name = tag[..end.ok_or_else(unclosed)?].to_lowercase();
    if !TAGS.split(' ').any(|known| known == name) {
        return Err(format!(
            "Unsupported start tag \"{name}\" at byte offset {at}"
        ));
    }
    let (inside, after) = tag.split_once('>').ok_or_else(unclosed)?;
    if name == "span" && !inside.contains("tg-spoiler") {
        return Err(format!(
            "Tag \"span\" must have class \"tg-spoiler\" at byte offset {at}"
        ));
    }
    Ok((name, after))
}

/// The character that `text` starts by naming, and what follows. The semicolon is optional.
fn entity(text: &str) -> Option<(char, &str)> {
    let text = text.strip_prefix('&')?;
    let (character, after) = if let Some(number) = text.strip_prefix('#') {
        let (radix, number) = number
            .strip_prefix('x')
            .map_or((10, number), |hex| (16, hex));
        let after = number.trim_start_matches(|next: char| next.is_digit(radix));
        let code = u32::from_str_radix(&number[..number.len() - after.len()], radix).ok()?;
        (char::from_u32(code).filter(|&it| it != '\0')?, after)
    } else {
        let after = text.trim_start_matches(|next: char| next.is_ascii_alphabetic());
        let character = match &text[..text.len() - after.len()] {
            "lt" => '<',
            "gt" => '>',
            "amp" => '&',
            "quot" => '"',
            _ => return None,
        };
        (character, after)
    };
    Some((character, after.strip_prefix(';').unwrap_or(after)))
}

/// Removes and replaces what Telegram does, without a word to the sender.
pub fn alter(text: &str) -> String {
    let altered = text.chars().filter_map(|character| match character {
        '\r' | '\u{2028}'..='\u{202e}' | '\u{30a}' | '\u{333}' | '\u{33f}' => None,
        '\n' => Some('\n'),
        '\0'..' ' => Some(' '),
        _ => Some(character),
    });
    altered.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_read_as_telegram_reads_it() {
        let parsed = parse("<B>a</b> <pre><code>&lt=1&#x41;&#66;\t</code></pre>&apos;&").unwrap();
        assert_eq!(parsed.text, "a <=1AB\t&apos;&");
        assert_eq!(parsed.code, ["<=1AB "]);
        assert_eq!(alter("a\r\n\u{202e}b\u{1b}"), "a\nb ");
    }

    #[test]
    fn bad_markup_gets_telegrams_words() {
        for (markup, words) in [
            (
                "<pre>a < b</pre>",
                "Unsupported start tag \"\" at byte offset 7",
            ),
            ("<br>", "Unsupported start tag \"br\" at byte offset 0"),
            ("a<b", "Unclosed start tag at byte offset 1"),
            ("</b>", "Unexpected end tag at byte offset 0"),
            ("<b></i>", "Unmatched end tag at byte offset 3"),
            (
                "<b>a",
                "Can't find end tag corresponding to start tag \"b\"",
            ),
        ] {
            let error = parse(markup).unwrap_err();
            assert!(error.starts_with(words), "{markup}: {error}");
        }
    }
}
