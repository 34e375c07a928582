//! Reads and writes an index's entries. Git converts every other form to and from version 2 or 3.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use sha2::Digest;

use super::Content;
use super::files::Files;
use super::kind::{self, Kind};
use super::plumbing::Plumbing;

const EXTENDED: u16 = 0x4000;
const NAME_LENGTH: u16 = 0xfff;
const INTENT_TO_ADD: u16 = 0x2000;

#[derive(Clone, Default, PartialEq)]
pub struct Entry {
    pub mode: u32,
    pub id: String,
    /// The stage, and assume-unchanged.
    pub flags: u16,
    /// Intent-to-add and skip-worktree.
    pub extended_flags: u16,
}

impl Entry {
    pub fn is_intent_to_add(&self) -> bool {
        self.extended_flags & INTENT_TO_ADD != 0
    }
}

#[derive(Default)]
pub struct Index {
    /// Each path's entries, one for each stage.
    pub entries: BTreeMap<Vec<u8>, Vec<Entry>>,
    /// What git last saw of each file. Without it, git compares the contents.
    pub stat_data: BTreeMap<Vec<u8>, [u8; 40]>,
}

impl Index {
    pub fn get(&self, path: &[u8]) -> &[Entry] {
        self.entries.get(path).map_or(&[], Vec::as_slice)
    }

    pub fn read(files: &Files, git: &Plumbing, path: &Path, content: &Content) -> io::Result<Self> {
        let Some(bytes) = content else {
            return Ok(Self::default());
        };
        let folder = path.with_file_name(".");
        let on_disk = files.list(&folder)?;
        let on_disk = on_disk.iter().map(|it| it.strip_prefix(".").unwrap_or(it));
        for shared in on_disk
            .chain(files.changed(Kind::SharedIndex))
            .filter(|it| kind::of(it) == Some(Kind::SharedIndex))
        {
            // A split index holds the id that its other half is named after.
            let name = shared.file_name().unwrap_or_default().to_string_lossy();
            let id = from_hex(name.trim_start_matches("sharedindex."));
            if id.len() == git.id_length && bytes.windows(id.len()).any(|it| it == id) {
                let copy = files
                    .edits(shared)
                    .iter()
                    .find_map(|it| it.0.clone().or(it.1.clone()));
                git.write(
                    format!("files/{name}"),
                    &copy.or(files.now(shared)?).unwrap_or_default(),
                )?;
            }
        }
        let plain = convert(git, bytes, 3)?;
        Self::parse(&plain, git.id_length)
            .ok_or_else(|| io::Error::other("its entries are damaged"))
    }

    fn parse(bytes: &[u8], id_length: usize) -> Option<Self> {
        let (mut index, mut rest) = (Self::default(), bytes.get(12..)?);
        for _ in 0..u32::from_be_bytes(*bytes.get(8..)?.first_chunk()?) {
            let number = |at: usize| Some(u16::from_be_bytes(*rest.get(at..)?.first_chunk()?));
            let flags = number(40 + id_length)?;
            let is_extended = flags & EXTENDED != 0;
            let start = 42 + id_length + if is_extended { 2 } else { 0 };
            let path = rest.get(start..)?.split(|it| *it == 0).next()?;
            index.entries.entry(path.to_vec()).or_default().push(Entry {
                mode: u32::from_be_bytes(*rest.get(24..)?.first_chunk()?),
                id: rest
                    .get(40..40 + id_length)?
                    .iter()
                    .map(|it| format!("{it:02x}"))
                    .collect(),
                flags: flags & !(EXTENDED | NAME_LENGTH),
                extended_flags: if is_extended { number(start - 2)? } else { 0 },
            });
            index.stat_data.insert(path.to_vec(), *rest.first_chunk()?);
            rest = rest.get((start + path.len() + 8) & !7..)?;
        }
        Some(index)
    }

    pub fn to_bytes(&self, git: &Plumbing, version: u8) -> io::Result<Vec<u8>> {
        let count = self.entries.values().map(Vec::len).sum::<usize>() as u32;
        let mut bytes = [&b"DIRC\0\0\0\x03"[..], &count.to_be_bytes()].concat();
        for (path, entries) in &self.entries {
            for entry in entries {
                let mut record = self.stat_data.get(path).unwrap_or(&[0; 40]).to_vec();
                record[24..28].copy_from_slice(&entry.mode.to_be_bytes());
                record.extend(from_hex(&entry.id));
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

fn from_hex(text: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    (0..text.len()).step_by(2).map_while(byte).collect()
}

/// Has git write the index again, neither split nor sparse.
fn convert(git: &Plumbing, bytes: &[u8], version: u8) -> io::Result<Vec<u8>> {
    git.write("files/index", bytes)?;
    git.run(
        &format!("update-index --no-split-index --force-write-index --index-version {version}"),
        "",
    )?;
    fs::read(git.path("files/index"))
}
