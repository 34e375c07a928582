//! What answers leave behind, so that one action is one question: one table of who holds a grant,
//! what it covers and how long it lasts. It is in the supervisor's memory, and ends with the session.
//!
//! One command passes several layers: a wrapper script, the shim, the exec gate, and git again
//! when it expands an alias. All of them are the process that was answered, or its descendants.
//! The same command run again is another process, and so a new question.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use zapbox_base::{Clock, Host, HostRule, OWN_REMOVALS};
use zapbox_policy::{Repository, RuleId, Ruling, Scope};
use zapbox_sandbox::Process;
use zapbox_store::Span;

use crate::lock;

/// How long an action has to begin, once the line or the tool call that holds it has been approved.
const PROMISE_LASTS: Duration = Duration::from_secs(10 * 60);
/// A scan of many hosts forgets the oldest answers, which are then asked for again.
const MOST_CONNECTIONS: usize = 1024;

/// The same for each layer that sees one action.
pub type Identity = Vec<OsString>;

#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    /// Every process of the session.
    Session,
    /// Whoever claims it first. Such a grant is a promise: its action was approved through a hook,
    /// and has no process yet.
    Next,
    /// Its descendants claim it too, where the guard presents their lineage.
    Process(Process),
    /// A process group, which is how the file broker knows one command.
    Group(u32),
    /// Every process that runs this file. `None` stands for those that cannot be told.
    Program(Option<PathBuf>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Covers {
    /// One rule in one place. Only the gate can make one.
    Allowance(Allowance),
    Command(Identity),
    /// A command that rules only observe. It is counted once, and excuses nothing that it starts.
    Observed(Identity),
    /// Whatever this rule asks about.
    Rule(RuleId),
    /// A command of an approved line whose words only the shim will know, by its rule.
    UnreadCommand {
        rule: RuleId,
        forced: bool,
    },
    /// The permission request that may follow an approved line or tool call.
    Call(Identity),
    /// A line that the exec gate will meet as a shell's argument.
    Line(OsString),
    /// Changes to files that a rule asks about: all of them, or those in one place.
    Changes(RuleId, Option<PathBuf>),
    Connection(HostRule),
    /// Its holder has shown that it trusts the session's certificate authority.
    Trusts,
    /// The agent's fetch tool is about to dial this, which is then no telemetry.
    Fetch(HostRule),
    /// The owner's login for the push that they were shown.
    Push(Box<ApprovedPush>),
    /// The step in which git packs a push that the relay carries.
    Packing,
    /// The owner's signature on a commit.
    Signature,
    /// The owner's login for one use of one repository, such as `fetch from HOST:PORT/PATH`.
    Login(String),
    /// The owner's `gh` login, for reading.
    ApiReads(Host),
    /// Being served by the git relay, on showing the pass that has this hash.
    Pass([u8; 32]),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ApprovedPush {
    pub url: String,
    pub source: Repository,
    /// That of its question, for a further one about the same push.
    pub scope: Scope,
    /// What it may send. There are none if the owner was shown none.
    pub facts: BTreeSet<String>,
}

/// No grant outlasts its holder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lasts {
    WithHolder,
    For(Duration),
    /// Until it has gone unused for this long.
    WhileUsed(Duration),
    Once,
    OnceWithin(Duration),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Allowance {
    rule: RuleId,
    scope: Scope,
    /// The probe whose answer gave it. `None` for `--approve`.
    probe: Option<String>,
}

struct Grant {
    holder: Holder,
    covers: Covers,
    lasts: Lasts,
    since: SystemTime,
    /// A no is remembered like a yes, with the words to repeat.
    answer: Result<(), String>,
}

pub struct Grants {
    clock: Clock,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// Oldest first.
    grants: Vec<Grant>,
    /// At this length, the grants of processes that have ended are dropped.
    prune_at: usize,
}

impl Grants {
    /// Each rule in `approved` holds everywhere for the whole session, but not when forced.
    pub(crate) fn new(clock: Clock, approved: &[String]) -> Grants {
        let table = Mutex::default();
        let grants = Grants { clock, table };
        for rule in approved {
            let is_own = rule == OWN_REMOVALS;
            let allowance = Covers::Allowance(Allowance {
                rule: if is_own {
                    RuleId::RM_RF
                } else {
                    rule.clone().into()
                },
                scope: Scope {
                    place: "/".into(),
                    is_own,
                    ..Scope::default()
                },
                probe: None,
            });
            grants.give(Holder::Session, allowance, Lasts::WithHolder);
        }
        grants
    }

    pub fn give(&self, holder: impl Into<Holder>, covers: Covers, lasts: Lasts) {
        self.remember(holder, covers, lasts, Ok(()));
    }

    /// Keeps an answer of either kind.
    pub fn remember(
        &self,
        holder: impl Into<Holder>,
        covers: Covers,
        lasts: Lasts,
        answer: Result<(), String>,
    ) {
        let Table { grants, prune_at } = &mut *self.unexpired();
        if grants.len() >= *prune_at {
            grants.retain(|it| !matches!(it.holder, Holder::Process(holder) if !holder.is_alive()));
            *prune_at = 2 * grants.len() + 16;
        }
        let is_connection = |(_, it): &(_, &Grant)| matches!(it.covers, Covers::Connection(_));
        let mut connections = grants.iter().enumerate().rev().filter(is_connection);
        if let Some((oldest, _)) = connections.nth(MOST_CONNECTIONS) {
            grants.remove(oldest);
        }
        grants.push(Grant {
            holder: holder.into(),
            covers,
            lasts,
            since: self.clock.now(),
            answer,
        });
    }

    /// Uses the newest answer about `covers` of the first of `holders` that has one.
    pub fn claim(
        &self,
        holders: impl IntoIterator<Item: Into<Holder>>,
        covers: &Covers,
    ) -> Option<Result<(), String>> {
        let grants = &mut self.unexpired().grants;
        let index = position(grants, holders, |grant| grant.covers == *covers)?;
        match grants[index].lasts {
            Lasts::Once | Lasts::OnceWithin(_) => return Some(grants.remove(index).answer),
            Lasts::WhileUsed(_) => grants[index].since = self.clock.now(),
            Lasts::WithHolder | Lasts::For(_) => {}
        }
        Some(grants[index].answer.clone())
    }

    /// Looks for a yes, in the order of [`Grants::claim`], and does not use it.
    pub fn find(
        &self,
        holders: impl IntoIterator<Item: Into<Holder>>,
        is_wanted: impl Fn(&Covers) -> bool,
    ) -> Option<(Holder, Covers)> {
        let grants = &self.unexpired().grants;
        let is_yes = |grant: &Grant| grant.answer.is_ok() && is_wanted(&grant.covers);
        let grant = &grants[position(grants, holders, is_yes)?];
        Some((grant.holder.clone(), grant.covers.clone()))
    }

    pub fn is_held(&self, holders: impl IntoIterator<Item: Into<Holder>>, covers: &Covers) -> bool {
        self.find(holders, |held| held == covers).is_some()
    }

    pub fn holder_of(&self, covers: &Covers) -> Option<Holder> {
        let grants = &self.unexpired().grants;
        let grant = (grants.iter()).rfind(|it| it.answer.is_ok() && it.covers == *covers)?;
        Some(grant.holder.clone())
    }

    pub fn revoke(&self, holder: impl Into<Holder>, is_revoked: impl Fn(&Covers) -> bool) {
        let (holder, grants) = (holder.into(), &mut self.unexpired().grants);
        grants.retain(|grant| !(grant.holder == holder && is_revoked(&grant.covers)));
    }

    pub fn promise(&self, covers: Covers) {
        self.give(Holder::Next, covers, Lasts::OnceWithin(PROMISE_LASTS));
    }

    /// Uses up a promise, if there is one.
    pub fn claim_promise(&self, covers: &Covers) -> bool {
        self.claim([Holder::Next], covers) == Some(Ok(()))
    }

    /// Keeps a yes that lasts, or a no.
    pub(crate) fn add_allowance(
        &self,
        ruling: &Ruling,
        span: Span,
        probe: &str,
        answer: Result<(), String>,
    ) {
        let allowance = Covers::Allowance(Allowance {
            rule: ruling.rule.clone(),
            scope: ruling.scope.clone(),
            probe: Some(probe.to_owned()),
        });
        let lasts = match span {
            Span::For(time) => Lasts::For(time),
            Span::Session | Span::Always => Lasts::WithHolder,
        };
        self.remember(Holder::Session, allowance, lasts, answer);
    }

    /// The words of a lasting no that covers this ruling. A no covers the forced form too, and any remote.
    pub fn denial_for(&self, ruling: &Ruling) -> Option<String> {
        let grants = &self.unexpired().grants;
        grants
            .iter()
            .find_map(|grant| match (&grant.covers, &grant.answer) {
                (Covers::Allowance(no), Err(words)) if no.is_about(ruling) => Some(words.clone()),
                _ => None,
            })
    }

    /// Names the oldest allowance that covers this ruling.
    pub(crate) fn allowance_for(&self, ruling: &Ruling) -> Option<String> {
        let grants = &self.unexpired().grants;
        grants.iter().find_map(|grant| match &grant.covers {
            Covers::Allowance(allowance) if grant.answer.is_ok() && allowance.covers(ruling) => {
                Some(match &allowance.probe {
                    Some(probe) => format!("the allowance from probe {probe}"),
                    None if allowance.scope.is_own => format!("--approve {OWN_REMOVALS}"),
                    None => format!("--approve {}", ruling.rule),
                })
            }
            _ => None,
        })
    }

    fn unexpired(&self) -> MutexGuard<'_, Table> {
        let (mut table, now) = (lock(&self.table), self.clock.now());
        table.grants.retain(|grant| match grant.lasts {
            Lasts::For(time) | Lasts::WhileUsed(time) | Lasts::OnceWithin(time) => {
                // A clock that is set back must not make a grant last longer.
                now.duration_since(grant.since).is_ok_and(|age| age < time)
            }
            Lasts::WithHolder | Lasts::Once => true,
        });
        table
    }
}

/// `holders` may read the process tree, so it is left alone when no grant is wanted.
fn position(
    grants: &[Grant],
    holders: impl IntoIterator<Item: Into<Holder>>,
    is_wanted: impl Fn(&Grant) -> bool,
) -> Option<usize> {
    grants.iter().find(|grant| is_wanted(grant))?;
    holders.into_iter().map(Into::into).find_map(|holder| {
        (grants.iter()).rposition(|grant| grant.holder == holder && is_wanted(grant))
    })
}

impl From<Process> for Holder {
    fn from(process: Process) -> Holder {
        Holder::Process(process)
    }
}

impl Allowance {
    fn covers(&self, ruling: &Ruling) -> bool {
        let (given, asked) = (&self.scope, &ruling.scope);
        self.is_about(ruling)
            && (given.forced || !asked.forced)
            && (given.leaks || !asked.leaks)
            // `--approve` names no remote.
            && (self.probe.is_none() || given.remote == asked.remote)
    }

    fn is_about(&self, ruling: &Ruling) -> bool {
        let (given, asked) = (&self.scope, &ruling.scope);
        let in_place = if given.is_own {
            asked.is_own
        } else if given.repository {
            // A repository inside another one is another repository.
            asked.place == given.place
        } else {
            asked.place.starts_with(&given.place)
        };
        self.rule == ruling.rule
            && in_place
            && (given.tool.is_none() || given.tool == asked.tool)
            && (given.destination.is_none() || given.destination == asked.destination)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    /// Also returns what moves their clock on.
    fn grants() -> (Grants, impl Fn(Duration)) {
        let now = Arc::new(Mutex::new(SystemTime::UNIX_EPOCH));
        let read = Arc::clone(&now);
        let grants = Grants::new(Clock::new(move || *lock(&read)), &[]);
        (grants, move |time| *lock(&now) += time)
    }

    #[test]
    fn an_allowance_ends_when_its_time_is_up() {
        let (grants, pass) = grants();
        let ruling = Ruling::ask(RuleId::RM_RF, String::new(), "/a".as_ref());
        grants.add_allowance(&ruling, Span::For(15 * MINUTE), "p", Ok(()));
        pass(14 * MINUTE);
        assert!(grants.allowance_for(&ruling).is_some());
        pass(MINUTE);
        assert!(grants.allowance_for(&ruling).is_none());
    }

    #[test]
    fn a_promise_is_used_once_and_in_time() {
        let ((grants, pass), covers) = (grants(), Covers::Rule(RuleId::RM_RF));
        grants.promise(covers.clone());
        assert!(grants.claim_promise(&covers) && !grants.claim_promise(&covers));
        grants.promise(covers.clone());
        pass(PROMISE_LASTS);
        assert!(!grants.claim_promise(&covers));
    }

    #[test]
    fn a_refusal_is_its_holders_alone_and_lasts_while_it_is_used() {
        let ((grants, pass), covers) = (grants(), Covers::Changes(RuleId::UNSAVED, None));
        let (lasts, no) = (Lasts::WhileUsed(2 * MINUTE), Err("no".to_owned()));
        grants.remember(Holder::Group(1), covers.clone(), lasts, no.clone());
        assert!(!grants.is_held([Holder::Group(1)], &covers));
        assert_eq!(grants.claim([Holder::Group(2)], &covers), None);
        for _ in 0..3 {
            pass(MINUTE);
            assert_eq!(grants.claim([Holder::Group(1)], &covers), Some(no.clone()));
        }
        pass(2 * MINUTE);
        assert_eq!(grants.claim([Holder::Group(1)], &covers), None);
    }
}
