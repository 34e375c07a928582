//! A push to one of the owner's bare repositories on this machine. The owner's git receives it,
//! outside the boundary, as a server would.

use std::io;
use std::path::{Path, PathBuf};

use zapbox_base::{Shown, paths};
use zapbox_gate::Covers;
use zapbox_git::{Config, GitFolder};
use zapbox_policy::{RuleId, Ruling};
use zapbox_sandbox::Process;
use zapbox_shim::wire::{LoanOutput, Reply};

use super::streams::{relay_streams, spawn_piped};
use super::{CredentialGuard, folder_of};
use crate::shim_client::ShimClient;

impl CredentialGuard {
    pub(super) fn receive_push(
        &self,
        named: &Path,
        caller: Process,
        shim: &ShimClient,
    ) -> io::Result<()> {
        let named = paths::resolve(named);
        let Some(repository) = self.owners_bare_repository(&named) else {
            shim.send(Reply::Run)?;
            return shim.send(LoanOutput::NotOwners);
        };
        let (grants, approved) = (
            self.gate.grants(),
            Covers::Push(named.to_string_lossy().into()),
        );
        let is_approved = grants.claim(caller.lineage(), &approved) == Some(Ok(()));
        let action = format!("push to {}", repository.display());
        let ruling = (!is_approved).then(|| unseen_push(&repository));
        if (self.permit(ruling, action.as_ref(), &action, &folder_of(caller), shim)).is_err() {
            return shim.send(Reply::Refuse);
        }
        let started = self.owners_program("git".as_ref());
        match started.and_then(|mut git| spawn_piped(git.arg("receive-pack").arg(&repository))) {
            Ok(git) => relay_streams(git, shim),
            Err(cause) => self.refuse_loan(&format!("cannot start the owner's git: {cause}"), shim),
        }
    }

    /// Its hooks and settings will run outside, so no session may have had a hand in them.
    fn owners_bare_repository(&self, named: &Path) -> Option<PathBuf> {
        let places = self.gate.policy().places();
        let candidates = [named.to_owned(), named.with_added_extension("git")];
        let folder = candidates.iter().find_map(|it| GitFolder::open(it, None))?;
        let (folder, is_whole) = (folder.common.clone(), folder.own == folder.common);
        let overlaps = |it: &PathBuf| it.starts_with(&folder) || folder.starts_with(it);
        let mut closed = (places.secrets.iter().chain(&places.own)).chain(places.writable.iter());
        let settings = Config::read(&[folder.join("config")])?;
        let is_output = folder.iter().any(|name| places.build_output.contains(name));
        (is_whole
            && settings.values("core.bare").last() == Some("true")
            && paths::is_absent(&folder.join(".git"))
            && self.is_owners(&folder)
            && !closed.any(overlaps)
            && !is_output)
            .then_some(folder)
    }
}

/// Nobody has read this push's arguments, so it counts as forced.
fn unseen_push(repository: &Path) -> Ruling {
    let reason = format!(
        "This pushes to {}. No approved `git push` named that destination, and it may be forced, so \
         the owner decides.",
        Shown::text(repository.as_os_str())
    );
    let mut ruling = Ruling::ask(RuleId::GIT_PUSH, reason, repository);
    ruling.scope.forced = true;
    ruling
}
