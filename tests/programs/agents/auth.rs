//! `zapbox doctor` and stored tokens, with the real agents.

use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{Chat, Cmd};

use super::model::{FINISHED, PROMPT};
use super::rig::{Agent, Rig};

const TOKEN: &str = "stored-dummy-token";

/// An agent with a stored token, a folder of zapbox's choosing, and no other login.
fn rig(agent: Agent) -> Rig {
    let rig = Rig::new(agent);
    let (scratch, name) = (&rig.scratch, agent.program());
    scratch
        .zapbox(["agent", "set-dir", name, "~/moved"])
        .run()
        .succeeds();
    scratch
        .zapbox(["auth", "login", name])
        .stdin(TOKEN)
        .run()
        .succeeds();
    if agent == Agent::Codex {
        let config = format!("openai_base_url = '{}/v1'", rig.model.url());
        scratch.write(scratch.home().join("moved/config.toml"), config);
    }
    rig
}

fn keyless(command: Cmd) -> Cmd {
    command
        .env_remove("OPENAI_API_KEY")
        .env_remove("ANTHROPIC_API_KEY")
}

#[test]
fn a_stored_token_reaches_the_model_from_a_terminal() {
    for agent in [Agent::Codex, Agent::Claude] {
        let rig = rig(agent);
        keyless(rig.headless(&[])).run().succeeds();
        assert!(rig.model.head().contains(&format!("bearer {TOKEN}")));
        let history = match agent {
            Agent::Codex => "moved/sessions",
            _ => "moved/projects",
        };
        assert!(rig.scratch.exists(rig.scratch.home().join(history)));
    }
}

#[test]
fn a_stored_token_reaches_the_model_from_a_chat_and_is_not_copied() {
    for agent in [Agent::Codex, Agent::Claude] {
        let rig = rig(agent);
        let mut variables = rig.variables();
        variables.retain(|(name, _)| !name.ends_with("_API_KEY"));
        let config = format!("[agents]\ndirs = {{ {} = '~/moved' }}\n", agent.program());
        let chat = Chat::with_variables(&rig.scratch, ChatKind::Private, &config, variables);
        rig.model.will(&[]);
        chat.start(&format!("agent={}", agent.program()))
            .ask(PROMPT, FINISHED);
        assert!(rig.model.head().contains(&format!("bearer {TOKEN}")));
        assert!(
            !rig.scratch
                .exists(rig.scratch.home().join("moved/auth.json"))
        );
    }
}

#[test]
fn doctor_finds_each_agents_version_and_adapter() {
    let rig = Rig::new(Agent::Claude);
    let doctor = || {
        let variables = rig.variables().into_iter();
        variables
            .fold(rig.scratch.zapbox(["doctor"]), |it, (name, value)| {
                it.env(name, value)
            })
            .run()
    };
    // On a loaded machine an agent can take longer than doctor waits.
    let in_time = (0..8)
        .map(|_| doctor())
        .find(|report| !report.stdout.contains("15 s"));
    let report = in_time.expect("every agent to answer");
    for version in ["0.177.3", "2.1.358", "0.72.0", "1.19.5"] {
        assert!(report.succeeds().stdout.contains(version), "{report}");
    }
    assert_eq!(report.stdout.matches("the chat can drive it").count(), 4);
}

/// A limit that `docs/logins.md` states.
#[test]
fn codexs_tui_ignores_a_stored_token() {
    let rig = rig(Agent::Codex);
    keyless(rig.session())
        .tty()
        .wait_for_text("Sign in with ChatGPT");
}
