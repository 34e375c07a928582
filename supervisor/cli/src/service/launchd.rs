//! The launchd agent.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use nix::unistd::getuid;

use super::MARK;
use super::definition::Definition;
use super::manager::Manager;
use crate::Error;
use crate::out::say;

const LABEL: &str = "zapbox.serve";

pub fn file(home: &Path) -> PathBuf {
    home.join(format!("Library/LaunchAgents/{LABEL}.plist"))
}

pub fn render(definition: &Definition) -> String {
    let (program, log) = (escaped(&definition.program), escaped(&definition.log));
    let variables: String = (definition.variables.iter())
        .map(|(name, value)| format!("    <key>{name}</key><string>{}</string>\n", escaped(value)))
        .collect();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {MARK} -->
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array><string>{program}</string><string>serve</string></array>
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <!-- The chat's sessions are its children, and a restart must leave them running. -->
  <key>AbandonProcessGroup</key><true/>
  <key>StandardErrorPath</key><string>{log}</string>
</dict>
</plist>
"#
    )
}

fn escaped(text: &str) -> String {
    (text.replace('&', "&amp;").replace('<', "&lt;")).replace('>', "&gt;")
}

fn domain() -> String {
    format!("gui/{}", getuid())
}

pub fn start(launchctl: &Manager, file: &Path) -> Result<(), Error> {
    // launchd keeps the definition that it loaded, and takes a moment to let go of it.
    if stop(launchctl).is_ok() {
        thread::sleep(Duration::from_secs(1));
    }
    launchctl.call(&[OsStr::new("bootstrap"), domain().as_ref(), file.as_ref()])?;
    say("the service is started, and runs while you are logged in at this Mac's screen");
    Ok(())
}

pub fn stop(launchctl: &Manager) -> Result<(), Error> {
    launchctl.call(&["bootout", &format!("{}/{LABEL}", domain())])
}
