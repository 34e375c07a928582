//! `zapbox diff` and `zapbox undo`.

use std::path::{self, PathBuf};
use std::time::{Duration, Instant};

use clap::Args;
use zapbox_base::Context;
use zapbox_config::current_project;
use zapbox_session::Error;
use zapbox_session::undo::{Chosen, Report, Selection, diff, undo};

use crate::config::confirm;
use crate::out;
use crate::out::say;

const BETWEEN_REPORTS: Duration = Duration::from_secs(1);

#[derive(Args)]
struct Changes {
    /// The session's id, or any unique prefix of it [default: the latest in this project that changed something]
    session: Option<String>,
    /// Take the latest session of this project, and read paths from its top
    #[arg(long, value_name = "DIR", conflicts_with = "session")]
    project: Option<PathBuf>,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(Args)]
#[command(after_help = "Examples:
  zapbox diff
  zapbox diff --stat 7c21
  zapbox diff --project ~/projects/app -- src")]
pub struct Diff {
    /// List the paths, without their lines
    #[arg(long)]
    stat: bool,
    /// Show only what changed after this checkpoint; `--stat` numbers them
    #[arg(long, value_name = "CHECKPOINT")]
    from: Option<usize>,
    #[command(flatten)]
    changes: Changes,
}

#[derive(Args)]
#[command(after_help = "Exit status: 1 if anything was left as it is.

Examples:
  zapbox undo   # shows what it would do, then asks
  zapbox undo --to 2
  zapbox undo --yes 7c21 -- src/main.rs")]
pub struct Undo {
    /// Do not ask first
    #[arg(long)]
    yes: bool,
    /// Also undo what someone else has changed since
    #[arg(long)]
    force: bool,
    /// Go back only to this checkpoint; `zapbox diff --stat` numbers them
    #[arg(long, value_name = "CHECKPOINT")]
    to: Option<usize>,
    #[command(flatten)]
    changes: Changes,
}

impl Changes {
    fn select(self, context: &Context, checkpoint: Option<usize>) -> Result<Selection, Error> {
        if context.is_in_session() {
            zapbox_session::open_store(context)?;
        }
        let unfound = |cause| Error::Undo(format!("cannot find the project's folder: {cause}"));
        let project = self.project.map(|it| it.canonicalize().map_err(unfound));
        let project = project.transpose()?;
        let top = project.clone().unwrap_or_default();
        let paths = self.paths.iter().map(|path| path::absolute(top.join(path)));
        Ok(Selection {
            paths: paths.collect::<Result<_, _>>().map_err(unfound)?,
            session: match (self.session, project) {
                (Some(id), _) => Chosen::Id(id),
                (None, Some(project)) => Chosen::LatestIn(project),
                (None, None) => Chosen::LatestIn(current_project(context)?),
            },
            checkpoint: checkpoint.unwrap_or(0),
        })
    }
}

impl Diff {
    pub fn execute(self, context: &Context) -> Result<(), Error> {
        let selection = self.changes.select(context, self.from)?;
        let most_lines = if self.stat { 0 } else { usize::MAX };
        match diff(context, &selection, most_lines) {
            Ok(it) => it.heading.iter().chain(&it.lines).for_each(out::line),
            Err(Error::NoChanges(why)) => say(why),
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

impl Undo {
    /// Exits 1 if anything was left as it is.
    pub fn execute(self, context: &Context) -> Result<u8, Error> {
        out::carry_on();
        let selection = self.changes.select(context, self.to)?;
        let mut is_whole = false;
        let preview = |report: &Report| {
            let back = self.to.filter(|it| *it > 0);
            let back = back.map(|it| format!("back to checkpoint {it}:"));
            (report.heading.iter().chain(&back).chain(&report.lines)).for_each(out::line);
            is_whole = report.is_whole && report.changes == 0;
            let answer = match report.changes {
                0 => Some(false),
                _ if self.yes => Some(true),
                _ => confirm(report.question()),
            };
            match answer {
                Some(true) => return true,
                Some(false) if is_whole => say("nothing to undo"),
                Some(false) => say("nothing was undone"),
                None => {
                    say("nothing was undone, because there is no terminal to ask in; add --yes")
                }
            }
            false
        };
        let mut reported = None;
        let progress = |done, all| {
            if reported.get_or_insert_with(Instant::now).elapsed() > BETWEEN_REPORTS {
                say(format!("undoing: {done} of {all} paths"));
                reported = None;
            }
        };
        if let Some(undone) = undo(context, &selection, self.force, preview, progress)? {
            undone.lines.iter().for_each(say);
            is_whole = undone.is_whole;
        }
        Ok(u8::from(!is_whole))
    }
}
