//! `floor:bulk-delete`: one command destroys many older files, by whatever means.

use zapbox_sandbox::files::{Actor, Change, Effect};

use super::{BULK_DELETE, Files, Objection, is_folder};
use crate::{Gate, lock};

/// A command may destroy this many of the owner's files unasked.
const MOST_DESTROYED: usize = 25;

impl Gate {
    /// Also returns the command to which the journal is to charge what these changes destroy.
    pub(super) fn bulk_delete<'a>(
        &self,
        files: &Files,
        actor: &Actor,
        changes: &'a [Change],
    ) -> (Option<Objection<'a>>, Option<u32>) {
        let is_exchange = changes.iter().filter(|it| it.renamed_to.is_some()).count() > 1;
        let endangers = |change: &&Change| {
            matches!(
                change.effect,
                Effect::Remove | Effect::Write | Effect::Put(_)
            ) && change.before.is_some()
                && !files.is_rebuilt(&change.path)
                && files.is_journaled(&change.path)
                && files.journal.is_older(&change.path)
        };
        let endangered = Vec::from_iter(changes.iter().filter(endangers));
        let mut tasks = lock(&files.tasks);
        let Some(change) = endangered.first().filter(|_| !is_exchange) else {
            return (None, None);
        };
        if tasks.is_excused(actor, || self.may_remove_many(files, actor)) {
            return (None, None);
        }
        let answer = tasks.of(actor).answer(BULK_DELETE, None);
        for ended in tasks.take_ended(actor) {
            files.journal.forget_losses(ended);
        }
        let count = files.journal.losses(actor.group())
            + endangered.iter().filter(|it| !is_folder(it)).count();
        let objection = (count > MOST_DESTROYED || answer == Some(false)).then(|| {
            let what = format!("{count} files so far");
            let ruling = self
                .0
                .policy
                .effect(BULK_DELETE, &what, &self.0.scratch.project);
            Objection { ruling, change }
        });
        // Past the limit the owner has said yes, and nothing will be put back.
        let command = objection.is_none().then(|| actor.group());
        (objection, command)
    }

    /// Git removes files as it switches branches or packs, and has them still.
    fn may_remove_many(&self, files: &Files, actor: &Actor) -> bool {
        let is_git_rm = || {
            (actor.lineage().first()).is_some_and(|git| git.argv.iter().any(|word| word == "rm"))
        };
        (files.git.is(actor) && !is_git_rm()) || self.is_under_approval(actor, "floor:rm-rf")
    }
}
