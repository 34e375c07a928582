//! Files that only make sense together are restored together or not at all, and no file is
//! restored under a program that is writing it.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use zapbox_sandbox::files::Access;

use super::{Held, Plan, Role, Step, Touched};
use crate::disk::{Place, Shape, entries, stamp_of};
use crate::version::{Source, Version};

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

pub fn keep_together(plan: &mut Plan, touched: &Touched) {
    let mut folders = HashMap::new();
    let mut groups: BTreeMap<PathBuf, Vec<usize>> = BTreeMap::new();
    for (number, step) in plan
        .steps
        .iter()
        .enumerate()
        .filter(|(_, step)| step.role == Role::Plain)
    {
        let inside = step
            .at
            .ancestors()
            .skip(1)
            .take_while(|it| *it != plan.history.project());
        let mut inside = inside.filter(|folder| {
            *folders
                .entry(*folder)
                .or_insert_with(|| is_database(folder))
        });
        let top = inside
            .next()
            .map_or_else(|| without_ending(&step.at), Path::to_owned);
        groups.entry(top).or_default().push(number);
    }
    for (top, numbers) in groups {
        let files = match stamp_of(&top).map(|it| it.shape()) {
            Ok(Shape::Folder) if is_database(&top) => files_below(&top),
            Ok(Shape::Folder) => continue,
            _ => ([""].iter().chain(&ENDINGS))
                .filter_map(|ending| file(with_ending(&top, ending)))
                .collect(),
        };
        let steps = Vec::from_iter(numbers.iter().map(|number| &plan.steps[*number]));
        let is_group =
            steps.len() > 1 || files.iter().any(|(path, _)| *path != top) || steps[0].at != top;
        let is_open = |(path, now): &(PathBuf, Version)| {
            // A program may read a database now and write it later.
            let is_binary = || now.bytes_at_start().contains(&0) && now.stamp.mode & 0o111 == 0;
            let access = if is_group || is_binary() {
                Access::Any
            } else {
                Access::Writing
            };
            Place::existing(path).is_ok_and(|place| place.is_open(access) == Some(true))
        };
        // A reader leaves an index of the log and an empty log behind, and neither holds data.
        let others = files.iter().filter(|(path, now)| {
            let is_index = ["-shm", "-lock"]
                .iter()
                .any(|it| path.as_os_str().as_bytes().ends_with(it.as_bytes()));
            !is_index
                && now.stamp.size > 0
                && !steps.iter().any(|step| step.at == *path)
                && touched.is_others(path, now)
        });
        let others = Vec::from_iter(others);
        let is_partial = steps
            .iter()
            .any(|step| step.held.is_some() || matches!(step.then.source, Source::Bytes(_)));
        let only_logs = others
            .iter()
            .all(|(path, _)| *path != top && path.parent() == top.parent());
        let held = if files.iter().any(is_open) {
            Held::InUse
        } else if is_group
            && (is_partial || !(others.is_empty() || (plan.request.force && only_logs)))
        {
            Held::Together
        } else {
            let logs = others.into_iter().filter(|_| is_group);
            plan.steps
                .extend(logs.map(|(path, now)| Step::removal(path, now.clone(), Role::Plain)));
            continue;
        };
        for number in numbers {
            plan.steps[number].held.get_or_insert(held);
        }
    }
    plan.steps.sort_by(|one, other| one.at.cmp(&other.at));
}

fn is_database(folder: &Path) -> bool {
    let has = |name: &&str| stamp_of(&folder.join(name)).is_ok_and(|it| !it.is_absent());
    MARKS.iter().any(|names| names.iter().all(has))
}

fn without_ending(path: &Path) -> PathBuf {
    let bytes = path.as_os_str().as_bytes();
    let main = ENDINGS
        .iter()
        .find_map(|ending| bytes.strip_suffix(ending.as_bytes()));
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
        match stamp_of(&path).map(|it| it.shape()) {
            Ok(Shape::Folder) => unseen.extend(entries(&path).unwrap_or_default()),
            _ => files.extend(file(path)),
        }
    }
    files
}
