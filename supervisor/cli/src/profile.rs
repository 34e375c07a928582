//! `zapbox profile`.

use std::ffi::{OsStr, OsString};

use clap::Subcommand;
use serde_json::{Map, Value, json};
use zapbox_base::{Context, NetworkMode, Shown};
use zapbox_session::Options;
use zapbox_session::preview::{Preview, preview};

use crate::out::shown;
use crate::platform::Platform;
use crate::{Error, out};

#[derive(Subcommand)]
#[command(after_help = "Examples:\n  zapbox profile show codex")]
pub enum ProfileCommand {
    /// Print what a session in this folder would be held to. Nothing is started or changed
    #[command(after_help = "Examples:
  zapbox profile show codex
  zapbox profile show --platform macos claude   # with the whole Seatbelt profile
  zapbox profile show --json bash")]
    Show {
        /// Whose sandbox to describe, with this machine's paths [default: this machine's]
        #[arg(long)]
        platform: Option<Platform>,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Such as claude or codex; any other name is a plain command
        agent: OsString,
    },
}

pub fn execute(context: &Context, command: ProfileCommand) -> Result<(), Error> {
    let ProfileCommand::Show {
        platform,
        json,
        agent,
    } = command;
    let for_macos = platform.unwrap_or(Platform::HERE) == Platform::Macos;
    let options = Options {
        program: agent,
        ..Options::default()
    };
    let preview = preview(context, &options, for_macos, &|line| out::say(line))?;
    if json {
        out::json(as_json(&preview));
    } else {
        print(&preview);
    }
    Ok(())
}

/// Each list with its JSON key and its heading.
fn lists(preview: &Preview) -> [(&'static str, &'static str, Vec<&OsStr>); 10] {
    fn all(items: &[impl AsRef<OsStr>]) -> Vec<&OsStr> {
        items.iter().map(AsRef::as_ref).collect()
    }
    let boundary = &preview.boundary;
    let (rules, later) = match preview.seatbelt {
        Some(_) => ("Path rules, which refuse", "Read-only, as it runs later"),
        None => ("Path rules", "Asks before a change, as it runs later"),
    };
    [
        ("write", "Writable", all(&boundary.write)),
        (
            "readable",
            "Readable",
            all(boundary.readable.as_deref().unwrap_or_default()),
        ),
        ("closed", "Closed within those", all(&boundary.closed)),
        ("hidden", "Unreadable", all(&boundary.hidden)),
        ("opened", "Readable all the same", all(&boundary.opened)),
        ("devices", "Devices", all(&boundary.devices)),
        ("sockets", "Outside sockets", all(&boundary.sockets)),
        ("hosts", "Hosts, besides registries", all(&preview.hosts)),
        ("path_rules", rules, all(&preview.path_rules)),
        ("runs_later", later, all(&preview.runs_later)),
    ]
}

fn platform(preview: &Preview) -> &'static str {
    preview.seatbelt.as_ref().map_or("linux", |_| "macos")
}

fn network(preview: &Preview) -> &'static str {
    match preview.network {
        NetworkMode::Ask => "ask",
        NetworkMode::Open => "open",
        NetworkMode::Off => "off",
    }
}

fn print(preview: &Preview) {
    let agent = preview.agent.as_deref().unwrap_or("none, a plain command");
    out::line(format!(
        "Agent: {}\nProject: {}\nPlatform: {}\nNetwork: {}",
        shown(agent),
        shown(&preview.project),
        platform(preview),
        network(preview)
    ));
    for (_, heading, items) in lists(preview) {
        out::line(format!("\n{heading}:"));
        (items.iter()).for_each(|item| out::line(format!("  {}", Shown::text(item))));
    }
    if let Some(profile) = &preview.seatbelt {
        out::line(format!("\nSeatbelt profile:\n{}", profile.text));
        out::line("Its parameters:");
        for (name, value) in &profile.parameters {
            out::line(format!("  {name}={}", Shown::text(value)));
        }
    }
}

fn as_json(preview: &Preview) -> Value {
    let seatbelt = preview.seatbelt.as_ref().map(|profile| {
        let parameters = (profile.parameters.iter())
            .map(|(name, value)| (name.clone(), value.to_string_lossy().into()));
        json!({"text": profile.text, "parameters": Map::from_iter(parameters)})
    });
    let mut all = json!({
        "agent": preview.agent,
        "project": preview.project.to_string_lossy(),
        "platform": platform(preview),
        "network": network(preview),
        "seatbelt": seatbelt,
    });
    for (key, _, items) in lists(preview) {
        all[key] = items.iter().map(|item| item.to_string_lossy()).collect();
    }
    all
}
