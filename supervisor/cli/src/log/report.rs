//! `zapbox log report`: what happened how often, and what would have asked less.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt::Display;

use clap::Args;
use serde::Serialize;
use zapbox_base::{Context, Shown};
use zapbox_policy::RuleId;
use zapbox_store::ledger::UNANSWERABLE;
use zapbox_store::{Action, Event, Kind, Verdict};

use super::line::{counted, span};
use super::{Row, Selection};
use crate::out::{Tone, paint, shown};
use crate::{Error, out};

const LONGEST_LIST: usize = 10;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  zapbox log report --since 8h\n  zapbox log report --json 3f2a"
)]
pub struct ReportCommand {
    /// Print JSON, with every list whole
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

impl ReportCommand {
    pub fn execute(self, context: &Context) -> Result<(), Error> {
        let mut tally = Tally::default();
        self.selection.open(context)?.each_after(0, |row| {
            tally.add(row);
            Ok(())
        })?;
        let report = tally.finish();
        if self.json {
            out::json(report);
            return Ok(());
        }
        let crashed = parts([(report.crashed, "crashed")]);
        let mut answers = parts(report.answers.iter().map(|(it, count)| (*count, shown(it))));
        if report.waited_ms >= 1000 {
            answers += &format!("; waited {} in all", span(report.waited_ms / 1000));
        }
        out::line(format_args!("Sessions       {}{crashed}", report.sessions));
        out::line(format_args!("Allowed        {}", report.allowed));
        out::line(format_args!("Refused        {}", report.refused));
        out::line(format_args!("Asked          {}{answers}", report.asked));
        out::line(format_args!("Files changed  {}", report.files_changed));
        list("Rules that ask most", &report.asking_rules, asking);
        list("Rules that refused", &report.refusing_rules, |it| {
            (it.refused, shown(&it.rule))
        });
        list("Hosts, by connections made", &report.hosts, |it| {
            let refused = parts([(it.refused, "refused")]);
            (it.allowed, shown(&it.host) + &refused)
        });
        list("Files changed", &report.changes, |it| {
            let session = shown(&it.session);
            (it.files, format!("zapbox diff --stat {session}"))
        });
        Ok(())
    }
}

fn asking(rule: &AskingRule) -> (u64, String) {
    let counts = parts([
        (rule.approved, "approved"),
        (rule.unanswerable, "refused with nobody to ask"),
    ]);
    let (name, quiet) = (shown(&rule.rule), &rule.quiet);
    let mut text = format!("{name}{counts}\n{:8}to quiet: {quiet}", "");
    if let Some(caveat) = rule.caveat {
        text += &format!("\n{:8}{}", "", paint(Tone::Dim, format!("({caveat})")));
    }
    (rule.asked.saturating_add(rule.unanswerable), text)
}

/// ` (2 approved, 1 denied)`, without what never happened.
fn parts(counts: impl IntoIterator<Item = (u64, impl Display)>) -> String {
    let happened = counts.into_iter().filter(|(count, _)| *count > 0);
    let parts = Vec::from_iter(happened.map(|(count, what)| format!("{count} {what}")));
    match parts.is_empty() {
        true => String::new(),
        false => format!(" ({})", parts.join(", ")),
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
        let others = counted(more as u64, "other");
        out::line(format_args!("{:8}and {others}, which --json lists", ""));
    }
}

/// Beyond these, a list of hosts is no longer a command that anyone reads.
const MOST_HOSTS_IN_ADVICE: usize = 5;

/// These names are the JSON of `zapbox log report`. Each list has its largest first.
#[derive(Default, Serialize)]
struct Report {
    entries: u64,
    sessions: u64,
    crashed: u64,
    /// Actions that were settled with no probe.
    allowed: u64,
    refused: u64,
    asked: u64,
    /// By outcome.
    answers: BTreeMap<String, u64>,
    waited_ms: u64,
    asking_rules: Vec<AskingRule>,
    refusing_rules: Vec<RefusingRule>,
    hosts: Vec<Host>,
    /// A file counts once in each session that changed it.
    files_changed: u64,
    changes: Vec<Changes>,
}

#[derive(Default, Serialize)]
struct AskingRule {
    rule: String,
    asked: u64,
    approved: u64,
    /// It would have asked, but nobody could answer.
    unanswerable: u64,
    /// The command that quiets it. Safe to show.
    quiet: String,
    caveat: Option<&'static str>,
    #[serde(skip)]
    hosts: BTreeMap<String, u64>,
}

#[derive(Serialize)]
struct RefusingRule {
    rule: String,
    refused: u64,
}

#[derive(Default, Serialize)]
struct Host {
    host: String,
    allowed: u64,
    refused: u64,
}

#[derive(Serialize)]
struct Changes {
    session: String,
    files: u64,
}

#[derive(Default)]
struct Tally {
    report: Report,
    sessions: BTreeSet<String>,
    asking: BTreeMap<String, AskingRule>,
    refusing: BTreeMap<String, u64>,
    hosts: BTreeMap<String, Host>,
}

impl Tally {
    fn add(&mut self, Row { numbered, about }: Row) {
        let (session, event) = (numbered.entry.session, numbered.entry.event);
        let host = match about {
            Some((Kind::Host, Action::Text(host))) => Some(host),
            _ => None,
        };
        self.report.entries += 1;
        match event {
            Event::Action { count, .. } if event.verdict() == Some(Verdict::Allow) => {
                grow(&mut self.report.allowed, count);
                self.host(host, |host| grow(&mut host.allowed, count));
            }
            Event::Action {
                rule,
                reason,
                count,
                ..
            } => {
                grow(&mut self.report.refused, count);
                let rule = rule.unwrap_or_default();
                if reason.as_deref() == Some(UNANSWERABLE) {
                    grow(&mut self.asking(rule, host.clone()).unanswerable, count);
                } else {
                    grow(self.refusing.entry(rule).or_default(), count);
                }
                self.host(host, |host| grow(&mut host.refused, count));
            }
            Event::Ask { rule, .. } => {
                self.report.asked += 1;
                self.asking(rule, host).asked += 1;
            }
            Event::Answer {
                rule,
                verdict,
                outcome,
                waited_ms,
                ..
            } => {
                if outcome == "approved" {
                    self.asking(rule, None).approved += 1;
                }
                *self.report.answers.entry(outcome).or_default() += 1;
                grow(&mut self.report.waited_ms, waited_ms);
                // A connection that is approved has its own entry.
                let refused = u64::from(verdict == Verdict::Deny);
                self.host(host, |host| grow(&mut host.refused, refused));
            }
            Event::End {
                status,
                files_changed,
                ..
            } => {
                self.report.crashed += u64::from(status.is_none());
                if let Some(files @ 1..) = files_changed {
                    grow(&mut self.report.files_changed, files);
                    let session = session.clone();
                    self.report.changes.push(Changes { session, files });
                }
            }
            Event::Start { .. } | Event::Pruned { .. } | Event::Unknown(_) => {}
        }
        if !session.is_empty() {
            self.sessions.insert(session);
        }
    }

    fn asking(&mut self, rule: String, host: Option<String>) -> &mut AskingRule {
        let asking = self.asking.entry(rule).or_default();
        if let Some(host) = host {
            *asking.hosts.entry(host).or_default() += 1;
        }
        asking
    }

    fn host(&mut self, host: Option<String>, count: impl FnOnce(&mut Host)) {
        if let Some(host) = host {
            count(self.hosts.entry(host).or_default());
        }
    }

    fn finish(self) -> Report {
        let asking = self.asking.into_iter().map(|(rule, counts)| {
            let (quiet, caveat) = advice(&rule, &counts.hosts);
            AskingRule {
                rule,
                quiet,
                caveat,
                ..counts
            }
        });
        let refusing =
            (self.refusing.into_iter()).map(|(rule, refused)| RefusingRule { rule, refused });
        let hosts = (self.hosts.into_iter()).map(|(host, counts)| Host { host, ..counts });
        Report {
            sessions: self.sessions.len() as u64,
            asking_rules: largest_first(asking, |it| it.asked.saturating_add(it.unanswerable)),
            refusing_rules: largest_first(refusing, |it| it.refused),
            hosts: largest_first(hosts, |it| it.allowed.saturating_add(it.refused)),
            changes: largest_first(self.report.changes, |it| it.files),
            ..self.report
        }
    }
}

/// An edited entry may hold any number.
fn grow(total: &mut u64, by: u64) {
    *total = total.saturating_add(by);
}

fn largest_first<T>(items: impl IntoIterator<Item = T>, size: impl Fn(&T) -> u64) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_by_key(|item| std::cmp::Reverse(size(item)));
    items
}

/// `rules.allow` lifts only the posture, so it is advised for nothing else.
fn advice(rule: &str, hosts: &BTreeMap<String, u64>) -> (String, Option<&'static str>) {
    let quoted = |word: &str| Shown::command(&[OsString::from(word)]).to_string();
    if !hosts.is_empty() {
        let most_asked = largest_first(hosts, |(_, asks)| **asks);
        let named = most_asked.iter().take(MOST_HOSTS_IN_ADVICE);
        let flags = String::from_iter(named.map(|it| format!(" --allow-host {}", quoted(it.0))));
        let caveat = (hosts.len() > MOST_HOSTS_IN_ADVICE)
            .then_some("these are only the hosts that asked most");
        return (format!("zapbox run{flags}"), caveat);
    }
    let rule = RuleId::from(rule.to_owned());
    let Some(flag) = zapbox_gate::flag_for(&rule) else {
        let caveat = "the agent itself asks this, so no flag answers it in advance";
        return ("zapbox approve PROBE --for session".into(), Some(caveat));
    };
    let caveat = match rule {
        _ if rule == RuleId::POSTURE => {
            Some("or, for one command: zapbox rule add --allow 'COMMAND'")
        }
        _ if rule == RuleId::GIT_PUSH => Some("a forced push still asks"),
        _ if rule == RuleId::CREDENTIALS => Some("a write through gh still asks"),
        _ => None,
    };
    (format!("zapbox run {flag}"), caveat)
}
