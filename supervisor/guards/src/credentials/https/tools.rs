//! Asks one of the owner's own tools for a setting or a credential.

use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::CredentialGuard;

/// Long enough to unlock a keyring.
const TOOL_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_OUTPUT: u64 = 1 << 20;
/// No prompt, and no repository whose configuration could name a program.
const UNATTENDED: [(&str, &str); 5] = [
    ("GIT_DIR", "/dev/null"),
    ("GIT_ASKPASS", ""),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("GH_NO_UPDATE_NOTIFIER", "1"),
];

impl CredentialGuard {
    /// What the tool printed, if it succeeded in time. Its errors may quote a secret, and are dropped.
    pub(in crate::credentials) fn ask_tool(
        &self,
        name: &str,
        args: &[&str],
        input: &str,
    ) -> Option<String> {
        let mut command = self.owners_program(name.as_ref()).ok()?;
        command.args(args).envs(UNATTENDED);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut tool = command.spawn().ok()?;
        let (mut stdin, stdout) = tool.stdin.take().zip(tool.stdout.take())?;
        let (input, (sender, receiver)) = (input.to_owned(), mpsc::channel());
        let _ = thread::Builder::new().spawn(move || {
            let _ = stdin.write_all(input.as_bytes());
            drop(stdin);
            let mut output = String::new();
            let read = stdout.take(LONGEST_OUTPUT).read_to_string(&mut output);
            sender.send(read.ok().map(|_| output))
        });
        let output = receiver.recv_timeout(TOOL_TIMEOUT).ok().flatten();
        if output.is_none() {
            // It leads a group of its own, with its helpers.
            let _ = killpg(Pid::from_raw(tool.id() as i32), Signal::SIGKILL);
        }
        let succeeded = tool.wait().is_ok_and(|status| status.success());
        output.filter(|_| succeeded)
    }
}
