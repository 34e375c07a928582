//! Lists of probes and sessions, for people and as JSON.

use serde_json::{Value, json};
use zapbox_base::Context;
use zapbox_base::time::{spoken, timestamp};
use zapbox_store::{Probe, Session};

use crate::out;
use crate::out::{say, shown};

pub fn probes(context: &Context, probes: &[Probe], as_json: bool) {
    if as_json {
        return out::json(Value::from_iter(probes.iter().map(|probe| {
            json!({
                "id": probe.id,
                "session": probe.session,
                "rule": probe.rule,
                "reason": probe.reason,
                "action": probe.action,
                "cwd": probe.cwd,
                "allowance": probe.allowance,
                "stake": probe.stake,
                "deadline": timestamp(probe.deadline),
            })
        })));
    }
    if probes.is_empty() {
        say("no probe is waiting");
    }
    for probe in probes {
        let left = probe.deadline.duration_since(context.clock.now());
        let left = spoken(left.unwrap_or_default());
        let (id, rule, session) = (&probe.id, &probe.rule, &probe.session);
        out::line(format!("{id}  {rule}  session {session}  denied in {left}"));
        out::line(format!("  {}\n  in {}", probe.action, probe.cwd));
        out::line(format!("  {}", probe.reason));
        if let Some(stake) = &probe.stake {
            out::line(format!("  at stake: {stake}"));
        }
        out::line(format!("  `approve --for` would allow {}", probe.allowance));
    }
}

pub fn sessions(sessions: &[Session], as_json: bool) {
    if as_json {
        return out::json(Value::from_iter(sessions.iter().map(|session| {
            json!({
                "id": session.id,
                "agent": session.agent,
                "project": session.project.to_string_lossy(),
                "status": session.status.name(),
                "probe": if session.asks_all { "yes" } else { "no" },
                "started": timestamp(session.started),
            })
        })));
    }
    if sessions.is_empty() {
        say("no session is running");
    }
    for session in sessions {
        let (id, status) = (&session.id, session.status.name());
        let (agent, project) = (shown(&session.agent), shown(&session.project));
        let started = timestamp(session.started);
        out::line(format!("{id}  {status:8}  {started}  {agent:8}  {project}"));
    }
}
