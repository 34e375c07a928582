//! Unix sockets outside the session. One that is known to be a way out is refused, and any other asks.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use zapbox_base::{OpeningKind, Shown};
use zapbox_gate::{Asker, Covers, Holder, Lasts, Question, RawAction};
use zapbox_policy::{RuleId, Ruling};
use zapbox_profiles::any_matches;
use zapbox_sandbox::files::{Actor, Review};
use zapbox_store::ledger::{self, Kind};

use super::permit::{ONCE, REFUSAL};
use super::{NetworkGuard, is_container_socket, messages};

/// Programs try these in passing, to look up a user or to log, and do without them.
const ROUTINE: [&str; 9] = [
    "nscd",
    "sss",
    "systemd",
    "dbus",
    "bus",
    "log",
    "avahi-daemon",
    "pulse",
    "at-spi",
];

impl NetworkGuard {
    pub(super) fn review_outside_socket(self: Arc<Self>, actor: &Actor, path: &Path) -> Review {
        let (grants, action) = (
            self.gate.grants(),
            RawAction::text(Kind::Host, path.display()),
        );
        let program = actor.lineage().first().and_then(|it| it.program.clone());
        let (holder, covers) = (
            Holder::Program(program.clone()),
            Covers::Changes(RuleId::NETWORK, Some(path.into())),
        );
        let ruling = self.socket_ruling(path, program.as_deref());
        let earlier = grants.claim([holder.clone(), Holder::Session], &covers);
        let is_open = !self.gate.must_ask(&ruling) || earlier == Some(Ok(()));
        if self.is_opened_socket(path) || (is_open && !self.is_closed_socket(path)) {
            let recorded = self
                .gate
                .record_allowed(action, self.gate.project(), &[ruling]);
            return recorded.map_or(Review::Stop, |()| Review::Go);
        }
        if earlier.is_some() || self.is_closed_socket(path) {
            self.refuse_socket(actor, path, earlier.and_then(Result::err));
            return Review::Stop;
        }
        let (actor, path) = (actor.clone(), path.to_owned());
        Review::Ask(Box::new(move |_| {
            let question = Question {
                shown: Shown::text(messages::socket_action(program.as_deref(), &path).as_ref()),
                rulings: vec![ruling],
                action,
                is_recorded: true,
                cwd: self.gate.project(),
            };
            let decision = self
                .gate
                .try_to_allow(&question, &Dialler(&self, &actor, &path));
            let remember = |holder, time: Duration, answer| {
                (self.gate.grants()).remember(holder, covers, Lasts::For(time), answer)
            };
            match &decision {
                Ok(decision) => {
                    remember(holder, ONCE, Ok(()));
                    self.save_if_always(*decision, OpeningKind::Socket.of(&path));
                }
                Err(refusal) => {
                    remember(Holder::Session, REFUSAL, Err(refusal.clone()));
                    self.gate.note_refusal();
                    let remedy = self.gate.remedy(&OpeningKind::Socket.of(&path));
                    self.scratch.tell(&actor, &format!("{refusal} {remedy}"));
                }
            }
            decision.is_ok()
        }))
    }

    fn socket_ruling(&self, path: &Path, program: Option<&Path>) -> Ruling {
        let what = Shown::text(messages::socket_action(program, path).as_ref());
        let mut ruling = (self.gate.policy()).effect(RuleId::NETWORK, &what.to_string(), path);
        // So that `--approve floor:network`, which is about hosts, opens none.
        ruling.scope.forced = true;
        ruling
    }

    fn is_opened_socket(&self, path: &Path) -> bool {
        self.opened_sockets.iter().any(|it| path.starts_with(it))
    }

    fn is_closed_socket(&self, path: &Path) -> bool {
        let places = self.gate.policy().places();
        let mut closed =
            (places.secrets.iter().chain(&places.own)).chain(&self.setup.closed_sockets);
        // What the owner calls their folders says nothing.
        let around = [&places.project, &places.home].into_iter();
        let below = around.filter_map(|it| path.strip_prefix(it).ok()).next();
        let is_listed =
            |name: &std::ffi::OsStr| any_matches(&self.setup.closed_names, name.as_encoded_bytes());
        self.is_offline()
            || closed.any(|folder: &PathBuf| path.starts_with(folder))
            || below.unwrap_or(path).iter().any(is_listed)
    }

    /// `earlier` is the refusal of a question that has just been put.
    fn refuse_socket(&self, actor: &Actor, path: &Path, earlier: Option<String>) {
        let is_routine = path.iter().any(|name| ROUTINE.iter().any(|it| name == *it));
        let reason = if is_routine {
            ledger::ROUTINE
        } else {
            "a socket outside the session"
        };
        let (action, project) = (
            RawAction::text(Kind::Host, path.display()),
            self.gate.project(),
        );
        (self.gate).record_denial(action, project, &RuleId::OUTSIDE_SOCKET, reason);
        let opening = OpeningKind::Socket.of(path);
        let remedy = self.gate.remedy(&opening);
        if is_container_socket(path) {
            self.scratch.tell(actor, messages::CONTAINER_SOCKET);
        } else if let Some(refusal) = earlier {
            self.scratch.tell(actor, &format!("{refusal} {remedy}"));
        } else if !is_routine {
            let line = format!("{} {remedy}", messages::closed_socket(path));
            self.scratch.tell(actor, &format!("zapbox: {line}"));
            self.refusals.announce(&opening, || line);
        }
    }
}

/// Its probe outlives the connection, as that about a host does.
struct Dialler<'a>(&'a NetworkGuard, &'a Actor, &'a Path);

impl Asker for Dialler<'_> {
    fn is_waiting(&self) -> bool {
        true
    }

    fn tell(&self, line: &str) {
        self.1.tell(line);
    }

    fn is_opened(&self) -> bool {
        self.0.is_opened_socket(self.2)
    }
}
