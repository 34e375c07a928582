//! Gives a shim the streams of a program that runs outside the session.

use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Mutex;
use std::thread;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use zapbox_gate::{ApprovedPush, Asker, lock};
use zapbox_git::outgoing::refusing_thin_packs;
use zapbox_shim::lend::relay;
use zapbox_shim::wire::{LoanOutput, Reply};

use super::CredentialGuard;
use super::hangup::{await_hangup, has_hung_up};
use crate::shim_client::ShimClient;

/// The status of a program that a signal has ended. ssh gives it for its own faults.
const FAILED: u8 = 255;

pub fn spawn_piped(command: &mut Command) -> io::Result<Child> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command.stderr(Stdio::piped()).spawn()
}

/// Relays the three streams and the status. Ends the program, and all it started, if the shim goes away.
pub fn relay_streams(program: Child, shim: &ShimClient) -> io::Result<()> {
    relay_with(
        program,
        shim,
        |output| output,
        |input, _| {
            let _ = relay(&shim.0, |bytes| input.write_all(bytes));
            true
        },
    )
}

impl CredentialGuard {
    /// As [`relay_streams`], for a `git-receive-pack`. Its input is one request that has been checked.
    pub(super) fn relay_push(
        &self,
        program: Child,
        push: &ApprovedPush,
        shim: &ShimClient,
    ) -> io::Result<()> {
        relay_with(program, shim, refusing_thin_packs, |input, asker| {
            let request = self.check_push(push, &mut BufReader::new(&shim.0), asker);
            let sent = request.map(|(file, _)| relay(file, |bytes| input.write_all(bytes)));
            sent.is_some()
        })
    }
}

/// The program's output passes through `filter`. `feed` writes its input, and ends it by returning false.
fn relay_with<R: Read>(
    mut program: Child,
    shim: &ShimClient,
    filter: impl FnOnce(ChildStdout) -> R,
    feed: impl FnOnce(&mut ChildStdin, &dyn Asker) -> bool + Send,
) -> io::Result<()> {
    let group = Pid::from_raw(program.id() as i32);
    let end = || _ = killpg(group, Signal::SIGKILL);
    let (Some(mut input), Some(output), Some(mut errors)) = (
        program.stdin.take(),
        program.stdout.take(),
        program.stderr.take(),
    ) else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    // A server may think for long, and git may pack for long.
    shim.0.set_read_timeout(None)?;
    shim.0.set_write_timeout(None)?;
    shim.send(Reply::Run)?;
    // It tells the shim at once that a program runs.
    shim.send(LoanOutput::Output(Vec::new()))?;
    let writer = Mutex::new(shim);
    let pass_on = |from: &mut dyn Read, piece: fn(Vec<u8>) -> LoanOutput| {
        let _ = relay(from, |bytes| lock(&writer).send(piece(bytes.to_vec())));
    };
    let told = thread::scope(|scope| {
        scope.spawn(|| {
            let tell =
                |line: &str| pass_on(&mut format!("{line}\n").as_bytes(), LoanOutput::Errors);
            if !feed(&mut input, &(|| !has_hung_up(&shim.0), tell)) {
                end();
            }
            drop(input);
        });
        scope.spawn(|| {
            await_hangup(&shim.0);
            end();
        });
        let passing_errors = scope.spawn(|| pass_on(&mut errors, LoanOutput::Errors));
        pass_on(&mut filter(output), LoanOutput::Output);
        let status = zapbox_sandbox::await_exit(&program).unwrap_or(FAILED);
        // A ProxyCommand that lingers would hold the pipe open.
        end();
        let _ = passing_errors.join();
        let told = lock(&writer).send(LoanOutput::Exit(status));
        let _ = shim.0.shutdown(Shutdown::Both);
        told
    });
    // Only now, so that the group's number cannot have gone to another while it was signalled.
    program.wait().and(told)
}
