//! What `zapbox allow`, a flag of `zapbox run` or a key of the configuration opens to a session.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::Path;

use crate::Shown;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpeningKind {
    Read,
    Write,
    Host,
    Socket,
    Env,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opening {
    pub kind: OpeningKind,
    /// An absolute path, a host or a variable's name.
    pub target: OsString,
}

impl OpeningKind {
    pub const ALL: [OpeningKind; 5] =
        [Self::Read, Self::Write, Self::Host, Self::Socket, Self::Env];

    /// Its word after `zapbox allow`, its flag and its key.
    fn spellings(self) -> [&'static str; 3] {
        match self {
            Self::Read => ["read", "--allow-read", "sandbox.read"],
            Self::Write => ["write", "--allow-write", "sandbox.write"],
            Self::Host => ["host", "--allow-host", "network.allow"],
            Self::Socket => ["socket", "--allow-socket", "sandbox.sockets"],
            Self::Env => ["env", "--env", "sandbox.env"],
        }
    }

    pub fn name(self) -> &'static str {
        self.spellings()[0]
    }

    pub fn key(self) -> &'static str {
        self.spellings()[2]
    }

    pub fn named(name: &str) -> Option<OpeningKind> {
        (Self::ALL.into_iter()).find(|kind| kind.name().eq_ignore_ascii_case(name))
    }

    pub fn is_path(self) -> bool {
        !matches!(self, Self::Host | Self::Env)
    }

    pub fn of(self, target: impl AsRef<OsStr>) -> Opening {
        let target = target.as_ref().to_owned();
        Opening { kind: self, target }
    }
}

impl Opening {
    pub fn path(&self) -> &Path {
        self.target.as_ref()
    }

    /// As `zapbox run` takes it.
    pub fn flag(&self) -> Shown {
        Shown::command(&[self.kind.spellings()[1].into(), self.target.clone()])
    }
}

/// As `zapbox allow` takes it, and safe to show.
impl fmt::Display for Opening {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        Shown::command(&[self.kind.name().into(), self.target.clone()]).fmt(out)
    }
}
