//! Starts Codex with zapbox's hook, no shared daemon, no sandbox of its own, and no second question about a
//! command.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::config::Config;
use super::hooks::{Hooks, PERMISSION_REQUEST, PRE_TOOL_USE, USER_PROMPT_SUBMIT};
use super::{Codex, NAME, PROGRAM_VARIABLE, VALUED};
use crate::arguments::{self, Argument};
use crate::hook::Silence;
use crate::hook::command::{self, path_text, quoted};
use crate::keyring::COPY_VARIABLE;
use crate::{Error, Launch, LaunchContext, acp, variable};

const READ_ONLY: &str = "Codex's read-only mode relies on its own sandbox, which cannot start \
    inside zapbox's; drop the option, or use `zapbox run --no-sandbox codex`";
const WITHOUT_HOOKS: &str = "zapbox needs its hook in Codex; run codex without `--disable hooks`";
const IN_KEYRING: &str = "Codex keeps its login in the keyring, which a session cannot change; \
    run this command outside zapbox";

/// Subcommands that start no model, and so need nothing added.
#[rustfmt::skip]
const HOUSEKEEPING: &[&str] = &[
    "archive", "completion", "debug", "delete", "doctor", "features", "help", "login", "logout",
    "mcp", "migrate-nfs-db", "migrate-rollouts", "plugin", "sandbox", "unarchive", "update",
];

/// Codex's own sandbox cannot start inside Landlock: every command would fail.
const NO_SANDBOX: &str = "danger-full-access";

/// A permission profile that restricts nothing, and so starts no sandbox, and the adapter's mode for it.
const OPEN_PROFILE: [&str; 3] = [
    r#"permissions.zapbox={filesystem={":root"="write"},network={enabled=true}}"#,
    r#"default_permissions="zapbox""#,
    r#"approvals_reviewer="user""#,
];
const ADAPTER_MODE: &str = "permission-profile:zapbox";

/// For a Codex that codex-acp starts.
///
/// The adapter sets the sandbox and the approval policy anew in each turn. Its one built-in mode
/// with no sandbox may never ask, and Codex then refuses `rm -f`. A profile's mode keeps our policy.
pub fn behind_adapter(context: &LaunchContext) -> Result<acp::Start, Error> {
    let overrides = overrides(&[], Hooks::default(), Silence::Confined, context)?;
    // The adapter takes no arguments for Codex, so they go into a script that it starts in its place.
    let program = quoted(path_text(&acp::users_program(&Codex, context))?);
    let mut script = format!("#!/bin/sh\nexec {program} --no-daemon");
    for text in OPEN_PROFILE.map(String::from).iter().chain(&overrides) {
        script += &format!(" -c {}", quoted(text));
    }
    let mut env = vec![
        variable("INITIAL_AGENT_MODE", ADAPTER_MODE),
        command::injected_mark(NAME),
    ];
    if context.has_token {
        // The adapter uses a key only when told to log in with it, and Codex would then save a copy.
        env.push(variable(
            "DEFAULT_AUTH_REQUEST",
            r#"{"methodId":"api-key"}"#,
        ));
        script += " -c cli_auth_credentials_store=ephemeral";
    }
    let script = context.save(NAME, &(script + " \"$@\"\n"))?;
    fs::set_permissions(&script, Permissions::from_mode(0o700)).map_err(Error::writing(&script))?;
    env.push(variable(PROGRAM_VARIABLE, script));
    Ok(acp::Start {
        env,
        hooked: true,
        meta: None,
        mode: Some(ADAPTER_MODE),
    })
}

pub fn in_terminal(args: &[OsString], context: &LaunchContext) -> Result<Launch, Error> {
    let mut arguments = arguments::split(args, VALUED);
    // With the daemon, commands would run in whichever process started it. The flag may not repeat.
    arguments.retain(|argument| argument.option != "--no-daemon");
    let mut args = vec!["--no-daemon".into()];
    let words: Vec<_> = arguments.iter().filter_map(Argument::word).collect();
    if let Some(store) = login_store(context) {
        if matches!(words[..], ["login" | "logout", ..]) && words.get(1) != Some(&"status") {
            return Err(Error::Launch(IN_KEYRING.into()));
        }
        // `merge` repeats it after the user's own.
        args.extend(["-c".into(), store.into()]);
    }
    if (words.first()).is_some_and(|word| HOUSEKEEPING.contains(word)) {
        args.extend(arguments::typed(&arguments));
        return Ok(Launch::unhooked(&args, Vec::new()));
    }
    let leaving = match words[..] {
        [word @ ("agents" | "queue" | "remote-control"), ..]
        | ["app-server", word @ ("daemon" | "proxy"), ..] => Some(word),
        _ => arguments::find(&arguments, &["--remote", "--cloud"]),
    };
    Error::if_leaving(NAME, leaving)?;
    args.extend(merge(&arguments, context)?);
    Ok(Launch {
        args,
        env: vec![command::injected_mark(NAME)],
        hooked: true,
    })
}

/// Puts every `-c` before the subcommand, the user's first: of two values for a key the last wins.
fn merge(arguments: &[Argument], context: &LaunchContext) -> Result<Vec<OsString>, Error> {
    let sandboxed = context.sandboxed;
    let (mut merged, mut rest) = (Vec::new(), Vec::new());
    let mut hooks = Hooks::default();
    let mut silence = Silence::Confined;
    for argument in arguments {
        match (argument.option, argument.text()) {
            ("-c" | "--config", Some(text)) => {
                read_override(text, &mut hooks, sandboxed)?;
                merged.extend_from_slice(argument.typed);
            }
            ("--disable", Some("hooks" | "codex_hooks")) => {
                return Err(Error::Launch(WITHOUT_HOOKS.into()));
            }
            _ if !sandboxed => rest.extend_from_slice(argument.typed),
            ("-s" | "--sandbox", Some("read-only")) => return Err(Error::Launch(READ_ONLY.into())),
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
        hooks.add(&USER_PROMPT_SUBMIT, &command::turn(context.zapbox)?)?;
        // Unlike the key, the flag also outranks a permission profile and a resumed thread.
        let key = format!("sandbox_mode=\"{NO_SANDBOX}\"");
        merged.extend(["--sandbox", NO_SANDBOX, "-c", &key].map(OsString::from));
    }
    for text in overrides(arguments, hooks, silence, context)? {
        merged.extend(["-c".into(), text.into()]);
    }
    merged.append(&mut rest);
    Ok(merged)
}

/// The settings that every Codex in a session gets. `hooks` holds the user's.
fn overrides(
    arguments: &[Argument],
    mut hooks: Hooks,
    silence: Silence,
    context: &LaunchContext,
) -> Result<Vec<String>, Error> {
    // A login shell's profile would take the shims off PATH.
    let mut overrides = vec!["allow_login_shell=false".to_owned()];
    hooks.add(&PRE_TOOL_USE, &command::injected(NAME, context.zapbox)?)?;
    if context.sandboxed {
        // When it may never ask, Codex itself refuses `rm -f`, whatever the owner would answer.
        // So it may ask, and a hook says yes, which leaves the decision to the gate.
        let command = command::permission_request(NAME, context.zapbox, silence)?;
        hooks.add(&PERMISSION_REQUEST, &command)?;
        overrides.push("approval_policy=\"on-request\"".to_owned());
    }
    overrides.extend(login_store(context).map(String::from));
    overrides.extend(Config::load(arguments, context).proxy_overrides(context));
    overrides.extend(["features.hooks=true".to_owned(), hooks.into_override()]);
    Ok(overrides)
}

/// The setting that has Codex read the placeholders of a login that is lent from the keyring.
fn login_store(context: &LaunchContext) -> Option<&'static str> {
    (context.variable(COPY_VARIABLE)).map(|_| "cli_auth_credentials_store=file")
}

/// Looks at one of the user's `-c key=value`, for what zapbox's own would otherwise overrule.
fn read_override(text: &str, hooks: &mut Hooks, sandboxed: bool) -> Result<(), Error> {
    let Some((key, value)) = text.split_once('=') else {
        return Ok(());
    };
    let (key, value) = (key.trim(), value.trim());
    if sandboxed && key == "sandbox_mode" && value.trim_matches(['"', '\'']) == "read-only" {
        return Err(Error::Launch(READ_ONLY.into()));
    }
    hooks.keep(key, value)
}
