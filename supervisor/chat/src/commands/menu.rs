//! The commands, as `/help` and the chat's own menu list them.

pub const HELP: [&str; 16] = [
    "/start [project] [model] [key=value...]: Start a session",
    "/cancel: End the turn",
    "/stop: End the session",
    "/diff: Show what the last turn changed",
    "/undo: Take the last turn's changes back",
    "/probe yes|no: Ask about every action, or only the floor",
    "/verbose trace|diff|result: Choose how much of the work you see",
    "/fork: Start a session with this one's history",
    "/sessions: List the sessions",
    "/switch ID|NAME: Choose the session, in a chat without topics",
    "/agents: Show which agents are ready",
    "/agent [NAME|default]: Show or set the agent for new sessions",
    "/project [NAME|default]: Show or set the project for new sessions",
    "/model [NAME|default]: Show or set the model for new sessions",
    "/idle [HOURS|off|default]: Show or set when an idle session rests",
    "/help: List the commands",
];

/// The keys of `/start`.
pub const KEYS: &str = "project, agent, model, probe, verbosity, name, approve";

/// Each command's name, its usage and what it does.
pub fn menu() -> [(&'static str, &'static str, &'static str); 16] {
    HELP.map(|line| {
        let (usage, effect) = line.split_once(": ").unwrap_or_default();
        let name = usage.split(['/', ' ']).nth(1).unwrap_or_default();
        (name, usage, effect)
    })
}
