//! The chat messages that carry probes, and their buttons.
//!
//! With these rows a new `serve` carries on where a killed one stopped. They hold none of a probe's text.

use std::time::{Duration, SystemTime};

use rusqlite::Params;
use zapbox_store::{Error, Medium, Outcome, Store, from_millis, to_millis};

use super::Room;
use crate::buttons::Button;

/// How long after its deadline a late answer is still told how the probe ended.
const REMEMBERED: Duration = Duration::from_secs(2 * 24 * 60 * 60);

/// One attempt to send one page of a probe.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub id: i64,
    pub probe: String,
    pub topic: Option<String>,
    /// `None` until the chat confirms it. A message can arrive though its confirmation is lost.
    pub message: Option<String>,
    pub deadline: SystemTime,
}

/// Records a page before it is sent. Each button comes with its random data.
pub(crate) fn begin(
    store: &Store,
    room: &Room,
    topic: Option<&str>,
    probe: &str,
    page: u32,
    buttons: &[(&Button, String)],
) -> Result<i64, Error> {
    store.atomically(|| {
        let sql = "INSERT INTO deliveries (bot, chat, topic, probe, page, open) VALUES (?, ?, ?, ?, ?, ?)";
        let is_open = !buttons.is_empty();
        let id = store.insert(sql, (&room.bot, &room.chat, topic, probe, page, is_open))?;
        let sql = "INSERT INTO buttons (data, delivery, name) VALUES (?, ?, ?)";
        for (button, data) in buttons {
            store.execute(sql, (data, id, button.name))?;
        }
        Ok(id)
    })
}

pub fn confirm(store: &Store, id: i64, message: &str) -> Result<(), Error> {
    let sql = "UPDATE deliveries SET message = ?2 WHERE id = ?1";
    store.execute(sql, (id, message))
}

/// For a page that the chat refused.
pub fn cancel(store: &Store, id: i64) -> Result<(), Error> {
    store.execute("DELETE FROM buttons WHERE delivery = ?1", [id])?;
    store.execute("DELETE FROM deliveries WHERE id = ?1", [id])
}

/// Its message needs no further edit.
pub fn close(store: &Store, id: i64) -> Result<(), Error> {
    store.execute("UPDATE deliveries SET open = 0 WHERE id = ?1", [id])
}

/// How many of a probe's pages have arrived in a topic.
pub fn pages_delivered(
    store: &Store,
    room: &Room,
    topic: Option<&str>,
    probe: &str,
) -> Result<u32, Error> {
    let sql = "SELECT count(DISTINCT page) FROM deliveries
               WHERE bot = ?1 AND chat = ?2 AND topic IS ?3 AND probe = ?4 AND message NOT NULL";
    let count = store.value(sql, (&room.bot, &room.chat, topic, probe))?;
    Ok(count.unwrap_or(0))
}

/// The messages that show buttons, oldest first.
pub fn open_in(store: &Store, room: &Room) -> Result<Vec<Delivery>, Error> {
    select(store, "open AND message NOT NULL", [&room.bot, &room.chat])
}

pub fn of_message(store: &Store, room: &Room, message: &str) -> Result<Option<Delivery>, Error> {
    Ok(select(store, "message = ?3", [&room.bot, &room.chat, message])?.pop())
}

/// The delivery that has a button with this data, and the button.
pub(crate) fn of_button(
    store: &Store,
    room: &Room,
    data: &str,
) -> Result<Option<(Delivery, &'static Button)>, Error> {
    let sql = "SELECT delivery, name FROM buttons WHERE data = ?1";
    let Some((id, name)) = store.row::<(i64, String)>(sql, [data])? else {
        return Ok(None);
    };
    let delivery = select(store, "deliveries.id = ?3", (&room.bot, &room.chat, id))?.pop();
    Ok(delivery.zip(Button::named(&name)))
}

/// How a delivered probe ended, and where on this machine it was answered. `None` while it waits.
pub fn ending(
    store: &Store,
    delivery: &Delivery,
) -> Result<Option<(Outcome, Option<Medium<'static>>)>, Error> {
    let outcome = match store.outcome(&delivery.probe)? {
        Some(outcome) => outcome,
        // Its supervisor may be stopped, or not yet awake.
        None if delivery.deadline <= store.now() => {
            store.abandon(&delivery.probe, Outcome::Expired)?
        }
        None => return Ok(None),
    };
    let sql = "SELECT medium FROM probes WHERE id = ?1";
    let name: Option<String> = store.value(sql, [&delivery.probe])?;
    let medium = [Medium::Terminal, Medium::Command]
        .into_iter()
        .find(|medium| Some(medium.name()) == name.as_deref());
    Ok(Some((outcome, medium)))
}

pub fn forget_old(store: &Store) -> Result<(), Error> {
    let sql = "DELETE FROM deliveries WHERE (SELECT deadline FROM probes WHERE id = probe) < ?1";
    store.execute(sql, [to_millis(store.now() - REMEMBERED)])?;
    let sql = "DELETE FROM buttons WHERE delivery NOT IN (SELECT id FROM deliveries)";
    store.execute(sql, [])
}

/// The first two values are the room's.
fn select(store: &Store, condition: &str, values: impl Params) -> Result<Vec<Delivery>, Error> {
    let sql = format!(
        "SELECT deliveries.id, probe, topic, message, deadline FROM deliveries JOIN probes ON probes.id = probe
         WHERE bot = ?1 AND chat = ?2 AND {condition} ORDER BY deliveries.id"
    );
    store.rows(&sql, values, |row| {
        Ok(Delivery {
            id: row.get("id")?,
            probe: row.get("probe")?,
            topic: row.get("topic")?,
            message: row.get("message")?,
            deadline: from_millis(row.get("deadline")?),
        })
    })
}
