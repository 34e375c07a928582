//! The user's consent to what one project's file loosens, for exactly the text that they saw.
//!
//! The record is in the state folder, which no session can read or write.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::Folders;

/// A record that is missing, unreadable or of another version trusts nothing.
pub(super) fn holds(folders: &Folders, project: &Path, text: &str) -> bool {
    fs::read(record_path(folders, project)).is_ok_and(|found| found == record(project, text))
}

fn record_path(folders: &Folders, project: &Path) -> PathBuf {
    let name = digest(project.as_os_str().as_bytes());
    folders.state.join("trust").join(name)
}

fn record(project: &Path, text: &str) -> Vec<u8> {
    let digest = digest(text.as_bytes());
    format!("zapbox trust 1\nproject {project:?}\nsha256 {digest}\n").into_bytes()
}

fn digest(bytes: &[u8]) -> String {
    let hash = Sha256::digest(bytes);
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
}
