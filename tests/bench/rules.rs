//! Judging command lines, with nothing run.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use zapbox_test_support::Scratch;

use crate::measure::{Sample, time_with_input};
use crate::shrunk;

/// What grows with the row's size.
pub enum Rules {
    /// The number of lines, under the built-in rules alone.
    BuiltIn,
    /// The number of the user's own rules, for 2,000 lines.
    Own,
}

impl Rules {
    pub fn prepare(&self, scratch: &Scratch, size: u32) {
        let (lines, own) = match self {
            Self::BuiltIn => (size, 0),
            Self::Own => (shrunk(2000), size),
        };
        let batch: String = (0..lines)
            .map(|n| format!("{}\n", json!({"command": line(n)})))
            .collect();
        scratch.write(scratch.outside().join("batch"), batch);

        // A configuration of its own, so that the other rows keep the defaults.
        let ask: Vec<String> = (0..own).map(rule).collect();
        let config = scratch.outside().join("zapbox/config.toml");
        scratch.write(&config, format!("[rules]\nask = {}\n", json!(ask)));
        fs::set_permissions(config, Permissions::from_mode(0o600)).expect("close config.toml");
    }
}

fn line(n: u32) -> String {
    match n % 4 {
        0 => format!("cargo test case_{n} 2>&1 | tail -n 20 && git status"),
        1 => format!("grep -rn name_{n} src > found_{n}.txt"),
        2 => format!("git commit -m 'step {n}'"),
        _ => format!("cd src && rm -rf old_{n}"),
    }
}

fn rule(n: u32) -> String {
    match n % 2 {
        0 => format!("tool{n} deploy"),
        _ => format!("path:area{n}/**"),
    }
}

pub fn judge_batch(scratch: &Scratch) -> Result<Sample, String> {
    let check = scratch
        .zapbox(["check", "--batch"])
        .env("XDG_CONFIG_HOME", scratch.outside());
    let batch = File::open(scratch.outside().join("batch")).expect("open the batch");
    time_with_input(check.plain(), batch.into())
}

pub fn call_hook(scratch: &Scratch, line: &str) -> Result<Sample, String> {
    let call = json!({"hook_event_name": "PreToolUse", "cwd": scratch.project(), "tool_name": "Bash", "tool_input": {"command": line}});
    let file = scratch.write(scratch.temp().join("payload.json"), call.to_string());
    let payload = File::open(file).expect("open the payload");
    time_with_input(
        scratch.zapbox(["hook", "run", "claude"]).plain(),
        payload.into(),
    )
}
