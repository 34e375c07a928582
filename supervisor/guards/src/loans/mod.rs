//! The real keys that a session knows only by their placeholders, and the hosts that each is lent to.
//!
//! Whoever shows the session a placeholder notes its key here. Only the proxy takes one out.

mod keyring;
mod login_file;
mod services;
mod tokens;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};

use memchr::memmem;
use zapbox_base::HostRule;
use zapbox_base::secrets::Placeholders;
use zapbox_gate::lock;
use zapbox_profiles::{Answers, Fact, Login};
use zapbox_sandbox::files::Actor;

use crate::network::Target;
pub use keyring::Keyring;
pub(crate) use tokens::Tokens;

/// A shorter text would be found where no key is meant.
pub const SHORTEST_KEY: usize = 8;
/// Claude Code remembers which keys it may use by so many of their last characters, under this name.
const KEPT_END: usize = 20;
pub(crate) const KEPT_ENDS: &str = "customApiKeyResponses.";
/// Beyond this, a key is masked but cannot be lent.
const MOST_KEYS: usize = 4096;

pub struct Loans {
    /// Empty if the agent's login stays in the session.
    logins: Vec<Login>,
    /// `--lend`: the name of a key, and a host that it is for.
    lent: Vec<(String, HostRule)>,
    placeholders: Placeholders,
    answers: Arc<Answers>,
    keys: Mutex<Vec<Key>>,
    /// Held from the start of a refresh until its tokens are saved.
    refreshing: Mutex<()>,
    /// Whether the agent in the session holds its own lock on the login.
    holds_lock: AtomicBool,
    /// Whether there is a proxy to lend the tokens of the project's `.npmrc`.
    lends_npmrc: AtomicBool,
    keyring: OnceLock<keyring::Copied>,
    /// Whether the agent gets a key in the session, from a command of the owner's.
    has_key_command: AtomicBool,
}

/// Where the agent keeps a login.
#[derive(Clone, PartialEq)]
enum Store {
    File(PathBuf),
    Keyring,
}

#[derive(Clone)]
pub(crate) struct Key {
    /// Of its variable, or of its field in `store`.
    pub name: String,
    pub real: Vec<u8>,
    pub shown: Vec<u8>,
    store: Option<Store>,
    /// The index of the login that it is a part of.
    login: Option<usize>,
    /// The process groups that have read it lately. `None` for a variable, which any process may hold.
    readers: Option<Vec<u32>>,
}

impl Key {
    pub fn is_login(&self) -> bool {
        self.login.is_some()
    }

    pub fn is_in_keyring(&self) -> bool {
        self.store == Some(Store::Keyring)
    }
}

impl Loans {
    pub fn new(
        logins: Vec<Login>,
        lent: Vec<(String, HostRule)>,
        placeholders: Placeholders,
        answers: Arc<Answers>,
    ) -> Loans {
        Loans {
            logins,
            lent,
            placeholders,
            answers,
            keys: Mutex::default(),
            refreshing: Mutex::default(),
            holds_lock: false.into(),
            lends_npmrc: false.into(),
            keyring: OnceLock::new(),
            has_key_command: false.into(),
        }
    }

    /// Whether a variable of this name, or a field of the agent's files, holds a login that is lent.
    pub fn is_login(&self, name: &str) -> bool {
        self.login_named(name).is_some()
    }

    pub fn is_lent(&self, name: &str) -> bool {
        self.lent.iter().any(|(lent, _)| lent == name)
    }

    fn login_named(&self, name: &str) -> Option<usize> {
        let name = name.strip_prefix("env.").unwrap_or(name);
        self.logins.iter().position(|login| login.has_key(name))
    }

    /// Returns the placeholder that the session gets in place of this value of a variable.
    pub fn note_variable(&self, name: &str, real: &[u8]) -> Vec<u8> {
        self.note(self.key(name, real, self.login_named(name)));
        self.placeholders.of(real)
    }

    /// The same for a variable that holds a file's worth of the agent's settings.
    pub fn mask_logins_in(&self, settings: &[u8]) -> Vec<u8> {
        let mut masked = settings.to_vec();
        let values = crate::reads::secret_fields(settings, |name| self.is_login(name)).into_iter();
        for value in values.filter(|it| self.is_login(&it.name)) {
            masked[value.whole.clone()]
                .copy_from_slice(&self.note_variable(&value.name, &settings[value.whole]));
        }
        masked
    }

    /// A value that `reader` was shown masked. `may_be_login` says that the agent takes its own from there.
    pub(crate) fn note_read(
        &self,
        file: &Path,
        name: &str,
        real: &[u8],
        may_be_login: bool,
        reader: Option<&Actor>,
    ) {
        let login = self.login_named(name).filter(|_| may_be_login);
        self.note(Key {
            store: may_be_login.then(|| Store::File(file.to_owned())),
            readers: Some(Vec::from_iter(reader.map(Actor::group))),
            ..self.key(name, real, login)
        });
    }

    /// The agent has read its login there, so any other file that holds the same is a copy.
    pub(crate) fn note_store(&self, file: &Path, content: &[u8]) {
        let is_in_file = |key: &&mut Key| {
            matches!(key.store, Some(Store::File(_)))
                && key.is_login()
                && memmem::find(content, &key.real).is_some()
        };
        for key in lock(&self.keys).iter_mut().filter(is_in_file) {
            key.store = Some(Store::File(file.to_owned()));
        }
    }

    fn key(&self, name: &str, real: &[u8], login: Option<usize>) -> Key {
        Key {
            name: name.to_owned(),
            real: real.to_owned(),
            shown: self.placeholders.of(real),
            store: None,
            login,
            readers: None,
        }
    }

    fn note(&self, key: Key) {
        const MOST_READERS: usize = 32;
        let keys = &mut *lock(&self.keys);
        let has_room = keys.len() < MOST_KEYS || key.is_login();
        let is_same =
            |it: &&mut Key| (&it.real, &it.name, it.login) == (&key.real, &key.name, key.login);
        if let Some(known) = keys.iter_mut().find(is_same) {
            let is_gone = |store: &Store| matches!(store, Store::File(file) if !file.exists());
            known.store = known.store.take().filter(|it| !is_gone(it)).or(key.store);
            if let Some((readers, new)) = known.readers.as_mut().zip(key.readers) {
                readers.retain(|it| !new.contains(it));
                readers.splice(..0, new);
                readers.truncate(MOST_READERS);
            }
        } else if key.real.len() >= SHORTEST_KEY && has_room {
            keys.push(key);
        }
    }

    /// The keys that `target` may be sent.
    pub(crate) fn lent_to(&self, target: &Target) -> Vec<Key> {
        let is_owners = |key: &Key| {
            self.is_named_for(key, target)
                || (services::is_for(key, target)
                    && self.answers.has(&self.fact(Fact::Lend, &key.real, target)))
        };
        let is_lent = |key: &&Key| {
            key.login
                .is_some_and(|it| target.is_among(&self.logins[it].hosts))
                || is_owners(key)
        };
        let mut keys = Vec::from_iter(lock(&self.keys).iter().filter(is_lent).cloned());
        // Of two with one placeholder, the one that follows its store must be used.
        keys.sort_by_key(|it| it.store.is_none());
        keys
    }

    /// Whether the owner has named this host for a key that the session knows.
    pub(crate) fn is_borrower(&self, target: &Target) -> bool {
        lock(&self.keys)
            .iter()
            .any(|key| self.is_named_for(key, target))
    }

    fn is_named_for(&self, key: &Key, target: &Target) -> bool {
        let name = crate::reads::last_name(&key.name);
        (self.lent.iter()).any(|(lent, to)| lent == name && to.covers(&target.host, target.port))
    }

    /// The keys of the service at `target` that `actor` may hold, and that the owner has not been asked about.
    pub(crate) fn to_offer(&self, actor: Option<&Actor>, target: &Target) -> Vec<Key> {
        let groups = || {
            actor
                .into_iter()
                .flat_map(Actor::lineage)
                .map(|it| it.process.pid)
                .chain(actor.map(Actor::group))
        };
        let lent = self.lent_to(target);
        let is_open = |key: &&Key| {
            services::is_for(key, target)
                && key
                    .readers
                    .as_ref()
                    .is_some_and(|it| groups().any(|group| it.contains(&group)))
                && !lent.iter().any(|it| it.real == key.real)
                && !self
                    .answers
                    .has(&self.fact(Fact::Withhold, &key.real, target))
        };
        lock(&self.keys).iter().filter(is_open).cloned().collect()
    }

    /// A yes lasts for the project, and a no for the session.
    pub(crate) fn settle_offer(&self, keys: &[Key], target: &Target, is_yes: bool) {
        (keys.iter()).for_each(|key| self.settle(&key.real, target, is_yes));
    }

    pub(crate) fn settle(&self, real: &[u8], target: &Target, is_yes: bool) {
        match is_yes {
            true => self.answers.save(self.fact(Fact::Lend, real, target)),
            false => self.answers.note(self.fact(Fact::Withhold, real, target)),
        }
    }

    /// What the owner has said about lending this to `target`, if they have been asked.
    pub(crate) fn answer_on(&self, real: &[u8], target: &Target) -> Option<bool> {
        let has = |kind| self.answers.has(&self.fact(kind, real, target));
        (has(Fact::Lend).then_some(true)).or(has(Fact::Withhold).then_some(false))
    }

    fn fact(&self, kind: fn(String, String) -> Fact, real: &[u8], target: &Target) -> Fact {
        kind(self.placeholders.digest(real), target.to_string())
    }

    pub(crate) fn lend_projects_npmrc(&self) {
        self.lends_npmrc.store(true, SeqCst);
    }

    pub(crate) fn lends_projects_npmrc(&self) -> bool {
        self.lends_npmrc.load(SeqCst)
    }

    /// Whether `text` is a value of the agent's own files, which it was shown as it is.
    pub(crate) fn is_agents_own(&self, text: &[u8]) -> bool {
        let is_in = |key: &Key| key.store.is_some() && memmem::find(text, &key.real).is_some();
        lock(&self.keys).iter().any(is_in)
    }

    /// What the session is shown for a secret. The end of a login stands for the end of its placeholder.
    pub(crate) fn shown_for(&self, secret: &[u8]) -> Vec<u8> {
        let keys = lock(&self.keys);
        let mut logins = keys
            .iter()
            .filter(|it| it.is_login() && secret.len() == KEPT_END);
        match logins.find(|it| it.real.ends_with(secret) || it.shown.ends_with(secret)) {
            Some(key) => key.shown[key.shown.len() - KEPT_END..].to_vec(),
            None => self.placeholders.of(secret),
        }
    }

    /// `text` with a placeholder for each login that is lent, wherever it stands.
    pub(crate) fn without_logins(&self, text: Vec<u8>) -> Vec<u8> {
        let keys = lock(&self.keys);
        let logins = keys
            .iter()
            .filter(|it| it.is_login() && it.real.len() > KEPT_END);
        logins.fold(text, |text, key| replaced(&text, &key.real, &key.shown))
    }

    pub(crate) fn placeholder(&self, real: &[u8]) -> Vec<u8> {
        self.placeholders.of(real)
    }

    pub fn has_lent_login(&self) -> bool {
        lock(&self.keys).iter().any(Key::is_login)
    }

    pub fn lends_login(&self) -> bool {
        !self.logins.is_empty()
    }

    pub fn note_key_command(&self) {
        self.has_key_command.store(true, SeqCst);
    }

    pub(crate) fn has_key_command(&self) -> bool {
        self.has_key_command.load(SeqCst)
    }
}

/// `text` with `to` for each `from`.
pub(crate) fn replaced(text: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let (mut new, mut done) = (Vec::with_capacity(text.len()), 0);
    for at in memmem::find_iter(text, from) {
        new.extend_from_slice(&text[done..at]);
        new.extend_from_slice(to);
        done = at + from.len();
    }
    new.extend_from_slice(&text[done..]);
    new
}
