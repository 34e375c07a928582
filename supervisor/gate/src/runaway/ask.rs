//! Keeps a runaway session paused until the owner says yes.

use std::cell::RefCell;
use std::ffi::OsString;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use zapbox_base::Shown;
use zapbox_policy::Ruling;
use zapbox_sandbox::{Pause, Process};
use zapbox_store::{Answer, Kind, Outcome, Probe};

use super::RUNAWAY;
use crate::decide::Question;
use crate::desk::Unasked;
use crate::record::{self, Ask, Deed};
use crate::{Asker, Gate, allowances, lock};

/// The program is there to be recognised, so a long command line is cut.
const MOST_WORDS: usize = 20;
/// The probe that resumes a session lasts as long as a probe can.
const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// That probe does not follow a no to the phone at once.
const REMIND_AFTER: Duration = Duration::from_secs(15 * 60);
const RETRY_AFTER: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// The paused session. Each look at it keeps it paused.
struct Paused<'a>(RefCell<&'a mut Pause>);

impl Paused<'_> {
    fn sleep(&self, time: Duration) {
        let began = Instant::now();
        while self.is_waiting() && began.elapsed() < time {
            thread::sleep(LOOK_EVERY);
        }
    }
}

impl Asker for Paused<'_> {
    fn is_waiting(&self) -> bool {
        self.0.borrow_mut().maintain();
        true
    }

    fn tell(&self, _: &str) {}
}

impl Gate {
    /// Returns once the session may go on, and the caller then ends the pause. `what` is running out, and is not escaped.
    pub(super) fn ask_about_runaway(
        &self,
        what: &str,
        culprit: Option<Process>,
        pause: &mut Pause,
        free_room: impl FnOnce(),
    ) {
        let project = &self.0.scratch.project;
        let ruling =
            (self.0.policy).effect(RUNAWAY, &Shown::text(what.as_ref()).to_string(), project);
        let argv = culprit.map(|it| it.argv()).filter(|argv| !argv.is_empty());
        let mut argv = argv.unwrap_or_else(|| vec![OsString::from("[a program that has ended]")]);
        let remark = ["#".into(), format!("about to use up {what}").into()];
        let deed = Deed::words(Kind::Command, [&argv[..], &remark].concat());
        if argv.len() > MOST_WORDS {
            argv.splice(MOST_WORDS.., ["...".into()]);
        }
        let cwd = culprit.and_then(|it| it.cwd()).unwrap_or(project.clone());
        let question = Question {
            rulings: vec![ruling.clone()],
            // A list of probes shows no reason, so this says it too.
            action: Shown::text(format!("use up {what}").as_ref())
                .followed_by(", by ", &Shown::command(&argv)),
            deed,
            is_recorded: true,
            cwd: &cwd,
        };
        if !self.must_ask(&ruling) {
            return drop(self.let_through(&question));
        }
        self.0.is_paused.store(true, Ordering::SeqCst);
        pause.begin();
        // Only now, or the session would take this room too.
        free_room();
        self.await_yes(&ruling, &question, &Paused(pause.into()));
        self.0.is_paused.store(false, Ordering::SeqCst);
    }

    /// It does not use [`Gate::decide`], whose checkpoint would copy files onto the full disk.
    fn await_yes(&self, ruling: &Ruling, question: &Question, paused: &Paused) {
        let desk = &self.0.desk;
        let ask = Ask {
            deed: &question.deed,
            cwd: question.cwd,
            allowance: record::quieted_by(ruling),
        };
        let probe = |to_phone: Duration, lasts: Duration| Probe {
            id: zapbox_store::new_id(),
            session: desk.session.clone(),
            rule: ruling.rule.clone(),
            reason: ruling.reason.clone(),
            action: question.action.to_string(),
            cwd: Shown::text(question.cwd.as_os_str()).to_string(),
            allowance: allowances::describe(ruling),
            stake: None,
            send_at: SystemTime::now() + to_phone,
            deadline: SystemTime::now() + lasts,
        };
        let is_yes = |probe: &Probe, outcome: Option<Outcome>| match outcome {
            Some(Outcome::Answered(Answer::Allow(span))) => {
                lock(&self.0.allowances).add(ruling, span, &probe.id);
                true
            }
            outcome => outcome == Some(Outcome::Answered(Answer::Approve)),
        };
        if let Some(timeout) = self.0.probe_timeout {
            let first = probe(self.0.grace.unwrap_or_default(), timeout);
            if is_yes(
                &first,
                desk.ask(first.clone(), &ask, paused, &|| false).ok(),
            ) {
                return;
            }
        }
        // From here on a probe waits in the store alone, and takes no terminal's screen.
        let mut told = None;
        loop {
            let standing = probe(REMIND_AFTER, YEAR);
            let added = self.add_standing_probe(&standing, &ask);
            let was_added = told.replace(added.is_ok());
            if !desk.is_stopping() && (added.is_ok() || was_added != Some(false)) {
                let resume = match &added {
                    Ok(()) => format!("`zapbox approve {}` resumes it", standing.id),
                    Err(cause) => format!("It cannot be resumed yet, because {cause}"),
                };
                let (action, id) = (self.redactor().text(&standing.action), &desk.session);
                desk.notify(format!(
                    "the session stays paused ({RUNAWAY}): it is about to {action}. \
                     `zapbox stop {id}` ends it. {resume}"
                ));
            }
            let outcome = added
                .ok()
                .and_then(|()| desk.wait(&standing, paused, &|| false).ok());
            match outcome {
                Some(Outcome::Answered(Answer::Deny { .. })) => {}
                _ if is_yes(&standing, outcome) && !desk.is_stopping() => return,
                _ => paused.sleep(RETRY_AFTER),
            }
        }
    }

    fn add_standing_probe(&self, probe: &Probe, ask: &Ask) -> Result<(), Unasked> {
        let desk = &self.0.desk;
        if desk.is_stopping() {
            return Err(Unasked::Ending);
        }
        let store = lock(&desk.store);
        desk.recorder.flush(&store)?;
        let added = store.add_probe(probe, desk.recorder.ask_event(probe, ask));
        // Its row may be there without its text.
        Ok(added.inspect_err(|_| drop(store.abandon(&probe.id, Outcome::Withdrawn)))?)
    }
}
