//! A probe in the words that a chat shows.

use std::path::Path;
use std::time::{Duration, SystemTime};

use zapbox_store::{Answer, Medium, Outcome, Probe, Session, Span};

use crate::buttons::{BUTTONS, Button};
use crate::page::{Page, Style, shorten, shown};

const LONGEST_NOTICE: usize = 340;
/// More would use up a group's messages for a minute, and nobody checks that much on a phone.
const MOST_PAGES: usize = 8;
/// How much of the reason for a denial is repeated.
const LONGEST_REASON: usize = 40;

#[derive(Clone)]
pub struct Question {
    pub id: String,
    deadline: SystemTime,
    pages: Vec<Page>,
    page_size: usize,
    /// Whether the pages hold all of the probe. If not, it cannot be approved here.
    is_whole: bool,
    offers_always: bool,
}

impl Question {
    /// The same probe always gives the same pages, so another process can send the rest.
    pub fn new(probe: &Probe, session: &Session, page_size: usize) -> Question {
        let (agent, project) = (shown(&session.agent), shown(&session.project));
        let mut body = Page::default();
        for (label, value) in [
            ("Rule", Some(&probe.rule)),
            ("Reason", Some(&probe.reason)),
            ("Agent", Some(&agent)),
            ("Project", Some(&project)),
            ("Folder", Some(&probe.cwd)),
            ("At stake", probe.stake.as_ref()),
            ("Allow covers", Some(&probe.allowance)),
        ] {
            if let Some(value) = value {
                let labelled = body.plain(&format!("{label}: "));
                body = labelled.styled(Style::Code, value).plain("\n");
            }
        }
        let body = body.styled(Style::Block, &probe.action);
        let mut pages: Vec<Page> = body.split(page_size).take(MOST_PAGES + 1).collect();
        let is_whole = pages.len() <= MOST_PAGES;
        if !is_whole {
            pages.truncate(1);
        }
        Question {
            id: probe.id.clone(),
            deadline: probe.deadline,
            pages,
            page_size,
            is_whole,
            offers_always: probe.offers_always(),
        }
    }

    /// The page to send once `sent` pages have arrived. Only the last has buttons.
    pub fn page(&self, sent: usize, now: SystemTime) -> (Page, Vec<&'static Button>) {
        if sent + 1 < self.pages.len() {
            let page = self.headed(sent).plain("(continued in the next message)");
            return (page, Vec::new());
        }
        let mut page = self.last_page();
        if !self.is_whole {
            page = page
                .plain("It cannot be approved here. Read it in the terminal, or with ")
                .styled(Style::Code, "zapbox probes")
                .plain(".\n");
        }
        let page = page
            .plain(&deadline_words(self.deadline, now))
            .plain("\nReply to deny with a reason.");
        let buttons = BUTTONS
            .iter()
            .filter(|button| self.offers_always || button.answer != Answer::Allow(Span::Always))
            .filter(|button| self.is_whole || button.denies());
        (page, buttons.collect())
    }

    /// What the last page becomes once the probe has ended.
    pub fn closed(&self, ending: &str) -> Page {
        self.last_page().styled(Style::Strong, ending)
    }

    fn last_page(&self) -> Page {
        let page = self.headed(self.pages.len() - 1);
        if self.is_whole {
            return page;
        }
        let words = format!(
            "Cut short: this is too long to show (over {} characters).",
            self.page_size * MOST_PAGES
        );
        page.styled(Style::Strong, &words).plain("\n")
    }

    /// Our words stand before and after the probe's, because a chat trims a message's ends.
    fn headed(&self, index: usize) -> Page {
        let part = match self.pages.len() {
            1 => String::new(),
            count => format!(", part {} of {count}", index + 1),
        };
        Page::default()
            .styled(Style::Strong, "zapbox asks")
            .plain(&format!(" (probe {}{part})\n", self.id))
            .then(self.pages[index].clone())
            .plain("\n")
    }
}

fn deadline_words(deadline: SystemTime, now: SystemTime) -> String {
    let left = time_words(deadline.duration_since(now).unwrap_or_default());
    let time = zapbox_base::time::timestamp(deadline);
    let time = time.replace('T', " ").replace('Z', " UTC");
    format!("Deadline: in {left}, at {time}. No answer is a no.")
}

fn time_words(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds => format!("{} min", (seconds + 30) / 60),
    }
}

/// How a probe ended, in one line.
pub fn ending_words(outcome: &Outcome, medium: Option<Medium>) -> String {
    let place = match medium {
        Some(Medium::Terminal) => " in the terminal",
        Some(Medium::Command) => " from another terminal",
        Some(Medium::Chat { .. }) | None => "",
    };
    match outcome {
        Outcome::Answered(Answer::Approve) => format!("Approved{place}."),
        Outcome::Answered(Answer::Allow(span)) => match span {
            Span::Session => format!("Approved{place}, and allowed for the session."),
            Span::Always => format!("Approved{place}, and allowed always."),
            Span::For(time) => format!("Approved{place}, and allowed for {}.", time_words(*time)),
        },
        Outcome::Answered(Answer::Deny { reason, .. }) => match reason {
            None => format!("Denied{place}."),
            Some(reason) => format!("Denied{place}: {}", shown(shorten(reason, LONGEST_REASON))),
        },
        Outcome::Covered => "Allowed: an allowance or the posture covered it.".to_owned(),
        Outcome::Expired => "Expired, so it was denied.".to_owned(),
        Outcome::Withdrawn => "Withdrawn: the command or its session ended first.".to_owned(),
    }
}

/// Names a session or a conversation among the owner's others.
pub fn agent_words(agent: &str, project: &Path, id: &str) -> String {
    let folder = project.file_name().unwrap_or(project.as_ref());
    let [agent, folder] = [agent.as_ref(), folder].map(|name| shorten(&shown(name), 24));
    format!("{agent} in {folder} ({id})")
}

/// A notice, with the session that it is about.
pub fn notice_page(session: &Session, text: &str) -> Page {
    let name = agent_words(&session.agent, &session.project, &session.id);
    Page::default()
        .styled(Style::Code, &name)
        .plain("\n")
        .styled(Style::Plain, &shorten(text, LONGEST_NOTICE))
}
