//! All printing. On standard output, a reader that has left is no error; output that is lost any other way is.

use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::{env, process};

use zapbox_base::{Environment, Shown};

static CARRIES_ON: AtomicBool = AtomicBool::new(false);
static FAILURE: AtomicU8 = AtomicU8::new(1);

/// From now on a closed pipe only drops the output. For a command that has work left after it
/// prints, or whose exit status is a verdict.
pub fn carry_on() {
    CARRIES_ON.store(true, Relaxed);
}

/// Sets the exit status for lost output, where 1 means something else.
pub fn fail_with(status: u8) {
    FAILURE.store(status, Relaxed);
}

/// Prints one line, as `Writer` does.
pub fn line(line: impl Display) {
    text(format_args!("{line}\n"));
}

/// Prints one line of JSON, in which nothing can steer a terminal.
pub fn json(value: impl serde::Serialize) {
    line(json_line(&value));
}

/// Prints text that brings its own line ends, as `Writer` does.
pub fn text(text: impl Display) {
    settle(io::stdout().write_all(text.to_string().as_bytes()));
}

/// Standard output, line by line. It never returns an error: a closed pipe ends the process with
/// status 0, unless `carry_on` was called, and any other failure ends it with a message.
pub struct Writer;

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        settle(io::stdout().write_all(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        settle(io::stdout().flush());
        Ok(())
    }
}

/// Deals with the result of a write to standard output, as `Writer` describes.
pub fn settle(written: io::Result<()>) {
    match written {
        Ok(()) => {}
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            say(format!("cannot write to standard output: {cause}"));
            process::exit(FAILURE.load(Relaxed).into())
        }
        Err(_) if CARRIES_ON.load(Relaxed) => {}
        Err(_) => process::exit(0),
    }
}

#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Dim,
}

/// Colours `text` if standard output is a terminal that wants it. A width, as in `{:8}`, pads the
/// text and does not count the colour.
pub fn paint(tone: Tone, text: impl Display) -> impl Display {
    static IS_COLOURED: LazyLock<bool> =
        LazyLock::new(|| io::stdout().is_terminal() && wants_colour());
    let code = match tone {
        Tone::Good => 32,
        Tone::Warn => 33,
        Tone::Bad => 31,
        Tone::Dim => 2,
    };
    fmt::from_fn(move |formatter| {
        if !*IS_COLOURED {
            return text.fmt(formatter);
        }
        write!(formatter, "\x1b[{code}m")?;
        text.fmt(formatter)?;
        formatter.write_str("\x1b[m")
    })
}

pub fn wants_colour() -> bool {
    Environment(env::vars_os().collect()).wants_colour()
}

/// zapbox's own words go to stderr, and a closed stderr is no reason to stop.
pub fn say(line: impl Display) {
    let _ = io::stderr().write_all(format!("zapbox: {line}\n").as_bytes());
}

/// One line of JSON. It may be read at a terminal, so what is invisible is written as an escape.
pub fn json_line(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_string(value).expect("every key is a string");
    if json.chars().all(Shown::is_visible) {
        return json;
    }
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if Shown::is_visible(c) {
            safe.push(c);
        } else {
            for unit in c.encode_utf16(&mut [0; 2]) {
                safe += &format!("\\u{unit:04x}");
            }
        }
    }
    safe
}

/// `text`, escaped so that it cannot steer a terminal.
pub fn shown(text: impl AsRef<OsStr>) -> String {
    Shown::text(text.as_ref()).to_string()
}
