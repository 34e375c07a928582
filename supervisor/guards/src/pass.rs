//! Proof that a client of a loopback port is the session's, for when the socket broker cannot say.
//!
//! Every user of the machine can reach those ports. A pass travels in the environment, never in
//! arguments, which other users can read.

use std::io;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};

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
        hash(self.0.as_bytes()) == hash(shown)
    }
}

/// What a grant keeps of a pass.
pub(crate) fn hash(secret: &[u8]) -> [u8; 32] {
    Sha256::digest(secret).into()
}
