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
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use wire::{GateRequest, Message, Reply};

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
    if name == lend::RECEIVER {
        return Some(lend::receive_push().unwrap_or_else(no_gate).into());
    }
    let is_zapbox = name.as_encoded_bytes().starts_with(b"zapbox") || !search::is_shim(&first);
    (!is_zapbox).then(|| ExitCode::from(stand_in_for(name)))
}

fn stand_in_for(mut name: &OsStr) -> u8 {
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    if name == lend::SSH {
        match gate() {
            Some(gate) => return lend::ssh(&gate, args).unwrap_or_else(no_gate),
            None => name = "ssh".as_ref(),
        }
    }
    let Some(tool) = search::real_tool(name) else {
        say(&format!("zapbox: {}: command not found", name.display()));
        return NOT_FOUND;
    };
    // Builds record the shim's path and call it later, outside any session, where there is no gate.
    // Inside one, dropping the variable only leaves the question to the exec gate.
    if let Some(gate) = gate()
        && let Some(status) =
            consult(&gate, name, &args, &tool).unwrap_or_else(|cause| Some(no_gate(cause)))
    {
        return status;
    }
    let cause = Command::new(&tool).arg0(name).args(args).exec();
    say(&format!("zapbox: cannot run {}: {cause}", tool.display()));
    REFUSED
}

fn gate() -> Option<PathBuf> {
    env::var_os(GATE_VARIABLE).map(PathBuf::from)
}

fn no_gate(cause: io::Error) -> u8 {
    say(&format!(
        "zapbox: refused: cannot reach the gate ({cause}); the session may have ended"
    ));
    REFUSED
}

/// Returns the status to exit with, or `None` if the real tool is to run.
fn consult(gate: &Path, name: &OsStr, args: &[OsString], tool: &Path) -> io::Result<Option<u8>> {
    if let Some(status) = lend::sign(gate, name, args, tool)? {
        return Ok(Some(status));
    }
    // A folder that has been deleted still has a name in /proc.
    let cwd = env::current_dir().or_else(|_| std::fs::read_link("/proc/self/cwd"))?;
    let command = GateRequest::Command {
        argv: [&[name.to_owned()], args].concat(),
        cwd: cwd.into(),
        env: env::vars_os().collect(),
    };
    if ask(gate, command, Some(tool))?.is_none() {
        return Ok(Some(REFUSED));
    }
    lend::agent(gate, name, args)
}

/// Returns the connection if the gate allows the request. It has explained a refusal.
fn ask(gate: &Path, request: GateRequest, tool: Option<&Path>) -> io::Result<Option<UnixStream>> {
    let gate = UnixStream::connect(gate)?;
    request.send(&gate)?;
    loop {
        match Reply::receive(&gate)? {
            Reply::Run => return Ok(Some(gate)),
            Reply::Refuse => return Ok(None),
            Reply::Say(line) => say(&line),
            Reply::LookUp(args) => {
                let tool = tool.ok_or_else(wire::malformed)?;
                GateRequest::Found(output_of(Command::new(tool).args(args))?).send(&gate)?;
            }
        }
    }
}

fn output_of(command: &mut Command) -> io::Result<String> {
    let output = command
        .stdin(Stdio::null())
        .stderr(Stdio::null())
        .output()?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn say(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
