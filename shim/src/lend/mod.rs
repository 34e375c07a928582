//! The shim as git's ssh and as its signing program. The keys stay with the supervisor.

mod sign;

use std::ffi::OsString;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::{env, thread};

use crate::wire::{GateRequest, Loan, LoanOutput, Message, malformed};
pub(crate) use sign::sign;

/// The shim's name in `GIT_SSH_COMMAND`. Plain `ssh` is lent nothing.
pub const SSH: &str = "lent-ssh";
/// Git's default signing programs.
pub const SIGNERS: [&str; 2] = ["gpg", "ssh-keygen"];
/// Holds the owner's gpg folder, so that a test suite's own is told apart.
pub const GPG_HOME_VARIABLE: &str = "ZAPBOX_GPG_HOME";

/// What ssh exits with when it cannot connect.
const NOT_LENT: u8 = 255;

/// Where gpg keeps its keys in an environment.
pub fn gpg_home(variable: impl Fn(&str) -> Option<OsString>) -> Option<OsString> {
    variable("GNUPGHOME").or_else(|| Some(Path::new(&variable("HOME")?).join(".gnupg").into()))
}

pub(crate) fn ssh(gate: &Path, args: Vec<OsString>) -> io::Result<u8> {
    // How git finds out that a program of another name takes OpenSSH's options.
    if args.first().is_some_and(|first| first == "-G") {
        return Ok(0);
    }
    let protocol = env::var_os("GIT_PROTOCOL").unwrap_or_default();
    let Some(gate) = borrow(gate, Loan::Ssh { args, protocol })? else {
        return Ok(NOT_LENT);
    };
    let mut input = gate.try_clone()?;
    thread::Builder::new().spawn(move || {
        let _ = relay(io::stdin().lock(), |bytes| input.write_all(bytes));
        input.shutdown(Shutdown::Write)
    })?;
    Ok(play(&gate, &mut io::stdout())?.unwrap_or(NOT_LENT))
}

/// This process's pass to the relay. `None` if the gate refuses, which it has then explained.
pub(crate) fn pass(gate: &Path) -> io::Result<Option<String>> {
    let Some(gate) = borrow(gate, Loan::Pass)? else {
        return Ok(None);
    };
    let LoanOutput::Output(pass) = LoanOutput::receive(&gate)? else {
        return Err(malformed());
    };
    String::from_utf8(pass).map(Some).map_err(|_| malformed())
}

/// Hands on each piece as it comes. `io::copy` would splice, which holds a pipe's lock while it
/// waits on a socket.
pub fn relay(
    mut from: impl io::Read,
    mut to: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => to(&buffer[..length])?,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
}

/// `None` if the gate refuses, which it has then explained.
fn borrow(gate: &Path, loan: Loan) -> io::Result<Option<UnixStream>> {
    crate::ask(gate, GateRequest::Borrow(loan), None)
}

/// Repeats what the owner's program printed, and returns its status if one ran.
fn play(gate: &UnixStream, output: &mut impl Write) -> io::Result<Option<u8>> {
    loop {
        match LoanOutput::receive(gate)? {
            LoanOutput::Output(bytes) => output.write_all(&bytes).and_then(|()| output.flush())?,
            LoanOutput::Errors(bytes) => drop(io::stderr().write_all(&bytes)),
            LoanOutput::Exit(status) => return Ok(Some(status)),
            LoanOutput::NotOwners => return Ok(None),
        }
    }
}
