//! Keeps the bundles up to date while `serve` runs, with a chat linked or not.

use std::collections::HashMap;
use std::time::Duration;
use std::{io, thread};

use zapbox_base::Context;
use zapbox_config::bundles::{self, Record};

use super::Log;
use crate::download;
use crate::tables::{chat_link, remarks};

/// Whether one is due goes by the wall clock, since timers stand still while a laptop sleeps.
const PAUSE: Duration = Duration::from_secs(10 * 60);

/// On a thread of its own, so that a slow server delays no probe.
pub fn start(context: Context, log: Log) -> io::Result<()> {
    let work = move || {
        let mut told = HashMap::new();
        loop {
            update_due(&context, &mut told, log);
            thread::sleep(PAUSE);
        }
    };
    thread::Builder::new().spawn(work).map(drop)
}

/// `told` has each bundle's last failure, so that the owner hears of it once.
fn update_due(context: &Context, told: &mut HashMap<String, String>, log: Log) {
    let names = bundles::names(context).inspect_err(|cause| log(&cause.to_string()));
    for name in names.unwrap_or_default() {
        if Record::read(context, &name).is_ok_and(|it| !it.is_due(context)) {
            continue;
        }
        let before = told.remove(&name);
        match bundles::update(context, &name, download) {
            Ok((old, new)) if old == new => {}
            Ok((_, new)) => log(&format!("the bundle {name} is now at version {new}")),
            Err(failure) => {
                let text = failure.to_string();
                if before.as_ref() != Some(&text) {
                    log(&text);
                    if let Err(cause) = tell_chat(context, &text) {
                        log(&format!("the chat cannot be told of that: {cause}"));
                    }
                }
                told.insert(name, text);
            }
        }
    }
}

fn tell_chat(context: &Context, text: &str) -> Result<(), Box<dyn std::error::Error>> {
    let store = zapbox_session::open_store(context)?;
    if let Some(room) = chat_link::get(&store)?.and_then(|link| link.room()) {
        let text = String::from_iter("zapbox: ".chars().chain(text.chars().take(1000)));
        remarks::add(&store, &room, None, None, &text)?;
    }
    Ok(())
}
