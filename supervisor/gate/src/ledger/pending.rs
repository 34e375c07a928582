//! An action as it was seen: not yet scrubbed, quoted or cut.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::SystemTime;

use zapbox_policy::{RuleId, ToolCall, ToolKind};
use zapbox_store::ledger::{Action, Event, Kind, Verdict};

use super::Redactor;

/// What the ledger is to say that an action was. A probe may show the owner more.
#[derive(Clone, PartialEq)]
pub struct RawAction {
    pub(crate) kind: Kind,
    wording: Wording,
}

#[derive(Clone, PartialEq)]
enum Wording {
    Words(Vec<OsString>),
    Text(String),
}

impl RawAction {
    pub fn words(kind: Kind, words: Vec<OsString>) -> RawAction {
        let wording = Wording::Words(words);
        RawAction { kind, wording }
    }

    pub fn text(kind: Kind, text: impl ToString) -> RawAction {
        let wording = Wording::Text(text.to_string());
        RawAction { kind, wording }
    }

    /// A tool's name and what it touches. Its other input may be a file's content.
    pub fn tool(call: &ToolCall) -> RawAction {
        let subjects = match &call.kind {
            ToolKind::Read(paths) | ToolKind::Edit(paths) => {
                paths.iter().map(OsString::from).collect()
            }
            ToolKind::Fetch(url) => vec![url.into()],
            ToolKind::Inert | ToolKind::Other => Vec::new(),
        };
        let name = vec![call.name.as_str().into()];
        RawAction::words(Kind::Tool, [name, subjects].concat())
    }

    pub(crate) fn redacted(&self, redactor: &Redactor) -> Action {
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
pub(crate) struct PendingEntry {
    pub time: SystemTime,
    pub action: RawAction,
    pub cwd: PathBuf,
    pub verdict: Verdict,
    /// The rule that spoke, and why it ended so.
    pub cause: Option<(RuleId, String)>,
    pub count: u32,
}

impl PendingEntry {
    /// Commands and tool calls each have their own entry, since their order tells the story.
    /// One that the ledger itself refuses is tried again at each place on PATH.
    pub fn folds(&self) -> bool {
        let rule = self.cause.as_ref().map(|(rule, _)| rule);
        rule == Some(&RuleId::LEDGER_UNWRITABLE)
            || matches!(
                self.action.kind,
                Kind::Host | Kind::Read | Kind::Write | Kind::Credential
            )
    }

    pub fn repeats(&self, other: &PendingEntry) -> bool {
        (&self.action, self.verdict, &self.cause, &self.cwd)
            == (&other.action, other.verdict, &other.cause, &other.cwd)
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        size_of::<PendingEntry>() + self.action.bytes() + self.cwd.as_os_str().len()
    }

    pub fn event(&self, redactor: &Redactor) -> Event {
        let cause = self.cause.as_ref();
        Event::Action {
            kind: self.action.kind,
            action: self.action.redacted(redactor),
            cwd: redactor.path(&self.cwd),
            verdict: self.verdict,
            rule: cause.map(|(rule, _)| redactor.text(rule.as_str())),
            reason: cause.map(|(_, reason)| redactor.text(reason)),
            count: self.count.into(),
        }
    }
}
