//! How a probe looks: as pages of rows that fit the window, or as one line.

use std::time::Duration;

use zapbox_store::{Probe, Span};

pub const BELL: u8 = 0x07;

/// The labels' column. Text never starts left of it, so it cannot pass for a label or the keys.
const MARGIN: usize = 10;
/// Rows that are not the probe's text: the title, a gap, the deadline, the cut and the keys.
const FRAME: usize = 5;
const NARROWEST: usize = 20;

/// Which keys the last row offers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyHint<'a> {
    Nothing,
    Wait,
    Pages,
    /// All but approval, because some of the text has not been shown.
    Denial,
    Approval,
    Confirmation(Span),
    /// What has been typed of the reason for a denial.
    Reason(&'a str),
}

pub struct Layout {
    pub offers_always: bool,
    fields: [(&'static str, String); 7],
    lines: Vec<String>,
    height: usize,
    width: usize,
}

impl Layout {
    pub fn new(probe: &Probe, size: (u16, u16)) -> Layout {
        let stake = probe.stake.clone().unwrap_or_default();
        let fields = [
            ("Command", &probe.action),
            ("Folder", &probe.cwd),
            ("Rule", &probe.rule),
            ("At stake", &stake),
            ("Reason", &probe.reason),
            ("Probe", &probe.id),
            ("Scope", &probe.allowance),
        ];
        let fields = fields.map(|(label, text)| (label, printable(text)));
        let mut layout = Layout {
            offers_always: probe.offers_always(),
            fields,
            lines: Vec::new(),
            height: 0,
            width: 0,
        };
        layout.resize(size);
        layout
    }

    pub fn resize(&mut self, (rows, columns): (u16, u16)) {
        (self.height, self.width) = (rows.into(), columns.into());
        self.lines.clear();
        if self.height <= FRAME || self.width < NARROWEST {
            return;
        }
        for (label, text) in &self.fields {
            let (mut margin, mut rest) = (*label, text.as_str());
            while !rest.is_empty() {
                let mut line = fitting(rest, self.width - MARGIN);
                // Only prose breaks at spaces: in a command, a break must not look like one.
                if *label == "Reason" && line.len() < rest.len() {
                    line = line.rfind(' ').map_or(line, |space| &line[..=space]);
                }
                self.lines.push(format!("{margin:MARGIN$}{line}"));
                (margin, rest) = ("", &rest[line.len()..]);
            }
        }
    }

    /// Zero if the window is too small to show the probe at all.
    pub fn pages(&self) -> usize {
        self.lines.len().div_ceil(self.page_length())
    }

    pub fn rows(
        &self,
        page: usize,
        offer: KeyHint,
        time_left: Duration,
        others: usize,
    ) -> Vec<String> {
        let mut rows = match self.lines.chunks(self.page_length()).nth(page) {
            None => vec![
                "zapbox asks".into(),
                "Enlarge the window".into(),
                "or Ctrl-C to deny".into(),
            ],
            Some(text) => {
                let mut rows = vec![title(others), String::new()];
                rows.extend_from_slice(text);
                rows.extend([deadline(time_left), self.cut(page), self.keys(offer)]);
                rows
            }
        };
        rows.truncate(self.height);
        for row in &mut rows {
            row.truncate(fitting(row, self.width).len());
        }
        rows
    }

    fn page_length(&self) -> usize {
        self.height.saturating_sub(FRAME).max(1)
    }

    fn cut(&self, page: usize) -> String {
        match (page + 1, self.pages()) {
            (_, 1) => String::new(),
            (page, pages) if page == pages => format!("Page {page} of {pages}: the end"),
            (page, pages) => {
                format!("Page {page} of {pages}: the text is cut here. Read to the end to approve")
            }
        }
    }

    fn keys(&self, offer: KeyHint) -> String {
        let (pages, back) = match self.pages() {
            ..=1 => ("", ""),
            _ => ("Space next page  b back", "  b back"),
        };
        let others = "n deny  r deny with a reason  t 10 minutes  s session";
        match offer {
            KeyHint::Nothing => String::new(),
            KeyHint::Wait => "(keys count once the keyboard is quiet)".into(),
            KeyHint::Pages => pages.into(),
            KeyHint::Denial => format!("{pages}  n deny  r deny with a reason"),
            KeyHint::Approval if self.offers_always => {
                // With every key offered, the row must still fit into 80 columns.
                let yes = if back.is_empty() { "approve" } else { "once" };
                format!("y {yes}  {others}  a always{back}")
            }
            KeyHint::Approval => format!("y approve  {others}{back}"),
            KeyHint::Confirmation(Span::Session) => {
                "Enter allows the scope for this session".into()
            }
            KeyHint::Confirmation(Span::Always) => {
                "Enter allows the scope always, in every later session".into()
            }
            KeyHint::Confirmation(Span::For(time)) => {
                format!("Enter allows the scope for {} minutes", time.as_secs() / 60)
            }
            KeyHint::Reason(typed) => {
                let mut line = format!("Why (Enter denies): {}", printable(typed));
                // The end is what is being typed.
                while fitting(&line, self.width).len() < line.len() {
                    line.remove(0);
                }
                line
            }
        }
    }
}

/// Shows the start of a notice in the gap below the title. All of it is printed after the prompt.
pub fn add_notice(rows: &mut [String], notice: &str, (_, columns): (u16, u16)) {
    if let Some(gap) = rows.get_mut(1).filter(|gap| gap.is_empty()) {
        *gap = fitting(&printable(notice), columns.into()).to_owned();
    }
}

fn title(others: usize) -> String {
    match others {
        0 => "zapbox asks: may this run?".into(),
        _ => format!("zapbox asks: may this run? ({others} more waiting)"),
    }
}

fn deadline(time_left: Duration) -> String {
    let left = match time_left.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds => format!("{} min", (seconds + 30) / 60),
    };
    format!("{:MARGIN$}in {left}; no answer is a denial", "Deadline")
}

/// What turns the rows `before` into `after`; with none before, it clears the screen first.
/// Rows that stay are left alone, so that the user can select and copy them.
pub fn paint(before: &[String], after: &[String], may_bold: bool) -> String {
    let mut output = String::from_iter(before.is_empty().then_some("\x1b[H\x1b[2J"));
    for index in 0..before.len().max(after.len()) {
        if before.get(index) != after.get(index) {
            let text = after.get(index).map_or("", String::as_str);
            let is_edge = index == 0 || index + 1 == after.len();
            let bold = u8::from(is_edge && may_bold);
            output += &format!("\x1b[{};1H\x1b[2K\x1b[{bold}m{text}\x1b[m", index + 1);
        }
    }
    output
}

/// The line for stderr when there is no terminal to prompt on.
pub fn notice(probe: &Probe) -> String {
    let (id, rule, action, cwd) = (&probe.id, &probe.rule, &probe.action, &probe.cwd);
    printable(&format!(
        "probe {id} ({rule}) waits: {action} (in {cwd}). Answer with `zapbox approve {id}` or `zapbox deny {id}`"
    ))
}

/// The gate has escaped the command and the folder. This is the last line of defence, for every field.
fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            ' '..='~' => printable.push(character),
            _ => printable.extend(character.escape_debug()),
        }
    }
    printable
}

/// The longest start of `text` that is sure to fit. Terminals disagree on widths beyond ASCII, so
/// each such character is given two columns: a row may end early, but never runs off the screen.
pub fn fitting(text: &str, columns: usize) -> &str {
    let mut used = 0;
    let end = text.find(|character: char| {
        used += if character.is_ascii() { 1 } else { 2 };
        used > columns
    });
    &text[..end.unwrap_or(text.len())]
}
