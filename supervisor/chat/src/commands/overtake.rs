//! `/cancel` and `/stop` do not wait for a download or an undo that came before them.

use super::parse::{Command, quoted};
use super::request::{Done, Refusal, Request};
use super::{check, steer};
use crate::Error;

/// Obeys the first of them in `queue`, which is one topic's messages while the oldest is being
/// obeyed. False if there is none, or if it must wait for its turn after all.
pub fn overtake(queue: &[&Request]) -> Result<bool, Error> {
    for (place, request) in queue.iter().enumerate() {
        match request.command() {
            // These change which session a later message means.
            Ok(Command::Start(_) | Command::Fork | Command::Switch(_)) => break,
            Ok(halt @ (Command::Cancel | Command::Stop)) if place > 0 => {
                match (request.store).atomically(|| obey(request, &halt, &queue[..place])) {
                    Ok(()) => return Ok(true),
                    Err(Refusal::Told(_)) => {}
                    Err(Refusal::Failed(cause)) => return Err(cause),
                }
            }
            _ => {}
        }
    }
    Ok(false)
}

/// The prompts that it overtakes go with it, or they would run after it.
fn obey(request: &Request, halt: &Command, earlier: &[&Request]) -> Done {
    check(request, halt)?;
    if let Some(it) = request.meant()? {
        for other in earlier {
            if let Ok(Command::Prompt(text)) = other.command()
                && other.meant()?.is_some_and(|its| its.id == it.id)
            {
                // The other parts of an album have no words.
                other.commit(|| match text.is_empty() {
                    true => Ok(()),
                    false => {
                        other.note(&it, &format!("Cancelled before it ran: {}", quoted(&text)))
                    }
                })?;
            }
        }
    }
    match halt {
        Command::Stop => steer::stop(request),
        _ => steer::cancel(request),
    }
}
