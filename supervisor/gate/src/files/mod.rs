//! Changes to files, as the broker reports them: judged, then journaled.

mod aliases;
mod later;
mod output;
mod refusals;
mod tasks;

use std::cell::LazyCell;
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use zapbox_policy::{Ruling, Shown, Verdict};
use zapbox_profiles::Resolved;
use zapbox_sandbox::files::{Actor, Change, Effect, FileGate, Kind, Review};
use zapbox_store::Journal;

use crate::decide::{Decision, Question};
use crate::{Asker, Gate, lock};
use aliases::Aliases;
use later::RunsLater;
use output::BuildOutput;
pub use refusals::Refusal;
use refusals::Refusals;
use tasks::Tasks;

const BULK_DELETE: &str = "floor:bulk-delete";
const RUNS_LATER: &str = "floor:runs-later";
const UNSAVED: &str = "floor:unsaved";
/// A command may remove this many of the owner's files unasked.
const MOST_REMOVED: usize = 25;
/// The command behind a change is there to recognise it by, so a long one is cut.
const LONGEST_COMMAND: usize = 300;

pub struct Files {
    journal: Journal,
    /// The agent's own state. Undoing its conversation or its login would help nobody.
    state: Vec<PathBuf>,
    /// The starts of paths at which a refusal is expected.
    quiet: Vec<PathBuf>,
    later: RunsLater,
    output: BuildOutput,
    aliases: Aliases,
    /// The owner's files that the session has renamed, by device and inode. They are the owner's still.
    moved: Mutex<HashSet<(u64, u64)>>,
    tasks: Mutex<Tasks>,
    refusals: Mutex<Refusals>,
}

/// A rule that speaks about one of a call's changes.
struct Objection<'a> {
    ruling: Ruling,
    change: &'a Change,
}

impl Files {
    pub fn new(journal: Journal, profile: &Resolved, project: &Path) -> Files {
        Files {
            journal,
            state: profile.state.clone(),
            quiet: profile.quiet.clone(),
            later: RunsLater::new(
                profile.later.clone(),
                project.to_owned(),
                profile.write.clone(),
            ),
            output: BuildOutput::default(),
            aliases: Aliases::default(),
            moved: Mutex::default(),
            tasks: Mutex::default(),
            refusals: Mutex::default(),
        }
    }

    fn keep(&self, change: &Change, is_alone: bool) -> Result<(), zapbox_store::Unsaved> {
        let path = &change.path;
        match (change.effect, inode(change)) {
            (Effect::MoveAway, Some(inode)) if self.journal.existed_at_start(path) => {
                lock(&self.moved).insert(inode);
            }
            (Effect::Remove, _) => return self.journal.keep_removed(path),
            _ => {}
        }
        // A rename onto a folder with entries will fail, but reports them as if they were new.
        let may_exist = change.before.is_some() || !is_alone;
        self.journal.keep(path, may_exist, change.opens)
    }

    pub(crate) fn journal(&self) -> &Journal {
        &self.journal
    }
}

impl FileGate for Gate {
    fn review(&self, actor: &Actor, changes: &[Change]) -> Review {
        let Some(files) = &self.0.files else {
            return Review::Stop;
        };
        files.later.expect(changes);
        let mut objections: Vec<Objection> = changes
            .iter()
            .flat_map(|change| self.objections(files, actor, change))
            .collect();
        if !objections.is_empty() && is_hopeless_rmdir(changes) {
            return Review::Go;
        }
        let mut guarded: HashSet<&Path> = HashSet::new();
        guarded.extend(
            objections
                .iter()
                .map(|objection| objection.change.path.as_path()),
        );
        let removed: Vec<&Change> = changes
            .iter()
            .filter(|change| self.is_owners_loss(files, actor, change))
            .collect();
        objections.extend(self.bulk_delete(files, actor, &removed));
        if let Some(review) = self.hear(files, actor, objections) {
            return review;
        }
        // An undo removes what arrives, so what leaves build output must be able to go back.
        let arrives = LazyCell::new(|| {
            let mut made = changes
                .iter()
                .filter(|it| matches!(it.effect, Effect::Put(_)));
            made.any(|change| self.is_journaled(files, &change.path))
        });
        let leaves_output = |change: &Change| {
            change.effect == Effect::MoveAway
                && self.is_output(&change.path)
                && *arrives
                && files.journal.predates(&change.path)
        };
        for change in changes.iter().filter(|change| {
            guarded.contains(change.path.as_path())
                || self.is_journaled(files, &change.path)
                || leaves_output(change)
        }) {
            if let Err(cause) = files.keep(change, changes.len() == 1) {
                let ruling =
                    self.0
                        .policy
                        .effect(UNSAVED, &cause.to_string(), &self.0.scratch.project);
                match self.hear(files, actor, vec![Objection { ruling, change }]) {
                    Some(review) => return review,
                    None => files.journal.skip(&change.path),
                }
            }
        }
        for change in changes {
            if matches!(change.effect, Effect::Put(Kind::File | Kind::Link)) {
                lock(&files.tasks).note_made(actor, &change.path);
            }
        }
        if !removed.is_empty() {
            lock(&files.tasks).of(actor).note_removed(&removed);
            // Their numbers will go to new files.
            let mut moved = lock(&files.moved);
            for gone in removed.iter().filter_map(|change| inode(change)) {
                moved.remove(&gone);
            }
        }
        Review::Go
    }

    fn reads_content(&self, path: &Path) -> bool {
        let files = self.0.files.as_ref();
        files.is_some_and(|files| files.later.reads_content(path, self.output_around(path)))
    }

    fn is_opaque(&self, folder: &Path) -> bool {
        self.0
            .files
            .as_ref()
            .is_some_and(|files| files.output.is(folder, &self.0.policy))
    }

    fn refused(&self, _: &Actor, path: &Path, what: &'static str) {
        if let Some(files) = &self.0.files {
            lock(&files.refusals).note(path, what);
        }
    }
}

impl Gate {
    /// The rules about this file, under each name that it has.
    fn objections<'a>(
        &self,
        files: &Files,
        actor: &Actor,
        change: &'a Change,
    ) -> Vec<Objection<'a>> {
        let mut rulings = self.rulings(files, actor, change);
        for path in files.aliases.of(change, &files.output, &self.0.policy) {
            rulings.extend(self.rulings(
                files,
                actor,
                &Change {
                    path,
                    ..change.clone()
                },
            ));
        }
        rulings
            .into_iter()
            .map(|ruling| Objection { ruling, change })
            .collect()
    }

    fn rulings(&self, files: &Files, actor: &Actor, change: &Change) -> Vec<Ruling> {
        let policy = &self.0.policy;
        let mut rulings = policy.judge_change(&change.path);
        let output = self.output_around(&change.path);
        if let Some(concern) = files.later.concern(actor, change, output) {
            rulings.push(policy.effect(RUNS_LATER, &concern, &self.0.scratch.project));
        }
        rulings
    }

    fn is_output(&self, path: &Path) -> bool {
        path.parent().is_some_and(|folder| self.is_opaque(folder))
    }

    /// The top folder of the build output in which `path` lies.
    fn output_around<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let above = path.ancestors().skip(1);
        above.take_while(|folder| self.is_opaque(folder)).last()
    }

    fn is_journaled(&self, files: &Files, path: &Path) -> bool {
        !files.state.iter().any(|state| path.starts_with(state)) && !self.is_output(path)
    }

    /// Whether this removes something that was there before the session, and that counts as a loss.
    fn is_owners_loss(&self, files: &Files, actor: &Actor, change: &Change) -> bool {
        let was_here = || {
            self.is_journaled(files, &change.path) && files.journal.existed_at_start(&change.path)
        };
        let was_moved = || inode(change).is_some_and(|inode| lock(&files.moved).contains(&inode));
        change.effect == Effect::Remove
            && (was_here() || was_moved())
            && !lock(&files.tasks).is_excused(actor, || self.may_remove_many(actor))
    }

    /// Git removes files as it switches branches or packs, and has them still.
    fn may_remove_many(&self, actor: &Actor) -> bool {
        let is_git_rm = || {
            actor
                .lineage()
                .first()
                .is_some_and(|git| git.argv.iter().any(|word| word == "rm"))
        };
        (self.is_real_git(actor) && !is_git_rm()) || self.is_under_approval(actor, "floor:rm-rf")
    }

    fn bulk_delete<'a>(
        &self,
        files: &Files,
        actor: &Actor,
        removed: &[&'a Change],
    ) -> Option<Objection<'a>> {
        let change = removed.first()?;
        let count = lock(&files.tasks).of(actor).files_removed()
            + removed.iter().filter(|change| !is_folder(change)).count();
        let what = format!("{count} files so far");
        (count > MOST_REMOVED).then(|| Objection {
            ruling: self
                .0
                .policy
                .effect(BULK_DELETE, &what, &self.0.scratch.project),
            change,
        })
    }

    /// What stands in the way, once allowances, grants and this command's earlier answers are counted.
    fn hear(&self, files: &Files, actor: &Actor, objections: Vec<Objection>) -> Option<Review> {
        let mut open: Vec<(Ruling, Option<PathBuf>)> = Vec::new();
        let mut first = None;
        for Objection { ruling, change } in objections {
            let reach = self.reach(&ruling, change);
            let earlier = lock(&files.tasks)
                .of(actor)
                .answer(&ruling.rule, reach.as_deref());
            let is_settled = || match ruling.verdict {
                _ if ruling.observe => false,
                Verdict::Deny => false,
                _ => !self.must_ask(&ruling) || self.is_granted(files, actor, &ruling, change),
            };
            match earlier {
                Some(false) => return Some(Review::Stop),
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
        let (gate, actor, action) = (self.clone(), actor.clone(), describe(first?, actor));
        Some(Review::Ask(Box::new(move |waits| {
            gate.ask_about_change(&actor, action, open, waits)
        })))
    }

    /// How far one answer reaches within its command. A yes to one hook is a yes to the hooks
    /// beside it, and not to `.envrc`; for every other rule it is the whole command.
    fn reach(&self, ruling: &Ruling, change: &Change) -> Option<PathBuf> {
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
        // A commit's hooks stash the work tree and put it back. They have no business in `.git`.
        let is_in_git = change.path.iter().any(|name| name == ".git");
        let restores = |rule| self.is_under_approval(actor, rule) && self.is_real_git(actor);
        if ruling.rule != UNSAVED
            && ruling.rule != BULK_DELETE
            && !(ruling.rule == RUNS_LATER && is_in_git)
            && restores("floor:git-commit")
        {
            return true;
        }
        let promised = lock(&self.0.grants)
            .changes
            .redeem(&vec![ruling.rule.as_str().into()]);
        if promised {
            lock(&files.tasks)
                .of(actor)
                .record(&ruling.rule, self.reach(ruling, change), true);
        }
        promised
    }

    fn is_under_approval(&self, actor: &Actor, rule: &str) -> bool {
        lock(&self.0.grants).is_approved_for(rule, || {
            actor.lineage().iter().map(|ancestor| ancestor.process)
        })
    }

    /// A program called git that no session could have written.
    fn is_real_git(&self, actor: &Actor) -> bool {
        let program = actor
            .lineage()
            .first()
            .and_then(|process| process.program.as_deref());
        let is_writable = |program: &Path| {
            self.0
                .policy
                .places()
                .writable
                .iter()
                .any(|root| program.starts_with(root))
        };
        program.is_some_and(|program| {
            program.ends_with("git") && !program.starts_with("/tmp") && !is_writable(program)
        })
    }

    fn ask_about_change(
        &self,
        actor: &Actor,
        action: Shown,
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
            cwd: actor.cwd(),
        };
        self.observe(&question);
        let is_agent = self.0.scratch.agent.is_some() && tasks::is_in_root_group(actor);
        let decision = self.decide(
            &question,
            &Writer {
                actor,
                waits,
                is_agent,
            },
        );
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
            if ruling.rule == BULK_DELETE && !answer {
                let removed = lock(&files.tasks).of(actor).take_removed();
                actor.tell(&match files.journal.put_back(&removed) {
                    Ok(()) => "zapbox: what this command had removed has been put back".to_owned(),
                    Err(cause) => format!(
                        "zapbox: not all that this command removed could be put back: {cause}"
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

/// Git tidies up by trying to remove each folder above a file, `.git` too. The kernel will refuse.
fn is_hopeless_rmdir(changes: &[Change]) -> bool {
    matches!(changes, [only] if only.effect == Effect::Remove
        && is_folder(only)
        && only.path.read_dir().is_ok_and(|mut entries| entries.next().is_some()))
}

fn inode(change: &Change) -> Option<(u64, u64)> {
    change.before.map(|before| (before.device, before.inode))
}

fn is_folder(change: &Change) -> bool {
    change
        .before
        .is_some_and(|before| before.kind == Kind::Folder)
}

/// The change, with its real target, and the command that makes it.
fn describe(change: &Change, actor: &Actor) -> Shown {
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
    let argv = actor
        .lineage()
        .first()
        .map(|process| process.argv.join(" ".as_ref()))
        .unwrap_or_default();
    let mut command: String = argv
        .to_string_lossy()
        .chars()
        .take(LONGEST_COMMAND)
        .collect();
    command.push_str(if argv.len() > command.len() {
        " [cut]"
    } else {
        ""
    });
    Shown::command(&[OsString::from(verb), change.path.clone().into()])
        .followed_by(", by: ", &Shown::text(command.as_ref()))
}
