//! A command line or a tool call, from the agent's hook.
//!
//! The hook refuses the never tier early, where the model can be told why. What the exec gate will
//! judge anyway is left to it, so that the owner sees real arguments, and only if the line gets
//! that far. The hook asks about the rest, and with no exec gate about everything, since a command
//! can go round the shim.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use zapbox_base::{HostRule, Shown};
use zapbox_gate::{Asker, Covers, Decision, Holder, Identity, Question, RawAction, lock};
use zapbox_policy::{
    Command, Finding, Judgement, RuleId, Ruling, Script, ToolCall, ToolKind, Verdict,
};
use zapbox_sandbox::Process;
use zapbox_store::ledger::Kind;

use super::CommandGuard;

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

impl CommandGuard {
    pub(crate) fn admits_script(
        &self,
        script: &Script,
        stage: Stage,
        caller: Process,
        asker: &dyn Asker,
    ) -> bool {
        let grants = self.gate.grants();
        let (policy, text) = (self.gate.policy(), OsString::from(&script.text));
        let line = Covers::Call(vec!["script".into(), (&script.cwd).into(), text.clone()]);
        if grants.claim_promise(&line) && stage != Stage::Hook {
            return true;
        }
        if let Some(last_line) = &self.last_line {
            *lock(last_line) = script.text.to_ascii_lowercase();
        }
        let shell = Command {
            cwd: script.cwd.clone(),
            env: script.env.clone(),
            ..Command::default()
        };
        let Judgement { findings, quiet } = policy.judge_script(script, &self.disk(caller, &shell));
        // A command that an approved line did not reach must not ride on it from a later line, even
        // out of a script. A line that only reads may run beside the approved one.
        if !(quiet && findings.is_empty()) {
            grants.revoke(Holder::Next, |covers| !matches!(covers, Covers::Call(_)));
            let is_unread = |it: &Finding| it.ruling.rule == RuleId::UNKNOWN_COMMAND;
            self.has_unread_command
                .store(findings.iter().any(is_unread), SeqCst);
        }
        let (deferred, now): (Vec<Finding>, Vec<Finding>) =
            findings.into_iter().partition(|finding| {
                let is_never = finding.ruling.verdict == Verdict::Deny && !finding.ruling.observe;
                finding.judged_at_exec && self.layers.exec_gate && !is_never
            });
        let all = now.iter().chain(&deferred);
        let mut literal: Vec<Identity> = all.filter_map(|it| it.identity.clone()).collect();
        let unread: Vec<Covers> = (now.iter())
            .filter(|finding| finding.judged_at_exec && finding.identity.is_none())
            .map(|Finding { ruling, .. }| Covers::UnreadCommand {
                rule: ruling.rule.clone(),
                forced: ruling.scope.forced,
            })
            .collect();

        let mut question = Question {
            rulings: now.into_iter().map(|finding| finding.ruling).collect(),
            shown: Shown::text(script.text.as_ref()),
            action: RawAction::text(Kind::Script, &script.text),
            // With no hook of zapbox's own, the exec gate records what the line runs.
            is_recorded: stage != Stage::RequestAfterHook
                && (self.layers.hooked || !self.layers.exec_gate),
            cwd: &script.cwd,
        };
        if stage == Stage::RequestAfterHook {
            let reason =
                "The agent asks before it runs this, perhaps for a rule in its own settings.";
            question.rulings.push(self.agents_question("Bash", reason));
        } else {
            self.gate.observe(&question);
            let asks = self.posture_applies_at(stage) && !quiet;
            question.rulings.extend(asks.then(|| self.posture()));
        }
        let describe = |ruling: &mut Ruling| self.pushes().describe(ruling, &script.env);
        let mut pushes = Vec::from_iter(question.rulings.iter_mut().filter_map(describe));
        if question.rulings.iter().any(|it| self.gate.must_ask(it)) {
            // The owner is about to see the whole line, so its literal commands are settled with it.
            let settled_too = deferred.into_iter().filter(|it| it.identity.is_some());
            let mut settled_too = Vec::from_iter(settled_too.map(|finding| finding.ruling));
            pushes.extend(settled_too.iter_mut().filter_map(describe));
            (question.rulings).splice(..0, settled_too);
        }
        self.add_remedies(&mut question.rulings, false);
        (question.rulings.iter_mut()).for_each(|it| self.removals.describe_in_line(it));
        let decision = self.decide_call(&question, asker);
        if let Decision::Approved { .. } = decision {
            literal.dedup();
            self.promise_changes(&question);
            // The newest promise is claimed first.
            let pushes = pushes.into_iter().rev().map(Covers::Push);
            for covers in literal
                .into_iter()
                .map(Covers::Command)
                .chain(unread)
                .chain(pushes)
            {
                grants.promise(covers);
            }
            match stage {
                Stage::Hook => grants.promise(line),
                Stage::RequestAlone => grants.promise(Covers::Line(text)),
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
        let disk = self.disk(caller, &place);
        let Judgement { findings, quiet } = self.gate.policy().judge_tool(call, &disk);
        let mut question = Question {
            rulings: findings.into_iter().map(|finding| finding.ruling).collect(),
            shown: Shown::text(format!("{} {input}", call.name).as_ref()),
            action: RawAction::tool(call),
            is_recorded: stage != Stage::RequestAfterHook,
            cwd: &call.cwd,
        };
        let covers = Covers::Call(identity(call, input));
        let just_approved = self.gate.grants().claim_promise(&covers);
        let enforced = question.rulings.iter().filter(|ruling| !ruling.observe);
        let verdicts = Vec::from_iter(enforced.map(|ruling| ruling.verdict));
        let speaks = |verdict| verdicts.contains(&verdict);
        let is_confined = matches!(call.kind, ToolKind::Read(_) | ToolKind::Edit(_));
        if stage != Stage::Hook && just_approved && !speaks(Verdict::Deny) {
            return true;
        }
        if stage != Stage::RequestAfterHook {
            self.gate.observe(&question);
        }
        if stage == Stage::Hook || (stage == Stage::RequestAlone && is_confined) {
            let asks = self.posture_applies_at(stage) && !quiet && !speaks(Verdict::Ask);
            question.rulings.extend(asks.then(|| self.posture()));
        } else if !speaks(Verdict::Allow) && !speaks(Verdict::Ask) {
            question.rulings.push(self.agents_question(
                &call.name,
                "The agent asks before it uses this tool, whose effects zapbox does not confine.",
            ));
        }
        self.add_remedies(&mut question.rulings, true);
        let decision = self.decide_call(&question, asker);
        if matches!(decision, Decision::Approved { .. }) && stage != Stage::RequestAfterHook {
            if stage == Stage::Hook {
                self.gate.grants().promise(covers);
            }
            self.promise_changes(&question);
        }
        if let ToolKind::Fetch(url) = &call.kind
            && let Some(host) = HostRule::for_url(url)
        {
            self.gate.grants().promise(Covers::Fetch(host));
        }
        decision != Decision::Refused
    }

    fn decide_call(&self, question: &Question, asker: &dyn Asker) -> Decision {
        let decision = self.gate.decide(question, asker);
        if decision == Decision::Refused {
            // The model has read that no approval can help, so even the same words are a new attempt.
            let is_never = |it: &Ruling| it.verdict == Verdict::Deny && !it.observe;
            let call = question.rulings.iter().any(is_never).then(Instant::now);
            (self.gate).count_refused(&question.rulings, (question.shown.to_string(), call));
        }
        decision
    }

    /// The next command that the broker stops for one of these rules is the one that was approved.
    fn promise_changes(&self, question: &Question) {
        let grants = self.gate.grants();
        grants.revoke(Holder::Next, |covers| matches!(covers, Covers::Rule(_)));
        for rule in BTreeSet::from_iter(question.rulings.iter().map(|ruling| &ruling.rule)) {
            grants.promise(Covers::Rule(rule.clone()));
        }
    }

    fn agents_question(&self, tool: &str, reason: &str) -> Ruling {
        let rule = RuleId::agent_permission(Shown::text(tool.as_ref()));
        Ruling::ask(rule, reason.into(), self.gate.project())
    }

    /// A hook that was installed by hand leaves `--probe yes` to the exec gate.
    fn posture_applies_at(&self, stage: Stage) -> bool {
        self.layers.hooked || stage == Stage::RequestAlone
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

/// A kind that this zapbox does not know gets the strictest reading.
pub(crate) fn tool_call(
    name: String,
    kind: &str,
    subjects: Vec<OsString>,
    cwd: PathBuf,
) -> ToolCall {
    let paths = || subjects.iter().map(PathBuf::from).collect();
    let kind = match (kind, &subjects[..]) {
        ("read", _) => ToolKind::Read(paths()),
        ("edit", _) => ToolKind::Edit(paths()),
        ("fetch", [url]) => ToolKind::Fetch(url.to_string_lossy().into_owned()),
        ("inert", _) => ToolKind::Inert,
        _ => ToolKind::Other,
    };
    ToolCall { name, kind, cwd }
}
