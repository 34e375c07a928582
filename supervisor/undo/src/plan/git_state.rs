//! Has a repository's refs, stashes and index entries taken back as git, and not as bytes.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use zapbox_git::revert::{self, Content, FileChanges, Reversal};

use super::layout::Edit;
use super::{Plan, Role, Step};
use crate::disk::{Shape, nanoseconds};
use crate::record::Kind;
use crate::version::Version;
use crate::{Error, file_error};

/// An index of about two million files.
pub const LARGEST: u64 = 256 << 20;

/// A file that [`revert::covers`], and the session's runs of changes to it.
pub type GitFile<'a> = (&'a Path, &'a [Edit<'a>]);

pub fn reversal(
    plan: &Plan,
    git: &Path,
    files: &[GitFile],
    steps: &[Step],
) -> io::Result<Reversal> {
    let changes = files
        .iter()
        .map(|(path, runs)| file_changes(git, path, runs));
    let lacking = || io::Error::other("the journal lacks what the session left in them");
    let mut changes = changes.collect::<Option<Vec<_>>>().ok_or_else(lacking)?;
    let mut add = |path: &str, edits| {
        changes.push(FileChanges {
            path: path.into(),
            edits,
        })
    };
    // It is recorded with every change to a ref, unless there was none.
    if !plan.history.is_format_1 && !files.iter().any(|(path, _)| path.ends_with("packed-refs")) {
        add("packed-refs", vec![(None, None)]);
    }
    if steps
        .iter()
        .any(|step| step.role == Role::GitObject && step.now.stamp.is_absent())
    {
        add("objects", Vec::new());
    }
    revert::plan(git, &changes, plan.options.force)
}

/// `None` if the journal lacks some of it.
fn file_changes(git: &Path, path: &Path, runs: &[Edit]) -> Option<FileChanges> {
    let now = Version::at(path).ok()?;
    let content = |it: &Version| -> Option<Content> {
        match it.stamp.shape() {
            // Format 1 lacks it, and nothing of anyone's is lost with an index in which nothing is staged.
            Shape::File if it.is_missing() && path.ends_with("index") && !it.same_content(&now) => {
                let staged = revert::staged(git, path.strip_prefix(git).ok()?, None, |_| false);
                now.bytes(LARGEST)
                    .filter(|_| staged.is_ok_and(|it| it.is_empty()))
                    .map(Some)
            }
            // A reflog only grows, so what it held is its start. A message need only differ.
            Shape::File if it.is_missing() => {
                let mut bytes = now.bytes(LARGEST)?;
                bytes.truncate(it.stamp.size as usize);
                let start = Version::of_bytes(bytes.clone(), it.stamp.mode, now.stamp.modified);
                let is_message = path.as_os_str().as_encoded_bytes().ends_with(b"MSG");
                (it.same_content(&start)
                    .then_some(bytes)
                    .or(is_message.then(Vec::new)))
                .map(Some)
            }
            Shape::File => it.bytes(LARGEST).map(Some),
            _ => Some(None),
        }
    };
    let runs = runs.iter().filter(|run| run.kind != Kind::Metadata);
    let edits = runs.map(|run| Some((content(&run.before)?, content(run.left(&now).ok()?)?)));
    Some(FileChanges {
        path: path.strip_prefix(git).ok()?.to_owned(),
        edits: edits.collect::<Option<_>>()?,
    })
}

/// Puts `writes` in the place of the steps that went by bytes. Returns whether every file is then
/// just as it was before the session.
pub fn replace_steps(
    steps: &mut Vec<Step>,
    mut writes: HashMap<PathBuf, Content>,
    files: &[GitFile],
) -> Result<bool, Error> {
    let firsts = files
        .iter()
        .filter_map(|(path, runs)| Some((*path, &runs.first()?.before)));
    let firsts: HashMap<_, _> = firsts.collect();
    let by_bytes = steps.extract_if(.., |step| step.role == Role::GitState);
    let by_bytes: HashMap<_, _> = by_bytes
        .map(|step| (step.at.clone(), step.is_sessions))
        .collect();
    let mut is_exact = true;
    for path in BTreeSet::from_iter(by_bytes.keys().chain(writes.keys()).cloned()) {
        let now = Version::at(&path).map_err(file_error(&path))?;
        let first = firsts.get(path.as_path()).copied();
        let file = first
            .into_iter()
            .chain([&now])
            .find(|it| it.stamp.shape() == Shape::File);
        let mode = file.map_or(0o100_644, |it| it.stamp.mode);
        let wanted = match writes.remove(&path) {
            Some(Some(bytes)) => Version::of_bytes(bytes, mode, nanoseconds(SystemTime::now())),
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
