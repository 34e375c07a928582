//! Codex: zapbox's hook, no shared daemon, no sandbox of its own, and no second question about a
//! command.

pub mod config;
pub mod hooks;
#[cfg(test)]
mod tests;

use std::ffi::OsString;

use crate::arguments::{self, Argument};
use crate::hook::{Agent, Silence, turn_command};
use crate::{Error, Launch, Setting};
use config::Config;
use hooks::{Hooks, PERMISSION_REQUEST, PRE_TOOL_USE, USER_PROMPT_SUBMIT};

/// The options whose value must not be mistaken for a subcommand, and those read here.
#[rustfmt::skip]
pub const VALUED: &[&str] = &[
    "-a", "--ask-for-approval", "-c", "--config", "-C", "--cd", "-i", "--image", "-m", "--model",
    "-p", "--profile", "-s", "--sandbox", "--add-dir", "--disable", "--enable", "--env",
    "--local-provider", "--remote", "--remote-auth-token-env",
];

/// Subcommands that start no model, and so need nothing added.
#[rustfmt::skip]
const HOUSEKEEPING: &[&str] = &[
    "archive", "completion", "debug", "delete", "doctor", "features", "help", "login", "logout",
    "mcp", "migrate-nfs-db", "migrate-rollouts", "plugin", "sandbox", "unarchive", "update",
];

/// Codex's own sandbox cannot start inside Landlock: every command would fail.
const NO_SANDBOX: &str = "danger-full-access";

/// A permission profile that restricts nothing, and so starts no sandbox, and the adapter's mode for it.
const OPEN_PROFILE: &str =
    r#"permissions.zapbox={filesystem={":root"="write"},network={enabled=true}}"#;
pub const ADAPTER_MODE: &str = "permission-profile:zapbox";

/// The options for a Codex that codex-acp starts.
///
/// The adapter sets the sandbox and the approval policy anew in each turn. Its one built-in mode
/// with no sandbox may never ask, and Codex then refuses `rm -f`. A profile's mode keeps our policy.
pub fn behind_adapter(setting: &Setting) -> Result<Vec<OsString>, Error> {
    let profile = [
        OPEN_PROFILE,
        "default_permissions=\"zapbox\"",
        "approvals_reviewer=\"user\"",
    ];
    let overrides = overrides(&[], Hooks::default(), Silence::Confined, setting)?;
    let options = as_options(profile.map(String::from).into_iter().chain(overrides));
    Ok(["--no-daemon".into()].into_iter().chain(options).collect())
}

pub fn launch(args: &[OsString], setting: &Setting) -> Result<Launch, Error> {
    let mut arguments = arguments::split(args, VALUED);
    let words: Vec<_> = arguments.iter().filter_map(Argument::word).collect();
    let housekeeping = words
        .first()
        .is_some_and(|word| HOUSEKEEPING.contains(word));
    if !housekeeping {
        stay_in_session(&arguments, &words)?;
    }

    // With the daemon, commands would run in whichever process started it. The flag may not repeat.
    arguments.retain(|argument| argument.option != "--no-daemon");
    let mut args = vec!["--no-daemon".into()];
    if housekeeping {
        args.extend(
            arguments
                .iter()
                .flat_map(|argument| argument.typed)
                .cloned(),
        );
    } else {
        args.extend(merge(&arguments, setting)?);
    }
    Ok(Launch::new(
        args,
        Vec::new(),
        (!housekeeping).then_some(Agent::Codex),
    ))
}

fn stay_in_session(arguments: &[Argument], words: &[&str]) -> Result<(), Error> {
    let mut options = arguments.iter().map(|argument| argument.option);
    let leaving = match words {
        [word @ ("agents" | "queue" | "remote-control"), ..]
        | ["app-server", word @ ("daemon" | "proxy"), ..] => Some(*word),
        _ => options.find(|option| matches!(*option, "--remote" | "--cloud")),
    };
    leaving.map_or(Ok(()), |word| {
        Err(Error::LeavesSession {
            agent: "codex",
            word: word.into(),
        })
    })
}

/// Puts every `-c` before the subcommand, the user's first: of two values for a key the last wins.
fn merge(arguments: &[Argument], setting: &Setting) -> Result<Vec<OsString>, Error> {
    let sandboxed = setting.sandboxed;
    let (mut merged, mut rest) = (Vec::new(), Vec::new());
    let mut hooks = Hooks::default();
    let mut silence = Silence::Confined;
    for argument in arguments {
        match (argument.option, argument.text()) {
            ("-c" | "--config", Some(text)) => {
                read_override(text, &mut hooks, sandboxed)?;
                merged.extend_from_slice(argument.typed);
            }
            ("--disable", Some("hooks" | "codex_hooks")) => return Err(Error::CodexWithoutHooks),
            _ if !sandboxed => rest.extend_from_slice(argument.typed),
            ("-s" | "--sandbox", Some("read-only")) => return Err(Error::ReadOnlyCodex),
            // zapbox's boundary and gate stand in for these. Any other value is Codex's to reject.
            ("-s" | "--sandbox", Some("workspace-write" | NO_SANDBOX))
            | ("-a" | "--ask-for-approval", Some("on-request" | "never"))
            | ("--approve-for-me" | "--full-auto", None) => {}
            ("--dangerously-bypass-approvals-and-sandbox" | "--yolo", None) => {
                silence = Silence::All
            }
            _ => rest.extend_from_slice(argument.typed),
        }
    }

    if sandboxed {
        hooks.add(&USER_PROMPT_SUBMIT, &turn_command(setting.zapbox)?)?;
        // Unlike the key, the flag also outranks a permission profile and a resumed thread.
        merged.extend(["--sandbox".into(), NO_SANDBOX.into()]);
        merged.extend(as_options([format!("sandbox_mode=\"{NO_SANDBOX}\"")]));
    }
    merged.extend(as_options(overrides(arguments, hooks, silence, setting)?));
    merged.append(&mut rest);
    Ok(merged)
}

fn as_options(overrides: impl IntoIterator<Item = String>) -> impl Iterator<Item = OsString> {
    overrides
        .into_iter()
        .flat_map(|text| ["-c".into(), text.into()])
}

/// The settings that every Codex in a session gets. `hooks` holds the user's.
fn overrides(
    arguments: &[Argument],
    mut hooks: Hooks,
    silence: Silence,
    setting: &Setting,
) -> Result<Vec<String>, Error> {
    // A login shell's profile would take the shims off PATH.
    let mut overrides = vec!["allow_login_shell=false".to_owned()];
    hooks.add(
        &PRE_TOOL_USE,
        &Agent::Codex.injected_command(setting.zapbox)?,
    )?;
    if setting.sandboxed {
        // When it may never ask, Codex itself refuses `rm -f`, whatever the owner would answer.
        // So it may ask, and a hook says yes, which leaves the decision to the gate.
        hooks.add(
            &PERMISSION_REQUEST,
            &Agent::Codex.request_command(setting.zapbox, silence)?,
        )?;
        overrides.push("approval_policy=\"on-request\"".to_owned());
    }
    overrides.extend(Config::load(arguments, setting).proxy_overrides(setting));
    overrides.extend(["features.hooks=true".to_owned(), hooks.into_override()]);
    Ok(overrides)
}

/// Looks at one of the user's `-c key=value`, for what zapbox's own would otherwise overrule.
fn read_override(text: &str, hooks: &mut Hooks, sandboxed: bool) -> Result<(), Error> {
    let Some((key, value)) = text.split_once('=') else {
        return Ok(());
    };
    let (key, value) = (key.trim(), value.trim());
    if sandboxed && key == "sandbox_mode" && value.trim_matches(['"', '\'']) == "read-only" {
        return Err(Error::ReadOnlyCodex);
    }
    hooks.keep(key, value)
}
