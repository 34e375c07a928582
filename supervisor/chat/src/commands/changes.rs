//! `/diff` and `/undo`: the last turn's part of the journal.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use tokio::time::sleep;
use zapbox_base::secrets::scrub;
use zapbox_config::secret_values;
use zapbox_store::{Conversation, OrderKind, PostKind, TurnMark};

use super::child::{self, Output};
use super::request::{Done, Refusal, Request, refuse};
use crate::buttons;

/// How long a preview can be confirmed.
const LIFETIME: Duration = Duration::from_secs(5 * 60);
/// Longer than a host takes to end its session.
const REST_PATIENCE: Duration = Duration::from_secs(15);
const LOOK_AGAIN: Duration = Duration::from_millis(25);
const CODE_LENGTH: usize = 6;
/// In bytes. A group takes twenty messages a minute, and this is about half of that.
const LONGEST_DIFF: usize = 32 << 10;
const LONGEST_LIST: usize = 6 << 10;

pub async fn diff(request: &Request<'_>) -> Done {
    let (it, turn) = last_turn(request)?;
    let output = turn_diff(request, &turn).await?;
    let has_lines = output.is_success && output.text.contains("\n+++ ");
    let kind = if has_lines {
        PostKind::Diff
    } else {
        PostKind::Note
    };
    let (text, is_cut) = presentable(request, &output, LONGEST_DIFF);
    request.commit(|| {
        request.store.add_post(&it.id, kind, &text)?;
        if is_cut {
            let TurnMark { session, checkpoint } = &turn;
            request.note(&it, &format!("That is only the start; `zapbox diff {session} --from {checkpoint}` shows it all."))?;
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
    steps: Output,
    lines: Output,
}

impl Previews {
    pub async fn offer(&self, request: &Request<'_>) -> Done {
        let (it, effect) = effect(request).await?;
        self.0.borrow_mut().remove(&it.id);
        let (list, is_cut) = presentable(request, &effect.steps, LONGEST_LIST);
        // With no terminal to ask in, `zapbox undo` lists its steps and stops for want of `--yes`.
        if !effect.steps.text.trim_end().ends_with("add --yes") && !is_cut {
            return request.commit(|| request.note(&it, &list));
        }
        let list = match list.rsplit_once('\n') {
            Some((steps, _)) if !is_cut => steps.to_owned(),
            _ => format!("{list}\n  and more, which is too long to list here"),
        };
        let mut code = buttons::new_data().map_err(|cause| Refusal::Told(cause.to_string()))?;
        code.truncate(CODE_LENGTH);
        let minutes = LIFETIME.as_secs() / 60;
        let offer = format!("To confirm, send /undo_{code} within {minutes} minutes.");
        let made = SystemTime::now();
        self.0
            .borrow_mut()
            .insert(it.id.clone(), Preview { code, made, effect });
        request.commit(|| {
            request.note(&it, &format!("Undoing the last turn would:\n{list}"))?;
            // Apart from the list, in whose file names no command may be live.
            request.store.add_post(&it.id, PostKind::Offer, &offer)?;
            Ok(())
        })
    }

    pub async fn confirm(&self, request: &Request<'_>, code: &str) -> Done {
        let id = last_turn(request)?.0.id;
        let is_ours = self
            .0
            .borrow()
            .get(&id)
            .is_some_and(|preview| preview.code == code);
        let preview = is_ours.then(|| self.0.borrow_mut().remove(&id)).flatten();
        let Some(preview) = preview.filter(|it| it.made.elapsed().is_ok_and(|age| age < LIFETIME))
        else {
            return refuse(
                "That confirmation is not valid: it is used, expired or not this session's. /undo shows what there is to undo now.",
            );
        };
        let (it, effect) = effect(request).await?;
        if effect != preview.effect {
            return refuse(
                "Nothing was undone, because things have changed since that preview. Send /undo again.",
            );
        }
        let TurnMark {
            session,
            checkpoint,
        } = &effect.turn;
        let output = child::run(
            &request.context.folders,
            &["undo", session, "--to", &checkpoint.to_string(), "--yes"],
        )
        .await?;
        let verdict = match output.is_success {
            true => "Undone. The agent's history still has the turn, so tell it.",
            false => "Not all of it was undone.",
        };
        let (report, _) = presentable(request, &output, LONGEST_LIST);
        request.commit(|| request.note(&it, &format!("{verdict}\n{report}")))
    }
}

/// Rests the session first, since a journal that is being written cannot be undone.
async fn effect(request: &Request<'_>) -> Done<(Conversation, Effect)> {
    let (store, (it, turn)) = (request.store, last_turn(request)?);
    let orders = store.orders(&it.id)?;
    if orders.iter().any(|order| order.kind == OrderKind::Prompt) {
        return refuse("A turn is running. Let it end or /cancel it, then /undo.");
    }
    if store.is_hosted(&it.id) {
        store.add_order(&it.id, OrderKind::Rest, "", &[])?;
    }
    let asked = Instant::now();
    while store.is_hosted(&it.id) {
        if asked.elapsed() > REST_PATIENCE {
            return refuse("The agent has not ended yet, so nothing was undone. Send /undo again.");
        }
        sleep(LOOK_AGAIN).await;
    }
    let steps = child::run(
        &request.context.folders,
        &["undo", &turn.session, "--to", &turn.checkpoint.to_string()],
    )
    .await?;
    let lines = turn_diff(request, &turn).await?;
    Ok((it, Effect { turn, steps, lines }))
}

/// A stopped session's last turn can still be seen and taken back.
fn last_turn(request: &Request) -> Done<(Conversation, TurnMark)> {
    let it = match request.meant()? {
        Some(it) => it,
        None => request.conversation()?,
    };
    match it.last_turn.clone() {
        Some(turn) => Ok((it, turn)),
        None => refuse("This session has had no turn yet, so it has changed nothing."),
    }
}

async fn turn_diff(request: &Request<'_>, turn: &TurnMark) -> Done<Output> {
    child::run(
        &request.context.folders,
        &[
            "diff",
            &turn.session,
            "--from",
            &turn.checkpoint.to_string(),
        ],
    )
    .await
}

/// Scrubbed, without the lines about the whole session, and in at most `room` bytes. True if it was cut.
fn presentable(request: &Request, output: &Output, room: usize) -> (String, bool) {
    let is_heading = |line: &&str| {
        ["session ", "checkpoint ", "back to checkpoint "]
            .iter()
            .any(|start| line.starts_with(start))
    };
    // An agent has its key from our environment, and may have written it to a file.
    let known = secret_values(&request.context.folders, &request.context.env.0);
    // Before the cut, which could leave a part of a secret that is no longer known for one.
    let scrubbed = scrub(&output.text, &known);
    let mut text = String::new();
    for line in scrubbed.lines().skip_while(is_heading) {
        if text.len() + line.len() > room {
            return (text + "…", true);
        }
        text = text + line.strip_prefix("zapbox: ").unwrap_or(line) + "\n";
    }
    (text.trim_end().to_owned(), false)
}
