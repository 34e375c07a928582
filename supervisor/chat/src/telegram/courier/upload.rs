//! A file on its way. It travels beside the other messages, so that no probe waits for it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::sleep;
use zapbox_base::Shown;
use zapbox_store::{Post, PostKind};

use super::Courier;
use super::place::Place;
use crate::outbox::Failure;
use crate::page::shorten;
use crate::telegram::types::Message;
use crate::telegram::{Api, ApiError, LARGEST_UPLOAD, Upload};

/// A file that fails this often, while the chat is otherwise in reach, is given up.
const TRIES: usize = 3;
const PAUSE: Duration = Duration::from_secs(1);

pub struct Transfer {
    place: Place,
    post: Post,
    task: JoinHandle<Ending>,
    /// Closes when the task ends.
    alive: watch::Receiver<()>,
}

enum Ending {
    Answered(Box<Result<Message, ApiError>>),
    /// It will never go, for this reason.
    Hopeless(String),
}

impl Drop for Transfer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Courier<'_> {
    pub fn is_uploading(&self) -> bool {
        self.transfer.is_some()
    }

    /// Returns when there is an upload to [`Self::settle_upload`].
    pub async fn upload_ended(&mut self) {
        match &mut self.transfer {
            Some(transfer) => drop(transfer.alive.changed().await),
            None => std::future::pending().await,
        }
    }

    pub(super) fn begin_upload(&mut self, place: Place, post: Post) -> Result<(), Failure> {
        let parcel = Parcel {
            name: name(&post).to_owned(),
            path: self.spooled(&post)?,
            text: post.text.clone(),
            is_silent: post.pages_sent > 0 || !post.kind.ends_turn(),
        };
        let (api, chat, topic) = (self.api.clone(), place.room.chat, place.topic);
        let (life, alive) = watch::channel(());
        let task = tokio::spawn(async move {
            let _life = life;
            parcel.send(&api, chat, topic).await
        });
        self.transfer = Some(Transfer {
            place,
            post,
            task,
            alive,
        });
        Ok(())
    }

    /// Records the end of an upload, if one has ended. After an error it comes up again.
    pub async fn settle_upload(&mut self) -> Result<(), Failure> {
        let Some(mut transfer) = self.transfer.take_if(|it| it.task.is_finished()) else {
            return Ok(());
        };
        let ending = (&mut transfer.task).await;
        let Transfer { place, post, .. } = &transfer;
        let cause = match ending.unwrap_or_else(|cause| Ending::Hopeless(cause.to_string())) {
            Ending::Hopeless(cause) => Some(cause),
            Ending::Answered(result) => match self.arrival(place, *result).await {
                Ok(Some(_)) => None,
                Ok(None) => return Ok(()),
                Err(Failure::Refused(cause)) => Some(cause),
                Err(failure) => return Err(failure),
            },
        };
        match cause {
            Some(cause) => {
                let name = Shown::text(shorten(name(post), 100).as_ref());
                let text = format!("The file {name} was not sent: {cause}.");
                self.store.fail_post(post.id, &text)?;
            }
            None => self.store.remove_post(post.id)?,
        }
        if let Some(path) = self.spooled(post)? {
            // It may be missing, which has just been said.
            let _ = fs::remove_file(path);
        }
        Ok(())
    }

    fn spooled(&self, post: &Post) -> Result<Option<PathBuf>, Failure> {
        let spool = self.store.spool(&post.conversation)?;
        Ok(post.file.as_ref().map(|file| spool.join(file)))
    }
}

fn name(post: &Post) -> &str {
    match post.kind {
        PostKind::Document => &post.text,
        PostKind::Answer => "answer.md",
        PostKind::Diff => "changes.diff",
        _ => "message.txt",
    }
}

/// The file at `path`, or else `text`.
#[derive(Clone)]
struct Parcel {
    name: String,
    path: Option<PathBuf>,
    text: String,
    is_silent: bool,
}

impl Parcel {
    async fn send(self, api: &Api, chat: i64, topic: Option<i64>) -> Ending {
        use ApiError::{NoRight, Server, Unreachable};
        let mut tries = 0;
        loop {
            let parcel = self.clone();
            let read = spawn_blocking(|| parcel.read()).await;
            let result = match read.unwrap_or_else(|cause| Err(cause.into())) {
                Ok(upload) => api.send_document(chat, topic, upload).await,
                Err(cause) => return Ending::Hopeless(cause.to_string()),
            };
            tries += 1;
            // The rest of the conversation waits behind it, so it is tried for ever only while
            // nothing else could be sent either.
            match result {
                Err(cause @ (Unreachable(_) | Server(_) | NoRight(_)))
                    if api.get_chat(chat).await.is_ok() =>
                {
                    if tries == TRIES {
                        return Ending::Hopeless(cause.to_string());
                    }
                    sleep(PAUSE).await;
                }
                result => return Ending::Answered(Box::new(result)),
            }
        }
    }

    fn read(self) -> io::Result<Upload> {
        let mut bytes = self.text.into_bytes();
        if let Some(path) = &self.path {
            bytes.clear();
            File::open(path)?
                .take(LARGEST_UPLOAD + 1)
                .read_to_end(&mut bytes)?;
        }
        match bytes.len() as u64 {
            0 => Err(io::Error::other("it is empty, which Telegram refuses")),
            1..=LARGEST_UPLOAD => Ok(Upload {
                name: self.name,
                bytes,
                is_silent: self.is_silent,
            }),
            _ => Err(io::Error::other(format!(
                "it is larger than Telegram's limit of {} MB",
                LARGEST_UPLOAD / 1_000_000
            ))),
        }
    }
}
