//! `floor:git-commit` by its effect: a branch, or a detached HEAD, moves to a commit that is new to
//! the repository's history.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use zapbox_base::Shown;
use zapbox_gate::lock;
use zapbox_git::{self as git, History, Ref, Target};
use zapbox_sandbox::files::{Actor, Change, Effect};

use super::real_git::RealGit;
use super::rewrite::Rewrite;
use super::runs_later::is_git_folder;
use crate::machine::Scratch;

/// Beyond this, what is remembered starts anew, so that memory stays level.
const MOST_REMEMBERED: usize = 4096;

#[derive(Default)]
pub struct Branches {
    /// The object, or the index of a pack, that each thread wrote last.
    last_written: Mutex<HashMap<u32, PathBuf>>,
    /// Where branches stood before the session moved or removed them. Not each has a log.
    former: Mutex<HashSet<String>>,
}

/// A file that can say where a branch stands, or a folder of such files.
pub struct RefFile<'a> {
    /// The git folder that holds it.
    pub folder: &'a Path,
    /// Its path in there.
    name: String,
}

impl<'a> RefFile<'a> {
    /// The disk is looked at only for a path with one of git's names in it.
    pub fn at(path: &'a Path) -> Option<RefFile<'a>> {
        // Every entry of a renamed tree comes here, and splitting bytes is far cheaper than `ancestors`.
        let bytes = path.as_os_str().as_encoded_bytes();
        let upwards = bytes.rsplit(|byte| *byte == b'/');
        upwards.enumerate().find_map(|(depth, file_name)| {
            let mut names = ["HEAD", "packed-refs", "refs", "reftable"].into_iter();
            let first = names.find(|name| file_name.eq_ignore_ascii_case(name.as_bytes()))?;
            let top = path.ancestors().nth(depth)?;
            let below = path.strip_prefix(top).ok()?.to_string_lossy();
            let folded = below.to_ascii_lowercase();
            let name = match first {
                _ if below.is_empty() => first.to_owned(),
                _ if below.ends_with(".lock") => return None,
                "refs" if Path::new(&folded).starts_with("heads") => {
                    format!("refs/heads{}", &below[5..])
                }
                "reftable" if folded == "tables.list" || folded.ends_with(".ref") => {
                    format!("reftable/{folded}")
                }
                _ => return None,
            };
            let folder = top.parent().filter(|it| it.is_dir() && is_git_folder(it))?;
            Some(RefFile { folder, name })
        })
    }

    /// The git folder that holds the objects, which a worktree shares with its repository.
    pub fn common(&self) -> PathBuf {
        git::common_folder_of(self.folder)
    }

    fn branches(&self) -> HashSet<Ref> {
        let refs = git::read_refs(self.folder, &self.name).into_iter();
        refs.filter(Ref::is_branch).collect()
    }

    /// Whether this file is the loose form of a branch that exists, in either form.
    fn is_existing_branch(&self) -> bool {
        let forms = [&self.name, "packed-refs"].map(|name| git::read_refs(self.folder, name));
        forms.iter().flatten().any(|it| it.name == self.name)
    }
}

impl Branches {
    /// Comes with the review of each change.
    pub fn note_object(&self, actor: &Actor, change: &Change) {
        let path = &change.path;
        let is_object = || {
            let is_loose = (path.file_name()).is_some_and(|name| matches!(name.len(), 38 | 62));
            let store = path.ancestors().nth(2);
            store.is_some_and(|it| it.ends_with("objects"))
                && (is_loose || path.extension().is_some_and(|end| end == "idx"))
        };
        // Git only touches an object that it would have written, if it is there already.
        if matches!(change.effect, Effect::Put(_) | Effect::Metadata) && is_object() {
            let mut written = lock(&self.last_written);
            if written.len() >= MOST_REMEMBERED {
                written.clear();
            }
            written.insert(actor.thread(), path.clone());
        }
    }

    /// Comes before `file` is removed. Git removes a branch that it renames.
    pub fn note_removal(&self, file: &RefFile) {
        self.note_former(file.branches().into_iter());
    }

    fn note_former(&self, branches: impl Iterator<Item = Ref>) {
        let mut former = lock(&self.former);
        if former.len() >= MOST_REMEMBERED {
            former.clear();
        }
        former.extend(branches.filter_map(Ref::id));
    }

    /// Why the change needs the owner. It follows "This", and is safe to show.
    pub fn concern(
        &self,
        actor: &Actor,
        (file, rewrite): (&RefFile, &Rewrite),
        git: &RealGit,
        scratch: &Scratch,
    ) -> Option<String> {
        let unreadable = || Some("could move a branch to a commit that zapbox cannot see".into());
        let content = rewrite.content();
        // A new file is made empty, and would hide a packed branch if its content were refused.
        let content = content.filter(|content| !(content.is_empty() && file.is_existing_branch()));
        let Some(new) = content.and_then(|it| git::refs_in(file.folder, &file.name, &it)) else {
            return unreadable();
        };
        let new: HashSet<Ref> = new.into_iter().filter(Ref::is_branch).collect();
        let old = file.branches();
        self.note_former(old.difference(&new).cloned());
        let mut moved = HashMap::new();
        for Ref { name, target } in new.difference(&old) {
            match target {
                // Git fills a new worktree's HEAD with zeros at first.
                Target::Id(id) if git::is_zero(id) => {}
                Target::Id(id) => drop(moved.insert(id.clone(), name)),
                Target::Name(other) if other.starts_with("refs/heads/") => {}
                // It would follow a ref whose changes are not judged.
                Target::Name(_) => return unreadable(),
            }
        }
        if moved.is_empty() || git.records_judged_commits(actor) {
            return None;
        }
        let common = file.common();
        let history = History::of(&common);
        let written = lock(&self.last_written).get(&actor.thread()).cloned();
        let is_own = |id: &str| {
            let object = Path::new(&id[..2]).join(&id[2..]);
            written.as_ref().is_some_and(|it| it.ends_with(object)) && git.combines_commits(actor)
        };
        let former = Vec::from_iter(lock(&self.former).iter().cloned());
        let mut commits = HashMap::new();
        for (id, name) in moved {
            // A merge may make a commit, but not bring in one that something else has made.
            let parents = is_own(&id).then(|| history.parents(&id)).flatten();
            commits.extend(parents.unwrap_or(vec![id]).into_iter().map(|id| (id, name)));
        }
        commits.retain(|id, _| !history.is_packed(id, written.as_deref()));
        if commits.is_empty() {
            return None;
        }
        let ids = commits.keys().cloned().collect();
        let unreached = history.unreached(ids, former, scratch.session_start);
        let id = unreached.into_iter().min()?;
        let name = commits.get(&id)?;
        let what = (name.strip_prefix("refs/heads/")).map_or("HEAD".into(), |name| {
            format!("branch {}", Shown::text(name.as_ref()))
        });
        Some(format!("puts the new commit {id:.12} on {what}"))
    }
}
