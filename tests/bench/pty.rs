//! Output on a terminal, whose far end reads as fast as it can and draws nothing.

use std::io::Read;
use std::iter;
use std::process::Stdio;
use std::time::Instant;

use zapbox_test_support::{Scratch, open_pty};

use crate::measure::{Sample, since, time_with_input};
use crate::runner::Runner;

const LINE: &str =
    "\x1b[32m   Compiling\x1b[0m one more line of a long build's output, about as wide as most\n";

pub fn write_text(scratch: &Scratch, bytes: u32) {
    let text = LINE.repeat((bytes as usize).div_ceil(LINE.len()));
    scratch.write(scratch.outside().join("text"), text);
}

pub fn take(
    runner: Runner,
    scratch: &Scratch,
    bytes: u32,
    full_screen: bool,
) -> Result<Sample, String> {
    let enter = if full_screen {
        r"printf '\033[?1049h';"
    } else {
        ""
    };
    let script = format!("{enter} exec cat \"$OUTSIDE/text\"");
    let relayed = runner.command(scratch, &["sh", "-c", &script]).plain();
    let mut command = (scratch.bare(["setsid", "--ctty", "--wait"]))
        .arg(relayed.get_program())
        .args(relayed.get_args())
        .plain();
    let (mut far, near, _) = open_pty();
    let stream = || Stdio::from(near.try_clone().expect("copy a descriptor"));
    let resize = scratch.bare(["stty", "rows", "24", "cols", "80"]);
    time_with_input(resize.plain(), stream())?;
    command.stdin(stream()).stdout(stream()).stderr(stream());

    let start = Instant::now();
    let mut child = command.spawn().expect("run util-linux's setsid");
    // Reading ends, with an error, when the last of these is closed.
    drop((command, near));
    let mut buffer = vec![0; 1 << 16];
    let arrived: usize = iter::from_fn(|| far.read(&mut buffer).ok().filter(|&n| n > 0)).sum();
    let status = child.wait().expect("wait for a command");
    if !status.success() || arrived < bytes as usize {
        return Err(format!("{status}, after {arrived} bytes"));
    }
    Ok(since(start))
}
