//! Turns the owner's taps and replies into answers. The caller has checked who sent them, and where.

use zapbox_store::{Answer, Delivery, Error, Medium, Outcome, Room, Store};

use crate::buttons::Button;
use crate::question::ending_words;

/// What became of a tap or a reply, in words for the owner.
pub enum Heard {
    Recorded(String),
    Refused(String),
}

/// A tap's data need not come from the message that it names, so both are checked.
pub fn tap(
    store: &Store,
    medium: Medium,
    room: Room,
    message: i64,
    data: &str,
) -> Result<Heard, Error> {
    let found = store
        .delivery_of_button(room, data)?
        .filter(|(delivery, _)| delivery.message.is_none_or(|known| known == message))
        .and_then(|(delivery, name)| Some((delivery, Button::named(&name)?)));
    let Some((delivery, button)) = found else {
        return Ok(Heard::Refused(
            "This button is not valid. Nothing changed.".to_owned(),
        ));
    };
    if delivery.message.is_none() {
        // The data was sent once, so the owner's having it is the confirmation that never came.
        store.confirm_delivery(delivery.id, message)?;
    }
    record(store, medium, &delivery, button.answer.clone())
}

/// `None` if the message that was replied to is no page of a probe. `reason` is scrubbed already.
pub fn reply(
    store: &Store,
    medium: Medium,
    room: Room,
    message: i64,
    reason: Option<String>,
) -> Result<Option<Heard>, Error> {
    store
        .delivery_of_message(room, message)?
        .map(|delivery| record(store, medium, &delivery, Answer::Deny { reason }))
        .transpose()
}

fn record(
    store: &Store,
    medium: Medium,
    delivery: &Delivery,
    answer: Answer,
) -> Result<Heard, Error> {
    // Or the probe of a dead supervisor would read as approved.
    store.close_crashed()?;
    match store.answer(&delivery.probe, answer.clone(), medium) {
        Ok(()) => Ok(Heard::Recorded(ending_words(
            &Outcome::Answered(answer),
            None,
        ))),
        Err(Error::Settled { outcome, .. }) => Ok(Heard::Refused(format!(
            "Too late, so nothing changed: {outcome}."
        ))),
        Err(other) => Err(other),
    }
}
