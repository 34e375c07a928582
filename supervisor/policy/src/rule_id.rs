//! The id of a rule, such as `floor:git-commit`.

use std::borrow::Cow;
use std::fmt;

/// It cannot be compared with a string, so code that treats one rule specially names its constant.
/// Its text is what the ledger, probes and JSON hold.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RuleId(Cow<'static, str>);

const AGENT_PERMISSION: &str = "agent:permission:";

impl RuleId {
    pub const BULK_DELETE: RuleId = RuleId::of("floor:bulk-delete");
    pub const CREDENTIALS: RuleId = RuleId::of("floor:credentials");
    pub const DATABASE: RuleId = RuleId::of("floor:database");
    pub const GIT_COMMIT: RuleId = RuleId::of("floor:git-commit");
    pub const GIT_DISCARD: RuleId = RuleId::of("floor:git-discard");
    pub const GIT_PUSH: RuleId = RuleId::of("floor:git-push");
    pub const INFRASTRUCTURE: RuleId = RuleId::of("floor:infrastructure");
    pub const NETWORK: RuleId = RuleId::of("floor:network");
    pub const OTHER_BRANCH: RuleId = RuleId::of("floor:other-branch");
    pub const PUBLISH: RuleId = RuleId::of("floor:publish");
    pub const READ: RuleId = RuleId::of("floor:read");
    pub const RM_RF: RuleId = RuleId::of("floor:rm-rf");
    /// No rule, but what a process holds in place of [`RuleId::RM_RF`] if it removes only the session's own.
    pub const RM_RF_OWN: RuleId = RuleId::of(zapbox_base::OWN_REMOVALS);
    pub const RUNAWAY: RuleId = RuleId::of("floor:runaway");
    pub const RUNS_LATER: RuleId = RuleId::of("floor:runs-later");
    pub const UNKNOWN_COMMAND: RuleId = RuleId::of("floor:unknown-command");
    pub const UNSAVED: RuleId = RuleId::of("floor:unsaved");
    pub const UPLOAD: RuleId = RuleId::of("floor:upload");
    pub const OUTSIDE_WRITE: RuleId = RuleId::of("never:outside-write");
    pub const SECRET: RuleId = RuleId::of("never:secret");
    pub const OUTSIDE_SOCKET: RuleId = RuleId::of("boundary:socket");
    /// The refusal that comes from the ledger itself.
    pub const LEDGER_UNWRITABLE: RuleId = RuleId::of("ledger:unwritable");
    /// `--probe yes`.
    pub const POSTURE: RuleId = RuleId::of("posture:probe");

    const fn of(text: &'static str) -> RuleId {
        RuleId(Cow::Borrowed(text))
    }

    /// The agent's own question. The tool is part of the id, so an allowance covers that tool alone.
    pub fn agent_permission(tool: impl fmt::Display) -> RuleId {
        format!("{AGENT_PERMISSION}{tool}").into()
    }

    /// No built-in rule has such an id, and no rule of the user's can start with `bundle:`.
    pub(crate) fn in_bundle(tier: &str, bundle: &str, rule: &str) -> RuleId {
        format!("{tier}:bundle:{bundle}/{rule}").into()
    }

    pub fn is_in_bundle(&self) -> bool {
        (self.0.split_once(':')).is_some_and(|(_, rest)| rest.starts_with("bundle:"))
    }

    pub fn is_agent_permission(&self) -> bool {
        self.0.starts_with(AGENT_PERMISSION)
    }

    /// Whether it is about a tool that may start others of its kind, as steps of the same action.
    pub fn is_irreversible(&self) -> bool {
        [RuleId::DATABASE, RuleId::INFRASTRUCTURE, RuleId::PUBLISH].contains(self)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for RuleId {
    fn from(text: String) -> RuleId {
        RuleId(text.into())
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}
