//! Placeholders for the secret values of a file, and the real values back when it is saved.

use std::path::Path;

use zapbox_base::paths;
use zapbox_base::secrets::{Use, Value, assignments, values_in};
use zapbox_gate::lock;
use zapbox_profiles::Fact;
use zapbox_sandbox::files::{Change, Effect, Kind};

use super::ReadGuard;
use super::names::SecretFile;

/// The broker shows us no larger one.
const LARGEST_FILE: u64 = 16 << 20;
/// Key stores and Rails' keys have no marker, and are secret as a whole.
const WHOLE_KEYS: [&str; 4] = [".p12", ".pfx", ".jks", "master.key"];

/// A value and what was shown for it. One that has no name stands with all of its line.
#[derive(Clone, PartialEq)]
pub struct Masked {
    name: String,
    shown: Vec<u8>,
    real: Vec<u8>,
}

impl ReadGuard {
    /// The values in `content` that the session must not see.
    pub(super) fn hidden_values(
        &self,
        path: &Path,
        kind: SecretFile,
        content: &[u8],
    ) -> Vec<Value> {
        let mut values = secret_values(path, kind, content);
        values.retain(|value| !self.answers.has(&self.written(content, value)));
        if !values.is_empty() && zapbox_git::is_staged(path, content) {
            // The repository gives them away in any case.
            values.clear();
        }
        values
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
        let shown = self.placeholders.mask(&content, &values);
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
    pub(super) fn put_back(&self, path: &Path, draft: Vec<u8>, is_seen: bool) -> Vec<u8> {
        let Some(kind) = self.kind_of(path) else {
            return draft;
        };
        self.remember(path);
        let all = lock(&self.masked).clone();
        for value in secret_values(path, kind, &draft).iter().filter(|_| is_seen) {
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
        let Some(masked) = all.get(path) else {
            return draft;
        };
        let named = assignments(&draft)
            .into_iter()
            .map(|it| (it.name, it.value));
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
        let again = self
            .placeholders
            .mask(&content, &self.hidden_values(path, kind, &content));
        for range in restored
            .into_iter()
            .filter(|it| again[it.clone()] != draft[it.clone()])
        {
            content[range.clone()].copy_from_slice(&draft[range]);
        }
        content
    }

    /// The names of the real values that exist nowhere else once `change` is made.
    pub(crate) fn dropped_by(&self, change: &Change) -> Option<String> {
        let path = &change.path;
        change.before.filter(|file| file.kind == Kind::File)?;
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
        for content in others
            .iter()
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

fn secret_values(path: &Path, kind: SecretFile, content: &[u8]) -> Vec<Value> {
    let whole = || Value {
        name: String::new(),
        whole: 0..content.len(),
        secrets: std::iter::once(0..content.len()).collect(),
        kind: Use::Needed,
    };
    let is_pem = || memchr::memmem::find(content, b"PRIVATE KEY").is_some();
    match kind {
        SecretFile::Values => Vec::from_iter(
            values_in(content)
                .into_iter()
                .filter(|it| it.kind != Use::Harmless),
        ),
        SecretFile::Key if content.is_empty() => Vec::new(),
        SecretFile::Key
            if WHOLE_KEYS
                .iter()
                .any(|end| path.to_string_lossy().ends_with(end)) =>
        {
            vec![whole()]
        }
        SecretFile::Key if is_pem() => {
            let needed = |value| Value {
                kind: Use::Needed,
                ..value
            };
            values_in(content).into_iter().map(needed).collect()
        }
        SecretFile::Key => Vec::new(),
    }
}

fn line_around(content: &[u8], part: std::ops::Range<usize>) -> std::ops::Range<usize> {
    let start = memchr::memrchr(b'\n', &content[..part.start]).map_or(0, |end| end + 1);
    start..memchr::memchr(b'\n', &content[part.end..]).map_or(content.len(), |end| part.end + end)
}
