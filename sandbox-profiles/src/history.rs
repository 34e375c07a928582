//! Which project a piece of an agent's history belongs to.

use std::ffi::OsStr;
use std::io::{BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use zapbox_base::paths;

use crate::places::within;

/// A transcript names its folder within this many bytes.
const HEAD: u64 = 4 << 20;
/// Claude Code cuts a name here, and adds a hash.
const LONGEST_NAME: usize = 200;

/// How a folder of history tells whose each part is.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ownership {
    /// Each entry is named after a path, with `-` for all but letters and digits. That is ambiguous,
    /// so its transcripts are asked too, at this JSON pointer.
    Name(String),
    /// Each entry holds a file of this name, with the project's path.
    Marker(String),
    /// Each file is a transcript with the path at this JSON pointer.
    Field(String),
    /// Each entry is a conversation, and one of its files has the path at this JSON pointer.
    Inside(String),
}

#[derive(Clone, Debug, Default)]
pub struct History {
    pub(crate) folders: Vec<(PathBuf, Ownership)>,
    /// What happened in these, or below them, is the session's own.
    pub projects: Vec<PathBuf>,
}

impl History {
    pub fn holds(&self, path: &Path) -> bool {
        self.folders.iter().any(|(folder, _)| within(path, folder))
    }

    /// The agent reads every marker to find a free name.
    pub fn is_marker(&self, path: &Path) -> bool {
        self.folders.iter().any(|(folder, ownership)| {
            matches!(ownership, Ownership::Marker(name)
                if path.ends_with(name) && path.ancestors().nth(2) == Some(folder))
        })
    }

    /// Whether this is another project's. So is whatever has content and does not say whose it is.
    pub fn is_foreign(&self, path: &Path) -> bool {
        let holding = self.folders.iter().find(|(folder, _)| within(path, folder));
        holding.is_some_and(|(folder, ownership)| {
            let name = path
                .strip_prefix(folder)
                .ok()
                .and_then(|it| it.iter().next());
            name.is_some_and(|name| match ownership {
                Ownership::Name(pointer) => !self.owns_named(folder, name, pointer),
                Ownership::Marker(marker) => !self.owns_marked(folder, name, marker),
                Ownership::Field(pointer) => !self.owns_transcript(path, pointer),
                Ownership::Inside(pointer) => {
                    folder_inside(&folder.join(name), pointer).is_some_and(|it| !self.is_own(&it))
                }
            })
        })
    }

    fn is_own(&self, folder: &Path) -> bool {
        self.projects.iter().any(|project| within(folder, project))
    }

    fn owns_transcript(&self, file: &Path, pointer: &str) -> bool {
        let has_content = (file.symlink_metadata()).is_ok_and(|it| it.is_file() && it.len() > 0);
        !has_content || folder_in(file, pointer).is_some_and(|it| self.is_own(&it))
    }

    fn owns_marked(&self, folder: &Path, name: &OsStr, marker: &str) -> bool {
        let entry = folder.join(name);
        let text = paths::read(&entry.join(marker), HEAD).unwrap_or_default();
        // Before it had markers, Gemini CLI named a folder by this digest.
        let is_digest = |project: &PathBuf| {
            let digest = Sha256::digest(project.as_os_str().as_bytes());
            *name == *String::from_iter(digest.iter().map(|byte| format!("{byte:02x}")))
        };
        match text.trim_ascii() {
            [] if self.projects.iter().any(is_digest) => true,
            [] => paths::entries(&entry).iter().all(|it| it == marker),
            named => self.is_own(OsStr::from_bytes(named).as_ref()),
        }
    }

    fn owns_named(&self, folder: &Path, name: &OsStr, pointer: &str) -> bool {
        let is_at_or_below = |path: &Path| {
            let rest = name.as_bytes().strip_prefix(name_of(path).as_bytes());
            matches!(rest, Some([] | [b'-', ..]))
        };
        // `-p-app-2` may stand for `/p/app/2` or for `/p/app-2`.
        let fits_sibling = |project: &Path| {
            let siblings = paths::entries(project.parent().unwrap_or(project)).into_iter();
            (siblings.map(|it| project.with_file_name(it)))
                .any(|it| name_of(&it).len() > name_of(project).len() && is_at_or_below(&it))
        };
        let is_named = |project: &PathBuf| *name == *name_of(project);
        self.projects.iter().any(is_named)
            || self.projects.iter().any(|project| {
                is_at_or_below(project)
                    && match folder_inside(&folder.join(name), pointer) {
                        Some(named) => self.is_own(&named),
                        None => !fits_sibling(project),
                    }
            })
    }
}

fn name_of(path: &Path) -> String {
    let plain = |unit: u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric);
    let path = path.to_string_lossy();
    let units = path.encode_utf16().take(LONGEST_NAME);
    units.map(|it| plain(it).map_or('-', char::from)).collect()
}

fn folder_inside(entry: &Path, pointer: &str) -> Option<PathBuf> {
    let mut files = paths::entries(entry).into_iter();
    files.find_map(|file| folder_in(&entry.join(file), pointer))
}

/// The first folder that the records of a transcript name.
fn folder_in(file: &Path, pointer: &str) -> Option<PathBuf> {
    let head = BufReader::new(paths::open(file, u64::MAX)?.take(HEAD));
    let records = serde_json::Deserializer::from_reader(head).into_iter::<Value>();
    (records.map_while(Result::ok)).find_map(|it| Some(it.pointer(pointer)?.as_str()?.into()))
}
