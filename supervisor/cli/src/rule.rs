//! `zapbox rule`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::{Value, json};
use zapbox_base::Context;
use zapbox_config::import::{Report, import};
use zapbox_config::{Added, Origin, current_project, new_rule};
use zapbox_policy::{UserRule, UserTier};

use crate::config::{Target, in_force};
use crate::out::{say, shown};
use crate::{Error, idle_rules, out};

#[derive(Subcommand)]
#[command(after_help = "Examples:
  zapbox rule add 'git tag'
  zapbox rule list")]
pub enum RuleCommand {
    /// Add a rule that asks, or with --never one that refuses
    #[command(
        after_help = "Examples:\n  zapbox rule add 'git tag'\n  zapbox rule add --never 'path:secrets/**'\n  zapbox rule add --project --observe 'WebFetch(domain:example.com)'"
    )]
    Add {
        #[command(flatten)]
        tier: Tier,
        #[command(flatten)]
        target: Target,
        /// Say why, in the probe or the refusal
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// Record a match, and never block
        #[arg(long, conflicts_with = "allow")]
        observe: bool,
        /// Judge only what the agent itself types, edits or reads, and not what programs then do
        #[arg(long, conflicts_with = "allow")]
        agent_only: bool,
        /// A command, path:GLOB or a tool, in quotes
        #[arg(allow_hyphen_values = true)]
        rule: String,
    },
    /// Remove one of your rules
    #[command(after_help = "Examples:
  zapbox rule remove 'git tag'
  zapbox rule remove --project --never 'path:secrets/**'")]
    Remove {
        #[command(flatten)]
        tier: Tier,
        #[command(flatten)]
        target: Target,
        /// Its text or its id, in quotes
        #[arg(allow_hyphen_values = true)]
        rule: String,
    },
    /// List your rules and the project's. `zapbox floor` lists the built-in ones
    #[command(after_help = "Examples:
  zapbox rule list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Take over the rules of Claude Code, Codex, OpenCode, agentperm and agent-zap
    #[command(after_help = "Examples:
  zapbox rule import --dry-run
  zapbox rule import ~/.claude/settings.json")]
    Import {
        /// Only say what would be added
        #[arg(long)]
        dry_run: bool,
        /// The files to read [default: the usual files in your home folder and in the project]
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
    },
}

#[derive(Args)]
#[group(multiple = false)]
pub struct Tier {
    /// The list of what is refused, whatever anyone answers
    #[arg(long)]
    never: bool,
    /// The list of what `--probe yes` does not ask about. It lifts no other rule
    #[arg(long)]
    allow: bool,
}

impl Tier {
    fn named(&self) -> Option<UserTier> {
        let never = self.never.then_some(UserTier::Never);
        never.or(self.allow.then_some(UserTier::Allow))
    }
}

pub fn execute(context: &Context, command: RuleCommand) -> Result<(), Error> {
    match command {
        RuleCommand::Add {
            tier,
            target,
            reason,
            observe,
            agent_only,
            rule,
        } => {
            let tier = tier.named().unwrap_or(UserTier::Ask);
            let mut rule = new_rule(tier, &rule, reason.as_deref(), observe, context)?;
            rule.agent_only = agent_only;
            if rule.listed().is_some() {
                return Err(format!(
                    "\"{}\" looks like a list; add a separate rule for each command, or quote the word that holds the comma",
                    shown(rule.text())
                ).into());
            }
            target.change(context, |file| {
                let id = shown(rule.id());
                let added = file.add_rule(&rule)?;
                let caveats = idle_rules::among([&rule], context);
                say(match added {
                    Added::New if !caveats.is_empty() => format!("added {id} to {file}"),
                    Added::New => format!("added {id} to {file}; it holds from the next session"),
                    Added::Changed => format!("changed {id} in {file}"),
                    Added::AlreadyThere => format!("{id} is in {file} already"),
                });
                caveats.iter().for_each(say);
                Ok(())
            })
        }
        RuleCommand::Remove { tier, target, rule } => target.change(context, |file| {
            let (mut file, mut id) = (file, file.remove_rule(&rule, tier.named())?);
            let project = zapbox_config::current_project(context).ok();
            let for_project = project.map(|it| zapbox_config::File::user_for(context, &it));
            if let Some(other) = for_project
                .as_ref()
                .filter(|it| id.is_none() && it.exists())
            {
                id = other.remove_rule(&rule, tier.named())?;
                file = id.as_ref().map_or(file, |_| other);
            }
            let id = id.ok_or_else(|| {
                format!(
                    "{file} has no rule \"{}\"; `zapbox rule list` says where each is. \
                     Built-in rules cannot be removed",
                    shown(&rule)
                )
            })?;
            say(format!("removed {} from {file}", shown(&id)));
            Ok(())
        }),
        RuleCommand::List { json } => {
            let config = in_force(context)?;
            list(&config.written_rules(context), json);
            let allows = config
                .rules
                .iter()
                .filter(|it| it.tier() == UserTier::Allow);
            idle_rules::among(allows, context).iter().for_each(say);
            Ok(())
        }
        RuleCommand::Import { dry_run, files } => import_files(context, &files, dry_run),
    }
}

fn list(rules: &[(UserRule, Origin)], as_json: bool) {
    if as_json {
        return out::json(Value::from_iter(rules.iter().map(|(rule, origin)| {
            let mut listed = json!({
                "id": rule.id(),
                "tier": rule.tier().name(),
                "rule": rule.text(),
                "reason": rule.reason,
                "observe": rule.observe,
                "source": if *origin == Origin::User { "user" } else { "project" },
                "active": origin.in_force(),
            });
            if rule.agent_only {
                listed["agent_only"] = true.into();
            }
            listed
        })));
    }
    if rules.is_empty() {
        say("you have no rules of your own; `zapbox floor` lists the built-in ones");
    }
    for (rule, origin) in rules {
        let source = match origin {
            Origin::User => "",
            Origin::Waiting => "  (project, waits for `zapbox trust`)",
            _ => "  (project)",
        };
        out::line(format_args!("{}{source}", line(rule)));
    }
}

fn import_files(context: &Context, files: &[PathBuf], dry_run: bool) -> Result<(), Error> {
    out::carry_on();
    let project = current_project(context).ok();
    let reports = import(context, project.as_deref(), files, dry_run)?;
    reports.iter().for_each(|report| describe(report, dry_run));
    let new = reports.iter().flat_map(|report| &report.new);
    let allows = new.filter(|rule| rule.tier() == UserTier::Allow);
    idle_rules::among(allows, context).iter().for_each(say);
    if reports.is_empty() {
        say("found no file of another tool; name one: zapbox rule import FILE");
    } else if dry_run {
        say("this was a dry run; nothing was changed");
    } else {
        in_force(context)?;
    }
    match reports.iter().filter(|it| it.failure.is_some()).count() {
        0 => Ok(()),
        failed => Err(format!("could not read {failed} of {} files", reports.len()).into()),
    }
}

fn describe(report: &Report, dry_run: bool) {
    let source = shown(&report.source);
    if let Some(failure) = &report.failure {
        return say(format!("cannot read {source}: {failure}"));
    }
    out::line(format_args!(
        "{source}: {} {} to {}, {} there already, {} not carried over",
        report.new.len(),
        if dry_run { "to add" } else { "added" },
        report.target,
        report.already_there,
        report.left.len(),
    ));
    for rule in &report.new {
        out::line(format_args!("  + {}", line(rule)));
    }
    for rule in &report.wider {
        out::line(format_args!(
            "  = {}: yours binds every program; `zapbox rule add --agent-only` narrows it",
            shown(rule.id())
        ));
    }
    for (written, why) in &report.left {
        out::line(format_args!("  ! {written}: {why}"));
    }
}

fn line(rule: &UserRule) -> String {
    let mut line = format!("{:5}  {}", rule.tier().name(), shown(rule.text()));
    if rule.observe {
        line += "  (observe)";
    }
    if rule.agent_only {
        line += "  (agent only)";
    }
    if let Some(reason) = &rule.reason {
        line += &format!("  # {}", shown(reason));
    }
    line
}
