//! `zapbox log` and its subcommands.

mod entries;
mod json;
mod line;
pub mod moment;
mod progress;
mod reader;

mod report;
mod rescan;

#[cfg(test)]
mod tests;
mod verify;

use std::time::SystemTime;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use zapbox_base::Context;
use zapbox_store::{Filter, Verdict};

use crate::Error;
use reader::{Reader, Row};

#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:\n  zapbox log\n  zapbox log --verdict deny --since 8h\n  zapbox log --follow 3f2a\n  zapbox log --json | jq -r .action"
)]
pub struct Log {
    #[command(subcommand)]
    command: Option<LogCommand>,
    #[command(flatten)]
    entries: entries::Entries,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Subcommand)]
enum LogCommand {
    /// Check that no entry was edited, removed, reordered or cut off
    Verify(verify::Verify),
    /// Summarise: counts, the rules that ask most and what would quiet them, hosts, files changed
    Report(report::ReportCommand),
    /// Judge the recorded commands by today's rules, without running them
    Rescan(rescan::RescanCommand),
}

impl Log {
    pub fn execute(self, context: &Context) -> Result<u8, Error> {
        match self.command {
            None => {
                let reader = self.selection.open(context)?;
                self.entries.execute(reader)?
            }
            Some(LogCommand::Verify(verify)) => return verify.execute(context),
            Some(LogCommand::Report(report)) => report.execute(context)?,
            Some(LogCommand::Rescan(rescan)) => return rescan.execute(context),
        }
        Ok(0)
    }
}

/// Which entries count.
#[derive(Args)]
struct Selection {
    /// A session's id, or any unique prefix of it. A chat's covers all its sessions [default: all]
    #[arg(value_name = "SESSION")]
    id: Option<String>,
    /// The same as SESSION
    #[arg(long, conflicts_with = "id")]
    session: Option<String>,
    /// Only entries with this verdict. An answer is allow or deny
    #[arg(long, ignore_case = true, value_parser = verdict())]
    verdict: Option<Verdict>,
    /// Only from then on: a time ago (8h), 23:30, a date or a timestamp
    #[arg(long, value_name = "WHEN", value_parser = moment::since)]
    since: Option<SystemTime>,
    /// Only up to then. A date includes that day
    #[arg(long, value_name = "WHEN", value_parser = moment::until)]
    until: Option<SystemTime>,
}

impl Selection {
    fn open(self, context: &Context) -> Result<Reader, Error> {
        if self.until.is_some() && self.since > self.until {
            return Err("--since is later than --until; swap them".into());
        }
        let filter = Filter {
            session: self.id.or(self.session),
            verdict: self.verdict,
            since: self.since,
            until: self.until,
            only_news: false,
        };
        Reader::open(context, filter)
    }
}

fn verdict() -> impl TypedValueParser<Value = Verdict> {
    const ALL: [Verdict; 3] = [Verdict::Allow, Verdict::Ask, Verdict::Deny];
    PossibleValuesParser::new(ALL.map(Verdict::name)).try_map(|name| {
        let is_named = |one: &Verdict| one.name().eq_ignore_ascii_case(&name);
        ALL.into_iter().find(is_named).ok_or("not a verdict")
    })
}
