//! The agent's real login file or keyring item: its tokens as they are now, and their renewal.
//!
//! A refresh token works once, and an agent outside or another session may use it first. So the store
//! is the one truth: a placeholder stands for whatever its field holds now.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use zapbox_base::{HostRule, paths};
use zapbox_gate::lock;
use zapbox_sandbox::files::{Change, Effect, Kind};

use super::{Key, Loans, Store, Tokens};
use crate::network::Target;
use crate::reads::fields;

const LARGEST_FILE: u64 = 1 << 20;
/// A lock that is older was left by a program that died.
const STALE_AFTER: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(50);

impl Loans {
    /// The login whose tokens this address gives or revokes.
    pub(crate) fn renewed_at(&self, target: &Target, path: &str) -> Option<usize> {
        let is_it = |url: &String| {
            target.is_among(HostRule::for_url(url).as_slice())
                && zapbox_base::Url::split(url).path == path
        };
        (self.logins.iter()).position(|it| it.refresh.iter().chain(&it.revoke).any(is_it))
    }

    pub(crate) fn key_of_login(&self, login: usize, shown: &[u8]) -> Option<Key> {
        let is_it = |key: &&Key| key.login == Some(login) && key.shown == shown;
        lock(&self.keys)
            .iter()
            .filter(is_it)
            .max_by_key(|it| it.store.is_some())
            .cloned()
    }

    /// What stands in the place of `key` now.
    pub(crate) fn current(&self, key: &Key) -> Vec<u8> {
        let rotates = key
            .login
            .is_some_and(|it| self.logins[it].refresh.is_some());
        let now = key.store.as_ref().filter(|_| rotates).and_then(|store| {
            let content = self.content_of(store)?;
            let field = fields(&content)
                .into_iter()
                .find(|it| it.name == key.name)?;
            Some(content[field.value].to_vec()).filter(|it| !it.is_empty())
        });
        now.unwrap_or_else(|| key.real.clone())
    }

    fn content_of(&self, store: &Store) -> Option<Vec<u8>> {
        match store {
            Store::File(file) => paths::read(file, LARGEST_FILE),
            Store::Keyring => Some(self.keyring.get()?.keyring.last_read().into()),
        }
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
        let copied = self.keyring.get().filter(|_| key.is_in_keyring());
        let folder = match &key.store {
            Some(Store::File(file)) => file.parent(),
            _ => copied.map(|it| it.folder.as_path()),
        };
        let folder = folder.map(File::open).transpose()?;
        let began = Instant::now();
        while let Some(Err(TryLockError::WouldBlock)) = folder.as_ref().map(File::try_lock) {
            if began.elapsed() > STALE_AFTER {
                return Err(io::Error::other(
                    "another program keeps the agent's folder locked",
                ));
            }
            thread::sleep(LOOK_EVERY);
        }
        // A keyring that cannot be read could not take the new token either, so the old one is not spent.
        copied.map(|it| it.keyring.read()).transpose()?;
        let (reply, tokens) = send(&self.current(key))?;
        self.note_tokens(key.login, &tokens);
        let saved = (key.store.as_ref()).map_or(Ok(()), |store| self.save(store, key, &tokens));
        Ok((reply, tokens, saved))
    }

    /// The logins in `content` are lent from now on.
    pub(super) fn note_stored(&self, store: &Store, content: &[u8]) {
        for field in fields(content)
            .into_iter()
            .filter(|it| self.is_login(&it.name))
        {
            self.note(Key {
                store: Some(store.clone()),
                ..self.key(
                    &field.name,
                    &content[field.value],
                    self.login_named(&field.name),
                )
            });
        }
    }

    /// They are lent from now on, and become real when the agent saves them.
    pub(crate) fn note_tokens(&self, login: Option<usize>, tokens: &Tokens) {
        (tokens.each()).for_each(|(name, token)| self.note(self.key(name, token, login)));
    }

    /// The agent may save nothing: Claude Code takes the change for another process's refresh.
    fn save(&self, store: &Store, refresh: &Key, tokens: &Tokens) -> io::Result<()> {
        if tokens.each().next().is_none() {
            return Ok(());
        }
        let content = self.content_of(store).ok_or(ErrorKind::NotFound)?;
        let mut all: Value = serde_json::from_slice(&content)?;
        let mut above = refresh.name.split('.');
        above.next_back();
        let login = above.try_fold(&mut all, |table, name| table.get_mut(name));
        tokens.put_in(
            login
                .and_then(Value::as_object_mut)
                .ok_or(ErrorKind::NotFound)?,
        );
        let content = all.to_string();
        if let Store::File(file) = store {
            let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
            draft.write_all(content.as_bytes())?;
            draft.as_file().sync_all()?;
            draft.persist(file)?;
            // Not before, or the new placeholders would stand for the spent tokens that the file still holds.
            self.note_stored(store, content.as_bytes());
            return Ok(());
        }
        self.note_stored(store, content.as_bytes());
        (self.keyring.get().ok_or(ErrorKind::NotFound)?.keyring).write(content)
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
