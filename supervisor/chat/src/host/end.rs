//! The end of a conversation's session, and what becomes of its orders. None is dropped in silence.

use zapbox_session::Error as SessionError;
use zapbox_store::Error;

use super::conversation_store::ConversationStore;
use super::diagnostics::Diagnostics;
use crate::tables::{Order, OrderKind, PostKind};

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

impl From<SessionError> for End {
    fn from(cause: SessionError) -> End {
        End::Failed(match cause {
            SessionError::NotFound { command, hint } => {
                format!("{command} is not installed. {hint}.")
            }
            cause => format!("The session failed: {cause}."),
        })
    }
}

impl From<Error> for End {
    fn from(cause: Error) -> End {
        SessionError::from(cause).into()
    }
}

impl End {
    /// Finishes the orders that this end settles, and tells the owner. The rest wait for the next host.
    pub fn settle(
        &self,
        chat: &ConversationStore,
        was_prompted: bool,
        diagnostics: Option<&Diagnostics>,
    ) -> Result<(), Error> {
        chat.store.atomically(|| {
            let is_error = matches!(self, End::Exited(_) | End::Failed(_));
            // The next host would fail in the same way, and so on for ever.
            let never_began = is_error && !was_prompted;
            let mut orders = chat.orders()?;
            let in_turn = orders.iter().any(|order| order.is_taken);
            orders.retain(|order| match order.kind {
                _ if never_began || matches!(self, End::Stopped) => true,
                OrderKind::Prompt => order.is_taken,
                OrderKind::Cancel => in_turn,
                OrderKind::Rest => true,
            });
            orders.iter().try_for_each(|order| chat.finish(order))?;

            let mut lines = Vec::from_iter(self.cause(chat, in_turn || never_began)?);
            lines.extend(
                diagnostics
                    .filter(|_| is_error)
                    .and_then(|it| last_words(it, chat)),
            );
            if in_turn && !matches!(self, End::Stopped | End::Forced) {
                lines.push(BROKEN_OFF.into());
            }
            lines.extend(not_run(&orders));
            let kind = match self {
                End::Exited(_) | End::Failed(_) | End::Signalled => PostKind::Failure,
                End::Stopped | End::Rest | End::Forced => PostKind::Note,
            };
            if !lines.is_empty() {
                chat.post(kind, &lines.join("\n"))?;
            }
            Ok(())
        })
    }

    /// `None` if the owner knows already, or has no need to.
    fn cause(&self, chat: &ConversationStore, had_work: bool) -> Result<Option<String>, Error> {
        Ok(match self {
            End::Stopped if chat.conversation()?.is_open => {
                chat.change(|it| it.is_open = false)?;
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

fn last_words(diagnostics: &Diagnostics, chat: &ConversationStore) -> Option<String> {
    let (words, folder) = (diagnostics.stderr_tail(), diagnostics.folder.display());
    (!words.is_empty()).then(|| format!("Its last words, kept in {folder}:\n{}", chat.quote(words)))
}

fn not_run(finished: &[Order]) -> Option<String> {
    match finished.iter().filter(|it| it.is_queued_prompt()).count() {
        0 => None,
        1 => Some("Your last message was not run.".into()),
        count => Some(format!("Your last {count} messages were not run.")),
    }
}
