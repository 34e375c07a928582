//! A stand-in for Anthropic, OpenAI and Google under their real names. It knows one made-up key and
//! one subscription, of which only the newest refresh token works.

use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use zapbox_test_support::https::{Https, Reply, Seen};

use super::model::{Model, stream_of};
use super::rig::Agent;
use super::{generate, messages, responses, websocket};
use crate::internet::{Internet, PUBLIC};

/// A part of every real key and token, and of no placeholder.
pub const MARK: &str = "q7Zr2LmX9vTb4KpW";
/// What the owner's browser would have been given.
pub const CODE: &str = "code-of-a-new-login";
pub const GATEWAY: &str = "gateway.example";
const HOSTS: [&str; 12] = [
    "api.anthropic.com",
    "claude.ai",
    "platform.claude.com",
    "mcp-proxy.anthropic.com",
    "api.openai.com",
    "chatgpt.com",
    "auth.openai.com",
    "generativelanguage.googleapis.com",
    "cloudcode-pa.googleapis.com",
    "oauth2.googleapis.com",
    "www.googleapis.com",
    GATEWAY,
];
pub const HOUR: u64 = 3600;

pub struct Providers {
    pub server: Https,
    pub model: Model,
    account: Arc<Mutex<Account>>,
    _internet: Internet,
}

pub struct Account {
    agent: Agent,
    /// How often the tokens have been renewed.
    pub round: usize,
    /// When the access token ends, in seconds.
    pub expiry: u64,
    /// Whether it is refused before that.
    pub is_withdrawn: bool,
    /// The access tokens that were replaced and still work, and their ends.
    earlier: Vec<(String, u64)>,
    /// How many refresh tokens were spent or unknown.
    pub bad_refreshes: usize,
    pub is_logged_out: bool,
    /// Between spending a refresh token and the reply.
    pub delay: Duration,
}

pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

impl Account {
    pub fn key(&self) -> String {
        match self.agent {
            Agent::Claude | Agent::Opencode => format!("sk-ant-api03-8sNc3HdY6fGj5AeU{MARK}AA"),
            Agent::Codex => format!("sk-proj-8sNc3HdY6fGj5AeU{MARK}"),
            Agent::Gemini => format!("AIzaSy8sNc3HdY6fGj5AeUx{MARK}"),
        }
    }

    pub fn access(&self) -> String {
        match self.agent {
            Agent::Claude => format!("sk-ant-oat01-{}", self.secret()),
            Agent::Codex | Agent::Opencode => self.jwt("access"),
            Agent::Gemini => format!("ya29.a0{}", self.secret()),
        }
    }

    pub fn refresh(&self) -> String {
        match self.agent {
            Agent::Claude => format!("sk-ant-ort01-{}", self.secret()),
            Agent::Codex | Agent::Opencode => format!("rt_{}", self.secret()),
            // Google's does not rotate.
            Agent::Gemini => format!("1//0g8sNc3HdY6fGj5AeU{MARK}"),
        }
    }

    pub fn jwt(&self, audience: &str) -> String {
        let account = json!({"chatgpt_account_id": "account-1", "chatgpt_plan_type": "pro", "chatgpt_user_id": "user-1"});
        let claims = json!({"aud": audience, "exp": self.expiry, "email": "me@example.com", "https://api.openai.com/auth": account});
        let part = |json: Value| BASE64_URL_SAFE_NO_PAD.encode(json.to_string());
        format!(
            "{}.{}.{}",
            part(json!({"alg": "RS256"})),
            part(claims),
            self.secret()
        )
    }

    fn secret(&self) -> String {
        format!("8sNc3HdY6fGj5{:03}{MARK}", self.round)
    }

    fn accepts(&self, credential: &str) -> bool {
        let mut tokens = self
            .earlier
            .iter()
            .cloned()
            .chain([(self.access(), self.expiry)]);
        credential == self.key()
            || (!self.is_withdrawn && tokens.any(|(token, end)| token == credential && now() < end))
    }

    fn renew(&mut self, request: &Seen) -> Reply {
        let body = String::from_utf8_lossy(&request.body).replace("%2F", "/");
        if !body.contains(&self.refresh()) && !body.contains(CODE) {
            self.bad_refreshes += 1;
            return json_reply(400, json!({"error": "invalid_grant"}));
        }
        self.earlier.push((self.access(), self.expiry));
        // Claude Code must also get over the loss of a token to another's refresh.
        if self.is_withdrawn || self.agent == Agent::Claude {
            self.earlier.clear();
        }
        (self.round, self.expiry, self.is_withdrawn) = (self.round + 1, now() + HOUR, false);
        let mut tokens =
            json!({"access_token": self.access(), "expires_in": HOUR, "token_type": "Bearer"});
        if self.agent != Agent::Gemini {
            tokens["refresh_token"] = self.refresh().into();
        }
        match self.agent {
            Agent::Claude => tokens["scope"] = "user:inference user:profile".into(),
            _ => tokens["id_token"] = self.jwt("id").into(),
        }
        json_reply(200, tokens)
    }
}

impl Providers {
    /// The calling thread enters a network that has nothing else.
    pub fn start(agent: Agent) -> Providers {
        let _internet = Internet::enter(&HOSTS.map(|name| (name, PUBLIC)));
        let account = Arc::new(Mutex::new(Account {
            agent,
            round: 0,
            expiry: now() + HOUR,
            is_withdrawn: false,
            earlier: Vec::new(),
            bad_refreshes: 0,
            is_logged_out: false,
            delay: Duration::ZERO,
        }));
        let model = Model::start();
        let shared = (account.clone(), model.clone());
        let answer = move |request: &Seen| answer(request, &shared.0, &shared.1);
        Providers {
            server: Https::start((PUBLIC, 443).into(), &HOSTS, answer),
            model,
            account,
            _internet,
        }
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap()
    }
}

/// Without its scheme. Empty if the request has none.
pub fn credential(request: &Seen) -> &str {
    let values = ["x-api-key", "x-goog-api-key", "authorization"].map(|it| request.header(it));
    let value = values.into_iter().find(|it| !it.is_empty());
    value.unwrap_or_default().trim_start_matches("Bearer ")
}

pub fn is_model_call(request: &Seen) -> bool {
    let ends = ["/messages", "/responses", ":streamGenerateContent"];
    ends.iter().any(|end| request.path().ends_with(end))
}

fn answer(request: &Seen, account: &Arc<Mutex<Account>>, model: &Model) -> Reply {
    let (path, credential) = (request.path(), credential(request).to_owned());
    let body = serde_json::from_slice(&request.body).unwrap_or(Value::Null);
    if path.contains("/deviceauth/") {
        let steps = json!({
            "device_auth_id": "device", "user_code": "ABCD", "interval": "1",
            "authorization_code": CODE, "code_challenge": "challenge", "code_verifier": "verifier",
        });
        return json_reply(200, steps);
    }
    if path.ends_with("/token") {
        let reply = account.lock().unwrap().renew(request);
        let delay = account.lock().unwrap().delay;
        sleep(delay);
        return reply;
    }
    if path.ends_with("/revoke") {
        account.lock().unwrap().is_logged_out |= request.holds(MARK);
        return json_reply(200, json!({}));
    }
    if (is_model_call(request) || !credential.is_empty())
        && !account.lock().unwrap().accepts(&credential)
    {
        let error = json!({"type": "authentication_error", "code": 401, "message": "OAuth token has expired"});
        return json_reply(401, json!({"type": "error", "error": error}));
    }
    let stream = |events: Vec<Value>| {
        Reply::new(200, stream_of(&events)).header("content-type", "text/event-stream")
    };
    match path.rsplit(['/', ':']).next().unwrap_or_default() {
        "responses" if request.header("upgrade") == "websocket" => {
            let (account, model) = (account.clone(), model.clone());
            let mut input = Vec::new();
            websocket::accept(request, move |mut message| {
                account.lock().unwrap().accepts(&credential).then_some(())?;
                // A message may hold only what is new since the last one.
                if message["previous_response_id"].is_null() {
                    input.clear();
                }
                input.extend(message["input"].as_array()?.clone());
                message["input"] = input.clone().into();
                let is_warming_up = message["generate"] == false;
                Some(match is_warming_up {
                    true => vec![json!({"type": "response.completed", "response": {"id": "warm"}})],
                    false => responses::answer(&message, &mut model.script()),
                })
            })
        }
        "responses" => stream(responses::answer(&body, &mut model.script())),
        "messages" => stream(messages::answer(&body, &mut model.script())),
        "streamGenerateContent" if body["request"].is_object() => {
            let events = generate::answer(&body["request"], &mut model.script());
            stream(Vec::from_iter(
                events.iter().map(|it| json!({"response": it})),
            ))
        }
        "streamGenerateContent" => stream(generate::answer(&body, &mut model.script())),
        "loadCodeAssist" => json_reply(
            200,
            json!({"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "project-1"}),
        ),
        "tokeninfo" => json_reply(200, json!({"expires_in": HOUR, "scope": "email"})),
        "profile" => json_reply(
            200,
            json!({
                "account": {"uuid": "account-1", "email": "me@example.com"},
                "organization": {"uuid": "organization-1", "organization_type": "claude_max"},
            }),
        ),
        "userinfo" => json_reply(200, json!({"email": "me@example.com"})),
        "check" => json_reply(
            200,
            json!({"accounts": [{"id": "account-1", "workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}]}),
        ),
        "hello" | "listExperiments" | "retrieveUserQuota" | "recordCodeAssistMetrics" => {
            json_reply(200, json!({}))
        }
        _ => json_reply(404, json!({})),
    }
}

fn json_reply(status: u16, body: Value) -> Reply {
    Reply::new(status, body.to_string()).header("content-type", "application/json")
}
