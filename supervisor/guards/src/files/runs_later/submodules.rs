//! Where the submodules are, by the indexes on the disk. An index is first read when a change
//! comes near build output below it.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use zapbox_base::paths;
use zapbox_git::{self as git, GitFolder};

use super::folded::{Folded, position};
use super::seen::Seen;
use crate::files::IsOutput;

/// An index that the owner or another session changes is noticed within this time.
const TRUSTED_FOR: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Submodules {
    seen: Seen<1024>,
    /// The work trees that have been read.
    tops: HashSet<PathBuf>,
    /// The files that they were read from, each with its stamp at the time.
    sources: Vec<(PathBuf, Stamp)>,
    checked: Option<Instant>,
    /// The last call to be reviewed changes an index or a `.git`, which happens after its review.
    is_changing: bool,
    /// The work tree of each submodule, and every folder above one.
    ways: HashSet<Folded>,
    /// Those of their git folders that lie in build output.
    git_folders: Vec<Folded>,
}

/// The inode, and when it last changed.
type Stamp = Option<(u64, i64, i64)>;

impl Submodules {
    /// Whether `folder` is a submodule, holds one, or is part of one's git folder in build output.
    pub fn lead_through(&mut self, folder: &Path, is_output: IsOutput) -> bool {
        self.forget_if_changed();
        self.seen.make_room(folder);
        for folder in self.seen.climb(folder) {
            if !is_output(folder) && !paths::is_absent(&folder.join(".git")) {
                self.read(folder, is_output);
            }
        }
        if self.ways.is_empty() {
            return false;
        }
        let folded = Folded::new(folder);
        let mut git_folders = self.git_folders.iter();
        self.ways.contains(&folded) || git_folders.any(|it| position(folded.as_str(), it).is_some())
    }

    /// Comes with the review of each call.
    pub fn expect(&mut self, is_changing: bool) {
        if self.is_changing {
            self.forget_if_changed();
        }
        self.is_changing = is_changing;
    }

    fn forget_if_changed(&mut self) {
        if self.is_changing {
            self.seen = Seen::default();
        } else if self.checked.is_some_and(|it| it.elapsed() < TRUSTED_FOR) {
            return;
        }
        if (self.sources.iter()).any(|(file, then)| stamp(file) != *then) {
            *self = Submodules {
                is_changing: self.is_changing,
                ..Submodules::default()
            };
        }
        self.checked = Some(Instant::now());
    }

    /// Reads a work tree's index, and those of its submodules at any depth.
    fn read(&mut self, top: &Path, is_output: IsOutput) {
        let mut tops = vec![top.to_owned()];
        while let Some(top) = tops.pop() {
            if !self.tops.insert(top.clone()) {
                continue;
            }
            let [own, common] = git_folders_of(&top);
            let pointer = Some(top.join(".git")).filter(|file| !file.is_dir());
            for file in pointer.into_iter().chain([own.join("index")]) {
                self.sources.push((file.clone(), stamp(&file)));
            }
            for name in gitlinks_in(&own).unwrap_or_default() {
                let place = top.join(name);
                self.ways.extend(place.ancestors().map(Folded::new));
                tops.push(paths::resolve(&place));
            }
            let in_output = [own, common].into_iter().filter(|folder| is_output(folder));
            self.git_folders.extend(in_output.map(Folded::new));
        }
    }
}

/// The own and the common one. A `.git` that git would not accept yet may become one that it does.
pub fn git_folders_of(top: &Path) -> [PathBuf; 2] {
    let dot_git = top.join(".git");
    GitFolder::open(&dot_git, None).map_or([dot_git.clone(), dot_git], |git| [git.own, git.common])
}

/// The gitlinks of the index in this git folder. `None` if it cannot be read.
pub fn gitlinks_in(own: &Path) -> Option<BTreeSet<PathBuf>> {
    let read = |name: &str| paths::read(&own.join(name), git::LARGEST_INDEX);
    git::gitlinks(&read("index")?, read)
}

fn stamp(file: &Path) -> Stamp {
    let status = fs::symlink_metadata(file).ok()?;
    Some((status.ino(), status.ctime(), status.ctime_nsec()))
}
