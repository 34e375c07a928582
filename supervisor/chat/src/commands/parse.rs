//! The owner's text as a command. Nothing here looks at the world.

use std::time::Duration;

use zapbox_base::Shown;
use zapbox_base::time::parse_time;
use zapbox_config::nearest;

use super::menu::{KEYS, menu};
use crate::page::{quoted, shorten};
use crate::tables::{Verbosity, from_name};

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
type Parsed<T> = Result<T, String>;

pub fn parse(text: &str, bot_name: &str) -> Parsed<Command> {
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
    let first = words.first().map(String::as_str);
    Ok(match (name, &words[..]) {
        ("start", _) => Command::Start(start(&words)?),
        ("cancel", []) => Command::Cancel,
        ("stop", []) => Command::Stop,
        ("diff", []) => Command::Diff,
        ("fork", []) => Command::Fork,
        ("sessions", []) => Command::Sessions,
        ("agents", []) => Command::Agents,
        ("help", _) => Command::Help,
        ("undo", [] | [_]) => Command::Undo(first.map(str::to_lowercase)),
        ("probe", [] | [_]) => Command::Probe(first.map(posture).transpose()?),
        ("verbose", [] | [_]) => Command::Verbose(first.map(verbosity).transpose()?),
        ("switch", _) => Command::Switch((!words.is_empty()).then(|| words.join(" "))),
        ("agent", [] | [_]) => Command::Agent(change(first, |word| Ok(word.to_lowercase()))?),
        ("project", [] | [_]) => Command::Project(change(first, text)?),
        ("model", [] | [_]) => Command::Model(change(first, model)?),
        ("idle", [] | [_]) => Command::Idle(change(first, hours)?),
        _ => return Err(misuse(name)),
    })
}

pub enum Line<'a> {
    /// Its name in lower case, and the rest.
    Command(String, &'a str),
    ForAnotherBot,
    Prose,
}

/// Whether a text is a command, `/name@bot rest`. One that starts with a path, such as `/etc/hosts`,
/// is not. Every caller must get the same answer, or a text could act twice.
pub fn split<'a>(text: &'a str, bot_name: &str) -> Line<'a> {
    let line = text.trim().strip_prefix('/').unwrap_or_default();
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    // A keyboard may add a full stop, and `/stop.` must not go to the agent.
    let word = word.trim_end_matches(['.', '!']);
    let (name, addressee) = word.split_once('@').unwrap_or((word, bot_name));
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        Line::Prose
    } else if addressee.eq_ignore_ascii_case(bot_name) {
        Line::Command(name.to_ascii_lowercase(), rest.trim_start())
    } else {
        Line::ForAnotherBot
    }
}

fn words(text: &str) -> Parsed<Vec<String>> {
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

fn start(words: &[String]) -> Parsed<Start> {
    let mut start = Start::default();
    let mut places = ["project", "model"].into_iter();
    for word in words {
        let (key, value) = match word.split_once('=') {
            Some(pair) => pair,
            None => (places.next().ok_or_else(|| misuse("start"))?, &**word),
        };
        let key = key.to_lowercase();
        if key.is_empty() || value.trim().is_empty() {
            let word = quoted(word);
            return Err(format!(
                "Write key=value, with no space around the =, not {word}."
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
                let rules = value.split(',').map(|rule| rule.trim().to_owned());
                start.approve.extend(rules);
                false
            }
            _ => {
                let meant = nearest(&key, KEYS.split(", ").map(|key| (key, key)));
                let guess = meant.map_or_else(String::new, |key| format!(" Did you mean {key}?"));
                let key = quoted(&key);
                return Err(format!("Unknown key {key}.{guess} The keys are {KEYS}."));
            }
        };
        if is_repeated {
            return Err(format!("The key {key} is given twice."));
        }
    }
    Ok(start)
}

fn change<T>(word: Option<&str>, read: fn(&str) -> Parsed<T>) -> Parsed<Change<T>> {
    match word {
        None => Ok(Change::Show),
        Some(word) if word.eq_ignore_ascii_case("default") => Ok(Change::Reset),
        Some(word) => read(word).map(Change::Set),
    }
}

fn posture(word: &str) -> Parsed<bool> {
    match &*word.to_lowercase() {
        "yes" => Ok(true),
        "no" => Ok(false),
        _ => Err(format!("probe is yes or no, not {}.", quoted(word))),
    }
}

fn verbosity(word: &str) -> Parsed<Verbosity> {
    from_name(word.to_lowercase())
        .ok_or_else(|| format!("verbosity is trace, diff or result, not {}.", quoted(word)))
}

fn model(word: &str) -> Parsed<String> {
    let is_plain = word.chars().all(|c| c.is_ascii_graphic()) && !word.starts_with('-');
    (is_plain && (1..=LONGEST_MODEL).contains(&word.len()))
        .then(|| word.to_owned())
        .ok_or_else(|| format!("{} is not a model's name.", quoted(word)))
}

fn name(word: &str) -> Parsed<String> {
    (word.chars().all(Shown::is_visible) && word.chars().count() <= LONGEST_NAME)
        .then(|| word.trim().to_owned())
        .ok_or_else(|| format!("A name is one line of at most {LONGEST_NAME} visible characters."))
}

/// Hours, or a time with its unit. Zero is never, so a time that is not zero is at least a second.
fn hours(word: &str) -> Parsed<Duration> {
    let time = match word.replace(',', ".").parse::<f64>() {
        _ if word.eq_ignore_ascii_case("off") => Ok(Duration::ZERO),
        Ok(hours) if hours >= 0.0 => parse_time(&(hours * 3600.0).ceil().to_string()),
        _ => parse_time(word),
    };
    time.map(|time| Duration::from_secs(time.as_secs_f64().ceil() as u64))
        .map_err(|_| format!("{} is not a number of hours within a year; write /idle 24, /idle 30m or /idle off.", quoted(word)))
}

fn misuse(name: &str) -> String {
    if let Some((_, usage, _)) = menu().iter().find(|(known, ..)| *known == name) {
        return format!("That is too many words; write {usage}");
    }
    let meant = nearest(name, menu().into_iter().map(|(name, ..)| (name, name)));
    let guess = meant.map_or_else(String::new, |name| format!(" Did you mean /{name}?"));
    let name = shorten(name, LONGEST_NAME);
    format!("Unknown command /{name}.{guess} /help lists the commands.")
}
