//! `chat.report_url`: tells a server of the owner's when a chat session's status changes.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use reqwest::Client;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use zapbox_base::Context;
use zapbox_config::Config;
use zapbox_store::{Error, Store};

use super::Log;
use crate::address::Address;
use crate::tables::activity;

/// How many reports may wait for a slow server. Further ones are dropped.
const BACKLOG: usize = 200;
const LONGEST_ANSWER: Duration = Duration::from_secs(10);

pub struct StatusReporter {
    queue: mpsc::Sender<Value>,
    /// Sessions that ended earlier are no news.
    began: SystemTime,
    /// Each session's last status, and for `idle` the turn that led to it.
    told: HashMap<String, (String, Option<u32>)>,
}

impl StatusReporter {
    /// `None` if no address is configured, or after saying why it cannot be used.
    pub fn start(context: &Context, log: Log) -> Option<StatusReporter> {
        let (address, client) = destination(context)
            .inspect_err(|cause| log(&format!("chat.report_url is not used: {cause}")))
            .ok()??;
        let (queue, reports) = mpsc::channel(BACKLOG);
        tokio::spawn(forward(address, client, reports, log));
        Some(StatusReporter {
            queue,
            began: context.clock.now(),
            told: HashMap::new(),
        })
    }

    /// Queues a report for each change since the last look. It waits for nothing.
    pub fn report_changes(&mut self, store: &Store) -> Result<(), Error> {
        for it in activity::since(store, self.began)? {
            let state = (it.status, it.turn);
            if self.told.get(&it.session) != Some(&state) {
                // This is all that leaves the machine. No field may hold a prompt, a path or a command.
                let _ = self.queue.try_send(json!({
                    "session": it.session,
                    "agent": it.agent,
                    "status": state.0,
                    "counts": activity::count_probes(store, &it.session)?,
                }));
            }
            self.told.insert(it.session, state);
        }
        Ok(())
    }
}

fn destination(context: &Context) -> Result<Option<(Address, Client)>, String> {
    let config = Config::load(context);
    let Some(url) = config.map_err(|cause| cause.to_string())?.chat.report_url else {
        return Ok(None);
    };
    let address = Address::confidential(&url)?;
    let client = address
        .client()
        .map_err(|cause| cause.without_url().to_string())?;
    Ok(Some((address, client)))
}

/// Tries each report once. The address is never printed, since a webhook's is often a secret.
async fn forward(address: Address, client: Client, mut reports: mpsc::Receiver<Value>, log: Log) {
    let mut was_failing = false;
    while let Some(report) = reports.recv().await {
        let request = (client.post(address.url.clone()))
            .header(CONTENT_TYPE, "application/json")
            .body(report.to_string())
            .timeout(LONGEST_ANSWER);
        let problem = match request.send().await {
            Ok(answer) if answer.status().is_success() => None,
            Ok(answer) => Some(format!("it answers {}", answer.status())),
            Err(_) => Some("it cannot be reached".to_owned()),
        };
        if let (Some(problem), false) = (&problem, was_failing) {
            log(&format!(
                "reports to chat.report_url are being lost: {problem}"
            ));
        }
        was_failing = problem.is_some();
    }
}
