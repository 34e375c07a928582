//! Puts the objections to a change to the owner, once for each command.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use zapbox_base::Shown;
use zapbox_gate::{Asker, Covers, Decision, Holder, Lasts, Question, RawAction, lock};
use zapbox_git::GitFolder;
use zapbox_policy::{RuleId, Ruling, Verdict};
use zapbox_sandbox::files::{Actor, Change, Effect, Review};
use zapbox_store::ledger::Kind;

use super::other_branches::STASH;
use super::{FileGuard, Objection, runs_later, tasks};

/// The command behind a change is there to recognise it by, so a long one is cut.
const LONGEST_COMMAND: usize = 300;

impl FileGuard {
    /// What stands in the way, once allowances, grants and this command's earlier answers are counted.
    pub(super) fn weigh_objections(
        &self,
        actor: &Actor,
        objections: Vec<Objection>,
    ) -> Option<Review> {
        let mut open: Vec<(Ruling, Option<PathBuf>)> = Vec::new();
        let mut first = None;
        for Objection { ruling, change } in objections {
            // The command is still at work, so what it has destroyed goes on counting.
            lock(&self.tasks).of(actor);
            let reach = self.reach(actor, &ruling, change);
            let earlier = self.earlier_answer(actor, &ruling.rule, reach.clone());
            let is_settled = || match ruling.verdict {
                _ if ruling.observe => false,
                Verdict::Deny => false,
                _ if self.gate.must_ask(&ruling) => self.is_granted(actor, &ruling, change),
                _ => self.record_allowed_change(actor, &ruling, change),
            };
            match earlier {
                Some(false) => {
                    let reason = "this command has been refused already";
                    self.gate
                        .record_denial(raw_action(change), actor.cwd(), &ruling.rule, reason);
                    if self.is_new_listener(actor) {
                        let line = format!("zapbox: refused ({}): {reason}.", ruling.rule);
                        self.scratch.tell(actor, &line);
                    }
                    self.count_refused(actor, &change.path, &[ruling]);
                    return Some(Review::Stop);
                }
                Some(true) => {}
                None if open
                    .iter()
                    .any(|(other, place)| other.rule == ruling.rule && *place == reach)
                    || is_settled() => {}
                None => {
                    first.get_or_insert(change);
                    open.push((ruling, reach));
                }
            }
        }
        let (shown, action) = (describe(first?, actor), raw_action(first?));
        let (this, actor, path) = (self.this.clone(), actor.clone(), first?.path.clone());
        Some(Review::Ask(Box::new(move |waits| {
            (this.upgrade()).is_some_and(|guard| {
                guard.ask_about_change(&actor, &path, shown, action, open, waits)
            })
        })))
    }

    fn count_refused(&self, actor: &Actor, path: &Path, rulings: &[Ruling]) {
        if let Some(wording) = self.scratch.wording(actor, path) {
            self.gate.count_refused(rulings, wording);
        }
    }

    /// A program that goes on through many files is told once.
    fn is_new_listener(&self, actor: &Actor) -> bool {
        let mut tasks = lock(&self.tasks);
        tasks.of(actor).last_told.replace(actor.thread()) != Some(actor.thread())
    }

    /// False if an allowance covers the change and the ledger cannot say so.
    fn record_allowed_change(&self, actor: &Actor, ruling: &Ruling, change: &Change) -> bool {
        let rulings = std::slice::from_ref(ruling);
        ruling.verdict != Verdict::Ask
            || self
                .gate
                .record_allowed(raw_action(change), actor.cwd(), rulings)
                .is_ok()
    }

    /// What the owner has said to this actor's command.
    pub(super) fn earlier_answer(
        &self,
        actor: &Actor,
        rule: &RuleId,
        reach: Option<PathBuf>,
    ) -> Option<bool> {
        let (holder, covers) = (
            Holder::Group(actor.group()),
            Covers::Changes(rule.clone(), reach),
        );
        Some(self.gate.grants().claim([holder], &covers)?.is_ok())
    }

    fn remember(&self, actor: &Actor, rule: &RuleId, reach: Option<PathBuf>, approved: bool) {
        let (holder, covers) = (
            Holder::Group(actor.group()),
            Covers::Changes(rule.clone(), reach),
        );
        let answer = approved.then_some(()).ok_or_else(String::new);
        (self.gate.grants()).remember(holder, covers, tasks::answer_lasts(actor), answer);
        lock(&self.tasks).of(actor).is_count_answered |= *rule == RuleId::BULK_DELETE;
    }

    /// How far one answer reaches within its command. A yes to one hook is a yes to the repository's
    /// hooks, and not to `.envrc`; a yes to a commit is for the process that makes it, as with
    /// `git commit`; a yes to one branch is for that branch; for every other rule it is the whole command.
    fn reach(&self, actor: &Actor, ruling: &Ruling, change: &Change) -> Option<PathBuf> {
        if ruling.rule == RuleId::GIT_COMMIT {
            let process = actor.lineage().first()?.process;
            return Some(ruling.scope.place.join(process.pid.to_string()));
        }
        if ruling.rule == RuleId::READ {
            return Some(change.path.clone());
        }
        if ruling.rule == RuleId::OTHER_BRANCH {
            return Some(ruling.reason.as_str().into());
        }
        // An installer points git at its hooks, and then writes them.
        let is_about = |concern| ruling.reason.starts_with(&format!("This {concern},"));
        if ruling.rule == RuleId::RUNS_LATER && runs_later::ABOUT_HOOKS.iter().any(is_about) {
            let top = zapbox_git::work_tree_around(&change.path).unwrap_or(&change.path);
            return Some(top.join(".git/hooks"));
        }
        let folder = change
            .path
            .parent()
            .filter(|folder| *folder != self.scratch.project && !folder.ends_with(".git"));
        (ruling.rule == RuleId::RUNS_LATER).then(|| folder.unwrap_or(&change.path).to_owned())
    }

    /// Whether the owner has approved this already, as a command or through the agent's hook.
    fn is_granted(&self, actor: &Actor, ruling: &Ruling, change: &Change) -> bool {
        if self.is_under_approval(actor, &ruling.rule) {
            return true;
        }
        // A commit's hooks stash the work tree and put it back. They have no business in a git folder.
        let is_gits =
            |folder: &Path| folder.ends_with(".git") || GitFolder::open(folder, None).is_some();
        if ruling.rule != RuleId::UNSAVED
            && ruling.rule != RuleId::BULK_DELETE
            && (ruling.rule != RuleId::OTHER_BRANCH || ruling.reason.contains(STASH))
            && self.is_under_approval(actor, &RuleId::GIT_COMMIT)
            && self.git.is(actor)
            && !(ruling.rule == RuleId::RUNS_LATER && change.path.ancestors().any(is_gits))
        {
            return true;
        }
        let promised = (self.gate.grants()).claim_promise(&Covers::Rule(ruling.rule.clone()));
        if promised {
            self.remember(actor, &ruling.rule, self.reach(actor, ruling, change), true);
        }
        promised
    }

    pub(super) fn is_under_approval(&self, actor: &Actor, rule: &RuleId) -> bool {
        // The lineage is read only if some process holds such a grant.
        let lineage = std::iter::once(actor)
            .flat_map(Actor::lineage)
            .map(|it| it.process);
        (self.gate.grants()).is_held(lineage, &Covers::Rule(rule.clone()))
    }

    /// Asks something that a change brings up, and that does not decide about the change.
    pub(super) fn is_approved(
        &self,
        actor: &Actor,
        change: &Change,
        ruling: Ruling,
        waits: &dyn Fn() -> bool,
    ) -> bool {
        let question = Question {
            rulings: vec![ruling],
            shown: describe(change, actor),
            action: raw_action(change),
            is_recorded: false,
            cwd: actor.cwd(),
        };
        self.gate
            .try_to_allow(&question, &self.writer(actor, waits))
            .is_ok()
    }

    fn writer(&self, actor: &Actor, waits: &dyn Fn() -> bool) -> impl Asker {
        // A line on the agent's own standard error would land in the middle of its screen.
        let is_agent = self.scratch.agent.is_some() && tasks::is_in_root_group(actor);
        (waits, move |line: &str| {
            if !is_agent {
                actor.tell(line)
            }
        })
    }

    fn ask_about_change(
        &self,
        actor: &Actor,
        path: &Path,
        shown: Shown,
        action: RawAction,
        mut open: Vec<(Ruling, Option<PathBuf>)>,
        waits: &dyn Fn() -> bool,
    ) -> bool {
        // One question at a time for a command, so that its parallel jobs share the answer.
        let turn = lock(&self.tasks).of(actor).turn.clone();
        let _turn = lock(&turn);
        open.retain(|(it, reach)| {
            self.earlier_answer(actor, &it.rule, reach.clone())
                .is_none()
        });
        let question = Question {
            rulings: open.iter().map(|(ruling, _)| ruling.clone()).collect(),
            shown,
            action,
            is_recorded: false,
            cwd: actor.cwd(),
        };
        self.gate.observe(&question);
        let decision = self
            .gate
            .try_to_allow(&question, &self.writer(actor, waits));
        let decision = decision.unwrap_or_else(|refusal| {
            self.gate.note_refusal();
            self.count_refused(actor, path, &question.rulings);
            self.is_new_listener(actor);
            // A write that was held back has looked like a success, and its program may be gone.
            if !self.scratch.tell(actor, &refusal) {
                let line = refusal.trim_start_matches("zapbox: ");
                self.gate
                    .tell_terminal(format!("{}: {line}", question.shown));
            }
            Decision::Refused
        });
        for (ruling, reach) in &open {
            let answer = match decision {
                _ if ruling.observe => true,
                Decision::Approved { .. } => true,
                Decision::Allowed => continue,
                // With the never tier in the way, nobody was asked about the rest.
                Decision::Refused
                    if ruling.verdict == Verdict::Ask
                        && open
                            .iter()
                            .any(|(other, _)| other.verdict == Verdict::Deny && !other.observe) =>
                {
                    continue;
                }
                Decision::Refused => false,
            };
            self.remember(actor, &ruling.rule, reach.clone(), answer);
            if ruling.scope.is_build_folder && answer {
                let covers = Covers::Changes(RuleId::UNSAVED, Some(ruling.scope.place.clone()));
                (self.gate.grants()).give(Holder::Session, covers, Lasts::WithHolder);
                if decision == (Decision::Approved { always: true }) {
                    self.save_disposable(&ruling.scope.place);
                }
            }
            if ruling.rule == RuleId::BULK_DELETE && !answer {
                actor.tell(&match self.journal.put_back(actor.group()) {
                    Ok(()) => {
                        "zapbox: what this command had destroyed has been put back".to_owned()
                    }
                    Err(cause) => format!(
                        "zapbox: not all that this command destroyed could be put back: {cause}"
                    ),
                });
            }
        }
        decision != Decision::Refused
    }
}

/// A verb, and the change's real target.
fn words(change: &Change) -> Vec<OsString> {
    let verb = match change.effect {
        Effect::Put(_) if change.before.is_some() => "replace",
        Effect::Put(_) => "create",
        Effect::Write => "write",
        Effect::Remove => "remove",
        Effect::MoveAway => "move",
        Effect::Link => "link",
        Effect::Mode(_) => "chmod",
        Effect::Metadata => "touch",
    };
    vec![verb.into(), change.path.clone().into()]
}

fn raw_action(change: &Change) -> RawAction {
    RawAction::words(Kind::Write, words(change))
}

/// The change, and the command that makes it.
fn describe(change: &Change, actor: &Actor) -> Shown {
    by_command(Shown::command(&words(change)), actor)
}

pub fn by_command(action: Shown, actor: &Actor) -> Shown {
    let argv = actor
        .lineage()
        .first()
        .map(|process| process.argv.join(" ".as_ref()))
        .unwrap_or_default();
    let mut command = argv.to_string_lossy().into_owned();
    if let Some((end, _)) = command.char_indices().nth(LONGEST_COMMAND) {
        command.replace_range(end.., " [cut]");
    }
    action.followed_by(", by: ", &Shown::text(command.as_ref()))
}
