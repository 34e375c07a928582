//! Chromium's own sandbox needs namespaces, so it cannot start inside a session, which confines it instead.

use super::Tools;

/// The others keep it from calling its maker, which would raise questions.
const FLAGS: &str =
    "--no-sandbox --disable-background-networking --disable-component-update --disable-breakpad";

const SWITCHES: [(&str, &str); 3] = [
    ("PUPPETEER_DANGEROUS_NO_SANDBOX", "true"),
    ("ELECTRON_DISABLE_SANDBOX", "1"),
    ("QTWEBENGINE_DISABLE_SANDBOX", "1"),
];

pub fn prepare(tools: &mut Tools) {
    let mut flags = (tools.env.get("CHROME_EXTRA_FLAGS").unwrap_or_default()).to_owned();
    flags.push(format!(" {FLAGS}"));
    tools.env.set("CHROME_EXTRA_FLAGS", flags);
    for (name, value) in SWITCHES {
        tools.env.set(name, value);
    }
}
