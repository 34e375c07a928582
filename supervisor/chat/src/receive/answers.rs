//! Turns the owner's taps and replies into answers.

use zapbox_base::Context;
use zapbox_store::{Answer, Error, Medium, Outcome, Store};

use crate::message::ChatMessage;
use crate::platform::Tap;
use crate::question::ending_words;
use crate::tables::{ChatLink, Delivery, Room, deliveries};

/// What became of a tap or a reply, in words for the owner: recorded, or refused.
pub type AnswerResult = Result<String, String>;

pub fn tap(store: &Store, link: &ChatLink, tap: &Tap) -> Result<AnswerResult, Error> {
    let refuse = |why| Ok(Err(format!("{why}. Nothing changed.")));
    let place = (tap.place.as_ref())
        .and_then(|(chat, message)| Some((link.owners_room(&tap.sender, chat)?, message)));
    let Some((room, message)) = place else {
        return refuse("Only the linked owner can answer, in the linked chat");
    };
    // A tap's data need not come from the message that it names, so both are checked.
    let found = deliveries::of_button(store, &room, &tap.data)?
        .filter(|(delivery, _)| delivery.message.as_ref().is_none_or(|sent| sent == message));
    let Some((delivery, button)) = found else {
        return refuse("This button is not valid");
    };
    if delivery.message.is_none() {
        // The data was sent once, so the owner's having it is the confirmation that never came.
        deliveries::confirm(store, delivery.id, message)?;
    }
    record(store, link, &delivery, button.answer.clone())
}

/// `None` if the message replies to no page of a probe. The caller has checked who sent it, and where.
pub fn reply(
    context: &Context,
    store: &Store,
    link: &ChatLink,
    room: &Room,
    message: &ChatMessage,
) -> Result<Option<AnswerResult>, Error> {
    let delivery = message
        .reply_to
        .as_ref()
        .map(|id| deliveries::of_message(store, room, id));
    let Some(delivery) = delivery.transpose()?.flatten() else {
        return Ok(None);
    };
    let reason =
        (!message.text.is_empty()).then(|| zapbox_config::scrubbed(context, &message.text));
    record(store, link, &delivery, Answer::deny(reason)).map(Some)
}

fn record(
    store: &Store,
    link: &ChatLink,
    delivery: &Delivery,
    answer: Answer,
) -> Result<AnswerResult, Error> {
    // Only the linked owner's answers get this far.
    let owner = (link.binding.as_ref()).map(|it| format!("{} (id {})", it.owner_name, it.owner));
    let medium = Medium::Chat {
        platform: &link.platform,
        owner: &owner.unwrap_or_default(),
    };
    // Or the probe of a dead supervisor would read as approved.
    store.close_crashed()?;
    match store.answer(&delivery.probe, answer.clone(), medium) {
        Ok(()) => Ok(Ok(ending_words(&Outcome::Answered(answer), None))),
        Err(Error::Settled { outcome, .. }) => {
            Ok(Err(format!("Too late, so nothing changed: {outcome}.")))
        }
        Err(other) => Err(other),
    }
}
