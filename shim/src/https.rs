//! Stands in for `git-remote-https`, and points the real helper at the supervisor's relay.
//!
//! Git itself keeps the remote's own URL, so nothing that it shows or saves changes.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::{REFUSED, gate, lend, output_of, say};

/// The name that git calls for an `https://` remote.
pub const HELPER: &str = "git-remote-https";
/// The same program under its other name. It takes the protocol from the URL.
pub const REAL_HELPER: &str = "git-remote-http";
/// The variable that holds the relay's address.
pub const RELAY_VARIABLE: &str = "ZAPBOX_GIT_RELAY";

/// The header that tells the relay which process of the session is calling.
pub const PASS_HEADER: &str = "zapbox-pass";
/// Where git keeps its `-c` settings. Other users can read arguments, but not variables.
const SETTINGS: &str = "GIT_CONFIG_PARAMETERS";

pub(crate) fn stand_in() -> u8 {
    let folder = PathBuf::from(env::var_os("GIT_EXEC_PATH").unwrap_or_default());
    let mut helper = Command::new(folder.join(REAL_HELPER));
    let mut args: Vec<OsString> = env::args_os().skip(1).collect();
    if let [_, url] = &mut args[..]
        && let Ok(relay) = env::var(RELAY_VARIABLE)
        && let Some(relayed) = relayed(url, &relay)
    {
        let Some(settings) = settings_with_pass(&relay) else {
            return REFUSED;
        };
        *url = relayed.into();
        helper
            .env(SETTINGS, settings)
            .env("no_proxy", "127.0.0.1")
            .env("NO_PROXY", "127.0.0.1")
            .env("GIT_ALLOW_PROTOCOL", "http:https");
    }
    let cause = helper.args(args).exec();
    say(&format!("zapbox: cannot run {REAL_HELPER}: {cause}"));
    REFUSED
}

/// `None` once the cause has been told.
fn settings_with_pass(relay: &str) -> Option<OsString> {
    let pass = lend::pass(&gate().unwrap_or_default())
        .inspect_err(|cause| say(&format!("zapbox: refused: cannot reach the gate: {cause}")))
        .ok()??;
    let mut settings = env::var_os(SETTINGS).unwrap_or_default();
    if !settings.is_empty() {
        settings.push(" ");
    }
    settings.push(format!(
        "'http.http://{relay}/.extraheader={PASS_HEADER}: {pass}'"
    ));
    Some(settings)
}

/// `None` when git has a way in of its own, which only works if it makes the connection itself.
fn relayed(url: &OsStr, relay: &str) -> Option<String> {
    let url = url.to_str()?;
    let rest = url.strip_prefix("https://")?;
    let user = rest.split('/').next()?.rsplit_once('@');
    let has_password = user.is_some_and(|(user, _)| user.contains(':'));
    (!has_password && !has_own_settings(url)).then(|| format!("http://{relay}/{rest}"))
}

fn has_own_settings(url: &str) -> bool {
    let settings = output_of(Command::new("git").args(["config", "--get-urlmatch", "http", url]));
    let is_own = |line: &str| match line.split_once(' ') {
        Some(("http.extraheader", header)) => header.starts_with("authorization:"),
        Some(("http.sslverify", value)) => matches!(value, "false" | "no" | "off" | "0"),
        Some(("http.sslcert" | "http.pinnedpubkey", _)) => true,
        _ => false,
    };
    let settings = settings.unwrap_or_default().to_lowercase();
    ["GIT_SSL_NO_VERIFY", "GIT_SSL_CERT"]
        .iter()
        .any(|name| env::var_os(name).is_some())
        || settings.lines().any(is_own)
}
