//! Git over SSH: the owner's own ssh runs outside the boundary, and the session gets its streams.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::thread;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use zapbox_gate::lock;
use zapbox_sandbox::Process;
use zapbox_shim::lend::{SSH, relay};
use zapbox_shim::wire::{LoanOutput, Reply};

use super::hangup::await_hangup;
use super::ssh_call::Call;
use super::{CredentialGuard, folder_of};
use crate::shim_client::ShimClient;

/// These outrank `~/.ssh/config`: nothing prompts, nothing is forwarded, nothing stays behind, and
/// no debugging output tells of the owner's set-up.
const OPTIONS: [&str; 13] = [
    "BatchMode=yes",
    "RequestTTY=no",
    "ForwardAgent=no",
    "ForwardX11=no",
    "GSSAPIDelegateCredentials=no",
    "ClearAllForwardings=yes",
    "Tunnel=no",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "ControlMaster=no",
    "EscapeChar=none",
    "LogLevel=ERROR",
    "SendEnv=GIT_PROTOCOL",
];

/// What ssh exits with when the fault is its own.
const FAILED: u8 = 255;

impl CredentialGuard {
    pub(super) fn lend_ssh(
        &self,
        args: &[OsString],
        protocol: &OsStr,
        caller: Process,
        shim: &ShimClient,
    ) -> io::Result<()> {
        let call = match Call::parse(args) {
            Ok(call) => call,
            Err(part) => {
                let why = format!(
                    "the owner's SSH keys are not lent for {part}, only for git's own fetch and \
                     push, with plain names"
                );
                return self.refuse_loan(&why, shim);
            }
        };
        if !self.may_lend(caller, call.usage, &call.to, shim) {
            return shim.send(Reply::Refuse);
        }
        let started = self.owners_ssh(caller).and_then(|mut ssh| {
            ssh.args(OPTIONS.iter().flat_map(|option| ["-o", option]))
                .args(call.arguments)
                .env_remove("GIT_PROTOCOL")
                .envs((protocol == "version=2").then_some(("GIT_PROTOCOL", "version=2")))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
        });
        match started {
            Ok(ssh) => relay_streams(ssh, shim),
            Err(cause) => self.refuse_loan(&format!("cannot start the owner's ssh: {cause}"), shim),
        }
    }

    /// What the owner's git would run, in a repository that had no settings of its own.
    fn owners_ssh(&self, caller: Process) -> io::Result<Command> {
        let settings = self.owners_git_settings(&folder_of(caller))?;
        // A supervisor inside another session has that one's shim here.
        let variable = (self.scratch.env.get("GIT_SSH_COMMAND")).and_then(OsStr::to_str);
        let variable = variable.filter(|line| !line.contains(SSH));
        let Some(line) = variable.or(settings.get("core.sshcommand")) else {
            return self.owners_program(self.scratch.env.get("GIT_SSH").unwrap_or("ssh".as_ref()));
        };
        let mut shell = self.owners_program("/bin/sh".as_ref())?;
        shell.args(["-c", &format!("{line} \"$@\""), "ssh"]);
        Ok(shell)
    }
}

/// Relays the three streams and the status. Ends ssh, and all it started, if the shim goes away.
fn relay_streams(mut ssh: Child, shim: &ShimClient) -> io::Result<()> {
    let group = Pid::from_raw(ssh.id() as i32);
    let end_ssh = || _ = killpg(group, Signal::SIGKILL);
    let (Some(mut input), Some(mut output), Some(mut errors)) =
        (ssh.stdin.take(), ssh.stdout.take(), ssh.stderr.take())
    else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    // A server may think for long, and git may pack for long.
    shim.0.set_read_timeout(None)?;
    shim.0.set_write_timeout(None)?;
    shim.send(Reply::Run)?;
    let writer = Mutex::new(shim);
    let pass_on = |from: &mut dyn Read, piece: fn(Vec<u8>) -> LoanOutput| {
        let _ = relay(from, |bytes| lock(&writer).send(piece(bytes.to_vec())));
    };
    let told = thread::scope(|scope| {
        scope.spawn(move || relay(&shim.0, |bytes| input.write_all(bytes)));
        scope.spawn(|| {
            await_hangup(&shim.0);
            end_ssh();
        });
        let passing_errors = scope.spawn(|| pass_on(&mut errors, LoanOutput::Errors));
        pass_on(&mut output, LoanOutput::Output);
        let status = zapbox_sandbox::await_exit(&ssh).unwrap_or(FAILED);
        // A ProxyCommand that lingers would hold the pipe open.
        end_ssh();
        let _ = passing_errors.join();
        let told = lock(&writer).send(LoanOutput::Exit(status));
        let _ = shim.0.shutdown(Shutdown::Both);
        told
    });
    // Only now, so that the group's number cannot have gone to another while it was signalled.
    ssh.wait().and(told)
}
