//! The rules that the user writes.

mod command;
mod example;
mod index;
mod meant;
mod names;
mod parse;

use std::ffi::OsStr;

use zapbox_base::{Shown, Url};

use crate::glob::Glob;
use crate::part::Part;
use crate::programs::Reading;
use crate::touch::{Access, Target};
use crate::{Places, RuleError, RuleInfo, Ruling, Scope, ToolCall, ToolKind, Verdict, wildcard};
use command::{CommandRule, Doubt};
pub use example::Example;
pub(crate) use index::UserRules;
pub use parse::EXCEPTIONS;

/// The list in `[rules]` that holds a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserTier {
    Ask,
    Never,
    Allow,
}

impl UserTier {
    /// Its key in `[rules]`.
    pub fn name(self) -> &'static str {
        match self {
            UserTier::Ask => "ask",
            UserTier::Never => "never",
            UserTier::Allow => "allow",
        }
    }

    fn verdict(self) -> Verdict {
        match self {
            UserTier::Ask => Verdict::Ask,
            UserTier::Never => Verdict::Deny,
            UserTier::Allow => Verdict::Allow,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserRule {
    tier: UserTier,
    text: String,
    pattern: Pattern,
    pub reason: Option<String>,
    /// Record a match, and never block.
    pub observe: bool,
    /// It is about what the agent itself types, edits or reads, and not what programs then do.
    pub agent_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Pattern {
    Command(CommandRule),
    /// One bare word, which may be a program's name or a tool's.
    Name(CommandRule),
    Tool(String),
    Change(Glob),
    Read(Glob),
    /// A fetch from this host, or from one below it.
    Domain(String),
}

impl UserRule {
    pub fn parse(tier: UserTier, text: &str) -> Result<UserRule, RuleError> {
        let text = text.trim();
        Ok(UserRule {
            tier,
            text: text.to_owned(),
            pattern: parse::pattern(text)?,
            reason: None,
            observe: false,
            agent_only: false,
        })
    }

    pub fn tier(&self) -> UserTier {
        self.tier
    }

    /// As it was written, without the space around it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// `ask:git tag`, for example.
    pub fn id(&self) -> String {
        format!("{}:{}", self.tier.name(), self.text)
    }

    /// The rule as written, then as whatever else it plainly means.
    fn readings(self) -> Vec<UserRule> {
        let meant = self.is_guard().then(|| meant::patterns(&self.text));
        let others = meant.into_iter().flatten().map(|pattern| UserRule {
            pattern,
            ..self.clone()
        });
        let mut all = Vec::from_iter([self.clone()].into_iter().chain(others));
        // No guess may keep git or the agent itself from working.
        let stops_agent =
            |rule: &UserRule| rule.command().is_some_and(CommandRule::may_start_agent);
        if self.text == ".git" || all[1..].iter().any(stops_agent) {
            all.iter_mut().for_each(|rule| rule.agent_only = true);
        }
        all
    }

    /// Whether, in an agent's own settings, it could only be about that agent's actions. A secret
    /// is kept from every program, and so is anything else that no tool is known to need to read.
    pub fn suits_agent_only(&self) -> bool {
        self.is_guard()
            && match &self.pattern {
                Pattern::Command(_) | Pattern::Name(_) => true,
                Pattern::Change(glob) => !names::suggests_secret(&glob.names),
                Pattern::Read(glob) => {
                    names::is_working_file(&glob.names) && !names::suggests_secret(&glob.names)
                }
                Pattern::Tool(_) | Pattern::Domain(_) => false,
            }
    }

    /// If its text is a list, the items that hold as rules.
    pub fn listed(&self) -> Option<Vec<&str>> {
        let items = meant::items(&self.text)?;
        Some(if self.is_guard() { items } else { Vec::new() })
    }

    /// The text, if it is one word that may be a program's name or a tool's.
    pub fn bare_name(&self) -> Option<&str> {
        matches!(self.pattern, Pattern::Name(_)).then_some(&self.text)
    }

    /// The programs that it may name. Empty if it may also be about anything else.
    pub fn programs(&self) -> Vec<String> {
        let program = |rule: UserRule| {
            let name = rule.command()?.program();
            (!wildcard::is_wild(name)).then(|| name.to_owned())
        };
        let programs: Option<_> = self.clone().readings().into_iter().map(program).collect();
        programs.unwrap_or_default()
    }

    pub(crate) fn info(&self) -> RuleInfo {
        RuleInfo {
            id: self.id(),
            tier: self.tier.verdict(),
            reason: self.explain(),
            example: self.text.clone(),
            built_in: false,
            observe: self.observe,
        }
    }

    pub(crate) fn ruling(&self, scope: Scope) -> Ruling {
        Ruling {
            details: None,
            verdict: self.tier.verdict(),
            rule: self.id().into(),
            subject: None,
            reason: self.explain(),
            observe: self.observe,
            scope,
        }
    }

    fn explain(&self) -> String {
        match (&self.reason, self.tier) {
            (Some(reason), _) => Shown::text(reason.as_ref()).to_string(),
            (None, UserTier::Ask) => "The owner's rules ask before this.".into(),
            (None, UserTier::Never) => "The owner's rules forbid this. Go on without it.".into(),
            (None, UserTier::Allow) => "The owner's rules allow this.".into(),
        }
    }

    /// An `allow` rule must be sure. The others speak when the words can be read their way.
    fn is_guard(&self) -> bool {
        self.tier != UserTier::Allow
    }

    fn command(&self) -> Option<&CommandRule> {
        match &self.pattern {
            Pattern::Command(command) | Pattern::Name(command) => Some(command),
            _ => None,
        }
    }

    pub(crate) fn shimmed(&self) -> Option<&str> {
        let program = self.command()?.program();
        (self.is_guard() && !wildcard::is_wild(program)).then_some(program)
    }

    pub(crate) fn watches(&self, program: &OsStr) -> bool {
        let names_it = |rule: &CommandRule| wildcard::fits(rule.program(), program);
        self.is_guard() && self.command().is_some_and(names_it)
    }

    pub(crate) fn covers(&self, reading: &Reading) -> bool {
        let doubt = match self.is_guard() {
            true => Doubt::Spelling,
            false => Doubt::None,
        };
        self.command()
            .is_some_and(|rule| rule.covers(reading, doubt, self.agent_only))
    }

    /// Whether it depends on an unknown word if this rule blocks the command.
    pub(crate) fn may_cover(&self, reading: &Reading) -> bool {
        let could = |rule: &CommandRule| rule.covers(reading, Doubt::UnknownWords, self.agent_only);
        self.is_guard()
            && !self.observe
            && self.command().is_some_and(could)
            && !self.covers(reading)
    }

    pub(crate) fn covers_every_script(&self) -> bool {
        matches!(&self.pattern, Pattern::Tool(name) if name == "Bash")
    }

    pub(crate) fn covers_tool(&self, call: &ToolCall) -> bool {
        match (&self.pattern, &call.kind) {
            (Pattern::Tool(name), ToolKind::Read(_)) if name == "Read" => true,
            (Pattern::Tool(name), ToolKind::Edit(_)) if name == "Edit" => true,
            (Pattern::Tool(name), ToolKind::Fetch(_)) if name == "WebFetch" => true,
            (Pattern::Tool(name), _) => wildcard::fits(name, &call.name),
            (Pattern::Name(_), _) => self.text == call.name,
            (Pattern::Domain(domain), ToolKind::Fetch(url)) => {
                // Agents fetch as browsers do, to which a backslash is a slash.
                let host = Url::split(&url.trim().replace('\\', "/")).host();
                wildcard::fits(domain, &host) || wildcard::fits(format!("*.{domain}"), &host)
            }
            _ => false,
        }
    }

    fn glob_for(&self, access: Access) -> Option<&Glob> {
        match &self.pattern {
            Pattern::Change(glob) if access.changes() => Some(glob),
            Pattern::Read(glob) if matches!(access, Access::Read | Access::Send) => Some(glob),
            _ => None,
        }
    }

    pub(crate) fn guards_reading(&self) -> bool {
        self.is_guard() && self.glob_for(Access::Read).is_some()
    }

    /// The paths that it guards against change.
    pub(crate) fn guarded_glob(&self) -> Option<&Glob> {
        self.glob_for(Access::Write).filter(|_| self.is_guard())
    }

    /// The ruling of an `ask` or `never` rule that covers one of the part's paths.
    pub(crate) fn guard_paths(&self, part: &Part, places: &Places) -> Option<Ruling> {
        let covered = |target: &&Target| {
            let glob = self.glob_for(target.access).filter(|_| !target.is_idle);
            self.is_guard() && glob.is_some_and(|glob| target.meets(glob, places).is_some())
        };
        let targets: Vec<&Target> = part.targets.iter().filter(covered).collect();
        (!targets.is_empty()).then(|| self.ruling(part.scope_around(targets)))
    }

    pub(crate) fn allows(&self, target: &Target, places: &Places) -> bool {
        let glob = self.glob_for(target.access).filter(|_| !target.is_vague);
        !self.is_guard() && glob.is_some_and(|glob| glob.covers(&target.real, places))
    }
}
