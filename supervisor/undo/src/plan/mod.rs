//! What an undo would do: a session's journal, held against the files as they are now.

mod databases;
mod git_state;
mod layout;
mod leftovers;
mod merge;
mod moves;
mod repositories;
mod staged;
mod step;
mod versions;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use zapbox_base::Context;

use crate::disk::{Shape, Stamp, below, nanoseconds, space};
use crate::history::Event;
use crate::version::{LARGEST_DIGESTED, Source, Version};
use crate::{Error, History, Journals, file_error};
use layout::{Edit, Layout};
pub use merge::LONGEST_COMPARISON;
pub use repositories::Repository;
pub use step::{Held, Role, Step};

/// In nanoseconds. File times advance in ticks, so one from a session can seem this much older.
const TICK: i128 = 20_000_000;
/// What an undo's own journal needs for its records.
const JOURNALS_ROOM: u64 = 1 << 20;

#[derive(Default)]
pub struct UndoOptions {
    /// 0 is the start of the session.
    pub checkpoint: usize,
    /// Absolute. Each is one wanted path in its spellings, the likeliest first. Empty for all.
    pub paths: Vec<Vec<PathBuf>>,
    /// Also undo what someone else has changed since, or may have.
    pub force: bool,
    /// The plan is only shown, so the session may still run.
    pub is_diff: bool,
}

pub struct Plan<'a> {
    pub(crate) context: &'a Context,
    pub(crate) history: &'a History,
    pub(crate) options: &'a UndoOptions,
    /// Parents first.
    pub(crate) steps: Vec<Step>,
    /// Files that are as they should be, and have or had other names.
    pub(crate) twins: Vec<Step>,
    pub(crate) repositories: Vec<repositories::Repository>,
    /// What is left as it is and has no step, and why.
    pub(crate) left: Vec<(PathBuf, &'static str)>,
    /// Whether the disk is too full to keep what the session made, so the undo cannot be undone.
    pub frees_space: bool,
}

/// What is known of every path that the session touched, by where it is now.
struct Touched<'a> {
    runs: BTreeMap<PathBuf, Vec<Edit<'a>>>,
    started: i128,
    /// What a killed session may have written counts as its own.
    force: bool,
}

impl Touched<'_> {
    /// Whether someone else has written this file since the session began.
    fn is_others(&self, path: &Path, now: &Version) -> bool {
        match self.runs.get(path).map(Vec::as_slice) {
            Some([run]) => match run.left(now) {
                Err(Held::Unknown) if self.force => false,
                left => run.is_shared || !left.is_ok_and(|it| it.stamp.looks_like(&now.stamp)),
            },
            Some([_, _, ..]) => true,
            _ => !now.stamp.is_absent() && now.stamp.changed >= self.started,
        }
    }
}

/// Finds the nearest folder of some kind around each of many paths, and looks at no folder twice.
struct Nearest<'a> {
    is_one: fn(&Path) -> bool,
    /// The search ends below this folder.
    limit: Option<&'a Path>,
    known: HashMap<PathBuf, bool>,
}

impl<'a> Nearest<'a> {
    fn new(is_one: fn(&Path) -> bool, limit: Option<&'a Path>) -> Self {
        let known = HashMap::new();
        Nearest {
            is_one,
            limit,
            known,
        }
    }

    /// It may be `path` itself.
    fn around(&mut self, path: &Path) -> Option<PathBuf> {
        let above = path.ancestors().take_while(|it| Some(*it) != self.limit);
        let mut above = above.map(Path::to_owned);
        above.find(|it| *(self.known.entry(it.clone())).or_insert_with(|| (self.is_one)(it)))
    }
}

impl<'a> Plan<'a> {
    /// Changes nothing.
    pub fn new(
        context: &'a Context,
        history: &'a History,
        options: &'a UndoOptions,
    ) -> Result<Plan<'a>, Error> {
        let journals = Journals(context.folders.journals());
        // An earlier undo is one more change to take into account, so what it did is not done again.
        let undos = journals.undos_of(history);
        let running = [history].into_iter().chain(&undos).find(|it| it.is_running);
        if let Some(running) = running.filter(|_| !options.is_diff) {
            return Err(Error::Running(running.id.clone()));
        }
        let first = match options.checkpoint {
            0 => 0,
            number if number <= history.checkpoints.len() => history.checkpoints[number - 1].events,
            number => return Err(Error::NoCheckpoint(history.id.clone(), number)),
        };
        let mut layout = Layout::default();
        layout.add(history, history.events.get(first..).unwrap_or_default());
        for undo in &undos {
            layout.add(undo, &undo.events);
        }
        layout.read_backups_as_edits(history);
        // What an earlier undo took further back than this one goes is not done again.
        let further = Vec::from_iter(undos.iter().filter(|undo| {
            undo.undoes(history)
                && undo.heading.back_to < options.checkpoint
                && !undos.iter().any(|it| it.undoes(undo))
        }));
        let mut moved_back = HashSet::new();
        for event in further.iter().flat_map(|undo| &undo.events) {
            if let Event::Moved(moved) = event {
                moved_back.insert(Path::new(&moved.to));
            }
        }
        for wanted in options.paths.iter().flatten() {
            layout.split(wanted);
        }
        let mut plan = Plan {
            context,
            history,
            options,
            steps: Vec::new(),
            twins: Vec::new(),
            repositories: Vec::new(),
            left: Vec::new(),
            frees_space: false,
        };
        let mut touched = Touched {
            runs: BTreeMap::new(),
            started: history.heading.started,
            force: options.force,
        };
        let mut steps = Vec::new();
        for (key, edits) in layout.edits() {
            let at = layout.place(key);
            let is_by = |undo: &&History| edits.last().is_some_and(|it| it.history.id == undo.id);
            let moves = layout.trees.contains_key(key) && !moved_back.contains(&*at);
            if further.iter().any(is_by) {
                continue;
            }
            let is_covered = layout.key(&at) != key;
            let now = match is_covered {
                true => Version::default(),
                false => Version::at(&at).map_err(file_error(&at))?,
            };
            let step = Step {
                to: layout.destination(key, |_| true),
                moves,
                key: key.to_owned(),
                ..Step::removal(&at, now, Role::Plain)
            };
            // What only an undo has removed or replaced, the session never changed.
            let is_undos = !moves && edits.iter().all(|it| it.history.id != history.id);
            if is_undos && edits.first().is_some_and(|it| !it.before.stamp.is_absent()) {
                touched.runs.insert(at, versions::runs(edits));
                continue;
            }
            steps.push((step, versions::runs(edits), is_covered));
        }
        databases::follow_logs(&mut steps);
        let tops = choose(&options.paths, steps.iter().map(|(step, ..)| step))?;
        let mut passing = HashSet::new();
        for (step, runs, is_covered) in steps {
            let at = step.at.clone();
            // A folder in one that came and went is the session's too, though in a tool's own
            // folder its making has no record.
            let was = |shape| matches!(&runs[..], [run] if run.before.stamp.shape() == shape);
            let is_gone = step.now.stamp.is_absent() && !step.moves;
            let in_passing = step.key.parent().is_some_and(|it| passing.contains(it));
            let came_and_went = was(Shape::Absent) && !runs[0].is_change();
            if is_gone && (came_and_went || (was(Shape::Folder) && in_passing)) {
                passing.insert(step.key);
            } else if is_chosen(&step, &runs, &tops) {
                plan.add(step, &runs);
            }
            if !is_covered {
                touched.runs.insert(at, runs);
            }
        }
        plan.sort_steps();
        // What a damaged journal is known to have lost.
        for path in history.damage.iter().flatten() {
            if !touched.runs.contains_key(path) && is_below(path, &tops) {
                plan.left.push((path.clone(), Held::Damaged.why()));
            }
        }
        repositories::plan(&mut plan, &touched)?;
        if !options.is_diff {
            databases::keep_together(&mut plan, &touched);
        }
        moves::settle(&mut plan, &layout, &touched);
        if !options.is_diff {
            staged::name_what_stays_staged(&mut plan, &touched);
            plan.frees_space = plan.is_short_of_space(&journals);
        }
        Ok(plan)
    }

    /// The steps that nothing holds back.
    pub(crate) fn going(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.held.is_none())
    }

    fn sort_steps(&mut self) {
        self.steps.sort_by(|one, other| one.at.cmp(&other.at));
    }

    /// The time that a file gets if the undo composes it.
    fn now(&self) -> i128 {
        nanoseconds(self.context.clock.now())
    }

    /// How many paths it would change.
    pub fn changes(&self) -> usize {
        self.going().count()
    }

    /// Whether it leaves nothing out.
    pub fn is_whole(&self) -> bool {
        let history = self.history;
        self.changes() == self.steps.len()
            && self.left.is_empty()
            && self.repositories.iter().all(|it| it.left.is_empty())
            && history.damage.is_none()
            && !history.has_overflowed
    }

    fn add(&mut self, mut step: Step, runs: &[Edit]) {
        let (now, last) = (&mut step.now, runs.last());
        let left = last.and_then(|run| run.after.as_ref());
        if let Some(left) = left.filter(|left| left.stamp == now.stamp) {
            now.digest = left.digest;
        }
        let now = &step.now;
        step.is_sessions = last.is_some_and(|run| !run.is_shared && run.has_left(now));
        let is_undone = last.is_some_and(|run| run.history.id != self.history.id)
            && runs[0].before.stamp.looks_like(&now.stamp)
            && runs[0].before.same_content(now);
        match versions::take_back(runs, now, self.options.force, self.now()) {
            _ if is_undone => step.then = now.clone(),
            (then, None) => step.then = then,
            // What the session deleted comes back, although an earlier change of its own stays in it.
            (later, Some(held)) if now.stamp.is_absent() && !later.stamp.is_absent() => {
                self.left.push((step.to.clone(), held.why()));
                step.then = later;
            }
            (_, Some(held)) => {
                let changes = Vec::from_iter(runs.iter().filter(|run| run.is_change()));
                let first = changes.first().map(|run| run.before.clone());
                step.then = first.unwrap_or_default();
                if let [run] = changes[..]
                    && !run.is_shared
                {
                    step.own_change = Some(run.before.clone()).zip(run.after.clone());
                }
                step.held = Some(held);
            }
        }
        step.content_differs = step.held.is_some() || !step.then.same_content(now);
        if !step.content_differs && step.then.is_merged() {
            step.then.stamp.modified = now.stamp.modified;
        }
        let then = step.then.stamp;
        if step.content_differs && step.held.is_none() {
            // Its contents are not kept, and an empty one would only mislead.
            let is_unkept = then.shape() == Shape::Folder && self.history.unkept.contains(&step.at);
            step.held = match step.then.source {
                _ if is_unkept && now.stamp.is_absent() => return,
                _ if then.shape() == Shape::Other => Some(Held::Socket),
                _ if step.then.is_sound() => None,
                Source::Missing => Some(Held::Unsaved),
                _ => Some(Held::Damaged),
            };
        }
        if step.is_needed() {
            self.steps.push(step);
        } else if then.shape() == Shape::File && then.links.max(now.stamp.links) > 1 {
            self.twins.push(step);
        }
    }

    fn is_short_of_space(&self, journals: &Journals) -> bool {
        let (mut releasable, mut needed) = (0u64, JOURNALS_ROOM);
        for step in self.going().filter(|step| step.content_differs) {
            releasable = releasable.saturating_add(step.now.stamp.content_size());
            needed += step.then.stamp.content_size().min(LARGEST_DIGESTED);
        }
        let lacks_room = |folder| {
            let (free, is_short) = space(folder, releasable);
            is_short || free < needed
        };
        lacks_room(&journals.0) || lacks_room(self.history.project())
    }
}

/// False if the session left all as it found it, as when it made a lock file and removed it.
pub fn changed_something(history: &History) -> bool {
    let mut layout = Layout::default();
    layout.add(history, &history.events);
    let is_changed = |(_, edits)| versions::runs(edits).iter().any(Edit::is_change);
    history.damage.is_some()
        || history.has_overflowed
        || !history.unkept.is_empty()
        || !layout.trees.is_empty()
        || layout.edits().any(is_changed)
}

/// For each wanted path, the spelling at or below which something changed.
fn choose<'a>(
    wanted: &[Vec<PathBuf>],
    steps: impl Iterator<Item = &'a Step>,
) -> Result<BTreeSet<PathBuf>, Error> {
    let steps = steps.filter(|_| !wanted.is_empty());
    let names = steps.flat_map(|step| [&step.at, &step.to]);
    let names = BTreeMap::from_iter(names.map(|name| (name.clone(), ())));
    let has_change = |top: &&PathBuf| below(&names, top).next().is_some();
    let top = |spellings: &Vec<PathBuf>| match spellings.iter().find(has_change) {
        Some(top) => Ok(databases::top_of(top)),
        None => Err(Error::NoChange(
            spellings.first().cloned().unwrap_or_default(),
        )),
    };
    wanted.iter().map(top).collect()
}

/// With no `tops`, every path is.
fn is_below(path: &Path, tops: &BTreeSet<PathBuf>) -> bool {
    tops.is_empty() || path.ancestors().any(|top| tops.contains(top))
}

/// The paths at or below those wanted, and the folders above them that must come back first.
fn is_chosen(step: &Step, runs: &[Edit], tops: &BTreeSet<PathBuf>) -> bool {
    let is_folder = |stamp: Stamp| stamp.shape() == Shape::Folder;
    let comes_back =
        runs.first().is_some_and(|run| is_folder(run.before.stamp)) && !is_folder(step.now.stamp);
    is_below(&databases::without_ending(&step.at), tops)
        || is_below(&databases::without_ending(&step.to), tops)
        || (comes_back && tops.iter().any(|top| top.starts_with(&step.to)))
}

/// The places of the steps for which `is_wanted` holds.
fn places(steps: &[Step], is_wanted: impl Fn(&Step) -> bool) -> HashSet<PathBuf> {
    let wanted = steps.iter().filter(|step| is_wanted(step));
    wanted.map(|step| step.at.clone()).collect()
}
