//! Whether a program may connect to one host and port: the lists, then earlier answers, then a probe.

use std::path::PathBuf;
use std::time::Duration;

use zapbox_base::{Host, HostRule, Shown};
use zapbox_gate::{Asker, Covers, Decision, Holder, Lasts, Question, RawAction, lock};
use zapbox_policy::{RuleId, Ruling};
use zapbox_sandbox::Process;
use zapbox_sandbox::files::Actor;
use zapbox_store::ledger::Kind;

use super::probe_turns::Turn;
use super::{Mode, NetworkGuard, messages};
use crate::machine;

/// How long "once" covers the program that was asked about.
const ONCE: Duration = Duration::from_secs(60);
/// How long a refusal is repeated with no new question.
const REFUSAL: Duration = Duration::from_secs(30);

pub(super) struct Connection<'a> {
    pub actor: Option<&'a Actor>,
    pub host: &'a Host,
    pub port: u16,
    /// The allowed name that led to `host`, an address that is not on the internet.
    pub named: Option<&'a Host>,
}

impl Connection<'_> {
    fn program(&self) -> Option<PathBuf> {
        self.actor?.lineage().first()?.program.clone()
    }
}

/// A probe outlives its connection: clients give up before people answer.
impl Asker for Connection<'_> {
    fn is_waiting(&self) -> bool {
        true
    }

    fn tell(&self, line: &str) {
        self.actor.inspect(|actor| actor.tell(line));
    }
}

impl NetworkGuard {
    /// Whether every program may connect. It waits for nothing, so the broker's loop may ask.
    pub(super) fn is_allowed(&self, host: &Host, port: u16) -> bool {
        match self.setup.mode {
            Mode::Ask => {
                self.is_allowed_by_owner(host, port)
                    || covers(&self.setup.known.agents, host, port)
                    || (self.registries.get()).is_some_and(|all| covers(all, host, port))
            }
            mode => mode == Mode::Open,
        }
    }

    /// Whether the agent or a package manager names this host. The first call may be slow.
    pub(super) fn is_known(&self, host: &Host, port: u16) -> bool {
        let known = &self.setup.known;
        let registries = || self.registries.get_or_init(&known.registries);
        covers(&known.agents, host, port) || covers(registries(), host, port)
    }

    /// A refusal has been explained to the program by the time this returns, unless it is quiet.
    pub(super) fn permit(
        &self,
        connection: &Connection,
        waits: &dyn Fn() -> bool,
    ) -> Result<(), String> {
        let Connection { host, port, .. } = *connection;
        let destination = HostRule::exactly(host, port);
        if self.is_telemetry(connection) {
            self.record_refused_host(&destination, "the agent's telemetry");
            return Err(messages::with_flag(messages::TELEMETRY, &destination));
        }
        let caller = || Some(connection.actor?.lineage().first()?.process);
        let permitted = if self.is_allowed(host, port)
            || caller().is_some_and(|caller| self.pushes_in_the_clear(caller, host, port))
        {
            self.record_host(&destination)
        } else {
            self.ask_about(connection, waits)
        };
        permitted.inspect_err(|refusal| {
            self.gate.note_refusal();
            connection.tell(refusal);
        })
    }

    /// Whether `caller` is part of an approved push to `http://` on this host. Nothing is lent for
    /// one, so git connects by itself, and that is the same action.
    fn pushes_in_the_clear(&self, caller: Process, host: &Host, port: u16) -> bool {
        let is_push = |covers: &Covers| matches!(covers, Covers::Push(_));
        let Some((_, Covers::Push(url))) = self.gate.grants().find(caller.lineage(), is_push)
        else {
            return false;
        };
        !self.is_offline()
            && url.starts_with("http://")
            && HostRule::for_url(&url).is_some_and(|rule| rule.covers(host, port))
    }

    fn ask_about(&self, connection: &Connection, waits: &dyn Fn() -> bool) -> Result<(), String> {
        let Connection { host, port, .. } = *connection;
        let destination = HostRule::exactly(host, port);
        if self.setup.mode == Mode::Off {
            self.record_refused_host(&destination, "the network is off");
            return Err(messages::off(&destination));
        }
        // Read first: the program may be gone by the time that anything below returns.
        let program = connection.program();
        if self.is_known(host, port) {
            return self.record_host(&destination);
        }
        // An approval is one program's. A refusal is everyone's.
        let (grants, holder) = (self.gate.grants(), Holder::Program(program.clone()));
        let covers = Covers::Connection(destination.clone());
        let earlier = || grants.claim([holder.clone(), Holder::Session], &covers);
        let _turn = match self.turns.wait_for_turn(&destination, earlier, waits) {
            Turn::Ask(turn) => turn,
            Turn::Settled(Ok(())) => return self.record_host(&destination),
            Turn::Settled(refusal) => {
                self.record_refused_host(&destination, "it has just been asked about");
                return refusal;
            }
        };
        let action = messages::action(program.as_deref(), &destination, connection.named);
        let ruling = self.network_ruling(&action, destination.clone());
        let question = Question {
            rulings: vec![ruling.clone()],
            shown: Shown::text(action.as_ref()),
            action: RawAction::text(Kind::Host, &destination),
            is_recorded: true,
            cwd: self.gate.project(),
        };
        let decision = self
            .gate
            .try_to_allow(&question, connection)
            .map_err(|refusal| {
                let (refusal, lasts) = (
                    messages::with_flag(&refusal, &destination),
                    Lasts::For(REFUSAL),
                );
                grants.remember(Holder::Session, covers.clone(), lasts, Err(refusal.clone()));
                refusal
            })?;
        if self.gate.must_ask(&ruling) {
            grants.give(holder, covers, Lasts::For(ONCE));
        }
        // The session has its allowance whether or not it can be saved.
        if decision == (Decision::Approved { always: true })
            && let Err(cause) = (self.setup.save)(&destination)
        {
            self.gate.notify(messages::unsaved(&destination, &cause));
        }
        Ok(())
    }

    fn record_refused_host(&self, destination: &HostRule, reason: &str) {
        let action = RawAction::text(Kind::Host, destination);
        self.gate
            .record_denial(action, self.gate.project(), &RuleId::NETWORK, reason);
    }

    /// Records a connection that needs no probe, with the allowance that covers it, if one does.
    pub(crate) fn record_host(&self, destination: &HostRule) -> Result<(), String> {
        let ruling = self.network_ruling("", destination.clone());
        let action = RawAction::text(Kind::Host, destination);
        self.gate
            .record_allowed(action, self.gate.project(), &[ruling])
    }

    fn is_allowed_by_owner(&self, host: &Host, port: u16) -> bool {
        covers(&self.setup.allow, host, port) || {
            let ruling = self.network_ruling("", HostRule::exactly(host, port));
            !self.gate.must_ask(&ruling)
        }
    }

    fn is_telemetry(&self, connection: &Connection) -> bool {
        let Connection { host, port, .. } = *connection;
        let is_own = |actor: &Actor| {
            let nearest = actor.lineage().first();
            nearest.is_some_and(|one| machine::is_the_agent(&self.scratch, one.process.pid))
        };
        let is_unnamed = || !lock(&self.last_line).contains(&host.to_string());
        let setup = &self.setup;
        covers(&setup.known.telemetry, host, port)
            && !covers(&setup.allow, host, port)
            && connection.actor.map_or_else(is_unnamed, is_own)
    }

    fn network_ruling(&self, action: &str, destination: HostRule) -> Ruling {
        let what = Shown::text(action.as_ref()).to_string();
        let mut ruling = self
            .gate
            .policy()
            .effect(RuleId::NETWORK, &what, self.gate.project());
        ruling.scope.destination = Some(destination);
        ruling
    }
}

fn covers(rules: &[HostRule], host: &Host, port: u16) -> bool {
    rules.iter().any(|rule| rule.covers(host, port))
}
