//! The decision: every rule that covers a command, a tool call or a change to a path.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;
use std::slice;

use crate::part::{MOST_ENTRIES, Part};
use crate::programs::{self, read_only};
use crate::rule::{BUILT_IN, Rule};
use crate::tools::{Input, Texts};
use crate::touch::{Access, Target};
use crate::user::UserRules;
use crate::{
    Command, Judgement, Machine, PathRule, Places, RuleId, RuleInfo, Ruling, ToolCall, ToolKind,
    UserRule, tools,
};

/// The rules, applied to one session's places.
#[derive(Debug)]
pub struct Policy {
    pub(crate) places: Places,
    pub(crate) rules: UserRules,
}

impl Policy {
    pub fn new(places: Places, rules: Vec<UserRule>) -> Policy {
        let rules = UserRules::new(rules);
        Policy { places, rules }
    }

    pub fn places(&self) -> &Places {
        &self.places
    }

    pub fn user_rules(&self) -> &[UserRule] {
        self.rules.all()
    }

    /// The built-in rules, then the user's.
    pub fn rules(&self) -> Vec<RuleInfo> {
        let users = self.user_rules().iter().map(UserRule::info);
        let built_in = BUILT_IN.rule.iter().chain(&BUILT_IN.effect);
        let mut all = Vec::from_iter(built_in.map(Rule::info));
        all.dedup_by(|a, b| a.id == b.id);
        all.into_iter().chain(users).collect()
    }

    /// The programs that get a shim. Looking for each takes time, so most are left to an exec gate.
    pub fn shimmed(&self, has_exec_gate: bool) -> Vec<&str> {
        let named = self.user_rules().iter().filter_map(UserRule::shimmed);
        let names = programs::SHIMMED.into_iter().chain(named);
        let names = names.chain(
            tools::names()
                .filter(|_| !has_exec_gate)
                .map(|name| -> &str { name }),
        );
        let mut seen = HashSet::new();
        names.filter(|name| seen.insert(*name)).collect()
    }

    /// Whether any rule could speak about a program of this name. Cheap enough for every exec.
    pub fn watches(&self, program_name: &OsStr) -> bool {
        programs::is_known(program_name)
            || tools::is_watched(program_name)
            || self.user_watches(program_name)
    }

    pub(crate) fn user_watches(&self, program_name: &OsStr) -> bool {
        let mut rules = self.rules.for_program(program_name);
        rules.any(|rule| rule.watches(program_name))
    }

    /// Judges a command that is about to run. The floor says nothing if it touches only scratch.
    pub fn judge(&self, command: &Command, machine: &dyn Machine) -> Judgement {
        let reading = programs::read(command, machine).with_tools(
            command,
            Input::Callers,
            &Texts::new(machine),
        );
        let mut part = Part::running(&reading, &command.cwd, machine);
        // Removing what is not there does nothing, and clean-up scripts do it all the time.
        for target in &mut part.targets {
            target.is_idle =
                target.access.removes() && !target.is_vague && machine.kind(&target.real).is_none();
        }
        part.look_inside(&self.places, machine, &mut { MOST_ENTRIES });
        let mut rulings = self.about_effects(&part, Some(machine));
        rulings.extend(self.about_words(&part, machine));
        let mut judgement = Judgement {
            findings: Vec::new(),
            quiet: read_only::covers(command, &reading) || read_only::only_starts_others(command),
        };
        // The identity is worth working out only for a command that some rule speaks about.
        let identity = (!rulings.is_empty()).then(|| command.identity());
        judgement.add_whole(rulings, identity.as_deref());
        judgement
    }

    pub fn judge_tool(&self, call: &ToolCall, machine: &dyn Machine) -> Judgement {
        let part = call.part(&self.places, machine);
        let mut rulings = self.about_effects(&part, Some(machine));
        let names = [call.name.as_str(), "Read", "Edit", "WebFetch"];
        let named = (self.rules.for_tool(&names)).filter(|rule| rule.covers_tool(call));
        rulings.extend(named.map(|rule| rule.ruling(part.scope_around(&part.targets))));
        rulings.extend(self.allowing_paths(&part));
        let mut judgement = Judgement {
            findings: Vec::new(),
            quiet: matches!(call.kind, ToolKind::Read(_) | ToolKind::Inert),
        };
        judgement.add_whole(rulings, None);
        judgement
    }

    /// The path rules that guard one absolute, resolved path. Asked for every change to a file.
    pub fn judge_change(&self, path: &Path) -> Vec<Ruling> {
        let may_guard = |rule: &&Rule| rule.glob().is_some_and(|glob| glob.may_cover(path));
        let built_in = || BUILT_IN.rule.iter().filter(may_guard);
        let users = || self.rules.for_path(path);
        if built_in().next().is_none() && users().next().is_none() {
            return Vec::new();
        }
        let part = Part {
            targets: vec![Target::at(Access::Write, path)],
            ..Part::default()
        };
        let built_in = built_in().filter_map(|rule| rule.apply(&part, &self.places, None));
        built_in
            .chain(users().filter_map(|rule| rule.guard_paths(&part, &self.places)))
            .collect()
    }

    /// The user's rules on reading one absolute, resolved path, `allow` rules too. Asked for every open.
    pub fn judge_read(&self, path: &Path) -> Vec<Ruling> {
        if self.rules.for_path(path).next().is_none() {
            return Vec::new();
        }
        let part = Part {
            targets: vec![Target::at(Access::Read, path)],
            ..Part::default()
        };
        let guards = self
            .rules
            .for_path(path)
            .filter_map(|rule| rule.guard_paths(&part, &self.places));
        guards.chain(self.allowing_paths(&part)).collect()
    }

    pub fn has_rules_on_reading(&self) -> bool {
        self.user_rules().iter().any(UserRule::guards_reading)
    }

    /// The rules that can stop a change to a path.
    pub fn path_rules(&self) -> Vec<PathRule> {
        let built_in = BUILT_IN.rule.iter();
        let built_in = built_in.filter_map(|rule| Some((rule.id.clone(), rule.glob()?)));
        let users = self.user_rules().iter().filter(|rule| !rule.observe);
        let users = users.filter_map(|rule| Some((rule.id(), rule.guarded_glob()?)));
        (built_in.chain(users))
            .map(|(id, glob)| glob.as_rule(id, &self.places))
            .collect()
    }

    /// The ruling of a rule that a broker notices. `what` is already safe to show.
    pub fn effect(&self, id: RuleId, what: &str, place: &Path) -> Ruling {
        let effect = BUILT_IN.effect.iter().find(|it| it.id == id.as_str());
        let reason = effect.map_or(what.to_owned(), |it| it.reason.replace("{what}", what));
        Ruling::ask(id, reason, place)
    }

    /// The built-in rules, and the user's rules that guard paths. Without a machine, nothing is scratch.
    pub(crate) fn about_effects(&self, part: &Part, machine: Option<&dyn Machine>) -> Vec<Ruling> {
        let places = &self.places;
        let built_in = (BUILT_IN.rule.iter()).filter_map(|rule| rule.apply(part, places, machine));
        let users = self.rules.for_targets(&part.targets);
        let users = users.filter_map(|rule| rule.guard_paths(part, places));
        built_in.chain(users).collect()
    }

    /// The user's command rules.
    pub(crate) fn about_words(&self, part: &Part, machine: &dyn Machine) -> Vec<Ruling> {
        let Some(reading) = part.reading else {
            return Vec::new();
        };
        let rules = self.rules.for_program(&reading.program);
        let rules = rules.filter(|rule| rule.covers(reading));
        rules.map(|rule| rule.ruling(part.scope(machine))).collect()
    }

    /// The `allow` rule of the part's first path, if every one of its paths has one.
    pub(crate) fn allowing_paths(&self, part: &Part) -> Option<Ruling> {
        let rule_for = |target| self.allowing(target);
        let rules: Vec<&UserRule> = part.targets.iter().map(rule_for).collect::<Option<_>>()?;
        Some(rules.first()?.ruling(part.scope_around(&part.targets)))
    }

    pub(crate) fn allowing(&self, target: &Target) -> Option<&UserRule> {
        let mut rules = self.rules.for_targets(slice::from_ref(target));
        rules.find(|rule| rule.allows(target, &self.places))
    }
}
