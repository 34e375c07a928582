//! A post as messages: a few pages and then a file, or one message that is edited.

use zapbox_store::{Post, PostKind, Room};

use super::Courier;
use super::place::{Place, Speaker};
use crate::outbox::Failure;
use crate::page::{Page, Style};
use crate::telegram::types::Content;
use crate::telegram::{ApiError, html, markdown};

/// A longer text shows one page fewer, and then comes whole as a file.
const MOST_PAGES: usize = 4;

impl Courier<'_> {
    pub(super) async fn post(
        &mut self,
        room: Room,
        is_forum: bool,
        id: i64,
    ) -> Result<(), Failure> {
        // Its text is read only now, so that a long wait costs nothing and sends nothing stale.
        let Some(post) = self.store.post(id)? else {
            return Ok(());
        };
        let speaker = Speaker::of(&self.store.conversation(&post.conversation)?);
        let Some(place) = self.place(room, is_forum, speaker).await? else {
            return Ok(());
        };
        match post.kind {
            PostKind::Progress => self.show_progress(&place, &post).await,
            _ if post.is_file => self.begin_upload(place, post),
            _ => self.send_page(&place, &post).await,
        }
    }

    async fn send_page(&mut self, place: &Place, post: &Post) -> Result<(), Failure> {
        let pages = match post.kind {
            PostKind::Answer => markdown::answer(&post.text),
            PostKind::Diff => markdown::diff(&post.text),
            PostKind::Offer => vec![html::content(&Page::default().plain(&post.text))],
            _ => markdown::plain(&post.text),
        };
        let (count, sent) = (pages.len(), post.pages_sent as usize);
        let Some(page) = pages.into_iter().nth(sent) else {
            return Ok(self.store.remove_post(post.id)?);
        };
        let content = Content {
            is_silent: sent > 0 || !post.kind.ends_turn(),
            ..self.signed(place, page)?
        };
        let (chat, topic) = (place.room.chat, place.topic);
        let mut result = self.api.send_message(chat, topic, &content).await;
        if let Err(ApiError::Markup(_)) = result {
            result = self
                .api
                .send_message(chat, topic, &html::stripped(content))
                .await;
        }
        match self.arrival(place, result).await {
            Ok(None) => {}
            Ok(Some(_)) if sent + 1 == count => self.store.remove_post(post.id)?,
            Ok(Some(_)) if sent + 2 < MOST_PAGES || count <= MOST_PAGES => {
                self.store.count_page(post.id)?
            }
            // A failure is what a refused file turns into, so it must not turn back into one.
            Err(Failure::Refused(_)) if post.kind == PostKind::Failure => {
                self.store.remove_post(post.id)?
            }
            Ok(Some(_)) | Err(Failure::Refused(_)) => self.store.send_post_as_file(post.id)?,
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    async fn show_progress(&mut self, place: &Place, post: &Post) -> Result<(), Failure> {
        // The last page has the latest steps.
        let Some(page) = markdown::plain(&post.text).pop() else {
            return Ok(self.store.mark_shown(post, post.message)?);
        };
        let content = Content {
            is_silent: true,
            ..self.signed(place, page)?
        };
        let Some(message) = post.message else {
            if let Some(message) = self.send(place, &content).await? {
                self.store.mark_shown(post, Some(message))?;
            }
            return Ok(());
        };
        match self
            .api
            .edit_message_text(place.room.chat, message, &content)
            .await
        {
            Ok(()) | Err(ApiError::NotModified) => self.store.mark_shown(post, Some(message))?,
            Err(ApiError::MessageGone | ApiError::ThreadGone | ApiError::TopicClosed) => {
                self.store.forget_message(post.id)?
            }
            Err(cause) => self.recover(place.room, cause).await?,
        }
        Ok(())
    }

    /// Names the speaker where no topic does, if it could be mistaken for another.
    fn signed(&self, place: &Place, page: Content) -> Result<Content, Failure> {
        let Place {
            room,
            topic,
            speaker,
        } = place;
        if topic.is_some()
            || (self.store.open_conversations(*room)?.iter()).all(|it| it.id == speaker.id)
        {
            return Ok(page);
        }
        let heading = Page::default()
            .styled(Style::Code, &speaker.name)
            .plain("\n");
        Ok(html::headed(&heading, page))
    }
}
