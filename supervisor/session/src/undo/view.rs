//! Changes as lines for a terminal. Every name and label in them is escaped.

use std::collections::BTreeMap;
use std::path::Path;

use zapbox_policy::Shown;
use zapbox_store::journal::{History, Shape};

use super::shown;
use super::steps::{Held, Step, Steps};
use crate::log::line::counted;
use crate::out;

/// The files of a git folder that can name a program, or another file that does.
const SETTINGS: [&str; 4] = ["config", "config.worktree", "commondir", "git-rebase-todo"];

pub fn preview(history: &History, steps: &Steps, checkpoint: usize) {
    heading(history);
    if checkpoint > 0 {
        out::line(format_args!("back to checkpoint {checkpoint}:"));
    }
    let mut summary = Summary::new(history);
    for step in steps.all.iter().filter(|step| step.held.is_none()) {
        if let Some(origin) = &step.goes_back_to {
            let (folder, origin) = (name(&step.path, history), name(origin, history));
            out::line(format_args!("  move      {folder}/  (back to {origin}/)"));
            continue;
        }
        let verb = match (step.then.stamp.shape(), step.now.shape()) {
            _ if summary.takes(step) => continue,
            (Shape::Absent, _) => "remove",
            (_, Shape::Absent) => "recreate",
            _ => "restore",
        };
        out::line(format_args!("  {verb:8}  {}", step_name(step, history)));
    }
    summary.print();
    for (git, count) in &steps.spared {
        let (git, count) = (name(git, history), paths(*count));
        out::line(format_args!(
            "  leave     {count} in {git}/  (a later commit may need them)"
        ));
    }
    for step in &steps.all {
        let Some(held) = step.held else { continue };
        let advice = match held {
            Held::Unsaved | Held::Socket | Held::NotEmpty => "",
            Held::ChangedSince | Held::Unknown => "; --force undoes it too",
        };
        let (name, why) = (step_name(step, history), why(held));
        out::line(format_args!("  leave     {name}  ({why}{advice})"));
    }
}

pub fn heading(history: &History) {
    let (id, project) = (&history.id, shown(&history.project));
    match &history.undoes {
        Some(session) => out::line(format_args!(
            "session {id}, an undo of {session}, in {project}"
        )),
        None => out::line(format_args!("session {id} in {project}")),
    }
    for (number, label) in (1..).zip(&history.checkpoints) {
        // A label is often escaped already, and twice would double its backslashes.
        if label.chars().all(Shown::is_visible) {
            out::line(format_args!("checkpoint {number}: before {label}"));
        } else {
            let label = Shown::text(label.as_ref());
            out::line(format_args!("checkpoint {number}: before {label}"));
        }
    }
}

pub fn why(held: Held) -> &'static str {
    match held {
        Held::ChangedSince => "someone else has changed it since",
        Held::Unknown => "the session was killed, and this may be someone else's change",
        Held::Unsaved => "it changed without a copy being kept",
        Held::Socket => "only its program can make a socket again",
        Held::NotEmpty => "it holds something that stays",
    }
}

/// Counts what would drown the rest: git's own files, and build output.
pub struct Summary<'a> {
    history: &'a History,
    repositories: BTreeMap<&'a Path, usize>,
    build_output: usize,
}

impl<'a> Summary<'a> {
    pub fn new(history: &'a History) -> Summary<'a> {
        Summary {
            history,
            repositories: BTreeMap::new(),
            build_output: 0,
        }
    }

    /// Hooks, settings and links are never folded away, because they can run.
    pub fn takes(&mut self, step: &'a Step) -> bool {
        if step.is_build_output {
            self.build_output += 1;
            return true;
        }
        // A worktree may itself lie in a git folder.
        let above = || (step.path.ancestors()).take_while(|it| *it != self.history.project);
        let Some(git) = above().find(|above| above.ends_with(".git")) else {
            return false;
        };
        let mut folders = above().skip(1).take_while(|folder| folder.starts_with(git));
        let is_hook = folders.any(|folder| folder.ends_with("hooks"))
            && step.path.extension().is_none_or(|it| it != "sample");
        let is_setting = SETTINGS.iter().any(|name| step.path.ends_with(name));
        let is_replaced = git == step.path && step.now.shape() != Shape::Folder;
        if is_hook || is_setting || is_replaced || step.now.shape() == Shape::Link {
            return false;
        }
        *self.repositories.entry(git).or_default() += 1;
        true
    }

    pub fn print(&self) {
        for (git, count) in &self.repositories {
            let (git, count) = (name(git, self.history), paths(*count));
            out::line(format_args!("  and {count} in {git}/"));
        }
        if self.build_output > 0 {
            let count = paths(self.build_output);
            out::line(format_args!(
                "  and {count} of build output, removed for good"
            ));
        }
    }
}

pub fn name(path: &Path, history: &History) -> Shown {
    let below = path.strip_prefix(&history.project).ok();
    shown(below.filter(|below| *below != "").unwrap_or(path))
}

pub fn step_name(step: &Step, history: &History) -> String {
    let shapes = [step.then.stamp.shape(), step.now.shape()];
    let is_folder = shapes.map(|shape| matches!(shape, Shape::Folder | Shape::Absent));
    let slash = shapes.contains(&Shape::Folder) && is_folder == [true; 2];
    format!(
        "{}{}",
        name(&step.path, history),
        if slash { "/" } else { "" }
    )
}

pub fn paths(count: usize) -> String {
    counted(count as u64, "path")
}
