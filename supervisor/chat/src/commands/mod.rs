//! Obeys the owner's messages, in each topic in the order that they came.
//!
//! A message leaves the inbox in the transaction that holds its effect. So whenever `serve` is
//! killed, no message is lost and none is obeyed twice.

mod changes;
mod defaults;
mod invocation;
mod listing;
mod menu;
mod overtake;
mod parse;
mod prompt;
mod start;
mod steer;

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::sleep;
use zapbox_store::Store;

use crate::Error;
use crate::hosts::Hosts;
use crate::message::STALE;
use crate::page::quoted;
use crate::platform::Platform;
use crate::tables::{chat_link, inbox};
use changes::Previews;
use invocation::{CommandError, CommandResult, Invocation, refuse};
use overtake::overtake;
use parse::Command;

pub use menu::menu;
pub use parse::{Line, split};

/// The parts of an album come one by one, and nothing marks the last.
const ALBUM_PAUSE: Duration = Duration::from_secs(1);

pub struct Commands<'a, P> {
    pub platform: &'a P,
    pub store: &'a Store,
    pub hosts: &'a Hosts<'a>,
    pub previews: Previews,
}

impl<'a, P: Platform> Commands<'a, P> {
    /// `inbox_changed` is notified when the inbox has something new.
    ///
    /// Each topic obeys one message at a time, so a download or an undo holds up no other topic.
    pub async fn run(&self, inbox_changed: &Notify) -> Result<Infallible, Error> {
        // For each topic, the row that is being obeyed.
        let mut busy: Vec<(Option<String>, i64, Pin<Box<_>>)> = Vec::new();
        'look: loop {
            let waiting = self.waiting()?;
            // A prompt that was overtaken has left the inbox, and its download ends here.
            busy.retain(|(_, row, _)| waiting.iter().any(|it| it.inbox_rows[0] == *row));
            for (topic, ..) in &busy {
                let queue = Vec::from_iter(waiting.iter().filter(|it| it.message.topic == *topic));
                if overtake(&queue)? {
                    self.hosts.wake();
                    continue 'look;
                }
            }
            for invocation in waiting {
                let (topic, row) = (invocation.message.topic.clone(), invocation.inbox_rows[0]);
                if busy.iter().all(|(other, ..)| *other != topic) {
                    busy.push((topic, row, Box::pin(self.handle(invocation))));
                }
            }
            let one_done = poll_fn(|context| {
                for (index, (.., work)) in busy.iter_mut().enumerate() {
                    if let Poll::Ready(result) = work.as_mut().poll(context) {
                        return Poll::Ready(result.map(|()| index));
                    }
                }
                Poll::Pending
            });
            tokio::select! {
                index = one_done => drop(busy.remove(index?)),
                () = inbox_changed.notified() => continue,
            }
            self.hosts.wake();
            // A long backlog must not hold up a tap.
            tokio::task::yield_now().await;
        }
    }

    /// The messages in the inbox, oldest first.
    fn waiting(&self) -> Result<Vec<Invocation<'a>>, Error> {
        let (store, link) = (self.store, chat_link::get(self.store)?);
        let mut waiting = Vec::new();
        for row in inbox::unhandled(store)? {
            // The link may have moved to another chat or owner while the row waited.
            if let Some(link) = &link
                && link.room().as_ref() == Some(&row.room)
                && let Some(binding) = &link.binding
                && let Some(message) = row.message
                && message.author == binding.owner
            {
                waiting.push(Invocation {
                    context: self.hosts.context,
                    store,
                    room: row.room,
                    has_topics: binding.has_topics,
                    inbox_rows: vec![row.id],
                    message,
                    bot_name: link.bot_name.clone(),
                    prompt_hint: P::prompt_hint(binding),
                });
            } else {
                inbox::mark_handled(store, row.id)?;
            }
        }
        Ok(waiting)
    }

    async fn handle(&self, mut invocation: Invocation<'a>) -> Result<(), Error> {
        if invocation.message.album.is_some() {
            sleep(ALBUM_PAUSE).await;
            for part in self.waiting()? {
                if part.message.album == invocation.message.album
                    && part.inbox_rows[0] != invocation.inbox_rows[0]
                {
                    invocation.message.join(part.message);
                    invocation.inbox_rows.extend(part.inbox_rows);
                }
            }
        }
        let command = invocation.command();
        let is_prompt = matches!(command, Ok(Command::Prompt(_)));
        let obeyed = match command {
            Ok(command) => self.obey(&invocation, command).await,
            Err(why) => refuse(format!("{why} Nothing was done.")),
        };
        match obeyed {
            Ok(()) => Ok(()),
            Err(CommandError::Refused(why)) => invocation.decline(&why, is_prompt),
            Err(CommandError::Failed(cause)) => Err(cause),
        }
    }

    async fn obey(&self, invocation: &Invocation<'_>, command: Command) -> CommandResult {
        check(invocation, &command)?;
        match command {
            Command::Prompt(text) => prompt::prompt(invocation, self.platform, &text).await,
            Command::Start(keys) => start::start(invocation, keys),
            Command::Fork => start::fork(invocation, self.hosts),
            Command::Cancel => steer::cancel(invocation),
            Command::Stop => steer::stop(invocation),
            Command::Probe(asks_all) => steer::probe(invocation, asks_all),
            Command::Verbose(verbosity) => steer::verbose(invocation, verbosity),
            Command::Diff => changes::diff(invocation).await,
            Command::Undo(None) => self.previews.offer(invocation).await,
            Command::Undo(Some(code)) => self.previews.confirm(invocation, &code).await,
            Command::Sessions | Command::Switch(None) => listing::sessions(invocation),
            Command::Switch(Some(name)) => steer::switch(invocation, &name),
            Command::Agents => listing::agents(invocation),
            Command::Help => listing::help(invocation),
            Command::Agent(change) => defaults::agent(invocation, change),
            Command::Project(change) => defaults::project(invocation, change),
            Command::Model(change) => defaults::model(invocation, change),
            Command::Idle(change) => defaults::idle(invocation, change),
            Command::ForAnotherBot => invocation.commit(|| Ok(())),
        }
    }
}

/// Refuses a message that would surprise its author if it were obeyed.
fn check(invocation: &Invocation, command: &Command) -> CommandResult {
    let message = &invocation.message;
    let age = message.age(invocation.store.now());
    let may_be_late = match command {
        Command::ForAnotherBot => return Ok(()),
        // These only hold an agent back, and a topic leaves no doubt which.
        Command::Cancel | Command::Stop | Command::Probe(Some(true)) => message.topic.is_some(),
        _ => false,
    };
    if age > STALE && !may_be_late {
        let age = zapbox_base::time::spoken(Duration::from_secs(age.as_secs() / 60 * 60));
        return refuse(format!(
            "{} was sent {age} ago, while `zapbox serve` could not hear it, so it was not run. \
             Send it again if you still want it.",
            quoted(&message.text)
        ));
    }
    if !message.files.is_empty() && !matches!(command, Command::Prompt(_)) {
        return refuse("A file goes with a prompt, not with a command. Nothing was done.");
    }
    Ok(())
}
