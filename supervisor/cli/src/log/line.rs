//! The ledger for people: one line an entry.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use zapbox_base::time::moment;
use zapbox_session::fitting;
use zapbox_store::ledger::UNANSWERABLE;
use zapbox_store::{Action, Event, Kind, Verdict};

use super::Row;
use crate::out::{Tone, paint, shown};

/// Enough of a session's id to tell it from the others, and to name it in a command.
const SHORT_ID: usize = 6;
const WHOLE_ID: usize = 12;
/// The longest word is `withdrawn`.
const WORD: usize = 9;
/// What is kept of a line in a very narrow terminal, which then wraps it.
const NARROWEST: usize = 20;

pub struct Lines {
    zone: TimeZone,
    /// A terminal's width. Without one, each line is whole and carries its own date.
    columns: Option<usize>,
    day: Option<Date>,
    pub cut_any: bool,
}

impl Lines {
    pub fn new(columns: Option<usize>) -> Lines {
        Lines {
            zone: TimeZone::system(),
            columns,
            day: None,
            cut_any: false,
        }
    }

    /// With its line end. At a terminal, a heading comes before each day's first entry.
    pub fn render(&mut self, row: &Row) -> String {
        let entry = &row.numbered.entry;
        let time = self.local(entry.time);
        let (word, tone, mut text) = self.describe(row);
        let session = shown(&entry.session);
        let Some(columns) = self.columns else {
            let time = time.strftime("%F %T");
            return format!("{time}  {session:WHOLE_ID$}  {word:WORD$}  {text}\n");
        };
        let mut heading = String::new();
        if self.day.replace(time.date()) != Some(time.date()) {
            heading = format!("{}\n", paint(Tone::Dim, time.strftime("%A %F")));
        }
        let session = fitting(&session, SHORT_ID);
        let place = format!("{}  {session:SHORT_ID$}", time.strftime("%T"));
        let room = (columns.saturating_sub(place.len() + 2 + WORD + 1)).max(NARROWEST);
        if fitting(&text, room).len() < text.len() {
            self.cut_any = true;
            text = cut(&text, room);
        }
        let (place, word) = (paint(Tone::Dim, place), paint(tone, word));
        format!("{heading}{place}  {word:WORD$} {text}\n")
    }

    fn local(&self, time: SystemTime) -> DateTime {
        self.zone.to_datetime(moment(time))
    }

    /// zapbox's own words come before the agent's, so that a long command cannot push them out.
    fn describe(&self, row: &Row) -> (&'static str, Tone, String) {
        let about =
            (row.about.as_ref()).map_or(String::new(), |(kind, action)| subject(*kind, action));
        let tone = |verdict: &Verdict, if_allowed| match verdict {
            Verdict::Allow => if_allowed,
            _ => Tone::Bad,
        };
        match &row.numbered.entry.event {
            Event::Start {
                agent,
                project,
                argv,
                missing,
                ..
            } => {
                let (agent, project) = (shown(agent), shown(project));
                let text = format!("{agent} in {project} {}", subject(Kind::Command, argv));
                let lacks = counted(missing.len() as u64, "protection");
                match missing.is_empty() {
                    true => ("start", Tone::Good, text),
                    false => ("start", Tone::Warn, format!("[{lacks} missing] {text}")),
                }
            }
            Event::End {
                status,
                seconds,
                files_changed,
            } => {
                let files =
                    files_changed.map(|files| format!(", {} changed", counted(files, "file")));
                let rest = format!("after {}{}", span(*seconds), files.unwrap_or_default());
                match status {
                    Some(0) => ("end", Tone::Good, format!("status 0 {rest}")),
                    Some(status) => ("end", Tone::Warn, format!("status {status} {rest}")),
                    None => ("crashed", Tone::Bad, format!("noticed {rest}")),
                }
            }
            Event::Action {
                verdict,
                rule,
                reason,
                count,
                ..
            } => {
                // At a terminal, only the reason that the rule's name does not suggest.
                let is_shown = |it: &&String| self.columns.is_none() || *it == UNANSWERABLE;
                let reason = joined(", ", reason.as_ref().filter(is_shown));
                let rule = rule.as_ref().map(|it| format!("[{}{reason}] ", shown(it)));
                let times = (*count > 1).then(|| format!("{count}x "));
                let text = rule.unwrap_or_default() + &times.unwrap_or_default() + &about;
                (verdict.name(), tone(verdict, Tone::Dim), text)
            }
            Event::Ask { rule, .. } => ("ask", Tone::Warn, format!("[{}] {about}", shown(rule))),
            Event::Answer {
                rule,
                verdict,
                outcome,
                by,
                medium,
                waited_ms,
                span: lasts,
                ..
            } => {
                let outcomes = ["approved", "denied", "expired", "withdrawn", "covered"];
                let word = outcomes.into_iter().find(|word| word == outcome);
                let how = format!("after {}", span(waited_ms / 1000))
                    + &joined(" via ", medium.as_ref())
                    + &joined(" for ", lasts.as_ref());
                let by = joined(" by ", by.as_ref());
                // At a terminal there is no room for all, and the ask's own line has the rule.
                let text = match self.columns {
                    Some(_) if row.about.is_some() => format!("[{how}] {about}"),
                    _ => format!("[{}, {how}{by}] {about}", shown(rule)),
                };
                (
                    word.unwrap_or(verdict.name()),
                    tone(verdict, Tone::Good),
                    text,
                )
            }
            Event::Pruned {
                entries, before, ..
            } => {
                let before = self.local(UNIX_EPOCH + Duration::from_millis(*before));
                let text = format!("{entries} from before {}", before.strftime("%F %T"));
                ("pruned", Tone::Dim, text)
            }
            Event::Unknown(fields) => ("unknown", Tone::Warn, crate::out::json_line(fields)),
        }
    }
}

/// `text` after `joint`, or nothing.
fn joined(joint: &str, text: Option<&String>) -> String {
    text.map_or(String::new(), |text| format!("{joint}{}", shown(text)))
}

fn subject(kind: Kind, action: &Action) -> String {
    let mark = match kind {
        Kind::Command | Kind::Script => "$",
        Kind::Tool => "tool:",
        Kind::Read | Kind::Write => "file:",
        Kind::Host => "host:",
        Kind::Credential => "key:",
    };
    match action {
        Action::Text(text) => format!("{mark} {}", shown(text)),
        Action::Hash(hash) => format!("{mark} (sha256 {})", shown(hash)),
    }
}

/// Ends with the number of characters that are left out.
fn cut(text: &str, columns: usize) -> String {
    let mark = |left_out: &str| format!("...(+{})", left_out.chars().count());
    let start = fitting(text, columns.saturating_sub(mark(text).len()));
    start.to_owned() + &mark(&text[start.len()..])
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// In its two largest units.
pub fn span(seconds: u64) -> String {
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        _ => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}
