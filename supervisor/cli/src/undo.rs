//! `zapbox diff` and `zapbox undo`.

use std::path::PathBuf;

use clap::Args;
use zapbox_session::Error;
use zapbox_session::undo::{Selection, diff, undo};

use crate::config::confirm;
use crate::out;

const SESSION: &str = "The session's id, or any unique prefix of it [default: the latest in this project that changed something]";
const PROJECT: &str = "Take the latest session of this project, and read paths from its top";

#[derive(Args)]
#[command(after_help = "Examples:
  zapbox diff
  zapbox diff --stat 7c21
  zapbox diff --project ~/projects/app -- src")]
pub struct Diff {
    #[arg(help = SESSION)]
    session: Option<String>,
    /// List the paths, without their lines
    #[arg(long)]
    stat: bool,
    /// Show only what changed after this checkpoint; `--stat` numbers them
    #[arg(long, value_name = "CHECKPOINT")]
    from: Option<usize>,
    #[arg(long, value_name = "DIR", help = PROJECT, conflicts_with = "session")]
    project: Option<PathBuf>,
    /// Show only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(Args)]
#[command(after_help = "Exit status: 1 if anything was left as it is.

Examples:
  zapbox undo   # shows what it would do, then asks
  zapbox undo --to 2
  zapbox undo --yes 7c21 -- src/main.rs")]
pub struct Undo {
    #[arg(help = SESSION)]
    session: Option<String>,
    /// Do not ask first
    #[arg(long)]
    yes: bool,
    /// Also undo what someone else has changed since
    #[arg(long)]
    force: bool,
    /// Go back only to this checkpoint; `zapbox diff --stat` numbers them
    #[arg(long, value_name = "CHECKPOINT")]
    to: Option<usize>,
    #[arg(long, value_name = "DIR", help = PROJECT, conflicts_with = "session")]
    project: Option<PathBuf>,
    /// Undo only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Diff {
    pub fn execute(self) -> Result<(), Error> {
        let selection = Selection {
            session: self.session,
            project: self.project,
            checkpoint: self.from.unwrap_or(0),
            paths: self.paths,
        };
        diff(&selection, self.stat)
    }
}

impl Undo {
    /// Exits 1 if anything was left as it is.
    pub fn execute(self) -> Result<u8, Error> {
        out::carry_on();
        let selection = Selection {
            session: self.session,
            project: self.project,
            checkpoint: self.to.unwrap_or(0),
            paths: self.paths,
        };
        let is_whole = undo(&selection, self.force, |question| {
            match self.yes.then_some(true).or_else(|| confirm(question)) {
                Some(true) => Ok(()),
                Some(false) => Err(Error::Undo("nothing was undone".into())),
                None => Err(Error::Undo(
                    "nothing was undone, because there is no terminal to ask in; add --yes".into(),
                )),
            }
        })?;
        Ok(u8::from(!is_whole))
    }
}
