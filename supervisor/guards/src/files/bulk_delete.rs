//! `floor:bulk-delete`: one command destroys many older files, by whatever means.

use zapbox_gate::lock;
use zapbox_policy::RuleId;
use zapbox_sandbox::files::{Actor, Change, Effect};

use super::{FileGuard, Objection, is_folder};

/// A command may destroy this many of the owner's files unasked.
const MOST_DESTROYED: usize = 25;

impl FileGuard {
    /// Also returns the command to which the journal is to charge what these changes destroy.
    pub(super) fn bulk_delete<'a>(
        &self,
        actor: &Actor,
        changes: &'a [Change],
    ) -> (Option<Objection<'a>>, Option<u32>) {
        let is_exchange = changes.iter().filter(|it| it.renamed_to.is_some()).count() > 1;
        let endangers = |change: &&Change| {
            let destroys = matches!(
                change.effect,
                Effect::Remove | Effect::Write | Effect::Put(_)
            );
            destroys
                && change.before.is_some()
                && !self.is_rebuilt(&change.path)
                && self.is_journaled(&change.path)
                && self.journal.is_older(&change.path)
        };
        let endangered = Vec::from_iter(changes.iter().filter(endangers));
        let mut tasks = lock(&self.tasks);
        let Some(change) = endangered.first().filter(|_| !is_exchange) else {
            return (None, None);
        };
        if tasks.is_excused(actor, || self.may_remove_many(actor)) {
            return (None, None);
        }
        let answer = self.earlier_answer(actor, &RuleId::BULK_DELETE, None);
        for ended in tasks.take_ended(actor, answer.is_some()) {
            self.journal.forget_losses(ended);
        }
        let count = self.journal.losses(actor.group())
            + endangered.iter().filter(|it| !is_folder(it)).count();
        let objection = (count > MOST_DESTROYED || answer == Some(false)).then(|| {
            let (policy, what) = (self.gate.policy(), format!("{count} files so far"));
            let ruling = policy.effect(RuleId::BULK_DELETE, &what, self.gate.project());
            Objection { ruling, change }
        });
        // Past the limit the owner has said yes, and nothing will be put back.
        let command = objection.is_none().then(|| actor.group());
        (objection, command)
    }

    /// Git removes files as it switches branches or packs, and has them still.
    fn may_remove_many(&self, actor: &Actor) -> bool {
        let is_git_rm = || {
            (actor.lineage().first()).is_some_and(|git| git.argv.iter().any(|word| word == "rm"))
        };
        (self.git.is(actor) && !is_git_rm()) || self.is_under_approval(actor, &RuleId::RM_RF)
    }
}
