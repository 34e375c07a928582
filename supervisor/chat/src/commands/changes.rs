//! `/diff` and `/undo`: the last turn's part of the journal.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::time::sleep;
use zapbox_base::Context;
use zapbox_base::secrets::scrub;
use zapbox_config::secret_values;
use zapbox_session::undo::{self, Chosen, Report, Selection};

use super::invocation::{CommandError, CommandResult, Invocation, refuse};
use crate::buttons;
use crate::tables::{Conversation, OrderKind, PostKind, TurnMark, orders, posts};

/// How long a preview can be confirmed.
const LIFETIME: Duration = Duration::from_secs(5 * 60);
/// Longer than a host takes to end its session.
const REST_TIMEOUT: Duration = Duration::from_secs(15);
const LOOK_AGAIN: Duration = Duration::from_millis(25);
const CODE_LENGTH: usize = 6;
/// In bytes. A group takes twenty messages a minute, and this is about half of that.
const LONGEST_DIFF: usize = 32 << 10;
const LONGEST_LIST: usize = 6 << 10;
/// How much of a diff is held in memory, to tell whether anything has changed since a preview.
const LONGEST_COMPARED: usize = 1 << 20;

pub async fn diff(invocation: &Invocation<'_>) -> CommandResult {
    let (it, turn) = last_turn(invocation)?;
    let report = turn_diff(invocation, &turn).await;
    let has_lines = (report.iter().flat_map(|it| &it.lines))
        .flat_map(|it| it.lines())
        .any(|line| line.starts_with("+++ "));
    let kind = match has_lines {
        true => PostKind::Diff,
        false => PostKind::Note,
    };
    let lines = report.map_or_else(|why| vec![why], |report| report.lines);
    let (text, is_cut) = presentable(invocation, &lines, LONGEST_DIFF);
    invocation.commit(|| {
        posts::add(invocation.store, &it.id, kind, &text)?;
        if is_cut {
            let TurnMark { session, checkpoint } = &turn;
            invocation.note(&it, &format!("That is only the start; `zapbox diff {session} --from {checkpoint}` shows it all."))?;
        }
        Ok(())
    })
}

/// The undos that wait for a confirmation, by conversation. They are in memory only, so a message
/// that is heard again after a restart confirms nothing.
#[derive(Default)]
pub struct Previews(RefCell<HashMap<String, Preview>>);

struct Preview {
    code: String,
    /// On the wall clock, which goes on while a laptop sleeps.
    made: SystemTime,
    effect: Effect,
}

/// What an undo would do.
#[derive(PartialEq)]
struct Effect {
    turn: TurnMark,
    steps: Result<Report, String>,
    lines: Result<Report, String>,
}

impl Previews {
    pub async fn offer(&self, invocation: &Invocation<'_>) -> CommandResult {
        let (it, effect) = effect(invocation).await?;
        self.0.borrow_mut().remove(&it.id);
        let (mut lines, verdict) = match &effect.steps {
            Ok(steps) if steps.changes > 0 => (steps.lines.clone(), None),
            Ok(steps) if steps.is_whole => (steps.lines.clone(), Some("nothing to undo")),
            Ok(steps) => (steps.lines.clone(), Some("nothing was undone")),
            Err(why) => (Vec::new(), Some(&**why)),
        };
        lines.extend(verdict.map(str::to_owned));
        let (mut list, is_cut) = presentable(invocation, &lines, LONGEST_LIST);
        if verdict.is_some() {
            return invocation.commit(|| invocation.note(&it, &list));
        }
        if is_cut {
            list += "\n  and more, which is too long to list here";
        }
        let mut code =
            buttons::random_hex().map_err(|cause| CommandError::Refused(cause.to_string()))?;
        code.truncate(CODE_LENGTH);
        let minutes = LIFETIME.as_secs() / 60;
        let offer = format!("To confirm, send /undo_{code} within {minutes} minutes.");
        let made = invocation.store.now();
        self.0
            .borrow_mut()
            .insert(it.id.clone(), Preview { code, made, effect });
        invocation.commit(|| {
            invocation.note(&it, &format!("Undoing the last turn would:\n{list}"))?;
            // Apart from the list, in whose file names no command may be live.
            posts::add(invocation.store, &it.id, PostKind::Offer, &offer)?;
            Ok(())
        })
    }

    pub async fn confirm(&self, invocation: &Invocation<'_>, code: &str) -> CommandResult {
        let id = last_turn(invocation)?.0.id;
        let is_meant = |of: &String, preview: &mut Preview| *of == id && preview.code == code;
        let preview = self.0.borrow_mut().extract_if(is_meant).next();
        let now = invocation.store.now();
        let is_fresh = |made| now.duration_since(made).is_ok_and(|age| age < LIFETIME);
        let Some((_, preview)) = preview.filter(|(_, it)| is_fresh(it.made)) else {
            return refuse(
                "That confirmation is not valid: it is used, expired or not this session's. /undo shows what there is to undo now.",
            );
        };
        let (it, effect) = effect(invocation).await?;
        // Held until the report is in the store, and by the undo's thread even if we are dropped.
        let unfinished = Arc::new(crate::UNFINISHED_WORK.read().await);
        let undone = match effect.steps.clone() {
            Ok(steps) if effect == preview.effect => {
                let unfinished = unfinished.clone();
                let perform = move |context: &Context, turn: &Selection| {
                    let _unfinished = unfinished;
                    undo::undo(context, turn, false, |now| *now == steps, |_, _| {})
                };
                on_journal(invocation, &effect.turn, perform).await
            }
            _ => Ok(None),
        };
        let (lines, is_whole) = match undone {
            Ok(Some(undone)) => (
                [effect.steps.map_or(Vec::new(), |it| it.lines), undone.lines].concat(),
                undone.is_whole,
            ),
            Ok(None) => {
                return refuse(
                    "Nothing was undone, because things have changed since that preview. Send /undo again.",
                );
            }
            Err(why) => (vec![why], false),
        };
        let verdict = match is_whole {
            true => "Undone. The agent's history still has the turn, so tell it.",
            false => "Not all of it was undone.",
        };
        let (report, _) = presentable(invocation, &lines, LONGEST_LIST);
        invocation.commit(|| invocation.note(&it, &format!("{verdict}\n{report}")))
    }
}

/// Rests the session first, since a journal that is being written cannot be undone.
async fn effect(invocation: &Invocation<'_>) -> CommandResult<(Conversation, Effect)> {
    let (store, (it, turn)) = (invocation.store, last_turn(invocation)?);
    if orders::has_prompt(store, &it.id)? {
        return refuse("A turn is running. Let it end or /cancel it, then /undo.");
    }
    if orders::is_hosted(store, &it.id) {
        orders::add(store, &it.id, OrderKind::Rest, "", &[])?;
    }
    let asked = Instant::now();
    while orders::is_hosted(store, &it.id) {
        if asked.elapsed() > REST_TIMEOUT {
            return refuse("The agent has not ended yet, so nothing was undone. Send /undo again.");
        }
        sleep(LOOK_AGAIN).await;
    }
    let preview = |context: &Context, turn: &Selection| {
        let mut steps = None;
        let decline = |report: &Report| steps.replace(report.clone()).is_some();
        undo::undo(context, turn, false, decline, |_, _| {}).map(|_| steps)
    };
    let steps = on_journal(invocation, &turn, preview).await;
    let steps = steps.and_then(|steps| steps.ok_or_else(String::new));
    let lines = turn_diff(invocation, &turn).await;
    Ok((it, Effect { turn, steps, lines }))
}

/// A stopped session's last turn can still be seen and taken back.
fn last_turn(invocation: &Invocation) -> CommandResult<(Conversation, TurnMark)> {
    let it = invocation
        .target()?
        .map_or_else(|| invocation.conversation(), Ok)?;
    match it.last_turn.clone() {
        Some(turn) => Ok((it, turn)),
        None => refuse("This session has had no turn yet, so it has changed nothing."),
    }
}

async fn turn_diff(invocation: &Invocation<'_>, turn: &TurnMark) -> Result<Report, String> {
    let diff = |context: &Context, turn: &Selection| undo::diff(context, turn, LONGEST_COMPARED);
    on_journal(invocation, turn, diff).await
}

/// Runs `work` on a thread of its own, so that the poll goes on. An error is worded for the owner.
async fn on_journal<T: Send + 'static>(
    invocation: &Invocation<'_>,
    turn: &TurnMark,
    work: impl FnOnce(&Context, &Selection) -> Result<T, zapbox_session::Error> + Send + 'static,
) -> Result<T, String> {
    let context = invocation.context.clone();
    let selection = Selection {
        session: Chosen::Id(turn.session.clone()),
        checkpoint: turn.checkpoint as usize,
        paths: Vec::new(),
    };
    let work = move || work(&context, &selection).map_err(|cause| cause.to_string());
    (tokio::task::spawn_blocking(work).await).unwrap_or_else(|cause| Err(cause.to_string()))
}

/// Scrubbed, and in at most `room` bytes. True if it was cut.
fn presentable(invocation: &Invocation, lines: &[String], room: usize) -> (String, bool) {
    // An agent has its key from our environment, and may have written it to a file.
    let secrets = secret_values(&invocation.context.folders, &invocation.context.env.0);
    // Before the cut, which could leave a part of a secret that is no longer known for one.
    let whole = lines.join("\n");
    let scrubbed = scrub(&whole, &secrets);
    let mut text = String::new();
    for line in scrubbed.lines() {
        if text.len() + line.len() > room {
            return (text + "…", true);
        }
        text = text + line + "\n";
    }
    (text.trim_end().to_owned(), false)
}
