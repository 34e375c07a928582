//! What an answer leaves behind, so that one action is one question.
//!
//! One command passes several layers: a wrapper script, the shim, the exec gate, and git again
//! when it expands an alias. All of them are the process that was answered, or its descendants.
//! The same command run again is another process, and so a new question.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use zapbox_policy::Ruling;
use zapbox_sandbox::Process;

/// After a refusal a PATH search goes straight on to the next match. A later try asks anew.
const PATH_SEARCH: Duration = Duration::from_secs(2);
/// How long a command has to start, once the line that holds it has been approved.
const PROMISE_LASTS: Duration = Duration::from_secs(10 * 60);

/// The same for each layer that sees one action.
pub(crate) type Identity = Vec<OsString>;

#[derive(Default)]
pub(crate) struct Grants {
    /// With the rules that had asked.
    approved: Vec<(Process, Identity, Vec<String>)>,
    refused: Vec<(Process, Identity, Instant)>,
    /// The literal commands of an approved line, which have no process yet to hold a grant.
    pub commands: Promises,
    /// With no exec gate: the rules of an approved line's other commands, whose words only the shim
    /// will know.
    pub unread: Promises,
    /// Approved lines and tool calls, for which the agent may go on to ask permission.
    pub calls: Promises,
    /// The path rules of an approved line or tool call, which the broker will meet again.
    pub changes: Promises,
    /// Lines approved in a permission request, which the exec gate will meet as a shell's argument.
    pub lines: Promises,
}

/// What was approved through a hook, and is still to come. Each is used once.
#[derive(Default)]
pub(crate) struct Promises(Vec<(Identity, Instant)>);

impl Grants {
    /// If `argv` runs an approved line, with a shell or as its own words, `caller` comes under that
    /// approval. This answers the posture alone: the line's commands have their own promises.
    pub fn begin_line(&mut self, caller: Process, argv: &[OsString]) {
        let mut is_promised = |line: OsString| self.lines.redeem(&vec![line]);
        let by_shell = matches!(argv, [_, .., option, line] if (option == "-c" || option == "-lc") && is_promised(line.clone()));
        if by_shell || is_promised(argv.join(" ".as_ref())) {
            self.approve(caller, Identity::new(), Vec::new());
        }
    }

    pub fn approve(&mut self, holder: Process, action: Identity, rules: Vec<String>) {
        self.approved.retain(|(holder, ..)| holder.is_alive());
        self.approved.push((holder, action, rules));
    }

    pub fn covers(&self, caller: Process, action: &Identity) -> bool {
        self.is_held_above(caller, |approved| approved == action)
    }

    /// Whether `caller` is, or was started by, any command that the owner approved.
    pub fn is_under_approval(&self, caller: Process) -> bool {
        self.is_held_above(caller, |_| true)
    }

    /// Whether one of a process's `lineage` was let past this rule.
    pub fn is_approved_for<L: Iterator<Item = Process>>(
        &self,
        rule: &str,
        lineage: impl Fn() -> L,
    ) -> bool {
        let mut holders = self
            .approved
            .iter()
            .filter(|(.., rules)| rules.iter().any(|approved| approved == rule));
        holders.any(|(holder, ..)| lineage().any(|ancestor| ancestor == *holder))
    }

    fn is_held_above(&self, caller: Process, wanted: impl Fn(&Identity) -> bool) -> bool {
        let mut holders = self
            .approved
            .iter()
            .filter(|(_, approved, _)| wanted(approved));
        holders.any(|(holder, ..)| caller.lineage().any(|ancestor| ancestor == *holder))
    }

    pub fn promise_unread(&mut self, ruling: &Ruling) {
        self.unread.add(unread(ruling, ruling.scope.forced));
    }

    /// Uses up a promise of this rule. One that was not for a forced command covers none.
    pub fn redeem_unread(&mut self, ruling: &Ruling) -> bool {
        self.unread.redeem(&unread(ruling, ruling.scope.forced))
            || self.unread.redeem(&unread(ruling, true))
    }

    pub fn forget_promises(&mut self) {
        self.commands.clear();
        self.unread.clear();
        self.calls.clear();
        self.lines.clear();
        self.changes.clear();
    }

    pub fn refuse(&mut self, caller: Process, action: Identity) {
        self.refused
            .retain(|(.., when)| when.elapsed() < PATH_SEARCH);
        self.refused.push((caller, action, Instant::now()));
    }

    pub fn just_refused(&self, caller: Process, action: &Identity) -> bool {
        self.refused.iter().any(|(process, refused, when)| {
            *process == caller && refused == action && when.elapsed() < PATH_SEARCH
        })
    }
}

fn unread(ruling: &Ruling, forced: bool) -> Identity {
    vec![ruling.rule.as_str().into(), forced.to_string().into()]
}

impl Promises {
    pub fn add(&mut self, action: Identity) {
        self.0.push((action, Instant::now()));
    }

    /// Uses up a promise of this action, if there is one.
    pub fn redeem(&mut self, action: &Identity) -> bool {
        self.0.retain(|(_, when)| when.elapsed() < PROMISE_LASTS);
        let index = self.0.iter().position(|(promised, _)| promised == action);
        index.map(|index| self.0.remove(index)).is_some()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
