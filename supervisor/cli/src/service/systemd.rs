//! The systemd user unit.

use std::path::PathBuf;

use zapbox_base::Context;

use super::MARK;
use super::definition::Definition;
use super::manager::Manager;
use crate::Error;
use crate::out::say;

const UNIT: &str = "zapbox.service";

const LINGERING: &str = "systemd stops your services, and the chat's sessions with them, when you \
    log out. To keep them running and start at boot, turn on lingering: `loginctl enable-linger`";

const NO_BUS: &str = "If systemd has no user manager for you, as after `su` or `sudo`, log in \
    directly, or run `loginctl enable-linger` and set XDG_RUNTIME_DIR=/run/user/$(id -u); then run \
    this again. In a container, run `zapbox serve` itself";

pub fn file(context: &Context) -> PathBuf {
    let base = context.env.absolute_path("XDG_CONFIG_HOME");
    (base.unwrap_or_else(|| context.folders.home.join(".config")))
        .join("systemd/user")
        .join(UNIT)
}

pub fn render(definition: &Definition) -> String {
    let command = command(&definition.program);
    let mut variables: String = (definition.variables.iter())
        .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
        .collect();
    if !definition.unset.is_empty() {
        variables += &format!("UnsetEnvironment={}\n", definition.unset.join(" "));
    }
    format!(
        "\
# {MARK}
# Keep your own settings in a drop-in: systemctl --user edit zapbox
[Unit]
Description=zapbox: probes and agents in your chat

[Service]
ExecStart={command}
{variables}Restart=on-failure
RestartSec=5
# The chat's sessions are its children, and a restart must leave them running.
KillMode=process

[Install]
WantedBy=default.target
"
    )
}

/// systemd refuses some characters in a program's name however they are quoted, so an unusual
/// name travels as an argument.
fn command(program: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-+".contains(c);
    if program.chars().all(is_plain) {
        return format!("{program} serve");
    }
    let argument = quoted(program).replace('$', "$$");
    format!(r#"/bin/sh -c 'exec "$$0" serve' {argument}"#)
}

/// One word, with no specifier in it.
fn quoted(text: &str) -> String {
    let text = text.replace('\\', r"\\").replace('"', "\\\"");
    format!("\"{}\"", text.replace('%', "%%"))
}

pub fn start(systemctl: &Manager) -> Result<(), Error> {
    reload(systemctl).map_err(|error| format!("{error}\n{NO_BUS}"))?;
    systemctl.call(&["--user", "enable", UNIT])?;
    // Which also starts it, and makes a running one take up the new file.
    systemctl.call(&["--user", "restart", UNIT])?;
    say("the service is started; `journalctl --user -u zapbox` shows its log");
    say(LINGERING);
    Ok(())
}

pub fn stop(systemctl: &Manager) -> Result<(), Error> {
    systemctl.call(&["--user", "disable", "--now", UNIT])
}

pub fn reload(systemctl: &Manager) -> Result<(), Error> {
    systemctl.call(&["--user", "daemon-reload"])
}
