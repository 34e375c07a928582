//! What the shim says when git needs one of the owner's keys, and what comes back.
//!
//! After [`Reply::Run`](crate::wire::Reply::Run) the gate sends [`LoanOutput`]s, and for ssh the shim
//! sends its standard input as it is.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::{malformed, receive, send};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loan {
    /// Git's arguments to ssh.
    Ssh {
        args: Vec<OsString>,
        /// The value of `GIT_PROTOCOL`.
        protocol: OsString,
    },
    Sign {
        /// As in `gpg.format`: `ssh` or `openpgp`.
        format: OsString,
        /// As in `user.signingKey`.
        key: OsString,
        object: OsString,
    },
    /// A pass to the relay for `https://` remotes. It comes back as output.
    Pass,
}

pub enum LoanOutput {
    Output(Vec<u8>),
    Errors(Vec<u8>),
    Exit(u8),
    /// The key is not the owner's, so the real tool may try inside the session.
    NotOwners,
}

impl Loan {
    pub(crate) fn fields(&self) -> Vec<&OsStr> {
        match self {
            Loan::Ssh { args, protocol } => ["ssh".as_ref(), protocol.as_os_str()]
                .into_iter()
                .chain(args.iter().map(OsString::as_os_str))
                .collect(),
            Loan::Sign {
                format,
                key,
                object,
            } => vec!["sign".as_ref(), format, key, object],
            Loan::Pass => vec!["pass".as_ref()],
        }
    }

    pub(crate) fn from_fields(fields: &[OsString]) -> io::Result<Loan> {
        match fields {
            [kind, protocol, args @ ..] if kind == "ssh" => Ok(Loan::Ssh {
                args: args.to_vec(),
                protocol: protocol.clone(),
            }),
            [kind, format, key, object] if kind == "sign" => Ok(Loan::Sign {
                format: format.clone(),
                key: key.clone(),
                object: object.clone(),
            }),
            [kind] if kind == "pass" => Ok(Loan::Pass),
            _ => Err(malformed()),
        }
    }
}

impl LoanOutput {
    pub fn send(&self, to: &mut impl Write) -> io::Result<()> {
        let (kind, bytes): (u8, &[u8]) = match self {
            LoanOutput::Output(bytes) => (b'1', bytes),
            LoanOutput::Errors(bytes) => (b'2', bytes),
            LoanOutput::Exit(status) => (b'x', &[*status]),
            LoanOutput::NotOwners => (b'o', &[]),
        };
        send(to, kind, [OsStr::from_bytes(bytes)])
    }

    pub fn receive(from: &mut impl Read) -> io::Result<LoanOutput> {
        let (kind, mut fields) = receive(from)?;
        let bytes = fields.pop().ok_or_else(malformed)?.into_vec();
        match (kind, &bytes[..]) {
            (b'1', _) => Ok(LoanOutput::Output(bytes)),
            (b'2', _) => Ok(LoanOutput::Errors(bytes)),
            (b'x', [status]) => Ok(LoanOutput::Exit(*status)),
            (b'o', []) => Ok(LoanOutput::NotOwners),
            _ => Err(malformed()),
        }
    }
}
