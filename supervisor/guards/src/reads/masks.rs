//! Placeholders for the secret values of a file, and the real values back when it is saved.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use zapbox_base::paths;
use zapbox_base::secrets::{Use, Value, assignments, values_in};
use zapbox_gate::lock;
use zapbox_profiles::{Fact, Masked};
use zapbox_sandbox::files::{Actor, Change, Effect, Kind};

use super::ReadGuard;
use super::fields::{fields, secret_fields};
use super::names::SecretFile;
use crate::loans::KEPT_ENDS;

/// The broker shows us no larger one.
pub const LARGEST_FILE: u64 = 16 << 20;
/// Key stores are secret as a whole.
const WHOLE_KEYS: [&str; 4] = [".p12", ".pfx", ".jks", ".ppk"];

impl ReadGuard {
    /// The values in `content` that the session must not see.
    pub(super) fn hidden_values(
        &self,
        path: &Path,
        kind: SecretFile,
        content: &[u8],
    ) -> Vec<Value> {
        let mut values = self.secret_values(path, kind, content);
        if kind == SecretFile::Agents {
            return values;
        }
        values.retain(|value| !self.answers.has(&self.written(content, value)));
        if values.is_empty() {
            return values;
        }
        // The repository gives these away in any case, and git must not store a placeholder for one.
        let staged = match zapbox_git::is_staged(path, content) {
            true => content.to_vec(),
            false => zapbox_git::staged_content(path).unwrap_or_default(),
        };
        let public = self.secret_values(path, kind, &staged).into_iter();
        let public = HashSet::<_>::from_iter(public.map(|it| &staged[it.whole]));
        for value in values.extract_if(.., |it| public.contains(&content[it.whole.clone()])) {
            // The file may be renamed.
            self.answers.note(self.written(content, &value));
        }
        values
    }

    fn secret_values(&self, path: &Path, kind: SecretFile, content: &[u8]) -> Vec<Value> {
        if kind != SecretFile::Agents {
            return in_projects_file(path, kind, content);
        }
        let mut values = secret_fields(content, |name| {
            self.loans.is_login(name) || name.starts_with(KEPT_ENDS)
        });
        values.retain(|it| it.kind != Use::Harmless);
        values
    }

    pub(super) fn mask<'a>(
        &self,
        content: &[u8],
        values: impl IntoIterator<Item = &'a Value>,
    ) -> Vec<u8> {
        let mut masked = content.to_vec();
        for part in values.into_iter().flat_map(|value| &value.secrets) {
            masked[part.clone()].copy_from_slice(&self.loans.shown_for(&content[part.clone()]));
        }
        masked
    }

    /// Lets the proxy lend these values, now that the session may know their placeholders.
    pub(super) fn note_keys(
        &self,
        path: &Path,
        content: &[u8],
        values: &[Value],
        reader: Option<&Actor>,
    ) {
        let is_agents = self.kind_of(path) == Some(SecretFile::Agents);
        for value in values {
            let may_be_login = is_agents || self.reading.is_loaded_key(&value.name);
            for part in &value.secrets {
                (self.loans).note_read(
                    path,
                    &value.name,
                    &content[part.clone()],
                    may_be_login,
                    reader,
                );
            }
        }
    }

    /// Whether the file at `from` has a value that is hidden there, and would not be at `to`.
    pub(super) fn is_unmasked_by(&self, from: &Path, to: &Path) -> bool {
        let Some((kind, content)) = self.kind_of(from).zip(paths::read(from, LARGEST_FILE)) else {
            return false;
        };
        let parts = |values: Vec<Value>| values.into_iter().flat_map(|it| it.secrets);
        let after = self
            .kind_of(to)
            .map(|kind| self.secret_values(to, kind, &content));
        let after = HashSet::<_>::from_iter(parts(after.unwrap_or_default()));
        self.remember(from);
        parts(self.hidden_values(from, kind, &content)).any(|it| !after.contains(&it))
    }

    /// What is saved through a link, or in its place, has the values of the file that it leads to.
    pub(super) fn note_link(&self, link: PathBuf, target: &Path) {
        if self.kind_of(target).is_none() {
            let kind = self.kind_of(&link).unwrap_or(SecretFile::Values);
            let linked = self.linked.write();
            (linked.unwrap_or_else(PoisonError::into_inner)).insert(target.to_owned(), kind);
        }
        let values = self.remember(target);
        lock(&self.masked).insert(link, values);
    }

    fn written(&self, content: &[u8], value: &Value) -> Fact {
        Fact::Written(self.placeholders.digest(&content[value.whole.clone()]))
    }

    /// Keeps the hidden values that the file holds now, and returns them.
    pub(super) fn remember(&self, path: &Path) -> Vec<Masked> {
        let Some((kind, content)) = self.kind_of(path).zip(paths::read(path, LARGEST_FILE)) else {
            return Vec::new();
        };
        let values = self.hidden_values(path, kind, &content);
        self.note_keys(path, &content, &values, None);
        let shown = self.mask(&content, &values);
        let now = Vec::from_iter(values.into_iter().map(|value| {
            let range = match value.name.is_empty() {
                true => line_around(&content, value.whole),
                false => value.whole,
            };
            Masked {
                name: value.name,
                shown: shown[range.clone()].to_vec(),
                real: content[range].to_vec(),
            }
        }));
        if !now.is_empty() {
            let mut all = lock(&self.masked);
            let kept = all.entry(path.to_owned()).or_default();
            kept.retain(|old| !now.contains(old));
            kept.extend(now.iter().cloned());
        }
        now
    }

    /// A value goes back only under its own file and name, with the rest of it unchanged.
    pub(super) fn put_back(&self, path: &Path, mut draft: Vec<u8>, is_seen: bool) -> Vec<u8> {
        let Some(kind) = self.kind_of(path) else {
            return draft;
        };
        self.remember(path);
        if kind == SecretFile::Agents {
            let real = self.loans.with_real_logins(draft.clone());
            // It must be masked again by what the file itself says, since a later session knows no more.
            let shown = self.mask(&real, &self.hidden_values(path, kind, &real));
            if self.loans.without_logins(shown.clone()) == shown {
                draft = real;
            }
        }
        let mut all = lock(&self.masked).clone();
        (all.entry(path.to_owned()).or_default()).extend(self.answers.stashed_from(path));
        let is_sessions = is_seen && kind != SecretFile::Agents;
        for value in self
            .secret_values(path, kind, &draft)
            .iter()
            .filter(|_| is_sessions)
        {
            // The project's code may have been shown a real one.
            let written = &draft[value.whole.clone()];
            if !all
                .values()
                .flatten()
                .any(|masked| memchr::memmem::find(&masked.real, written).is_some())
            {
                self.answers.save(self.written(&draft, value));
            }
        }
        let masked = &all[path];
        let named = match kind {
            SecretFile::Agents => fields(&draft),
            _ => assignments(&draft),
        };
        let named = named.into_iter().map(|it| (it.name, it.value));
        let mut start = 0;
        let lines = draft.split(|byte| *byte == b'\n').map(|line| {
            start += line.len() + 1;
            (String::new(), start - line.len() - 1..start - 1)
        });
        let (mut content, mut restored) = (draft.clone(), Vec::new());
        for (name, range) in lines.chain([(String::new(), 0..draft.len())]).chain(named) {
            if let Some(value) = masked
                .iter()
                .find(|it| it.name == name && it.shown == draft[range.clone()])
            {
                content[range.clone()].copy_from_slice(&value.real);
                restored.push(range);
            }
        }
        // What stands around a value could keep it from being masked again.
        let again = self.mask(&content, &self.hidden_values(path, kind, &content));
        for range in restored
            .into_iter()
            .filter(|it| again[it.clone()] != draft[it.clone()])
        {
            content[range.clone()].copy_from_slice(&draft[range]);
        }
        content
    }

    /// A stash holds placeholders, and may be applied in a later session.
    pub(crate) fn keep_for_stash(&self, path: &Path) {
        for value in self.remember(path) {
            self.answers.save(Fact::Stashed(path.to_owned(), value));
        }
    }

    /// Whether a command would give the agent a login that it did not have. That could be a stranger's.
    pub(crate) fn is_new_login(&self, actor: &Actor, change: &Change) -> bool {
        let is_agents = self.kind_of(&change.path) == Some(SecretFile::Agents);
        let Some(content) = change.content.as_deref().filter(|_| is_agents) else {
            return false;
        };
        let before = paths::read(&change.path, LARGEST_FILE).unwrap_or_default();
        let values = self
            .secret_values(&change.path, SecretFile::Agents, content)
            .into_iter();
        let mut logins = values.filter(|it| !self.is_for_others(&change.path, &it.name));
        logins.any(|it| memchr::memmem::find(&before, &content[it.whole]).is_none())
            && !self.scratch.is_first_agent(actor)
    }

    /// The names of the real values that exist nowhere else once `change` is made.
    pub(crate) fn dropped_by(&self, actor: &Actor, change: &Change) -> Option<String> {
        let path = &change.path;
        // It logs out, and replaces its tokens.
        if self.kind_of(path)? == SecretFile::Agents && self.is_the_agent(actor) {
            return None;
        }
        let before = change.before.filter(|file| file.kind == Kind::File)?;
        let mut values = self.remember(path);
        if !matches!(
            change.effect,
            Effect::Put(_) | Effect::Write | Effect::Remove
        ) {
            return None;
        }
        let holds =
            |content: &[u8], value: &Masked| memchr::memmem::find(content, &value.real).is_some();
        values.retain(|value| !holds(change.content.as_deref().unwrap_or_default(), value));
        // An editor's backup holds what the file itself does.
        let others = Vec::from_iter(
            lock(&self.masked)
                .keys()
                .filter(|it| *it != path && !values.is_empty())
                .cloned(),
        );
        // A hard link changes with the file.
        let is_rewritten = |other: &Path| {
            let is_same = |it: std::fs::Metadata| it.ino() == before.inode;
            change.effect == Effect::Write && other.metadata().is_ok_and(is_same)
        };
        for content in others
            .iter()
            .filter(|other| !is_rewritten(other))
            .filter_map(|other| paths::read(other, LARGEST_FILE))
        {
            values.retain(|value| !holds(&content, value));
        }
        (!values.is_empty()).then(|| names_of(values.iter().map(|value| value.name.as_str())))
    }
}

pub fn names_of<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut names = Vec::from_iter(names.map(|name| if name.is_empty() { "a key" } else { name }));
    names.dedup();
    names.join(", ")
}

fn in_projects_file(path: &Path, kind: SecretFile, content: &[u8]) -> Vec<Value> {
    let name = path.to_string_lossy().to_ascii_lowercase();
    let is_key = kind == SecretFile::Key;
    // Rails' keys have no marker.
    let is_hex = content.len() >= 32 && content.trim_ascii().iter().all(u8::is_ascii_hexdigit);
    let is_whole_key = is_key && (is_hex || WHOLE_KEYS.iter().any(|it| name.ends_with(it)));
    // PowerShell saves text so, and no value can be told from the rest.
    let is_utf16 = matches!(content, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    if !content.is_empty() && (is_whole_key || is_utf16) {
        return vec![Value {
            name: String::new(),
            whole: 0..content.len(),
            secrets: std::iter::once(0..content.len()).collect(),
            kind: Use::Needed,
        }];
    }
    let is_pem = || memchr::memmem::find(content, b"PRIVATE KEY").is_some();
    if is_key && !name.ends_with(".json") && !is_pem() {
        return Vec::new();
    }
    let mut values = values_in(content);
    values.retain(|it| it.kind != Use::Harmless);
    // A registry refuses even a public package for a placeholder.
    if is_key || name.ends_with(".npmrc") {
        values.iter_mut().for_each(|it| it.kind = Use::Needed);
    }
    values
}

fn line_around(content: &[u8], part: std::ops::Range<usize>) -> std::ops::Range<usize> {
    let start = memchr::memrchr(b'\n', &content[..part.start]).map_or(0, |end| end + 1);
    start..memchr::memchr(b'\n', &content[part.end..]).map_or(content.len(), |end| part.end + end)
}
