//! Which renames can be taken back: the old place must be free once the other steps are done.

use std::collections::HashSet;

use super::layout::Layout;
use super::{Held, Plan, Touched, leftovers, places};
use crate::disk::stamp_of;

/// One step that stays can keep another in place, so this goes on until none is added.
pub fn settle(plan: &mut Plan, layout: &Layout, touched: &Touched) {
    // An undo that had no room for a journal has left no record that it moved this back.
    let is_home = |root| {
        let home = stamp_of(&layout.destination(root, |_| true));
        layout.trees.get(root).is_some_and(|tree| {
            home.is_ok_and(|it| !it.is_absent() && it.identity == tree.identity)
        })
    };
    let gone = plan
        .steps
        .iter()
        .filter(|it| it.moves && it.now.stamp.is_absent() && is_home(&it.key));
    let gone: HashSet<_> = gone.map(|step| step.key.clone()).collect();
    plan.steps
        .retain(|step| !step.key.ancestors().any(|root| gone.contains(root)));
    for step in plan
        .steps
        .iter_mut()
        .filter(|step| step.moves && step.now.stamp.is_absent())
    {
        step.held = step.held.or(Some(Held::ChangedSince));
    }
    let mut leftovers = loop {
        let before = plan.changes();
        hold_blocked(plan, layout);
        let leftovers = match plan.options.is_diff {
            true => Vec::new(),
            false => leftovers::find(plan, touched),
        };
        if layout.trees.is_empty() || plan.changes() == before {
            break leftovers;
        }
    };
    let going = plan
        .steps
        .iter()
        .filter(|step| step.moves && step.held.is_none());
    let going: HashSet<_> = going.map(|step| step.key.clone()).collect();
    plan.steps.append(&mut leftovers);
    for step in plan.steps.iter_mut().chain(&mut plan.twins) {
        if step.key.as_os_str().is_empty() {
            step.key = layout.key(&step.at);
        }
        step.moves &= !step.removes();
        step.to = layout.destination(&step.key, |root| {
            going.contains(root) || (step.moves && root == step.key)
        });
    }
    plan.steps
        .retain(|step| step.held != Some(Held::NotEmpty) || step.role == super::Role::Plain);
    plan.steps.sort_by(|one, other| one.at.cmp(&other.at));
}

fn hold_blocked(plan: &mut Plan, layout: &Layout) {
    let freed = places(&plan.steps, |step| {
        step.held.is_none() && (step.moves || step.removes())
    });
    let is_taken = |place: &std::path::Path| {
        !freed.contains(place) && !stamp_of(place).is_ok_and(|it| it.is_absent())
    };
    for step in plan
        .steps
        .iter_mut()
        .filter(|step| step.held.is_none() && !step.then.stamp.is_absent())
    {
        let wanted = match layout.trees.get(&step.key) {
            Some(tree) => &tree.home,
            None if step.now.stamp.is_absent() && !step.key.as_os_str().is_empty() => &step.key,
            None => continue,
        };
        let place = layout.place(wanted);
        // Below a renamed folder that is about to leave, whatever is there leaves with it.
        let is_vacated = || {
            let mut above = place.ancestors().skip(1).zip(wanted.ancestors().skip(1));
            above.any(|(place, key)| {
                freed.contains(place) && layout.key(place) != key && layout.place(key) == place
            })
        };
        if is_taken(&place) && !is_vacated() {
            step.held = Some(Held::PlaceTaken);
        }
    }
}
