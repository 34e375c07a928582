//! Git over SSH: the owner's own ssh runs outside the boundary, and the session gets its streams.

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::Command;

use zapbox_sandbox::Process;
use zapbox_shim::lend::SSH;
use zapbox_shim::wire::Reply;

use super::ssh_call::Call;
use super::streams::{relay_streams, spawn_piped};
use super::{CredentialGuard, Use, folder_of};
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
        let loan = match call.usage {
            Use::Fetch => self
                .may_fetch(caller, &call.to, false, shim)
                .then_some(None),
            Use::Push => self.may_push(caller, &call.to, shim).map(Some),
        };
        let Some(push) = loan else {
            return shim.send(Reply::Refuse);
        };
        let started = self.owners_ssh(caller).and_then(|mut ssh| {
            ssh.args(OPTIONS.iter().flat_map(|option| ["-o", option]))
                .args(call.arguments)
                .env_remove("GIT_PROTOCOL")
                .envs((protocol == "version=2").then_some(("GIT_PROTOCOL", "version=2")));
            spawn_piped(&mut ssh)
        });
        match (started, push) {
            (Ok(ssh), Some(push)) => self.relay_push(ssh, &push, shim),
            (Ok(ssh), None) => relay_streams(ssh, shim),
            (Err(cause), _) => {
                self.refuse_loan(&format!("cannot start the owner's ssh: {cause}"), shim)
            }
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
