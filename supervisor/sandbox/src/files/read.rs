//! What the broker asks about a file that is to be read, and what it may be told back.

use std::path::Path;

use super::{Actor, Before, Question};

/// Who decides what a session reads. Calls come from several threads at once, under no lock.
pub trait ReadGate: Send + Sync + 'static {
    fn view(&self, actor: &Actor, read: &Read) -> View;
    /// Whether a file of this name may be shown with placeholders, so that no writer may hold the real one.
    fn is_masked(&self, path: &Path) -> bool;
    /// What `path` is to hold when the session gives it `content`: the real values go back in place
    /// of their placeholders. `is_seen` says whether the session can read all of `content`.
    fn restore(&self, path: &Path, content: Vec<u8>, is_seen: bool) -> Vec<u8>;
    /// Whether the file at `from` would show more under the name `to`.
    fn is_revealed_by(&self, from: &Path, to: &Path) -> bool;
    /// Whether a rule of the owner's could hide a file anywhere, in build output too.
    fn has_rules(&self) -> bool;
}

pub struct Read<'a> {
    /// Absolute, with every link resolved.
    pub path: &'a Path,
    /// As the caller wrote it.
    pub named: &'a Path,
    pub file: Before,
    /// Whether it lies in temp, the private home or a cache, where the session writes unreviewed.
    pub is_scratch: bool,
    /// `None` if it cannot be read, or is too large.
    pub content: &'a dyn Fn() -> Option<Vec<u8>>,
}

pub enum View {
    Real,
    /// The caller gets a file that holds this.
    Instead(Vec<u8>),
    Refused,
    /// Run on a thread that is not confined. If it returns true, the file is viewed again.
    Ask(Question),
}
