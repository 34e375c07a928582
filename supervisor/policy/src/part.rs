//! One part of an action, with its facts gathered, ready for the rules.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::programs::Reading;

use crate::touch::{Access, MOST_PATH_BYTES, Target, Touch};
use crate::{Kind, Machine, Places, Repository, Scope, Subject};

/// How many entries one action may have us look at in the folders that it moves or removes.
pub(crate) const MOST_ENTRIES: usize = 10_000;

/// A command, the redirections around one, or a tool call.
#[derive(Default)]
pub(crate) struct Part<'a> {
    pub cwd: PathBuf,
    pub reading: Option<&'a Reading>,
    pub targets: Vec<Target>,
    /// Each with the words that fill its rule's reason.
    pub signs: Vec<(Sign, String)>,
}

/// What the policy notices by itself, and no pattern could describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Sign {
    DataLoss,
    DownloadRun,
    EnvironmentSent,
    ForeignRegistry,
    HiddenHost,
    Oversized,
    UnknownProgram,
    Unparsable,
}

impl<'a> Part<'a> {
    pub fn touching(touches: &[Touch], cwd: &Path, machine: &dyn Machine) -> Part<'a> {
        let mut part = Part {
            cwd: cwd.to_owned(),
            ..Part::default()
        };
        if touches.iter().map(|it| it.length(cwd)).sum::<usize>() > MOST_PATH_BYTES {
            let cause = "its paths come to more than 64 MiB";
            part.signs.push((Sign::Oversized, cause.into()));
        } else {
            part.targets
                .extend(touches.iter().filter_map(|it| it.locate(cwd, machine)));
        }
        part
    }

    pub fn running(reading: &'a Reading, cwd: &Path, machine: &dyn Machine) -> Part<'a> {
        let mut part = Part::touching(&reading.touches, cwd, machine);
        part.reading = Some(reading);
        part.signs.extend_from_slice(&reading.signs);
        part
    }

    /// Lists what goes along with each folder that is moved or removed, nearest first, until
    /// `allowance` runs out.
    pub fn look_inside(&mut self, places: &Places, machine: &dyn Machine, allowance: &mut usize) {
        let is_open = |path: &Path, kind| {
            let name = path.file_name();
            kind == Some(Kind::Folder) && !name.is_some_and(|name| places.is_generated(name))
        };
        for target in &mut self.targets {
            let top = target.emptied_folder().unwrap_or(&target.real);
            if !target.access.removes() || target.is_vague || places.is_temporary(top) {
                continue;
            }
            let mut found = Vec::new();
            let mut folders =
                VecDeque::from_iter(is_open(top, machine.kind(top)).then(|| top.to_owned()));
            while let Some(folder) = folders.pop_front().filter(|_| *allowance > 0) {
                for (name, kind) in machine.entries_with_kinds(&folder) {
                    *allowance = allowance.saturating_sub(1);
                    let path = folder.join(name);
                    folders.extend(is_open(&path, kind).then(|| path.clone()));
                    found.push(path);
                }
            }
            target.contents = found;
        }
    }

    /// The scope of a rule that speaks about the part as a whole.
    pub fn scope(&self, machine: &dyn Machine) -> Scope {
        match self.reading.and_then(|reading| reading.git.as_ref()) {
            Some(git) => Scope {
                place: match &git.subject {
                    // What is lost lies in the work tree, whichever repository git reads.
                    Some(Subject::Discard(_, Some(work_tree))) => machine.resolve(work_tree),
                    _ => top_of(&git.repository, machine),
                },
                repository: true,
                forced: git.forced,
                ..Scope::default()
            },
            None => {
                let changed = self.targets.iter().filter(|target| target.access.changes());
                self.scope_around(changed)
            }
        }
    }

    /// The deepest folder that holds all of `targets`.
    pub fn scope_around<'t>(&self, targets: impl IntoIterator<Item = &'t Target>) -> Scope {
        let shared = |a: &'t Path, b: &'t Path| {
            a.ancestors()
                .find(|above| b.starts_with(above))
                .unwrap_or(a)
        };
        let folder = targets.into_iter().map(Target::folder).reduce(shared);
        Scope {
            place: folder.unwrap_or(&self.cwd).to_owned(),
            ..Scope::default()
        }
    }

    /// The trees that the part removes, if it removes some and all are known.
    pub fn removed_trees(&self) -> Option<Vec<PathBuf>> {
        let known = self
            .with(Access::RemoveTree)
            .map(|it| (!it.is_vague).then(|| it.real.clone()));
        Option::<Vec<_>>::from_iter(known).filter(|trees| !trees.is_empty())
    }

    pub fn with(&self, access: Access) -> impl Iterator<Item = &Target> {
        self.targets.iter().filter(move |it| it.access == access)
    }
}

/// The folder that a repository goes by: the top of its work tree, or a bare one's own.
fn top_of(repository: &Repository, machine: &dyn Machine) -> PathBuf {
    let start = repository.git_dir.as_ref().unwrap_or(&repository.folder);
    let start = machine.resolve(start);
    let top = match repository.git_dir {
        Some(_) => start.parent().filter(|_| start.ends_with(".git")),
        None => start
            .ancestors()
            .find(|top| machine.kind(&top.join(".git")).is_some()),
    };
    top.unwrap_or(&start).to_owned()
}
