//! A [`Boundary`] as a profile for Seatbelt, the sandbox of macOS.
//!
//! Nothing here does I/O, so it is compiled and tested on every platform. Two facts shape it. Among
//! the rules for one operation the last match wins, so every denial comes after every grant. And a
//! rule for a specific operation beats a wildcard's in any order, so a denial names both.

mod denials;
mod grants;

mod writer;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

pub use crate::boundary::guarded::{Guarded, Name, Reach};

use crate::{Boundary, Error};
use writer::Writer;

/// By its whole path, since a session's PATH is no place to look for its sandbox.
pub const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// The text holds no path and no pattern of the user's: those are its parameters.
#[derive(Clone, Debug)]
pub struct Profile {
    pub text: String,
    pub parameters: Vec<(String, OsString)>,
}

/// `pty` is the follower's path, such as `/dev/ttys004`.
pub fn render(boundary: &Boundary, pty: Option<&Path>) -> Result<Profile, Error> {
    let mut writer = Writer::default();
    grants::write(&mut writer, boundary, pty)?;
    denials::write(&mut writer, boundary)?;
    Ok(writer.finish())
}

impl Profile {
    /// Runs `command` under this profile, in its folder, with only the variables that are set on it.
    pub fn wrap(&self, command: &Command) -> Command {
        let mut wrapped = Command::new(SANDBOX_EXEC);
        wrapped.arg("-p").arg(&self.text);
        for (name, value) in &self.parameters {
            let mut definition = OsString::from(format!("-D{name}="));
            definition.push(value);
            wrapped.arg(definition);
        }
        let variables = command.get_envs();
        wrapped
            .arg("--")
            .arg(command.get_program())
            .args(command.get_args())
            .env_clear()
            .envs(variables.filter_map(|(name, value)| Some((name, value?))));
        if let Some(folder) = command.get_current_dir() {
            wrapped.current_dir(folder);
        }
        wrapped
    }
}
