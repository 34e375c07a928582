//! A file on its way. It travels beside the other messages, so that no probe waits for it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use tokio::task::{JoinError, JoinSet, spawn_blocking};
use tokio::time::sleep;

use super::destination::Destination;
use super::{SendError, SendResult, Sender};
use crate::page::{shorten, shown};
use crate::platform::{ErrorKind, Platform, PlatformError, PlatformResult, SentMessage, Upload};
use crate::tables::{Post, PostKind, posts, spool};

/// A file that fails this often, while the chat is otherwise in reach, is given up.
const TRIES: usize = 3;
const PAUSE: Duration = Duration::from_secs(1);

pub struct Transfer {
    to: Destination,
    post: Post,
    name: String,
    /// One task, which is aborted if this is dropped.
    task: JoinSet<PlatformResult<SentMessage>>,
    result: Option<Result<PlatformResult<SentMessage>, JoinError>>,
}

impl<P: Platform> Sender<'_, P> {
    pub fn is_uploading(&self) -> bool {
        self.transfer.is_some()
    }

    /// Returns when there is an upload to [`Self::settle_upload`].
    pub async fn upload_ended(&mut self) {
        match &mut self.transfer {
            Some(transfer) => transfer.result = transfer.task.join_next().await,
            None => std::future::pending().await,
        }
    }

    pub(super) fn begin_upload(&mut self, to: Destination, post: Post, text: String) -> SendResult {
        let name = match post.kind {
            PostKind::Document => &text,
            PostKind::Answer => "answer.md",
            PostKind::Diff => "changes.diff",
            _ => "message.txt",
        };
        let (name, path) = (name.to_owned(), self.spooled(&post)?);
        let file = Upload {
            name: name.clone(),
            bytes: text.into_bytes(),
            is_silent: post.pages_sent > 0 || !post.kind.ends_turn(),
        };
        let (mut task, platform) = (JoinSet::new(), self.platform.clone());
        task.spawn_local(upload(
            platform,
            to.room.chat.clone(),
            to.topic.clone(),
            file,
            path,
        ));
        self.transfer = Some(Transfer {
            to,
            post,
            name,
            task,
            result: None,
        });
        Ok(())
    }

    /// Records the end of an upload, if one has ended. After an error it comes up again.
    pub fn settle_upload(&mut self) -> SendResult {
        let ended = (self.transfer.as_mut())
            .and_then(|it| it.result.take().or_else(|| it.task.try_join_next()));
        let Some((result, transfer)) = ended.and_then(|it| Some((it, self.transfer.take()?)))
        else {
            return Ok(());
        };
        let result = result.unwrap_or_else(|cause| Err(PlatformError::refused(cause)));
        match self.note_arrival(&transfer.to, result) {
            Ok(Some(_)) => posts::remove(self.store, transfer.post.id)?,
            Err(SendError::Refused(cause)) => {
                let name = shown(shorten(&transfer.name, 100));
                let text = format!("The file {name} was not sent: {cause}.");
                posts::fail(self.store, transfer.post.id, &text)?;
            }
            unsettled => return unsettled.map(drop),
        }
        if let Some(path) = self.spooled(&transfer.post)? {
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

/// With a `path`, the bytes there take the place of the file's own.
async fn upload<P: Platform>(
    platform: P,
    chat: String,
    topic: Option<String>,
    file: Upload,
    path: Option<PathBuf>,
) -> PlatformResult<SentMessage> {
    let mut tries = 0;
    loop {
        let mut file = file.clone();
        if let Some(path) = path.clone() {
            // One byte too many is enough for the platform to refuse it.
            let read = spawn_blocking(|| read_start(path, P::LARGEST_UPLOAD + 1)).await;
            file.bytes = read
                .map_err(PlatformError::refused)?
                .map_err(PlatformError::refused)?;
        }
        tries += 1;
        // The rest of the conversation waits behind it, so it is tried for ever only while
        // nothing else could be sent either.
        match platform.upload(&chat, topic.as_deref(), file).await {
            Err(cause) if cause.kind == ErrorKind::Failed && platform.is_reachable(&chat).await => {
                if tries == TRIES {
                    return Err(PlatformError::refused(cause.text));
                }
                sleep(PAUSE).await;
            }
            result => return result,
        }
    }
}

fn read_start(path: PathBuf, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}
