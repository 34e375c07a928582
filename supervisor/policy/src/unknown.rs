//! Words that are known only in part.
//!
//! No real argument can hold a NUL, so one marks where a script's word stops being certain. The
//! code that reads argument lists then serves scripts too, and a marked word equals no other.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::shell::{HOLE, Value};

/// Stands for a current folder that cannot be known.
pub(crate) const FOLDER: &str = "/\0";

/// The word with one mark, where it stops being certain.
pub(crate) fn marked(word: &Value) -> OsString {
    let mut text = word.text.replace(HOLE, "").into_bytes();
    let unknown = word.text.find(HOLE);
    let wild = word.glob.then(|| wild_folder(&text)).flatten();
    if let Some(at) = unknown.into_iter().chain(wild).min() {
        text.insert(at, 0);
    }
    OsString::from_vec(text)
}

/// A wildcard in the last name leaves the folder certain. One before it does not.
fn wild_folder(path: &[u8]) -> Option<usize> {
    let at = path.iter().position(|byte| b"*?[".contains(byte))?;
    let last_name_end = path.iter().rposition(|byte| *byte != b'/')?;
    path[at..last_name_end].contains(&b'/').then_some(at)
}

pub(crate) fn is_partial(word: impl AsRef<OsStr>) -> bool {
    word.as_ref().as_bytes().contains(&0)
}

/// The word as a reason shows it.
pub(crate) fn spelt(word: impl AsRef<OsStr>) -> OsString {
    let parts: Vec<&[u8]> = word.as_ref().as_bytes().split(|byte| *byte == 0).collect();
    OsString::from_vec(parts.join("…".as_bytes()))
}
