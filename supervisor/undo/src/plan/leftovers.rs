//! What lies in a folder that must go, and is not in the journal.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Held, Plan, Role, Step, TICK, places};
use crate::disk::{Shape, entries, is_tools_folder};
use crate::version::Version;

/// What the session built in a tool's own folder goes with it. Anything else keeps the folder in
/// place, unless the undo is forced. Returns the steps that this adds.
pub fn find(plan: &mut Plan) -> Vec<Step> {
    let sorter = Sorter {
        began: plan.history.heading.started - TICK,
        ended: plan.history.ended.unwrap_or(i128::MIN),
        force: plan.request.force,
        known: places(&plan.steps, |step| {
            step.held.is_some() || step.moves || step.removes()
        }),
        tools: places(&plan.steps, |step| {
            step.removes_a_folder() && is_tools_folder(&step.at)
        }),
    };
    let (mut occupied, mut found) = (HashSet::new(), Vec::new());
    for step in plan.steps.iter_mut().rev() {
        if step.held.is_none() && step.removes_a_folder() {
            match sorter
                .removals(step)
                .filter(|_| !occupied.contains(&step.at))
            {
                Some(mut removals) => found.append(&mut removals),
                None => step.held = Some(Held::NotEmpty),
            }
        }
        let stays = if step.held.is_some() {
            &step.now
        } else {
            &step.then
        };
        if !stays.stamp.is_absent() && (step.held.is_some() || !step.moves) {
            occupied.extend(step.at.parent().map(Path::to_owned));
        }
    }
    found
}

struct Sorter {
    began: i128,
    ended: i128,
    force: bool,
    /// The paths that have a step already.
    known: HashSet<PathBuf>,
    tools: HashSet<PathBuf>,
}

impl Sorter {
    /// `None` if something in the folder has to stay, or cannot be looked at.
    fn removals(&self, top: &Step) -> Option<Vec<Step>> {
        let in_tools = top.at.ancestors().any(|above| self.tools.contains(above));
        let (mut unseen, mut removals) = (vec![(top.at.clone(), in_tools)], Vec::new());
        while let Some((folder, in_tools)) = unseen.pop() {
            for path in entries(&folder)
                .ok()?
                .into_iter()
                .filter(|it| !self.known.contains(it))
            {
                let now = Version::at(&path).ok()?;
                let is_folder = now.stamp.shape() == Shape::Folder;
                let role = match in_tools
                    && (is_folder || (self.began..=self.ended).contains(&now.stamp.changed))
                {
                    true => Role::Unkept,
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
