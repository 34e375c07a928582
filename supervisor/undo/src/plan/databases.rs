//! Files that only make sense together are restored together or not at all, and no file is
//! restored under a program that is writing it.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use zapbox_sandbox::files::Access;

use super::layout::Edit;
use super::{Held, Nearest, Plan, Role, Step, Touched};
use crate::disk::{Shape, entries, is_open, shape_of};
use crate::journal::open_by_processes::open_for_writing_by_anyone;
use crate::version::Version;

/// What SQLite, DuckDB and LMDB add to a database's name for the files beside it.
const ENDINGS: [&str; 5] = ["-wal", "-shm", "-journal", ".wal", "-lock"];
/// What LevelDB and RocksDB, PostgreSQL, MongoDB, MySQL, LMDB and Redis put in a database's folder.
const MARKS: [&[&str]; 6] = [
    &["CURRENT", "LOCK"],
    &["PG_VERSION", "base"],
    &["WiredTiger"],
    &["ibdata1"],
    &["data.mdb"],
    &["appendonly.aof.manifest"],
];

/// The database that `path` is a part of, or else `path`.
pub fn top_of(path: &Path) -> PathBuf {
    let folder = path.ancestors().find(|it| is_database(it));
    folder.map_or_else(|| without_ending(path), Path::to_owned)
}

/// What a session left in a database's log reaches the database when anyone next opens it, even to
/// read. A change to the database since then is the session's as much as anyone's.
pub fn follow_logs(steps: &mut [(Step, Vec<Edit>, bool)]) {
    let is_filled =
        |run: &Edit| run.is_change() && run.after.as_ref().is_none_or(|it| it.stamp.size > 0);
    let mut databases = HashSet::new();
    for (step, runs, _) in steps.iter() {
        let main = without_ending(&step.at);
        if main != step.at && !is_index(&step.at) && runs.last().is_some_and(is_filled) {
            databases.insert(main);
        }
    }
    for (step, runs, _) in steps {
        if databases.contains(&step.at)
            && let Some(run) = runs.last_mut().filter(|run| !run.has_left(&step.now))
        {
            (run.after, run.is_shared) = (Some(step.now.clone()), true);
        }
    }
}

fn is_index(path: &Path) -> bool {
    let name = path.as_os_str().as_bytes();
    name.ends_with(b"-shm") || name.ends_with(b"-lock")
}

pub fn keep_together(plan: &mut Plan, touched: &Touched) {
    // A database finds its log by name, so its folder must not move under it.
    let open = std::cell::LazyCell::new(open_for_writing_by_anyone);
    for step in &mut plan.steps {
        let is_moving_folder = step.moves && step.now.stamp.shape() == Shape::Folder;
        if is_moving_folder && open.iter().any(|file| file.starts_with(&step.at)) {
            step.held.get_or_insert(Held::InUse);
        }
    }
    let mut databases = Nearest::new(is_database, Some(plan.history.project()));
    let mut groups: BTreeMap<PathBuf, Vec<usize>> = BTreeMap::new();
    for (number, step) in plan.steps.iter().enumerate() {
        if step.role == Role::Plain {
            let folder = step.at.parent().and_then(|it| databases.around(it));
            let top = folder.unwrap_or_else(|| without_ending(&step.at));
            groups.entry(top).or_default().push(number);
        }
    }
    for (top, numbers) in groups {
        let files = match shape_of(&top) {
            Some(Shape::Folder) if is_database(&top) => files_below(&top),
            Some(Shape::Folder) => continue,
            _ => ([""].iter().chain(&ENDINGS))
                .filter_map(|ending| file(with_ending(&top, ending)))
                .collect(),
        };
        let steps = Vec::from_iter(numbers.iter().map(|number| &plan.steps[*number]));
        let planned: HashSet<_> = steps.iter().map(|step| &step.at).collect();
        let is_group =
            steps.len() > 1 || files.iter().any(|(path, _)| *path != top) || steps[0].at != top;
        let is_in_use = |(path, now): &(PathBuf, Version)| {
            // A program may read a database now and write it later.
            match is_group || (now.start(1024).contains(&0) && now.stamp.mode & 0o111 == 0) {
                true => is_open(path, Access::Any),
                false => is_open(path, Access::Writing),
            }
        };
        // A reader leaves an index of the log and an empty log behind, and neither holds data.
        let others = files.iter().filter(|(path, now)| {
            !is_index(path)
                && now.stamp.size > 0
                && !planned.contains(path)
                && touched.is_others(path, now)
        });
        let others = Vec::from_iter(others);
        let is_partial = |step: &&Step| step.held.is_some() || step.then.is_merged();
        let is_log = |path: &Path| path != top && path.parent() == top.parent();
        let may_go = others.iter().all(|it| plan.options.force && is_log(&it.0));
        let held = if files.iter().any(is_in_use) {
            Held::InUse
        } else if is_group && (steps.iter().any(is_partial) || !may_go) {
            Held::Together
        } else {
            for (log, now) in others.into_iter().filter(|_| is_group) {
                plan.steps
                    .push(Step::removal(log, now.clone(), Role::Plain));
            }
            continue;
        };
        for number in numbers {
            plan.steps[number].held.get_or_insert(held);
        }
    }
    plan.sort_steps();
}

fn is_database(folder: &Path) -> bool {
    let has = |name: &&str| shape_of(&folder.join(name)).is_some_and(|it| it != Shape::Absent);
    MARKS.iter().any(|names| names.iter().all(has))
}

pub fn without_ending(path: &Path) -> PathBuf {
    let bytes = path.as_os_str().as_bytes();
    let main = (ENDINGS.iter()).find_map(|ending| bytes.strip_suffix(ending.as_bytes()));
    OsStr::from_bytes(main.filter(|main| !main.ends_with(b"/")).unwrap_or(bytes)).into()
}

fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

fn file(path: PathBuf) -> Option<(PathBuf, Version)> {
    let now = Version::at(&path).ok()?;
    (now.stamp.shape() == Shape::File).then_some((path, now))
}

fn files_below(top: &Path) -> Vec<(PathBuf, Version)> {
    let (mut unseen, mut files) = (vec![top.to_owned()], Vec::new());
    while let Some(path) = unseen.pop() {
        match shape_of(&path) {
            Some(Shape::Folder) => unseen.extend(entries(&path).unwrap_or_default()),
            _ => files.extend(file(path)),
        }
    }
    files
}
