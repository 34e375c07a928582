//! Obeys the owner's messages, in each topic in the order that they came.
//!
//! A message leaves the inbox in the transaction that holds its effect. So whenever `serve` is
//! killed, no message is lost and none is obeyed twice.

mod changes;
mod child;
mod defaults;
mod listing;
mod menu;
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
use zapbox_store::{Letter, Room, Store};

pub use child::zapbox;
pub use defaults::idle_limit;
pub use menu::MENU;
pub use parse::quoted;
pub use said::{STALE, Said};

use crate::Error;
use crate::hosts::Hosts;
use crate::outbox::Remarks;
use crate::telegram::Api;
use changes::Previews;
use parse::{Command, parse};
use request::{Done, Refusal, Request, refuse};

/// The parts of an album come one by one, and nothing marks the last.
const ALBUM_PAUSE: Duration = Duration::from_secs(1);

pub struct Commands<'a> {
    api: &'a Api,
    store: &'a Store,
    remarks: &'a Remarks,
    hosts: &'a Hosts<'a>,
    previews: Previews,
}

impl<'a> Commands<'a> {
    pub fn new(
        api: &'a Api,
        store: &'a Store,
        remarks: &'a Remarks,
        hosts: &'a Hosts<'a>,
    ) -> Commands<'a> {
        Commands {
            api,
            store,
            remarks,
            hosts,
            previews: Previews::default(),
        }
    }

    /// `mail` is notified when the inbox has something new.
    ///
    /// Each topic obeys one message at a time, so a download or an undo holds up no other topic.
    pub async fn run(&self, mail: &Notify) -> Result<Infallible, Error> {
        let mut busy: Vec<(Option<i64>, Pin<Box<_>>)> = Vec::new();
        loop {
            for letter in self.store.letters()? {
                let topic = read(&letter).and_then(|said| said.topic);
                if busy.iter().all(|(other, _)| *other != topic) {
                    busy.push((topic, Box::pin(self.open(letter))));
                }
            }
            let one_done = poll_fn(|context| {
                for (index, (_, work)) in busy.iter_mut().enumerate() {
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

    async fn open(&self, letter: Letter) -> Result<(), Error> {
        let store = self.store;

        // The link may have moved to another chat or owner while the letter waited.
        let linked = store.chat_link()?.and_then(|link| {
            let (binding, said) = (link.binding?, read(&letter)?);
            let room = Room {
                bot: link.bot_id,
                chat: binding.chat,
            };
            (room == letter.room && said.author == binding.owner).then_some((
                said,
                link.bot_name,
                binding.is_forum,
            ))
        });
        let Some((mut said, bot_name, is_forum)) = linked else {
            return Ok(store.mark_handled(letter.id)?);
        };
        let mut letters = vec![letter.id];
        if said.album.is_some() {
            sleep(ALBUM_PAUSE).await;
            for other in store
                .letters()?
                .iter()
                .filter(|other| other.id != letter.id)
            {
                if let Some(part) = read(other).filter(|part| part.album == said.album) {
                    said.join(part);
                    letters.push(other.id);
                }
            }
        }
        let request = Request {
            store,
            remarks: self.remarks,
            room: letter.room,
            is_forum,
            letters,
            said,
        };
        let command = parse(&request.said.text, &bot_name);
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

fn read(letter: &Letter) -> Option<Said> {
    serde_json::from_str(&letter.body).ok()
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
        let age = humantime::format_duration(Duration::from_secs(said.age().as_secs() / 60 * 60));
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
