//! The decision: the strictest rule that covers a command.

use std::ffi::OsStr;

use crate::programs::{self, Reading};
use crate::rule::{BUILT_IN, Pattern, Rule, Tier};
use crate::touch::{Access, Target, Touch};
use crate::{
    Command, Finding, Judgement, Places, RuleInfo, Ruling, Scope, Subject, ToolCall, ToolKind,
    UserRule, World,
};

/// The rules, applied to one session's places.
#[derive(Debug)]
pub struct Policy {
    places: Places,
    rules: Vec<UserRule>,
}

impl Policy {
    pub fn new(places: Places, rules: Vec<UserRule>) -> Policy {
        Policy { places, rules }
    }

    pub fn places(&self) -> &Places {
        &self.places
    }

    pub fn user_rules(&self) -> &[UserRule] {
        &self.rules
    }

    pub fn rules(&self) -> Vec<RuleInfo> {
        let describe = |rule: &Rule| RuleInfo {
            id: rule.id.clone(),
            tier: rule.tier.verdict(),
            reason: rule.reason.replace("{path}", "PATH"),
            example: rule.must[0].clone(),
            built_in: true,
            observe: false,
        };
        BUILT_IN.iter().map(describe).collect()
    }

    pub fn judge(&self, command: &Command, world: &dyn World) -> Judgement {
        judgement(
            programs::read(command, world)
                .and_then(|reading| self.decide(&reading, &command.cwd, world)),
            Some(command.identity()),
        )
    }

    pub fn judge_script(&self, script: &crate::Script, world: &dyn World) -> Judgement {
        let mut whole = Judgement::default();
        for step in crate::shell::read(script).unwrap_or_default() {
            let command = Command {
                argv: step.words.into_iter().map(|word| word.text).collect(),
                cwd: step.cwd.unwrap_or_else(|| script.cwd.clone()),
                ..Command::default()
            };
            whole.findings.extend(self.judge(&command, world).findings);
        }
        whole
    }

    pub fn judge_tool(&self, call: &ToolCall, world: &dyn World) -> Judgement {
        let (access, paths) = match &call.kind {
            ToolKind::Read(paths) => (Access::Read, paths),
            ToolKind::Edit(paths) => (Access::Write, paths),
            _ => return Judgement::default(),
        };
        let reading = Reading {
            program: Default::default(),
            arguments: Default::default(),
            touches: paths.iter().map(|path| Touch::new(access, path)).collect(),
            subject: None,
        };
        judgement(self.decide(&reading, &call.cwd, world), None)
    }

    /// The programs that get a shim.
    pub fn shimmed(&self) -> Vec<&str> {
        programs::KNOWN.to_vec()
    }

    /// Whether any rule could speak about a program of this name. Cheap enough for every exec.
    pub fn watches(&self, program_name: &OsStr) -> bool {
        programs::is_known(program_name)
    }

    /// `None` when no rule speaks, which includes a command on the floor that touches only scratch.
    fn decide(
        &self,
        reading: &Reading,
        cwd: &std::path::Path,
        world: &dyn World,
    ) -> Option<Ruling> {
        let locate = |touch: &Touch| touch.locate(cwd, world);
        let targets: Vec<Target> = reading.touches.iter().filter_map(locate).collect();
        let first_in = |tier: Tier| {
            let mut rules = BUILT_IN.iter().filter(|rule| rule.tier == tier);
            rules.find_map(|rule| self.apply(rule, reading, &targets, world))
        };
        first_in(Tier::Never)
            .or_else(|| first_in(Tier::Floor).filter(|_| !is_scratch(reading, &targets, world)))
    }

    fn apply(
        &self,
        rule: &Rule,
        reading: &Reading,
        targets: &[Target],
        world: &dyn World,
    ) -> Option<Ruling> {
        let reason = match &rule.matches {
            Pattern::Command { commands } => {
                commands.iter().find(|pattern| pattern.covers(reading))?;
                with_real_targets(&rule.reason, targets)
            }
            Pattern::Path { access, place } => {
                let applies =
                    |target: &&Target| access.contains(&target.access) && !is_idle(target, world);
                let touched: Vec<&Target> = targets.iter().filter(applies).collect();
                rule.reason
                    .replace("{path}", &self.places.find(place, &touched, world)?)
            }
        };
        Some(Ruling {
            verdict: rule.tier.verdict(),
            rule: rule.id.clone(),
            reason,
            observe: false,
            scope: Scope {
                place: self.places.project.clone(),
                ..Scope::default()
            },
        })
    }
}

/// Removing what is not there does nothing, and clean-up scripts do it all the time.
fn is_idle(target: &Target, world: &dyn World) -> bool {
    matches!(target.access, Access::Remove | Access::RemoveTree)
        && world.kind(&target.real).is_none()
}

fn is_scratch(reading: &Reading, targets: &[Target], world: &dyn World) -> bool {
    let trees = targets
        .iter()
        .filter(|target| target.access == Access::RemoveTree);
    let trees: Vec<_> = trees.map(|target| target.real.clone()).collect();
    match &reading.subject {
        Some(subject) => world.is_scratch(subject),
        None => !trees.is_empty() && world.is_scratch(&Subject::Trees(trees)),
    }
}

/// The command shows the owner names; where a link takes one elsewhere, the reason says where.
fn with_real_targets(reason: &str, targets: &[Target]) -> String {
    let linked = targets.iter().filter(|target| target.is_through_link());
    let linked: Vec<String> = linked.map(Target::describe).collect();
    if linked.is_empty() {
        return reason.to_owned();
    }
    format!("{reason} It acts on {}.", linked.join(", "))
}

fn judgement(ruling: Option<Ruling>, identity: Option<Vec<std::ffi::OsString>>) -> Judgement {
    let finding = ruling.map(|ruling| Finding {
        ruling,
        later: false,
        identity,
    });
    Judgement {
        findings: finding.into_iter().collect(),
        quiet: false,
    }
}
