//! One pass over the text that measures its depth and leaves a flat outline for the parser.
//!
//! rable parses a substitution again for each one around it, and hands backticks, defaults and
//! heredocs back as text. So each quote, expansion and heredoc is read here, once, and stands in
//! the outline as its number in single quotes: `echo "a b" $(date)` becomes `echo '0' '1'`.

mod grammar;
mod heredoc;
mod nesting;
mod quoting;

use heredoc::Heredoc;
use nesting::{Closed, Nesting};

use super::limits::{Budget, OVERHEAD, check_depth};
use super::tree::{Node, Part};
use super::value::split_name;
use super::{Result, Unreadable};

/// The parser looks through a whole word for each `{` or `[` in it, so it is shown only those that
/// it may need.
const MOST_BRACKETS: usize = 8;

pub fn parse(text: &str, depth: usize, budget: &mut Budget) -> Result<Node> {
    Scanner::new(text, depth, budget)?.commands(false)
}

/// For text that bash parses only when it runs it, so that a mistake there spoils nothing else.
pub fn parse_late(text: &str, depth: usize, budget: &mut Budget) -> Result<Node> {
    match parse(text, depth, budget) {
        Err(Unreadable::Syntax) => Ok(Node::Invalid),
        parsed => parsed,
    }
}

#[derive(Default)]
pub struct Outline {
    pub text: String,
    pub parts: Vec<Option<Part>>,
    /// How many operators it has. Each may put the parser's tree one level deeper.
    pub operators: usize,
    nesting: Nesting,
    word_start: usize,
    brackets: usize,
    /// The heredocs whose bodies start after this line, each with its place in `parts`.
    waiting: Vec<(usize, Heredoc)>,
}

impl Outline {
    fn lift(&mut self, part: Part) {
        self.text += &format!("'{}'", self.parts.len());
        self.parts.push(Some(part));
    }

    fn word(&self) -> &str {
        &self.text[self.word_start..]
    }

    fn end_word(&mut self) {
        if !self.word().is_empty() {
            self.nesting.word(&self.text[self.word_start..]);
        }
        self.word_start = self.text.len();
        self.brackets = 0;
    }

    fn between_words(&mut self, text: &str) {
        self.end_word();
        self.text += text;
        self.word_start = self.text.len();
    }
}

pub struct Scanner<'a> {
    pub rest: &'a str,
    pub depth: usize,
    pub budget: &'a mut Budget,
}

impl<'a> Scanner<'a> {
    pub fn new(rest: &'a str, depth: usize, budget: &'a mut Budget) -> Result<Scanner<'a>> {
        budget.spend(OVERHEAD + rest.len())?;
        Ok(Scanner {
            rest,
            depth,
            budget,
        })
    }

    /// The next character, even if it starts a line continuation.
    pub fn next_raw(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    pub fn next_if(&mut self, wanted: impl FnOnce(char) -> bool) -> Option<char> {
        self.rest = self.rest.trim_start_matches("\\\n");
        self.rest.chars().next().filter(|next| wanted(*next))?;
        self.next_raw()
    }

    pub fn next(&mut self) -> Option<char> {
        self.next_if(|_| true)
    }

    pub fn eat(&mut self, wanted: char) -> bool {
        self.next_if(|next| next == wanted).is_some()
    }

    pub fn deeper<T>(&mut self, scan: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        check_depth(self.depth + 1)?;
        self.depth += 1;
        let scanned = scan(self);
        self.depth -= 1;
        scanned
    }

    /// Reads to the end of the text, or past the `)` of a substitution.
    pub fn commands(&mut self, in_substitution: bool) -> Result<Node> {
        let mut outline = Outline::default();
        let outer = self.depth;
        let is_closed = self.fill(&mut outline, in_substitution);
        self.depth = outer;
        if is_closed? != in_substitution || (in_substitution && !outline.waiting.is_empty()) {
            return Err(Unreadable::Syntax);
        }
        self.budget.spend(OVERHEAD)?;
        grammar::parse(outline)
    }

    /// Whether it stopped at a `)` that it had not opened.
    fn fill(&mut self, outline: &mut Outline, in_substitution: bool) -> Result<bool> {
        let outer = self.depth;
        while let Some(c) = self.next() {
            match c {
                ')' => {
                    outline.end_word();
                    match outline.nesting.close() {
                        Closed::Nothing => return Ok(true),
                        Closed::Group => outline.between_words(")"),
                        Closed::PartOfWord => outline.text.push(')'),
                    }
                }
                '(' => self.parenthesis(outline)?,
                ' ' | '\t' => outline.between_words(" "),
                ';' | '&' | '|' | '\n' => self.separator(c, outline, in_substitution)?,
                '<' | '>' => self.angle(c, outline)?,
                '#' if outline.word().is_empty() => {
                    self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
                }
                _ => self.in_word(c, outline)?,
            }
            self.depth = outer + outline.nesting.depth();
            check_depth(self.depth)?;
        }
        Ok(false)
    }

    fn in_word(&mut self, c: char, outline: &mut Outline) -> Result<()> {
        outline.brackets += usize::from(c == '[');
        let is_surplus = match c {
            '[' => outline.brackets > MOST_BRACKETS,
            '{' => !(outline.word().is_empty() && self.brace_is_grammar()),
            _ => false,
        };
        match self.quote_or_expansion(c)? {
            Some(part) => outline.lift(part),
            // To bash these are letters here. The parser might take them for a comment or a space.
            None if c == '#' || c.is_whitespace() || is_surplus => {
                outline.lift(Part::Bare(c.into()));
            }
            None => outline.text.push(c),
        }
        Ok(())
    }

    /// After a `{`: whether it opens a group, or names a descriptor as in `{log}>file`.
    fn brace_is_grammar(&self) -> bool {
        let rest = self.rest.trim_start_matches("\\\n");
        let after_name = split_name(rest).1;
        rest.starts_with([' ', '\t', '\n', '(', '<', '>'])
            || after_name.starts_with("}>")
            || after_name.starts_with("}<")
    }

    fn separator(&mut self, c: char, outline: &mut Outline, in_substitution: bool) -> Result<()> {
        let before = outline.text.chars().next_back();
        outline.between_words(c.encode_utf8(&mut [0; 4]));
        outline.operators += 1;
        match (before, c) {
            (Some('<' | '>'), '&' | '|') => {}
            (Some(';'), ';' | '&') => outline.nesting.end_arm(),
            _ => outline.nesting.separator(),
        }
        if c == '\n' {
            for (place, heredoc) in outline.waiting.drain(..) {
                outline.parts[place] = Some(self.document(&heredoc, in_substitution)?);
            }
        }
        Ok(())
    }

    fn parenthesis(&mut self, outline: &mut Outline) -> Result<()> {
        let negates = outline.word() == "!" && outline.nesting.starts_command();
        if outline.word().ends_with(['=', '@', '?', '+', '*', '!']) && !negates {
            outline.nesting.open(true);
            outline.between_words("(");
            return Ok(());
        }
        outline.end_word();
        if !outline.nesting.holds_commands() {
            outline.between_words("(");
        } else if let Some(arithmetic) = self.arithmetic()? {
            outline.text += " ((";
            outline.lift(arithmetic);
            if outline.nesting.after_for {
                outline.between_words(";;");
            }
            outline.between_words("))");
            outline.nesting.separator();
            return Ok(());
        } else {
            outline.between_words(" ( ");
        }
        outline.nesting.open(false);
        Ok(())
    }

    fn angle(&mut self, c: char, outline: &mut Outline) -> Result<()> {
        if self.eat('(') {
            outline.lift(self.process(c)?);
        } else if c == '>' {
            outline.between_words(">");
        } else if !self.eat('<') {
            outline.between_words("<");
        } else if self.eat('<') {
            outline.between_words("<<<");
        } else {
            // The parser is shown a here-string, and the body is filled in at the end of the line.
            outline.between_words("<<<");
            outline.waiting.push((outline.parts.len(), self.heredoc()?));
            outline.lift(Part::Document(Vec::new()));
        }
        Ok(())
    }
}
