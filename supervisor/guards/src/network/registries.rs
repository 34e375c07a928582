//! Which hosts are package registries, and which logins are lent to them.

use std::path::Path;
use std::sync::OnceLock;

use zapbox_base::{GrowingList, Host, HostRule, Shown};
use zapbox_gate::{Asker, Covers, Holder, Lasts, Question, RawAction};
use zapbox_policy::RuleId;
use zapbox_sandbox::files::Ancestor;
use zapbox_store::ledger::Kind;

use super::permit::{Connection, REFUSAL};
use super::probe_turns::Turn;
use super::{NetworkGuard, RegistryLogin, Target, messages};

/// By the name of the program, of its script or of its Python module.
const PACKAGE_MANAGERS: &str =
    "npm npx pnpm yarn pip pip3 uv uvx poetry cargo go gem bundle conda mamba micromamba composer";
/// By the start of an argument of `java`.
const JAVA_BUILDS: [&str; 2] = ["org.gradle.launcher.", "-Dmaven.home="];

/// What the owner's tools and files say. Each call may read files.
pub trait RegistrySource: Send + Sync {
    /// The hosts that the package managers name. It waits until `host` is among them, or all have
    /// answered. `program` is the one that connects.
    fn hosts(&self, host: &Host, port: u16, program: Option<&Path>) -> Vec<HostRule>;
    /// From files and variables that the session cannot change.
    fn owners_logins(&self) -> Vec<RegistryLogin>;
    /// From a file that the session can write, so each needs the owner's yes.
    fn projects_logins(&self) -> Vec<RegistryLogin>;
}

/// What has been learnt from the source so far. Looking at it reads no file.
pub(super) struct Registries {
    named: GrowingList<HostRule>,
    /// Read while the agent starts. A connection is not judged before that.
    owners: OnceLock<Vec<RegistryLogin>>,
    projects: GrowingList<RegistryLogin>,
}

impl Registries {
    /// With no proxy, nothing can be lent.
    pub fn new(has_proxy: bool) -> Registries {
        Registries {
            named: GrowingList::default(),
            owners: if has_proxy {
                OnceLock::new()
            } else {
                Vec::new().into()
            },
            projects: GrowingList::default(),
        }
    }

    /// Of two with the same prefix, the later one counts.
    pub fn logins_for(&self, target: &Target) -> Vec<&RegistryLogin> {
        let all = self.owners.wait().iter();
        let all = all.chain(self.projects.iter());
        all.filter(|it| it.is_for(target)).collect()
    }
}

impl NetworkGuard {
    /// Those that the settings name, and the package managers that have been asked.
    pub(super) fn known_registries(&self) -> impl Iterator<Item = &HostRule> {
        self.registries.named.iter().chain(&self.setup.registries)
    }

    /// As far as the registries are known yet.
    pub(super) fn is_registry(&self, target: &Target) -> bool {
        self.known_registries()
            .any(|it| it.covers(&target.host, target.port))
            || !self.registries.logins_for(target).is_empty()
    }

    /// Whether the agent or a package manager names this host. It may be slow.
    pub(super) fn is_known(&self, connection: &Connection) -> bool {
        let (known, target) = (&self.setup.known, connection.target);
        // An MCP server's host is not read, so a command could send it anything under any account.
        let is_agent = || {
            connection
                .actor
                .is_none_or(|it| self.scratch.is_first_agent(it))
        };
        if target.is_among(&known.models)
            || (target.is_among(&known.agents) && is_agent())
            || self.is_registry(target)
        {
            return true;
        }
        let program = connection.caller().and_then(|it| it.program.as_deref());
        for host in known.registries.hosts(&target.host, target.port, program) {
            if !self.known_registries().any(|it| *it == host) {
                self.registries.named.push(host);
            }
        }
        self.is_registry(target)
    }

    pub(super) fn read_logins(&self) {
        (self.registries.owners).get_or_init(|| self.setup.known.registries.owners_logins());
    }

    /// Asks once about the tokens that the project has for this host. A yes lasts for the project.
    pub(super) fn offer_projects_logins(
        &self,
        target: &Target,
        asker: &dyn Asker,
        waits: &dyn Fn() -> bool,
    ) {
        let (loans, destination) = (&self.setup.loans, target.rule());
        let mut logins = self.setup.known.registries.projects_logins();
        logins.retain(|it| it.is_for(target));
        if logins.is_empty() || self.is_offline() {
            return;
        }
        // A yes is about these tokens for these paths, and no others.
        let all = Vec::from_iter(logins.iter().flat_map(RegistryLogin::identity));
        let earlier = || loans.answer_on(&all, target).map(|_| Ok(()));
        if let Turn::Ask(_turn) = self.turns.wait_for_turn(&destination, earlier, waits) {
            let answer = self.ask_to_lend(target, asker);
            loans.settle(&all, target, answer.is_ok());
            // The network's own question would be the same one again.
            let (covers, lasts) = (Covers::Connection(destination.clone()), Lasts::For(REFUSAL));
            if answer.is_err() {
                (self.gate.grants()).remember(Holder::Session, covers, lasts, answer);
            }
        }
        if loans.answer_on(&all, target) == Some(true) {
            for login in logins {
                let is_same = |it: &RegistryLogin| it.identity() == login.identity();
                if !self.registries.projects.iter().any(is_same) {
                    self.registries.projects.push(login);
                }
            }
        }
    }

    fn ask_to_lend(&self, target: &Target, asker: &dyn Asker) -> Result<(), String> {
        let action = format!("read from {target} with the token in the project's .npmrc");
        let mut ruling = self.ruling("", target);
        (ruling.rule, ruling.reason) = (RuleId::CREDENTIALS, messages::PROJECTS_TOKEN.into());
        // An allowance for git's logins is not about this.
        ruling.scope.forced = true;
        let question = Question {
            rulings: vec![ruling],
            shown: Shown::text(action.as_ref()),
            action: RawAction::text(Kind::Host, action),
            is_recorded: true,
            cwd: self.gate.project(),
        };
        self.gate.try_to_allow(&question, asker).map(drop)
    }
}

/// A program can pose as one, and gets less by it.
pub(super) fn is_package_manager(caller: &Ancestor) -> bool {
    let args = || caller.argv.iter().filter_map(|it| it.to_str());
    // npm rewrites its command line as one word.
    let words = args().flat_map(str::split_whitespace).take(3);
    let mut names = words.filter_map(|it| it.rsplit('/').next()?.split(['.', '-']).next());
    names.any(|name| PACKAGE_MANAGERS.split(' ').any(|it| it == name))
        || args().any(|arg| JAVA_BUILDS.iter().any(|it| arg.starts_with(it)))
}
