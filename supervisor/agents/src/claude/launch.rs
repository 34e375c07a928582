//! Starts Claude Code with zapbox's hook, no background sessions, no sandbox of its own, and no second
//! question about a command or an edit.

use std::ffi::OsString;

use serde_json::{Value, json};

use super::settings::Settings;
use super::{Claude, NAME, PROGRAM_VARIABLE, VALUED};
use crate::arguments::{self, Argument};
use crate::hook::{Silence, TIMEOUT_SECONDS, command};
use crate::timeout::Timeout;
use crate::{Error, Launch, LaunchContext, acp};

const DEFAULT_TIMEOUT: Timeout = Timeout {
    variable: "BASH_DEFAULT_TIMEOUT_MS",
    default_ms: 120_000,
};
const MAX_TIMEOUT: Timeout = Timeout {
    variable: "BASH_MAX_TIMEOUT_MS",
    default_ms: 600_000,
};

/// The tools whose effects zapbox confines. `Edit` and `Read` cover every tool of their kind.
const CONFINED_TOOLS: [&str; 3] = ["Bash", "Edit", "Read"];

/// The modes in which Claude Code runs no hook: a flag, and the variable that does the same.
const WITHOUT_HOOKS: [(&str, &str); 2] = [
    ("--bare", "CLAUDE_CODE_SIMPLE"),
    ("--safe-mode", "CLAUDE_CODE_SAFE_MODE"),
];

pub fn in_terminal(args: &[OsString], context: &LaunchContext) -> Result<Launch, Error> {
    let mut arguments = arguments::split(args, VALUED);
    stay_in_session(&arguments)?;
    let mut env = variables(context);
    if context.sandboxed && arguments.iter().any(asks_for_bypass) {
        // Claude Code refuses that mode to root, unless it is told that it runs in a sandbox.
        env.push(("IS_SANDBOX".into(), "1".into()));
    }

    // Claude Code reads only the last `--settings`, so the user's and zapbox's must become one.
    let is_settings =
        |argument: &mut Argument| argument.option == "--settings" && argument.value.is_some();
    let given = arguments.extract_if(.., is_settings).last();
    let mut settings = match given.and_then(|argument| argument.value) {
        Some(given) => Settings::load(given, context)?,
        None => Settings::default(),
    };
    add_hook(&mut settings, context)?;
    if context.sandboxed {
        settings.force(hook("UserPromptSubmit", &command::turn(context.zapbox)?));
        replace_own_guards(&mut settings);
        answer_permission_requests(&mut settings, context)?;
    }
    let hooked = runs_hooks(&arguments, context);
    env.extend(hooked.then(|| command::injected_mark(NAME)));

    let mut args = vec!["--settings".into(), settings.save(context)?.into()];
    args.extend(arguments::typed(&arguments));
    Ok(Launch { args, env, hooked })
}

/// For a Claude Code that claude-agent-acp starts. Its permission requests arrive over ACP, so no
/// hook answers them.
pub fn behind_adapter(context: &LaunchContext) -> Result<acp::Start, Error> {
    let mut settings = Settings::default();
    add_hook(&mut settings, context)?;
    replace_own_guards(&mut settings);
    let settings = settings.save(context)?;
    let (mut env, hooked) = (variables(context), runs_hooks(&[], context));
    env.extend(hooked.then(|| command::injected_mark(NAME)));
    env.push((
        PROGRAM_VARIABLE.into(),
        acp::users_program(&Claude, context).into(),
    ));
    // Each suggestion is a request to the model, and a chat has nowhere to show it.
    env.push((
        "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION".into(),
        "false".into(),
    ));
    Ok(acp::Start {
        env,
        hooked,
        meta: Some(
            json!({"claudeCode": {"options": {"settings": command::path_text(&settings)?}}}),
        ),
        // The adapter's default has a second model judge each command.
        mode: Some("acceptEdits"),
    })
}

fn variables(context: &LaunchContext) -> Vec<(OsString, OsString)> {
    vec![
        // The agent view, one key away in the TUI, starts sessions in the shared daemon.
        ("CLAUDE_CODE_DISABLE_AGENT_VIEW".into(), "1".into()),
        DEFAULT_TIMEOUT.lengthened(context),
        MAX_TIMEOUT.lengthened(context),
    ]
}

fn add_hook(settings: &mut Settings, context: &LaunchContext) -> Result<(), Error> {
    // A project's `disableAllHooks` would otherwise drop the hook without a word.
    settings.force(json!({"disableAllHooks": false}));
    let command = command::injected(NAME, context.zapbox)?;
    settings.force(hook("PreToolUse", &command));
    Ok(())
}

fn runs_hooks(arguments: &[Argument], context: &LaunchContext) -> bool {
    !WITHOUT_HOOKS.iter().any(|(flag, variable)| {
        arguments.iter().any(|argument| argument.option == *flag)
            || context.variable(variable).is_some()
    })
}

fn replace_own_guards(settings: &mut Settings) {
    // Its own sandbox cannot start inside Landlock: every command would fail.
    settings.force(json!({"sandbox": {"enabled": false}}));
    // Allow rules, unlike the bypass mode, need no warning dialog and leave the user's own `ask`
    // and `deny` rules in force, as well as the requests for tools that zapbox cannot confine.
    settings.force(json!({"permissions": {"allow": CONFINED_TOOLS}}));
    settings.default_to(json!({"permissions": {"defaultMode": "acceptEdits"}}));
}

/// Despite the allow rules it asks about some things, such as `cd build && rm -rf *`.
fn answer_permission_requests(
    settings: &mut Settings,
    context: &LaunchContext,
) -> Result<(), Error> {
    let silence = if settings.has_ask_rules() {
        Silence::None
    } else {
        Silence::Confined
    };
    let command = command::permission_request(NAME, context.zapbox, silence)?;
    settings.force(hook("PermissionRequest", &command));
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
            agent: NAME,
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
