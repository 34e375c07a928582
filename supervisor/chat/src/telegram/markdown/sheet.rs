//! Styled characters, of which none is hidden and none makes a command.

use zapbox_base::Shown;

use crate::page::shown;

/// A longer word, or one that changes its style more often, is shown as code. So a page never has
/// to be cut within a word of prose, where the cut could leave a `/command` standing alone.
const LONGEST_WORD: usize = 1000;
const MOST_STYLES: usize = 8;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Prose,
    Code,
    /// With its language, as an index into [`Sheet::attributes`].
    Block(u32),
    /// With its target, likewise.
    Link(u32),
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Style {
    pub kind: Kind,
    pub is_bold: bool,
    pub is_italic: bool,
    pub is_struck: bool,
    pub is_quoted: bool,
}

impl Style {
    /// Telegram lets code have no other style.
    pub fn code(self) -> Style {
        Style {
            kind: Kind::Code,
            is_quoted: self.is_quoted,
            ..Style::default()
        }
    }

    pub fn is_block(self) -> bool {
        matches!(self.kind, Kind::Block(_))
    }

    /// Telegram finds no links, mentions or commands in code.
    pub fn is_inert(self) -> bool {
        self.kind == Kind::Code || self.is_block()
    }
}

pub type Cell = (char, Style);

#[derive(Default)]
pub struct Sheet {
    pub cells: Vec<Cell>,
    pub attributes: Vec<String>,
}

impl Sheet {
    pub fn write(&mut self, text: &str, style: Style) {
        for c in text.replace("\r\n", "\n").chars() {
            let before = self.cells.last().map_or(' ', |cell| cell.0);
            match c {
                // Telegram would make it one space.
                '\t' => self.cells.extend([(' ', style); 4]),
                '\u{a0}' | '\u{202f}' | '\u{3000}' if !style.is_inert() => {
                    self.cells.push((' ', style))
                }
                _ if c == '\n' || Shown::is_visible(c) || joins(before, c) => {
                    self.cells.push((c, style))
                }
                _ => self
                    .cells
                    .extend(shown(c.to_string()).chars().map(|c| (c, style))),
            }
        }
    }

    pub fn block(&mut self, text: &str, language: &str) {
        let style = Style {
            kind: Kind::Block(self.attribute(language)),
            ..Style::default()
        };
        self.write(text.trim_end_matches(['\r', '\n']), style);
    }

    pub fn attribute(&mut self, value: &str) -> u32 {
        self.attributes.push(value.to_owned());
        (self.attributes.len() - 1) as u32
    }

    /// Ends the line, and with a `count` of 2 the paragraph, unless that is done.
    pub fn end_lines(&mut self, count: usize, style: Style) {
        let ends = self.cells.iter().rev().take(count);
        let missing = count - ends.take_while(|cell| cell.0 == '\n').count();
        if !self.cells.is_empty() {
            self.cells
                .extend(std::iter::repeat_n(('\n', style), missing));
        }
    }

    /// Turns each word that a tap would act on into code.
    ///
    /// It looks at the finished text, as Telegram does: `/**stop**` is a command too.
    pub fn defuse(&mut self) {
        let is_one_word = |a: &Cell, b: &Cell| a.0.is_ascii_graphic() && b.0.is_ascii_graphic();
        for word in self.cells.chunk_by_mut(is_one_word) {
            let is_unwieldy =
                word.len() > LONGEST_WORD || word.chunk_by(|a, b| a.1 == b.1).count() > MOST_STYLES;
            let live = if is_unwieldy {
                word
            } else if (0..word.len()).any(|at| acts(word, at)) {
                let is_edge = |cell: &&Cell| "()\"'.,:;!?".contains(cell.0);
                let end = word.len() - word.iter().rev().take_while(is_edge).count();
                &mut word[..end]
            } else {
                continue;
            };
            for (_, style) in live.iter_mut().filter(|cell| !cell.1.is_block()) {
                *style = style.code();
            }
        }
    }
}

/// Whether a command, a mention or an address other than the web's has its sign at `at`.
fn acts(word: &[Cell], at: usize) -> bool {
    let (before, [(sign, style), (next, _), ..]) = word.split_at(at) else {
        return false;
    };
    let follows = |text: &str| {
        let mut cells = before.iter().rev();
        (text.chars().rev()).all(|c| cells.next().is_some_and(|cell| cell.0 == c))
    };
    let starts_name = next.is_ascii_alphanumeric() || *next == '_';
    let is_within = before
        .last()
        .is_some_and(|cell| cell.0.is_ascii_alphanumeric());
    let acts = match sign {
        '/' => starts_name && !is_within && !follows("http:/") && !follows("https:/"),
        '@' => starts_name && !is_within && !follows("/"),
        ':' => starts_name && follows("tg"),
        _ => false,
    };
    acts && !style.is_inert()
}

/// Whether `c` is an accent, a vowel sign or an emoji's joiner, which `before` gives a shape.
fn joins(before: char, c: char) -> bool {
    match c {
        '\u{200c}' | '\u{200d}' => !before.is_ascii() && !matches!(before, '\u{200c}' | '\u{200d}'),
        '\u{fe0f}' => before != c && (!before.is_ascii() || before.is_ascii_digit()),
        // Telegram drops the first three, and the others have no shape.
        '\u{30a}' | '\u{333}' | '\u{33f}' | '\u{34f}' | '\u{17b4}' | '\u{17b5}' => false,
        '\u{180b}'..='\u{180f}' | '\u{fe00}'..='\u{fe0e}' | '\u{e0000}'.. => false,
        // Rust's debug form escapes a combining mark only at the start of a text.
        _ => {
            let is_mark = c.escape_debug().len() > 1 && format!("a{c}").escape_debug().count() == 2;
            is_mark && !before.is_whitespace()
        }
    }
}
