//! Claude Code: zapbox's hook, no background sessions, no sandbox of its own, and no second
//! question about a command or an edit.

mod settings;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::arguments::{self, Argument};
use crate::hook::{Agent, Silence, TIMEOUT_SECONDS, turn_command};
use crate::{Error, Launch, Setting, timeout};
use settings::Settings;

/// The options read here, and those whose value is free text that may look like an option.
#[rustfmt::skip]
pub const VALUED: &[&str] = &[
    "--settings", "--permission-mode", "--append-system-prompt", "--system-prompt", "-n", "--name",
    "--mcp-config",
];

/// The tools whose effects zapbox confines. `Edit` and `Read` cover every tool of their kind.
const CONFINED_TOOLS: [&str; 3] = ["Bash", "Edit", "Read"];

/// The modes in which Claude Code runs no hook: a flag, and the variable that does the same.
const WITHOUT_HOOKS: [(&str, &str); 2] = [
    ("--bare", "CLAUDE_CODE_SIMPLE"),
    ("--safe-mode", "CLAUDE_CODE_SAFE_MODE"),
];

pub fn launch(args: &[OsString], setting: &Setting) -> Result<Launch, Error> {
    let mut arguments = arguments::split(args, VALUED);
    stay_in_session(&arguments)?;
    let mut env = variables(setting);
    if setting.sandboxed && arguments.iter().any(asks_for_bypass) {
        // Claude Code refuses that mode to root, unless it is told that it runs in a sandbox.
        env.push(("IS_SANDBOX".into(), "1".into()));
    }

    // Claude Code reads only the last `--settings`, so the user's and zapbox's must become one.
    let is_settings =
        |argument: &mut Argument| argument.option == "--settings" && argument.value.is_some();
    let given = arguments.extract_if(.., is_settings).last();
    let mut settings = match given.and_then(|argument| argument.value) {
        Some(given) => Settings::load(given, setting)?,
        None => Settings::default(),
    };
    add_hook(&mut settings, setting)?;
    if setting.sandboxed {
        settings.insist(hook("UserPromptSubmit", &turn_command(setting.zapbox)?));
        stand_in_for_its_guards(&mut settings);
        answer_its_requests(&mut settings, setting)?;
    }
    let hooked = hooked(&arguments, setting);

    let mut args = vec!["--settings".into(), settings.save(setting.runtime)?.into()];
    args.extend(
        arguments
            .iter()
            .flat_map(|argument| argument.typed)
            .cloned(),
    );
    Ok(Launch::new(args, env, hooked))
}

/// The settings file and the variables for a Claude Code that claude-agent-acp starts. Its
/// permission requests arrive over ACP, so no hook answers them.
pub fn behind_adapter(setting: &Setting) -> Result<(PathBuf, Launch), Error> {
    let mut settings = Settings::default();
    add_hook(&mut settings, setting)?;
    stand_in_for_its_guards(&mut settings);
    let launch = Launch::new(Vec::new(), variables(setting), hooked(&[], setting));
    Ok((settings.save(setting.runtime)?, launch))
}

fn variables(setting: &Setting) -> Vec<(OsString, OsString)> {
    vec![
        // The agent view, one key away in the TUI, starts sessions in the shared daemon.
        ("CLAUDE_CODE_DISABLE_AGENT_VIEW".into(), "1".into()),
        timeout::CLAUDE_DEFAULT.lengthened(setting),
        timeout::CLAUDE_MAX.lengthened(setting),
    ]
}

fn add_hook(settings: &mut Settings, setting: &Setting) -> Result<(), Error> {
    // A project's `disableAllHooks` would otherwise drop the hook without a word.
    settings.insist(json!({"disableAllHooks": false}));
    let command = Agent::Claude.injected_command(setting.zapbox)?;
    settings.insist(hook("PreToolUse", &command));
    Ok(())
}

fn hooked(arguments: &[Argument], setting: &Setting) -> Option<Agent> {
    let runs_no_hook = WITHOUT_HOOKS.iter().any(|(flag, variable)| {
        arguments.iter().any(|argument| argument.option == *flag)
            || setting.variable(variable).is_some()
    });
    (!runs_no_hook).then_some(Agent::Claude)
}

fn stand_in_for_its_guards(settings: &mut Settings) {
    // Its own sandbox cannot start inside Landlock: every command would fail.
    settings.insist(json!({"sandbox": {"enabled": false}}));
    // Allow rules, unlike the bypass mode, need no warning dialog and leave the user's own `ask`
    // and `deny` rules in force, as well as the requests for tools that zapbox cannot confine.
    settings.insist(json!({"permissions": {"allow": CONFINED_TOOLS}}));
    settings.suggest(json!({"permissions": {"defaultMode": "acceptEdits"}}));
}

/// Despite the allow rules it asks about some things, such as `cd build && rm -rf *`.
fn answer_its_requests(settings: &mut Settings, setting: &Setting) -> Result<(), Error> {
    let silence = if settings.has_ask_rules() {
        Silence::None
    } else {
        Silence::Confined
    };
    let command = Agent::Claude.request_command(setting.zapbox, silence)?;
    settings.insist(hook("PermissionRequest", &command));
    Ok(())
}

fn hook(event: &str, command: &str) -> Value {
    let hook = json!({"type": "command", "command": command, "timeout": TIMEOUT_SECONDS});
    json!({"hooks": {event: [{"matcher": "*", "hooks": [hook]}]}})
}

fn stay_in_session(arguments: &[Argument]) -> Result<(), Error> {
    let subcommand = arguments.first().and_then(Argument::word);
    let mut options = arguments.iter().map(|argument| argument.option);
    let leaving = subcommand
        .filter(|word| matches!(*word, "agents" | "attach" | "daemon" | "respawn"))
        .or_else(|| {
            options.find(|option| {
                matches!(
                    *option,
                    "--bg" | "--background" | "--cloud" | "--desktop" | "--environment"
                )
            })
        });
    leaving.map_or(Ok(()), |word| {
        Err(Error::LeavesSession {
            agent: "claude",
            word: word.into(),
        })
    })
}

fn asks_for_bypass(argument: &Argument) -> bool {
    matches!(
        (argument.option, argument.text()),
        (
            "--dangerously-skip-permissions" | "--allow-dangerously-skip-permissions",
            _
        ) | ("--permission-mode", Some("bypassPermissions"))
    )
}
