//! `zapbox trust`.

use clap::Args;
use zapbox_base::Context;
use zapbox_config::{File, Trust, current_project};

use crate::config::{confirm, mention_running};
use crate::out::say;
use crate::{Error, out};

#[derive(Args)]
#[command(after_help = "Examples:
  zapbox trust
  zapbox trust --revoke")]
pub struct TrustCommand {
    /// Do not ask first, as without a terminal
    #[arg(long)]
    yes: bool,
    /// Take the trust back
    #[arg(long, conflicts_with = "yes")]
    revoke: bool,
}

pub fn execute(context: &Context, command: &TrustCommand) -> Result<(), Error> {
    out::carry_on();
    let project = current_project(context)?;
    let file = File::project(context, &project);
    if command.revoke {
        say(match Trust::revoke(context, &project)? {
            true => format!("{file} is no longer trusted"),
            false => format!("{file} was not trusted"),
        });
        mention_running(context, Some(&project));
        return Ok(());
    }
    let trust = Trust::read(context, &project)?;
    if trust.grants.is_empty() {
        say(format!("nothing in {file} waits for trust"));
        return Ok(());
    }
    out::line(format_args!("{file} gives sessions in this project:"));
    for grant in &trust.grants {
        out::line(format_args!("  {grant}"));
    }
    // Counted, because a long list can push its start off the screen.
    let question = format!("Trust all {} of these?", trust.grants.len());
    if !trust.is_given() && !command.yes && confirm(question) == Some(false) {
        return Err("not trusted".into());
    }
    trust.give()?;
    say("trusted until the file changes; `zapbox trust --revoke` takes it back");
    mention_running(context, Some(&project));
    Ok(())
}
