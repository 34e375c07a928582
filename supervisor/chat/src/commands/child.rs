//! Runs one of zapbox's own commands, while the poll goes on.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use super::request::{Done, Refusal};
use zapbox_base::Folders;

/// More than anyone reads in a chat.
const MOST_KEPT: u64 = 1 << 20;

#[derive(PartialEq)]
pub struct Output {
    pub is_success: bool,
    /// Both of its streams, in the order written.
    pub text: String,
}

pub fn zapbox(folders: &Folders) -> io::Result<Command> {
    let mut command = zapbox_session::own_command(folders)?;
    // In a group of its own, so that a Ctrl-C for `serve` does not reach it.
    command
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::null());
    Ok(command)
}

pub async fn run(folders: &Folders, args: &[&str]) -> Done<Output> {
    let folders = folders.clone();
    let args: Vec<String> = args.iter().map(|&arg| arg.to_owned()).collect();
    let run = move || {
        let mut command = zapbox(&folders)?;
        command.args(args);
        let (mut reader, writer) = io::pipe()?;
        let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
        // It holds the pipe open.
        drop(command);
        let mut kept = Vec::new();
        (&mut reader).take(MOST_KEPT).read_to_end(&mut kept)?;
        io::copy(&mut reader, &mut io::sink())?;
        Ok(Output {
            is_success: child.wait()?.success(),
            text: String::from_utf8_lossy(&kept).into_owned(),
        })
    };
    let ended = tokio::task::spawn_blocking(run).await;
    (ended.unwrap_or_else(|cause| Err(io::Error::other(cause))))
        .map_err(|cause| Refusal::Told(format!("Cannot run zapbox: {cause}")))
}
