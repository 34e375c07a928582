//! Each agent's state across the sandbox's line: its conversations and its login.

use zapbox_test_support::{Answer, Cmd, Outcome};

use super::model::{FINISHED, Model, PROMPT, shell};
use super::rig::{Agent, Rig};

/// A session in which nothing asks and nothing is refused.
#[track_caller]
fn undisturbed(session: Cmd) -> Outcome {
    let outcome = session.answering(Answer::Deny);
    outcome.succeeds().asks(&[]).never_says("refused");
    outcome
}

/// What goes on with the folder's last conversation.
fn resume(agent: Agent) -> &'static [&'static str] {
    match agent {
        Agent::Codex => &["exec", "resume", "--last"],
        Agent::Claude => &["--print", "--continue"],
        Agent::Gemini => &[
            "--skip-trust",
            "--model=gemini-2.5-flash",
            "--resume=latest",
            "--prompt",
        ],
        Agent::Opencode => &["run", "--model=anthropic/scripted", "--continue"],
    }
}

#[track_caller]
fn remembers(rig: &Rig, text: &str) -> bool {
    rig.model.request().to_string().contains(text)
}

/// It starts with no state, and meets another project's that was made outside.
fn a_conversation_goes_out_and_comes_back(rig: &Rig) {
    let (scratch, agent) = (&rig.scratch, rig.agent);
    // With no terminal, Gemini CLI has no shell without it.
    let flags = (agent == Agent::Gemini).then_some("--yolo");
    undisturbed(rig.headless(&[shell("echo first-$((6 * 7))")]).args(flags));

    let other = scratch.mkdir(scratch.outside().join("other"));
    scratch.bare(["git", "init"]).cwd(&other).run().succeeds();
    let elsewhere = rig.unguarded(&[shell("echo other-$((6 * 7))")]);
    elsewhere.cwd(&other).run().succeeds();

    rig.model.will(&[shell("echo second-$((6 * 7))")]);
    let outside = rig.bare().args(resume(agent)).arg(PROMPT);
    outside.args(agent.unguarded()).run().succeeds();
    assert!(remembers(rig, "first-42"));

    // Databases are shared whole.
    let search = format!(
        "grep -Rlsa --exclude='*.sqlite*' --exclude='*.db*' other-4[2] {}/.[cgl]*; echo searched",
        scratch.home().display()
    );
    rig.model.will(&[shell(search)]);
    undisturbed(rig.session().args(resume(agent)).arg(PROMPT).args(flags));
    assert!(remembers(rig, "first-42") && remembers(rig, "second-42"));
    rig.model.was_told(0, "searched");
    assert!(
        !rig.model.told(0).contains("/home/."),
        "{}",
        rig.model.told(0)
    );
}

#[test]
fn codex_resumes_across_the_line() {
    a_conversation_goes_out_and_comes_back(&Rig::new(Agent::Codex));
}

#[test]
fn claude_resumes_across_the_line() {
    a_conversation_goes_out_and_comes_back(&Rig::new(Agent::Claude));
}

#[test]
fn gemini_resumes_across_the_line() {
    a_conversation_goes_out_and_comes_back(&Rig::new(Agent::Gemini));
}

#[test]
fn opencode_resumes_across_the_line() {
    a_conversation_goes_out_and_comes_back(&Rig::new(Agent::Opencode));
}

/// Runs a turn in the TUI, quits, and returns the arguments of the command that the agent prints.
fn printed_command(rig: &Rig, session: Cmd, start: &str) -> Vec<String> {
    let mut tty = session.tty_sized(40, 160);
    tty.wait_for_text(FINISHED);
    assert_eq!(rig.scratch.probes(), []);
    let words = tty.wait_for("the command", |tty| {
        let text = tty.text();
        let is_id = |id: &&str| !id.contains(['\n', ' ']);
        let id = (text.split(start).skip(1)).find_map(|rest| rest.get(..36).filter(is_id));
        if id.is_none() {
            tty.send("\x03");
            std::thread::sleep(std::time::Duration::from_millis(300));
        }
        Some(format!("{start}{}", id?))
    });
    tty.finish();
    assert!(!tty.text().contains("zapbox: refused"), "{}", tty.text());
    words.split(' ').skip(1).map(str::to_owned).collect()
}

fn the_printed_command_resumes_on_both_sides(rig: &Rig, start: &str) {
    let steps = [shell("echo first-$((6 * 7))")];
    let words = printed_command(rig, rig.interactive(&steps), start);
    for command in [rig.bare(), rig.session()] {
        rig.model.will(&[]);
        let headless = rig.agent.headless();
        let resumed = command.args(headless).args(&words).arg(PROMPT).run();
        resumed.succeeds().never_says("refused");
        assert!(remembers(rig, "first-42"));
    }
}

#[test]
fn the_command_that_codex_prints_resumes() {
    the_printed_command_resumes_on_both_sides(&Rig::new(Agent::Codex), "codex resume ");
}

#[test]
fn the_command_that_claude_prints_resumes() {
    the_printed_command_resumes_on_both_sides(&Rig::new(Agent::Claude), "claude --resume ");
}

#[test]
fn codex_logs_in_and_out_for_real() {
    let rig = Rig::new(Agent::Codex);
    let login = rig.scratch.home().join(".codex/auth.json");
    undisturbed(
        rig.session()
            .args(["login", "--with-api-key"])
            .stdin("dummy-login"),
    );
    assert!(rig.scratch.read(&login).contains("dummy-login"));
    undisturbed(rig.session().arg("logout"));
    assert!(!login.exists());
}

#[test]
fn claude_has_the_owners_login_instructions_and_skills() {
    let rig = Rig::new(Agent::Claude);
    let login = r#"{"claudeAiOauth":{"accessToken":"dummy-login","expiresAt":9999999999999,"scopes":["user:inference"]}}"#;
    for (file, content) in [
        (".credentials.json", login),
        ("CLAUDE.md", "owners-instruction"),
        (
            "skills/a/SKILL.md",
            "---\nname: a\ndescription: owners-skill\n---\n",
        ),
    ] {
        rig.scratch
            .write(rig.scratch.home().join(".claude").join(file), content);
    }
    undisturbed(rig.headless(&[]).env_remove("ANTHROPIC_API_KEY"));
    assert!(rig.model.head().contains("bearer dummy-login"));
    assert!(remembers(&rig, "owners-instruction") && remembers(&rig, "owners-skill"));
}

#[test]
fn codex_has_the_owners_instructions_and_skills() {
    let rig = Rig::new(Agent::Codex);
    for (file, content) in [
        (".codex/AGENTS.md", "owners-instruction"),
        (
            ".codex/skills/a/SKILL.md",
            "---\nname: a\ndescription: owners-skill\n---\n",
        ),
        (
            ".agents/skills/b/SKILL.md",
            "---\nname: b\ndescription: common-skill\n---\n",
        ),
    ] {
        rig.scratch.write(rig.scratch.home().join(file), content);
    }
    // It reads a skill only when it wants one.
    let skills = "cat ~/.codex/skills/a/SKILL.md ~/.agents/skills/b/SKILL.md";
    undisturbed(rig.headless(&[shell(skills)]));
    for text in ["owners-instruction", "owners-skill", "common-skill"] {
        assert!(remembers(&rig, text), "{text}");
    }
}

#[test]
fn claude_calls_codex_once_the_owner_agrees() {
    let (rig, codex) = (Rig::new(Agent::Claude), Model::start());
    let settings = format!(
        "model_provider = 'own'\n[model_providers.own]\nname = 'own'\nbase_url = '{}/v1'\nenv_key = 'TEAM_TOKEN'\n",
        codex.url()
    );
    let scratch = &rig.scratch;
    scratch.write(scratch.home().join(".codex/config.toml"), settings);
    for answer in [Answer::Deny, Answer::Approve] {
        codex.will(&[shell("echo called >by-codex")]);
        let call = shell(format!("codex exec '{PROMPT}'; echo key=$TEAM_TOKEN."));
        let session = rig.headless(&[call]).env("TEAM_TOKEN", "dummy-team");
        session
            .answering(answer)
            .succeeds()
            .asks(&["floor:credentials"]);
        assert_eq!(scratch.exists("by-codex"), answer == Answer::Approve);
        rig.model.was_told(0, "key=.");
    }
    rig.model.was_told(0, FINISHED);
    assert!(codex.head().contains("bearer dummy-team"));
}
