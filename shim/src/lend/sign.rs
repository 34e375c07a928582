//! Git's calls to `gpg` and `ssh-keygen` for a signature.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use super::{GPG_HOME_VARIABLE, borrow, gpg_home, play};
use crate::REFUSED;
use crate::wire::Loan;

/// Returns the exit status, or `None` if the call is simply the real tool's.
pub(crate) fn sign(
    gate: &Path,
    name: &OsStr,
    args: &[OsString],
    tool: &Path,
) -> io::Result<Option<u8>> {
    let words: Option<Vec<&str>> = args.iter().map(|arg| arg.to_str()).collect();
    match (name.to_str(), words.as_deref()) {
        (Some("gpg"), Some(["--status-fd=2", "-bsau", key])) if uses_owners_gpg_home() => {
            with_gpg(gate, key, Command::new(tool).args(args)).map(Some)
        }
        (
            Some("ssh-keygen"),
            Some(
                ["-Y", "sign", "-n", "git", "-f", key, file]
                | ["-Y", "sign", "-n", "git", "-f", key, "-U", file],
            ),
        ) => with_ssh(gate, key, file),
        _ => Ok(None),
    }
}

fn uses_owners_gpg_home() -> bool {
    gpg_home(|name| env::var_os(name)) == env::var_os(GPG_HOME_VARIABLE)
}

fn with_gpg(gate: &Path, key: &str, real: &mut Command) -> io::Result<u8> {
    let mut object = Vec::new();
    io::stdin().read_to_end(&mut object)?;
    if let Some(status) = ask(gate, "openpgp", key, &object, &mut io::stdout())? {
        return Ok(status);
    }
    let mut gpg = real.stdin(Stdio::piped()).spawn()?;
    // If it stops reading, its status says why.
    let _ = gpg.stdin.take().map(|mut input| input.write_all(&object));
    Ok(gpg.wait()?.code().map_or(REFUSED, |code| code as u8))
}

fn with_ssh(gate: &Path, key: &str, file: &str) -> io::Result<Option<u8>> {
    // Git puts a public key that is spelt out in its settings into a file.
    let key = match key.contains("/.git_signing_key_tmp") {
        true => fs::read_to_string(key)?,
        false => key.to_owned(),
    };
    let mut signature = Vec::new();
    let status = ask(gate, "ssh", &key, &fs::read(file)?, &mut signature)?;
    if status == Some(0) {
        fs::write(format!("{file}.sig"), signature)?;
    }
    Ok(status)
}

fn ask(
    gate: &Path,
    format: &str,
    key: &str,
    object: &[u8],
    signature: &mut impl Write,
) -> io::Result<Option<u8>> {
    let loan = Loan::Sign {
        format: format.into(),
        key: key.into(),
        object: object.to_vec(),
    };
    match borrow(gate, loan)? {
        Some(gate) => play(&gate, signature),
        None => Ok(Some(REFUSED)),
    }
}
