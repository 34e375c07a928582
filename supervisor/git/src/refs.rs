//! Reads refs in each form that git stores them: loose, packed, or in a reftable.

use std::collections::HashMap;
use std::path::Path;

use zapbox_base::paths;

use crate::GitFolder;
use crate::byte_reader::Reader;
use crate::index::LONGEST_NAME;

/// For a file that lists refs, or one ref's log.
pub(crate) const LARGEST_LIST: u64 = 256 << 20;
const MOST_LOOSE: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ref {
    pub name: String,
    pub target: Target,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// An object's id, in lower case.
    Id(String),
    /// Another ref.
    Name(String),
}

impl Ref {
    fn new(name: impl Into<String>, target: Target) -> Ref {
        let name = name.into();
        Ref { name, target }
    }

    /// A detached HEAD takes commits as a branch does.
    pub fn is_branch(&self) -> bool {
        self.name == "HEAD" || self.name.starts_with("refs/heads/")
    }

    pub fn id(self) -> Option<String> {
        match self.target {
            Target::Id(id) => Some(id),
            Target::Name(_) => None,
        }
    }
}

/// The refs that the file called `name` in a git folder gives. `None` if it is not understood.
pub fn refs_in(folder: &Path, name: &str, content: &[u8]) -> Option<Vec<Ref>> {
    let text = String::from_utf8_lossy(content);
    match name {
        _ if content.is_empty() => Some(Vec::new()),
        // A repository with a reftable has a file of this name, to keep an older git out.
        "refs/heads" => Some(Vec::new()),
        "packed-refs" => (text.lines())
            .filter(|line| !line.starts_with(['#', '^']))
            .map(|line| {
                let (id, name) = packed_ref(line.as_bytes())?;
                Some(Ref::new(str::from_utf8(name).ok()?, Target::Id(id)))
            })
            .collect(),
        "reftable/tables.list" => {
            let tables = text.lines().map(|table| {
                (table.ends_with(".ref") && !table.contains('/')).then_some(())?;
                let file = folder.join("reftable").join(table);
                live_refs(&paths::read(&file, LARGEST_LIST)?)
            });
            Some(tables.collect::<Option<Vec<_>>>()?.concat())
        }
        _ if name.starts_with("reftable/") => live_refs(content),
        _ => {
            let target = match text.strip_prefix("ref:") {
                Some(other) => Target::Name(other.trim().to_owned()),
                None => Target::Id(as_id(text.split_whitespace().next()?)?),
            };
            Some(vec![Ref::new(name, target)])
        }
    }
}

/// As [`refs_in`], of what the file holds now. One that is not understood gives none.
pub fn read_refs(folder: &Path, name: &str) -> Vec<Ref> {
    let content = paths::read(&folder.join(name), LARGEST_LIST);
    (content.and_then(|content| refs_in(folder, name, &content))).unwrap_or_default()
}

/// Every ref of a repository, and this work tree's HEAD. Of two with one name, the later holds.
pub(crate) fn all_refs(folder: &GitFolder) -> Vec<Ref> {
    let (mut refs, mut names) = (
        read_refs(&folder.common, "packed-refs"),
        vec!["refs".to_owned()],
    );
    for _ in 0..MOST_LOOSE {
        let Some(name) = names.pop() else { break };
        let path = folder.common.join(&name);
        if paths::kind(&path) == Some(paths::Kind::Folder) {
            let entries = paths::entries(&path).into_iter();
            names.extend(entries.map(|entry| format!("{name}/{}", entry.display())));
        } else if !name.ends_with(".lock") {
            refs.extend(read_refs(&folder.common, &name));
        }
    }
    refs.extend(read_refs(&folder.own, "HEAD"));
    for holder in [&folder.common, &folder.own] {
        refs.extend(read_refs(holder, "reftable/tables.list"));
    }
    refs
}

/// The refs that a new table for a reftable would change, and whether each exists yet.
pub fn changed_by_table(folder: &Path, table: &[u8]) -> Option<Vec<(String, bool)>> {
    let read = |name: &str| paths::read(&folder.join("reftable").join(name), LARGEST_LIST);
    let mut present = HashMap::new();
    for name in String::from_utf8(read("tables.list")?).ok()?.lines() {
        present.extend(reftable(&read(name)?)?);
    }
    let changes = reftable(table)?.into_iter().filter_map(|(name, target)| {
        let old = present.get(&name).and_then(Option::as_ref);
        (old != target.as_ref()).then_some((name, old.is_some()))
    });
    Some(changes.collect())
}

pub(crate) fn is_id(word: &str) -> bool {
    matches!(word.len(), 40 | 64) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Git writes an id of zeros where there is no object.
pub fn is_zero(id: &str) -> bool {
    id.bytes().all(|digit| digit == b'0')
}

pub(crate) fn as_id(word: &str) -> Option<String> {
    is_id(word).then(|| word.to_ascii_lowercase())
}

/// The id and the name in a line of `packed-refs`.
pub(crate) fn packed_ref(line: &[u8]) -> Option<(String, &[u8])> {
    let (id, name) = line.split_at(line.iter().position(u8::is_ascii_whitespace)?);
    Some((as_id(str::from_utf8(id).ok()?)?, &name[1..]))
}

fn live_refs(table: &[u8]) -> Option<Vec<Ref>> {
    let live = |(name, target): (String, Option<_>)| Some(Ref::new(name, target?));
    Some(reftable(table)?.into_iter().filter_map(live).collect())
}

/// The ref blocks of one table, which come first in it (git's `technical/reftable`). A name with no
/// target deletes the ref of an earlier table.
pub(crate) fn reftable(table: &[u8]) -> Option<Vec<(String, Option<Target>)>> {
    let (mut header, hash_length) = match (table.get(..5)?, table.get(24..28)?) {
        (b"REFT\x01", _) => (24, 20),
        (b"REFT\x02", b"sha1") => (28, 20),
        (b"REFT\x02", b"s256") => (28, 32),
        _ => return None,
    };
    let (mut refs, mut rest) = (Vec::new(), table);
    while let [b'r', high, middle, low] = *rest.get(header..header + 4)? {
        let length = u32::from_be_bytes([0, high, middle, low]);
        let (block, restarts) = rest.split_off(..length as usize)?.split_last_chunk()?;
        let end = (block.len()).checked_sub(3 * usize::from(u16::from_be_bytes(*restarts)))?;
        let (mut records, mut name) = (Reader(block.get(header + 4..end)?), Vec::new());
        while !records.0.is_empty() {
            name.truncate(records.offset()?);
            let length_and_kind = records.offset()?;
            name.extend(records.take(length_and_kind >> 3)?);
            let _update_index = records.offset()?;
            let target = match length_and_kind & 7 {
                0 => None,
                // The second id is what a tag peels to.
                ids @ (1 | 2) => {
                    let id = &records.take(ids * hash_length)?[..hash_length];
                    Some(Target::Id(hex::encode(id)))
                }
                3 => {
                    let other = records.offset().and_then(|length| records.take(length))?;
                    Some(Target::Name(String::from_utf8_lossy(other).into()))
                }
                _ => return None,
            };
            name.truncate(LONGEST_NAME);
            refs.push((String::from_utf8_lossy(&name).into(), target));
        }
        rest = &rest[rest.iter().position(|byte| *byte != 0)?..];
        header = 0;
    }
    Some(refs)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_reftable_of_many_blocks_is_read_and_a_damaged_one_never_panics() {
        let mut random = fastrand::Rng::with_seed(7);
        for format in ["sha1", "sha256"] {
            let folder = tempfile::tempdir().unwrap();
            let script = format!(
                "git init -q -b main --ref-format=reftable --object-format={format}
                git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a
                seq -f 'create refs/heads/%g HEAD' 300 | git update-ref --stdin; git pack-refs"
            );
            let mut shell = Command::new("sh");
            shell
                .env_clear()
                .env("PATH", std::env::var_os("PATH").unwrap());
            assert!(
                shell
                    .args(["-ec", &script])
                    .current_dir(&folder)
                    .status()
                    .unwrap()
                    .success()
            );
            let own = folder.path().join(".git");
            assert_eq!(read_refs(&own, "reftable/tables.list").len(), 302);
            let list = fs::read_to_string(own.join("reftable/tables.list")).unwrap();
            let whole = fs::read(own.join("reftable").join(list.trim())).unwrap();
            for at in (0..200).chain((200..whole.len()).step_by(37)) {
                let mut damaged = whole.clone();
                damaged[at] = random.u8(..);
                let _ = (reftable(&damaged), reftable(&whole[..at]));
            }
        }
    }
}
