//! What the exec gate asks of its judge. Only Linux has the gate.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Process;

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
    fn consider(self: Arc<Self>, exec: Exec) -> Option<UnconfinedJob>;
    /// Is shown every program that is about to start, before any is considered. Must return at
    /// once. False refuses it. A watched one will be considered next, and a shim is zapbox's own file.
    fn admit_start(&self, starting: &dyn ExecCall, is_watched: bool, is_shim: bool) -> bool;
}

/// A program that is about to start. Nothing of it is read until it is asked for. Dropping it refuses it.
pub trait ExecCall: Send {
    /// A thread that is not its process's first is taken for a child of that process's parent.
    fn process(&self) -> Option<Process>;
    /// Empty if they cannot be read, and then the kernel cannot either.
    fn argv(&self) -> Vec<OsString>;
    fn cwd(&self) -> PathBuf;
    /// Writes a line to the program's standard error, if that can be reached.
    fn tell(&self, line: &str);
    fn is_waiting(&self) -> bool;
    fn allow(self: Box<Self>);
}

/// An exec of a watched program, copied once from its caller.
pub struct Exec {
    pub call: Box<dyn ExecCall>,
    pub pid: u32,
    /// The watched ones among its names. A program may act on any of them.
    pub names: Vec<Name>,
    /// All after `argv[0]`.
    pub args: Vec<OsString>,
    /// `NAME=value` entries.
    pub env: Vec<OsString>,
    pub cwd: PathBuf,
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
