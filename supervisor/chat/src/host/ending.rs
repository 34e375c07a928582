//! The end of a conversation's session, and what becomes of its orders. None is dropped in silence.

use std::os::fd::AsFd;
use std::time::Instant;

use nix::poll::PollFlags;
use zapbox_sandbox::{Event, Signal};
use zapbox_store::{Order, OrderKind, PostKind};

use super::diagnostics::Diagnostics;
use super::events::{GRACE, Host};
use super::voice::Voice;
use zapbox_session::Error;
use zapbox_session::wait_for;

const BROKEN_OFF: &str = "The turn was broken off, and may have run in part. It is not run again, and what waited for your answer is denied. Your next message resumes the session.";

pub enum End {
    /// By `/stop` or `zapbox stop`. Only this closes the conversation.
    Stopped,
    Rest,
    /// As at a reboot.
    Signalled,
    /// A cancel that the agent did not heed.
    Forced,
    Exited(u8),
    /// With words for the owner.
    Failed(String),
}

impl From<Error> for End {
    fn from(cause: Error) -> End {
        End::Failed(match cause {
            Error::NotFound { command, hint } => format!("{command} is not installed. {hint}."),
            cause => format!("The session failed: {cause}."),
        })
    }
}

impl From<zapbox_store::Error> for End {
    fn from(cause: zapbox_store::Error) -> End {
        Error::from(cause).into()
    }
}

/// How far a session got.
pub struct Past<'a> {
    was_prompted: bool,
    diagnostics: &'a Diagnostics,
}

impl End {
    /// Finishes the orders that this end settles, and tells the owner. The rest wait for the next host.
    pub fn settle(&self, voice: &Voice, past: Option<Past>) -> Result<(), zapbox_store::Error> {
        voice.store.atomically(|| {
            let is_trouble = matches!(self, End::Exited(_) | End::Failed(_));
            // The next host would fail in the same way, and so on for ever.
            let never_began = is_trouble && !past.as_ref().is_some_and(|past| past.was_prompted);
            let mut orders = voice.orders()?;
            let in_turn = orders.iter().any(|order| order.is_taken);
            orders.retain(|order| match order.kind {
                _ if never_began || matches!(self, End::Stopped) => true,
                OrderKind::Prompt => order.is_taken,
                OrderKind::Cancel => in_turn,
                OrderKind::Rest => true,
            });
            orders.iter().try_for_each(|order| voice.finish(order))?;

            let mut lines = Vec::from_iter(self.cause(voice, in_turn || never_began)?);
            lines.extend(
                past.filter(|_| is_trouble)
                    .and_then(|past| past.last_words(voice)),
            );
            if in_turn && !matches!(self, End::Stopped | End::Forced) {
                lines.push(BROKEN_OFF.into());
            }
            lines.extend(not_run(&orders));
            let is_failure = is_trouble || matches!(self, End::Signalled);
            let kind = if is_failure {
                PostKind::Failure
            } else {
                PostKind::Note
            };
            if !lines.is_empty() {
                voice.post(kind, &lines.join("\n"))?;
            }
            Ok(())
        })
    }

    /// `None` if the owner knows already, or has no need to.
    fn cause(&self, voice: &Voice, had_work: bool) -> Result<Option<String>, zapbox_store::Error> {
        Ok(match self {
            End::Stopped if voice.conversation()?.is_open => {
                voice.change(|it| it.is_open = false)?;
                Some("This session was stopped on the machine. /start begins another.".into())
            }
            End::Signalled if had_work => Some("zapbox was told to end, as it is at a restart.".into()),
            End::Exited(0) if !had_work => None,
            End::Exited(status) if had_work => Some(format!("The agent exited with status {status}.")),
            End::Exited(status) => Some(format!("The agent exited with status {status}. Your next message resumes the session.")),
            End::Forced => Some("Cancelled. The agent did not stop, so it was ended; your next message resumes the session.".into()),
            End::Failed(words) => Some(words.clone()),
            End::Stopped | End::Rest | End::Signalled => None,
        })
    }
}

impl Past<'_> {
    fn last_words(&self, voice: &Voice) -> Option<String> {
        let (words, folder) = (
            self.diagnostics.last_words(),
            self.diagnostics.folder.display(),
        );
        (!words.is_empty())
            .then(|| format!("Its last words, kept in {folder}:\n{}", voice.quote(words)))
    }
}

fn not_run(finished: &[Order]) -> Option<String> {
    let is_unseen = |order: &&Order| order.kind == OrderKind::Prompt && !order.is_taken;
    match finished.iter().filter(is_unseen).count() {
        0 => None,
        1 => Some("Your last message was not run.".into()),
        count => Some(format!("Your last {count} messages were not run.")),
    }
}

impl Host<'_> {
    /// The processes go first, so that a finished order means that nothing runs any more.
    pub fn close(mut self, end: End) -> Result<(), Error> {
        let status = self.end_agent();
        let closed = self.guards.close(&self.gate, status);
        // Whatever ended the session, a closed conversation has no next one to leave orders to.
        let end = if self.voice.conversation()?.is_open {
            end
        } else {
            End::Stopped
        };
        self.transcript.end_turn(self.voice)?;
        super::outbox::collect(&self.plan.runtime.temp(), self.voice)?.post(self.voice)?;
        let past = Past {
            was_prompted: self.is_prompted,
            diagnostics: &self.link.diagnostics,
        };
        end.settle(self.voice, Some(past))?;
        Ok(closed.and(
            self.plan
                .retention
                .prune(&self.gate, &self.plan.context.clock),
        )?)
    }

    /// Gives the agent a moment to save its history. Returns its status, once the whole tree is gone.
    fn end_agent(&mut self) -> u8 {
        // What this misses ends with the tree, and with the gate.
        let _ = self.end_work();
        self.link.hang_up();
        self.monitor.signal(Signal::SIGTERM);
        let deadline = Instant::now() + GRACE;
        loop {
            if let Some(status) = self.exited {
                return status;
            }
            let left = deadline.saturating_duration_since(Instant::now());
            let ready = wait_for(
                [Some((self.monitor.as_fd(), PollFlags::POLLIN))],
                Some(left),
            );
            if left.is_zero() || !ready.is_ok_and(|[flags]| !flags.is_empty()) {
                self.monitor.end();
            }
            if let Event::Exited(status) = self.monitor.next_event() {
                self.exited = Some(status);
            }
        }
    }
}
