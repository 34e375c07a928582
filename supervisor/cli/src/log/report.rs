//! `zapbox log report`.

use std::fmt::Display;

use clap::Args;
use zapbox_base::Context;

use super::Selection;
use crate::log::line::{counted, span};
use crate::log::tally;
use crate::log::tally::AskingRule;
use crate::out::{Tone, paint, shown};
use crate::{Error, out};

const LONGEST_LIST: usize = 10;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  zapbox log report --since 8h\n  zapbox log report --json 3f2a"
)]
pub struct Report {
    /// Print JSON, with every list whole
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

impl Report {
    pub fn execute(self, context: &Context) -> Result<(), Error> {
        let report = tally::report(&self.selection.open(context)?)?;
        if self.json {
            out::json(report);
            return Ok(());
        }
        let answers = report
            .answers
            .iter()
            .map(|(outcome, count)| (*count, shown(outcome)));
        let waited = (report.waited_ms >= 1000)
            .then(|| format!("; waited {} in all", span(report.waited_ms / 1000)));
        out::line(format_args!(
            "Sessions       {}{}",
            report.sessions,
            parts([(report.crashed, "crashed")])
        ));
        out::line(format_args!("Allowed        {}", report.allowed));
        out::line(format_args!("Refused        {}", report.refused));
        out::line(format_args!(
            "Asked          {}{}{}",
            report.asked,
            parts(answers),
            waited.unwrap_or_default()
        ));
        out::line(format_args!("Files changed  {}", report.files_changed));
        list("Rules that ask most", &report.asking_rules, asking);
        list("Rules that refused", &report.refusing_rules, |it| {
            (it.refused, shown(&it.rule))
        });
        list("Hosts, by connections made", &report.hosts, |it| {
            (
                it.allowed,
                shown(&it.host) + &parts([(it.refused, "refused")]),
            )
        });
        list("Files changed", &report.changes, |it| {
            (
                it.files,
                format!("zapbox diff --stat {}", shown(&it.session)),
            )
        });
        Ok(())
    }
}

fn asking(rule: &AskingRule) -> (u64, String) {
    let counts = parts([
        (rule.approved, "approved"),
        (rule.unanswerable, "refused with nobody to ask"),
    ]);
    let mut text = format!(
        "{}{counts}\n{:8}to quiet: {}",
        shown(&rule.rule),
        "",
        rule.quiet
    );
    if let Some(caveat) = rule.caveat {
        text += &format!("\n{:8}{}", "", paint(Tone::Dim, format!("({caveat})")));
    }
    (rule.asked.saturating_add(rule.unanswerable), text)
}

/// ` (2 approved, 1 denied)`, without what never happened.
fn parts(counts: impl IntoIterator<Item = (u64, impl Display)>) -> String {
    let happened = counts.into_iter().filter(|(count, _)| *count > 0);
    let parts: Vec<_> = happened
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    if parts.is_empty() {
        String::new()
    } else {
        format!(" ({})", parts.join(", "))
    }
}

fn list<T>(title: &str, items: &[T], describe: impl Fn(&T) -> (u64, String)) {
    if !items.is_empty() {
        out::line(format_args!("\n{title}"));
    }
    for (count, text) in items.iter().take(LONGEST_LIST).map(describe) {
        out::line(format_args!("{count:6}  {text}"));
    }
    if let more @ 1.. = items.len().saturating_sub(LONGEST_LIST) {
        out::line(format_args!(
            "{:8}and {}, which --json lists",
            "",
            counted(more as u64, "other")
        ));
    }
}
