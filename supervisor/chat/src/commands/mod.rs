//! Obeys the owner's messages, in each topic in the order that they came.
//!
//! A message leaves the inbox in the transaction that holds its effect. So whenever `serve` is
//! killed, no message is lost and none is obeyed twice.

mod changes;
mod child;
mod defaults;
mod line;
mod listing;
mod menu;
mod overtake;
mod parse;
mod prompt;
mod request;
mod said;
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

pub use child::zapbox;
pub use defaults::idle_limit;
pub use line::{Line, split};
pub use menu::MENU;
pub use parse::quoted;
pub use said::{STALE, Said};

use crate::Error;
use crate::hosts::Hosts;
use crate::telegram::Api;
use changes::Previews;
use overtake::overtake;
use parse::Command;
use request::{Done, Refusal, Request, refuse};

/// The parts of an album come one by one, and nothing marks the last.
const ALBUM_PAUSE: Duration = Duration::from_secs(1);

pub struct Commands<'a> {
    api: &'a Api,
    store: &'a Store,
    hosts: &'a Hosts<'a>,
    previews: Previews,
}

impl<'a> Commands<'a> {
    pub fn new(api: &'a Api, store: &'a Store, hosts: &'a Hosts<'a>) -> Commands<'a> {
        Commands {
            api,
            store,
            hosts,
            previews: Previews::default(),
        }
    }

    /// `mail` is notified when the inbox has something new.
    ///
    /// Each topic obeys one message at a time, so a download or an undo holds up no other topic.
    pub async fn run(&self, mail: &Notify) -> Result<Infallible, Error> {
        // For each topic, the letter that is being obeyed.
        let mut busy: Vec<(Option<i64>, i64, Pin<Box<_>>)> = Vec::new();
        'look: loop {
            let waiting = self.waiting()?;
            // A prompt that was overtaken has left the inbox, and its download ends here.
            busy.retain(|(_, letter, _)| waiting.iter().any(|it| it.letters[0] == *letter));
            for (topic, ..) in &busy {
                if overtake(&Vec::from_iter(
                    waiting.iter().filter(|it| it.said.topic == *topic),
                ))? {
                    self.hosts.wake();
                    continue 'look;
                }
            }
            for request in waiting {
                let topic = request.said.topic;
                if busy.iter().all(|(other, ..)| *other != topic) {
                    busy.push((topic, request.letters[0], Box::pin(self.open(request))));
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
                () = mail.notified() => continue,
            }
            self.hosts.wake();
            // A long backlog must not hold up a tap.
            tokio::task::yield_now().await;
        }
    }

    /// The messages in the inbox, oldest first.
    fn waiting(&self) -> Result<Vec<Request<'a>>, Error> {
        let (store, link) = (self.store, self.store.chat_link()?);
        let mut waiting = Vec::new();
        for letter in store.letters()? {
            // The link may have moved to another chat or owner while the letter waited.
            if let Some(link) = link.as_ref().filter(|it| it.room() == Some(letter.room))
                && let Some(binding) = &link.binding
                && let Ok(said) = serde_json::from_str::<Said>(&letter.body)
                && said.author == binding.owner
            {
                waiting.push(Request {
                    context: self.hosts.context,
                    store,
                    room: letter.room,
                    is_forum: binding.is_forum,
                    letters: vec![letter.id],
                    said,
                    bot_name: link.bot_name.clone(),
                });
            } else {
                store.mark_handled(letter.id)?;
            }
        }
        Ok(waiting)
    }

    async fn open(&self, mut request: Request<'a>) -> Result<(), Error> {
        if request.said.album.is_some() {
            sleep(ALBUM_PAUSE).await;
            for part in self.waiting()? {
                if part.said.album == request.said.album && part.letters[0] != request.letters[0] {
                    request.said.join(part.said);
                    request.letters.extend(part.letters);
                }
            }
        }
        let command = request.command();
        let is_prompt = matches!(command, Ok(Command::Prompt(_)));
        let obeyed = match command {
            Ok(command) => self.obey(&request, command).await,
            Err(why) => refuse(format!("{why} Nothing was done.")),
        };
        match obeyed {
            Ok(()) => Ok(()),
            Err(Refusal::Told(why)) => request.decline(&why, is_prompt),
            Err(Refusal::Failed(cause)) => Err(cause),
        }
    }

    async fn obey(&self, request: &Request<'_>, command: Command) -> Done {
        check(request, &command)?;
        match command {
            Command::Prompt(text) => prompt::prompt(request, self.api, &text).await,
            Command::Start(keys) => start::start(request, keys),
            Command::Fork => start::fork(request, self.hosts),
            Command::Cancel => steer::cancel(request),
            Command::Stop => steer::stop(request),
            Command::Probe(asks_all) => steer::probe(request, asks_all),
            Command::Verbose(verbosity) => steer::verbose(request, verbosity),
            Command::Diff => changes::diff(request).await,
            Command::Undo(None) => self.previews.offer(request).await,
            Command::Undo(Some(code)) => self.previews.confirm(request, &code).await,
            Command::Sessions | Command::Switch(None) => listing::sessions(request),
            Command::Switch(Some(name)) => steer::switch(request, &name),
            Command::Agents => listing::agents(request),
            Command::Help => listing::help(request),
            Command::Agent(change) => defaults::agent(request, change),
            Command::Project(change) => defaults::project(request, change),
            Command::Model(change) => defaults::model(request, change),
            Command::Idle(change) => defaults::idle(request, change),
            Command::ForAnotherBot => request.commit(|| Ok(())),
        }
    }
}

/// Refuses a message that would surprise its author if it were obeyed.
fn check(request: &Request, command: &Command) -> Done {
    let said = &request.said;
    let may_be_late = match command {
        Command::ForAnotherBot => return Ok(()),
        // These only hold an agent back, and a topic leaves no doubt which.
        Command::Cancel | Command::Stop | Command::Probe(Some(true)) => said.topic.is_some(),
        _ => false,
    };
    if said.age() > STALE && !may_be_late {
        let age = zapbox_base::time::spoken(Duration::from_secs(said.age().as_secs() / 60 * 60));
        return refuse(format!(
            "{} was sent {age} ago, while `zapbox serve` could not hear it, so it was not run. \
             Send it again if you still want it.",
            quoted(&said.text)
        ));
    }
    if !said.files.is_empty() && !matches!(command, Command::Prompt(_)) {
        return refuse("A file goes with a prompt, not with a command. Nothing was done.");
    }
    Ok(())
}
