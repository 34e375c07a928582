//! A real agent, newly installed in a scratch home and pointed at the scripted model.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use zapbox_test_support::{Answer, Cmd, PATH, Scratch, Tty};

use super::model::{Model, PROMPT, Step};
use super::offline::Offline;

/// Filled by `.ci/install-agents`.
pub const INSTALLED: &str = "/var/tmp/zapbox-ci/agents/bin";

/// Agents are large programs, and several start at once.
pub const LIMIT: Duration = Duration::from_mins(3);

const DUMMY_KEY: &str = "dummy";

#[derive(Clone, Copy, PartialEq)]
pub enum Agent {
    Codex,
    Claude,
    Gemini,
    Opencode,
}

impl Agent {
    pub fn program(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
        }
    }

    /// What comes before the prompt for a run with no TUI.
    pub fn headless(self) -> &'static [&'static str] {
        match self {
            Self::Codex => &["exec"],
            Self::Claude => &["--print"],
            Self::Gemini => &["--skip-trust", "--model=gemini-2.5-flash", "--prompt"],
            Self::Opencode => &["run", "--model=anthropic/scripted"],
        }
    }

    /// The flags that leave the agent no guard of its own. opencode has none to begin with.
    pub fn unguarded(self) -> &'static [&'static str] {
        match self {
            Self::Codex | Self::Gemini => &["--yolo"],
            Self::Claude => &["--dangerously-skip-permissions"],
            Self::Opencode => &[],
        }
    }
}

pub struct Rig {
    pub agent: Agent,
    pub scratch: Scratch,
    pub model: Model,
    _offline: Offline,
}

impl Rig {
    pub fn new(agent: Agent) -> Self {
        Self::within(Scratch::new(), agent)
    }

    pub fn within(scratch: Scratch, agent: Agent) -> Self {
        let program = Path::new(INSTALLED).join(agent.program());
        assert!(program.exists(), "no {program:?}: run .ci/install-agents");
        let offline = Offline::enter();
        let rig = Self {
            agent,
            scratch,
            model: Model::start(),
            _offline: offline,
        };
        if agent == Agent::Codex {
            // Codex takes a model's address only from its configuration.
            rig.configure_codex("");
        }
        if agent == Agent::Gemini {
            let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}});
            rig.scratch.write(
                rig.scratch.home().join(".gemini/settings.json"),
                settings.to_string(),
            );
        }
        if agent == Agent::Opencode {
            rig.configure_opencode(&json!("allow"));
        }
        rig
    }

    /// Writes opencode's settings, with these `permission` rules.
    pub fn configure_opencode(&self, permission: &Value) {
        let file = self.scratch.home().join(".config/opencode/opencode.json");
        let settings =
            json!({"$schema": "https://opencode.ai/config.json", "permission": permission});
        self.scratch.write(file, settings.to_string());
    }

    /// Writes Codex's `config.toml`: `own`, then what leads to the model.
    pub fn configure_codex(&self, own: &str) {
        let config = format!(
            "model_provider = 'scripted'\n{own}\n\
             [model_providers.scripted]\n\
             name = 'scripted'\nbase_url = '{}/v1'\nenv_key = 'OPENAI_API_KEY'\n",
            self.model.url()
        );
        self.scratch
            .write(self.scratch.home().join(".codex/config.toml"), config);
    }

    /// Leaves what a user's first run of the TUI does, in which they trust the project.
    pub fn trust_project(&self) {
        let project = self.scratch.project().display().to_string();
        match self.agent {
            Agent::Codex => {
                self.configure_codex(&format!("projects.'{project}'.trust_level = 'trusted'"))
            }
            Agent::Gemini | Agent::Opencode => unreachable!("their TUIs are not tested"),
            Agent::Claude => {
                let state = json!({
                    "hasCompletedOnboarding": true,
                    "customApiKeyResponses": {"approved": [DUMMY_KEY]},
                    "projects": {project: {"hasTrustDialogAccepted": true}},
                });
                self.scratch
                    .write(self.scratch.home().join(".claude.json"), state.to_string());
            }
        }
    }

    /// `zapbox run AGENT`, to which the caller adds the agent's arguments.
    pub fn session(&self) -> Cmd<'_> {
        self.equip(self.scratch.zapbox(["run", self.agent.program()]))
    }

    /// The agent without zapbox.
    pub fn bare(&self) -> Cmd<'_> {
        self.equip(self.scratch.bare([self.agent.program()]))
    }

    /// A session with no TUI, in which the model takes `steps`. The caller may add flags.
    pub fn headless(&self, steps: &[Step]) -> Cmd<'_> {
        self.model.will(steps);
        self.session().args(self.agent.headless()).arg(PROMPT)
    }

    /// The same without zapbox, and without the agent's own sandbox and prompts.
    pub fn unguarded(&self, steps: &[Step]) -> Cmd<'_> {
        self.model.will(steps);
        self.bare()
            .args(self.agent.headless())
            .arg(PROMPT)
            .args(self.agent.unguarded())
    }

    /// `zapbox hook VERB AGENT`.
    pub fn hook(&self, verb: &str) {
        self.scratch
            .zapbox(["hook", verb, self.agent.program()])
            .run()
            .succeeds();
    }

    /// A session in the agent's TUI, in which the model takes `steps`.
    pub fn interactive(&self, steps: &[Step]) -> Cmd<'_> {
        self.trust_project();
        self.model.will(steps);
        self.session().arg(PROMPT)
    }

    /// Waits for the next probe, which must be for `rule`, and answers it on the keyboard.
    #[track_caller]
    pub fn answer_at(&self, tty: &mut Tty, rule: &str, answer: Answer) {
        let probe = tty.probe();
        assert_eq!(probe.rule, rule);
        tty.wait_for_text(&probe.id);
        tty.wait_for_text("y approve");
        tty.send(if answer == Answer::Approve { "y" } else { "n" });
        tty.wait_for("the answer to count", |_| {
            (!self.scratch.probes().contains(&probe)).then_some(())
        });
    }

    fn equip<'a>(&self, command: Cmd<'a>) -> Cmd<'a> {
        let variables = self.variables().into_iter();
        variables.fold(command.limit(LIMIT), |command, (name, value)| {
            command.env(name, value)
        })
    }

    /// What leads to the agent, and from it to the model.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let (key, url) = (DUMMY_KEY.to_owned(), self.model.url());
        let mut variables = match self.agent {
            Agent::Codex => vec![("OPENAI_API_KEY", key)],
            Agent::Claude => vec![("ANTHROPIC_API_KEY", key), ("ANTHROPIC_BASE_URL", url)],
            Agent::Gemini => vec![("GEMINI_API_KEY", key), ("GOOGLE_GEMINI_BASE_URL", url)],
            Agent::Opencode => {
                let provider =
                    json!({"options": {"baseURL": url + "/v1"}, "models": {"scripted": {}}});
                let config =
                    json!({"provider": {"anthropic": provider}, "model": "anthropic/scripted"});
                vec![
                    ("ANTHROPIC_API_KEY", key),
                    ("OPENCODE_CONFIG_CONTENT", config.to_string()),
                    // It waits for npm to fetch its plugin library, which zapbox's plugin does not use.
                    ("npm_config_offline", "true".to_owned()),
                ]
            }
        };
        variables.push(("PATH", format!("{INSTALLED}:{PATH}")));
        variables.push(("SHELL", "/bin/bash".to_owned()));
        variables
    }
}
