//! What only a trapped call gives. No value of these types can exist here, so the compiler knows
//! that the gate's code for them is never run, and the gate needs no `cfg`.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub struct Areas(Infallible);

impl Areas {
    pub fn shares(&self, _path: &Path) -> bool {
        match self.0 {}
    }

    pub fn reviews(&self, _path: &Path) -> bool {
        match self.0 {}
    }

    pub fn open_late(&self, _root: PathBuf, _link: Option<(PathBuf, PathBuf)>) {
        match self.0 {}
    }
}

pub fn can_take_descriptors() -> bool {
    false
}

/// There are no leases to tell by.
pub fn is_open(_: &std::fs::File, _: crate::files::Access) -> Option<bool> {
    None
}

pub struct Closes(Infallible);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Watch;

impl Closes {
    pub fn new() -> std::io::Result<Closes> {
        Err(std::io::ErrorKind::Unsupported.into())
    }

    pub fn watch(&self, _: &std::fs::File) -> std::io::Result<Watch> {
        match self.0 {}
    }

    pub fn unwatch(&self, _: Watch) {
        match self.0 {}
    }

    pub fn take(&self) -> Vec<Option<Watch>> {
        match self.0 {}
    }

    pub fn wait(&self, _: std::time::Duration) {
        match self.0 {}
    }
}
