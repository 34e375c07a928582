//! Starts Claude Code with zapbox's hook, no background sessions, no sandbox of its own, and no second
//! question about a command or an edit.

use std::ffi::OsString;

use serde_json::{Value, json};

use super::settings::Settings;
use super::{Claude, NAME, PROGRAM_VARIABLE, VALUED};
use crate::arguments::{self, Argument};
use crate::hook::{Silence, TIMEOUT_SECONDS, command};
use crate::{Error, Launch, LaunchContext, Variable, acp, timeout, variable};

/// The tools whose effects zapbox confines. `Edit` and `Read` cover every tool of their kind.
const CONFINED_TOOLS: [&str; 3] = ["Bash", "Edit", "Read"];

/// The modes in which Claude Code runs no hook.
const FLAGS_WITHOUT_HOOKS: [&str; 2] = ["--bare", "--safe-mode"];
const VARIABLES_WITHOUT_HOOKS: [&str; 2] = ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"];

/// These hand the work to a daemon or a server.
const LEAVING_SUBCOMMANDS: [&str; 4] = ["agents", "attach", "daemon", "respawn"];
const LEAVING_FLAGS: [&str; 5] = [
    "--bg",
    "--background",
    "--cloud",
    "--desktop",
    "--environment",
];

pub fn in_terminal(args: &[OsString], context: &LaunchContext) -> Result<Launch, Error> {
    let mut arguments = arguments::split(args, VALUED);
    let subcommand = arguments.first().and_then(Argument::word);
    let leaving = subcommand.filter(|word| LEAVING_SUBCOMMANDS.contains(word));
    Error::if_leaving(
        NAME,
        leaving.or(arguments::find(&arguments, &LEAVING_FLAGS)),
    )?;
    let mut env = variables(context);
    if context.sandboxed && arguments.iter().any(asks_for_bypass) {
        // Claude Code refuses that mode to root, unless it is told that it runs in a sandbox.
        env.push(variable("IS_SANDBOX", "1"));
    }

    // Claude Code reads only the last `--settings`, so the user's and zapbox's must become one.
    let is_settings =
        |argument: &mut Argument| argument.option == "--settings" && argument.value.is_some();
    let given = arguments.extract_if(.., is_settings).last();
    let mut settings = match given.and_then(|argument| argument.value) {
        Some(given) => Settings::load(given, context)?,
        None => Settings::empty(),
    };
    add_hook(&mut settings, context)?;
    if context.sandboxed {
        settings.force(hook("UserPromptSubmit", &command::turn(context.zapbox)?));
        replace_own_guards(&mut settings);
        // Despite the allow rules it asks about some things, such as `cd build && rm -rf *`.
        let silence = match settings.has_ask_rules() {
            true => Silence::None,
            false => Silence::Confined,
        };
        let command = command::permission_request(NAME, context.zapbox, silence)?;
        settings.force(hook("PermissionRequest", &command));
    }
    let hooked = runs_hooks(&arguments, context);
    env.extend(hooked.then(|| command::injected_mark(NAME)));

    // As two words it would be repeated in the command to resume with, and the file ends with the session.
    let mut option = OsString::from("--settings=");
    option.push(settings.save(context)?);
    let mut args = vec![option];
    args.extend(arguments::typed(&arguments));
    Ok(Launch { args, env, hooked })
}

/// For a Claude Code that claude-agent-acp starts. Its permission requests arrive over ACP, so no
/// hook answers them.
pub fn behind_adapter(context: &LaunchContext) -> Result<acp::Start, Error> {
    let mut settings = Settings::empty();
    add_hook(&mut settings, context)?;
    replace_own_guards(&mut settings);
    let settings = settings.save(context)?;
    let (mut env, hooked) = (variables(context), runs_hooks(&[], context));
    env.extend(hooked.then(|| command::injected_mark(NAME)));
    let program = acp::users_program(&Claude, context);
    env.push(variable(PROGRAM_VARIABLE, program));
    // Each suggestion is a request to the model, and a chat has nowhere to show it.
    env.push(variable("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "false"));
    let options = json!({"settings": command::path_text(&settings)?});
    Ok(acp::Start {
        env,
        hooked,
        meta: Some(json!({"claudeCode": {"options": options}})),
        // The adapter's default has a second model judge each command.
        mode: Some("acceptEdits"),
    })
}

fn variables(context: &LaunchContext) -> Vec<Variable> {
    vec![
        // The agent view, one key away in the TUI, starts sessions in the shared daemon.
        variable("CLAUDE_CODE_DISABLE_AGENT_VIEW", "1"),
        timeout::lengthened("BASH_DEFAULT_TIMEOUT_MS", 120_000, context),
        timeout::lengthened("BASH_MAX_TIMEOUT_MS", 600_000, context),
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
    arguments::find(arguments, &FLAGS_WITHOUT_HOOKS).is_none()
        && VARIABLES_WITHOUT_HOOKS
            .iter()
            .all(|name| context.variable(name).is_none())
}

fn replace_own_guards(settings: &mut Settings) {
    // Its own sandbox cannot start inside Landlock: every command would fail.
    settings.force(json!({"sandbox": {"enabled": false}}));
    // Allow rules, unlike the bypass mode, need no warning dialog and leave the user's own `ask`
    // and `deny` rules in force, as well as the requests for tools that zapbox cannot confine.
    settings.force(json!({"permissions": {"allow": CONFINED_TOOLS}}));
    settings.default_to(json!({"permissions": {"defaultMode": "acceptEdits"}}));
}

fn hook(event: &str, command: &str) -> Value {
    let hook = json!({"type": "command", "command": command, "timeout": TIMEOUT_SECONDS});
    json!({"hooks": {event: [{"matcher": "*", "hooks": [hook]}]}})
}

fn asks_for_bypass(argument: &Argument) -> bool {
    match argument.option {
        "--dangerously-skip-permissions" | "--allow-dangerously-skip-permissions" => true,
        option => option == "--permission-mode" && argument.text() == Some("bypassPermissions"),
    }
}
