//! An agent's hook: what the agent sends before each tool call, and what it takes for an answer.

pub(crate) mod command;
mod patch;
mod payload;
mod reply;

use std::str::FromStr;
use std::time::Duration;

pub(crate) use payload::mcp_name;
pub use payload::{Action, Call, Event, Tool, read_prompt};
pub use reply::Decision;
pub(crate) use reply::pre_tool_use_reply;

/// Names the agent that `zapbox run` gave a hook, so that an installed one does not ask as well.
pub const INJECTED_VARIABLE: &str = "ZAPBOX_HOOKED";

/// An agent runs the tool when its hook times out, so the limit is near the longest that a
/// JavaScript timer takes: 23 days.
pub(crate) const TIMEOUT_SECONDS: u32 = 2_000_000;

/// The hook refuses after this long, which is before the agent would give up on it.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(TIMEOUT_SECONDS as u64 - 3600);

/// Which of the agent's own permission requests are granted without a probe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Silence {
    /// None, because the settings for this run have rules that ask.
    #[default]
    None,
    /// Those for tools whose effects zapbox confines.
    Confined,
    /// All, because the user turned the agent's approvals off.
    All,
}

impl FromStr for Silence {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Silence, Self::Err> {
        [Silence::None, Silence::Confined, Silence::All]
            .into_iter()
            .find(|silence| silence.name() == name)
            .ok_or("use none, confined or all")
    }
}

impl Silence {
    fn name(self) -> &'static str {
        match self {
            Silence::None => "none",
            Silence::Confined => "confined",
            Silence::All => "all",
        }
    }

    /// Whether this request needs no question beyond those that zapbox's own rules ask.
    pub fn covers(self, call: &Call) -> bool {
        let tool_is_covered = match self {
            Silence::None => false,
            Silence::Confined => call.is_confined(),
            Silence::All => true,
        };
        tool_is_covered && !call.agent.may_have_asked(call)
    }
}
