//! `zapbox service`: has the user's service manager keep `zapbox serve` running.

mod command;
mod definition;
mod launchd;
mod manager;
mod systemd;

use std::path::PathBuf;
use std::{fs, io};

use zapbox_base::Context;

use crate::out::{say, shown};
use crate::platform::Platform;
use crate::writable_places::WritablePlaces;
use crate::{Error, step};
use definition::Definition;
use manager::Manager;

pub use command::{ServiceCommand, execute};

/// In every file that zapbox writes, so that it replaces and removes no other.
const MARK: &str = "Written by `zapbox service install`, which replaces it.";

pub struct Service {
    platform: Platform,
    context: Context,
    pub file: PathBuf,
}

impl Service {
    pub fn find(context: &Context, platform: Platform) -> Result<Service, Error> {
        if context.is_in_session() {
            return Err(zapbox_session::Error::InsideSession.into());
        }
        let file = match platform {
            Platform::Linux => systemd::file(context),
            Platform::Macos => launchd::file(&context.folders.home),
        };
        Ok(Service {
            platform,
            context: context.clone(),
            file,
        })
    }

    pub fn is_installed(&self) -> bool {
        self.file.exists()
    }

    /// What [`Service::install`] would write.
    pub fn text(&self) -> Result<String, Error> {
        self.render(&WritablePlaces::load(&self.context)?)
    }

    fn render(&self, writable: &WritablePlaces) -> Result<String, Error> {
        let definition = Definition::gather(&self.context, writable)?;
        Ok(match self.platform {
            Platform::Linux => systemd::render(&definition),
            Platform::Macos => launchd::render(&definition),
        })
    }

    /// Writes the file, and starts or restarts the service.
    pub fn install(&self) -> Result<(), Error> {
        let writable = WritablePlaces::load(&self.context)?;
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
        let manager = Manager::find(self.platform, &WritablePlaces::load(&self.context)?);
        let stopped = manager.and_then(|manager| match self.platform {
            Platform::Linux => systemd::stop(&manager).map(|()| Some(manager)),
            Platform::Macos => launchd::stop(&manager).map(|()| None),
        });
        // Even if it could not be stopped: with no file, it does not start again.
        fs::remove_file(&self.file).map_err(step("remove the service's file"))?;
        say(format!("removed {}", shown(&self.file)));
        if let Some(manager) = stopped? {
            systemd::reload(&manager)?;
        }
        Ok(true)
    }

    /// False if there is no file, and an error if it is somebody else's.
    fn is_ours(&self) -> Result<bool, Error> {
        match fs::read(&self.file) {
            Ok(bytes) if String::from_utf8_lossy(&bytes).contains(MARK) => Ok(true),
            Ok(_) => Err(format!(
                "zapbox did not write {}, so it is left alone; move it away first",
                shown(&self.file)
            )
            .into()),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(cause) => Err(step("read the service's file")(cause)),
        }
    }
}
