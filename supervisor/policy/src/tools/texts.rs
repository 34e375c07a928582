//! Bounds how much text one action has us read, since a short line can name a long file many times.

use std::cell::Cell;
use std::path::Path;

use crate::Machine;

const MOST_BYTES: usize = 16 << 20;

pub(crate) struct Texts<'a> {
    pub machine: &'a dyn Machine,
    spent: Cell<usize>,
}

impl<'a> Texts<'a> {
    pub fn new(machine: &'a dyn Machine) -> Texts<'a> {
        Texts {
            machine,
            spent: Cell::new(0),
        }
    }

    pub fn file(&self, path: &Path) -> Option<String> {
        let text = (!self.is_exhausted()).then(|| self.machine.start_of_file(path))??;
        self.admits(&text).then_some(text)
    }

    pub fn admits(&self, text: &str) -> bool {
        self.spent.set(self.spent.get() + text.len());
        !self.is_exhausted()
    }

    pub fn is_exhausted(&self) -> bool {
        self.spent.get() > MOST_BYTES
    }
}
