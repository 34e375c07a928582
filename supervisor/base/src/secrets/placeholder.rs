//! What a session sees in place of a secret: text of the same length and shape, stable for one
//! project and value, and useless elsewhere.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::{Value, shapes};

/// A placeholder is written in the first of these that the secret is written in, else in the last.
const ALPHABETS: [&[u8]; 5] = [
    b"0123456789",
    b"0123456789abcdef",
    b"0123456789ABCDEF",
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz",
];

/// Holds a key that no session can read. Without one, a placeholder would confirm a guessed password.
#[derive(Clone, Debug)]
pub struct Placeholders(Sha256);

impl Placeholders {
    /// The key is made on first use, in the `state` folder.
    pub fn open(state: &Path, project: &Path) -> io::Result<Placeholders> {
        // The target of a link, which appears whole, and only once if two sessions race.
        let link = state.join("placeholder-key");
        if !link.is_symlink() {
            let mut key = [0; 32];
            getrandom::fill(&mut key).map_err(|cause| io::Error::other(cause.to_string()))?;
            (DirBuilder::new().recursive(true).mode(0o700)).create(state)?;
            match symlink(hex::encode(key), &link) {
                Err(cause) if cause.kind() != ErrorKind::AlreadyExists => return Err(cause),
                _ => {}
            }
        }
        let hash = Sha256::new_with_prefix(fs::read_link(link)?.as_os_str().as_encoded_bytes());
        let hash = hash.chain_update(project.as_os_str().as_encoded_bytes());
        Ok(Placeholders(hash.chain_update([0])))
    }

    /// Stands for a value in a file that must not hold it.
    pub fn digest(&self, value: &[u8]) -> String {
        hex::encode(&self.block(value, 0)[..16])
    }

    pub fn of(&self, secret: &[u8]) -> Vec<u8> {
        let is_jwt =
            secret.starts_with(b"eyJ") && secret.iter().filter(|it| **it == b'.').count() == 2;
        let kept = match secret.iter().rposition(|byte| *byte == b'.') {
            // Programs read a token's claims. Without its signature it opens nothing.
            Some(dot) if is_jwt => dot + 1,
            _ => shapes::prefix_length(secret),
        };
        let padding = secret.iter().rev().take_while(|it| **it == b'=').count();
        let end = kept.max(secret.len() - padding.min(2));
        let is_joint = |byte: &u8| b"-_. \r\n".contains(byte);
        let writes = |letters: &&[u8]| {
            (secret[kept..end].iter()).all(|it| is_joint(it) || letters.contains(it))
        };
        let letters = ALPHABETS.into_iter().find(writes).unwrap_or(ALPHABETS[4]);
        let seed = self.block(secret, 1);
        let random = (0..).flat_map(|count| self.block(&seed, count));
        let mut placeholder = secret.to_vec();
        for (byte, random) in placeholder[kept..end].iter_mut().zip(random) {
            if !is_joint(byte) {
                *byte = letters[usize::from(random) % letters.len()];
            }
        }
        placeholder
    }

    /// `text` with a placeholder for each of `values`.
    pub fn mask<'a>(&self, text: &[u8], values: impl IntoIterator<Item = &'a Value>) -> Vec<u8> {
        let mut masked = text.to_vec();
        for part in values.into_iter().flat_map(|value| &value.secrets) {
            masked[part.clone()].copy_from_slice(&self.of(&text[part.clone()]));
        }
        masked
    }

    fn block(&self, value: &[u8], count: u64) -> [u8; 32] {
        let hash = self.0.clone().chain_update(count.to_le_bytes());
        hash.chain_update(value).finalize().into()
    }
}
