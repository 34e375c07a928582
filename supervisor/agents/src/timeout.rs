//! An agent's limit on one command, lengthened so that waiting for a probe does not use it up.

use std::ffi::OsString;

use crate::Setting;

/// JavaScript's timers fire at once when given more than this many milliseconds.
const LONGEST_MS: u128 = i32::MAX as u128;

/// A limit that an agent reads from its environment.
pub struct Timeout {
    variable: &'static str,
    default_ms: u64,
}

pub const CLAUDE_DEFAULT: Timeout = Timeout {
    variable: "BASH_DEFAULT_TIMEOUT_MS",
    default_ms: 120_000,
};
pub const CLAUDE_MAX: Timeout = Timeout {
    variable: "BASH_MAX_TIMEOUT_MS",
    default_ms: 600_000,
};
pub const OPENCODE: Timeout = Timeout {
    variable: "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS",
    default_ms: 120_000,
};

impl Timeout {
    /// The variable, set to the user's limit (or the agent's default) plus one probe's wait.
    pub fn lengthened(&self, setting: &Setting) -> (OsString, OsString) {
        let own = setting
            .variable(self.variable)
            .and_then(|value| value.to_str()?.trim().parse().ok());
        let total = u128::from(own.unwrap_or(self.default_ms)) + setting.probe_timeout.as_millis();
        (
            self.variable.into(),
            total.min(LONGEST_MS).to_string().into(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Session;

    #[test]
    fn a_command_keeps_its_whole_time_after_a_probe() {
        for (own, expected) in [
            (None, "1020000"),
            (Some("5000"), "905000"),
            (Some("soon"), "1020000"),
            (Some("18446744073709551615"), "2147483647"),
        ] {
            let mut session = Session::unconfined();
            session
                .env
                .extend(own.map(|value| (OPENCODE.variable.into(), value.into())));
            let launch = session.launch("opencode", &[]).unwrap();
            assert_eq!(launch.env, [(OPENCODE.variable.into(), expected.into())]);
        }
    }
}
