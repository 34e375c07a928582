//! The chat messages that carry probes, and their buttons.
//!
//! With these rows a new `serve` carries on where a killed one stopped. They hold none of a probe's text.

use std::time::{Duration, SystemTime};

use rusqlite::{OptionalExtension, Params, params};
use zapbox_store::Error;
use zapbox_store::{Medium, Outcome, Store, from_millis, to_millis};

use super::{Room, execute, select_all};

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

/// Records a page before it is sent. Each button is its random data and its name.
pub fn begin(
    store: &Store,
    room: &Room,
    topic: Option<&str>,
    probe: &str,
    page: u32,
    buttons: &[(&str, &str)],
) -> Result<i64, Error> {
    let all = store.db().unchecked_transaction()?;
    all.execute(
        "INSERT INTO deliveries (bot, chat, topic, probe, page, open) VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
        params![room.bot, room.chat, topic, probe, page, !buttons.is_empty()],
    )?;
    let id = all.last_insert_rowid();
    for (data, name) in buttons {
        all.execute(
            "INSERT INTO buttons (data, delivery, name) VALUES (?1, ?2, ?3)",
            params![data, id, name],
        )?;
    }
    all.commit()?;
    Ok(id)
}

pub fn confirm(store: &Store, id: i64, message: &str) -> Result<(), Error> {
    execute(
        store,
        "UPDATE deliveries SET message = ?2 WHERE id = ?1",
        params![id, message],
    )
}

/// For a page that the chat refused.
pub fn cancel(store: &Store, id: i64) -> Result<(), Error> {
    store
        .db()
        .execute("DELETE FROM buttons WHERE delivery = ?1", [id])?;
    execute(store, "DELETE FROM deliveries WHERE id = ?1", [id])
}

/// Its message needs no further edit.
pub fn close(store: &Store, id: i64) -> Result<(), Error> {
    execute(store, "UPDATE deliveries SET open = 0 WHERE id = ?1", [id])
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
    Ok(store
        .db()
        .query_row(sql, params![room.bot, room.chat, topic, probe], |row| {
            row.get(0)
        })?)
}

/// The messages that show buttons, oldest first.
pub fn open_in(store: &Store, room: &Room) -> Result<Vec<Delivery>, Error> {
    select(
        store,
        "open AND message NOT NULL",
        params![room.bot, room.chat],
    )
}

pub fn of_message(store: &Store, room: &Room, message: &str) -> Result<Option<Delivery>, Error> {
    Ok(select(store, "message = ?3", params![room.bot, room.chat, message])?.pop())
}

/// The delivery that has a button with this data, and the button's name.
pub fn of_button(
    store: &Store,
    room: &Room,
    data: &str,
) -> Result<Option<(Delivery, String)>, Error> {
    let sql = "SELECT delivery, name FROM buttons WHERE data = ?1";
    let button = store
        .db()
        .query_row(sql, [data], |row| <(i64, String)>::try_from(row));
    let Some((id, name)) = button.optional()? else {
        return Ok(None);
    };
    let mut found = select(
        store,
        "deliveries.id = ?3",
        params![room.bot, room.chat, id],
    )?;
    Ok(found.pop().map(|delivery| (delivery, name)))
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
    let name: Option<String> = store.db().query_row(
        "SELECT medium FROM probes WHERE id = ?1",
        [&delivery.probe],
        |row| row.get(0),
    )?;
    let medium = [Medium::Terminal, Medium::Command]
        .into_iter()
        .find(|medium| Some(medium.name()) == name.as_deref());
    Ok(Some((outcome, medium)))
}

pub fn forget_old(store: &Store) -> Result<(), Error> {
    store.db().execute(
        "DELETE FROM deliveries WHERE (SELECT deadline FROM probes WHERE id = probe) < ?1",
        [to_millis(store.now() - REMEMBERED)],
    )?;
    execute(
        store,
        "DELETE FROM buttons WHERE delivery NOT IN (SELECT id FROM deliveries)",
        [],
    )
}

/// The first two values are the room's.
fn select(store: &Store, condition: &str, values: impl Params) -> Result<Vec<Delivery>, Error> {
    select_all(store, &format!(
        "SELECT deliveries.id, probe, topic, message, deadline FROM deliveries JOIN probes ON probes.id = probe
         WHERE bot = ?1 AND chat = ?2 AND {condition} ORDER BY deliveries.id"
    ), values, |row| {
        Ok(Delivery {
            id: row.get(0)?,
            probe: row.get(1)?,
            topic: row.get(2)?,
            message: row.get(3)?,
            deadline: from_millis(row.get(4)?),
        })
    })
}
