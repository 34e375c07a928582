//! Whether a program may connect to one host and port: the lists, then earlier answers, then a probe.

use std::path::PathBuf;

use zapbox_base::{Host, HostRule, Shown};
use zapbox_policy::Ruling;
use zapbox_sandbox::files::Actor;
use zapbox_store::NETWORK_RULE;
use zapbox_store::ledger::{Kind, Verdict};

use super::questions::Turn;
use super::{Mode, words};
use crate::decide::Question;
use crate::record::{Deed, Note};
use crate::{Asker, Gate, lock, world};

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

impl Gate {
    /// Whether every program may connect. It waits for nothing, so the broker's loop may ask.
    pub(super) fn is_allowed(&self, host: &Host, port: u16) -> bool {
        let network = &self.0.network;
        match network.setup.mode {
            Mode::Ask => {
                self.is_allowed_by_owner(host, port)
                    || covers(&network.setup.known.agents, host, port)
                    || (network.registries.get()).is_some_and(|all| covers(all, host, port))
            }
            mode => mode == Mode::Open,
        }
    }

    /// Whether the agent or a package manager names this host. The first call may be slow.
    pub(super) fn is_known(&self, host: &Host, port: u16) -> bool {
        let network = &self.0.network;
        let known = &network.setup.known;
        let registries = || network.registries.get_or_init(&known.registries);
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
            return Err(words::with_flag(words::TELEMETRY, &destination));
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
            self.note_refusal();
            connection.tell(refusal);
        })
    }

    /// The answer "always". The session has its allowance whether or not this works.
    pub(crate) fn save_host(&self, destination: &HostRule) {
        if let Err(cause) = (self.0.network.setup.save)(destination) {
            self.0.desk.notify(words::unsaved(destination, &cause));
        }
    }

    fn ask_about(&self, connection: &Connection, waits: &dyn Fn() -> bool) -> Result<(), String> {
        let Connection { host, port, .. } = *connection;
        let destination = HostRule::exactly(host, port);
        if self.0.network.setup.mode == Mode::Off {
            self.record_refused_host(&destination, "the network is off");
            return Err(words::off(&destination));
        }
        // Read first: the program may be gone by the time that anything below returns.
        let program = connection.program();
        if self.is_known(host, port) {
            return self.record_host(&destination);
        }
        let questions = &self.0.network.questions;
        let turn = match questions.wait_for_turn(&destination, &program, waits) {
            Turn::Ask(turn) => turn,
            Turn::Settled(Ok(())) => return self.record_host(&destination),
            Turn::Settled(refusal) => {
                self.record_refused_host(&destination, "it has just been asked about");
                return refusal;
            }
        };
        let action = words::action(program.as_deref(), &destination, connection.named);
        let ruling = self.network_ruling(&action, destination.clone());
        let question = Question {
            rulings: vec![ruling.clone()],
            action: Shown::text(action.as_ref()),
            deed: Deed::text(Kind::Host, &destination),
            is_recorded: true,
            cwd: &self.0.scratch.project,
        };
        match self.try_to_allow(&question, connection) {
            Ok(_) if self.must_ask(&ruling) => turn.approve_once(program),
            Ok(_) => {}
            Err(refusal) => return Err(turn.refuse(words::with_flag(&refusal, &destination))),
        }
        Ok(())
    }

    fn record_refused_host(&self, destination: &HostRule, reason: &str) {
        let deed = Deed::text(Kind::Host, destination);
        self.record_denial(deed, &self.0.scratch.project, NETWORK_RULE, reason);
    }

    /// Records a connection that needs no probe, with the allowance that covers it, if one does.
    pub(crate) fn record_host(&self, destination: &HostRule) -> Result<(), String> {
        let ruling = self.network_ruling("", destination.clone());
        let allowance = lock(&self.0.allowances).covering(&ruling);
        let deed = Deed::text(Kind::Host, destination);
        let note = Note::new(deed, &self.0.scratch.project, Verdict::Allow);
        self.record_allowed(match allowance {
            Some(allowance) => note.because(NETWORK_RULE, &allowance),
            None => note,
        })
    }

    fn is_allowed_by_owner(&self, host: &Host, port: u16) -> bool {
        covers(&self.0.network.setup.allow, host, port) || {
            let ruling = self.network_ruling("", HostRule::exactly(host, port));
            lock(&self.0.allowances).cover(&ruling)
        }
    }

    fn is_telemetry(&self, connection: &Connection) -> bool {
        let Connection { host, port, .. } = *connection;
        let is_own = |actor: &Actor| {
            let nearest = actor.lineage().first();
            nearest.is_some_and(|one| world::is_the_agent(&self.0.scratch, one.process.pid))
        };
        let is_unnamed = || !lock(&self.0.network.last_line).contains(&host.to_string());
        let setup = &self.0.network.setup;
        covers(&setup.known.telemetry, host, port)
            && !covers(&setup.allow, host, port)
            && connection.actor.map_or_else(is_unnamed, is_own)
    }

    /// With nobody known, only its words tell a command's connection from the agent's telemetry.
    pub(crate) fn note_line(&self, line: &str) {
        let network = &self.0.network;
        if network.setup.pass.is_some() {
            *lock(&network.last_line) = line.to_ascii_lowercase();
        }
    }

    fn network_ruling(&self, action: &str, destination: HostRule) -> Ruling {
        let what = Shown::text(action.as_ref()).to_string();
        let mut ruling = (self.0.policy).effect(NETWORK_RULE, &what, &self.0.scratch.project);
        ruling.scope.destination = Some(destination);
        ruling
    }
}

fn covers(rules: &[HostRule], host: &Host, port: u16) -> bool {
    rules.iter().any(|rule| rule.covers(host, port))
}
