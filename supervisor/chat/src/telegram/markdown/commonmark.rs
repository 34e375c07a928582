//! Reads Markdown into a sheet, laid out for a phone.

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag};

use super::sheet::{Cell, Kind, Sheet, Style};
use crate::page::shorten;

/// Lists below this are not indented further.
const DEEPEST: usize = 4;
const LONGEST_TARGET: usize = 200;
/// How much of a column's heading is repeated in each row.
const LONGEST_LABEL: usize = 32;

pub fn read(markdown: &str) -> Sheet {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut reader = Reader {
        spare: markdown.len() + 4096,
        ..Reader::default()
    };
    let markdown = markdown.trim_start_matches('\u{feff}');
    for (event, place) in Parser::new_ext(markdown, options).into_offset_iter() {
        let mut after = markdown[place.end..].chars().enumerate();
        reader.stands_alone = after
            .find(|&(at, c)| at > 4 || !".,:;!?)*_".contains(c))
            .is_none_or(|(_, c)| c.is_whitespace());
        reader.take(event);
    }
    reader.sheet
}

#[derive(Default)]
struct Reader<'a> {
    sheet: Sheet,
    style: Style,
    /// Each open tag, with the style around it and the cell that it starts at.
    open: Vec<(Tag<'a>, Style, usize)>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// Where the last bullet ends. An item's first paragraph stays on that line.
    bullet: usize,
    /// The text of the open code block.
    code: Option<String>,
    headings: Vec<String>,
    column: usize,
    in_head: bool,
    /// Whether a word ends with this event. In `[github](..).com` the label is part of an address.
    stands_alone: bool,
    /// How many more bytes of link targets are shown. References could repeat one without end.
    spare: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, event: Event<'a>) {
        match event {
            Event::Start(tag) => {
                let around = self.style;
                self.start(&tag);
                self.open.push((tag, around, self.sheet.cells.len()));
            }
            Event::End(_) => {
                if let Some((tag, around, start)) = self.open.pop() {
                    self.style = around;
                    self.end(&tag, start);
                }
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.code
            {
                Some(code) => code.push_str(&text),
                None => self.write(&text),
            },
            Event::Code(text) => self.sheet.write(&text, self.style.code()),
            Event::SoftBreak | Event::HardBreak => self.write(&format!("\n{}", self.indent(0))),
            Event::Rule => {
                self.paragraph();
                self.write("———");
                self.end_lines(1);
            }
            Event::TaskListMarker(is_done) => self.write(if is_done { "☑ " } else { "☐ " }),
            // Their options are off.
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn start(&mut self, tag: &Tag) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.paragraph(),
            Tag::Heading { .. } => {
                self.paragraph();
                self.style.is_bold = true;
            }
            Tag::BlockQuote(_) => {
                self.paragraph();
                self.bullet = self.sheet.cells.len();
                self.style.is_quoted = true;
            }
            Tag::CodeBlock(_) => {
                self.end_lines(1);
                self.code = Some(String::new());
            }
            Tag::List(first) => {
                self.end_lines(1);
                self.lists.push(*first);
            }
            Tag::Item => self.item(),
            Tag::Table(_) => self.headings.clear(),
            Tag::TableHead => {
                self.paragraph();
                (self.column, self.in_head, self.style.is_italic) = (0, true, true);
            }
            Tag::TableRow => {
                self.end_lines(1);
                (self.column, self.in_head) = (0, false);
            }
            Tag::TableCell => self.table_cell(),
            Tag::Emphasis => self.style.is_italic = true,
            Tag::Strong => self.style.is_bold = true,
            Tag::Strikethrough => self.style.is_struck = true,
            _ => {}
        }
    }

    fn end(&mut self, tag: &Tag, start: usize) {
        match tag {
            Tag::CodeBlock(CodeBlockKind::Fenced(words)) => self.block(words),
            Tag::CodeBlock(CodeBlockKind::Indented) => self.block(""),
            Tag::List(_) => drop(self.lists.pop()),
            Tag::TableCell => {
                if self.in_head {
                    let heading =
                        String::from_iter(self.sheet.cells[start..].iter().map(|it| it.0));
                    self.headings.push(shorten(&heading, LONGEST_LABEL));
                } else if self.column > 0 && self.sheet.cells.len() == start {
                    // An empty cell needs no label.
                    self.sheet.cells.truncate(self.bullet);
                }
                self.column += 1;
            }
            // These show their target already.
            Tag::Link {
                link_type: LinkType::Autolink | LinkType::Email,
                ..
            } => {}
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => self.link(dest_url, start),
            _ => {}
        }
    }

    /// The `words` after the fence name a language, or else they are shown.
    fn block(&mut self, mut words: &str) {
        let is_name = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '+' | '#' | '-');
        if words.len() > LONGEST_LABEL || !words.chars().all(is_name) {
            self.write(std::mem::take(&mut words));
            self.end_lines(1);
        }
        self.sheet
            .block(&self.code.take().unwrap_or_default(), words);
        self.end_lines(1);
    }

    fn item(&mut self) {
        self.end_lines(1);
        let bullet = match self.lists.last_mut() {
            Some(Some(number)) => format!("{}. ", std::mem::replace(number, *number + 1)),
            _ => "• ".to_owned(),
        };
        self.write(&(self.indent(1) + &bullet));
        self.bullet = self.sheet.cells.len();
    }

    /// A phone is too narrow for columns, so each row becomes an item with a line for each cell.
    fn table_cell(&mut self) {
        self.bullet = self.sheet.cells.len();
        let label = match (self.in_head, self.column, self.headings.get(self.column)) {
            (true, 0, _) => String::new(),
            (true, ..) => " · ".to_owned(),
            (false, 0, _) => "• ".to_owned(),
            _ if self.headings.len() == 2 => ": ".to_owned(),
            (.., Some(heading)) if !heading.is_empty() => format!("\n    {heading}: "),
            _ => "\n    ".to_owned(),
        };
        self.write(&label);
        self.style.is_bold |= !self.in_head && self.column == 0;
    }

    /// A target hides only behind plain words, and only if it is on the web. Others are written out.
    fn link(&mut self, target: &str, start: usize) {
        let Some(spare) = self.spare.checked_sub(target.len()) else {
            return;
        };
        self.spare = spare;
        let label = &self.sheet.cells[start..];
        let is_word = |c: char| c.is_ascii_alphanumeric() || " -_,'#()".contains(c);
        let is_plain = |cell: &Cell| is_word(cell.0) && cell.1.kind == Kind::Prose;
        let before = self.sheet.cells[..start].last();
        let is_words = label.len() <= LONGEST_TARGET
            && label.iter().any(|cell| cell.0.is_ascii_alphanumeric())
            && label.iter().all(is_plain)
            && self.stands_alone
            && before.is_none_or(|cell| " \n(".contains(cell.0));
        if is_words && is_web(target) && target.len() <= LONGEST_TARGET {
            let kind = Kind::Link(self.sheet.attribute(target));
            for cell in &mut self.sheet.cells[start..] {
                cell.1.kind = kind;
            }
        } else if !target.is_empty() && !label.iter().map(|cell| cell.0).eq(target.chars()) {
            self.write(" (");
            match is_web(target) {
                true => self.write(target),
                false => self.sheet.write(target, self.style.code()),
            }
            self.write(")");
        }
    }

    fn paragraph(&mut self) {
        if self.sheet.cells.len() != self.bullet {
            let before_newline = self.sheet.cells.iter().rev().nth(1);
            let is_tight =
                !self.lists.is_empty() || before_newline.is_some_and(|it| it.1.is_block());
            self.end_lines(if is_tight { 1 } else { 2 });
            self.write(&self.indent(0));
        }
    }

    fn indent(&self, less: usize) -> String {
        "   ".repeat(self.lists.len().min(DEEPEST).saturating_sub(less))
    }

    fn end_lines(&mut self, count: usize) {
        self.sheet.end_lines(count, self.style);
    }

    fn write(&mut self, text: &str) {
        self.sheet.write(text, self.style);
    }
}

/// Whether `target` is an http(s) address whose host is what it seems, with no `user@` before it.
fn is_web(target: &str) -> bool {
    let url = zapbox_base::Url::split(target);
    let is_host = |c: char| c.is_ascii_alphanumeric() || ".-:".contains(c);
    let is_safe = |c: char| c.is_ascii_graphic() && !"\"<>\\".contains(c);
    url.is_http()
        && url.login.is_none()
        && url.server.contains('.')
        && url.server.chars().all(is_host)
        && target.chars().all(is_safe)
}
