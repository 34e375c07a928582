//! What lies in a folder that must go, and is not in the journal.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Held, Plan, Role, Step, TICK, Touched, places};
use crate::History;
use crate::disk::{SECOND, Shape, Stamp, entries, is_tools_folder};
use crate::version::Version;

/// How long after its making a file may still be written by its maker.
const LONGEST_WRITE: i128 = 60 * SECOND;

/// What the session built in a tool's own folder goes with it. Anything else keeps the folder in
/// place, unless the undo is forced. Returns the steps that this adds.
pub fn find(plan: &mut Plan, touched: &Touched) -> Vec<Step> {
    let parents: HashSet<_> = plan.steps.iter().filter_map(|it| it.at.parent()).collect();
    let sorter = Sorter {
        history: plan.history,
        touched,
        force: plan.options.force,
        known: places(&plan.steps, |step| {
            step.held.is_some() || step.moves || step.removes()
        }),
        tools: places(&plan.steps, |step| {
            // Format 1 went by a folder's name, and recorded nothing below such a one.
            let is_unrecorded = || plan.history.is_format_1 && !parents.contains(step.at.as_path());
            step.removes_a_folder() && (is_tools_folder(&step.at) || is_unrecorded())
        }),
    };
    let (mut occupied, mut found) = (HashSet::new(), Vec::new());
    for step in plan.steps.iter_mut().rev() {
        if step.held.is_none() && step.removes_a_folder() {
            let removals = sorter.removals(step);
            match removals.filter(|_| !occupied.contains(&step.at)) {
                Some(mut removals) => found.append(&mut removals),
                None => step.held = Some(Held::NotEmpty),
            }
        }
        let stays = match step.held {
            Some(_) => !step.now.stamp.is_absent(),
            None => !step.then.stamp.is_absent() && !step.moves,
        };
        if stays {
            occupied.extend(step.at.parent().map(Path::to_owned));
        }
    }
    found
}

struct Sorter<'a> {
    history: &'a History,
    touched: &'a Touched<'a>,
    force: bool,
    /// The paths that have a step already.
    known: HashSet<PathBuf>,
    tools: HashSet<PathBuf>,
}

impl Sorter<'_> {
    /// Whether it was made, or linked, while the session was at work in such a folder.
    fn is_sessions(&self, file: &Stamp) -> bool {
        let (history, born) = (self.history, file.identity.born);
        let began = history.heading.started - TICK;
        let was_building = |time: i128| {
            let seconds = &history.building;
            let earlier = &seconds[..seconds.partition_point(|it| it - TICK <= time)];
            earlier.last().is_some_and(|it| time < it + 2 * SECOND)
        };
        if history.is_format_1 {
            return (began..=history.ended.unwrap_or(began)).contains(&file.changed);
        }
        (was_building(born) && file.changed < born + LONGEST_WRITE)
            || (was_building(file.changed) && (born >= began || born == 0))
            // A link that is made or removed anywhere moves its time, and it has its other name.
            || file.links > 1
    }

    /// `None` if something in the folder has to stay, or cannot be looked at.
    fn removals(&self, top: &Step) -> Option<Vec<Step>> {
        let in_tools = top.at.ancestors().any(|above| self.tools.contains(above));
        let (mut unseen, mut removals) = (vec![(top.at.clone(), in_tools)], Vec::new());
        while let Some((folder, in_tools)) = unseen.pop() {
            let mut paths = entries(&folder).ok()?;
            paths.retain(|it| !self.known.contains(it));
            for path in paths {
                let now = Version::at(&path).ok()?;
                let is_folder = now.stamp.shape() == Shape::Folder;
                // The undo of an undo has made it anew.
                let is_redone =
                    self.touched.runs.contains_key(&path) && !self.touched.is_others(&path, &now);
                let is_built = in_tools && (is_folder || is_redone || self.is_sessions(&now.stamp));
                let role = match is_built {
                    true => Role::Built,
                    // Nothing that someone else put in a repository goes, whatever is asked.
                    false if self.force && top.role == Role::Plain => Role::Plain,
                    false => return None,
                };
                removals.push(Step::removal(&path, now, role));
                if is_folder {
                    unseen.push((path, in_tools));
                }
            }
        }
        Some(removals)
    }
}
