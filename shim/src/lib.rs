//! The multicall shim and the gate's wire format.
//!
//! Called as `git`, `rm` or another watched program, zapbox asks the gate and then becomes the
//! real tool. The shim runs inside the session, so the gate trusts nothing that it says; it is
//! there to explain a wait or a refusal to whoever typed the command.

#![forbid(unsafe_code)]

pub mod https;
pub mod lend;
pub mod search;
pub mod wire;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use wire::{GateRequest, Reply};

/// The variable that holds the path of the gate's socket.
pub const GATE_VARIABLE: &str = "ZAPBOX_GATE";

const REFUSED: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Acts as the shim if this process was called by another name than zapbox's own.
pub fn run_if_shim() -> Option<ExitCode> {
    let first = env::args_os().next()?;
    let name = Path::new(&first).file_name()?;
    if name == https::HELPER {
        return Some(https::stand_in().into());
    }
    let is_zapbox = name.as_encoded_bytes().starts_with(b"zapbox") || !search::is_shim(&first);
    (!is_zapbox).then(|| ExitCode::from(stand_in_for(name)))
}

fn stand_in_for(mut name: &OsStr) -> u8 {
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    if name == lend::SSH {
        match env::var_os(GATE_VARIABLE) {
            Some(gate) => return lend::ssh(gate.as_ref(), args).unwrap_or_else(no_gate),
            None => name = "ssh".as_ref(),
        }
    }
    let Some(tool) = search::real_tool(name) else {
        say(&format!("zapbox: {}: command not found", name.display()));
        return NOT_FOUND;
    };
    // Builds record the shim's path and call it later, outside any session, where there is no gate.
    // Inside one, dropping the variable only leaves the question to the exec gate.
    if let Some(gate) = env::var_os(GATE_VARIABLE) {
        let gate = Path::new(&gate);
        match lend::sign(gate, name, &args, &tool) {
            Ok(Some(status)) => return status,
            Ok(None) => {}
            Err(cause) => return no_gate(cause),
        }
        match ask(gate, name, &args, &tool) {
            Ok(true) => {}
            Ok(false) => return REFUSED,
            Err(cause) => return no_gate(cause),
        }
    }
    let cause = Command::new(&tool).arg0(name).args(args).exec();
    say(&format!("zapbox: cannot run {}: {cause}", tool.display()));
    REFUSED
}

fn no_gate(cause: io::Error) -> u8 {
    say(&format!(
        "zapbox: refused: cannot reach the gate ({cause}); the session may have ended"
    ));
    REFUSED
}

/// Returns whether the command may run.
fn ask(gate: &Path, name: &OsStr, args: &[OsString], tool: &Path) -> io::Result<bool> {
    let mut gate = UnixStream::connect(gate)?;
    let argv = [name.to_owned()]
        .into_iter()
        .chain(args.iter().cloned())
        .collect();
    // A folder that has been deleted still has a name in /proc.
    let cwd = env::current_dir().or_else(|_| std::fs::read_link("/proc/self/cwd"))?;
    GateRequest::Command {
        argv,
        cwd,
        env: env::vars_os().collect(),
    }
    .send(&mut gate)?;
    loop {
        match Reply::receive(&mut gate)? {
            Reply::Run => return Ok(true),
            Reply::Refuse => return Ok(false),
            Reply::Say(line) => say(&line),
            Reply::LookUp(args) => {
                let output = Command::new(tool)
                    .args(args)
                    .stdin(Stdio::null())
                    .stderr(Stdio::null())
                    .output()?;
                GateRequest::Found(OsString::from_vec(output.stdout)).send(&mut gate)?;
            }
        }
    }
}

fn say(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
