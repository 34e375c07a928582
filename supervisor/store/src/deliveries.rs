//! The chat messages that carry probes, and their buttons.
//!
//! With these rows a new `serve` carries on where a killed one stopped. They hold none of a probe's text.

use std::time::{Duration, SystemTime};

use rusqlite::{Params, params};

use crate::{Error, Medium, Outcome, Store, from_millis, to_millis};

/// How long after its deadline a late answer is still told how the probe ended.
const REMEMBERED: Duration = Duration::from_secs(2 * 24 * 60 * 60);

/// One bot in one chat. A message's id means nothing outside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    pub bot: i64,
    pub chat: i64,
}

/// One attempt to send one page of a probe.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub id: i64,
    pub probe: String,
    pub topic: Option<i64>,
    /// `None` until the chat confirms it. A message can arrive though its confirmation is lost.
    pub message: Option<i64>,
    pub deadline: SystemTime,
}

impl Store {
    /// Records a page before it is sent. Each button is its random data and its name.
    pub fn begin_delivery(
        &self,
        room: Room,
        topic: Option<i64>,
        probe: &str,
        page: u32,
        buttons: &[(&str, &str)],
    ) -> Result<i64, Error> {
        let all = self.db.unchecked_transaction()?;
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

    pub fn confirm_delivery(&self, id: i64, message: i64) -> Result<(), Error> {
        self.db.execute(
            "UPDATE deliveries SET message = ?2 WHERE id = ?1",
            [id, message],
        )?;
        Ok(())
    }

    /// For a page that the chat refused.
    pub fn cancel_delivery(&self, id: i64) -> Result<(), Error> {
        self.db
            .execute("DELETE FROM buttons WHERE delivery = ?1", [id])?;
        self.db
            .execute("DELETE FROM deliveries WHERE id = ?1", [id])?;
        Ok(())
    }

    /// Its message needs no further edit.
    pub fn close_delivery(&self, id: i64) -> Result<(), Error> {
        self.db
            .execute("UPDATE deliveries SET open = 0 WHERE id = ?1", [id])?;
        Ok(())
    }

    /// How many of a probe's pages have arrived in a topic.
    pub fn pages_delivered(
        &self,
        room: Room,
        topic: Option<i64>,
        probe: &str,
    ) -> Result<u32, Error> {
        let sql = "SELECT count(DISTINCT page) FROM deliveries
                   WHERE bot = ?1 AND chat = ?2 AND topic IS ?3 AND probe = ?4 AND message NOT NULL";
        Ok(self
            .db
            .query_row(sql, params![room.bot, room.chat, topic, probe], |row| {
                row.get(0)
            })?)
    }

    /// The messages that show buttons, oldest first.
    pub fn open_deliveries(&self, room: Room) -> Result<Vec<Delivery>, Error> {
        self.select_deliveries("open AND message NOT NULL", [room.bot, room.chat])
    }

    pub fn delivery_of_message(&self, room: Room, message: i64) -> Result<Option<Delivery>, Error> {
        Ok(self
            .select_deliveries("message = ?3", [room.bot, room.chat, message])?
            .pop())
    }

    /// The delivery that has a button with this data, and the button's name.
    pub fn delivery_of_button(
        &self,
        room: Room,
        data: &str,
    ) -> Result<Option<(Delivery, String)>, Error> {
        let condition = "deliveries.id = (SELECT delivery FROM buttons WHERE data = ?3)";
        let Some(delivery) = self
            .select_deliveries(condition, params![room.bot, room.chat, data])?
            .pop()
        else {
            return Ok(None);
        };
        let name =
            self.db
                .query_row("SELECT name FROM buttons WHERE data = ?1", [data], |row| {
                    row.get(0)
                })?;
        Ok(Some((delivery, name)))
    }

    /// How a delivered probe ended, and where it was answered. `None` while it waits.
    pub fn ending(&self, delivery: &Delivery) -> Result<Option<(Outcome, Option<Medium>)>, Error> {
        let outcome = match self.outcome(&delivery.probe)? {
            Some(outcome) => outcome,
            // Its supervisor may be stopped, or not yet awake.
            None if delivery.deadline <= SystemTime::now() => {
                self.abandon(&delivery.probe, Outcome::Expired)?
            }
            None => return Ok(None),
        };
        let name: Option<String> = self.db.query_row(
            "SELECT medium FROM probes WHERE id = ?1",
            [&delivery.probe],
            |row| row.get(0),
        )?;
        let medium = [Medium::Terminal, Medium::Command, Medium::Telegram]
            .into_iter()
            .find(|medium| Some(medium.name()) == name.as_deref());
        Ok(Some((outcome, medium)))
    }

    pub fn forget_old_deliveries(&self) -> Result<(), Error> {
        self.db.execute(
            "DELETE FROM deliveries WHERE (SELECT deadline FROM probes WHERE id = probe) < ?1",
            [to_millis(SystemTime::now() - REMEMBERED)],
        )?;
        self.db.execute(
            "DELETE FROM buttons WHERE delivery NOT IN (SELECT id FROM deliveries)",
            [],
        )?;
        Ok(())
    }

    /// The topic that a session has in a forum.
    pub fn topic(&self, room: Room, session: &str) -> Result<Option<i64>, Error> {
        let sql = "SELECT (SELECT topic FROM topics WHERE bot = ?1 AND chat = ?2 AND session = ?3)";
        Ok(self
            .db
            .query_row(sql, params![room.bot, room.chat, session], |row| row.get(0))?)
    }

    pub fn set_topic(&self, room: Room, session: &str, topic: Option<i64>) -> Result<(), Error> {
        self.db.execute(
            "REPLACE INTO topics (bot, chat, session, topic) VALUES (?1, ?2, ?3, ?4)",
            params![room.bot, room.chat, session, topic],
        )?;
        Ok(())
    }

    /// The first two values are the room's.
    fn select_deliveries(
        &self,
        condition: &str,
        values: impl Params,
    ) -> Result<Vec<Delivery>, Error> {
        let mut query = self.db.prepare(&format!(
            "SELECT deliveries.id, probe, topic, message, deadline FROM deliveries JOIN probes ON probes.id = probe
             WHERE bot = ?1 AND chat = ?2 AND {condition} ORDER BY deliveries.id"
        ))?;
        let deliveries = query.query_map(values, |row| {
            Ok(Delivery {
                id: row.get(0)?,
                probe: row.get(1)?,
                topic: row.get(2)?,
                message: row.get(3)?,
                deadline: from_millis(row.get(4)?),
            })
        })?;
        Ok(deliveries.collect::<Result<_, _>>()?)
    }
}
