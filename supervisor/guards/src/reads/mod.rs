//! Opens for reading, as the broker reports them: secrets are refused, the owner's rules speak,
//! what is closed asks, and a file of secret values is masked.

mod ask;
mod fields;
mod looked_for;
mod masks;
mod names;
mod places;
mod reveal;
mod search;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock, Weak};

use zapbox_base::paths::{resolve, without_dots};
use zapbox_base::secrets::Placeholders;
use zapbox_gate::GateHandle;
use zapbox_policy::{RuleId, Verdict};
use zapbox_profiles::{AgentState, Answers, Masked, Reading, Resolved};
use zapbox_sandbox::files::{Actor, Kind, Read, ReadGate, View};

use crate::Loans;
use crate::machine::Scratch;
pub(crate) use ask::is_named_by;
pub(crate) use fields::{fields, last_name, secret_fields};
use names::SecretFile;
pub use names::{holds_values, value_patterns};
use places::{Place, Places};

pub struct ReadGuard {
    this: Weak<ReadGuard>,
    gate: GateHandle,
    scratch: Arc<Scratch>,
    places: Places,
    reading: Reading,
    /// The private home.
    home: PathBuf,
    /// The agent's own folders.
    state: Vec<PathBuf>,
    agent_state: AgentState,
    has_rules: bool,
    placeholders: Placeholders,
    answers: Arc<Answers>,
    pub(crate) loans: Arc<Loans>,
    /// The real values of each masked file that the session has met, also once the file is gone.
    masked: Mutex<HashMap<PathBuf, Vec<Masked>>>,
    /// The files that a masked name is known to be a link to.
    linked: RwLock<HashMap<PathBuf, SecretFile>>,
    hard_links: search::HardLinks,
    /// The last of what the owner has typed or pasted.
    typed: Mutex<Vec<u8>>,
    /// Held while a question waits, so that the parallel jobs of a build share its answer.
    turn: Mutex<()>,
}

impl ReadGuard {
    pub fn new(
        gate: GateHandle,
        scratch: Arc<Scratch>,
        profile: &Resolved,
        loans: Arc<Loans>,
    ) -> Arc<ReadGuard> {
        // These may be written, or come up in a search, before anything reads them.
        let links = [".env", ".env.local", ".envrc"].map(|name| scratch.project.join(name));
        let links = links.into_iter().filter(|it| it.is_symlink());
        let linked = links.map(|it| resolve(&it)).chain(profile.answers.linked());
        let linked = RwLock::new(linked.map(|it| (it, SecretFile::Values)).collect());
        Arc::new_cyclic(|this| ReadGuard {
            linked,
            this: this.clone(),
            places: Places::new(gate.policy().places(), &profile.reading),
            has_rules: gate.policy().has_rules_on_reading(),
            gate,
            scratch,
            reading: profile.reading.clone(),
            home: profile.home.path.clone(),
            state: profile.state.clone(),
            agent_state: profile.agent_state.clone(),
            placeholders: profile.placeholders.clone(),
            answers: profile.answers.clone(),
            loans,
            masked: Mutex::default(),
            hard_links: Default::default(),
            typed: Mutex::default(),
            turn: Mutex::default(),
        })
    }

    /// Whether the session was given a copy of these settings, without their secrets.
    pub fn is_cleaned(&self, path: &Path) -> bool {
        self.reading.cleaned.contains_key(path)
    }

    fn is_the_agent(&self, actor: &Actor) -> bool {
        self.scratch.lineage(actor.thread()).is_the_agent()
    }

    /// The owner's rules that stop or ask about reading `path`.
    fn rules_on(&self, path: &Path) -> Vec<RuleId> {
        let rulings = self.gate.policy().judge_read(path).into_iter();
        let guards = rulings.filter(|it| it.verdict != Verdict::Allow && !it.observe);
        let guards = guards.filter(|it| !self.gate.policy().is_agent_only(it));
        guards.map(|it| it.rule).collect()
    }
}

impl ReadGate for ReadGuard {
    fn view(&self, actor: &Actor, read: &Read) -> View {
        let path = read.path;
        if let Some(clean) = self.reading.cleaned.get(path) {
            return View::Instead(clean.clone().into());
        }
        let (place, history) = (self.places.of(path), &self.agent_state.history);
        if place == Place::Hidden || (history.is_foreign(path) && !history.is_marker(path)) {
            self.explain_hidden(actor, path);
            return View::Refused;
        }
        let mut rulings = self.gate.policy().judge_read(path);
        let other_name = self.guarded_name(path, read.file);
        if self.has_rules {
            // A guarded name may be a link to a file that has another.
            let named = without_dots(&actor.cwd().join(read.named));
            for name in other_name.iter().chain([&named]).filter(|it| *it != path) {
                let by_name = self.gate.policy().judge_read(name).into_iter();
                rulings.extend(by_name.filter(|it| it.verdict != Verdict::Allow));
            }
        }
        // A search through the project is no reading of each file, and a hook has seen what was named.
        rulings.retain(|it| !(self.scratch.hooked && self.gate.policy().is_agent_only(it)));
        (self.scratch).drop_agent_only(&mut rulings, self.gate.policy(), actor);
        if !rulings.is_empty() && self.is_essential(actor, read) {
            rulings.clear();
        }
        let is_open = place == Place::Open || rulings.iter().any(|it| it.verdict == Verdict::Allow);
        if let Some(view) = self.weigh_rules(actor, path, rulings) {
            return view;
        }
        if !is_open && let Some(view) = self.view_closed(actor, read) {
            return view;
        }
        if read.is_scratch {
            return View::Real;
        }
        if read.file.kind != Kind::File {
            // A password manager may serve a `.env` through a FIFO.
            let what = "reads secret values from a pipe, where they cannot be masked";
            let ruling = self.kind_of(path).map(|_| self.ruling(what, path));
            return (self.weigh_rules(actor, path, Vec::from_iter(ruling))).unwrap_or(View::Real);
        }
        (self
            .view_users(read)
            .or_else(|| self.view_by_stash(actor, read)))
        .unwrap_or_else(|| self.view_masked(actor, read))
    }

    fn is_masked(&self, path: &Path) -> bool {
        self.kind_of(path).is_some()
    }

    fn restore(&self, path: &Path, content: Vec<u8>, is_seen: bool) -> Vec<u8> {
        self.put_back(path, content, is_seen)
    }

    fn is_revealed_by(&self, from: &Path, to: &Path) -> bool {
        self.is_unmasked_by(from, to)
            || (self.has_rules && {
                let kept = self.rules_on(to);
                self.rules_on(from).iter().any(|rule| !kept.contains(rule))
            })
    }

    fn has_rules(&self) -> bool {
        self.has_rules
    }
}
