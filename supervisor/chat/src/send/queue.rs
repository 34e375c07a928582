//! What to send next.
//!
//! The queue is the store itself, read afresh before each message. So nothing stale is sent after a
//! pause, and a new `serve` finds the same work as the one that was killed.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use zapbox_store::{Error, Notice, Probe, Session, Store};

use super::post_order::{Capacity, PostOrder};
use crate::page::Page;
use crate::platform::Platform;
use crate::question::{Question, ending_words};
use crate::rate_limit::Share;
use crate::tables::{Delivery, Post, PostKind, Remark, Room, deliveries, posts, remarks};

/// Beyond this many, the oldest edits are dropped. A tap on a stale button is still refused.
const BACKLOG: usize = 30;
/// How long a probe that the chat refused makes way for the others.
const SET_ASIDE: Duration = Duration::from_secs(15);

/// One request to the chat. Earlier kinds go first, but progress goes last.
pub enum Job {
    /// Send the next page of a probe.
    Ask(Session, Question),
    Notify(Session, Notice),
    Remark(Remark),
    /// Send the next page of a post, or its file, or edit it.
    Post(Post),
    /// Take a message's buttons away, and say how its probe ended. The page is its new text, if
    /// this process has seen the probe's.
    Close(Delivery, String, Option<Page>),
}

impl Job {
    pub fn share(&self) -> Share {
        match self {
            Job::Ask(..) => Share::Probe,
            Job::Post(post) if post.kind == PostKind::Progress => Share::Progress,
            _ => Share::Ordinary,
        }
    }
}

/// What one look at the store found.
#[derive(Default)]
pub struct Survey {
    pub job: Option<Job>,
    /// The probes whose time for the phone has come, and whether each has arrived there.
    pub due: Vec<(Probe, bool)>,
    /// Whether any of them is due for the first time.
    pub has_news: bool,
    /// How soon a waiting probe or an edit needs another look, though nothing wakes us.
    pub look_again: Option<Duration>,
}

#[derive(Default)]
pub struct SendQueue {
    /// Each probe's text, in memory only, until its message is closed.
    questions: HashMap<String, (Session, Question)>,
    refused: HashMap<String, Instant>,
    pub posts: PostOrder,
}

impl SendQueue {
    pub fn survey<P: Platform>(
        &mut self,
        store: &Store,
        room: &Room,
        capacity: Capacity,
    ) -> Result<Survey, Error> {
        /// Neither a supervisor's death nor the laptop's waking wakes us.
        const WATCH: Duration = Duration::from_secs(1);
        let (waiting, open) = (store.waiting_probes()?, deliveries::open_in(store, room)?);
        let is_open = |id: &str| open.iter().any(|delivery| delivery.probe == id);
        self.questions
            .retain(|id, _| is_open(id) || waiting.iter().any(|probe| probe.id == *id));
        self.refused.retain(|_, when| when.elapsed() < SET_ASIDE);

        let mut survey = Survey {
            look_again: (!waiting.is_empty() || !open.is_empty()).then_some(WATCH),
            ..Survey::default()
        };
        for probe in waiting {
            if let Ok(grace) = probe.send_at.duration_since(store.now()) {
                survey.look_again = survey.look_again.min(Some(grace));
                continue;
            }
            if !self.questions.contains_key(&probe.id)
                && let Some(session) = store.session(&probe.session)?
            {
                let question = Question::new(&probe, &session, P::PROBE_PAGE);
                self.questions.insert(probe.id.clone(), (session, question));
                survey.has_news = true;
            }
            let has_arrived = is_open(&probe.id);
            survey.due.push((probe, has_arrived));
        }

        let close = self.next_close(store, open)?;
        let posts = self.posts.choose(store, room, capacity)?;
        survey.look_again = survey.look_again.into_iter().chain(posts.look_again).min();
        survey.job = (self.next_ask(&survey.due))
            .or(next_notice(store)?)
            .or(remarks::oldest(store, room)?.map(Job::Remark))
            .or(posts.post.map(Job::Post))
            .or(close)
            .or(posts.progress.map(Job::Post));
        Ok(survey)
    }

    /// Moves on from a job that the chat refused. Only a probe is tried again.
    pub fn give_up(&mut self, store: &Store, job: &Job) -> Result<(), Error> {
        match job {
            Job::Ask(_, question) => drop(self.refused.insert(question.id.clone(), Instant::now())),
            Job::Notify(_, notice) => store.remove_notice(notice.id)?,
            Job::Remark(remark) => remarks::remove(store, remark.id)?,
            Job::Post(post) if post.kind == PostKind::Progress => {
                posts::skip_progress(store, post.id)?
            }
            Job::Post(post) => posts::remove(store, post.id)?,
            Job::Close(delivery, ..) => deliveries::close(store, delivery.id)?,
        }
        Ok(())
    }

    fn next_ask(&self, due: &[(Probe, bool)]) -> Option<Job> {
        due.iter()
            .filter(|(probe, has_arrived)| !has_arrived && !self.refused.contains_key(&probe.id))
            .find_map(|(probe, _)| self.questions.get(&probe.id).cloned())
            .map(|(session, question)| Job::Ask(session, question))
    }

    /// The newest goes first, since it is the one that the owner is looking at.
    fn next_close(&self, store: &Store, open: Vec<Delivery>) -> Result<Option<Job>, Error> {
        let mut ended = Vec::new();
        for delivery in open.into_iter().rev() {
            match deliveries::ending(store, &delivery)? {
                Some(_) if ended.len() == BACKLOG => deliveries::close(store, delivery.id)?,
                Some(ending) => ended.push((delivery, ending)),
                None => {}
            }
        }
        let Some((delivery, (outcome, medium))) = ended.into_iter().next() else {
            return Ok(None);
        };
        let ending = ending_words(&outcome, medium);
        let page = self
            .questions
            .get(&delivery.probe)
            .map(|(_, it)| it.closed(&ending));
        Ok(Some(Job::Close(delivery, ending, page)))
    }
}

fn next_notice(store: &Store) -> Result<Option<Job>, Error> {
    for notice in store.notices()? {
        match store.session(&notice.session)? {
            Some(session) => return Ok(Some(Job::Notify(session, notice))),
            None => store.remove_notice(notice.id)?,
        }
    }
    Ok(None)
}
