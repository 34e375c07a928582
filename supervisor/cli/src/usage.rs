//! `zapbox usage`: the tokens of each session, and their cost where it is known.

use std::collections::BTreeSet;
use std::time::SystemTime;

use clap::Args;
use serde_json::{Value, json};
use zapbox_base::Context;
use zapbox_config::{Config, Price};
use zapbox_store::{Session, Tokens, Used};

use crate::out::{say, shown};
use crate::{Error, out};

#[derive(Args)]
#[command(
    after_help = "Input includes what was read from the provider's cache. A cost is in US dollars, and comes
from the provider, from [prices] in your configuration, or from the agent.

Examples:
  zapbox usage
  zapbox usage --since 7d --json"
)]
pub struct Usage {
    /// Only what was used from then on: 8h, 2d, 23:30 or 2026-03-01
    #[arg(long, value_name = "TIME", value_parser = crate::log::moment::since)]
    since: Option<SystemTime>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

struct Row {
    session: Session,
    tokens: Tokens,
    cost: Option<f64>,
}

impl Usage {
    pub fn execute(self, context: &Context) -> Result<(), Error> {
        let prices = Config::load(context)?.prices;
        let since = self.since.unwrap_or(SystemTime::UNIX_EPOCH);
        let (mut rows, mut unpriced) = (Vec::new(), BTreeSet::new());
        for (session, mut models) in zapbox_session::open_store(context)?.usage(since)? {
            let mut sum = Used::default();
            models.iter().for_each(|used| sum.add(used));
            models.retain(|used| used.tokens.total() > 0 || used.cost.is_some());
            let cost_of =
                |used: &Used| (used.cost).or_else(|| cost(used.tokens, prices.get(&used.model)?));
            // A sum that leaves out a model would pass for the whole.
            let counted: Option<f64> = models.iter().map(cost_of).sum();
            let cost = counted.filter(|_| !models.is_empty()).or(sum.agent_cost);
            if cost.is_none() {
                let unknown = models.iter().filter(|used| cost_of(used).is_none());
                unpriced.extend(unknown.map(|used| format!("\"{}\"", shown(&used.model))));
            }
            rows.push(Row {
                session,
                tokens: sum.tokens,
                cost: cost.map(|cost| (cost * 1e9).round() / 1e9),
            });
        }
        if self.json {
            out::json(Value::from_iter(rows.iter().map(as_json)));
        } else if rows.is_empty() {
            say("no usage has been counted");
        } else {
            print_table(&rows);
        }
        if !self.json && !unpriced.is_empty() {
            let models = Vec::from_iter(unpriced).join(", ");
            say(format!(
                "a price is missing for {models}; `zapbox config edit` adds it under [prices]"
            ));
        }
        Ok(())
    }
}

/// `None` if a kind of token was used that has no price.
fn cost(tokens: Tokens, price: &Price) -> Option<f64> {
    let cached = tokens.cache_read.saturating_add(tokens.cache_write);
    let parts = [
        (tokens.input.saturating_sub(cached), price.input),
        (tokens.cache_read, price.cache_read),
        (tokens.cache_write, price.cache_write),
        (tokens.output, price.output),
    ];
    let used = parts.into_iter().filter(|(count, _)| *count > 0);
    used.map(|(count, price)| Some(count as f64 * price? / 1e6))
        .sum()
}

fn as_json(row: &Row) -> Value {
    json!({
        "session": row.session.id,
        "agent": row.session.agent,
        "project": row.session.project.to_string_lossy(),
        "input_tokens": row.tokens.input,
        "output_tokens": row.tokens.output,
        "cost": row.cost,
    })
}

fn print_table(rows: &[Row]) {
    let line = |[session, agent, input, cached, output, cost, project]: [&str; 7]| {
        let line = format!(
            "{session:12}  {agent:8} {input:>11} {cached:>11} {output:>9} {cost:>9}  {project}"
        );
        out::line(line.trim_end());
    };
    let counts = |session: &str, agent: &str, tokens: Tokens, cost: Option<f64>, project: &str| {
        let [input, cached, output] =
            [tokens.input, tokens.cache_read, tokens.output].map(|it| it.to_string());
        let cost = cost.map_or("-".into(), |cost| format!("${cost:.2}"));
        line([session, agent, &input, &cached, &output, &cost, project]);
    };
    line([
        "SESSION", "AGENT", "INPUT", "CACHED", "OUTPUT", "COST", "PROJECT",
    ]);
    let mut total = Tokens::default();
    for row in rows {
        let (agent, project) = (shown(&row.session.agent), shown(&row.session.project));
        counts(&row.session.id, &agent, row.tokens, row.cost, &project);
        total = total.combined(row.tokens, u64::saturating_add);
    }
    if rows.len() > 1 {
        counts("total", "", total, rows.iter().map(|it| it.cost).sum(), "");
    }
}
