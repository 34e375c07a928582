//! Reads and writes an index's entries. Git converts every other form to and from version 2 or 3.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::Digest;

use super::Content;
use super::files::Files;
use super::kind::{self, Kind};
use super::plumbing::Plumbing;
use crate::index::{EXTENDED, NAME_LENGTH, STAT_LENGTH, for_each_entry};

const INTENT_TO_ADD: u16 = 0x2000;

#[derive(Clone, Default, PartialEq)]
pub struct IndexEntry {
    pub mode: u32,
    pub id: String,
    /// The stage, and assume-unchanged.
    pub flags: u16,
    /// Intent-to-add and skip-worktree.
    pub extended_flags: u16,
}

impl IndexEntry {
    pub fn is_intent_to_add(&self) -> bool {
        self.extended_flags & INTENT_TO_ADD != 0
    }
}

#[derive(Default)]
pub struct Index {
    /// Each path's entries, one for each stage.
    pub entries: BTreeMap<Vec<u8>, Vec<IndexEntry>>,
    /// What git last saw of each file. Without it, git compares the contents.
    pub stat_data: BTreeMap<Vec<u8>, [u8; STAT_LENGTH]>,
}

impl Index {
    pub fn get(&self, path: &[u8]) -> &[IndexEntry] {
        self.entries.get(path).map_or(&[], Vec::as_slice)
    }

    pub fn read(files: &Files, git: &Plumbing, path: &Path, content: &Content) -> io::Result<Self> {
        let Some(bytes) = content else {
            return Ok(Self::default());
        };
        let on_disk = files.list(path.parent().unwrap_or(path))?;
        let all = on_disk.iter().map(PathBuf::as_path);
        let all = all.chain(files.changed(Kind::SharedIndex));
        for shared in all.filter(|it| kind::of(it) == Some(Kind::SharedIndex)) {
            // A split index holds the id that its other half is named after.
            let name = shared.file_name().unwrap_or_default().to_string_lossy();
            let id = hex::decode(name.trim_start_matches("sharedindex.")).unwrap_or_default();
            if id.len() == git.id_length && bytes.windows(id.len()).any(|it| it == id) {
                git.write(&name, &files.any_version(shared)?.unwrap_or_default())?;
            }
        }
        let plain = convert(git, bytes, 3)?;
        Self::parse(&plain, git.id_length)
            .ok_or_else(|| io::Error::other("its entries are damaged"))
    }

    fn parse(bytes: &[u8], id_length: usize) -> Option<Self> {
        let mut index = Self::default();
        for_each_entry(bytes, id_length, |raw| {
            let path = raw.name.as_os_str().as_encoded_bytes().to_vec();
            index.stat_data.insert(path.clone(), raw.stat_data);
            index.entries.entry(path).or_default().push(IndexEntry {
                mode: raw.mode,
                id: hex::encode(raw.id),
                flags: raw.flags,
                extended_flags: raw.extended_flags,
            });
        })?;
        Some(index)
    }

    pub fn to_bytes(&self, git: &Plumbing, version: u8) -> io::Result<Vec<u8>> {
        let count = self.entries.values().map(Vec::len).sum::<usize>() as u32;
        let mut bytes = [&b"DIRC\0\0\0\x03"[..], &count.to_be_bytes()].concat();
        for (path, entries) in &self.entries {
            for entry in entries {
                let stat_data = self.stat_data.get(path);
                let mut record = stat_data.unwrap_or(&[0; STAT_LENGTH]).to_vec();
                record[24..28].copy_from_slice(&entry.mode.to_be_bytes());
                record.extend(hex::decode(&entry.id).map_err(io::Error::other)?);
                let flags = entry.flags | path.len().min(NAME_LENGTH.into()) as u16;
                match entry.extended_flags {
                    0 => record.extend(flags.to_be_bytes()),
                    more => record.extend([flags | EXTENDED, more].map(u16::to_be_bytes).concat()),
                }
                record.extend(path);
                record.resize((record.len() + 8) & !7, 0);
                bytes.extend(record);
            }
        }
        match git.id_length {
            20 => bytes.extend(sha1::Sha1::digest(&bytes)),
            _ => bytes.extend(sha2::Sha256::digest(&bytes)),
        }
        convert(git, &bytes, version)
    }
}

/// Has git write the index again, neither split nor sparse.
fn convert(git: &Plumbing, bytes: &[u8], version: u8) -> io::Result<Vec<u8>> {
    git.write("index", bytes)?;
    let rewrite = "update-index --no-split-index --force-write-index";
    git.run(&format!("{rewrite} --index-version {version}"), "")?;
    fs::read(git.path("index"))
}
