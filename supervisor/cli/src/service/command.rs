//! `zapbox service`.

use clap::Subcommand;
use zapbox_base::Context;

use crate::out::{say, shown};
use crate::platform::Platform;
use crate::service::Service;
use crate::{Error, out};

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

const ABSENT: &str = "no service is installed";

pub fn execute(context: &Context, command: ServiceCommand) -> Result<(), Error> {
    match command {
        ServiceCommand::Install { print, platform } => {
            let service = Service::find(context, platform.unwrap_or(Platform::HERE))?;
            match print {
                true => out::line(service.text()?.trim_end()),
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
                say(ABSENT);
            }
        }
    }
    Ok(())
}
