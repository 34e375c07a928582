//! A plan as lines for a terminal or a chat. Every name and label in them is escaped.

mod diff;

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use zapbox_base::Shown;

pub use diff::diff;

use crate::disk::Shape;
use crate::plan::{Role, Step};
use crate::{History, Plan, shown};

/// The session and its checkpoints, with their times in `zone`.
pub fn heading(history: &History, zone: &TimeZone) -> Vec<String> {
    let (id, project) = (&history.id, shown(history.project()));
    let mut lines = vec![match &history.heading.undoes {
        Some(session) => format!("session {id}, an undo of {}, in {project}", text(session)),
        None => format!("session {id} in {project}"),
    }];
    for (number, checkpoint) in (1..).zip(&history.checkpoints) {
        let time = checkpoint
            .time
            .and_then(|time| Timestamp::from_nanosecond(time).ok());
        let time = time.map(|time| {
            time.to_zoned_datetime(zone.clone())
                .strftime("  (%F %T)")
                .to_string()
        });
        lines.push(format!(
            "checkpoint {number}: {}{}",
            text(&checkpoint.label),
            time.unwrap_or_default()
        ));
    }
    lines
}

/// What an undo would do.
pub fn preview(plan: &Plan) -> Vec<String> {
    let (history, mut lines) = (plan.history, Vec::new());
    for step in plan
        .steps
        .iter()
        .filter(|step| step.held.is_none() && step.role == Role::Plain)
    {
        let (verb, note) = match (step.then.stamp.shape(), step.now.stamp.shape()) {
            _ if step.moves => (
                "move",
                format!("  (back to {})", step_name(step, &step.to, history)),
            ),
            (Shape::Absent, _) => ("remove", String::new()),
            (_, Shape::Absent) => ("recreate", String::new()),
            _ if step.then.is_merged() => ("merge", "  (someone else's changes stay)".into()),
            _ => ("restore", String::new()),
        };
        let path = if verb == "recreate" {
            &step.to
        } else {
            &step.at
        };
        lines.push(format!(
            "  {verb:8}  {}{note}",
            step_name(step, path, history)
        ));
    }
    lines.extend(repositories(plan, |it| &it.summary));
    let unkept = plan
        .steps
        .iter()
        .filter(|it| it.role == Role::Built)
        .count();
    if unkept > 0 {
        lines.push(format!("  and {} in tools' own folders", paths(unkept)));
    }
    let mut leave = |what: String, why: &str| lines.push(format!("  leave     {what}  ({why})"));
    for repository in &plan.repositories {
        let git = name(&repository.folder, history);
        if repository.spared > 0 {
            leave(
                format!("{} in {git}/", paths(repository.spared)),
                "a later commit may need them",
            );
        }
        for (what, why) in &repository.left {
            leave(format!("{git}: {}", text(what)), &text(why));
        }
    }
    for (step, held) in plan
        .steps
        .iter()
        .filter_map(|step| Some((step, step.held?)))
    {
        let advice = if held.yields_to_force() && !step.moves {
            "; --force undoes it too"
        } else {
            ""
        };
        leave(
            step_name(step, &step.at, history),
            &format!("{}{advice}", held.why()),
        );
    }
    lines.extend(gaps(plan));
    if plan.frees_space && plan.changes() > 0 {
        lines.push("The disk is nearly full, so what the session made is removed for good.".into());
    }
    lines
}

/// Each repository's lines, or a count where git has no words for what changed.
fn repositories<'a>(
    plan: &'a Plan,
    told: fn(&crate::plan::Repository) -> &Vec<String>,
) -> impl Iterator<Item = String> + 'a {
    plan.repositories.iter().flat_map(move |repository| {
        let git = name(&repository.folder, plan.history);
        let steps = plan
            .steps
            .iter()
            .filter(|step| step.role != Role::Plain && step.at.starts_with(&repository.folder));
        let mut lines = Vec::from_iter(
            told(repository)
                .iter()
                .map(|line| format!("  {git}: {}", text(line))),
        );
        if let (true, count @ 1..) = (lines.is_empty(), steps.count()) {
            lines.push(format!("  and {} in {git}/", paths(count)));
        }
        lines
    })
}

/// What the journal does not have.
fn gaps(plan: &Plan) -> Vec<String> {
    let history = plan.history;
    let left = plan
        .left
        .iter()
        .map(|(path, why)| format!("  leave     {}  ({why})", name(path, history)));
    let wanted = &plan.options.paths;
    let is_wanted = |folder: &&std::path::PathBuf| {
        wanted.is_empty() || wanted.iter().flatten().any(|it| folder.starts_with(it))
    };
    let unkept = history.unkept.iter().filter(is_wanted).map(|folder| {
        format!(
            "  not kept  {}/  (a tool's own folder, or marked as disposable)",
            name(folder, history)
        )
    });
    let mut lines = Vec::from_iter(left.chain(unkept));
    if history.has_overflowed {
        lines.push(
            "More paths changed unsaved than the journal had room to name (`undo.max_size`)."
                .into(),
        );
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
    format!("{count} path{}", if count == 1 { "" } else { "s" })
}
