//! The tokens that each session has used, by model and by minute.

use std::time::SystemTime;

use crate::{Error, Session, Store, to_millis};

const MINUTE: i64 = 60_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    /// All of the input, with the two parts that follow.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// With reasoning.
    pub output: u64,
}

/// Costs are in US dollars.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Used {
    /// As the reply names it. It may be empty.
    pub model: String,
    pub tokens: Tokens,
    /// What the provider says that these tokens cost.
    pub cost: Option<f64>,
    /// What the agent says that it has spent. It is a second account of the same calls.
    pub agent_cost: Option<f64>,
}

impl Tokens {
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }

    /// Each count with the other's.
    pub fn combined(self, other: Tokens, with: fn(u64, u64) -> u64) -> Tokens {
        Tokens {
            input: with(self.input, other.input),
            cache_read: with(self.cache_read, other.cache_read),
            cache_write: with(self.cache_write, other.cache_write),
            output: with(self.output, other.output),
        }
    }
}

impl Used {
    pub fn add(&mut self, more: &Used) {
        let sum = |a: Option<f64>, b| a.into_iter().chain(b).reduce(|a, b| a + b);
        self.tokens = self.tokens.combined(more.tokens, u64::saturating_add);
        self.cost = sum(self.cost, more.cost);
        self.agent_cost = sum(self.agent_cost, more.agent_cost);
    }
}

impl Store {
    pub fn add_usage(&self, session: &str, time: SystemTime, used: &Used) -> Result<(), Error> {
        let sql = "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
            ON CONFLICT DO UPDATE SET input = input + ?4, cache_read = cache_read + ?5,
                cache_write = cache_write + ?6, output = output + ?7,
                cost = coalesce(cost + ?8, cost, ?8),
                agent_cost = coalesce(agent_cost + ?9, agent_cost, ?9)";
        let tokens = used.tokens;
        let values = rusqlite::params![
            session,
            used.model,
            minute(time),
            tokens.input as i64,
            tokens.cache_read as i64,
            tokens.cache_write as i64,
            tokens.output as i64,
            used.cost,
            used.agent_cost,
        ];
        self.execute(sql, values)
    }

    /// Each session that has used anything from the minute of `since` on, oldest first, with a sum for
    /// each model. Tokens with a cost are summed apart from those without.
    pub fn usage(&self, since: SystemTime) -> Result<Vec<(Session, Vec<Used>)>, Error> {
        let sql =
            "SELECT model, total(input), total(cache_read), total(cache_write), total(output),
                sum(cost), sum(agent_cost)
            FROM usage WHERE session = ?1 AND minute >= ?2 GROUP BY model, cost IS NULL";
        let mut all = Vec::new();
        for session in self.sessions(true)? {
            let sums = self.rows(sql, (&session.id, minute(since)), |row| {
                // `total` cannot overflow, and gives a float.
                let count = |index| row.get(index).map(|count: f64| count as u64);
                Ok(Used {
                    model: row.get(0)?,
                    tokens: Tokens {
                        input: count(1)?,
                        cache_read: count(2)?,
                        cache_write: count(3)?,
                        output: count(4)?,
                    },
                    cost: row.get(5)?,
                    agent_cost: row.get(6)?,
                })
            })?;
            all.extend((!sums.is_empty()).then_some((session, sums)));
        }
        Ok(all)
    }
}

fn minute(time: SystemTime) -> i64 {
    to_millis(time) / MINUTE * MINUTE
}
