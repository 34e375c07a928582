//! An owner who drives a scripted agent from a chat, through a running `zapbox serve`.
//!
//! ```no_run
//! use zapbox_test_support::telegram::ChatKind;
//! use zapbox_test_support::{Chat, Scratch};
//!
//! let scratch = Scratch::new();
//! let chat = Chat::new(&scratch, ChatKind::Private);
//! let topic = chat.start("probe=no");
//! topic.ask("run touch made\nsay done", "done");
//! assert!(scratch.exists("made"));
//! ```
//!
//! A prompt is the agent's script: `examples/scripted-agent/turn.rs` lists the steps.

use std::fs;
use std::path::PathBuf;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::stat::argument;
use crate::telegram::{ChatKind, Message, Person, Telegram};
use crate::{Running, Scratch, Stat, is_alive, programs, wait_until};

/// The name of the scripted agent, which is the default agent of a [`Chat`].
pub const AGENT: &str = "scripted";

impl Scratch {
    /// Writes the profile `name`, whose ACP program is the scripted agent with `flags`.
    /// Its key is `SCRIPTED_API_KEY`.
    pub fn scripted_agent(&self, name: &str, flags: &[&str]) {
        let program = self.root().join("bin/scripted-agent");
        if !program.exists() {
            programs::share(programs::scripted_agent(), &program);
        }
        let state = json!(self.agent_state(name));
        let mut acp = vec![json!(program), state.clone()];
        acp.extend(flags.iter().map(|flag| json!(flag)));
        // These JSON values are also TOML.
        let profile = format!(
            "version = 1\nacp = {}\nstate = [{state}]\nkeys = [\"SCRIPTED_API_KEY\"]\n\
             login = \"{name} login\"\n",
            json!(acp)
        );
        let file = format!(".config/zapbox/profiles/{name}.toml");
        self.write(self.home().join(file), profile);
    }

    /// The parameters of each call of `method` that the scripted agent `name` has read.
    pub fn received(&self, name: &str, method: &str) -> Vec<Value> {
        let log = self.agent_state(name).join("received.jsonl");
        let log = fs::read_to_string(log).unwrap_or_default();
        (log.lines())
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|frame| frame["method"] == method)
            .map(|mut frame| frame["params"].take())
            .collect()
    }

    pub fn agent_state(&self, name: &str) -> PathBuf {
        self.home().join(format!(".{name}"))
    }
}

/// When it is dropped, so is every zapbox process of the scratch home.
pub struct Chat<'a> {
    scratch: &'a Scratch,
    pub telegram: Telegram,
    serve: Option<Running<'a>>,
    variables: Vec<(&'static str, String)>,
}

/// Where the owner writes: a topic, or the main chat.
#[derive(Clone, Copy)]
pub struct Topic<'a> {
    telegram: &'a Telegram,
    pub thread: Option<i64>,
}

impl<'a> Chat<'a> {
    /// The value of `SCRIPTED_API_KEY`. It looks like no well-known kind of key.
    pub const KEY: &'static str = "plain-words-that-open-the-model";

    #[track_caller]
    pub fn new(scratch: &'a Scratch, kind: ChatKind) -> Self {
        Self::configured(scratch, kind, "")
    }

    /// `toml` continues the configuration's `[chat]` table.
    #[track_caller]
    pub fn configured(scratch: &'a Scratch, kind: ChatKind, toml: &str) -> Self {
        let key = ("SCRIPTED_API_KEY", Self::KEY.to_owned());
        Self::with_variables(scratch, kind, toml, vec![key])
    }

    /// As [`Chat::configured`], with these in the environment of `serve`.
    #[track_caller]
    pub fn with_variables(
        scratch: &'a Scratch,
        kind: ChatKind,
        toml: &str,
        variables: Vec<(&'static str, String)>,
    ) -> Self {
        scratch.scripted_agent(AGENT, &[]);
        scratch.configure(format!(
            "projects_root = \"~/projects\"\n[chat]\nagent = \"{AGENT}\"\n{toml}\n"
        ));
        let mut chat = Self {
            scratch,
            telegram: Telegram::linked(scratch, kind),
            serve: None,
            variables,
        };
        chat.restart_serve();
        chat
    }

    /// Kills `serve` if it runs, and starts another.
    #[track_caller]
    pub fn restart_serve(&mut self) {
        self.kill_serve();
        let serve = self.scratch.zapbox(["serve"]);
        let serve = self
            .variables
            .iter()
            .fold(serve, |serve, (name, value)| serve.env(name, value));
        let mut serve = serve.spawn();
        serve.wait_for_text("serving @");
        self.serve = Some(serve);
    }

    /// Kills `serve` alone: its hosts live on.
    pub fn kill_serve(&mut self) {
        if let Some(mut serve) = self.serve.take() {
            if serve.is_running() {
                serve.signal(Signal::SIGKILL);
            }
            wait_until("serve has ended", || !serve.is_running());
            if std::thread::panicking() {
                eprintln!("--- serve\n{}", serve.stderr());
            }
        }
    }

    pub fn main(&self) -> Topic<'_> {
        self.topic(None)
    }

    pub fn topic(&self, thread: Option<i64>) -> Topic<'_> {
        let telegram = &self.telegram;
        Topic { telegram, thread }
    }

    /// Sends `/start OPTIONS` in the main chat, and returns where the session was announced.
    #[track_caller]
    pub fn start(&self, options: &str) -> Topic<'_> {
        let sent = self.main().send(format!("/start {options}").trim_end());
        let announcement = self.telegram.wait("a session to be announced", |telegram| {
            let is_it = |it: &Message| it.id > sent.id && it.text.contains("Project");
            telegram.messages().into_iter().find(is_it)
        });
        self.topic(announcement.thread)
    }

    /// The supervisor of each conversation whose agent runs.
    pub fn hosts(&self) -> Vec<u32> {
        let conversing = |pid| argument(pid, 1).is_some_and(|verb| verb == "converse");
        // A monitor has its host's command line, and outlasts it by a moment.
        let is_host =
            |it: &Stat| conversing(it.pid) && !conversing(it.parent) && !it.leads_a_session();
        let hosts = self.processes().into_iter().filter(is_host);
        hosts.map(|stat| stat.pid).collect()
    }

    /// Every process that runs the scratch home's own zapbox.
    pub fn processes(&self) -> Vec<Stat> {
        let binary = self.scratch.binary();
        Stat::all().filter(|stat| stat.runs(&binary)).collect()
    }

    /// Kills every host. Their monitors then end what they ran.
    pub fn kill_hosts(&self) {
        for pid in self.hosts() {
            // It may have left by itself just now.
            let _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL);
            wait_until("the host has ended", || !is_alive(pid));
        }
    }
}

impl Drop for Chat<'_> {
    fn drop(&mut self) {
        self.kill_serve();
        self.telegram.kill_serve();
        self.kill_hosts();
    }
}

impl<'a> Topic<'a> {
    pub fn owner(self) -> Person<'a> {
        let owner = self.telegram.owner();
        self.thread.map_or(owner, |thread| owner.in_topic(thread))
    }

    pub fn send(self, text: &str) -> Message {
        self.owner().send(text)
    }

    /// Sends `text`, and waits for a later message here that contains `expected`.
    #[track_caller]
    pub fn ask(self, text: &str, expected: &str) -> Message {
        self.after(&self.send(text), expected)
    }

    /// Waits for a message here that is later than `earlier` and contains `expected`.
    #[track_caller]
    pub fn after(self, earlier: &Message, expected: &str) -> Message {
        let is_it = |it: &Message| it.id > earlier.id && it.text.contains(expected);
        (self.telegram).wait(&format!("{expected:?}"), |_| {
            self.messages().into_iter().find(is_it)
        })
    }

    /// Waits for a probe here that is later than `earlier`.
    #[track_caller]
    pub fn probe_after(self, earlier: &Message) -> Message {
        let is_it = |it: &Message| it.id > earlier.id && it.has_buttons();
        (self.telegram).wait("a probe", |_| self.messages().into_iter().find(is_it))
    }

    /// What the bot has written here, oldest first.
    pub fn messages(self) -> Vec<Message> {
        let (chat, mut messages) = (self.telegram.chat(), self.telegram.messages());
        messages.retain(|it| it.chat == chat && it.thread == self.thread);
        messages
    }

    /// How many of the bot's messages here contain `text`.
    pub fn count(self, text: &str) -> usize {
        let messages = self.messages().into_iter();
        messages.filter(|it| it.text.contains(text)).count()
    }
}
