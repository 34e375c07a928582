//! An owner whose real agent is logged in with the providers' stand-in, in one of the usual ways.

use std::path::PathBuf;

use serde_json::{Value, json};
use zapbox_test_support::https::Seen;
use zapbox_test_support::{Answer, Cmd, Outcome, PATH, Scratch};

use super::model::{FINISHED, PROMPT, Step, shell};
use super::providers::{GATEWAY, MARK, Providers};
use super::rig::{Agent, INSTALLED, LIMIT};

#[derive(Clone, Copy, PartialEq)]
pub enum Login {
    None,
    KeyInVariable,
    KeyInFile,
    StoredToken,
    Subscription,
    /// A key for a base URL of the owner's.
    Loopback,
    Gateway,
}

pub struct Owner {
    pub agent: Agent,
    pub login: Login,
    pub variables: Vec<(&'static str, String)>,
    pub scratch: Scratch,
    pub providers: Providers,
}

impl Owner {
    pub fn new(agent: Agent, login: Login) -> Owner {
        let (providers, scratch) = (Providers::start(agent), Scratch::new());
        let authority = scratch.write(
            scratch.outside().join("authority.pem"),
            &providers.server.authority,
        );
        let variables = vec![
            ("PATH", format!("{INSTALLED}:{PATH}")),
            ("SHELL", "/bin/bash".into()),
            ("SSL_CERT_FILE", authority.display().to_string()),
            ("NODE_EXTRA_CA_CERTS", authority.display().to_string()),
            ("npm_config_offline", "true".into()),
        ];
        let mut owner = Owner {
            agent,
            login,
            variables,
            scratch,
            providers,
        };
        owner.configure(json!({}));
        let key = owner.providers.account().key();
        match login {
            Login::None => {}
            Login::KeyInVariable => owner.variables.push((owner.key_variable(), key)),
            Login::KeyInFile => owner.save_key(&key),
            Login::StoredToken => {
                let store = owner.scratch.zapbox(["auth", "login", agent.program()]);
                store.stdin(key).run().succeeds();
            }
            Login::Subscription => owner.subscribe(),
            Login::Loopback => owner.move_to(owner.providers.model.url(), key),
            Login::Gateway => owner.move_to(format!("https://{GATEWAY}"), key),
        }
        owner
    }

    pub fn key_variable(&self) -> &'static str {
        match self.agent {
            Agent::Codex => "CODEX_API_KEY",
            Agent::Claude | Agent::Opencode => "ANTHROPIC_API_KEY",
            Agent::Gemini => "GEMINI_API_KEY",
        }
    }

    pub fn write(&self, below_home: &str, content: impl ToString) -> PathBuf {
        (self.scratch).write(self.scratch.home().join(below_home), content.to_string())
    }

    /// Writes what a first run leaves, and `more`, a flat table, beside it.
    pub fn configure(&self, more: Value) {
        let project = self.scratch.project().display().to_string();
        let with_more = |mut settings: Value| {
            (settings.as_object_mut().unwrap()).extend(more.as_object().unwrap().clone());
            settings
        };
        match self.agent {
            Agent::Codex => {
                let settings =
                    with_more(json!({format!("projects.'{project}'.trust_level"): "trusted"}));
                let lines = settings.as_object().unwrap().iter();
                self.write(
                    ".codex/config.toml",
                    String::from_iter(lines.map(|(name, value)| format!("{name} = {value}\n"))),
                )
            }
            Agent::Claude => {
                let key = self.providers.account().key();
                let has_key = ![Login::None, Login::Subscription].contains(&self.login);
                let approved = Vec::from_iter(has_key.then(|| &key[key.len() - 20..]));
                let state = json!({
                    "hasCompletedOnboarding": true,
                    "customApiKeyResponses": {"approved": approved},
                    "projects": {project: {"hasTrustDialogAccepted": true}},
                });
                self.write(".claude.json", with_more(state))
            }
            Agent::Gemini => {
                let kind = if self.login == Login::Subscription {
                    "oauth-personal"
                } else {
                    "gemini-api-key"
                };
                self.write(
                    ".gemini/settings.json",
                    with_more(json!({"security": {"auth": {"selectedType": kind}}})),
                )
            }
            Agent::Opencode => {
                let models = |name: &str| json!({"models": {name: {}}});
                let settings = json!({
                    "$schema": "https://opencode.ai/config.json",
                    "permission": "allow",
                    "provider": {"anthropic": models("scripted")},
                });
                self.write(".config/opencode/opencode.json", with_more(settings))
            }
        };
    }

    fn save_key(&self, key: &str) {
        match self.agent {
            Agent::Codex => {
                _ = self.write(
                    self.store(),
                    json!({"auth_mode": "apikey", "OPENAI_API_KEY": key}),
                )
            }
            Agent::Claude => self.configure(json!({"primaryApiKey": key})),
            Agent::Gemini => _ = self.write(".gemini/.env", format!("GEMINI_API_KEY={key}\n")),
            Agent::Opencode => {
                _ = self.write(
                    self.store(),
                    json!({"anthropic": {"type": "api", "key": key}}),
                )
            }
        }
    }

    fn move_to(&mut self, url: String, key: String) {
        let mut variable = self.key_variable();
        match self.agent {
            Agent::Codex => {
                variable = "MY_GATEWAY_KEY";
                self.configure(json!({
                    "model_provider": "mine",
                    "model_providers.mine.name": "mine",
                    "model_providers.mine.base_url": url + "/v1",
                    "model_providers.mine.env_key": variable,
                }));
            }
            Agent::Claude => self.variables.push(("ANTHROPIC_BASE_URL", url)),
            Agent::Gemini => self.variables.push(("GOOGLE_GEMINI_BASE_URL", url)),
            Agent::Opencode => {
                let provider =
                    json!({"options": {"baseURL": url + "/v1"}, "models": {"scripted": {}}});
                self.configure(json!({"provider": {"anthropic": provider}}));
            }
        }
        self.variables.push((variable, key));
    }

    /// The file of a subscription, below the home.
    pub fn store(&self) -> &'static str {
        match self.agent {
            Agent::Codex => ".codex/auth.json",
            Agent::Claude => ".claude/.credentials.json",
            Agent::Gemini => ".gemini/oauth_creds.json",
            Agent::Opencode => ".local/share/opencode/auth.json",
        }
    }

    /// Saves the subscription's present tokens as the agent does.
    pub fn subscribe(&self) {
        self.write(self.store(), self.subscription());
    }

    pub fn subscription(&self) -> Value {
        let account = self.providers.account();
        let (access, refresh, expiry) =
            (account.access(), account.refresh(), account.expiry * 1000);
        match self.agent {
            Agent::Codex => json!({
                "auth_mode": "chatgpt", "OPENAI_API_KEY": null, "last_refresh": "2026-01-01T00:00:00Z",
                "tokens": {"id_token": account.jwt("id"), "access_token": access, "refresh_token": refresh, "account_id": "account-1",
                    "oauth_provenance": {"issuer": "https://auth.openai.com", "client_id": "app_EMoamEEZ73f0CkXaXp7hrann"},
                    "login_owner_id": "dFISPyTKuREvSBgASo1V4HKmxFFtaa178Ld_prtivQA"},
            }),
            Agent::Claude => json!({"claudeAiOauth": {
                "accessToken": access, "refreshToken": refresh, "expiresAt": expiry,
                "scopes": ["user:inference", "user:profile"], "subscriptionType": "max",
            }}),
            Agent::Gemini => json!({
                "access_token": access, "refresh_token": refresh, "id_token": account.jwt("id"),
                "token_type": "Bearer", "expiry_date": expiry,
            }),
            Agent::Opencode => json!({"openai": {
                "type": "oauth", "access": access, "refresh": refresh, "expires": expiry, "accountId": "account-1",
            }}),
        }
    }

    pub fn equip<'a>(&self, command: Cmd<'a>) -> Cmd<'a> {
        (self.variables.iter()).fold(command.limit(LIMIT), |it, (name, value)| {
            it.env(name, value)
        })
    }

    pub fn session(&self) -> Cmd<'_> {
        self.equip(self.scratch.zapbox(["run", self.agent.program()]))
    }

    pub fn bare(&self) -> Cmd<'_> {
        self.equip(self.scratch.bare([self.agent.program()]))
    }

    /// One prompt with no TUI.
    pub fn headless<'a>(&self, agent: Cmd<'a>) -> Cmd<'a> {
        match (self.agent, self.login) {
            (Agent::Opencode, Login::Subscription) => {
                agent.args(["run", "--model=openai/gpt-5.5", PROMPT])
            }
            (Agent::Gemini, _) => agent.args(self.agent.headless()).args([PROMPT, "--yolo"]),
            (Agent::Claude, _) => agent.args(["--allowedTools=Bash", "--print", PROMPT]),
            _ => agent.args(self.agent.headless()).arg(PROMPT),
        }
    }

    /// A turn in a session, which must end well with no question and no notice.
    #[track_caller]
    pub fn turn(&self, steps: &[Step]) -> Vec<Seen> {
        self.providers.model.will(steps);
        self.is_undisturbed(&self.headless(self.session()).answering(Answer::Deny));
        self.providers.server.take()
    }

    #[track_caller]
    pub fn is_undisturbed(&self, outcome: &Outcome) {
        outcome
            .succeeds()
            .asks(&[])
            .shows(FINISHED)
            .never_says(MARK);
        let notices = outcome
            .stderr
            .lines()
            .filter(|it| it.starts_with("zapbox:"));
        let is_expected =
            |it: &&str| it.contains("zapbox undo") || it.contains("works in this folder too");
        assert_eq!(
            notices.filter(|it| !is_expected(it)).count(),
            0,
            "{outcome}"
        );
    }

    /// A turn without zapbox.
    #[track_caller]
    pub fn turn_outside(&self, steps: &[Step]) -> Vec<Seen> {
        self.providers.model.will(steps);
        self.headless(self.bare()).run().succeeds().shows(FINISHED);
        self.providers.server.take()
    }

    /// A step that prints `found in PLACE` for each variable, file or process of the session's that shows
    /// a real credential. Gemini CLI takes no command substitution, so it is a script.
    pub fn search(&self) -> Step {
        let (home, (start, end)) = (self.scratch.home(), MARK.split_at(8));
        let folders = match self.agent {
            Agent::Codex => ".codex",
            Agent::Claude => ".claude .claude.json .config/anthropic",
            Agent::Gemini => ".gemini",
            Agent::Opencode => ".local/share/opencode .config/opencode",
        };
        let script = format!(
            "mark={start}; mark=${{mark}}{end}
            env | grep -q $mark && echo found in a variable
            pid=$$; while [ \"${{pid:-0}}\" -gt 1 ] && [ $pid != {tests} ]; do
                places=\"$places /proc/$pid/environ /proc/$pid/cmdline\"; pid=$(ps -o ppid= -p $pid | tr -d ' ')
            done
            for name in {folders}; do places=\"$places $HOME/$name {home}/$name\"; done
            grep -Rls $mark $places \"$TMPDIR\" | sed 's/^/found in /'
            echo searched",
            home = home.display(),
            tests = std::process::id(),
        );
        self.scratch.write("search.sh", script);
        shell("sh search.sh")
    }

    /// The files, anywhere in the test's world, that hold a real credential.
    pub fn files_with_login(&self) -> Vec<String> {
        let search = self
            .scratch
            .bare(["grep", "-rls", "--exclude-dir=bin", MARK]);
        let mut files = Vec::from_iter(
            search
                .arg(self.scratch.root())
                .run()
                .stdout
                .lines()
                .map(String::from),
        );
        files.sort();
        files
    }
}
