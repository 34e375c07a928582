//! Recorded commands, judged again by today's rules. Nothing is run.
//!
//! A verdict also came from scratch, the posture, allowances and the layer that saw the command,
//! and none of that can be replayed. So a difference counts only if a rule has come or gone.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use zapbox_base::Context;
use zapbox_policy::{Judgement, RuleId, Ruling};
use zapbox_session::StandalonePolicy;
use zapbox_store::ledger::ONLY_OBSERVED;
use zapbox_store::{Action, Event, Kind, Numbered, Verdict};

use super::Reader;
use crate::Error;
use crate::out::{say, shown};

/// These names are the JSON of `zapbox log rescan`.
#[derive(Default, Serialize)]
pub struct Rescan {
    pub judged: u64,
    /// VersionedBinary only as hashes, so not judged.
    pub hashed: u64,
    /// Not judged, since their project's rules cannot be read.
    pub skipped: u64,
    /// In the order that they first occurred.
    pub changes: Vec<Change>,
}

#[derive(Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub difference: Difference,
    pub count: u64,
    /// Of the first occurrence.
    pub seq: u64,
    pub session: String,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Difference {
    pub action: String,
    pub project: String,
    pub was: Verdict,
    pub now: Verdict,
    /// The rule that has come, or gone.
    pub rule: String,
}

/// What the ledger shows of the rules that a session ran under.
#[derive(Default)]
struct PastRules {
    project: Option<PathBuf>,
    /// Then the built-in rules were today's.
    is_this_version: bool,
    /// The rules that asked, refused, or needed an allowance.
    enforced: HashSet<String>,
}

/// A project's rules today.
struct CurrentRules {
    standalone: StandalonePolicy,
    enforced: HashSet<String>,
    built_in: HashSet<String>,
}

pub fn rescan(context: &Context, reader: &Reader) -> Result<Rescan, Error> {
    let mut rescan = Rescan::default();
    let mut pasts = HashMap::new();
    let mut presents = HashMap::new();
    let mut places = HashMap::new();
    reader.each_after(0, |row| {
        let Numbered { seq, entry, .. } = row.numbered;
        let (action, cwd, count) = match (row.about, &entry.event) {
            (Some((Kind::Command | Kind::Script, action)), Event::Ask { cwd, .. }) => {
                (action, cwd, 1)
            }
            (Some((Kind::Command | Kind::Script, action)), Event::Action { cwd, count, .. }) => {
                (action, cwd, *count)
            }
            _ => return Ok(()),
        };
        let Action::Text(action) = action else {
            rescan.hashed = rescan.hashed.saturating_add(count);
            return Ok(());
        };
        if !pasts.contains_key(&entry.session) {
            pasts.insert(
                entry.session.clone(),
                PastRules::of(&entry.session, reader)?,
            );
        }
        let (past, cwd) = (&pasts[&entry.session], Path::new(cwd));
        let project = past.project.as_deref().unwrap_or(cwd);
        let Some(present) = presents
            .entry(project.to_owned())
            .or_insert_with(|| CurrentRules::of(context, project))
        else {
            rescan.skipped = rescan.skipped.saturating_add(count);
            return Ok(());
        };
        rescan.judged = rescan.judged.saturating_add(count);
        let judgement = present.standalone.judge_script_in(&action, cwd);
        if let Some((was, now, rule)) = compare(&entry.event, &judgement, past, present) {
            let (project, rule) = (project.to_string_lossy().into_owned(), rule.to_owned());
            let difference = Difference {
                action,
                project,
                was,
                now,
                rule,
            };
            let place = *places.entry(difference.clone()).or_insert_with(|| {
                rescan.changes.push(Change {
                    difference,
                    count: 0,
                    seq,
                    session: entry.session,
                });
                rescan.changes.len() - 1
            });
            let change = &mut rescan.changes[place];
            change.count = change.count.saturating_add(count);
        }
        Ok(())
    })?;
    Ok(rescan)
}

/// The old verdict, the new one, and the rule that makes the difference.
fn compare<'a>(
    event: &'a Event,
    today: &'a Judgement,
    past: &PastRules,
    present: &CurrentRules,
) -> Option<(Verdict, Verdict, &'a str)> {
    let old_rule = enforced_rule(event).filter(|_| event.verdict() != Some(Verdict::Allow));
    // An ask that nobody could answer was still an ask. The posture and an agent's own questions
    // are no rules.
    let was = match old_rule.and_then(|rule| rule.split(':').next()) {
        Some("never") => Verdict::Deny,
        Some("floor" | "ask") => Verdict::Ask,
        _ => Verdict::Allow,
    };
    let rulings = today.findings.iter().map(|finding| &finding.ruling);
    let newcomer = (rulings.rev())
        .filter(|ruling| !ruling.observe && !past.had(ruling, present))
        .max_by_key(|ruling| ruling.verdict);
    if let Some(ruling) = newcomer
        && verdict_of(ruling) > was
    {
        return Some((was, verdict_of(ruling), ruling.rule.as_str()));
    }
    let now = today.strictest().map_or(Verdict::Allow, verdict_of);
    let gone = old_rule.filter(|rule| !present.enforced.contains(*rule))?;
    (now < was).then_some((was, now, gone))
}

fn verdict_of(ruling: &Ruling) -> Verdict {
    match ruling.verdict {
        zapbox_policy::Verdict::Allow => Verdict::Allow,
        zapbox_policy::Verdict::Ask => Verdict::Ask,
        zapbox_policy::Verdict::Deny => Verdict::Deny,
    }
}

fn enforced_rule(event: &Event) -> Option<&str> {
    match event {
        Event::Ask { rule, .. } => Some(rule),
        Event::Action { rule, reason, .. } if reason.as_deref() != Some(ONLY_OBSERVED) => {
            rule.as_deref()
        }
        _ => None,
    }
}

impl PastRules {
    /// From all of the session's entries, whatever the owner's filter.
    fn of(session: &str, reader: &Reader) -> Result<PastRules, Error> {
        let mut past = PastRules {
            project: reader.store.session(session)?.map(|it| it.project),
            ..PastRules::default()
        };
        reader.each_of(session, |event| match event {
            Event::Start { version, .. } => {
                past.is_this_version = version == env!("CARGO_PKG_VERSION")
            }
            event => past
                .enforced
                .extend(enforced_rule(&event).map(str::to_owned)),
        })?;
        Ok(past)
    }

    /// Whether this rule may have been in force, and silent for a reason of the session's own.
    fn had(&self, ruling: &Ruling, present: &CurrentRules) -> bool {
        // Scratch spares the rules that have a subject, and flags of `run` open these two.
        let bends = ruling.subject.is_some()
            || [RuleId::OUTSIDE_WRITE, RuleId::SECRET].contains(&ruling.rule);
        let id = ruling.rule.to_string();
        self.enforced.contains(&id)
            || (present.built_in.contains(&id) && (self.is_this_version || bends))
    }
}

impl CurrentRules {
    /// One project's broken file does not keep the others from being judged.
    fn of(context: &Context, project: &Path) -> Option<CurrentRules> {
        let name = shown(project);
        let standalone = StandalonePolicy::at(context, project)
            .inspect_err(|cause| say(format!("skipping {name}: {cause}")))
            .ok()?;
        standalone.notices.iter().for_each(say);
        let mut rules = standalone.policy.rules();
        rules.retain(|rule| !rule.observe);
        Some(CurrentRules {
            enforced: rules.iter().map(|rule| rule.id.clone()).collect(),
            built_in: (rules.into_iter())
                .filter(|rule| rule.built_in)
                .map(|rule| rule.id)
                .collect(),
            standalone,
        })
    }
}
