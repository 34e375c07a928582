//! Which folders hold build output, and which are a tool's own. A name alone proves neither.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io, slice};

use zapbox_base::BuildOutputNames;
use zapbox_gate::lock;
use zapbox_policy::Places;
use zapbox_undo::{Journal, is_tools_folder};

use crate::machine;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Folder {
    Source,
    /// It has the name of build output and holds nothing tracked. It is kept like any other.
    Output,
    /// Git ignores it too, so replacing all of it is a build and no bulk delete.
    IgnoredOutput,
    /// A tool made it and can make it again, or the owner has marked it. Nothing in it is kept.
    Disposable,
}

/// An older folder is looked at once, before the session first changes anything in it. So a
/// CACHEDIR.TAG that the session plants does not take it out of the journal.
pub struct BuildOutput {
    project: PathBuf,
    roots: Vec<PathBuf>,
    names: BuildOutputNames,
    /// The folders that the owner has marked as disposable.
    marked: Vec<PathBuf>,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    folders: BTreeMap<OsString, Judged>,
    /// How many were left when the removed ones were last forgotten.
    lasting: usize,
}

#[derive(Clone, Copy)]
struct Judged {
    /// `None` once its surroundings have changed.
    folder: Option<Folder>,
    /// It holds what is older than the session, and stays in the journal wherever it is moved.
    is_owners: bool,
}

/// Fewer folders than this are not worth looking through.
const FEW: usize = 256;

impl BuildOutput {
    pub fn new(places: &Places, marked: Vec<PathBuf>) -> BuildOutput {
        BuildOutput {
            project: places.project.clone(),
            roots: [&places.projects_root[..], slice::from_ref(&places.project)].concat(),
            names: places.build_output.clone(),
            marked,
            cache: Mutex::default(),
        }
    }

    /// Keeps memory level while folders come and go. One that still exists keeps its answer.
    pub fn forget_removed_folders(&self) {
        let Cache { folders, lasting } = &mut *lock(&self.cache);
        if folders.len() >= FEW.max(2 * *lasting) {
            let is_gone = |cause: io::Error| cause.kind() == io::ErrorKind::NotFound;
            folders.retain(|folder, _| !fs::symlink_metadata(folder).is_err_and(is_gone));
            *lasting = folders.len();
        }
    }

    /// What `folder` is, by itself or by the folder that it lies in.
    pub fn judge(&self, folder: &Path, journal: &Journal) -> Folder {
        let cache = &mut lock(&self.cache).folders;
        let (mut around, mut unknown) = (Folder::Source, Vec::new());
        for above in folder.ancestors() {
            if let Some(answer) = cache.get(above.as_os_str()).and_then(|it| it.folder) {
                around = answer;
                break;
            }
            if !self.is_inside(above) {
                break;
            }
            unknown.push(above);
        }
        for folder in unknown.into_iter().rev() {
            let was_owners = cache.get(folder.as_os_str()).is_some_and(|it| it.is_owners);
            let mut below_root = self.below_root(folder).into_iter().flatten();
            around = match around {
                // A branch may be called `build`, and has a folder of its name.
                Folder::Source if below_root.any(|it| it == ".git") => around,
                Folder::Disposable if was_owners => Folder::Output,
                Folder::Disposable => around,
                _ => self.look_at(folder, around, was_owners),
            };
            let is_older = || journal.is_older(folder) && folder.is_dir();
            let judged = Judged {
                folder: Some(around),
                is_owners: was_owners || (around != Folder::Disposable && is_older()),
            };
            cache.insert(folder.into(), judged);
        }
        around
    }

    /// The top one of the folders around `path` that are at least `least`.
    pub fn top<'a>(&self, path: &'a Path, least: Folder, journal: &Journal) -> Option<&'a Path> {
        let counts = |folder: &&Path| self.judge(folder, journal) >= least;
        path.ancestors().skip(1).take_while(counts).last()
    }

    /// A folder that the session has made may be a tool's own once this file is in it.
    pub fn note_made(&self, file: &Path) {
        let is_mark = file.ends_with("CACHEDIR.TAG") || file.ends_with("pyvenv.cfg");
        if let Some(folder) = file.parent().filter(|_| is_mark) {
            let cache = &mut lock(&self.cache).folders;
            for (name, mut judged) in take_at_or_below(cache, folder) {
                judged.folder.take_if(|_| !judged.is_owners);
                cache.insert(name, judged);
            }
        }
    }

    pub fn note_moves(&self, moves: &[(PathBuf, PathBuf)]) {
        let cache = &mut lock(&self.cache).folders;
        let mut moved = Vec::new();
        for (from, to) in moves {
            let taken = take_at_or_below(cache, from).into_iter();
            for (name, _) in taken.filter(|(_, judged)| judged.is_owners) {
                let below = Path::new(&name).strip_prefix(from).into_iter().flatten();
                moved.push(PathBuf::from_iter(to.iter().chain(below)));
            }
        }
        for (_, to) in moves {
            take_at_or_below(cache, to);
        }
        let (folder, is_owners) = (None, true);
        for name in moved {
            cache.insert(name.into(), Judged { folder, is_owners });
        }
    }

    /// A project may itself be called `build`.
    fn is_inside(&self, folder: &Path) -> bool {
        let top = match folder.starts_with(&self.project) {
            true => folder,
            false => folder.parent().unwrap_or(folder),
        };
        folder != self.project && self.below_root(top).is_some_and(|it| it != Path::new(""))
    }

    fn below_root<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        (self.roots.iter()).find_map(|root| path.strip_prefix(root).ok())
    }

    fn look_at(&self, folder: &Path, around: Folder, is_owners: bool) -> Folder {
        let is_named = self.names.matches(folder);
        let is_disposable =
            !is_owners && (is_tools_folder(folder) || self.marked.iter().any(|it| it == folder));
        // Build output may hold a repository of its own.
        match (is_disposable || is_named) && machine::is_untracked(folder) {
            true if is_disposable => Folder::Disposable,
            true if around == Folder::IgnoredOutput || machine::is_ignored(folder) => {
                Folder::IgnoredOutput
            }
            true => Folder::Output,
            false => around,
        }
    }
}

fn take_at_or_below(cache: &mut BTreeMap<OsString, Judged>, top: &Path) -> Vec<(OsString, Judged)> {
    // `0` is the character after `/`.
    let [start, end] = ["/", "0"].map(|next| OsString::from_iter([top.as_os_str(), next.as_ref()]));
    let mut taken = Vec::from_iter(cache.remove_entry(top.as_os_str()));
    taken.extend(cache.extract_if(start..end, |_, _| true));
    taken
}
