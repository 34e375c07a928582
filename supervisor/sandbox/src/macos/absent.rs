//! What only a trapped call gives. No value of these types can exist here, so the compiler knows
//! that the gate's code for them is never run, and the gate needs no `cfg`.

use std::convert::Infallible;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use crate::files::Actor;
use crate::sockets::Listening;
use crate::{Name, Process};

pub struct StartingProgram<'a> {
    call: &'a Infallible,
    pub is_watched: bool,
    pub is_shim: bool,
}

impl StartingProgram<'_> {
    pub fn process(&self) -> Option<Process> {
        match *self.call {}
    }

    pub fn argv(&self) -> Vec<OsString> {
        match *self.call {}
    }

    pub fn cwd(&self) -> PathBuf {
        match *self.call {}
    }

    pub fn tell(&self, _line: &str) {
        match *self.call {}
    }
}

pub struct Exec {
    call: Infallible,
    pub pid: u32,
    pub names: Vec<Name>,
    pub args: Vec<OsString>,
    pub env: Vec<OsString>,
    pub cwd: PathBuf,
}

impl Exec {
    pub fn allow(self) {
        match self.call {}
    }

    pub fn is_waiting(&self) -> bool {
        match self.call {}
    }

    pub fn tell(&self, _line: &str) {
        match self.call {}
    }
}

#[derive(Debug)]
pub struct Areas(Infallible);

impl Areas {
    pub fn shares(&self, _path: &Path) -> bool {
        match self.0 {}
    }
}

pub struct Peers(Infallible);

impl Peers {
    pub fn who_connected(&self, _from: SocketAddr) -> Option<Actor> {
        match self.0 {}
    }

    pub fn listening(&self, _address: SocketAddr) -> Listening {
        match self.0 {}
    }
}

/// macOS lets us trace nothing, so a pause has only signals.
#[derive(Default)]
pub struct Tracer {}

impl Tracer {
    pub fn hold(&mut self, _: &crate::Process) -> Option<usize> {
        None
    }

    pub fn collect(&mut self) -> bool {
        true
    }

    pub fn release(&mut self) -> bool {
        true
    }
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
