//! Just enough Starlark to read calls whose arguments are strings and lists. It runs nothing.

use toml_edit::{Array, Value};

/// A list of lists of strings is the deepest thing that a rule needs.
const DEEPEST: usize = 4;

pub struct Statement<'a> {
    pub text: &'a str,
    /// `None` for anything but an unindented call with literal arguments.
    pub call: Option<Call<'a>>,
}

pub struct Call<'a> {
    pub function: &'a str,
    /// Each with its name if it has one. A value is a string or a list.
    pub arguments: Vec<(Option<&'a str>, Value)>,
}

#[derive(PartialEq)]
enum Token<'a> {
    Name(&'a str),
    /// `None` if it has an escape that is not read here.
    Text(Option<String>),
    Mark(char),
}

pub fn statements(text: &str) -> Result<Vec<Statement<'_>>, String> {
    let unclosed = |at: usize, what| {
        let line = text[..at].matches('\n').count() + 1;
        format!("line {line}: {what} is never closed")
    };
    let (mut statements, mut tokens) = (Vec::new(), Vec::new());
    let (mut start, mut end, mut at, mut depth) = (0, 0, 0, 0_usize);
    loop {
        let rest = &text[at..];
        let next = rest.chars().next();
        if depth == 0 && matches!(next, None | Some('\n')) && !tokens.is_empty() {
            let indented = text[..start].ends_with([' ', '\t']);
            statements.push(Statement {
                text: &text[start..end],
                call: call(&tokens).filter(|_| !indented),
            });
            tokens.clear();
        }
        let Some(next) = next else {
            return (depth == 0)
                .then_some(statements)
                .ok_or_else(|| unclosed(start, "a bracket"));
        };
        let is_name = |c: char| c.is_alphanumeric() || c == '_';
        let (token, length) = match next {
            '#' => (None, rest.find('\n').unwrap_or(rest.len())),
            '"' | '\'' => {
                let (text, length) = string(rest).ok_or_else(|| unclosed(at, "a string"))?;
                (Some(Token::Text(text)), length)
            }
            _ if next.is_whitespace() => (None, next.len_utf8()),
            _ if is_name(next) => {
                let length = rest.find(|c| !is_name(c)).unwrap_or(rest.len());
                (Some(Token::Name(&rest[..length])), length)
            }
            _ => (Some(Token::Mark(next)), next.len_utf8()),
        };
        match next {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if let Some(token) = token {
            if tokens.is_empty() {
                start = at;
            }
            end = at + length;
            tokens.push(token);
        }
        at += length;
    }
}

/// The value of the string that `text` starts with, and its length in the source.
fn string(text: &str) -> Option<(Option<String>, usize)> {
    let quotes = ["\"\"\"", "'''", "\"", "'"];
    let quote = quotes.into_iter().find(|quote| text.starts_with(quote))?;
    let (mut value, mut readable) = (String::new(), true);
    let mut chars = text.char_indices().skip(quote.len());
    while let Some((at, c)) = chars.next() {
        match c {
            _ if text[at..].starts_with(quote) => {
                return Some((readable.then_some(value), at + quote.len()));
            }
            '\n' if quote.len() == 1 => return None,
            '\\' => match chars.next()?.1 {
                'n' => value.push('\n'),
                't' => value.push('\t'),
                plain @ ('\\' | '"' | '\'') => value.push(plain),
                _ => readable = false,
            },
            _ => value.push(c),
        }
    }
    None
}

fn call<'a>(tokens: &[Token<'a>]) -> Option<Call<'a>> {
    let [Token::Name(function), Token::Mark('('), rest @ ..] = tokens else {
        return None;
    };
    let mut rest = rest;
    let arguments = items(&mut rest, ')', |rest| {
        let mut name = None;
        if let [Token::Name(given), Token::Mark('='), value @ ..] = rest {
            (name, *rest) = (Some(*given), value);
        }
        Some((name, literal(rest, 0)?))
    })?;
    rest.is_empty().then_some(Call {
        function,
        arguments,
    })
}

fn literal(rest: &mut &[Token], depth: usize) -> Option<Value> {
    match rest.split_off_first()? {
        Token::Text(text) => text.as_ref().map(Value::from),
        Token::Mark('[') if depth < DEEPEST => {
            let items = items(rest, ']', |rest| literal(rest, depth + 1))?;
            Some(Array::from_iter(items).into())
        }
        _ => None,
    }
}

/// Takes items with commas between them, and then `close`.
fn items<'t, 'a, T>(
    rest: &mut &'t [Token<'a>],
    close: char,
    item: impl Fn(&mut &'t [Token<'a>]) -> Option<T>,
) -> Option<Vec<T>> {
    let mut items = Vec::new();
    while *rest.first()? != Token::Mark(close) {
        items.push(item(rest)?);
        match rest.first()? {
            Token::Mark(',') => *rest = &rest[1..],
            next if *next == Token::Mark(close) => {}
            _ => return None,
        }
    }
    rest.split_off_first().map(|_| items)
}
