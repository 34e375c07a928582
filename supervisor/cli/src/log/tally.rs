//! A summary of the entries: what happened how often, and what would have asked less.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use serde::Serialize;
use zapbox_base::Shown;
use zapbox_policy::RuleId;
use zapbox_store::ledger::UNANSWERABLE;
use zapbox_store::{Action, Event, Kind, Verdict};

use super::{Reader, Row};
use crate::Error;

/// Beyond these, a list of hosts is no longer a command that anyone reads.
const MOST_HOSTS_IN_ADVICE: usize = 5;

/// These names are the JSON of `zapbox log report`. Each list has its largest first.
#[derive(Default, Serialize)]
pub struct Report {
    pub entries: u64,
    pub sessions: u64,
    pub crashed: u64,
    /// Actions that were settled with no probe.
    pub allowed: u64,
    pub refused: u64,
    pub asked: u64,
    /// By outcome.
    pub answers: BTreeMap<String, u64>,
    pub waited_ms: u64,
    pub asking_rules: Vec<AskingRule>,
    pub refusing_rules: Vec<RefusingRule>,
    pub hosts: Vec<Host>,
    /// A file counts once in each session that changed it.
    pub files_changed: u64,
    pub changes: Vec<Changes>,
}

#[derive(Default, Serialize)]
pub struct AskingRule {
    pub rule: String,
    pub asked: u64,
    pub approved: u64,
    /// It would have asked, but nobody could answer.
    pub unanswerable: u64,
    /// The command that quiets it. Safe to show.
    pub quiet: String,
    pub caveat: Option<&'static str>,
    #[serde(skip)]
    hosts: BTreeMap<String, u64>,
}

#[derive(Serialize)]
pub struct RefusingRule {
    pub rule: String,
    pub refused: u64,
}

#[derive(Default, Serialize)]
pub struct Host {
    pub host: String,
    pub allowed: u64,
    pub refused: u64,
}

#[derive(Serialize)]
pub struct Changes {
    pub session: String,
    pub files: u64,
}

#[derive(Default)]
struct Tally {
    report: Report,
    sessions: BTreeSet<String>,
    asking: BTreeMap<String, AskingRule>,
    refusing: BTreeMap<String, u64>,
    hosts: BTreeMap<String, Host>,
}

pub fn report(reader: &Reader) -> Result<Report, Error> {
    let mut tally = Tally::default();
    reader.each_after(0, |row| {
        tally.add(row);
        Ok(())
    })?;
    Ok(tally.finish())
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
            Event::Action {
                verdict: Verdict::Allow,
                count,
                ..
            } => {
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
                self.host(host, |host| {
                    grow(&mut host.refused, u64::from(verdict == Verdict::Deny))
                });
            }
            Event::End {
                status,
                files_changed,
                ..
            } => {
                self.report.crashed += u64::from(status.is_none());
                if let Some(files @ 1..) = files_changed {
                    grow(&mut self.report.files_changed, files);
                    self.report.changes.push(Changes {
                        session: session.clone(),
                        files,
                    });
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
        let hosts = self
            .hosts
            .into_iter()
            .map(|(host, counts)| Host { host, ..counts });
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
        let most_asked = largest_first(hosts, |(_, asks)| **asks)
            .into_iter()
            .take(MOST_HOSTS_IN_ADVICE);
        let flags: String = most_asked
            .map(|(host, _)| format!(" --allow-host {}", quoted(host)))
            .collect();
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
