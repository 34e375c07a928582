//! `zapbox cache`.

use clap::Subcommand;
use serde_json::json;
use zapbox_base::Context;
use zapbox_profiles::{ProjectSpace, home_owner, project_spaces};
use zapbox_session::open_store;

use crate::Error;
use crate::out::{self, say, shown};

#[derive(Subcommand)]
#[command(after_help = "Examples:\n  zapbox cache list\n  zapbox cache clean")]
pub enum CacheCommand {
    /// List each project's private home, with the size of its caches and of all else
    #[command(after_help = "Examples:\n  zapbox cache list\n  zapbox cache list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove the caches of every project in which no session runs. Settings and installed tools stay
    #[command(after_help = "Examples:\n  zapbox cache clean")]
    Clean,
}

pub fn execute(context: &Context, command: CacheCommand) -> Result<(), Error> {
    let spaces = project_spaces(&context.folders)?;
    match command {
        CacheCommand::List { json: true } => out::json(serde_json::Value::from_iter(spaces.iter().map(|space| {
            let (cache, other) = space.sizes();
            let project = space.project.as_ref().map(|it| it.to_string_lossy());
            json!({"project": project, "folder": space.folder.to_string_lossy(), "cache_bytes": cache, "other_bytes": other})
        }))),
        CacheCommand::List { json: false } => {
            out::line(format!("{:>10}  {:>10}  PROJECT", "CACHES", "OTHER"));
            for space in &spaces {
                let (cache, other) = space.sizes();
                out::line(format!("{:>10}  {:>10}  {}", megabytes(cache), megabytes(other), name(space)));
            }
        }
        CacheCommand::Clean => clean(context, &spaces)?,
    }
    Ok(())
}

fn clean(context: &Context, spaces: &[ProjectSpace]) -> Result<(), Error> {
    let running = open_store(context)?.sessions(false)?;
    let busy = Vec::from_iter(
        running
            .iter()
            .map(|session| home_owner(session.project.as_ref())),
    );
    let mut freed = 0;
    for space in spaces {
        if space
            .project
            .as_ref()
            .is_some_and(|project| busy.contains(project))
        {
            say(format!(
                "left the caches of {}, where a session runs",
                name(space)
            ));
            continue;
        }
        freed += space.sizes().0;
        space.clean()?;
    }
    say(format!("freed {}", megabytes(freed)));
    Ok(())
}

fn name(space: &ProjectSpace) -> String {
    shown(space.project.as_ref().unwrap_or(&space.folder)).to_string()
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}
