//! Quotes and expansions within a word.

use std::mem;

use super::{Scanner, parse_late};
use crate::shell::tree::{Part, Parts};
use crate::shell::value::{HOLE, is_name_char};
use crate::shell::{Result, Unreadable, escapes};

/// Where text ends in which only `$`, backticks and backslashes mean something.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    DoubleQuote,
    End,
}

impl Scanner<'_> {
    /// Reads what `c` starts outside quotes. `None` for an ordinary character.
    pub fn quote_or_expansion(&mut self, c: char) -> Result<Option<Part>> {
        Ok(Some(match c {
            '\\' => Part::Quoted(self.next_raw().unwrap_or('\\').into()),
            '\'' => {
                let (text, rest) = self.rest.split_once('\'').ok_or(Unreadable::Syntax)?;
                self.rest = rest;
                Part::Quoted(text.to_owned())
            }
            '"' => Part::Double(self.expanding(Until::DoubleQuote)?),
            '$' if self.eat('"') => Part::Double(self.expanding(Until::DoubleQuote)?),
            '$' if self.eat('\'') => Part::Quoted(escapes::ansi_c(&self.escaped('\'', "")?)),
            '$' => self.dollar(false)?.unwrap_or(Part::Bare(c.into())),
            '`' => self.backticks("$`\\")?,
            HOLE => Part::Quoted(c.into()),
            _ => return Ok(None),
        }))
    }

    pub fn expanding(&mut self, until: Until) -> Result<Parts> {
        let special = match until {
            Until::DoubleQuote => "$`\\\"",
            Until::End => "$`\\",
        };
        let (mut parts, mut text) = (Vec::new(), String::new());
        loop {
            let part = match self.next() {
                None if until == Until::End => break,
                None => return Err(Unreadable::Syntax),
                Some('"') if until == Until::DoubleQuote => break,
                Some('`') => self.backticks(special)?,
                Some('$') => self.dollar(true)?.unwrap_or(Part::Quoted("$".into())),
                Some('\\') if self.rest.starts_with(|c| special.contains(c)) => {
                    text.extend(self.next_raw());
                    continue;
                }
                Some(c) => {
                    text.push(c);
                    continue;
                }
            };
            parts.extend((!text.is_empty()).then(|| Part::Quoted(mem::take(&mut text))));
            parts.push(part);
        }
        if parts.is_empty() || !text.is_empty() {
            parts.push(Part::Quoted(text));
        }
        Ok(parts)
    }

    /// The text up to `end`. A backslash hides the next character, and goes if that is in `unescaped`.
    fn escaped(&mut self, end: char, unescaped: &str) -> Result<String> {
        let mut text = String::new();
        loop {
            match self.next_raw().ok_or(Unreadable::Syntax)? {
                c if c == end => return Ok(text),
                '\\' => {
                    let next = self.next_raw().ok_or(Unreadable::Syntax)?;
                    text.extend((!unescaped.contains(next)).then_some('\\'));
                    text.push(next);
                }
                c => text.push(c),
            }
        }
    }

    fn backticks(&mut self, unescaped: &str) -> Result<Part> {
        let text = self.escaped('`', unescaped)?;
        let body = self.deeper(|inner| parse_late(&text, inner.depth, inner.budget))?;
        Ok(Part::Output(Box::new(body)))
    }

    /// Reads what follows `<(` or `>(`.
    pub fn process(&mut self, angle: char) -> Result<Part> {
        Ok(Part::Process {
            body: Box::new(self.deeper(|inner| inner.commands(true))?),
            reads: angle == '>',
        })
    }

    /// `None` for a `$` that starts nothing.
    fn dollar(&mut self, in_quotes: bool) -> Result<Option<Part>> {
        if self.eat('(') {
            if let Some(arithmetic) = self.arithmetic()? {
                return Ok(Some(arithmetic));
            }
            let body = self.deeper(|inner| inner.commands(true))?;
            return Ok(Some(Part::Output(Box::new(body))));
        }
        if self.eat('[') {
            let parts = self.enclosed(Some('['), ']', true)?;
            return Ok(Some(Part::Arithmetic(parts)));
        }
        let is_braced = self.eat('{');
        // bash 5.3 runs `${ command; }`, and older ones refuse it.
        if is_braced && self.next_if(|c| " \t\n|".contains(c)).is_some() {
            return Err(Unreadable::Syntax);
        }
        let is_special = |c: char| "@*#?-$!".contains(c) || (c.is_ascii_digit() && !is_braced);
        let name: String = match self.next_if(|c| is_special(c) && !(is_braced && c == '$')) {
            Some(special) => special.into(),
            None => std::iter::from_fn(|| self.next_if(is_name_char)).collect(),
        };
        let modifier = match is_braced {
            true => self.enclosed(None, '}', in_quotes)?,
            false if name.is_empty() => return Ok(None),
            false => Vec::new(),
        };
        Ok(Some(Part::Variable { name, modifier }))
    }

    /// After a `(`. Only its end tells `((a))` from the subshells in `((a); b)`.
    pub fn arithmetic(&mut self) -> Result<Option<Part>> {
        let start = self.rest;
        if self.eat('(') {
            match self.enclosed(Some('('), ')', true) {
                Ok(parts) if self.eat(')') => return Ok(Some(Part::Arithmetic(parts))),
                Ok(_) | Err(Unreadable::Syntax) => {}
                Err(limit) => return Err(limit),
            }
            self.budget.spend(16 * (start.len() - self.rest.len()))?;
            self.rest = start;
        }
        Ok(None)
    }

    /// Reads past the `close` that matches. With `in_quotes`, single quotes hide a `close` but do
    /// not stop a substitution.
    fn enclosed(&mut self, open: Option<char>, close: char, in_quotes: bool) -> Result<Parts> {
        self.deeper(|inner| {
            let (mut parts, mut unclosed) = (Vec::new(), 0_usize);
            loop {
                let c = inner.next().ok_or(Unreadable::Syntax)?;
                if c == close && unclosed == 0 {
                    return Ok(parts);
                }
                unclosed = unclosed + usize::from(Some(c) == open) - usize::from(c == close);
                let part = match c {
                    '<' | '>' if !in_quotes && inner.eat('(') => Some(inner.process(c)?),
                    '$' if in_quotes && inner.rest.starts_with('{') => inner.dollar(true)?,
                    _ => inner.quote_or_expansion(c)?,
                };
                match (part, parts.last_mut()) {
                    (Some(Part::Quoted(text)), _) if in_quotes && c == '\'' => {
                        let mut quoted = Scanner::new(&text, inner.depth, inner.budget)?;
                        parts.push(Part::Double(quoted.expanding(Until::End)?));
                    }
                    (Some(part), _) => parts.push(part),
                    (None, Some(Part::Bare(text))) => text.push(c),
                    (None, _) => parts.push(Part::Bare(c.into())),
                }
            }
        })
    }
}
