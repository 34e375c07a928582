//! Where a heredoc ends, and what its body holds.

use super::Scanner;
use super::quoting::Until;
use crate::shell::tree::{Node, Part};
use crate::shell::{Result, Unreadable};

pub struct Heredoc {
    delimiter: String,
    /// Any quoting in the delimiter turns expansion off.
    is_quoted: bool,
    strips_tabs: bool,
}

impl Scanner<'_> {
    /// Reads what follows `<<`.
    pub fn heredoc(&mut self) -> Result<Heredoc> {
        let mut heredoc = Heredoc {
            delimiter: String::new(),
            is_quoted: false,
            strips_tabs: self.eat('-'),
        };
        while self.eat(' ') || self.eat('\t') {}
        while let Some(c) = self.next_if(|c| !" \t\n;&|<>()".contains(c)) {
            let parts = match self.quote_or_expansion(c)? {
                None => vec![Part::Bare(c.into())],
                Some(Part::Double(parts)) => {
                    heredoc.is_quoted = true;
                    parts
                }
                Some(part) => vec![part],
            };
            for part in parts {
                heredoc.is_quoted |= matches!(part, Part::Quoted(_));
                let (Part::Bare(text) | Part::Quoted(text)) = part else {
                    return Err(Unreadable::Syntax);
                };
                heredoc.delimiter += &text;
            }
        }
        if heredoc.delimiter.is_empty() && !heredoc.is_quoted {
            return Err(Unreadable::Syntax);
        }
        Ok(heredoc)
    }

    /// Reads the body, which starts here.
    pub fn document(&mut self, heredoc: &Heredoc, in_substitution: bool) -> Result<Part> {
        let body = self.body(heredoc, in_substitution);
        if heredoc.is_quoted {
            return Ok(Part::Document(vec![Part::Quoted(body)]));
        }
        let parts = match Scanner::new(&body, self.depth, self.budget)?.expanding(Until::End) {
            Err(Unreadable::Syntax) => vec![Part::Output(Box::new(Node::Invalid))],
            parts => parts?,
        };
        Ok(Part::Document(parts))
    }

    fn body(&mut self, heredoc: &Heredoc, in_substitution: bool) -> String {
        let mut body = String::new();
        while !self.rest.is_empty() {
            if heredoc.strips_tabs {
                self.rest = self.rest.trim_start_matches('\t');
            }
            let start = self.rest;
            let line = self.line(!heredoc.is_quoted);
            match line.strip_prefix(&heredoc.delimiter) {
                Some("") => break,
                // bash lets `EOF)` end both the heredoc and the substitution.
                Some(tail) if in_substitution && tail.contains(')') => {
                    self.rest = start.strip_prefix(&heredoc.delimiter).unwrap_or(start);
                    break;
                }
                _ => body.extend([&line, "\n"]),
            }
        }
        body
    }

    fn line(&mut self, joins: bool) -> String {
        let mut line = String::new();
        loop {
            let (piece, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
            self.rest = rest;
            line += piece;
            let backslashes = piece.len() - piece.trim_end_matches('\\').len();
            if !joins || backslashes.is_multiple_of(2) {
                return line;
            }
            line.pop();
        }
    }
}
