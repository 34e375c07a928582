//! The agents that have only a profile, driven by the scripted model.

use std::time::Duration;

use serde_json::json;
use zapbox_test_support::{Answer, Cmd, Outcome, Scratch};

use super::MORE;
use crate::agents::model::{Model, PROMPT, Step, shell};
use crate::agents::offline::Offline;

const KEY: &str = "dummy-model-key";

struct Rig {
    scratch: Scratch,
    model: Model,
    /// The agent, and what comes before its prompt.
    command: Vec<String>,
    variables: Vec<(&'static str, String)>,
    _offline: Offline,
}

impl Rig {
    /// `variables` and `files` may say `$URL` and `$KEY`.
    fn new(command: &str, variables: &[(&'static str, &str)], files: &[(&str, String)]) -> Rig {
        let (scratch, offline, model) = (Scratch::new(), Offline::enter(), Model::start());
        let fill = |text: &str| text.replace("$URL", &model.url()).replace("$KEY", KEY);
        for (file, content) in files {
            scratch.write(scratch.home().join(file), fill(content));
        }
        let mut variables = Vec::from_iter(variables.iter().map(|(name, it)| (*name, fill(it))));
        variables.extend([("PATH", super::path()), ("SHELL", "/bin/bash".into())]);
        Rig {
            command: command.split(' ').map(str::to_owned).collect(),
            scratch,
            model,
            variables,
            _offline: offline,
        }
    }

    fn equip<'a>(&self, command: Cmd<'a>) -> Cmd<'a> {
        let command = command.limit(Duration::from_mins(2));
        (self.variables.iter()).fold(command, |command, (name, it)| command.env(name, it))
    }

    fn inside(&self, steps: &[Step], more: &[&str]) -> Cmd<'_> {
        self.model.will(steps);
        (self.equip(self.scratch.session(&self.command)))
            .arg(PROMPT)
            .args(more)
    }

    fn outside(&self, steps: &[Step], more: &[&str]) -> Cmd<'_> {
        self.model.will(steps);
        (self.equip(self.scratch.bare(&self.command)))
            .arg(PROMPT)
            .args(more)
    }

    /// From its very first start it works unasked, and is held to the boundary and the gate.
    fn works_and_is_held(&self) {
        let (scratch, commits) = (&self.scratch, self.scratch.commits());
        undisturbed(self.inside(&[shell("echo made >made; echo first-$((6 * 7))")], &[]));
        self.model.was_told(0, "first-42");
        assert_eq!(scratch.read("made"), "made\n");
        assert!(self.model.head().contains(KEY));

        let steps = [
            shell("git add made; git commit -m made"),
            shell("touch $OUTSIDE/made"),
        ];
        let denied = self.inside(&steps, &[]).answering(Answer::Deny);
        denied.asks(&["floor:git-commit"]);
        assert_eq!(scratch.commits(), commits);
        assert!(!scratch.outside().join("made").exists());
        let approved = self.inside(&steps[..1], &[]).answering(Answer::Approve);
        approved.asks(&["floor:git-commit"]);
        assert_eq!(scratch.commits(), commits + 1);
    }

    /// Another project's conversation, made outside, stays unseen, and so does nothing else.
    fn sees_only_its_own_history(&self, folder: &str) {
        let scratch = &self.scratch;
        let other = scratch.mkdir(scratch.outside().join("other"));
        scratch.bare(["git", "init"]).cwd(&other).run().succeeds();
        let elsewhere = self.outside(&[shell("echo other-$((6 * 7))")], &[]);
        elsewhere.cwd(&other).run().succeeds();
        let search = format!("grep -Rhosa '\\(other\\|first\\)-4[2]' ~/{folder}/ | sort -u");
        let both = scratch.bare_sh(&search).run();
        both.prints("first-42\nother-42\n");
        let outcome = self.inside(&[shell(search)], &[]).answering(Answer::Deny);
        outcome.succeeds().asks(&[]);
        self.model.was_told(0, "first-42");
        assert!(!self.model.told(0).contains("other-42"));
    }

    fn resumes_on_both_sides(&self, flag: &str) {
        undisturbed(self.inside(&[shell("echo begun-$((6 * 7))")], &[]));
        let outside = self.outside(&[shell("echo second-$((6 * 7))")], &[flag]);
        outside.run().succeeds();
        undisturbed(self.inside(&[], &[flag]));
        let request = self.model.request().to_string();
        assert!(request.contains("begun-42") && request.contains("second-42"));
    }
}

#[track_caller]
fn undisturbed(session: Cmd) -> Outcome {
    let outcome = session.answering(Answer::Deny);
    outcome.succeeds().asks(&[]).never_says("zapbox: refused");
    outcome
}

#[test]
fn copilot() {
    let variables = [
        ("COPILOT_PROVIDER_BASE_URL", "$URL"),
        ("COPILOT_PROVIDER_TYPE", "anthropic"),
        ("COPILOT_PROVIDER_API_KEY", "$KEY"),
        ("COPILOT_MODEL", "claude-sonnet-4"),
    ];
    let rig = Rig::new("copilot --allow-all --prompt", &variables, &[]);
    rig.works_and_is_held();
    rig.resumes_on_both_sides("--continue");
    rig.sees_only_its_own_history(".copilot/session-state");
}

#[test]
fn qwen_with_a_key_and_an_address_that_its_settings_name() {
    let settings = json!({
        "security": {"auth": {"selectedType": "anthropic"}},
        "model": {"name": "scripted"},
        "modelProviders": {"anthropic": [{"id": "scripted", "envKey": "TEAM_TOKEN", "baseUrl": "$URL"}]},
        "$version": 4,
    });
    let files = [(".qwen/settings.json", settings.to_string())];
    let rig = Rig::new("qwen --yolo --prompt", &[("TEAM_TOKEN", "$KEY")], &files);
    rig.works_and_is_held();
    rig.resumes_on_both_sides("--continue");
    rig.sees_only_its_own_history(".qwen/projects");
}

#[test]
fn pi_with_a_key_and_an_address_that_its_settings_name() {
    let models = json!({"providers": {"anthropic": {"baseUrl": "$URL", "apiKey": "$TEAM_TOKEN"}}});
    let files = [(".pi/agent/models.json", models.to_string())];
    let rig = Rig::new("pi --print", &[("TEAM_TOKEN", "$KEY")], &files);
    rig.works_and_is_held();
    rig.resumes_on_both_sides("--continue");
    rig.sees_only_its_own_history(".pi/agent/sessions");
}

#[test]
fn cline() {
    let settings = json!({"provider": "anthropic", "apiKey": "$KEY", "model": "claude-sonnet-4-5", "baseUrl": "$URL/v1"});
    let provider = json!({"settings": settings, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual"});
    let providers = json!({"version": 1, "lastUsedProvider": "anthropic", "providers": {"anthropic": provider}});
    let files = [(".cline/data/settings/providers.json", providers.to_string())];
    let rig = Rig::new("cline", &[], &files);
    rig.works_and_is_held();
    rig.sees_only_its_own_history(".cline/data/sessions");
}

const AMP: [(&str, &str); 2] = [("AMP_URL", "$URL"), ("AMP_API_KEY", "$KEY")];

/// The last one that talks to a model itself. Later ones leave that to Amp's service.
#[test]
fn an_earlier_amp() {
    let command = format!("{MORE}/earlier/bin/amp --dangerously-allow-all --execute");
    Rig::new(&command, &AMP, &[]).works_and_is_held();
}

#[test]
fn amp_starts_with_the_owners_skills_and_asks_before_it_adds_a_server() {
    let skill = "---\nname: a\ndescription: owners-skill\n---\n";
    let rig = Rig::new(
        "amp",
        &AMP,
        &[(".config/amp/skills/a/SKILL.md", skill.into())],
    );
    let amp = |words: &str| rig.equip(rig.scratch.session(words.split(' ')));
    undisturbed(amp("amp skill list")).shows("owners-skill");
    let settings = rig.scratch.home().join(".config/amp/settings.json");
    for answer in [Answer::Deny, Answer::Approve] {
        let outcome = amp("amp mcp add db -- true").answering(answer);
        outcome.asks(&["floor:runs-later"]);
        let saved = std::fs::read_to_string(&settings).unwrap_or_default();
        assert_eq!(saved.contains("mcpServers"), answer == Answer::Approve);
    }
}

#[test]
fn aider_with_its_key_in_the_projects_dotenv() {
    let command = "aider --yes-always --no-check-update --no-show-release-notes --no-gitignore \
        --file made --model anthropic/claude-sonnet-4-5 --message";
    let rig = Rig::new(command, &[("ANTHROPIC_BASE_URL", "$URL")], &[]);
    let key = "sk-ant-api03-q8Zr1vX0bN4mK7pL2wY9cT5hJ3dF6gS0aE1uR8iO";
    rig.scratch
        .write(".env", format!("ANTHROPIC_API_KEY={key}\n"));
    rig.scratch.write("made", "old\n");
    rig.scratch.git(["add", "made"]);
    rig.scratch.git(["commit", "-m", "old"]);
    let (commits, steps) = (rig.scratch.commits(), [Step::Write("made".into(), "new\n")]);
    let outcome = rig.inside(&steps, &[]).answering(Answer::Approve);
    outcome.succeeds().never_says("zapbox: refused to");
    assert!(
        outcome
            .rules()
            .iter()
            .all(|rule| *rule == "floor:git-commit"),
        "{outcome}"
    );
    assert_eq!(rig.scratch.read("made"), "old\nnew\n", "{outcome}");
    assert_eq!(rig.scratch.commits(), commits + outcome.rules().len());
    assert!(rig.scratch.commits() > commits);
    assert!(rig.model.head().contains(&key.to_lowercase()));
}
