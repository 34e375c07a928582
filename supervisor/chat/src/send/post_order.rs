//! Whose post goes next: in order within a conversation, and in turns between them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use zapbox_store::{Error, Store};

use crate::tables::{Post, PostKind, Room, posts};

/// What the chat can take at this moment.
#[derive(Clone, Copy)]
pub struct Capacity {
    /// Whether the rate limit has room for progress.
    pub has_spare: bool,
    /// The least time between two edits of one message.
    pub edit_pause: Duration,
    /// Files go one at a time.
    pub is_uploading: bool,
}

#[derive(Default)]
pub struct PostOrder {
    /// Since when each conversation with something to say has waited for its turn.
    waiting: HashMap<String, Instant>,
    /// When each progress post was last sent or edited.
    edited: HashMap<i64, Instant>,
}

#[derive(Default)]
pub struct NextPosts {
    pub post: Option<Post>,
    /// For when nothing else is to be sent.
    pub progress: Option<Post>,
    /// How soon an edit that is held back may go.
    pub look_again: Option<Duration>,
}

impl PostOrder {
    pub fn choose(
        &mut self,
        store: &Store,
        room: &Room,
        now: Capacity,
    ) -> Result<NextPosts, Error> {
        let due = posts::due(store, room)?;
        (self.waiting).retain(|id, _| due.iter().any(|post| post.conversation == *id));
        for post in &due {
            let conversation = self.waiting.entry(post.conversation.clone());
            conversation.or_insert_with(Instant::now);
        }
        self.edited.retain(|_, at| at.elapsed() < now.edit_pause);
        let (progress, others): (Vec<_>, Vec<_>) =
            due.iter().partition(|post| post.kind == PostKind::Progress);

        let can_go = |post: &&Post| !(post.is_file && now.is_uploading);
        let mut post = self.longest_waiting(others.into_iter().filter(can_go));
        // Progress that has no message yet belongs above what followed it, or nowhere.
        if let Some(next) = post
            && let Some(before) = progress.iter().find(|it| {
                it.conversation == next.conversation && it.id < next.id && it.message.is_none()
            })
        {
            if now.has_spare {
                post = Some(before);
            } else if next.kind.ends_turn() {
                posts::skip_progress(store, before.id)?;
            }
        }

        let pause = |post: &Post| {
            let edited = self.edited.get(&post.id)?;
            Some(now.edit_pause.saturating_sub(edited.elapsed()))
        };
        let rested = progress.iter().copied().filter(|it| pause(it).is_none());
        Ok(NextPosts {
            post: post.cloned(),
            progress: self.longest_waiting(rested).cloned(),
            look_again: progress.iter().filter_map(|post| pause(post)).min(),
        })
    }

    /// Sends the post's conversation to the back of the line.
    pub fn note_turn(&mut self, post: &Post) {
        let now = Instant::now();
        self.waiting.insert(post.conversation.clone(), now);
        if post.kind == PostKind::Progress {
            self.edited.insert(post.id, now);
        }
    }

    fn longest_waiting<'p>(&self, posts: impl Iterator<Item = &'p Post>) -> Option<&'p Post> {
        posts.min_by_key(|post| self.waiting.get(&post.conversation))
    }
}
