//! A post as messages: a few pages and then a file, or one message that is edited.

use super::destination::{Destination, Speaker};
use super::{SendError, SendResult, Sender};
use crate::page::{Page, Style};
use crate::platform::{ErrorKind, OutgoingMessage, Platform, TextFormat};
use crate::tables::{Conversation, Post, PostKind, Room, conversations, posts};

/// A longer text shows one page fewer, and then comes whole as a file.
const MOST_PAGES: usize = 4;

impl<P: Platform> Sender<'_, P> {
    pub(super) async fn post(&mut self, room: &Room, has_topics: bool, post: &Post) -> SendResult {
        // Its text is read only now, so that a long wait costs nothing and sends nothing stale.
        let Some(text) = posts::text(self.store, post.id)? else {
            return Ok(());
        };
        let speaker = Speaker::of(&conversations::get(self.store, &post.conversation)?);
        let Some(to) = self.destination(room, has_topics, speaker).await? else {
            return Ok(());
        };
        match post.kind {
            PostKind::Progress => self.show_progress(&to, post, &text).await,
            _ if post.is_file => self.begin_upload(to, post.clone(), text),
            _ => self.send_page(&to, post, &text).await,
        }
    }

    async fn send_page(&mut self, to: &Destination, post: &Post, text: &str) -> SendResult {
        let pages = match post.kind {
            PostKind::Answer => P::render_text(text, TextFormat::Markdown),
            PostKind::Diff => P::render_text(text, TextFormat::UnifiedDiff),
            PostKind::Offer => vec![P::render(&Page::default().plain(text))],
            _ => P::render_text(text, TextFormat::Plain),
        };
        let (count, sent) = (pages.len(), post.pages_sent as usize);
        let Some(page) = pages.into_iter().nth(sent) else {
            return Ok(posts::remove(self.store, post.id)?);
        };
        let message = OutgoingMessage {
            is_silent: sent > 0 || !post.kind.ends_turn(),
            may_lose_markup: true,
            ..self.signed(to, page)?
        };
        match self.send(to, &message).await {
            Ok(None) => {}
            Ok(Some(_)) if sent + 1 == count => posts::remove(self.store, post.id)?,
            Ok(Some(_)) if sent + 2 < MOST_PAGES || count <= MOST_PAGES => {
                posts::count_page(self.store, post.id)?
            }
            // A failure is what a refused file turns into, so it must not turn back into one.
            Err(SendError::Refused(_)) if post.kind == PostKind::Failure => {
                posts::remove(self.store, post.id)?
            }
            Ok(Some(_)) | Err(SendError::Refused(_)) => posts::send_as_file(self.store, post.id)?,
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    async fn show_progress(&mut self, to: &Destination, post: &Post, text: &str) -> SendResult {
        // The last page has the latest steps.
        let Some(page) = P::render_text(text, TextFormat::Plain).pop() else {
            return Ok(posts::skip_progress(self.store, post.id)?);
        };
        let message = OutgoingMessage {
            is_silent: true,
            ..self.signed(to, page)?
        };
        let Some(id) = &post.message else {
            if let Some(id) = self.send(to, &message).await? {
                posts::mark_shown(self.store, post, &id)?;
            }
            return Ok(());
        };
        let markup = Some(&*message.markup);
        match self.platform.edit(&to.room.chat, id, markup).await {
            Ok(()) => posts::mark_shown(self.store, post, id)?,
            Err(cause) if matches!(cause.kind, ErrorKind::MessageGone | ErrorKind::TopicGone) => {
                posts::forget_message(self.store, post.id)?
            }
            Err(cause) => self.recover(&to.room, cause)?,
        }
        Ok(())
    }

    /// Names the speaker where no topic does, if it could be mistaken for another.
    fn signed(&self, to: &Destination, markup: String) -> SendResult<OutgoingMessage> {
        let is_alone = |open: Vec<Conversation>| open.iter().all(|it| it.id == to.speaker.id);
        if to.topic.is_some() || is_alone(conversations::open_in(self.store, &to.room)?) {
            return Ok(OutgoingMessage::new(markup));
        }
        let name = Page::default().styled(Style::Code, &to.speaker.name);
        let markup = P::with_heading(&name.plain("\n"), markup);
        Ok(OutgoingMessage::new(markup))
    }
}
