//! Minisign's keys and signatures. No message repeats a key, since a secret one may be given by mistake.

use minisign_verify::{Error, PublicKey, Signature};
use zapbox_base::Context;

use crate::file::{decode, read_bounded};

/// The key in base64, from that text itself or from the path of its file.
pub fn public_key(context: &Context, given: &str) -> Result<String, String> {
    let key_in = |text: &str| {
        let mut lines = text.lines().map(str::trim);
        let key = lines.find(|line| PublicKey::from_base64(line).is_ok());
        key.map(str::to_owned)
    };
    if let Some(key) = key_in(given) {
        return Ok(key);
    }
    let bytes = (context.absolute(given.as_ref())).and_then(|path| read_bounded(&path, true));
    let bytes = bytes.map_err(|cause| {
        format!("--key is neither a minisign public key nor a file that can be read: {cause}")
    })?;
    let text = decode(bytes).map_err(|problem| format!("the key's file: {problem}"))?;
    key_in(&text).ok_or_else(|| {
        "the key's file holds no minisign public key; give the one that ends in .pub".into()
    })
}

pub fn verify(key: &str, bytes: &[u8], signature: &str) -> Result<(), String> {
    let key = PublicKey::from_base64(key).map_err(|_| "its key is not a minisign public key")?;
    let signature = Signature::decode(signature.trim_start())
        .map_err(|_| "its .minisig file is not a minisign signature")?;
    let is_from_windows = bytes.contains(&b'\r') || bytes.starts_with("\u{feff}".as_bytes());
    Err(match key.verify(bytes, &signature, true) {
        Ok(()) => return Ok(()),
        Err(Error::UnexpectedKeyId) => "its signature was made with another key",
        Err(_) if is_from_windows => {
            "its signature does not match; were CRLF line ends or a byte order mark added after it was signed?"
        }
        Err(_) => "its signature does not match, so it was changed after it was signed",
    }
    .into())
}
