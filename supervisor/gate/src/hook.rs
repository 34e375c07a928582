//! A command line or a tool call, from the agent's hook.
//!
//! The hook refuses the never tier early, where the model can be told why. What the exec gate will
//! judge anyway is left to it, so that the owner sees real arguments, and only if the line gets
//! that far. The hook asks about the rest, and with no exec gate about everything, since a command
//! can go round the shim.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use zapbox_base::Shown;
use zapbox_policy::{Command, Finding, Judgement, Ruling, Script, ToolCall, ToolKind, Verdict};
use zapbox_sandbox::Process;
use zapbox_store::ledger::Kind;

use crate::decide::{Decision, Question};
use crate::grants::{Grants, Identity};
use crate::record::Deed;
use crate::{Asker, Gate, lock};

pub(crate) const AGENT_PERMISSION: &str = "agent:permission";

/// How far an action has come inside the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Its hook reports it, and it may go on to ask permission.
    Hook,
    /// It asks permission, having shown the action to its hook.
    RequestAfterHook,
    /// It asks permission, and has no hook that zapbox knows of.
    RequestAlone,
}

impl Stage {
    pub(crate) fn of_hook(agent_asks: bool) -> Stage {
        if agent_asks {
            Stage::RequestAfterHook
        } else {
            Stage::Hook
        }
    }
}

impl Gate {
    pub(crate) fn admits_script(
        &self,
        script: &Script,
        stage: Stage,
        caller: Process,
        asker: &dyn Asker,
    ) -> bool {
        let line: Identity = vec![
            "script".into(),
            script.cwd.clone().into(),
            script.text.as_str().into(),
        ];
        if lock(&self.0.grants).calls.redeem(&line) && stage != Stage::Hook {
            return true;
        }
        self.note_line(&script.text);
        let shell = Command {
            cwd: script.cwd.clone(),
            env: script.env.clone(),
            ..Command::default()
        };
        let Judgement { findings, quiet } = self
            .0
            .policy
            .judge_script(script, &self.disk(caller, &shell));
        // A command that an approved line did not reach must not ride on it from a later line, even
        // out of a script. A line that only reads may run beside the approved one.
        if !(quiet && findings.is_empty()) {
            let mut grants = lock(&self.0.grants);
            grants.commands.clear();
            grants.unread.clear();
            grants.changes.clear();
            grants.lines.clear();
        }
        let (later, now): (Vec<Finding>, Vec<Finding>) =
            findings.into_iter().partition(|finding| {
                let is_never = finding.ruling.verdict == Verdict::Deny && !finding.ruling.observe;
                finding.later && self.0.exec_gate && !is_never
            });
        let mut literal: Vec<Identity> = now
            .iter()
            .chain(&later)
            .filter_map(|finding| finding.identity.clone())
            .collect();
        let unread: Vec<Ruling> = now
            .iter()
            .filter(|finding| finding.later && finding.identity.is_none())
            .map(|finding| finding.ruling.clone())
            .collect();

        let mut question = Question {
            rulings: now.into_iter().map(|finding| finding.ruling).collect(),
            action: Shown::text(script.text.as_ref()),
            deed: Deed::text(Kind::Script, &script.text),
            // With no hook of zapbox's own, the exec gate records what the line runs.
            is_recorded: stage != Stage::RequestAfterHook && (self.0.hooked || !self.0.exec_gate),
            cwd: &script.cwd,
        };
        if stage == Stage::RequestAfterHook {
            let reason =
                "The agent asks before it runs this, perhaps for a rule in its own settings.";
            question
                .rulings
                .push(self.ask_because(&format!("{AGENT_PERMISSION}:Bash"), reason));
        } else {
            self.observe(&question);
            question
                .rulings
                .extend((self.posture_applies_at(stage) && !quiet).then(|| self.posture()));
        }
        if question.rulings.iter().any(|ruling| self.must_ask(ruling)) {
            // The owner is about to see the whole line, so its literal commands are settled with it.
            let settled_too = later
                .into_iter()
                .filter(|finding| finding.identity.is_some());
            question
                .rulings
                .splice(..0, settled_too.map(|finding| finding.ruling));
        }
        let decision = self.decide(&question, asker);
        if decision == Decision::Approved {
            let mut grants = lock(&self.0.grants);
            literal.dedup();
            promise_changes(&mut grants, &question);
            for command in literal {
                grants.commands.add(command);
            }
            unread
                .iter()
                .for_each(|ruling| grants.promise_unread(ruling));
            match stage {
                Stage::Hook => grants.calls.add(line),
                Stage::RequestAlone => grants.lines.add(vec![script.text.as_str().into()]),
                Stage::RequestAfterHook => {}
            }
        }
        decision != Decision::Refused
    }

    pub(crate) fn admits_tool(
        &self,
        call: &ToolCall,
        input: &str,
        stage: Stage,
        caller: Process,
        asker: &dyn Asker,
    ) -> bool {
        let place = Command {
            cwd: call.cwd.clone(),
            ..Command::default()
        };
        let Judgement { findings, quiet } =
            self.0.policy.judge_tool(call, &self.disk(caller, &place));
        let rulings = findings.into_iter().map(|finding| finding.ruling).collect();
        let mut question = Question {
            rulings,
            action: Shown::text(format!("{} {input}", call.name).as_ref()),
            deed: Deed::tool(call),
            is_recorded: stage != Stage::RequestAfterHook,
            cwd: &call.cwd,
        };
        let action = identity(call, input);
        let just_approved = lock(&self.0.grants).calls.redeem(&action);
        let speaks = |verdict| {
            question
                .rulings
                .iter()
                .any(|ruling| ruling.verdict == verdict && !ruling.observe)
        };
        let is_confined = matches!(call.kind, ToolKind::Read(_) | ToolKind::Edit(_));
        if stage != Stage::Hook && just_approved && !speaks(Verdict::Deny) {
            return true;
        }
        if stage != Stage::RequestAfterHook {
            self.observe(&question);
        }
        if stage == Stage::Hook || (stage == Stage::RequestAlone && is_confined) {
            let asks = self.posture_applies_at(stage) && !quiet && !speaks(Verdict::Ask);
            question.rulings.extend(asks.then(|| self.posture()));
        } else if !speaks(Verdict::Allow) && !speaks(Verdict::Ask) {
            // The tool is part of the rule, so that an allowance covers this tool alone.
            let rule = format!("{AGENT_PERMISSION}:{}", Shown::text(call.name.as_ref()));
            question.rulings.push(self.ask_because(
                &rule,
                "The agent asks before it uses this tool, whose effects zapbox does not confine.",
            ));
        }
        let decision = self.decide(&question, asker);
        if decision == Decision::Approved && stage != Stage::RequestAfterHook {
            let mut grants = lock(&self.0.grants);
            if stage == Stage::Hook {
                grants.calls.add(action);
            }
            promise_changes(&mut grants, &question);
        }
        decision != Decision::Refused
    }

    /// A hook that was installed by hand leaves `--probe yes` to the exec gate.
    fn posture_applies_at(&self, stage: Stage) -> bool {
        self.0.hooked || stage == Stage::RequestAlone
    }
}

/// A permission request may name the tool and its arguments differently from the hook, so a call
/// goes by what it touches where that is known.
fn identity(call: &ToolCall, input: &str) -> Identity {
    let touching = |kind: &str, paths: &[PathBuf]| {
        let mut paths: Identity = paths.iter().map(OsString::from).collect();
        paths.sort_unstable();
        paths.dedup();
        [vec![kind.into()], paths].concat()
    };
    match &call.kind {
        ToolKind::Read(paths) => touching("read", paths),
        ToolKind::Edit(paths) => touching("edit", paths),
        ToolKind::Fetch(url) => vec!["fetch".into(), url.into()],
        ToolKind::Inert | ToolKind::Other => {
            vec!["tool".into(), call.name.as_str().into(), input.into()]
        }
    }
}

/// The next command that the broker stops for one of these rules is the one that was approved.
fn promise_changes(grants: &mut Grants, question: &Question) {
    grants.changes.clear();
    let mut rules: Vec<&str> = question
        .rulings
        .iter()
        .map(|ruling| ruling.rule.as_str())
        .collect();
    rules.sort_unstable();
    rules.dedup();
    for rule in rules {
        grants.changes.add(vec![rule.into()]);
    }
}

/// A kind that this zapbox does not know gets the strictest reading.
pub(crate) fn tool_call(name: String, kind: &str, subjects: Vec<OsString>, cwd: &Path) -> ToolCall {
    let paths = || subjects.iter().map(PathBuf::from).collect();
    let kind = match (kind, &subjects[..]) {
        ("read", _) => ToolKind::Read(paths()),
        ("edit", _) => ToolKind::Edit(paths()),
        ("fetch", [url]) => ToolKind::Fetch(url.to_string_lossy().into_owned()),
        ("inert", _) => ToolKind::Inert,
        _ => ToolKind::Other,
    };
    ToolCall {
        name,
        kind,
        cwd: cwd.to_owned(),
    }
}
