//! The agent's real login file: its tokens as they are now, and their renewal.
//!
//! A refresh token works once, and an agent outside or another session may use it first. So the file
//! is the one truth: a placeholder stands for whatever its field holds now.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use zapbox_base::{HostRule, paths};
use zapbox_gate::lock;
use zapbox_sandbox::files::{Change, Effect, Kind};

use super::{Key, Loans};
use crate::network::Target;
use crate::reads::{fields, last_name};

const LARGEST_FILE: u64 = 1 << 20;
/// A lock that is older was left by a program that died.
const STALE_AFTER: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// What an OAuth server gives.
#[derive(Default, Deserialize)]
pub(crate) struct Tokens {
    access_token: Option<String>,
    refresh_token: Option<String>,
    id_token: Option<String>,
}

impl Tokens {
    /// Each with the start of the name under which agents keep it.
    pub fn each(&self) -> impl Iterator<Item = (&'static str, &[u8])> {
        let all = [
            ("access", &self.access_token),
            ("refresh", &self.refresh_token),
            ("id_", &self.id_token),
        ];
        let given = all
            .into_iter()
            .filter_map(|(name, token)| Some((name, token.as_ref()?.as_bytes())));
        given.filter(|(_, token)| !token.is_empty())
    }
}

impl Loans {
    /// The login whose tokens this address gives.
    pub(crate) fn renewed_at(&self, target: &Target, path: &str) -> Option<usize> {
        self.logins.iter().position(|login| {
            login.refresh.as_deref().is_some_and(|url| {
                target.is_among(HostRule::for_url(url).as_slice())
                    && zapbox_base::Url::split(url).path == path
            })
        })
    }

    pub(crate) fn key_of_login(&self, login: usize, shown: &[u8]) -> Option<Key> {
        let is_it = |key: &&Key| key.login == Some(login) && key.shown == shown;
        lock(&self.keys)
            .iter()
            .filter(is_it)
            .max_by_key(|it| it.file.is_some())
            .cloned()
    }

    /// What stands in the place of `key` now.
    pub(crate) fn current(&self, key: &Key) -> Vec<u8> {
        let rotates = key
            .login
            .is_some_and(|it| self.logins[it].refresh.is_some());
        let now = key.file.as_ref().filter(|_| rotates).and_then(|file| {
            let content = paths::read(file, LARGEST_FILE)?;
            let field = fields(&content)
                .into_iter()
                .find(|it| it.name == key.name)?;
            Some(content[field.value].to_vec()).filter(|it| !it.is_empty())
        });
        now.unwrap_or_else(|| key.real.clone())
    }

    /// `draft` with the real token for each placeholder in a field of its own login.
    pub(crate) fn with_real_logins(&self, mut draft: Vec<u8>) -> Vec<u8> {
        for field in fields(&draft).into_iter().rev() {
            let login = self.login_named(&field.name);
            if let Some(key) =
                login.and_then(|it| self.key_of_login(it, &draft[field.value.clone()]))
            {
                draft.splice(field.value, self.current(&key));
            }
        }
        draft
    }

    /// Calls `send` with the refresh token that `key` stands for now, and saves the tokens that it gets.
    pub(crate) fn refresh<T>(
        &self,
        key: &Key,
        send: impl FnOnce(&[u8]) -> io::Result<(T, Tokens)>,
    ) -> io::Result<(T, Tokens, io::Result<()>)> {
        let _refreshing = lock(&self.refreshing);
        let agents = key.login.and_then(|it| self.logins[it].lock.as_deref());
        let agents = agents.filter(|_| !self.holds_lock.load(SeqCst));
        let _agents = agents.map(FolderLock::take).transpose()?;
        // Against other sessions, since not every agent has a lock. The file itself is replaced.
        let folder = key
            .file
            .as_deref()
            .and_then(Path::parent)
            .map(File::open)
            .transpose()?;
        folder.as_ref().map(File::lock).transpose()?;
        let (reply, tokens) = send(&self.current(key))?;
        self.note_tokens(key.login, &tokens);
        let saved = key
            .file
            .as_deref()
            .map_or(Ok(()), |file| self.save(file, key, &tokens));
        Ok((reply, tokens, saved))
    }

    /// They are lent from now on, and become real when the agent saves them.
    pub(crate) fn note_tokens(&self, login: Option<usize>, tokens: &Tokens) {
        (tokens.each()).for_each(|(name, token)| self.note(self.key(name, token, login)));
    }

    /// Each token replaces the field of its kind beside the refresh token. The agent adds the rest.
    fn save(&self, file: &Path, refresh: &Key, tokens: &Tokens) -> io::Result<()> {
        if tokens.each().next().is_none() {
            return Ok(());
        }
        let mut content = fs::read(file)?;
        let beside = &refresh.name[..refresh.name.len() - last_name(&refresh.name).len()];
        for field in fields(&content).into_iter().rev() {
            let name = field
                .name
                .strip_prefix(beside)
                .filter(|_| self.is_login(&field.name));
            if let Some((_, token)) = tokens
                .each()
                .find(|(start, _)| name.is_some_and(|it| it.starts_with(start)))
            {
                content.splice(field.value, token.iter().copied());
                self.note_read(file, &field.name, token, true, None);
            }
        }
        let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
        draft.write_all(&content)?;
        draft.as_file().sync_all()?;
        draft.persist(file).map(drop).map_err(|it| it.error)
    }

    /// Follows whether the agent in the session has taken its own lock, as it does before a refresh.
    pub(crate) fn note_change(&self, change: &Change) {
        if self
            .logins
            .iter()
            .any(|it| it.lock.as_ref() == Some(&change.path))
        {
            match change.effect {
                Effect::Put(Kind::Folder) => self
                    .holds_lock
                    .store(paths::is_absent(&change.path), SeqCst),
                Effect::Remove | Effect::MoveAway => self.holds_lock.store(false, SeqCst),
                _ => {}
            }
        }
    }

    /// A token that has been spent must be replaced before the supervisor ends.
    pub fn await_refresh(&self) {
        drop(lock(&self.refreshing));
    }
}

/// A lock that is held by making a folder.
struct FolderLock<'a>(&'a Path);

impl FolderLock<'_> {
    fn take(path: &Path) -> io::Result<FolderLock<'_>> {
        let began = Instant::now();
        loop {
            match fs::create_dir(path) {
                Err(cause)
                    if cause.kind() == ErrorKind::AlreadyExists
                        && began.elapsed() < STALE_AFTER => {}
                made => return made.map(|()| FolderLock(path)),
            }
            let age = fs::metadata(path)
                .and_then(|it| it.modified())
                .map(|it| it.elapsed());
            if matches!(age, Ok(Ok(age)) if age > STALE_AFTER) {
                let _ = fs::remove_dir(path);
            }
            thread::sleep(LOOK_EVERY);
        }
    }
}

impl Drop for FolderLock<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_dir(self.0);
    }
}
