//! `zapbox bundle`.

use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use clap::Subcommand;
use serde::Serialize;
use zapbox_base::Context;
use zapbox_base::time::timestamp;
use zapbox_chat::download;
use zapbox_config::bundles::{self, Record};

use crate::Error;
use crate::config::mention_running;
use crate::out::{self, say, shown};

#[derive(Subcommand)]
#[command(after_help = "Examples:
  zapbox bundle add team https://example.com/rules.toml --key team.pub
  zapbox bundle list")]
pub enum BundleCommand {
    /// Add a signed bundle of rules. It only observes, unless you give --core
    #[command(after_help = "Examples:
  zapbox bundle add team https://example.com/rules.toml --key team.pub
  zapbox bundle add team rules.toml --key team.pub --core")]
    Add {
        /// Your name for it, which becomes part of its rules' ids
        name: String,
        /// A file or an https address, with SOURCE.minisig beside it
        source: String,
        /// Its author's minisign public key, or that key's file
        #[arg(long)]
        key: String,
        /// Let its rules ask and deny
        #[arg(long)]
        core: bool,
    },
    /// List the bundles, with their versions and rules
    #[command(after_help = "Examples:\n  zapbox bundle list\n  zapbox bundle list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Fetch newer versions now, as `zapbox serve` does daily
    #[command(after_help = "Examples:\n  zapbox bundle update\n  zapbox bundle update team")]
    Update {
        /// The bundle's name [default: all]
        name: Option<String>,
    },
    /// Remove a bundle
    #[command(after_help = "Examples:\n  zapbox bundle remove team")]
    Remove {
        /// The bundle's name
        name: String,
    },
    /// Judge a bundle's examples, and reject a rule that would stop ordinary commands
    #[command(after_help = "Examples:\n  zapbox bundle check rules.toml")]
    Check {
        /// The bundle, which need not be signed
        file: PathBuf,
    },
}

pub fn execute(context: &Context, command: BundleCommand) -> Result<u8, Error> {
    out::carry_on();
    match command {
        BundleCommand::Add {
            name,
            source,
            key,
            core,
        } => {
            let version = bundles::add(context, &name, &source, &key, core, download)?.version;
            let effect = match core {
                true => "its rules ask and deny",
                false => {
                    "it only observes. `zapbox log rescan` shows what it would stop, and adding it with --core enforces it"
                }
            };
            say(format!(
                "added the bundle {name}, version {version}; {effect}"
            ));
        }
        BundleCommand::Remove { name } => {
            bundles::remove(context, &name)?;
            say(format!("removed the bundle {name}"));
        }
        BundleCommand::Update { name } => return update(context, name),
        BundleCommand::List { json } => return list(context, json),
        BundleCommand::Check { file } => return check(&file),
    }
    mention_running(context, None);
    Ok(0)
}

/// One failure does not keep the others from being updated.
fn update(context: &Context, name: Option<String>) -> Result<u8, Error> {
    let names = name.map_or_else(|| bundles::names(context), |name| Ok(vec![name]))?;
    if names.is_empty() {
        say(NONE);
    }
    let (mut has_changed, mut has_failed) = (false, false);
    for name in names {
        match bundles::update(context, &name, download) {
            Ok((old, new)) if old == new => {
                say(format!("the bundle {name} is up to date, at version {new}"))
            }
            Ok((_, new)) => {
                say(format!("the bundle {name} is now at version {new}"));
                has_changed = true;
            }
            Err(failure) => {
                say(failure);
                has_failed = true;
            }
        }
    }
    if has_changed {
        mention_running(context, None);
    }
    Ok(has_failed.into())
}

const NONE: &str = "there is no bundle; `zapbox bundle add` adds one";

/// These names are the JSON of `zapbox bundle list`. What damage hides is null.
#[derive(Default, Serialize)]
struct Listed {
    name: String,
    version: Option<u64>,
    core: Option<bool>,
    source: Option<String>,
    key: Option<String>,
    checked: Option<String>,
    rules: Vec<String>,
    /// Why it is damaged, or else why its last update failed.
    problem: Option<String>,
}

impl Listed {
    fn of(context: &Context, name: String) -> Listed {
        let mut listed = Listed::default();
        let bundle = Record::read(context, &name).and_then(|record| {
            let checked = UNIX_EPOCH.checked_add(Duration::from_secs(record.checked));
            listed.checked = checked.map(timestamp);
            listed.source = Some(zapbox_config::scrubbed(context, &record.source));
            (listed.core, listed.key) = (Some(record.core), Some(record.key.clone()));
            listed.problem = (record.problem.as_ref()).map(|it| format!("not updated: {it}"));
            record.bundle(&name)
        });
        match bundle {
            Ok(bundle) => {
                listed.version = Some(bundle.version);
                listed.rules = bundle.rules().map(|rule| rule.id).collect();
                listed.rules.dedup();
            }
            Err(problem) => listed.problem = Some(format!("damaged: {problem}")),
        }
        Listed { name, ..listed }
    }
}

/// Exits 1 if one is damaged.
fn list(context: &Context, as_json: bool) -> Result<u8, Error> {
    let all = Vec::from_iter(
        bundles::names(context)?
            .into_iter()
            .map(|it| Listed::of(context, it)),
    );
    let status = all.iter().any(|it| it.version.is_none()).into();
    if as_json {
        out::json(&all);
        return Ok(status);
    }
    if all.is_empty() {
        say(NONE);
    }
    for it in all {
        let version = it.version.map_or("?".into(), |it| it.to_string());
        let effect = it
            .core
            .map_or("?", |core| if core { "core" } else { "observes" });
        let source = shown(it.source.unwrap_or_default());
        out::line(format!(
            "{}  version {version}  {effect}  {source}",
            it.name
        ));
        for line in it.problem.iter().chain(&it.rules) {
            out::line(format!("  {line}"));
        }
    }
    Ok(status)
}

fn check(file: &Path) -> Result<u8, Error> {
    let bundle = bundles::read_draft(file)?;
    let (version, count) = (bundle.version, bundle.rules().count());
    let failures = bundle.check();
    failures.iter().for_each(out::line);
    if !failures.is_empty() {
        return Err(format!("{} fails its check", shown(file)).into());
    }
    out::line(format!("version {version} passes; rules checked: {count}"));
    Ok(0)
}
