//! Claude Code: no background sessions, no sandbox of its own, and no second question about a
//! command or an edit.

mod settings;
#[cfg(test)]
mod tests;

use std::ffi::OsString;

use serde_json::json;

use crate::arguments::{self, Argument};
use crate::{Error, Launch, Setting, hook, timeout};
use settings::Settings;

/// The options read here, and those whose value is free text that may look like an option.
#[rustfmt::skip]
const VALUED: &[&str] = &[
    "--settings", "--permission-mode", "--append-system-prompt", "--system-prompt", "-n", "--name",
];

/// The tools whose effects zapbox confines. `Edit` and `Read` cover every tool of their kind.
const CONFINED_TOOLS: [&str; 3] = ["Bash", "Edit", "Read"];

/// The same tools as a hook's matcher, which needs each by name.
const CONFINED_MATCHER: &str = "^(Bash|Edit|Write|NotebookEdit|Read|Glob|Grep)$";

/// Finds plan mode in a permission request, or `ask` rules in the user's settings. A request does
/// not say which rule caused it, so one such rule is enough to leave every request to the user.
const USER_WANTS_ASKING: &str = concat!(
    r#"grep -qs -e '"permission_mode":"plan"' -e '"ask"' - "#,
    r#""${CLAUDE_CONFIG_DIR:-$HOME/.claude}"/settings*.json "#,
    r#""$CLAUDE_PROJECT_DIR"/.claude/settings*.json "#,
    "/etc/claude-code/managed-settings.json /etc/claude-code/managed-settings.d/*",
);

pub fn launch(args: &[OsString], setting: &Setting) -> Result<Launch, Error> {
    let mut arguments = arguments::split(args, VALUED);
    stay_in_session(&arguments)?;
    let mut env = vec![
        // The agent view, one key away in the TUI, starts sessions in the shared daemon.
        ("CLAUDE_CODE_DISABLE_AGENT_VIEW".into(), "1".into()),
        timeout::CLAUDE_DEFAULT.lengthened(setting),
        timeout::CLAUDE_MAX.lengthened(setting),
    ];
    if !setting.sandboxed {
        return Ok(Launch {
            args: args.to_vec(),
            env,
        });
    }
    if arguments.iter().any(asks_for_bypass) {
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
    // Its own sandbox cannot start inside Landlock: every command would fail.
    settings.insist(json!({"sandbox": {"enabled": false}}));
    // Allow rules, unlike the bypass mode, need no warning dialog and leave the user's own `ask`
    // and `deny` rules in force, as well as the prompts for tools that zapbox cannot confine.
    settings.insist(json!({"permissions": {"allow": CONFINED_TOOLS}}));
    settings.suggest(json!({"permissions": {"defaultMode": "acceptEdits"}}));
    if !settings.has_ask_rules() {
        // Despite those rules it asks about some things, such as `cd build && rm -rf *`.
        let grant = json!({"type": "command", "command": hook::grant_unless(USER_WANTS_ASKING)});
        let group = json!({"matcher": CONFINED_MATCHER, "hooks": [grant]});
        settings.insist(json!({"hooks": {"PermissionRequest": [group]}}));
    }

    let mut args = vec!["--settings".into(), settings.save(setting.runtime)?.into()];
    args.extend(
        arguments
            .iter()
            .flat_map(|argument| argument.typed)
            .cloned(),
    );
    Ok(Launch { args, env })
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
