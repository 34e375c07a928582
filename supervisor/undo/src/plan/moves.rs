//! Which renames can be taken back: the old place must be free once the other steps are done.

use std::collections::HashSet;
use std::path::Path;

use super::layout::Layout;
use super::{Held, Plan, Role, Step, Touched, leftovers, places};
use crate::disk::{Shape, shape_of, stamp_of};

/// One step that stays can keep another in place, so this goes on until none is added.
pub fn settle(plan: &mut Plan, layout: &Layout, touched: &Touched) {
    // An undo that had no room for a journal has left no record that it moved this back.
    let is_home = |root| {
        let home = stamp_of(&layout.destination(root, |_| true)).unwrap_or_default();
        !home.is_absent() && layout.trees.get(root).map(|it| it.identity) == Some(home.identity)
    };
    let is_lost = |step: &Step| step.moves && step.now.stamp.is_absent();
    let back = plan
        .steps
        .iter()
        .filter(|it| is_lost(it) && is_home(&it.key));
    let back: HashSet<_> = back.map(|step| step.key.clone()).collect();
    (plan.steps).retain(|step| !step.key.ancestors().any(|root| back.contains(root)));
    for step in plan.steps.iter_mut().filter(|step| is_lost(step)) {
        step.held.get_or_insert(Held::ChangedSince);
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
    let going = plan.going().filter(|step| step.moves);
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
    (plan.steps).retain(|step| step.held != Some(Held::NotEmpty) || step.role == Role::Plain);
    plan.sort_steps();
}

fn hold_blocked(plan: &mut Plan, layout: &Layout) {
    let freed = places(&plan.steps, |step| {
        step.held.is_none() && (step.moves || step.removes())
    });
    let is_taken = |place: &Path| !freed.contains(place) && shape_of(place) != Some(Shape::Absent);
    let comes = |step: &&mut Step| step.held.is_none() && !step.then.stamp.is_absent();
    for step in plan.steps.iter_mut().filter(comes) {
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
