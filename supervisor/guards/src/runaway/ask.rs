//! Keeps a runaway session paused until the owner says yes.

use std::cell::RefCell;
use std::ffi::OsString;

use zapbox_base::Shown;
use zapbox_gate::{Question, RawAction};
use zapbox_policy::RuleId;
use zapbox_sandbox::{Pause, Process};
use zapbox_store::Kind;

use super::RunawayGuard;

/// The program is there to be recognised, so a long command line is cut.
const MOST_WORDS: usize = 20;

impl RunawayGuard {
    /// Returns once the session may go on, and the caller then ends the pause. `what` is running out, and is not escaped.
    pub(super) fn ask_about_runaway(
        &self,
        what: &str,
        culprit: Option<Process>,
        pause: &mut Pause,
        free_room: impl FnOnce(),
    ) {
        let project = self.gate.project();
        let ruling = self.gate.policy().effect(
            RuleId::RUNAWAY,
            &Shown::text(what.as_ref()).to_string(),
            project,
        );
        let argv = culprit.map(|it| it.argv()).filter(|argv| !argv.is_empty());
        let mut argv = argv.unwrap_or_else(|| vec![OsString::from("[a program that has ended]")]);
        let remark = ["#".into(), format!("about to use up {what}").into()];
        let action = RawAction::words(Kind::Command, [&argv[..], &remark].concat());
        if argv.len() > MOST_WORDS {
            argv.splice(MOST_WORDS.., ["...".into()]);
        }
        let cwd = culprit.and_then(|it| it.cwd()).unwrap_or(project.into());
        let question = Question {
            rulings: vec![ruling],
            // A list of probes shows no reason, so this says it too.
            shown: Shown::text(format!("use up {what}").as_ref())
                .followed_by(", by ", &Shown::command(&argv)),
            action,
            is_recorded: true,
            cwd: &cwd,
        };
        let pause = RefCell::new(pause);
        let begin = || {
            pause.borrow_mut().begin();
            // Only now, or the session would take this room too.
            free_room();
        };
        // Each look at the session keeps it paused.
        let keep_paused = || {
            pause.borrow_mut().maintain();
            true
        };
        (self.gate).pause_until_approved(&question, begin, &(keep_paused, |_: &str| {}));
    }
}
