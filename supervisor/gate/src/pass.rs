//! Proof that a client of a loopback port is the session's, for when the socket broker cannot say.
//!
//! Every user of the machine can reach those ports. A pass travels in the environment, never in
//! arguments, which other users can read.

use std::io;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use zapbox_sandbox::Process;

/// A random secret that needs no escaping in a URL or a header.
#[derive(Clone)]
pub struct Pass(String);

impl Pass {
    pub fn new() -> io::Result<Pass> {
        let mut bytes = [0; 18];
        getrandom::fill(&mut bytes).map_err(|cause| io::Error::other(cause.to_string()))?;
        Ok(Pass(BASE64_URL_SAFE_NO_PAD.encode(bytes)))
    }

    pub fn secret(&self) -> &str {
        &self.0
    }

    /// Compares hashes, so the time that it takes tells nothing of the secret.
    pub(crate) fn is(&self, shown: &[u8]) -> bool {
        Sha256::digest(&self.0) == Sha256::digest(shown)
    }
}

/// The git relay's passes. Each names one process, because a loan goes to one git command.
#[derive(Default)]
pub(crate) struct Passes(Vec<(Process, Pass)>);

impl Passes {
    pub fn issue(&mut self, to: Process) -> io::Result<Pass> {
        let pass = Pass::new()?;
        (self.0).retain(|(holder, _)| *holder != to && holder.is_alive());
        self.0.push((to, pass.clone()));
        Ok(pass)
    }

    /// A pass ends with its process.
    pub fn holder(&self, shown: &[u8]) -> Option<Process> {
        let (holder, _) = self.0.iter().find(|(_, pass)| pass.is(shown))?;
        Some(*holder).filter(Process::is_alive)
    }
}
