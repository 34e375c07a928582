//! Backslash escapes, as in `$'..'` and a `printf` format.

use std::iter::Peekable;
use std::str::Chars;

/// The text of `$'..'`, which ends at an escaped NUL.
pub fn ansi_c(text: &str) -> String {
    decode(text).unwrap_or_else(|start| start)
}

/// If the text holds an escaped NUL, the error is what stands before that.
pub fn decode(text: &str) -> Result<String, String> {
    let mut bytes = Vec::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match (c == '\\').then(|| escape(&mut chars)).as_deref() {
            None => bytes.extend(c.to_string().bytes()),
            Some([0]) => return Err(String::from_utf8_lossy(&bytes).into_owned()),
            Some(escaped) => bytes.extend(escaped),
        }
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn escape(chars: &mut Peekable<Chars>) -> Vec<u8> {
    let low_byte = |code: u32| vec![code.to_le_bytes()[0]];
    let character = |code| String::from(char::from_u32(code).unwrap_or('\u{fffd}')).into();
    if let Some(code) = number(chars, 8, 3) {
        return low_byte(code);
    }
    let Some(letter) = chars.next() else {
        return vec![b'\\'];
    };
    let known = match letter {
        'x' => number(chars, 16, 2).map(low_byte),
        'u' => number(chars, 16, 4).map(character),
        'U' => number(chars, 16, 8).map(character),
        'c' => chars.next().map(|c| low_byte(u32::from(c) & 0x1f)),
        _ => "abeEfnrtv\\'\"?"
            .find(letter)
            .map(|place| vec![b"\x07\x08\x1b\x1b\x0c\n\r\t\x0b\\'\"?"[place]]),
    };
    known.unwrap_or_else(|| format!("\\{letter}").into())
}

fn number(chars: &mut Peekable<Chars>, radix: u32, most_digits: usize) -> Option<u32> {
    let digits = std::iter::from_fn(|| chars.next_if(|c| c.is_digit(radix))?.to_digit(radix));
    digits
        .take(most_digits)
        .reduce(|sum, digit| sum * radix + digit)
}
