//! The one reader of the entries in git's index, versions 2 to 4 (gitformat-index(5)).

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::byte_reader::Reader;

/// About two million files.
pub const LARGEST_INDEX: u64 = 256 << 20;

/// Times, device, inode, mode, owner and size.
pub(crate) const STAT_LENGTH: usize = 40;
const MODE_OFFSET: usize = 24;
const FILE_TYPE: u32 = 0o170000;
pub(crate) const GITLINK: u32 = 0o160000;
pub(crate) const EXTENDED: u16 = 0x4000;
pub(crate) const NAME_LENGTH: u16 = 0xfff;
pub(crate) const LONGEST_NAME: usize = 4096;

/// Those of `paths` that have an entry at or below them, or lie inside an entry: a submodule, or
/// a folder that a sparse index lists as a whole. No bytes at all are a repository without an index.
pub(crate) fn tracked<'a>(
    bytes: &[u8],
    hash_length: usize,
    paths: &[&'a Path],
) -> Option<HashSet<&'a Path>> {
    let mut open: BTreeSet<&Path> = paths.iter().copied().collect();
    if !bytes.is_empty() {
        let shared = for_each_entry(bytes, hash_length, |RawEntry { name, .. }| {
            for above in name.ancestors() {
                open.remove(above);
            }
            let after = (Bound::Excluded(name), Bound::Unbounded);
            while let Some(&inside) = open.range::<Path, _>(after).next()
                && inside.starts_with(name)
            {
                open.remove(inside);
            }
        })?;
        shared.is_none().then_some(())?;
    }
    let tracked = paths.iter().filter(|path| !open.contains(*path));
    Some(tracked.copied().collect())
}

/// The entries that git takes for submodules, and perhaps some more if the index is split.
/// `read_shared` gives the file of that name beside the index.
pub fn gitlinks(
    bytes: &[u8],
    read_shared: impl Fn(&str) -> Option<Vec<u8>>,
) -> Option<BTreeSet<PathBuf>> {
    if !bytes.starts_with(b"DIRC") {
        return Some(BTreeSet::new());
    }
    let read_as = |hash_length| {
        let mut found = BTreeSet::new();
        let shared = for_each_entry(bytes, hash_length, |entry| {
            found.extend(entry.is_gitlink().then(|| entry.name.to_owned()));
        })?;
        // An entry without a name replaces one of the shared index, which could be any.
        let replaces = found.remove(Path::new(""));
        if let Some(hash) = shared {
            let shared = read_shared(&format!("sharedindex.{}", hex::encode(hash)))?;
            for_each_entry(&shared, hash_length, |entry| {
                found.extend((entry.is_gitlink() || replaces).then(|| entry.name.to_owned()));
            })?;
        }
        Some(found)
    };
    // The setting that chooses the hash can change after the index has been judged.
    let readings = [20, 32].into_iter().filter_map(read_as);
    readings.reduce(|first, second| &first | &second)
}

pub(crate) struct RawEntry<'a> {
    pub name: &'a Path,
    pub stat_data: [u8; STAT_LENGTH],
    pub mode: u32,
    pub id: &'a [u8],
    /// The stage, and assume-unchanged.
    pub flags: u16,
    /// Intent-to-add and skip-worktree.
    pub extended_flags: u16,
}

impl RawEntry<'_> {
    fn is_gitlink(&self) -> bool {
        self.mode & FILE_TYPE == GITLINK
    }
}

/// Visits each entry. Returns the hash of the shared index, if any.
pub(crate) fn for_each_entry(
    bytes: &[u8],
    hash_length: usize,
    mut visit: impl FnMut(RawEntry),
) -> Option<Option<&[u8]>> {
    let body = bytes.get(..bytes.len().checked_sub(hash_length)?)?;
    let mut reader = Reader(body.strip_prefix(b"DIRC")?);
    let version = reader.number().filter(|it| (2..=4).contains(it))?;
    let mut name = Vec::new();
    for _ in 0..reader.number()? {
        let before = reader.0.len();
        let stat_data = reader.take(STAT_LENGTH)?.first_chunk()?;
        let (id, flags) = (reader.take(hash_length)?, reader.short()?);
        let extended_flags = match flags & EXTENDED {
            0 => 0,
            _ => reader.short()?,
        };
        // Version 4 gives each name as a change to the one before, and pads nothing.
        let kept = match version {
            4 => name.len().checked_sub(reader.offset()?)?,
            _ => 0,
        };
        name.truncate(kept);
        name.extend(reader.text()?);
        if version != 4 {
            let length = before - reader.0.len();
            reader.take(length.next_multiple_of(8) - length)?;
        }
        if name.len() > LONGEST_NAME
            || name.len().min(NAME_LENGTH.into()) != usize::from(flags & NAME_LENGTH)
        {
            return None;
        }
        visit(RawEntry {
            name: Path::new(OsStr::from_bytes(&name)),
            stat_data: *stat_data,
            mode: Reader(&stat_data[MODE_OFFSET..]).number()?,
            id,
            flags: flags & !(EXTENDED | NAME_LENGTH),
            extended_flags,
        });
    }
    let mut shared = None;
    while !reader.0.is_empty() {
        let (kind, length) = (reader.take(4)?, reader.number()?);
        let data = reader.take(usize::try_from(length).ok()?)?;
        match kind {
            b"link" => shared = Some(data.get(..hash_length)?),
            // An extension in lower case changes what the entries mean.
            b"sdir" | [b'A'..=b'Z', ..] => {}
            _ => return None,
        }
    }
    Some(shared.filter(|hash| hash.iter().any(|byte| *byte != 0)))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    /// The index that real git writes for some files, the last of them with extended flags.
    fn index(format: &str, last_step: &str) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        for name in [
            &format!("a/{}", "long".repeat(50)),
            "build/keep",
            "build2/x",
            "late",
        ] {
            let file = folder.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "text").unwrap();
        }
        let init = format!("init -q --object-format={format}");
        for step in [&init, "add a build build2", "write-tree", last_step] {
            let mut git = Command::new("git");
            git.env_clear()
                .env("PATH", std::env::var_os("PATH").unwrap());
            assert!(
                git.args(step.split(' '))
                    .current_dir(&folder)
                    .output()
                    .unwrap()
                    .status
                    .success()
            );
        }
        fs::read(folder.path().join(".git/index")).unwrap()
    }

    #[test]
    fn every_version_and_hash_is_read() {
        let paths = [
            "build",
            "build/keep",
            "build2/x/inside",
            "build/new",
            "buil",
            "dist",
        ]
        .map(Path::new);
        for (format, hash_length) in [("sha1", 20), ("sha256", 32)] {
            for (version, step) in [
                (2, "add late"),
                (3, "add -N late"),
                (4, "update-index --index-version 4"),
            ] {
                let bytes = index(format, step);
                assert_eq!(bytes[7], version);
                let expected = paths[..3].iter().copied().collect();
                assert_eq!(
                    tracked(&bytes, hash_length, &paths),
                    Some(expected),
                    "{format} {version}"
                );
            }
        }
    }

    #[test]
    fn a_split_index_or_the_wrong_hash_is_not_understood() {
        assert_eq!(
            tracked(&index("sha1", "update-index --split-index"), 20, &[]),
            None
        );
        assert_eq!(tracked(&index("sha256", "add late"), 20, &[]), None);
    }

    #[test]
    fn a_damaged_index_never_panics_and_a_cut_one_never_loses_a_name() {
        let mut random = fastrand::Rng::with_seed(7);
        let last = [Path::new("build2")];
        for whole in [
            index("sha1", "add -N late"),
            index("sha1", "update-index --index-version 4"),
        ] {
            for length in 1..whole.len() {
                assert!(tracked(&whole[..length], 20, &last).is_none_or(|found| found.len() == 1));
                let mut damaged = whole.clone();
                damaged[length] = random.u8(..);
                tracked(&damaged, 20, &last);
                gitlinks(&damaged, |_| None);
            }
        }
    }
}
