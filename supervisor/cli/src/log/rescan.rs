//! `zapbox log rescan`: recorded commands, judged again by today's rules. Nothing is run.
//!
//! A verdict also came from scratch, the posture, allowances and the layer that saw the command,
//! and none of that can be replayed. So a difference counts only if a rule has come or gone.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;
use zapbox_base::Context;
use zapbox_policy::{Judgement, RuleId, Ruling};
use zapbox_session::StandalonePolicy;
use zapbox_store::ledger::ONLY_OBSERVED;
use zapbox_store::{Action, Event, Filter, Kind, Numbered, Verdict};

use super::line::counted;
use super::progress::Progress;
use super::{Reader, Selection};
use crate::out::{Tone, paint, say, shown};
use crate::{Error, out};

#[derive(Args)]
#[command(
    after_help = "Exit status: 0 whether or not a verdict differs; 1 if a project's rules cannot be read.\n\n\
    Examples:\n  zapbox rule add 'npm publish' && zapbox log rescan\n  zapbox log rescan --json --since 7d"
)]
pub struct RescanCommand {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

impl RescanCommand {
    pub fn execute(self, context: &Context) -> Result<u8, Error> {
        let rescan = rescan(context, &self.selection.open(context)?)?;
        out::carry_on();
        if self.json {
            out::json(&rescan);
        } else {
            rescan.changes.iter().for_each(print);
            let [differ, observed] = [false, true].map(|observed| {
                let changes = rescan
                    .changes
                    .iter()
                    .filter(|it| it.difference.observed == observed);
                changes.fold(0, |sum, change| change.count.saturating_add(sum))
            });
            let judged = counted(rescan.judged, "command");
            out::line(format_args!(
                "{judged} judged by today's rules; {differ} would get another verdict"
            ));
            if observed > 0 {
                out::line(format!(
                    "{observed} would if the bundles that only observe had --core"
                ));
            }
            let unjudged = |count, why| {
                if count > 0 {
                    out::line(format!("{} not judged: {why}", counted(count, "command")));
                }
            };
            unjudged(rescan.hashed, "kept only as a hash");
            unjudged(rescan.skipped, "the rules cannot be read");
        }
        Ok(u8::from(rescan.skipped > 0))
    }
}

fn print(change: &Change) {
    let it = &change.difference;
    let tone = match it.now {
        Verdict::Allow => Tone::Good,
        Verdict::Ask => Tone::Warn,
        Verdict::Deny => Tone::Bad,
    };
    let (was, now) = (it.was.name(), paint(tone, it.now.name()));
    let (rule, action) = (shown(&it.rule), shown(&it.action));
    out::line(format_args!("{was:5} -> {now:5}  [{rule}] $ {action}"));
    let (project, session) = (shown(&it.project), shown(&change.session));
    let times = counted(change.count, "time");
    let note = if it.observed { "; only observed" } else { "" };
    let source = format!("{times} in {project}, first in session {session}{note}");
    out::line(format_args!("{:16}{}", "", paint(Tone::Dim, source)));
}

/// These names are the JSON of `zapbox log rescan`.
#[derive(Default, Serialize)]
struct Rescan {
    judged: u64,
    /// Kept only as hashes, so not judged.
    hashed: u64,
    /// Not judged, since their project's rules cannot be read.
    skipped: u64,
    /// In the order that they first occurred.
    changes: Vec<Change>,
}

#[derive(Serialize)]
struct Change {
    #[serde(flatten)]
    difference: Difference,
    count: u64,
    /// Of the first occurrence.
    seq: u64,
    session: String,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Difference {
    action: String,
    project: String,
    was: Verdict,
    now: Verdict,
    /// The rule that has come, or gone.
    rule: String,
    /// The rule is of a bundle without `--core`, so `now` is what it would say with it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    observed: bool,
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
    /// By id, whether each that is enforced is built in.
    enforced: HashMap<String, bool>,
}

fn rescan(context: &Context, reader: &Reader) -> Result<Rescan, Error> {
    let mut rescan = Rescan::default();
    let mut pasts = HashMap::new();
    let mut presents = HashMap::new();
    let mut changes = HashMap::new();
    let mut progress = Progress::over(reader)?;
    reader.each_after(0, |row| {
        let Numbered { seq, entry, .. } = row.numbered;
        progress.reach(seq);
        let (cwd, count) = match &entry.event {
            Event::Ask { cwd, .. } => (cwd, 1),
            Event::Action { cwd, count, .. } => (cwd, *count),
            _ => return Ok(()),
        };
        let Some((Kind::Command | Kind::Script, action)) = row.about else {
            return Ok(());
        };
        let Action::Text(action) = action else {
            rescan.hashed = rescan.hashed.saturating_add(count);
            return Ok(());
        };
        if !pasts.contains_key(&entry.session) {
            let past = PastRules::of(&entry.session, reader)?;
            pasts.insert(entry.session.clone(), past);
        }
        let (past, cwd) = (&pasts[&entry.session], Path::new(cwd));
        let project = past.project.as_deref().unwrap_or(cwd);
        let present = presents.entry(project.to_owned());
        let read_rules = || progress.suspend(|| CurrentRules::of(context, project));
        let Some(present) = present.or_insert_with(read_rules) else {
            rescan.skipped = rescan.skipped.saturating_add(count);
            return Ok(());
        };
        rescan.judged = rescan.judged.saturating_add(count);
        let judgement = present.standalone.judge_script_in(&action, cwd);
        if let Some((was, now, rule, observed)) = compare(&entry.event, &judgement, past, present) {
            let (project, rule) = (project.to_string_lossy().into_owned(), rule.to_owned());
            let difference = Difference {
                action,
                project,
                was,
                now,
                rule,
                observed,
            };
            let first = Change {
                difference: difference.clone(),
                count: 0,
                seq,
                session: entry.session,
            };
            let change = changes.entry(difference).or_insert(first);
            change.count = change.count.saturating_add(count);
        }
        Ok(())
    })?;
    rescan.changes = changes.into_values().collect();
    rescan.changes.sort_by_key(|change| change.seq);
    Ok(rescan)
}

/// The old verdict, the new one, the rule that makes the difference, and whether it only observes.
fn compare<'a>(
    event: &'a Event,
    today: &'a Judgement,
    past: &PastRules,
    present: &CurrentRules,
) -> Option<(Verdict, Verdict, &'a str, bool)> {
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
        return Some((was, verdict_of(ruling), ruling.rule.as_str(), false));
    }
    let now = today.strictest().map_or(Verdict::Allow, verdict_of);
    if let Some(gone) = old_rule.filter(|rule| now < was && !present.enforced.contains_key(*rule)) {
        return Some((was, now, gone, false));
    }
    let observer = (today.findings.iter().rev().map(|finding| &finding.ruling))
        .filter(|ruling| ruling.observe && ruling.rule.is_in_bundle())
        .max_by_key(|ruling| ruling.verdict)?;
    let would = verdict_of(observer);
    (would > was.max(now)).then_some((was, would, observer.rule.as_str(), true))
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
        let all = Filter {
            session: Some(session.to_owned()),
            ..Filter::default()
        };
        reader.scan(0, vec![all], |Numbered { entry, .. }| {
            if let Event::Start { version, .. } = &entry.event {
                past.is_this_version = version == env!("CARGO_PKG_VERSION");
            }
            (past.enforced).extend(enforced_rule(&entry.event).map(str::to_owned));
            Ok(())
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
            || (present.enforced.get(&id) == Some(&true) && (self.is_this_version || bends))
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
        let rules = standalone.policy.rules().into_iter();
        let enforced = rules
            .filter(|it| !it.observe)
            .map(|it| (it.id, it.built_in));
        Some(CurrentRules {
            enforced: enforced.collect(),
            standalone,
        })
    }
}
