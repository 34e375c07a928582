//! Calls `systemctl` or `launchctl`.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use zapbox_base::Shown;

use crate::out::shown;
use crate::platform::Platform;
use crate::writable_places::WritablePlaces;
use crate::{Error, step};

pub struct Manager {
    name: &'static str,
    program: PathBuf,
}

impl Manager {
    pub fn find(platform: Platform, writable: &WritablePlaces) -> Result<Manager, Error> {
        let name = match platform {
            Platform::Linux => "systemctl",
            Platform::Macos => "launchctl",
        };
        let program = writable.safe_programs(name).next().ok_or_else(|| {
            format!(
                "{name} is not on your PATH, so zapbox cannot manage a service here. Have your \
                 init system or container run `zapbox serve`; `zapbox service install --print` \
                 shows what it needs"
            )
        })?;
        Ok(Manager { name, program })
    }

    pub fn call(&self, args: &[impl AsRef<OsStr>]) -> Result<(), Error> {
        let mut command = Command::new(&self.program);
        let output = (command.args(args).stdin(Stdio::null()).output())
            .map_err(step("run the service manager"))?;
        if output.status.success() {
            return Ok(());
        }
        let args: Vec<_> = args.iter().map(|arg| arg.as_ref().to_owned()).collect();
        let said = shown(String::from_utf8_lossy(&output.stderr).trim());
        Err(format!("`{} {}` failed: {said}", self.name, Shown::command(&args)).into())
    }
}
