//! `/cancel` and `/stop` do not wait for a download or an undo that came before them.

use super::invocation::{CommandError, CommandResult, Invocation};
use super::parse::Command;
use super::{check, steer};
use crate::Error;
use crate::page::quoted;

/// Obeys the first of them in `queue`, which is one topic's messages while the oldest is being
/// obeyed. False if there is none, or if it must wait for its turn after all.
pub fn overtake(queue: &[&Invocation]) -> Result<bool, Error> {
    for (place, invocation) in queue.iter().enumerate() {
        match invocation.command() {
            // These change which session a later message means.
            Ok(Command::Start(_) | Command::Fork | Command::Switch(_)) => break,
            Ok(halt @ (Command::Cancel | Command::Stop)) if place > 0 => {
                match (invocation.store).atomically(|| obey(invocation, &halt, &queue[..place])) {
                    Ok(()) => return Ok(true),
                    Err(CommandError::Refused(_)) => {}
                    Err(CommandError::Failed(cause)) => return Err(cause),
                }
            }
            _ => {}
        }
    }
    Ok(false)
}

/// The prompts that it overtakes go with it, or they would run after it.
fn obey(invocation: &Invocation, halt: &Command, earlier: &[&Invocation]) -> CommandResult {
    check(invocation, halt)?;
    if let Some(it) = invocation.target()? {
        for other in earlier {
            if let Ok(Command::Prompt(text)) = other.command()
                && other.target()?.is_some_and(|its| its.id == it.id)
            {
                // The other parts of an album have no words.
                let note = format!("Cancelled before it ran: {}", quoted(&text));
                other.commit(|| match text.is_empty() {
                    true => Ok(()),
                    false => other.note(&it, &note),
                })?;
            }
        }
    }
    match halt {
        Command::Stop => steer::stop(invocation),
        _ => steer::cancel(invocation),
    }
}
