//! The folders that have been looked at, with all above them.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

/// Beyond `MOST`, folders are looked at anew, so that memory stays level while they come and go.
#[derive(Default)]
pub struct Seen<const MOST: usize>(HashSet<OsString>);

impl<const MOST: usize> Seen<MOST> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn make_room(&mut self, next: &Path) {
        // The folders above one deep path fill it alone, and every change there would climb them again.
        if self.0.len() > MOST && self.0.len() > 2 * next.iter().count() {
            self.0.clear();
        }
    }

    /// The folders from `start` upwards that have not been seen until now.
    pub fn climb<'a>(&mut self, start: &'a Path) -> Vec<&'a Path> {
        let is_new = |it: &&Path| !self.0.contains(it.as_os_str()) && self.0.insert(it.into());
        start.ancestors().take_while(is_new).collect()
    }
}
