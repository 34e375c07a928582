//! Puts the objections to a change to the owner, once for each command.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use zapbox_base::Shown;
use zapbox_git::GitFolder;
use zapbox_policy::{Ruling, Verdict};
use zapbox_sandbox::files::{Actor, Change, Effect, Review};
use zapbox_store::ledger::{self, Kind};

use super::git_files::GIT_COMMIT;
use super::{BULK_DELETE, Files, Objection, RUNS_LATER, UNSAVED, tasks};
use crate::decide::{Decision, Question};
use crate::record::{Deed, Note};
use crate::{Asker, Gate, lock};

/// The command behind a change is there to recognise it by, so a long one is cut.
const LONGEST_COMMAND: usize = 300;

impl Gate {
    /// What stands in the way, once allowances, grants and this command's earlier answers are counted.
    pub(super) fn hear(
        &self,
        files: &Files,
        actor: &Actor,
        objections: Vec<Objection>,
    ) -> Option<Review> {
        let mut open: Vec<(Ruling, Option<PathBuf>)> = Vec::new();
        let mut first = None;
        for Objection { ruling, change } in objections {
            let reach = self.reach(actor, &ruling, change);
            let earlier = lock(&files.tasks)
                .of(actor)
                .answer(&ruling.rule, reach.as_deref());
            let is_settled = || match ruling.verdict {
                _ if ruling.observe => false,
                Verdict::Deny => false,
                _ if self.must_ask(&ruling) => self.is_granted(files, actor, &ruling, change),
                _ => self.record_allowed_change(actor, &ruling, change),
            };
            match earlier {
                Some(false) => {
                    let reason = "this command has been refused already";
                    self.record_denial(deed(change), actor.cwd(), &ruling.rule, reason);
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
        let (action, deed) = (describe(first?, actor), deed(first?));
        let (gate, actor) = (self.clone(), actor.clone());
        Some(Review::Ask(Box::new(move |waits| {
            gate.ask_about_change(&actor, action, deed, open, waits)
        })))
    }

    /// False if an allowance covers the change and the ledger cannot say so.
    fn record_allowed_change(&self, actor: &Actor, ruling: &Ruling, change: &Change) -> bool {
        let allowance = lock(&self.0.allowances).covering(ruling);
        allowance.is_none_or(|allowance| {
            let note = Note::new(deed(change), actor.cwd(), ledger::Verdict::Allow);
            self.record_allowed(note.because(&ruling.rule, &allowance))
                .is_ok()
        })
    }

    /// How far one answer reaches within its command. A yes to one hook is a yes to the hooks
    /// beside it, and not to `.envrc`; a yes to a commit is for the process that makes it, as with
    /// `git commit`; for every other rule it is the whole command.
    fn reach(&self, actor: &Actor, ruling: &Ruling, change: &Change) -> Option<PathBuf> {
        if ruling.rule == GIT_COMMIT {
            let process = actor.lineage().first()?.process;
            return Some(ruling.scope.place.join(process.pid.to_string()));
        }
        let folder = change
            .path
            .parent()
            .filter(|folder| *folder != self.0.scratch.project && !folder.ends_with(".git"));
        (ruling.rule == RUNS_LATER).then(|| folder.unwrap_or(&change.path).to_owned())
    }

    /// Whether the owner has approved this already, as a command or through the agent's hook.
    fn is_granted(&self, files: &Files, actor: &Actor, ruling: &Ruling, change: &Change) -> bool {
        if self.is_under_approval(actor, &ruling.rule) {
            return true;
        }
        // A commit's hooks stash the work tree and put it back. They have no business in a git folder.
        let is_gits =
            |folder: &Path| folder.ends_with(".git") || GitFolder::open(folder, None).is_some();
        if ruling.rule != UNSAVED
            && ruling.rule != BULK_DELETE
            && self.is_under_approval(actor, GIT_COMMIT)
            && files.git.is(actor)
            && !(ruling.rule == RUNS_LATER && change.path.ancestors().any(is_gits))
        {
            return true;
        }
        let promised = lock(&self.0.grants)
            .changes
            .redeem(&vec![ruling.rule.as_str().into()]);
        if promised {
            lock(&files.tasks).of(actor).record(
                &ruling.rule,
                self.reach(actor, ruling, change),
                true,
            );
        }
        promised
    }

    pub(super) fn is_under_approval(&self, actor: &Actor, rule: &str) -> bool {
        lock(&self.0.grants).is_approved_for(rule, || {
            actor.lineage().iter().map(|ancestor| ancestor.process)
        })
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
            action: describe(change, actor),
            deed: deed(change),
            is_recorded: false,
            cwd: actor.cwd(),
        };
        self.try_to_allow(&question, &self.writer(actor, waits))
            .is_ok()
    }

    fn writer<'a>(&self, actor: &'a Actor, waits: &'a dyn Fn() -> bool) -> Writer<'a> {
        let is_agent = self.0.scratch.agent.is_some() && tasks::is_in_root_group(actor);
        Writer {
            actor,
            waits,
            is_agent,
        }
    }

    fn ask_about_change(
        &self,
        actor: &Actor,
        action: Shown,
        deed: Deed,
        mut open: Vec<(Ruling, Option<PathBuf>)>,
        waits: &dyn Fn() -> bool,
    ) -> bool {
        let Some(files) = &self.0.files else {
            return false;
        };
        // One question at a time for a command, so that its parallel jobs share the answer.
        let turn = lock(&files.tasks).of(actor).turn();
        let _turn = lock(&turn);
        open.retain(|(ruling, reach)| {
            lock(&files.tasks)
                .of(actor)
                .answer(&ruling.rule, reach.as_deref())
                .is_none()
        });
        let question = Question {
            rulings: open.iter().map(|(ruling, _)| ruling.clone()).collect(),
            action,
            deed,
            is_recorded: false,
            cwd: actor.cwd(),
        };
        self.observe(&question);
        let decision = self.decide(&question, &self.writer(actor, waits));
        for (ruling, reach) in &open {
            let answer = match decision {
                _ if ruling.observe => true,
                Decision::Approved => true,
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
            lock(&files.tasks)
                .of(actor)
                .record(&ruling.rule, reach.clone(), answer);
            if ruling.scope.is_build_folder && answer {
                lock(&files.journaling.unsaved).insert(ruling.scope.place.clone());
            }
            if ruling.rule == BULK_DELETE && !answer {
                actor.tell(&match files.journal.put_back(actor.group()) {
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

struct Writer<'a> {
    actor: &'a Actor,
    waits: &'a dyn Fn() -> bool,
    /// A line on the agent's own standard error would land in the middle of its screen.
    is_agent: bool,
}

impl Asker for Writer<'_> {
    fn is_waiting(&self) -> bool {
        (self.waits)()
    }

    fn tell(&self, line: &str) {
        if !self.is_agent {
            self.actor.tell(line);
        }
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

fn deed(change: &Change) -> Deed {
    Deed::words(Kind::Write, words(change))
}

/// The change, and the command that makes it.
fn describe(change: &Change, actor: &Actor) -> Shown {
    let argv = actor
        .lineage()
        .first()
        .map(|process| process.argv.join(" ".as_ref()))
        .unwrap_or_default();
    let mut command = argv.to_string_lossy().into_owned();
    if let Some((end, _)) = command.char_indices().nth(LONGEST_COMMAND) {
        command.replace_range(end.., " [cut]");
    }
    Shown::command(&words(change)).followed_by(", by: ", &Shown::text(command.as_ref()))
}
