//! A plan as lines for a terminal or a chat. Every name and label in them is escaped.

mod diff;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use zapbox_base::Shown;

pub use diff::diff;

use crate::disk::Shape;
use crate::plan::{Repository, Role, Step};
use crate::{History, Plan, shown};

/// The session and its checkpoints, with their times in `zone`.
pub fn heading(history: &History, zone: &TimeZone) -> Vec<String> {
    let (id, project) = (&history.id, shown(history.project()));
    let mut lines = vec![match &history.heading.undoes {
        Some(session) => format!("session {id}, an undo of {}, in {project}", text(session)),
        None => format!("session {id} in {project}"),
    }];
    for (number, checkpoint) in (1..).zip(&history.checkpoints) {
        let mut line = format!("checkpoint {number}: {}", text(&checkpoint.label));
        if let Some(Ok(time)) = checkpoint.time.map(Timestamp::from_nanosecond) {
            let time = time.to_zoned_datetime(zone.clone());
            line += &time.strftime("  (%F %T)").to_string();
        }
        lines.push(line);
    }
    lines
}

/// What an undo would do.
pub fn preview(plan: &Plan) -> Vec<String> {
    let (history, mut lines) = (plan.history, Vec::new());
    for step in plan.going().filter(|step| step.role == Role::Plain) {
        let [at, to] = [&step.at, &step.to].map(|path| step_name(step, path, history));
        lines.push(match (step.then.stamp.shape(), step.now.stamp.shape()) {
            _ if step.moves => format!("  move      {at}  (back to {to})"),
            (Shape::Absent, _) => format!("  remove    {at}"),
            (_, Shape::Absent) => format!("  recreate  {to}"),
            _ if step.then.is_merged() => {
                format!("  merge     {at}  (someone else's changes stay)")
            }
            _ => format!("  restore   {at}"),
        });
    }
    lines.extend(repositories(plan, |it| &it.summary));
    let built = plan.steps.iter().filter(|it| it.role == Role::Built);
    if let count @ 1.. = built.count() {
        lines.push(format!("  and {} in tools' own folders", paths(count)));
    }
    for repository in &plan.repositories {
        let git = name(&repository.folder, history);
        if repository.spared > 0 {
            let spared = format!("{} in {git}/", paths(repository.spared));
            lines.push(leave(spared, "a later commit may need them"));
        }
        for (what, why) in &repository.left {
            lines.push(leave(format!("{git}: {}", text(what)), &text(why)));
        }
    }
    for step in &plan.steps {
        let Some(held) = step.held else { continue };
        let mut why = held.why().to_owned();
        if held.yields_to_force() && !step.moves {
            why += "; --force undoes it too";
        }
        lines.push(leave(step_name(step, &step.at, history), &why));
    }
    lines.extend(gaps(plan));
    if plan.frees_space && plan.changes() > 0 {
        lines.push("The disk is nearly full, so what the session made is removed for good.".into());
    }
    lines
}

fn leave(what: impl std::fmt::Display, why: &str) -> String {
    format!("  leave     {what}  ({why})")
}

/// Each repository's lines, or a count where git has no words for what changed.
fn repositories(plan: &Plan, told: fn(&Repository) -> &Vec<String>) -> Vec<String> {
    let mut lines = Vec::new();
    for repository in &plan.repositories {
        let (git, told) = (name(&repository.folder, plan.history), told(repository));
        lines.extend(told.iter().map(|line| format!("  {git}: {}", text(line))));
        let is_its = |it: &&Step| it.role != Role::Plain && it.at.starts_with(&repository.folder);
        if let (true, count @ 1..) = (told.is_empty(), plan.steps.iter().filter(is_its).count()) {
            lines.push(format!("  and {} in {git}/", paths(count)));
        }
    }
    lines
}

/// What the journal does not have.
fn gaps(plan: &Plan) -> Vec<String> {
    let (history, wanted) = (plan.history, &plan.options.paths);
    let left = plan.left.iter();
    let mut lines = Vec::from_iter(left.map(|(path, why)| leave(name(path, history), why)));
    let is_wanted = |folder: &&PathBuf| {
        wanted.is_empty() || wanted.iter().flatten().any(|it| folder.starts_with(it))
    };
    for folder in history.unkept.iter().filter(is_wanted) {
        let why = "a tool's own folder, or marked as disposable";
        lines.push(format!("  not kept  {}/  ({why})", name(folder, history)));
    }
    if history.has_overflowed {
        let line =
            "More paths changed unsaved than the journal had room to name (`undo.max_size`).";
        lines.push(line.into());
    }
    if history.damage.is_some() {
        lines.push("The journal is damaged or cut short, so the session may have changed more than is listed.".into());
    }
    lines
}

pub fn name(path: &Path, history: &History) -> Shown {
    let below = path.strip_prefix(history.project()).ok();
    shown(below.filter(|below| *below != "").unwrap_or(path))
}

fn step_name(step: &Step, path: &Path, history: &History) -> String {
    let shapes = [step.then.stamp.shape(), step.now.stamp.shape()];
    let is_folder = shapes.map(|shape| matches!(shape, Shape::Folder | Shape::Absent));
    let slash = shapes.contains(&Shape::Folder) && is_folder == [true; 2];
    format!("{}{}", name(path, history), if slash { "/" } else { "" })
}

/// Tabs and backslashes stay as they are, or code would be hard to read.
fn text(line: &str) -> String {
    let mut shown = String::with_capacity(line.len());
    for c in line.chars() {
        if c == '\t' || Shown::is_visible(c) {
            shown.push(c);
        } else {
            shown += &Shown::text(c.to_string().as_ref()).to_string();
        }
    }
    shown
}

pub fn paths(count: usize) -> String {
    zapbox_git::revert::count(count, "path")
}
