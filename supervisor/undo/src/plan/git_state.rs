//! Has a repository's refs, stashes and index entries taken back as git, and not as bytes.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use zapbox_git::LARGEST_INDEX;
use zapbox_git::revert::{self, Changes, Content, Reversal};

use super::layout::Edit;
use super::{Plan, Role, Step};
use crate::disk::Shape;
use crate::record::Kind;
use crate::version::Version;
use crate::{Error, file_error};

/// The files that [`revert::covers`], each with the session's runs of changes to it.
pub type GitFiles<'a> = HashMap<&'a Path, &'a [Edit<'a>]>;

pub fn reversal(plan: &Plan, git: &Path, files: &GitFiles, steps: &[Step]) -> io::Result<Reversal> {
    let changes = files.iter().map(|(path, runs)| {
        let name = path.strip_prefix(git).unwrap_or(path);
        let edits = edits(plan, git, name, runs).ok_or_else(|| {
            io::Error::other(format!(
                "the journal lacks what the session left in {name:?}"
            ))
        });
        Ok((name.to_owned(), edits?))
    });
    let mut changes = changes.collect::<io::Result<Changes>>()?;
    // It is recorded with every change to a ref, unless there was none.
    if !plan.history.is_format_1 && !files.keys().any(|path| path.ends_with("packed-refs")) {
        changes.insert("packed-refs".into(), vec![(None, None)]);
    }
    let returns = |step: &Step| step.role == Role::GitObject && step.now.stamp.is_absent();
    if steps.iter().any(returns) {
        changes.insert("objects".into(), Vec::new());
    }
    revert::plan(plan.context, git, &changes, plan.options.force)
}

/// What each run found in the file `name`, and what it left. `None` if the journal lacks some of it.
fn edits(plan: &Plan, git: &Path, name: &Path, runs: &[Edit]) -> Option<Vec<(Content, Content)>> {
    let now = Version::at(&git.join(name)).ok()?;
    let bytes = |it: &Version| {
        if !it.is_missing() {
            return it.bytes(LARGEST_INDEX);
        }
        let mut bytes = now.bytes(LARGEST_INDEX)?;
        // Format 1 lacks it, and nothing of anyone's is lost with an index in which nothing is staged.
        if name.ends_with("index") && !it.same_content(&now) {
            let staged = revert::staged(plan.context, git, name, None, |_| false);
            return staged.ok()?.is_empty().then_some(bytes);
        }
        // A reflog only grows, so what it held is its start. A message need only differ.
        bytes.truncate(it.stamp.size as usize);
        let start = Version::of_bytes(bytes.clone(), it.stamp.mode, now.stamp.modified);
        let is_message = name.as_os_str().as_encoded_bytes().ends_with(b"MSG");
        let bytes = it.same_content(&start).then_some(bytes);
        bytes.or(is_message.then(Vec::new))
    };
    let content = |it: &Version| match it.stamp.shape() {
        Shape::File => bytes(it).map(Some),
        _ => Some(None),
    };
    let runs = runs.iter().filter(|run| run.kind != Kind::Metadata);
    let edit = |run: &Edit| {
        let left = match run.left(&now) {
            Err(held) if plan.options.force && held.yields_to_force() => &now,
            left => left.ok()?,
        };
        Some((content(&run.before)?, content(left)?))
    };
    runs.map(edit).collect()
}

/// Puts `writes` in the place of the steps that went by bytes. Returns whether every file is then
/// just as it was before the session.
pub fn replace_steps(
    steps: &mut Vec<Step>,
    mut writes: HashMap<PathBuf, Content>,
    files: &GitFiles,
    time: i128,
) -> Result<bool, Error> {
    let by_bytes = steps.extract_if(.., |step| step.role == Role::GitState);
    let by_bytes: HashMap<_, _> = by_bytes.map(|it| (it.at, it.is_sessions)).collect();
    let mut is_exact = true;
    for path in BTreeSet::from_iter(by_bytes.keys().chain(writes.keys()).cloned()) {
        let now = Version::at(&path).map_err(file_error(&path))?;
        let first = files.get(&*path).and_then(|it| Some(&it.first()?.before));
        let is_file = |it: &&Version| it.stamp.shape() == Shape::File;
        let file = first.into_iter().chain([&now]).find(is_file);
        let mode = file.map_or(0o100_644, |it| it.stamp.mode);
        let wanted = match writes.remove(&path) {
            Some(Some(bytes)) => Version::of_bytes(bytes, mode, time),
            None if now.stamp.shape() == Shape::File => now.clone(),
            _ => Version::default(),
        };
        let first = first.filter(|first| {
            first.same_content(&wanted)
                || (wanted.stamp.is_absent() && first.stamp.shape() == Shape::Folder)
        });
        is_exact &= first.is_some();
        let mut step = Step::removal(&path, now, Role::GitState);
        step.then = first.filter(|it| it.is_sound()).cloned().unwrap_or(wanted);
        step.content_differs = !step.then.same_content(&step.now);
        step.is_sessions = by_bytes.get(&path) == Some(&true);
        if step.content_differs || (step.is_sessions && step.is_needed()) {
            steps.push(step);
        }
    }
    Ok(is_exact)
}
