//! The decision: every rule that covers a command, a tool call or a change to a path.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;
use std::slice;
use std::sync::Arc;

use crate::part::{MOST_ENTRIES, Part};
use crate::programs::{self, read_only};
use crate::rule::{BUILT_IN, Rule};
use crate::tools::{Input, Texts};
use crate::touch::{Access, Target};
use crate::user::UserRules;
use crate::{
    Bundle, Command, Judgement, Machine, PathRule, Places, RuleId, RuleInfo, Ruling, ToolCall,
    ToolKind, UserRule, tools,
};

/// The rules, applied to one session's places.
#[derive(Debug)]
pub struct Policy {
    pub(crate) places: Places,
    pub(crate) rules: UserRules,
    bundles: Vec<Arc<Bundle>>,
}

impl Policy {
    pub fn new(places: Places, rules: Vec<UserRule>) -> Policy {
        let rules = UserRules::new(rules);
        Policy {
            places,
            rules,
            bundles: Vec::new(),
        }
    }

    pub fn with_bundles(self, bundles: Vec<Arc<Bundle>>) -> Policy {
        Policy { bundles, ..self }
    }

    pub fn bundles(&self) -> &[Arc<Bundle>] {
        &self.bundles
    }

    pub fn places(&self) -> &Places {
        &self.places
    }

    pub fn user_rules(&self) -> &[UserRule] {
        self.rules.all()
    }

    /// The built-in rules, then the bundles', then the user's.
    pub fn rules(&self) -> Vec<RuleInfo> {
        let users = self.user_rules().iter().map(UserRule::info);
        let built_in = BUILT_IN.rule.iter().chain(&BUILT_IN.effect);
        let mut all = Vec::from_iter(built_in.map(Rule::info));
        all.extend(self.bundles.iter().flat_map(|it| it.rules()));
        all.extend(users);
        all.dedup_by(|a, b| a.id == b.id && a.observe == b.observe);
        all
    }

    /// Whether the rule speaks only about what the agent itself types, edits or reads. Whoever
    /// judges an exec or an open drops its ruling when a program is the author.
    pub fn is_agent_only(&self, ruling: &Ruling) -> bool {
        self.rules.is_agent_only(ruling.rule.as_str())
    }

    /// The programs that get a shim. Looking for each takes time, so most are left to an exec gate.
    pub fn shimmed(&self, has_exec_gate: bool) -> Vec<&str> {
        let named = (self.user_rules().iter())
            .filter(|rule| !(rule.agent_only && has_exec_gate))
            .filter_map(UserRule::shimmed);
        let names = programs::SHIMMED.into_iter().chain(named);
        let bundled = self.bundles.iter().flat_map(|it| &it.programs);
        let tools =
            (tools::names().map(|name| -> &str { name })).chain(bundled.map(String::as_str));
        let names = names.chain(tools.filter(|_| !has_exec_gate));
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
            || self.bundles.iter().any(|it| it.watches(program_name))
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
        let bundled = self.bundled_for_path(Access::Write, path);
        if built_in().next().is_none() && users().next().is_none() {
            return bundled;
        }
        let part = Part {
            targets: vec![Target::at(Access::Write, path)],
            ..Part::default()
        };
        let built_in = built_in().filter_map(|rule| rule.apply(&part, &self.places, None));
        built_in
            .chain(users().filter_map(|rule| rule.guard_paths(&part, &self.places)))
            .chain(bundled)
            .collect()
    }

    /// The user's and the bundles' rules on reading one absolute, resolved path, `allow` rules too. Asked for every open.
    pub fn judge_read(&self, path: &Path) -> Vec<Ruling> {
        let bundled = self.bundled_for_path(Access::Read, path);
        if self.rules.for_path(path).next().is_none() {
            return bundled;
        }
        let part = Part {
            targets: vec![Target::at(Access::Read, path)],
            ..Part::default()
        };
        let guards = self
            .rules
            .for_path(path)
            .filter_map(|rule| rule.guard_paths(&part, &self.places));
        guards
            .chain(bundled)
            .chain(self.allowing_paths(&part))
            .collect()
    }

    pub fn has_rules_on_reading(&self) -> bool {
        let mut bundled = self.bundles.iter().flat_map(|it| &it.rules);
        self.user_rules().iter().any(UserRule::guards_reading)
            || bundled.any(|rule| rule.guards(Access::Read))
    }

    /// The rules that can stop a change to a path.
    pub fn path_rules(&self) -> Vec<PathRule> {
        let core = self.bundles.iter().filter(|it| !it.observe);
        let rules = BUILT_IN.rule.iter().chain(core.flat_map(|it| &it.rules));
        let rules = rules.filter(|rule| rule.guards(Access::Write));
        let rules = rules.filter_map(|rule| Some((rule.id.clone(), rule.glob()?)));
        let users = self
            .user_rules()
            .iter()
            .filter(|rule| !rule.observe && !rule.agent_only);
        let users = users.filter_map(|rule| Some((rule.id(), rule.guarded_glob()?)));
        (rules.chain(users))
            .map(|(id, glob)| glob.as_rule(id, &self.places))
            .collect()
    }

    /// The ruling of a rule that a broker notices. `what` is already safe to show.
    pub fn effect(&self, id: RuleId, what: &str, place: &Path) -> Ruling {
        let effect = BUILT_IN.effect.iter().find(|it| it.id == id.as_str());
        let reason = effect.map_or(what.to_owned(), |it| it.reason.replace("{what}", what));
        Ruling::ask(id, reason, place)
    }

    /// The built-in rules, and the others' that are not about words. Without a machine, nothing is scratch.
    pub(crate) fn about_effects(&self, part: &Part, machine: Option<&dyn Machine>) -> Vec<Ruling> {
        let places = &self.places;
        let built_in = (BUILT_IN.rule.iter()).filter_map(|rule| rule.apply(part, places, machine));
        let users = self.rules.for_targets(&part.targets);
        let users = users.filter_map(|rule| rule.guard_paths(part, places));
        let bundled = self.bundled(|rule| !rule.is_about_words(), part, machine);
        built_in.chain(users).chain(bundled).collect()
    }

    /// The user's and the bundles' command rules.
    pub(crate) fn about_words(&self, part: &Part, machine: &dyn Machine) -> Vec<Ruling> {
        let Some(reading) = part.reading else {
            return Vec::new();
        };
        let rules = self.rules.for_program(&reading.program);
        let rules = rules.filter(|rule| rule.covers(reading));
        let users = rules.map(|rule| rule.ruling(part.scope(machine)));
        users
            .chain(self.bundled(Rule::is_about_words, part, Some(machine)))
            .collect()
    }

    /// What the `chosen` rules of the bundles say.
    fn bundled(
        &self,
        chosen: impl Fn(&Rule) -> bool,
        part: &Part,
        machine: Option<&dyn Machine>,
    ) -> Vec<Ruling> {
        let bundles = self.bundles.iter();
        Vec::from_iter(bundles.flat_map(|it| it.rulings(&chosen, part, &self.places, machine)))
    }

    fn bundled_for_path(&self, access: Access, path: &Path) -> Vec<Ruling> {
        let may_guard =
            |rule: &Rule| rule.guards(access) && rule.glob().is_some_and(|it| it.may_cover(path));
        if !self.bundles.iter().flat_map(|it| &it.rules).any(may_guard) {
            return Vec::new();
        }
        let part = Part {
            targets: vec![Target::at(access, path)],
            ..Part::default()
        };
        self.bundled(may_guard, &part, None)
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
