//! What an approved command may borrow, and what has been answered already.

use zapbox_sandbox::Process;

use super::{Destination, Use};

/// An approval is used once. Git's own use comes before its hooks run, or fails visibly after them.
#[derive(Default)]
pub(crate) struct Loans {
    /// Approved `git push` commands, with the URL that the owner was shown.
    pushes: Vec<(Process, String)>,
    /// Approved `git commit` commands that have not had their signature.
    commits: Vec<Process>,
    answers: Vec<(Process, Use, Destination, bool)>,
}

impl Loans {
    pub fn approve_push(&mut self, holder: Process, url: String) {
        self.pushes.retain(|(holder, _)| holder.is_alive());
        self.pushes.push((holder, url));
    }

    pub fn approve_commit(&mut self, holder: Process) {
        self.commits.retain(Process::is_alive);
        self.commits.push(holder);
    }

    pub(super) fn use_commit(&mut self, caller: Process) -> bool {
        let held_by = |ancestor| self.commits.iter().position(|holder| *holder == ancestor);
        let index = caller.lineage().find_map(held_by);
        index.map(|index| self.commits.remove(index)).is_some()
    }

    pub(super) fn push_above(&self, caller: Process) -> Option<(Process, String)> {
        let held_by = |ancestor| self.pushes.iter().find(|(holder, _)| *holder == ancestor);
        caller.lineage().find_map(held_by).cloned()
    }

    pub(super) fn use_push(&mut self, holder: Process) -> bool {
        let index = self.pushes.iter().position(|(known, _)| *known == holder);
        index.map(|index| self.pushes.remove(index)).is_some()
    }

    pub(super) fn answer(&self, holder: Process, usage: Use, to: &Destination) -> Option<bool> {
        let mut answers = self.answers.iter();
        let found = answers.find(|it| (it.0, it.1, &it.2) == (holder, usage, to));
        found.map(|(.., lent)| *lent)
    }

    pub(super) fn remember(&mut self, holder: Process, usage: Use, to: Destination, lent: bool) {
        self.answers.retain(|(holder, ..)| holder.is_alive());
        self.answers.push((holder, usage, to, lent));
    }
}
