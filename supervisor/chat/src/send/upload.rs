//! A file on its way. It travels beside the other messages, so that no probe waits for it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::sleep;
use zapbox_base::Shown;

use super::destination::Destination;
use super::{SendError, SendResult, Sender};
use crate::page::shorten;
use crate::platform::{ErrorKind, Platform, PlatformError, PlatformResult, SentMessage, Upload};
use crate::tables::{Post, PostKind, posts, spool};

/// A file that fails this often, while the chat is otherwise in reach, is given up.
const TRIES: usize = 3;
const PAUSE: Duration = Duration::from_secs(1);

pub struct Transfer {
    to: Destination,
    post: Post,
    task: JoinHandle<PlatformResult<SentMessage>>,
    /// Closes when the task ends.
    alive: watch::Receiver<()>,
}

impl Drop for Transfer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl<P: Platform> Sender<'_, P> {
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

    pub(super) fn begin_upload(&mut self, to: Destination, post: Post) -> SendResult {
        let source = UploadSource {
            name: name(&post).to_owned(),
            path: self.spooled(&post)?,
            text: post.text.clone(),
            is_silent: post.pages_sent > 0 || !post.kind.ends_turn(),
        };
        let (platform, chat, topic) = (
            self.platform.clone(),
            to.room.chat.clone(),
            to.topic.clone(),
        );
        let (life, alive) = watch::channel(());
        let task = tokio::task::spawn_local(async move {
            let _life = life;
            source.send(&platform, &chat, topic.as_deref()).await
        });
        self.transfer = Some(Transfer {
            to,
            post,
            task,
            alive,
        });
        Ok(())
    }

    /// Records the end of an upload, if one has ended. After an error it comes up again.
    pub async fn settle_upload(&mut self) -> SendResult {
        let Some(mut transfer) = self.transfer.take_if(|it| it.task.is_finished()) else {
            return Ok(());
        };
        let result = (&mut transfer.task)
            .await
            .unwrap_or_else(|cause| Err(PlatformError::refused(cause)));
        let Transfer { to, post, .. } = &transfer;
        let cause = match self.note_arrival(to, result) {
            Ok(Some(_)) => None,
            Ok(None) => return Ok(()),
            Err(SendError::Refused(cause)) => Some(cause),
            Err(failure) => return Err(failure),
        };
        match cause {
            Some(cause) => {
                let name = Shown::text(shorten(name(post), 100).as_ref());
                let text = format!("The file {name} was not sent: {cause}.");
                posts::fail(self.store, post.id, &text)?;
            }
            None => posts::remove(self.store, post.id)?,
        }
        if let Some(path) = self.spooled(post)? {
            // It may be missing, which has just been said.
            let _ = fs::remove_file(path);
        }
        Ok(())
    }

    fn spooled(&self, post: &Post) -> SendResult<Option<PathBuf>> {
        let spool = spool::folder(self.store, &post.conversation)?;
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
struct UploadSource {
    name: String,
    path: Option<PathBuf>,
    text: String,
    is_silent: bool,
}

impl UploadSource {
    async fn send<P: Platform>(
        self,
        platform: &P,
        chat: &str,
        topic: Option<&str>,
    ) -> PlatformResult<SentMessage> {
        let mut tries = 0;
        loop {
            let source = self.clone();
            // One byte too many is enough for the platform to refuse it.
            let read = spawn_blocking(|| source.read(P::LARGEST_UPLOAD + 1)).await;
            let file = read
                .map_err(PlatformError::refused)?
                .map_err(PlatformError::refused)?;
            tries += 1;
            // The rest of the conversation waits behind it, so it is tried for ever only while
            // nothing else could be sent either.
            match platform.upload(chat, topic, file).await {
                Err(cause)
                    if cause.kind == ErrorKind::Failed && platform.is_reachable(chat).await =>
                {
                    if tries == TRIES {
                        return Err(PlatformError::refused(cause.text));
                    }
                    sleep(PAUSE).await;
                }
                result => return result,
            }
        }
    }

    fn read(self, most: u64) -> io::Result<Upload> {
        let mut bytes = self.text.into_bytes();
        if let Some(path) = &self.path {
            bytes.clear();
            File::open(path)?.take(most).read_to_end(&mut bytes)?;
        }
        Ok(Upload {
            name: self.name,
            bytes,
            is_silent: self.is_silent,
        })
    }
}
