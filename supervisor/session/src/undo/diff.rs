//! `zapbox diff`.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};
use zapbox_policy::Shown;
use zapbox_store::journal::{History, Shape};

use super::steps::{Held, Step, Steps, content_now};
use super::view::{self, Summary};
use super::{Request, find, later, require_checkpoint};
use crate::out;
use crate::{Error, Folders, say};

const LARGEST_TEXT: u64 = 8 << 20;
/// After this a file's diff is still right, but longer than it need be.
const PATIENCE: Duration = Duration::from_secs(1);

/// Prints how the paths that a session touched differ from what they held at a checkpoint.
/// Checkpoint 0 is its start.
pub fn diff(session: Option<&str>, stat: bool, checkpoint: usize) -> Result<(), Error> {
    let folders = Folders::find()?;
    let history = match find(&folders, session) {
        Err(Error::NoChanges(why)) => {
            say(why);
            return Ok(());
        }
        history => history?,
    };
    require_checkpoint(&history, checkpoint)?;
    let everything = Request {
        session: None,
        force: history.is_being_written(),
        checkpoint,
        paths: Vec::new(),
    };
    let mut steps = Steps::find(&history, &later(&folders, &history), &everything)?.all;
    steps.retain(|step| step.content_differs || step.then.stamp.mode != step.now.mode);
    view::heading(&history);
    let mut summary = Summary::new(&history);
    for step in &steps {
        if step.held == Some(Held::Unsaved) || !summary.takes(step) {
            show(step, &history, stat);
        }
    }
    summary.print();
    out::line(format_args!("{} changed", view::paths(steps.len())));
    Ok(())
}

fn show(step: &Step, history: &History, stat: bool) {
    let (then, now) = (step.then.stamp, step.now);
    let name = view::step_name(step, history);
    let mut notes = Vec::from_iter(step.held.map(|held| view::why(held).to_owned()));
    let mut patch = Vec::new();
    let verb = match (then.shape(), now.shape()) {
        _ if step.held == Some(Held::Unsaved) => "unsaved",
        (Shape::Absent, _) => "added",
        (_, Shape::Absent) => "deleted",
        (then, now) if then != now => {
            notes.push(format!("{} -> {}", noun(then), noun(now)));
            "replaced"
        }
        _ => "modified",
    };
    if then.shape() == now.shape() && then.mode != now.mode {
        let (then, now) = (then.permissions(), now.permissions());
        notes.push(format!("mode {then:03o} -> {now:03o}"));
    }
    if step.content_differs
        && step.held != Some(Held::Unsaved)
        && let Err(cause) = compare(step, history, &mut notes, &mut patch)
    {
        notes.push(format!("cannot be read: {cause}"));
    }
    if notes.is_empty() {
        out::line(format_args!("  {verb:8}  {name}"));
    } else {
        out::line(format_args!("  {verb:8}  {name}  ({})", notes.join("; ")));
    }
    if !stat && !patch.is_empty() {
        let side = |shape, prefix| match shape {
            Shape::File => format!("{prefix}/{}", name.trim_start_matches('/')),
            _ => "/dev/null".to_owned(),
        };
        let (old, new) = (side(then.shape(), 'a'), side(now.shape(), 'b'));
        out::line(format_args!("--- {old}\n+++ {new}\n{}\n", patch.join("\n")));
    }
}

fn compare(
    step: &Step,
    history: &History,
    notes: &mut Vec<String>,
    patch: &mut Vec<String>,
) -> io::Result<()> {
    let mut side = |shape, source: &mut dyn Read, link: &str| -> io::Result<_> {
        let mut bytes = Vec::new();
        source.take(LARGEST_TEXT + 1).read_to_end(&mut bytes)?;
        if shape == Shape::Link {
            notes.push(format!("{link} {}", Shown::text(OsStr::from_bytes(&bytes))));
            bytes.clear();
        }
        let is_text = bytes.len() as u64 <= LARGEST_TEXT && !bytes.contains(&0);
        Ok(String::from_utf8(bytes).ok().filter(|_| is_text))
    };
    let (then, now) = (step.then.stamp, step.now);
    let old = side(
        then.shape(),
        &mut step.then.content(&history.folder)?,
        "was a link to",
    )?;
    let new = side(
        now.shape(),
        &mut content_now(&step.path, &now)?,
        "a link to",
    )?;
    let Some((old, new)) = old.zip(new) else {
        notes.push(format!(
            "binary or large, {} -> {} bytes",
            then.size, now.size
        ));
        return Ok(());
    };
    let lines = [&old, &new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let diff = (TextDiff::configure().timeout(PATIENCE)).diff_slices(&lines[0], &lines[1]);
    let (mut added, mut removed) = (0, 0);
    for hunk in diff.unified_diff().iter_hunks() {
        patch.push(hunk.header().to_string());
        for change in hunk.iter_changes() {
            added += usize::from(change.tag() == ChangeTag::Insert);
            removed += usize::from(change.tag() == ChangeTag::Delete);
            let line = change.value().strip_suffix('\n');
            let text = visible(line.unwrap_or(change.value()));
            patch.push(format!("{}{text}", change.tag()));
            if line.is_none() {
                patch.push("\\ No newline at end of file".into());
            }
        }
    }
    if added + removed > 0 {
        notes.push(format!("+{added} -{removed}"));
    }
    Ok(())
}

/// Tabs and backslashes stay as they are, or code would be hard to read.
fn visible(line: &str) -> String {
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

fn noun(shape: Shape) -> &'static str {
    match shape {
        Shape::Absent => "nothing",
        Shape::File => "file",
        Shape::Folder => "folder",
        Shape::Link => "link",
        Shape::Fifo => "FIFO",
        Shape::Other => "socket",
    }
}
