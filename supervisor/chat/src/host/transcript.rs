//! Gathers what the agent says and does into posts, as many as the verbosity and the limits allow.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use zapbox_agents::acp::{Status, ToolCall};
use zapbox_base::Shown;
use zapbox_store::Error;

use super::conversation_store::ConversationStore;
use super::edits;
use crate::tables::{PostKind, Verbosity, posts};

/// In bytes.
const LONGEST_ANSWER: usize = 256 << 10;
/// Diffs, notes and unprompted answers, from one prompt to the next.
const MOST_POSTS: usize = 30;
const MOST_STEPS: usize = 12;
const LONGEST_TITLE: usize = 160;
/// Changes to the progress within this time are written as one.
const PROGRESS_EVERY: Duration = Duration::from_millis(250);
/// What the agent says between turns is posted after this much silence.
const PAUSE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Transcript {
    project: PathBuf,
    in_turn: bool,
    answer: String,
    is_cut: bool,
    answer_due: Option<Instant>,
    /// The agent's ids can be of any length, so only their hashes are kept.
    ids: RandomState,
    /// What the last text belonged to. A new message starts a new paragraph.
    message: Option<u64>,
    steps: VecDeque<Step>,
    earlier_steps: usize,
    /// The post, and its text.
    progress: Option<(i64, String)>,
    progress_due: Option<Instant>,
    posts: usize,
}

struct Step {
    id: u64,
    title: String,
    status: Status,
}

impl Transcript {
    pub fn new(project: &Path) -> Transcript {
        Transcript {
            project: project.to_owned(),
            ..Transcript::default()
        }
    }

    pub fn begin_turn(&mut self, chat: &ConversationStore) -> Result<(), Error> {
        self.end_turn(chat)?;
        *self = Transcript {
            in_turn: true,
            ..Transcript::new(&self.project)
        };
        Ok(())
    }

    /// Posts all that is gathered. Returns whether that held an answer.
    pub fn end_turn(&mut self, chat: &ConversationStore) -> Result<bool, Error> {
        self.post_progress(chat)?;
        let has_answered = self.post_answer(chat);
        self.in_turn = false;
        has_answered
    }

    pub fn add_text(&mut self, text: &str, message: Option<&str>) {
        self.answer_due = (!self.in_turn).then(|| Instant::now() + PAUSE);
        if self.is_cut {
            return;
        }
        let message = Some(self.ids.hash_one(message));
        if self.message != message && !self.answer.is_empty() {
            self.answer.truncate(self.answer.trim_end().len());
            self.answer += "\n\n";
        }
        self.message = message;
        self.answer += text;
        if self.answer.len() > LONGEST_ANSWER {
            // At a word's end, since half a key is not recognised.
            let kept = &self.answer.as_bytes()[..LONGEST_ANSWER];
            let end = kept.iter().rposition(u8::is_ascii_whitespace);
            self.answer.truncate(end.unwrap_or(0));
            self.is_cut = true;
        }
    }

    pub fn add_call(&mut self, chat: &ConversationStore, call: &ToolCall) -> Result<(), Error> {
        let (id, status) = (self.ids.hash_one(call.id()), call.status());
        let title = call.title().map(|title| self.title(chat, title));
        let mut was_done = false;
        if let Some(step) = self.steps.iter_mut().find(|step| step.id == id) {
            was_done = step.status == Status::Done;
            if step.status == Status::Running {
                step.status = status;
            }
            step.title = title.unwrap_or(std::mem::take(&mut step.title));
        } else if let Some(title) = title {
            self.message = None;
            self.steps.push_back(Step { id, title, status });
            if self.steps.len() > MOST_STEPS {
                self.steps.pop_front();
                self.earlier_steps += 1;
            }
        }
        self.progress_due
            .get_or_insert_with(|| Instant::now() + PROGRESS_EVERY);
        if status == Status::Done && !was_done && chat.conversation()?.verbosity == Verbosity::Diff
        {
            for edit in call.edits().take(MOST_POSTS + 1) {
                if self.posts <= MOST_POSTS
                    && let Some(diff) = edits::diff(&edit, &self.project, chat)
                {
                    self.post(chat, PostKind::Diff, &diff)?;
                }
            }
        }
        Ok(())
    }

    /// For a note that the agent can cause as often as it likes.
    pub fn note(&mut self, chat: &ConversationStore, text: &str) -> Result<(), Error> {
        self.post(chat, PostKind::Note, text)
    }

    pub fn due(&self) -> Option<Instant> {
        self.progress_due.into_iter().chain(self.answer_due).min()
    }

    pub fn post_what_is_due(&mut self, chat: &ConversationStore) -> Result<(), Error> {
        let has_come = |due: Option<Instant>| due.is_some_and(|due| due <= Instant::now());
        if has_come(self.progress_due) {
            self.post_progress(chat)?;
        }
        if has_come(self.answer_due) {
            self.post_answer(chat)?;
        }
        Ok(())
    }

    /// One short line.
    fn title(&self, chat: &ConversationStore, title: &str) -> String {
        let title = title.replace(&format!("{}/", self.project.display()), "");
        let title = chat.shorten(&title, LONGEST_TITLE);
        title.replace(|c| !Shown::is_visible(c), " ")
    }

    fn post_progress(&mut self, chat: &ConversationStore) -> Result<(), Error> {
        if self.progress_due.take().is_none()
            || self.steps.is_empty()
            || chat.conversation()?.verbosity != Verbosity::Trace
        {
            return Ok(());
        }
        let earlier = (self.earlier_steps > 0).then(|| format!("({} earlier)", self.earlier_steps));
        let steps = self.steps.iter().map(|step| match step.status {
            Status::Running => format!("… {}", step.title),
            Status::Done => format!("✓ {}", step.title),
            Status::Failed => format!("✗ {}", step.title),
        });
        let text = Vec::from_iter(earlier.into_iter().chain(steps)).join("\n");
        match &mut self.progress {
            Some((_, posted)) if *posted == text => {}
            Some((post, posted)) => {
                // Each title is scrubbed already.
                posts::rewrite(chat.store, *post, &text)?;
                *posted = text;
            }
            None => self.progress = Some((chat.post(PostKind::Progress, &text)?, text)),
        }
        Ok(())
    }

    fn post_answer(&mut self, chat: &ConversationStore) -> Result<bool, Error> {
        self.answer_due = None;
        let answer = std::mem::take(&mut self.answer);
        let answer = answer.trim_end().trim_start_matches('\n');
        match answer {
            "" => {}
            _ if self.in_turn => drop(chat.post(PostKind::Answer, answer)?),
            _ => self.post(chat, PostKind::Answer, answer)?,
        }
        let is_cut = std::mem::take(&mut self.is_cut);
        if is_cut {
            let limit = LONGEST_ANSWER >> 10;
            let note = format!("The answer was cut at {limit} KiB. Ask for it as a file.");
            self.note(chat, &note)?;
        }
        Ok(is_cut || !answer.is_empty())
    }

    fn post(&mut self, chat: &ConversationStore, kind: PostKind, text: &str) -> Result<(), Error> {
        self.posts += 1;
        if self.posts <= MOST_POSTS {
            chat.post(kind, text)?;
        } else if self.posts == MOST_POSTS + 1 {
            chat.note("Further diffs and notes are left out until your next message. /diff shows what has changed.")?;
        }
        Ok(())
    }
}
