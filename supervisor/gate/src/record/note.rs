//! An action as it was seen: not yet scrubbed, quoted or cut.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use zapbox_policy::{ToolCall, ToolKind};
use zapbox_store::ledger::{Action, Event, Kind, Verdict};

use super::{Redactor, UNRECORDED};

/// What the ledger is to say that an action was. A probe may show the owner more.
#[derive(Clone, PartialEq)]
pub(crate) struct Deed {
    pub kind: Kind,
    wording: Wording,
}

#[derive(Clone, PartialEq)]
enum Wording {
    Words(Vec<OsString>),
    Text(String),
}

impl Deed {
    pub fn words(kind: Kind, words: Vec<OsString>) -> Deed {
        let wording = Wording::Words(words);
        Deed { kind, wording }
    }

    pub fn text(kind: Kind, text: impl ToString) -> Deed {
        let wording = Wording::Text(text.to_string());
        Deed { kind, wording }
    }

    /// A tool's name and what it touches. Its other input may be a file's content.
    pub fn tool(call: &ToolCall) -> Deed {
        let subjects = match &call.kind {
            ToolKind::Read(paths) | ToolKind::Edit(paths) => {
                paths.iter().map(OsString::from).collect()
            }
            ToolKind::Fetch(url) => vec![url.into()],
            ToolKind::Inert | ToolKind::Other => Vec::new(),
        };
        let name = vec![call.name.as_str().into()];
        Deed::words(Kind::Tool, [name, subjects].concat())
    }

    pub fn action(&self, redactor: &Redactor) -> Action {
        match &self.wording {
            Wording::Words(words) => redactor.command(words),
            Wording::Text(host) if self.kind == Kind::Host => Action::Text(redactor.text(host)),
            Wording::Text(text) => redactor.action(text),
        }
    }

    fn bytes(&self) -> usize {
        match &self.wording {
            Wording::Words(words) => words.iter().map(|it| it.len() + size_of_val(it)).sum(),
            Wording::Text(text) => text.len(),
        }
    }
}

/// An action that was settled with no probe.
pub(crate) struct Note {
    pub time: SystemTime,
    pub deed: Deed,
    pub cwd: PathBuf,
    verdict: Verdict,
    /// The rule that spoke, and why it ended so.
    cause: Option<(String, String)>,
    pub count: u32,
}

impl Note {
    pub fn new(deed: Deed, cwd: &Path, verdict: Verdict) -> Note {
        Note {
            time: SystemTime::now(),
            deed,
            cwd: cwd.to_owned(),
            verdict,
            cause: None,
            count: 1,
        }
    }

    pub fn because(self, rule: &str, reason: &str) -> Note {
        let cause = Some((rule.to_owned(), reason.to_owned()));
        Note { cause, ..self }
    }

    /// Commands and tool calls each have their own entry, since their order tells the story.
    /// One that the ledger itself refuses is tried again at each place on PATH.
    pub fn folds(&self) -> bool {
        let rule = self.cause.as_ref().map(|(rule, _)| rule.as_str());
        rule == Some(UNRECORDED)
            || matches!(self.deed.kind, Kind::Host | Kind::Write | Kind::Credential)
    }

    pub fn repeats(&self, other: &Note) -> bool {
        (&self.deed, self.verdict, &self.cause, &self.cwd)
            == (&other.deed, other.verdict, &other.cause, &other.cwd)
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Note>() + self.deed.bytes() + self.cwd.as_os_str().len()
    }

    pub fn event(&self, redactor: &Redactor) -> Event {
        let cause = self.cause.as_ref();
        Event::Action {
            kind: self.deed.kind,
            action: self.deed.action(redactor),
            cwd: redactor.path(&self.cwd),
            verdict: self.verdict,
            rule: cause.map(|(rule, _)| redactor.text(rule)),
            reason: cause.map(|(_, reason)| redactor.text(reason)),
            count: self.count.into(),
        }
    }
}
