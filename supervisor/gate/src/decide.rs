//! The decision that every kind of action ends in: the never tier, then allowances, then a probe.

use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use zapbox_base::{Opening, Shown};
use zapbox_policy::{Policy, RuleId, Ruling, Verdict};
use zapbox_store::{Answer, Outcome, Probe, Span, ledger};

use crate::ledger::{Ask, PendingEntry};
use crate::probe_queue::{LOOK_EVERY, Unasked};
use crate::{GateHandle, Grants, RawAction, Redactor, lock, messages};

/// The probe that resumes a paused session lasts as long as a probe can.
const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// That probe does not follow a no to the phone at once.
const REMIND_AFTER: Duration = Duration::from_secs(15 * 60);
const RETRY_AFTER: Duration = Duration::from_secs(2);

/// Whoever is held up until the gate has decided. A pair of closures is one too, in the order of
/// these methods.
pub trait Asker {
    /// A probe is withdrawn once this is false.
    fn is_waiting(&self) -> bool;
    /// Shows a line where the command's own errors would go.
    fn tell(&self, line: &str);
    /// The owner has said no, which some guards remember longer than silence.
    fn hear_no(&self) {}
    /// Whether `zapbox allow` has opened what it asks for, which settles its probe.
    fn is_opened(&self) -> bool {
        false
    }
}

impl<W: Fn() -> bool, T: Fn(&str)> Asker for (W, T) {
    fn is_waiting(&self) -> bool {
        self.0()
    }

    fn tell(&self, line: &str) {
        self.1(line)
    }
}

/// An action and the rules that speak about it.
pub struct Question<'a> {
    pub rulings: Vec<Ruling>,
    /// What the owner reads.
    pub shown: Shown,
    /// What the ledger keeps.
    pub action: RawAction,
    /// Whether the ledger keeps it even if no rule speaks about it.
    pub is_recorded: bool,
    pub cwd: &'a Path,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    /// No rule objects, or allowances cover those that do.
    Allowed,
    /// The owner said yes to this very action. With `always`, the guard saves that for later sessions.
    Approved {
        always: bool,
    },
    Refused,
}

impl GateHandle {
    /// A refusal has been explained to the asker by the time this returns.
    pub fn decide(&self, question: &Question, asker: &dyn Asker) -> Decision {
        self.try_to_allow(question, asker)
            .unwrap_or_else(|refusal| {
                self.note_refusal();
                asker.tell(&refusal);
                Decision::Refused
            })
    }

    /// As [`GateHandle::decide`], but the caller explains a refusal.
    pub fn try_to_allow(&self, question: &Question, asker: &dyn Asker) -> Result<Decision, String> {
        let (gate, settings) = (&self.0, &self.0.settings);
        let enforced = || question.rulings.iter().filter(|ruling| !ruling.observe);
        let deny = |ruling: &Ruling, reason: &str| {
            self.record_denial(question.action.clone(), question.cwd, &ruling.rule, reason);
        };
        if let Some(never) = enforced().find(|ruling| ruling.verdict == Verdict::Deny) {
            deny(never, "no approval can allow it");
            return Err(messages::never(never));
        }
        let open = || Vec::from_iter(enforced().filter(|ruling| self.must_ask(ruling)));
        let [first, others @ ..] = &open()[..] else {
            return self.let_through(question).map(|()| Decision::Allowed);
        };
        for ruling in open() {
            if let Some(refusal) = gate.grants.denial_for(ruling) {
                deny(ruling, "the owner has denied its kind");
                return Err(refusal);
            }
        }
        let Some(timeout) = settings.probe_timeout else {
            deny(first, ledger::UNANSWERABLE);
            return Err(messages::nobody_to_ask(first));
        };
        // A client gives up on its connection sooner than any grace ends.
        let grace = settings.grace.filter(|_| first.scope.destination.is_none());
        let (mut probe, ask) = self.probe(question, first, grace.unwrap_or_default(), timeout);
        probe.reason = messages::reasons(first, others);
        probe.stake = (first.subject.as_ref()).and_then(|it| (settings.stake)(it, &probe.reason));
        let label = format!("{} (probe {})", probe.rule, probe.id);
        let is_moot = || open().is_empty() || asker.is_opened();
        let outcome = gate.ask(&probe, &ask, asker, &is_moot);
        let ending = messages::ending(outcome.as_ref().ok());
        tracing::info!("{label}: {ending}");
        if let Ok(Outcome::Covered | Outcome::Answered(Answer::Approve | Answer::Allow(_))) =
            outcome
        {
            asker.tell(&messages::approved(&probe));
        }
        match outcome {
            Ok(Outcome::Answered(answer @ (Answer::Approve | Answer::Allow(_)))) => {
                if let Err(cause) = (settings.checkpoint)(&format!("before {label}")) {
                    asker.tell(&format!(
                        "zapbox: the checkpoint before this action is not whole: {cause}"
                    ));
                }
                self.accept(&answer, first, &probe);
                let always = answer == Answer::Allow(Span::Always);
                Ok(Decision::Approved { always })
            }
            Ok(Outcome::Covered) => Ok(Decision::Allowed),
            Ok(outcome) => {
                let refusal = messages::not_approved(first, &outcome);
                if let Outcome::Answered(answer) = outcome {
                    asker.hear_no();
                    self.keep_denial(&answer, first, &probe, &refusal);
                }
                Err(refusal)
            }
            Err(cause) => {
                deny(first, &cause.to_string());
                Err(match cause {
                    Unasked::Ending => messages::not_approved(first, &Outcome::Withdrawn),
                    _ => messages::refusal(first, &format!("It is denied because {cause}")),
                })
            }
        }
    }

    /// Returns only once the session may go on. If the owner has to be asked, `pause` is called
    /// first. It takes no checkpoint, which would copy files onto a disk that may be full.
    pub fn pause_until_approved(
        &self,
        question: &Question,
        pause: impl FnOnce(),
        paused: &dyn Asker,
    ) {
        let Some(ruling) = question.rulings.iter().find(|it| self.must_ask(it)) else {
            return drop(self.let_through(question));
        };
        self.0.is_paused.store(true, SeqCst);
        pause();
        self.await_yes(question, ruling, paused);
        self.0.is_paused.store(false, SeqCst);
    }

    fn await_yes(&self, question: &Question, ruling: &Ruling, paused: &dyn Asker) {
        let (gate, settings) = (&self.0, &self.0.settings);
        if let Some(timeout) = settings.probe_timeout {
            let grace = settings.grace.unwrap_or_default();
            let (probe, ask) = self.probe(question, ruling, grace, timeout);
            if let Ok(Outcome::Answered(answer)) = gate.ask(&probe, &ask, paused, &|| false)
                && self.accept(&answer, ruling, &probe)
            {
                return;
            }
        }
        // From here on a probe waits in the store alone, and takes no terminal's screen.
        let mut told = None;
        loop {
            let (probe, ask) = self.probe(question, ruling, REMIND_AFTER, YEAR);
            let added = gate.add_to_store_only(&probe, &ask);
            let was_added = told.replace(added.is_ok());
            if !gate.is_stopping() && (added.is_ok() || was_added != Some(false)) {
                let resume = match &added {
                    Ok(()) => format!("`zapbox approve {}` resumes it", probe.id),
                    Err(cause) => format!("It cannot be resumed yet, because {cause}"),
                };
                let (action, id) = (self.redactor().text(&probe.action), &gate.session);
                gate.notify(format!(
                    "the session stays paused ({}): it is about to {action}. \
                     `zapbox stop {id}` ends it. {resume}",
                    probe.rule
                ));
            }
            match added.map(|()| gate.wait(&probe, paused, &|| false)) {
                Ok(Ok(Outcome::Answered(Answer::Deny { .. }))) => continue,
                Ok(Ok(Outcome::Answered(answer)))
                    if self.accept(&answer, ruling, &probe) && !gate.is_stopping() =>
                {
                    return;
                }
                _ => {}
            }
            let began = Instant::now();
            while paused.is_waiting() && began.elapsed() < RETRY_AFTER {
                thread::sleep(LOOK_EVERY);
            }
        }
    }

    fn probe<'a>(
        &self,
        question: &'a Question,
        ruling: &Ruling,
        to_phone: Duration,
        timeout: Duration,
    ) -> (Probe, Ask<'a>) {
        let now = self.0.settings.clock.now();
        let probe = Probe {
            id: zapbox_store::new_id(),
            session: self.0.session.clone(),
            rule: ruling.rule.to_string(),
            reason: ruling.reason.clone(),
            action: question.shown.to_string(),
            cwd: Shown::text(question.cwd.as_os_str()).to_string(),
            allowance: messages::allowance(ruling),
            stake: None,
            send_at: now + to_phone,
            deadline: now + timeout,
        };
        let ask = Ask {
            action: &question.action,
            cwd: question.cwd,
            allowance: messages::quieted_by(ruling),
        };
        (probe, ask)
    }

    /// Returns whether the answer is a yes, having kept the allowance that it may give.
    fn accept(&self, answer: &Answer, ruling: &Ruling, probe: &Probe) -> bool {
        if let Answer::Allow(span) = answer {
            self.0
                .grants
                .add_allowance(ruling, *span, &probe.id, Ok(()));
            self.0.look_again.notify_all();
        }
        matches!(answer, Answer::Approve | Answer::Allow(_))
    }

    fn keep_denial(&self, answer: &Answer, ruling: &Ruling, probe: &Probe, refusal: &str) {
        let Some(span) = answer.span() else { return };
        (self.0.grants).add_allowance(ruling, span, &probe.id, Err(refusal.into()));
        if span == Span::Always
            && let Err(cause) = (self.0.settings.save_denial)(ruling)
        {
            self.notify(format!(
                "probe {} is denied for this session only: {cause}",
                probe.id
            ));
        }
    }

    pub fn must_ask(&self, ruling: &Ruling) -> bool {
        let in_force = ruling.rule != RuleId::POSTURE || self.asks_all();
        ruling.verdict == Verdict::Ask && in_force && self.0.grants.allowance_for(ruling).is_none()
    }

    /// Records an action that needs no probe, if it met an allowance or a watching rule.
    fn let_through(&self, question: &Question) -> Result<(), String> {
        if !question.is_recorded && self.why_allowed(&question.rulings).is_none() {
            return Ok(());
        }
        self.record_allowed(question.action.clone(), question.cwd, &question.rulings)
    }

    /// Records an action that needs no probe, with the allowance that covers one of `rulings`, if
    /// one does. The error is the refusal to tell: nothing is allowed that cannot be recorded.
    pub fn record_allowed(
        &self,
        action: RawAction,
        cwd: &Path,
        rulings: &[Ruling],
    ) -> Result<(), String> {
        let entry = self.entry(
            action,
            cwd,
            ledger::Verdict::Allow,
            self.why_allowed(rulings),
        );
        self.0.recorder.add(entry).map_err(|entry| {
            let reason = "the ledger cannot be written";
            self.record_denial(entry.action, cwd, &RuleId::LEDGER_UNWRITABLE, reason);
            self.note_refusal();
            messages::UNRECORDED.to_owned()
        })
    }

    /// Records an action that no rule objects to. It must not run if this returns false.
    pub fn record_routine(&self, action: RawAction, cwd: &Path, asker: &dyn Asker) -> bool {
        let recorded = self.record_allowed(action, cwd, &[]);
        recorded.inspect_err(|refusal| asker.tell(refusal)).is_ok()
    }

    fn why_allowed(&self, rulings: &[Ruling]) -> Option<(RuleId, String)> {
        let allowed = |it: &Ruling| Some((it.rule.clone(), self.0.grants.allowance_for(it)?));
        let watching = rulings.iter().find(|ruling| ruling.observe);
        (rulings.iter())
            .filter(|ruling| ruling.verdict == Verdict::Ask && !ruling.observe)
            .find_map(allowed)
            .or(watching.map(|it| (it.rule.clone(), ledger::ONLY_OBSERVED.to_owned())))
    }

    /// Records a refusal that no probe settled.
    pub fn record_denial(&self, action: RawAction, cwd: &Path, rule: &RuleId, reason: &str) {
        let cause = Some((rule.clone(), reason.into()));
        let entry = self.entry(action, cwd, ledger::Verdict::Deny, cause);
        self.0.recorder.add_denial(entry);
    }

    fn entry(
        &self,
        action: RawAction,
        cwd: &Path,
        verdict: ledger::Verdict,
        cause: Option<(RuleId, String)>,
    ) -> PendingEntry {
        PendingEntry {
            time: self.0.settings.clock.now(),
            action,
            cwd: cwd.to_owned(),
            verdict,
            cause,
            count: 1,
        }
    }

    /// Records the rules that only watch. They never block, not even when the record fails.
    pub fn observe(&self, question: &Question) {
        for ruling in question.rulings.iter().filter(|ruling| ruling.observe) {
            let _ = lock(&self.0.store).observe(&self.0.session, ruling.rule.as_str());
        }
    }

    /// Counts for `--fail-on-deny`.
    pub fn note_refusal(&self) {
        self.0.refused_any.store(true, SeqCst);
    }

    /// Tells the owner something that needs no answer.
    pub fn notify(&self, notice: String) {
        self.0.notify(notice);
    }

    pub fn tell_terminal(&self, notice: String) {
        self.0.tell_terminal(notice);
    }

    /// As [`GateHandle::notify`], for a thread that must not wait for the store. A line that
    /// `is_on_screen` already goes only to the phone.
    pub fn notify_soon(&self, notice: String, is_on_screen: bool) {
        if !is_on_screen {
            self.0.tell_terminal(notice.clone());
        }
        lock(&self.0.for_phone).push(notice);
        self.0.recorder.wake_writer();
    }

    /// The sentence that says how the owner opens this.
    pub fn remedy(&self, opening: &Opening) -> String {
        messages::remedy(opening, &self.0.session)
    }

    /// Whether the posture is `--probe yes`.
    pub fn asks_all(&self) -> bool {
        self.0.asks_all.load(SeqCst)
    }

    pub fn is_starting_up(&self) -> bool {
        self.0.is_starting_up.load(SeqCst)
    }

    pub fn policy(&self) -> &Policy {
        &self.0.settings.policy
    }

    pub fn project(&self) -> &Path {
        &self.policy().places().project
    }

    pub fn grants(&self) -> &Grants {
        &self.0.grants
    }

    pub fn redactor(&self) -> &Redactor {
        &self.0.recorder.redactor
    }
}
