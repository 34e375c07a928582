//! The owner's text as a command. Nothing here looks at the world.

use std::time::Duration;

use zapbox_base::Shown;
use zapbox_base::time::parse_time;
use zapbox_config::nearest;

use super::line::{Line, split};
use super::menu::{KEYS, MENU};
use crate::page::{quoted, shorten};
use crate::tables::Verbosity;

#[cfg(test)]
mod tests;

/// Phones turn straight quotes into curly ones.
const QUOTES: [char; 4] = ['"', '“', '”', '„'];
const LONGEST_NAME: usize = 64;
const LONGEST_MODEL: usize = 200;

#[derive(Debug, PartialEq)]
pub enum Command {
    Prompt(String),
    Start(Start),
    Cancel,
    Stop,
    Diff,
    /// With the code that confirms it.
    Undo(Option<String>),
    Probe(Option<bool>),
    Verbose(Option<Verbosity>),
    Fork,
    Sessions,
    Switch(Option<String>),
    Agents,
    Agent(Change<String>),
    Project(Change<String>),
    Model(Change<String>),
    Idle(Change<Duration>),
    Help,
    ForAnotherBot,
}

/// What to do with a default.
#[derive(Debug, PartialEq)]
pub enum Change<T> {
    Show,
    Reset,
    Set(T),
}

#[derive(Debug, Default, PartialEq)]
pub struct Start {
    pub project: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub asks_all: Option<bool>,
    pub verbosity: Option<Verbosity>,
    pub name: Option<String>,
    pub approve: Vec<String>,
}

/// An error says what to write instead.
pub fn parse(text: &str, bot_name: &str) -> Result<Command, String> {
    let (name, rest) = match split(text, bot_name) {
        Line::Command(name, rest) => (name, rest),
        Line::ForAnotherBot => return Ok(Command::ForAnotherBot),
        Line::Prose => return Ok(Command::Prompt(text.to_owned())),
    };
    let words = words(rest)?;
    // A chat makes `/undo_CODE` a link, which one tap sends.
    let (name, words) = match name.split_once('_') {
        Some((name @ ("undo" | "switch"), tail)) => (name, [vec![tail.to_owned()], words].concat()),
        _ => (&*name, words),
    };
    let text = |word: &str| Ok(word.to_owned());
    Ok(match (name, &words[..]) {
        ("start", _) => Command::Start(start(&words)?),
        ("cancel", []) => Command::Cancel,
        ("stop", []) => Command::Stop,
        ("diff", []) => Command::Diff,
        ("fork", []) => Command::Fork,
        ("sessions", []) => Command::Sessions,
        ("agents", []) => Command::Agents,
        ("help", _) => Command::Help,
        ("undo", [] | [_]) => Command::Undo(words.first().map(|code| code.to_lowercase())),
        ("probe", [] | [_]) => Command::Probe(words.first().map(|it| posture(it)).transpose()?),
        ("verbose", [] | [_]) => {
            Command::Verbose(words.first().map(|it| verbosity(it)).transpose()?)
        }
        ("switch", _) => Command::Switch((!words.is_empty()).then(|| words.join(" "))),
        ("agent", [] | [_]) => Command::Agent(change(&words, |word| Ok(word.to_lowercase()))?),
        ("project", [] | [_]) => Command::Project(change(&words, text)?),
        ("model", [] | [_]) => Command::Model(change(&words, model)?),
        ("idle", [] | [_]) => Command::Idle(change(&words, hours)?),
        _ => return Err(misuse(name)),
    })
}

fn words(text: &str) -> Result<Vec<String>, String> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), None::<String>, false);
    for c in text.chars() {
        if QUOTES.contains(&c) {
            is_quoted = !is_quoted;
            word.get_or_insert_default();
        } else if c.is_whitespace() && !is_quoted {
            words.extend(word.take());
        } else {
            word.get_or_insert_default().push(c);
        }
    }
    words.extend(word);
    match is_quoted {
        true => Err("A quote is not closed.".to_owned()),
        false => Ok(words),
    }
}

fn start(words: &[String]) -> Result<Start, String> {
    let mut start = Start::default();
    let mut places = ["project", "model"].into_iter();
    for word in words {
        let (key, value) = match word.split_once('=') {
            Some((key, value)) => (key.to_lowercase(), value),
            None => (
                places.next().ok_or_else(|| misuse("start"))?.to_owned(),
                &**word,
            ),
        };
        if key.is_empty() || value.trim().is_empty() {
            return Err(format!(
                "Write key=value, with no space around the =, not {}.",
                quoted(word)
            ));
        }
        let is_repeated = match &*key {
            "project" => start.project.replace(value.to_owned()).is_some(),
            "agent" => start.agent.replace(value.to_lowercase()).is_some(),
            "model" => start.model.replace(model(value)?).is_some(),
            "probe" => start.asks_all.replace(posture(value)?).is_some(),
            "verbosity" => start.verbosity.replace(verbosity(value)?).is_some(),
            "name" => start.name.replace(name(value)?).is_some(),
            "approve" => {
                start
                    .approve
                    .extend(value.split(',').map(|rule| rule.trim().to_owned()));
                false
            }
            _ => {
                let meant = nearest(&key, KEYS.into_iter().zip(KEYS));
                let guess = meant.map_or_else(String::new, |key| format!(" Did you mean {key}?"));
                return Err(format!(
                    "Unknown key {}.{guess} The keys are {}.",
                    quoted(&key),
                    KEYS.join(", ")
                ));
            }
        };
        if is_repeated {
            return Err(format!("The key {key} is given twice."));
        }
    }
    Ok(start)
}

fn change<T>(
    words: &[String],
    read: impl Fn(&str) -> Result<T, String>,
) -> Result<Change<T>, String> {
    match words.first() {
        None => Ok(Change::Show),
        Some(word) if word.eq_ignore_ascii_case("default") => Ok(Change::Reset),
        Some(word) => read(word).map(Change::Set),
    }
}

fn posture(word: &str) -> Result<bool, String> {
    match &*word.to_lowercase() {
        "yes" => Ok(true),
        "no" => Ok(false),
        _ => Err(format!("probe is yes or no, not {}.", quoted(word))),
    }
}

fn verbosity(word: &str) -> Result<Verbosity, String> {
    Verbosity::named(&word.to_lowercase())
        .ok_or_else(|| format!("verbosity is trace, diff or result, not {}.", quoted(word)))
}

fn model(word: &str) -> Result<String, String> {
    let is_plain = word.chars().all(|c| c.is_ascii_graphic()) && !word.starts_with('-');
    (is_plain && (1..=LONGEST_MODEL).contains(&word.len()))
        .then(|| word.to_owned())
        .ok_or_else(|| format!("{} is not a model's name.", quoted(word)))
}

fn name(word: &str) -> Result<String, String> {
    (word.chars().all(Shown::is_visible) && word.chars().count() <= LONGEST_NAME)
        .then(|| word.trim().to_owned())
        .ok_or_else(|| format!("A name is one line of at most {LONGEST_NAME} visible characters."))
}

/// Hours, or a time with its unit. Zero is never, so a time that is not zero is at least a second.
fn hours(word: &str) -> Result<Duration, String> {
    let time = match word.replace(',', ".").parse::<f64>() {
        _ if word.eq_ignore_ascii_case("off") => Ok(Duration::ZERO),
        Ok(hours) if hours >= 0.0 => parse_time(&(hours * 3600.0).ceil().to_string()),
        _ => parse_time(word),
    };
    time.map(|time| Duration::from_secs(time.as_secs_f64().ceil() as u64))
        .map_err(|_| format!("{} is not a number of hours within a year; write /idle 24, /idle 30m or /idle off.", quoted(word)))
}

fn misuse(name: &str) -> String {
    if let Some((_, arguments, _)) = MENU.iter().find(|(known, ..)| *known == name) {
        let usage = format!("/{name} {arguments}");
        return format!("That is too many words; write {}", usage.trim_end());
    }
    let meant = nearest(name, MENU.iter().map(|(name, ..)| (*name, *name)));
    let guess = meant.map_or_else(String::new, |name| format!(" Did you mean /{name}?"));
    format!(
        "Unknown command /{}.{guess} /help lists the commands.",
        shorten(name, LONGEST_NAME)
    )
}
