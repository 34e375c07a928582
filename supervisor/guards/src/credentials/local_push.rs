//! A push to one of the owner's bare repositories on this machine. The owner's git receives it,
//! outside the boundary, as a server would.

use std::io;
use std::path::{Path, PathBuf};

use zapbox_base::paths;
use zapbox_git::{Config, GitFolder};
use zapbox_sandbox::Process;
use zapbox_shim::wire::{LoanOutput, Reply};

use super::CredentialGuard;
use super::streams::spawn_piped;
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
        let (to, is_named) = (repository.to_string_lossy(), |url: &str| {
            named == Path::new(url)
        });
        let Some(push) = self.approve_destination(caller, &to, &is_named, shim) else {
            return shim.send(Reply::Refuse);
        };
        let started = self.owners_program("git".as_ref());
        match started.and_then(|mut git| spawn_piped(git.arg("receive-pack").arg(&repository))) {
            Ok(git) => self.relay_push(git, &push, shim),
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
