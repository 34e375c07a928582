//! What the exec gate asks of its judge. Only Linux has the gate.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::{Exec, StartingProgram};

/// Work to hand to another thread.
pub type UnconfinedJob = Box<dyn FnOnce() + Send>;

/// Who decides about execs.
pub trait ExecGate: Send + Sync + 'static {
    /// The copy of zapbox that the session's shims link to.
    fn shim(&self) -> &Path;
    /// Whether any rule could concern a program of this name. Asked for every exec.
    fn watches(&self, name: &OsStr) -> bool;
    /// Takes an exec of a watched program. Must return at once, since other calls wait meanwhile.
    /// The calling thread may be confined, so a job that it returns is run on one that is not.
    fn consider(&self, exec: Exec) -> Option<UnconfinedJob>;
    /// Is shown every program that is about to start, before any is considered. Must return at
    /// once. False refuses it.
    fn admit_start(&self, starting: &StartingProgram) -> bool;
}

/// One thing that a program goes by: `argv[0]`, its path, the file behind any links, or the
/// interpreter of its `#!` line.
pub struct Name {
    pub name: OsString,
    /// How to show the program: as it was called, unless that would hide which one it is.
    pub shown: OsString,
    /// What the kernel puts before the arguments for an interpreter.
    pub inserted: Vec<OsString>,
}
