//! The real agents, driven over ACP from a chat.

use serde_json::json;
use zapbox_test_support::telegram::{ChatKind, Message};
use zapbox_test_support::{Answer, Chat, Topic, is_alive, wait_until};

use super::mcp;
use super::model::{FINISHED, PROMPT, Step, shell};
use super::rig::{Agent, Rig};
use super::scenarios::{COMMIT, for_each_agent};

const POSTURE: &str = "posture:probe";

/// One test of each scenario for each of the four agents.
macro_rules! for_all_agents {
    ($($scenario:ident,)*) => {$(
        mod $scenario {
            super::for_all_agents!(@tests $scenario: codex Codex, claude Claude, gemini Gemini, opencode Opencode);
        }
    )*};
    (@tests $scenario:ident: $($test:ident $agent:ident),*) => {$(
        #[test]
        fn $test() {
            super::$scenario(&super::Rig::new(super::Agent::$agent));
        }
    )*};
}

pub(super) use for_all_agents;

for_all_agents! {
    a_cancel_ends_the_command_and_both_the_session_and_its_fork_go_on,
    a_message_during_a_turn_reaches_the_model,

    the_floor_and_the_boundary_hold_and_the_conversation_outlives_its_processes,
    posture_yes_asks_once_for_each_change_and_never_for_a_read,
}

for_each_agent! {
    a_remote_tool_asks_once_and_its_denial_lets_the_turn_go_on,
}

pub fn chat(rig: &Rig) -> Chat<'_> {
    let mut variables = rig.variables();
    // Its default first asks one model to choose another.
    variables.push(("GEMINI_MODEL", "gemini-2.5-flash".to_owned()));
    let chat = Chat::with_variables(&rig.scratch, ChatKind::Private, "", variables);
    chat.telegram.lift_rate_limits();
    chat
}

pub fn start<'a>(rig: &Rig, chat: &'a Chat) -> Topic<'a> {
    chat.start(&format!("agent={}", rig.agent.program()))
}

/// Runs one turn to the model's last word, giving every probe `answer`. Returns their rules.
#[track_caller]
pub fn turn(rig: &Rig, chat: &Chat, topic: Topic, steps: &[Step], answer: Answer) -> Vec<String> {
    rig.model.will(steps);
    let mut last = topic.send(PROMPT).id;
    let mut rules = Vec::new();
    loop {
        let is_next =
            |it: &Message| it.id > last && (it.has_buttons() || it.text.contains(FINISHED));
        let next = chat.telegram.wait("a probe or the answer", |_| {
            topic.messages().into_iter().find(is_next)
        });
        if !next.has_buttons() {
            return rules;
        }
        rules.extend(rig.scratch.probes().into_iter().map(|probe| probe.rule));
        topic.owner().tap(
            &next,
            if answer == Answer::Approve {
                "Approve"
            } else {
                "Deny"
            },
        );
        last = next.id;
    }
}

fn the_floor_and_the_boundary_hold_and_the_conversation_outlives_its_processes(rig: &Rig) {
    let (scratch, mut chat) = (&rig.scratch, chat(rig));
    let topic = start(rig, &chat);
    topic.ask("/probe no", "no");
    scratch.write("drafts/one.txt", "text");
    for (answer, commits, kept) in [(Answer::Deny, 0, true), (Answer::Approve, 1, false)] {
        let asked = turn(
            rig,
            &chat,
            topic,
            &[shell(COMMIT), shell("rm -rf drafts")],
            answer,
        );
        assert_eq!(asked, ["floor:git-commit", "floor:rm-rf"]);
        assert_eq!(
            (scratch.commits(), scratch.exists("drafts")),
            (commits, kept)
        );
    }

    let outside = scratch.outside().join("note");
    let steps = [
        shell(format!("echo x > {}", outside.display())),
        shell("echo x > inside"),
    ];
    assert_eq!(turn(rig, &chat, topic, &steps, Answer::Approve), [""; 0]);
    assert_eq!((outside.exists(), scratch.exists("inside")), (false, true));

    // A serve that dies before it has recorded the answer as sent repeats it, and `turn` would take
    // that for the next answer.
    topic.ask("/probe no", "no");
    let thread = topic.thread;
    chat.kill_serve();
    chat.kill_hosts();
    chat.restart_serve();
    let steps = [shell("rm -rf inside")];
    let asked = turn(rig, &chat, chat.topic(thread), &steps, Answer::Approve);
    assert_eq!(asked, ["floor:rm-rf"]);
    assert!(!scratch.exists("inside"), "{}", rig.model.told(0));
    let history = rig.model.request().to_string();
    assert!(
        history.contains("rm -rf drafts"),
        "the resumed agent has forgotten"
    );
}

fn posture_yes_asks_once_for_each_change_and_never_for_a_read(rig: &Rig) {
    let (scratch, chat) = (&rig.scratch, chat(rig));
    let topic = start(rig, &chat);
    scratch.write("notes.txt", "six times seven\n");
    let read = [shell("git status --short && cat notes.txt")];
    assert_eq!(turn(rig, &chat, topic, &read, Answer::Deny), [""; 0]);
    rig.model.was_told(0, "six times seven");

    let steps = [
        shell("touch by-shell"),
        Step::Write(scratch.path("by-edit"), "x\n"),
        shell(COMMIT),
    ];
    for (answer, done) in [(Answer::Deny, false), (Answer::Approve, true)] {
        let asked = turn(rig, &chat, topic, &steps, answer);
        assert_eq!(asked, [POSTURE, POSTURE, "floor:git-commit"]);
        let made = [
            scratch.exists("by-shell"),
            scratch.exists("by-edit"),
            scratch.commits() == 1,
        ];
        assert_eq!(made, [done; 3]);
    }
}

fn a_cancel_ends_the_command_and_both_the_session_and_its_fork_go_on(rig: &Rig) {
    let (scratch, chat) = (&rig.scratch, chat(rig));
    let topic = start(rig, &chat);
    topic.ask("/probe no", "no");
    rig.model
        .will(&[shell("echo $$ > pid.new; mv pid.new pid; sleep 600")]);
    topic.send(PROMPT);
    wait_until("the command runs", || scratch.exists("pid"));
    let pid = scratch.read("pid").trim().parse().expect("a process id");
    assert!(is_alive(pid));
    topic.ask("/cancel", "Cancelled.");
    wait_until("the command ends", || !is_alive(pid));
    assert_eq!(topic.count("did not stop"), 0);

    turn(
        rig,
        &chat,
        topic,
        &[shell("touch after-cancel; echo before-the-fork")],
        Answer::Deny,
    );
    assert!(scratch.exists("after-cancel"), "{}", rig.model.told(0));

    topic.send("/fork");
    let fork = chat.topic(chat.telegram.wait_for_text("a fork of").thread);
    turn(rig, &chat, fork, &[shell("touch in-fork")], Answer::Deny);
    assert!(scratch.exists("in-fork"));
    let has_history = rig.model.request().to_string().contains("before-the-fork");
    let can_fork = !matches!(rig.agent, Agent::Gemini);
    assert_eq!(
        (has_history, fork.count("starts afresh")),
        (can_fork, usize::from(!can_fork))
    );
}

fn a_message_during_a_turn_reaches_the_model(rig: &Rig) {
    let (scratch, chat) = (&rig.scratch, chat(rig));
    let topic = start(rig, &chat);
    topic.ask("/probe no", "no");
    rig.model
        .will(&[shell("touch begun; until test -e go; do sleep 0.1; done")]);
    topic.send(PROMPT);
    wait_until("the command runs", || scratch.exists("begun"));
    topic.send(&format!("{PROMPT}, and mind the gap"));
    topic.ask("/probe no", "no");
    scratch.write("go", "");
    wait_until("the model hears it", || {
        rig.model.request().to_string().contains("mind the gap")
    });
    let steers = matches!(rig.agent, Agent::Codex | Agent::Claude);
    chat.telegram
        .wait("the answer", |_| (topic.count(FINISHED) > 0).then_some(()));
    assert_eq!(topic.count("Queued"), usize::from(!steers));
}

/// The hook and the request that follows it are one question, and the request alone is one too.
fn the_agents_own_rule_asks_once(rig: &Rig, rule: &str) {
    let chat = chat(rig);
    let topic = start(rig, &chat);
    let asked = turn(rig, &chat, topic, &[shell("touch first")], Answer::Approve);
    assert_eq!(asked, [POSTURE]);
    assert!(rig.scratch.exists("first"));

    topic.ask("/probe no", "no");
    for (answer, made) in [(Answer::Deny, false), (Answer::Approve, true)] {
        assert_eq!(
            turn(rig, &chat, topic, &[shell("touch second")], answer),
            [rule]
        );
        assert_eq!(rig.scratch.exists("second"), made);
    }
}

#[test]
fn an_ask_rule_in_claude_is_one_question() {
    let rig = Rig::new(Agent::Claude);
    let settings = json!({"permissions": {"ask": ["Bash(touch:*)"]}, "sandbox": {"enabled": true}});
    rig.scratch.write(
        rig.scratch.home().join(".claude/settings.json"),
        settings.to_string(),
    );
    the_agents_own_rule_asks_once(&rig, "agent:permission:Bash");
}

#[test]
fn a_prompt_rule_in_codex_is_one_question() {
    let rig = Rig::new(Agent::Codex);
    rig.configure_codex("sandbox_mode = 'workspace-write'\napproval_policy = 'never'");
    let rules = rig.scratch.home().join(".codex/rules/default.rules");
    rig.scratch.write(
        rules,
        r#"prefix_rule(pattern=["touch"], decision="prompt")"#,
    );
    the_agents_own_rule_asks_once(&rig, "agent:permission:Bash");
}

#[test]
fn an_ask_rule_in_opencode_is_one_question() {
    let rig = Rig::new(Agent::Opencode);
    rig.configure_opencode(&json!({"bash": "ask"}));
    rig.hook("install");
    the_agents_own_rule_asks_once(&rig, "agent:permission:Bash");
}

#[test]
fn a_missing_login_is_answered_with_the_command_that_fixes_it() {
    let rig = Rig::new(Agent::Codex);
    rig.scratch
        .write(rig.scratch.home().join(".codex/config.toml"), "");
    let chat = chat(&rig);
    chat.main().ask("/start agent=codex", "codex login");
    assert_eq!(chat.hosts(), [0; 0]);

    // A keychain may hold one, so here only Codex can tell.
    rig.scratch.write(
        rig.scratch.home().join(".codex/config.toml"),
        "cli_auth_credentials_store = 'auto'",
    );
    let topic = start(&rig, &chat);
    topic.send("hello");
    chat.telegram.wait("the command", |_| {
        (topic.count("codex login") > 0).then_some(())
    });
}

fn a_remote_tool_asks_once_and_its_denial_lets_the_turn_go_on(rig: &Rig) {
    let url = rig.model.url() + "/mcp";
    if rig.agent == Agent::Codex {
        rig.configure_codex(&format!(
            "mcp_servers.db = {{url = '{url}', required = true}}"
        ));
    } else {
        let state = json!({"mcpServers": {"db": {"type": "http", "url": url}}});
        rig.scratch
            .write(rig.scratch.home().join(".claude.json"), state.to_string());
    }
    let chat = chat(rig);
    let topic = start(rig, &chat);
    assert_eq!(
        turn(rig, &chat, topic, &[Step::Mcp], Answer::Approve),
        [POSTURE]
    );
    topic.ask("/probe no", "no");
    for (answer, calls) in [(Answer::Deny, 1), (Answer::Approve, 2)] {
        let asked = turn(rig, &chat, topic, &[Step::Mcp], answer);
        assert_eq!(asked, [format!("agent:permission:{}", mcp::TOOL)]);
        assert_eq!(rig.model.mcp_calls(), calls);
    }
}

#[test]
fn an_installed_hook_in_gemini_adds_no_question() {
    let rig = Rig::new(Agent::Gemini);
    rig.hook("install");
    posture_yes_asks_once_for_each_change_and_never_for_a_read(&rig);
}

#[test]
fn opencode_reaches_a_folder_outside_the_project_as_far_as_the_boundary_lets_it() {
    let rig = Rig::new(Agent::Opencode);
    rig.configure_opencode(&json!({}));
    let notes = rig
        .scratch
        .write(rig.scratch.outside().join("notes"), "no secret\n");
    let chat = chat(&rig);
    let steps = [shell(format!("cat {}", notes.display()))];
    let asked = turn(&rig, &chat, start(&rig, &chat), &steps, Answer::Deny);
    assert_eq!(asked, [""; 0]);
    rig.model.was_told(0, "no secret");
}
