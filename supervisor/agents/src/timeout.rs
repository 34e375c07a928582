//! An agent's limit on one command, lengthened so that waiting for a probe does not use it up.

use crate::{LaunchContext, Variable, variable};

/// JavaScript's timers fire at once when given more than this many milliseconds.
const LONGEST_MS: u128 = i32::MAX as u128;

/// The variable `name`, set to the user's limit (or the agent's default) plus one probe's wait.
pub fn lengthened(name: &str, default_ms: u64, context: &LaunchContext) -> Variable {
    let own = context.text(name).and_then(|it| it.trim().parse().ok());
    let total = u128::from(own.unwrap_or(default_ms)) + context.probe_timeout.as_millis();
    variable(name, total.min(LONGEST_MS).to_string())
}

#[cfg(test)]
mod tests {
    use crate::testing::Session;

    const VARIABLE: &str = "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS";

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
                .extend(own.map(|value| (VARIABLE.into(), value.into())));
            let launch = session.launch("opencode", &[]).unwrap();
            assert_eq!(launch.env, [(VARIABLE.into(), expected.into())]);
        }
    }
}
