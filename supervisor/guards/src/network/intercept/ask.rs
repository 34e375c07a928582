//! The questions about a connection that the proxy reads: an upload, a key to lend, and a plain tunnel.

use std::path::PathBuf;
use std::sync::Arc;

use hyper::StatusCode;
use hyper::http::request::Parts;
use tokio::task::spawn_blocking;
use zapbox_base::Shown;
use zapbox_gate::{Covers, Holder, Lasts, Question, RawAction, lock};
use zapbox_policy::{RuleId, Ruling};
use zapbox_sandbox::files::Ancestor;
use zapbox_store::ledger::Kind;

use super::exchange::Refusal;
use super::{Admitted, Connection, Role, lend};
use crate::network::messages;
use crate::network::permit::REFUSAL;

/// Of a path, in a question.
const LONGEST_SHOWN: usize = 200;

impl Connection {
    pub(super) async fn ask_to_upload(
        &self,
        head: &Parts,
        size: Option<u64>,
        why: &str,
    ) -> Result<(), Refusal> {
        if self.admitted.role == Role::Registry
            && self
                .admitted
                .guard
                .is_publishing(self.admitted.actor.as_ref())
        {
            return Ok(());
        }
        let size = size.map_or("an unknown size".into(), |it| format!("{it} bytes"));
        let action = format!("{} ({size})", self.admitted.describe(head));
        let what = format!("send {} to {}{why}", size, self.admitted.target);
        let ruling = self.admitted.ruling(RuleId::UPLOAD, &what);
        let refused = |words: String| {
            self.admitted.guard.gate.note_refusal();
            self.admitted.tell(&words);
            (StatusCode::FORBIDDEN, words)
        };
        self.ask(ruling, action).await.map_err(refused)
    }

    /// Asks about each masked key of this host's service that the request carries.
    pub(super) async fn offer_keys(&self, head: &Parts) {
        let Admitted {
            guard,
            actor,
            target,
            ..
        } = &*self.admitted;
        let mut keys = guard.setup.loans.to_offer(actor.as_ref(), target);
        keys.retain(|key| lend::carries(head, key));
        if !keys.is_empty() {
            let what = messages::offer(&keys, target);
            let mut ruling = self.admitted.ruling(RuleId::NETWORK, "");
            (ruling.rule, ruling.reason) = (
                RuleId::CREDENTIALS,
                format!("A yes {what}. A no sends the placeholder."),
            );
            // An allowance for git's logins is not about this.
            ruling.scope.forced = true;
            let answer = self.ask(ruling, self.admitted.describe(head)).await;
            guard
                .setup
                .loans
                .settle_offer(&keys, target, answer.is_ok());
        }
    }

    /// The question is withdrawn when the client gives its request up.
    async fn ask(&self, ruling: Ruling, action: String) -> Result<(), String> {
        let (admitted, waiting) = (self.admitted.clone(), Arc::new(()));
        let waits = Arc::downgrade(&waiting);
        let answer =
            spawn_blocking(move || admitted.ask(ruling, &action, &|| waits.strong_count() > 0));
        let answer = answer.await.unwrap_or_else(|cause| Err(cause.to_string()));
        drop(waiting);
        answer
    }
}

impl Admitted {
    pub(super) fn refuse_new_key(&self, head: &Parts) -> Refusal {
        let (gate, action) = (
            &self.guard.gate,
            RawAction::text(Kind::Host, self.describe(head)),
        );
        gate.record_denial(
            action,
            gate.project(),
            &RuleId::SECRET,
            "it would make a new key",
        );
        gate.note_refusal();
        self.tell(messages::NEW_KEY);
        (StatusCode::FORBIDDEN, messages::NEW_KEY.into())
    }

    /// Whether this program has a yes to a plain tunnel. It waits while that is being asked.
    pub(in crate::network) fn has_tunnel(&self) -> bool {
        let grants = self.guard.gate.grants();
        let is_asked = || grants.is_held([self.program()], &Covers::Changes(RuleId::UPLOAD, None));
        let _answered = is_asked().then(|| lock(&self.guard.tunnel_question));
        grants.is_held([self.program()], &self.tunnel())
    }

    /// The client has gone by now. The answer is for its next attempt.
    pub(super) fn ask_for_tunnel(&self) {
        let (grants, asked) = (
            self.guard.gate.grants(),
            Covers::Changes(RuleId::UPLOAD, None),
        );
        let _turn = lock(&self.guard.tunnel_question);
        if grants.claim([self.program()], &self.tunnel()).is_some() {
            return;
        }
        grants.give(self.program(), asked.clone(), Lasts::WithHolder);
        let what = format!(
            "get a plain tunnel to {} for this program, which does not trust the session's certificate authority. \
             A tunnel cannot be read: it permits uploads, and no key is lent in it",
            self.target
        );
        let mut ruling = self.ruling(RuleId::UPLOAD, &what);
        // An allowance covers the program, and not every program's uploads to the host.
        ruling.scope.destination = None;
        ruling.scope.place = self
            .caller()
            .and_then(|it| it.program.clone())
            .unwrap_or("/unknown".into());
        self.tell(messages::DISTRUST);
        let answer = self.ask(
            ruling,
            &format!(
                "plain tunnel, which permits uploads, to {}{}",
                self.target,
                self.from()
            ),
            &|| true,
        );
        let lasts = if answer.is_ok() {
            Lasts::WithHolder
        } else {
            Lasts::For(REFUSAL)
        };
        answer.as_ref().err().inspect(|refusal| self.tell(refusal));
        grants.remember(self.program(), self.tunnel(), lasts, answer);
        grants.revoke(self.program(), |it| *it == asked);
    }

    pub(super) fn note_trust(&self) {
        if !self.is_known_to_trust() {
            (self.guard.gate.grants()).give(self.process(), Covers::Trusts, Lasts::WithHolder);
        }
    }

    /// Clients also open connections that they never use.
    pub(super) fn is_known_to_trust(&self) -> bool {
        self.guard
            .gate
            .grants()
            .is_held([self.process()], &Covers::Trusts)
            || self.is_first_agent()
    }

    /// Where callers cannot be told, any may be the agent.
    pub(super) fn is_first_agent(&self) -> bool {
        (self.actor.as_ref()).is_none_or(|actor| self.guard.scratch.is_first_agent(actor))
    }

    pub(super) fn tell(&self, line: &str) {
        self.actor
            .as_ref()
            .inspect(|actor| _ = self.guard.scratch.tell(actor, line));
    }

    fn ask(&self, ruling: Ruling, action: &str, waits: &dyn Fn() -> bool) -> Result<(), String> {
        let question = Question {
            rulings: vec![ruling],
            shown: Shown::text(action.as_ref()),
            action: RawAction::text(Kind::Host, action),
            is_recorded: true,
            cwd: self.guard.gate.project(),
        };
        let asker = (waits, |line: &str| self.tell(line));
        self.guard.gate.try_to_allow(&question, &asker).map(drop)
    }

    fn ruling(&self, rule: RuleId, what: &str) -> Ruling {
        let (gate, what) = (&self.guard.gate, Shown::text(what.as_ref()).to_string());
        let mut ruling = gate.policy().effect(rule, &what, gate.project());
        ruling.scope.destination = Some(self.target.rule());
        ruling
    }

    fn describe(&self, head: &Parts) -> String {
        let path = head.uri.path_and_query().map_or("/", |it| it.as_str());
        let shown = &path[..path.floor_char_boundary(LONGEST_SHOWN)];
        let rest = if shown.len() < path.len() {
            format!("... (a path of {} bytes)", path.len())
        } else {
            String::new()
        };
        format!(
            "{} {}{shown}{rest}{}",
            head.method,
            self.target.authority(443),
            self.from()
        )
    }

    fn from(&self) -> String {
        let program = self.caller().and_then(|it| it.program.as_ref());
        program.map_or(String::new(), |it| format!(" from {}", it.display()))
    }

    fn caller(&self) -> Option<&Ancestor> {
        self.actor.as_ref()?.lineage().first()
    }

    fn program(&self) -> Holder {
        Holder::Program(self.caller().and_then(|it| it.program.clone()))
    }

    fn process(&self) -> Holder {
        self.caller()
            .map_or(Holder::Session, |it| it.process.into())
    }

    fn tunnel(&self) -> Covers {
        Covers::Changes(RuleId::UPLOAD, Some(PathBuf::from(self.target.to_string())))
    }
}
