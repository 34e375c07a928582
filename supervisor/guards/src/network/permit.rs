//! Whether a program may connect to one host and port: the lists, then earlier answers, then a probe.

use std::cell::Cell;
use std::time::Duration;

use zapbox_base::{Host, HostRule, Opening, OpeningKind, Shown};
use zapbox_gate::{Asker, Covers, Decision, Holder, Lasts, Question, RawAction, lock};
use zapbox_policy::{RuleId, Ruling};
use zapbox_sandbox::files::{Actor, Ancestor};
use zapbox_store::ledger::{self, Kind};

use super::probe_turns::Turn;
use super::registries::is_package_manager;
use super::{Mode, NetworkGuard, Save, Setup, Target, messages};

/// How long "once" covers the program that was asked about.
pub(super) const ONCE: Duration = Duration::from_secs(60);
/// How long a refusal is repeated with no new question.
pub(super) const REFUSAL: Duration = Duration::from_secs(30);

pub(super) struct Connection<'a> {
    pub actor: Option<&'a Actor>,
    pub target: &'a Target,
    /// The allowed name that led to `target`, an address that is not on the internet.
    pub named: Option<&'a Host>,
    pub follow_up: Option<&'a FollowUp>,
}

/// What may have to be asked once a connection is made. A question about the host asks it too.
pub(crate) struct FollowUp {
    pub ruling: Ruling,
    pub is_approved: Cell<bool>,
}

impl<'a> Connection<'a> {
    pub fn new(actor: Option<&'a Actor>, target: &'a Target) -> Connection<'a> {
        let named = None;
        Connection {
            actor,
            target,
            named,
            follow_up: None,
        }
    }

    pub fn caller(&self) -> Option<&Ancestor> {
        self.actor?.lineage().first()
    }
}

/// Its probe outlives the connection: clients give up before people answer.
struct Client<'a>(&'a NetworkGuard, &'a Connection<'a>);

impl Asker for Client<'_> {
    fn is_waiting(&self) -> bool {
        true
    }

    fn tell(&self, line: &str) {
        self.1.actor.inspect(|actor| actor.tell(line));
    }

    fn is_opened(&self) -> bool {
        self.0.is_opened(self.1.target)
    }
}

impl NetworkGuard {
    /// Whether every program may connect. It waits for nothing, so the broker's loop may ask.
    pub(super) fn is_allowed(&self, target: &Target) -> bool {
        match self.setup.mode {
            Mode::Ask if self.is_opened(target) => true,
            Mode::Ask if self.is_denied(target) => false,
            Mode::Ask => {
                self.is_opened_by_owner(target)
                    || target.is_among(&self.setup.known.models)
                    || self.is_registry(target)
                    || self.setup.loans.is_borrower(target)
            }
            mode => mode == Mode::Open,
        }
    }

    /// Whether a flag, a setting or an allowance lets anything go to this host.
    pub(super) fn is_opened_by_owner(&self, target: &Target) -> bool {
        self.is_opened(target)
            || target.is_among(&self.setup.allow)
            || !self.gate.must_ask(&self.ruling("", target))
    }

    fn is_opened(&self, target: &Target) -> bool {
        (self.opened_hosts.iter()).any(|rule| rule.covers(&target.host, target.port))
    }

    /// The owner's no yields only to the same entry in their allowed hosts.
    pub(super) fn is_denied(&self, target: &Target) -> bool {
        let Setup {
            allow, deny, quiet, ..
        } = &self.setup;
        let covers = |rule: &HostRule| rule.covers(&target.host, target.port);
        !self.is_opened(target)
            && (deny
                .iter()
                .any(|rule| covers(rule) && !allow.contains(rule))
                || (target.is_among(quiet) && !target.is_among(allow)))
    }

    pub(super) fn with_remedy(&self, refusal: &str, destination: &HostRule) -> String {
        let opening = OpeningKind::Host.of(destination.to_string());
        format!("{refusal} {}", self.gate.remedy(&opening))
    }

    /// The session has its allowance whether or not it can be saved.
    pub(super) fn save_if_always(&self, decision: Decision, opening: Opening) {
        self.save_with(&self.setup.save, decision, opening);
    }

    fn save_with(&self, save: &Save, decision: Decision, opening: Opening) {
        if decision == (Decision::Approved { always: true })
            && let Err(cause) = save(&opening)
        {
            (self.gate).notify(messages::unsaved(&Shown::text(&opening.target), &cause));
        }
    }

    /// A refusal has been explained to the program by the time this returns, unless it is quiet.
    pub(super) fn permit(
        &self,
        connection: &Connection,
        waits: &dyn Fn() -> bool,
    ) -> Result<(), String> {
        let target = connection.target;
        let quiet = match self.is_denied(target) {
            true => Some(messages::DENIED),
            false => self.is_telemetry(connection).then_some(messages::TELEMETRY),
        };
        if let Some(refusal) = quiet {
            self.record_refused_host(target, ledger::ROUTINE);
            let refusal = self.with_remedy(refusal, &target.rule());
            if let Some(actor) = connection
                .actor
                .filter(|_| target.is_among(&self.setup.deny))
            {
                self.scratch.tell(actor, &refusal);
            }
            return Err(refusal);
        }
        self.offer_projects_logins(target, &Client(self, connection), waits);
        let permitted = if self.is_allowed(target)
            || self.pushes_in_the_clear(connection)
            || self.publishes_to(connection.actor, target)
        {
            self.record_host(target)
        } else {
            self.ask_about(connection, waits)
        };
        permitted.inspect_err(|refusal| {
            self.gate.note_refusal();
            if let Some(actor) = connection
                .actor
                .filter(|it| !self.scratch.tell(it, refusal))
            {
                actor.tell(refusal);
            }
        })
    }

    /// Whether it is part of an approved push to `http://` on this host. Nothing is lent for one, so
    /// git connects by itself, and that is the same action.
    fn pushes_in_the_clear(&self, connection: &Connection) -> bool {
        let lineage = connection
            .caller()
            .into_iter()
            .flat_map(|it| it.process.lineage());
        let is_push = |covers: &Covers| matches!(covers, Covers::Push(_));
        let Some((_, Covers::Push(push))) = self.gate.grants().find(lineage, is_push) else {
            return false;
        };
        !self.is_offline()
            && push.url.starts_with("http://")
            && connection
                .target
                .is_among(HostRule::for_url(&push.url).as_slice())
    }

    fn ask_about(&self, connection: &Connection, waits: &dyn Fn() -> bool) -> Result<(), String> {
        let (target, destination) = (connection.target, connection.target.rule());
        if self.is_offline() {
            self.record_refused_host(target, "the network is off");
            return Err(messages::off(&destination));
        }
        // Read first: the program may be gone by the time that anything below returns.
        let program = connection.caller().and_then(|it| it.program.clone());
        let is_for_packages = matches!(target.host, Host::Name(_))
            && connection.caller().is_some_and(is_package_manager);
        if self.is_known(connection) {
            return self.record_host(target);
        }
        // An approval is one program's. A refusal is everyone's.
        let (grants, holder) = (self.gate.grants(), Holder::Program(program.clone()));
        let covers = Covers::Connection(destination.clone());
        let earlier = || grants.claim([holder.clone(), Holder::Session], &covers);
        let _turn = match self.turns.wait_for_turn(&destination, earlier, waits) {
            Turn::Ask(turn) => turn,
            Turn::Settled(Ok(())) => return self.record_host(target),
            Turn::Settled(refusal) => {
                self.record_refused_host(target, "it has just been asked about");
                return refusal;
            }
        };
        let mut action = messages::action(program.as_deref(), &destination, connection.named);
        let (mut ruling, loans) = (self.ruling(&action, target), &self.setup.loans);
        let offered = loans.to_offer(connection.actor, target);
        if !offered.is_empty() {
            ruling.reason += &format!(" A yes also {}.", messages::offer(&offered, target));
            action += &format!(", and lend it {}", messages::names(&offered));
        }
        let mut rulings = vec![ruling];
        rulings.extend(connection.follow_up.map(|it| it.ruling.clone()));
        let saves_registry = is_for_packages && offered.is_empty();
        if saves_registry {
            rulings[0].reason += messages::ALWAYS_AS_REGISTRY;
        }
        let question = Question {
            rulings,
            shown: Shown::text(action.as_ref()),
            action: RawAction::text(Kind::Host, &destination),
            is_recorded: true,
            cwd: self.gate.project(),
        };
        let decision = self.gate.try_to_allow(&question, &Client(self, connection));
        let decision = decision.map_err(|refusal| self.with_remedy(&refusal, &destination));
        if let (Some(follow_up), Ok(Decision::Approved { .. })) = (connection.follow_up, &decision)
        {
            follow_up.is_approved.set(true);
        }
        if let Err(refusal) = &decision {
            let no = Err(refusal.clone());
            grants.remember(Holder::Session, covers, Lasts::For(REFUSAL), no);
        } else if self.gate.must_ask(&question.rulings[0]) {
            grants.give(holder, covers, Lasts::For(ONCE));
        }
        if let Ok(Decision::Approved { .. }) = decision {
            loans.settle_offer(&offered, target, true);
        }
        let save = match saves_registry {
            true => &self.setup.save_registry,
            false => &self.setup.save,
        };
        self.save_with(
            save,
            decision?,
            OpeningKind::Host.of(destination.to_string()),
        );
        Ok(())
    }

    pub(super) fn record_refused_host(&self, target: &Target, reason: &str) {
        let action = RawAction::text(Kind::Host, target.rule());
        (self.gate).record_denial(action, self.gate.project(), &RuleId::NETWORK, reason);
    }

    /// Records a connection that needs no probe, with the allowance that covers it, if one does.
    pub(crate) fn record_host(&self, target: &Target) -> Result<(), String> {
        let action = RawAction::text(Kind::Host, target.rule());
        (self.gate).record_allowed(action, self.gate.project(), &[self.ruling("", target)])
    }

    fn is_telemetry(&self, connection: &Connection) -> bool {
        let is_agents = || match connection.actor {
            Some(_) => (connection.caller())
                .is_some_and(|it| self.scratch.lineage(it.process.pid).is_the_agent()),
            // Where callers are known, only the relay for gh names none.
            None if self.setup.peers.is_some() => false,
            None => !lock(&self.last_line).contains(&connection.target.host.to_string()),
        };
        let (target, setup) = (connection.target, &self.setup);
        let is_fetched =
            || (self.gate.grants()).is_held([Holder::Next], &Covers::Fetch(target.rule()));
        target.is_among(&setup.known.telemetry)
            && !(target.is_among(&setup.allow) || self.is_opened(target))
            && !is_fetched()
            && is_agents()
    }

    pub(super) fn ruling(&self, action: &str, target: &Target) -> Ruling {
        let (policy, what) = (self.gate.policy(), Shown::text(action.as_ref()).to_string());
        let mut ruling = policy.effect(RuleId::NETWORK, &what, self.gate.project());
        ruling.scope.destination = Some(target.rule());
        ruling
    }
}
