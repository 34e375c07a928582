//! `zapbox service`: has the user's service manager keep `zapbox serve` running.

mod definition;
mod launchd;
mod manager;
mod systemd;

use std::path::PathBuf;
use std::{fs, io};

use clap::Subcommand;
use zapbox_base::Context;

use crate::out::{say, shown};
use crate::platform::Platform;
use crate::writable_places::WritablePlaces;
use crate::{Error, out, step};
use definition::Definition;
use manager::Manager;

/// In every file that zapbox writes, so that it replaces and removes no other.
const MARK: &str = "Written by `zapbox service install`, which replaces it.";

#[derive(Subcommand)]
pub enum ServiceCommand {
    /// Write a systemd user unit or a launchd agent, and start or restart it
    #[command(
        after_help = "Examples:\n  zapbox service install\n  zapbox service install --print --platform macos"
    )]
    Install {
        /// Only print the file
        #[arg(long)]
        print: bool,
        /// Print this platform's file [default: this machine's]
        #[arg(long, requires = "print")]
        platform: Option<Platform>,
    },
    /// Stop the service and remove its file; running sessions go on
    #[command(after_help = "Examples:\n  zapbox service uninstall")]
    Uninstall {
        /// Only print the path of the file that would be removed
        #[arg(long)]
        print: bool,
    },
}

pub fn execute(context: &Context, command: ServiceCommand) -> Result<(), Error> {
    match command {
        ServiceCommand::Install { print, platform } => {
            let service = Service::find(context, platform.unwrap_or(Platform::HERE))?;
            match print {
                true => out::line(service.render(&WritablePlaces::load(context)?)?.trim_end()),
                false => service.install()?,
            }
        }
        ServiceCommand::Uninstall { print } => {
            let service = Service::find(context, Platform::HERE)?;
            if print && service.is_installed() {
                out::line(shown(&service.file));
            } else if !print && service.uninstall()? {
                say("running sessions go on; `zapbox sessions` lists them");
            } else {
                say("no service is installed");
            }
        }
    }
    Ok(())
}

pub struct Service<'a> {
    platform: Platform,
    context: &'a Context,
    pub file: PathBuf,
}

impl<'a> Service<'a> {
    pub fn find(context: &'a Context, platform: Platform) -> Result<Self, Error> {
        if context.is_in_session() {
            return Err(zapbox_session::Error::InsideSession.into());
        }
        let file = match platform {
            Platform::Linux => systemd::file(context),
            Platform::Macos => launchd::file(&context.folders.home),
        };
        Ok(Service {
            platform,
            context,
            file,
        })
    }

    pub fn is_installed(&self) -> bool {
        self.file.exists()
    }

    fn render(&self, writable: &WritablePlaces) -> Result<String, Error> {
        let definition = Definition::gather(self.context, writable)?;
        Ok(match self.platform {
            Platform::Linux => systemd::render(&definition),
            Platform::Macos => launchd::render(&definition),
        })
    }

    /// Writes the file, and starts or restarts the service.
    pub fn install(&self) -> Result<(), Error> {
        let writable = WritablePlaces::load(self.context)?;
        let text = self.render(&writable)?;
        let manager = Manager::find(self.platform, &writable)?;
        self.is_ours()?;
        // launchd opens the log before `serve` could make its folder.
        zapbox_config::make_private_folder(&self.context.folders.state)
            .and_then(|()| self.file.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| zapbox_config::replace(&self.file, text.as_bytes(), 0o644))
            .map_err(step("write the service's file"))?;
        say(format!("wrote {}", shown(&self.file)));
        match self.platform {
            Platform::Linux => systemd::start(&manager),
            Platform::Macos => launchd::start(&manager, &self.file),
        }
    }

    /// Stops the service and removes its file. False if there was none.
    pub fn uninstall(&self) -> Result<bool, Error> {
        if !self.is_ours()? {
            return Ok(false);
        }
        let manager = Manager::find(self.platform, &WritablePlaces::load(self.context)?);
        let stopped = manager.and_then(|manager| {
            match self.platform {
                Platform::Linux => systemd::stop(&manager)?,
                Platform::Macos => launchd::stop(&manager)?,
            }
            Ok(manager)
        });
        // Even if it could not be stopped: with no file, it does not start again.
        fs::remove_file(&self.file).map_err(step("remove the service's file"))?;
        say(format!("removed {}", shown(&self.file)));
        if let (manager, Platform::Linux) = (stopped?, self.platform) {
            systemd::reload(&manager)?;
        }
        Ok(true)
    }

    /// False if there is no file, and an error if it is somebody else's.
    fn is_ours(&self) -> Result<bool, Error> {
        let file = shown(&self.file);
        match fs::read(&self.file) {
            Ok(bytes) if String::from_utf8_lossy(&bytes).contains(MARK) => Ok(true),
            Ok(_) => Err(format!(
                "zapbox did not write {file}, so it is left alone; move it away first"
            )
            .into()),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(cause) => Err(step("read the service's file")(cause)),
        }
    }
}
