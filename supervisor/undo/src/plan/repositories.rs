//! Keeps an undo from taking anything of someone else's out of a repository.
//!
//! A later commit, branch or index can name any object that the session wrote, and leaves that
//! object's file as it was. So here it is not enough that a file is unchanged.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use zapbox_git::revert::covers;

use super::git_state::{self, GitFiles};
use super::layout::Edit;
use super::{Held, Nearest, Plan, Role, Step, Touched};
use crate::disk::{Shape, below, entries, shape_of};
use crate::version::Version;
use crate::{Error, file_error};

/// The folders of a repository whose files a later commit or ref can name.
const STORES: [&str; 2] = ["objects", "lfs"];
/// The files of a git folder that can name a program, or another file that does.
const SETTINGS: [&str; 3] = ["config", "config.worktree", "commondir"];

#[derive(Default)]
pub struct Repository {
    pub folder: PathBuf,
    /// What the undo does, what the session did, and what stays with its reason, in git's terms.
    pub summary: Vec<String>,
    pub changes: Vec<String>,
    pub left: Vec<(String, String)>,
    /// How many of its new paths stay, because someone else may need them.
    pub spared: usize,
    /// The folders that the session made and that stay whole, because someone else works in them.
    staying: Vec<PathBuf>,
}

pub fn plan(plan: &mut Plan, touched: &Touched) -> Result<(), Error> {
    // A worktree may itself lie in a git folder.
    let mut gits = Nearest::new(is_git_folder, Some(plan.history.project()));
    let mut groups: BTreeMap<Option<PathBuf>, Vec<Step>> = BTreeMap::new();
    for step in std::mem::take(&mut plan.steps) {
        groups.entry(gits.around(&step.at)).or_default().push(step);
    }
    // A branch that someone has packed since has no file left to differ.
    let is_ref = |path: &&PathBuf| path.iter().any(|name| name == "refs");
    for path in touched.runs.keys().filter(is_ref) {
        groups.entry(gits.around(path)).or_default();
    }
    for (git, mut steps) in groups {
        if let Some(git) = git {
            let repository = undo_repository(plan, &git, &mut steps, touched)?;
            plan.repositories.push(repository);
        }
        plan.steps.append(&mut steps);
    }
    let staying = plan.repositories.iter().flat_map(|it| &it.staying);
    for top in staying.filter(|_| !plan.options.is_diff) {
        (plan.steps).retain(|step| step.at == *top || !step.at.starts_with(top));
        for step in plan.steps.iter_mut().filter(|step| step.at == *top) {
            (step.role, step.held) = (Role::Plain, Some(Held::OthersWork));
        }
    }
    plan.sort_steps();
    Ok(())
}

fn is_git_folder(folder: &Path) -> bool {
    let has = |name, shape| shape_of(&folder.join(name)) == Some(shape);
    has("HEAD", Shape::File) && has("objects", Shape::Folder) && has("refs", Shape::Folder)
}

fn undo_repository(
    plan: &Plan,
    git: &Path,
    steps: &mut Vec<Step>,
    touched: &Touched,
) -> Result<Repository, Error> {
    let (options, mut repository) = (plan.options, Repository::default());
    repository.folder = git.to_owned();
    let inside = |path: &'_ Path| path.strip_prefix(git).unwrap_or(path).to_owned();
    for step in steps.iter_mut() {
        step.role = role(&inside(&step.at), step);
    }
    // A checkpoint may have caught git at work, and a lock that came back would stop it for good.
    steps.retain(|step| {
        step.then.stamp.is_absent() || step.at.extension().is_none_or(|it| it != "lock")
    });
    // A repository that the session made goes whole, or stays whole. `git status` rewrites the
    // index and is no work of anyone's: whoever stages something also adds its object.
    if steps.iter().any(|it| it.at == git && it.removes_a_folder()) {
        let is_used = is_used_by_others(git, touched, "index")?;
        repository.staying.extend(is_used.then(|| git.to_owned()));
        for step in steps.iter_mut().filter(|step| step.role != Role::Plain) {
            (step.role, step.held, step.then) = (Role::GitOther, None, Version::default());
        }
        return Ok(repository);
    }
    let is_wanted =
        |path: &Path| options.paths.is_empty() || steps.iter().any(|step| step.at == path);
    let files = below(&touched.runs, git)
        .filter(|it| covers(&inside(it)) && (is_wanted(it) || it.ends_with("packed-refs")));
    let files = GitFiles::from_iter(files.map(|path| (path.as_path(), &touched.runs[path][..])));
    let mut is_exact = options.paths.is_empty();
    let has_changed = |path: &&Path| is_wanted(path) && files[path].iter().any(Edit::is_change);
    if files.keys().any(has_changed) {
        match git_state::reversal(plan, git, &files, steps) {
            Ok(reversal) => {
                let writes = reversal.writes.into_iter();
                let writes = writes.map(|(path, it)| (git.join(path), it)).collect();
                is_exact &= git_state::replace_steps(steps, writes, &files, plan.now())?
                    && !reversal.needs_objects;
                (repository.summary, repository.changes) = (reversal.summary, reversal.changes);
                repository.left = reversal.left;
            }
            // Bytes do as well where nobody else has been.
            Err(_)
                if steps.iter().all(|step| step.held.is_none())
                    && !is_used_by_others(git, touched, "objects")? => {}
            Err(cause) => {
                repository.left = vec![("its branches and its index".into(), cause.to_string())];
                steps.retain(|step| step.role != Role::GitState);
                is_exact = false;
            }
        }
    }
    let worktrees = git.join("worktrees");
    let is_worktree = |it: &&Step| it.removes_a_folder() && it.at.parent() == Some(&worktrees);
    for made in steps.iter().filter(is_worktree) {
        let head = made.at.join("HEAD");
        if !steps.iter().any(|step| step.at == head && step.removes()) {
            repository.staying.push(made.at.clone());
            repository.staying.extend(work_tree_of(&made.at));
        }
    }
    let is_new_object = |step: &Step| step.role == Role::GitObject && !step.now.stamp.is_absent();
    if steps.iter().any(is_new_object) && (!is_exact || is_used_by_others(git, touched, "objects")?)
    {
        let spared = steps.extract_if(.., |step| is_new_object(step));
        repository.spared = spared.filter(Step::removes).count();
    }
    // Git's own notes, which someone else's git has rewritten since, are not worth a line.
    steps.retain(|step| {
        matches!(step.role, Role::Plain | Role::GitState)
            || !step.held.is_some_and(Held::yields_to_force)
    });
    Ok(repository)
}

/// Hooks, settings and links are shown as any other file, because they can run.
fn role(path: &Path, step: &Step) -> Role {
    let shapes = [step.now.stamp.shape(), step.then.stamp.shape()];
    let is_hook = path.parent().is_some_and(|it| it.starts_with("hooks"))
        && path.extension().is_none_or(|it| it != "sample");
    let is_setting = SETTINGS.iter().any(|name| path.ends_with(name));
    if step.moves || shapes.contains(&Shape::Link) {
        Role::Plain
    } else if STORES.iter().any(|store| path.starts_with(store)) {
        Role::GitObject
    } else if covers(path) && shapes.contains(&Shape::File) {
        Role::GitState
    } else if is_hook || is_setting {
        Role::Plain
    } else {
        Role::GitOther
    }
}

/// The files of the linked worktree that has this folder in its repository.
fn work_tree_of(own: &Path) -> Option<PathBuf> {
    let pointer = Version::at(&own.join("gitdir")).ok()?.bytes(8192)?;
    let dot_git = Path::new(OsStr::from_bytes(pointer.trim_ascii_end()));
    dot_git.parent().map(Path::to_owned)
}

fn is_used_by_others(git: &Path, touched: &Touched, passed_over: &str) -> Result<bool, Error> {
    let (mut unseen, passed_over) = (vec![git.to_owned()], git.join(passed_over));
    while let Some(path) = unseen.pop() {
        let now = Version::at(&path).map_err(file_error(&path))?;
        if now.stamp.shape() == Shape::Folder {
            let entries = entries(&path).map_err(file_error(&path))?;
            unseen.extend(entries.into_iter().filter(|it| *it != passed_over));
        } else if touched.is_others(&path, &now) {
            return Ok(true);
        }
    }
    Ok(false)
}
