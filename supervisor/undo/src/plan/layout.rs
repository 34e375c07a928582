//! Follows a session's changes through its renames.
//!
//! Whatever was renamed becomes a tree of its own, with a home where it came from and a place where
//! it is now. A change is filed under its tree and its path there, which no later rename alters.
//! That pair is written as a path too, called a key. Outside all such trees it is the plain path.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::disk::{Identity, Shape, renamed, stamp_of, take_renamed};
use crate::history::{Event, History};
use crate::record::Kind;
use crate::version::{LARGEST_TEXT, Source, Version};

/// Ends a circle of homes, which only trees that stay behind can make.
const DEEPEST: usize = 256;

#[derive(Clone)]
pub struct Edit<'a> {
    pub before: Version,
    /// `None` if it is not recorded.
    pub after: Option<Version>,
    pub kind: Kind,
    /// Whether another program wrote the file meanwhile.
    pub is_shared: bool,
    pub history: &'a History,
}

#[derive(Default)]
pub struct Layout<'a> {
    /// The edits of each key, oldest first.
    keys: BTreeMap<PathBuf, Vec<Edit<'a>>>,
    /// Each tree, by its root's key.
    pub trees: BTreeMap<PathBuf, Tree>,
    by_place: BTreeMap<PathBuf, PathBuf>,
    by_home: BTreeMap<PathBuf, Vec<PathBuf>>,
    count: usize,
    /// The first version of each file that has several names.
    linked: HashMap<Identity, Version>,
}

pub struct Tree {
    pub place: PathBuf,
    /// A key.
    pub home: PathBuf,
    pub identity: Identity,
}

impl<'a> Layout<'a> {
    pub fn add(&mut self, history: &'a History, events: &[Event]) {
        for event in events {
            match event {
                Event::Before(path, before, kind) => self.begin(path, before, *kind, history),
                Event::After(path, left, is_shared) => self.end(path, left, *is_shared),
                Event::Moved(moved) => {
                    for (from, to) in moved.renames() {
                        let identity = (from == moved.from).then_some(moved.identity);
                        self.rename(from, to, identity.unwrap_or_default());
                    }
                }
            }
        }
    }

    /// Each key that has edits or is a tree's root, with its edits.
    pub fn edits(&self) -> impl Iterator<Item = (&Path, Vec<Edit<'a>>)> {
        let keys = BTreeSet::from_iter(self.keys.keys().chain(self.trees.keys()));
        let edits = |key| self.keys.get(key).cloned().unwrap_or_default();
        keys.into_iter().map(move |key| (key.as_path(), edits(key)))
    }

    /// The key of what is at `path` now.
    pub fn key(&self, path: &Path) -> PathBuf {
        let tree = (path.ancestors()).find_map(|top| self.by_place.get_key_value(top));
        tree.map_or(path.to_owned(), |(place, root)| renamed(path, place, root))
    }

    /// Where a key's file is now, unless a tree has taken that place.
    pub fn place(&self, key: &Path) -> PathBuf {
        let tree = self.tree(key);
        tree.map_or(key.to_owned(), |(root, it)| renamed(key, root, &it.place))
    }

    /// Where a key's file will be once the trees for which `goes_home` holds have gone home.
    pub fn destination(&self, key: &Path, goes_home: impl Fn(&Path) -> bool) -> PathBuf {
        let mut path = key.to_owned();
        for _ in 0..DEEPEST {
            path = match self.tree(&path) {
                None => return path,
                Some((root, tree)) if goes_home(root) => renamed(&path, root, &tree.home),
                Some((root, tree)) => renamed(&path, root, &self.covered_key(&tree.place)),
            };
        }
        self.place(key)
    }

    /// Lets the part of a renamed folder that `wanted` names, by its old or its new name, go home alone.
    pub fn split(&mut self, wanted: &Path) {
        let from_home = self.trees.keys().find_map(|root| {
            let home = self.destination(root, |_| true);
            (wanted.starts_with(&home)).then(|| renamed(wanted, &home, root))
        });
        let from_place = Some(self.key(wanted)).filter(|key| self.tree(key).is_some());
        if let Some(key) = from_place.or(from_home)
            && self.tree(&key).is_some_and(|(root, _)| *root != key)
            && let place = self.place(&key)
            && self.key(&place) == key
            && stamp_of(&place).is_ok_and(|it| !it.is_absent())
        {
            let home = self.destination(&key, |_| true);
            self.plant(&place, &key, home, Identity::default());
        }
    }

    fn tree(&self, key: &Path) -> Option<(&PathBuf, &Tree)> {
        let root = PathBuf::from_iter(key.iter().take(2));
        self.trees.get_key_value(&root)
    }

    /// The key that `place` would have with no tree there.
    fn covered_key(&self, place: &Path) -> PathBuf {
        let parts = place.parent().zip(place.file_name());
        parts.map_or(place.into(), |(folder, name)| self.key(folder).join(name))
    }

    fn begin(&mut self, path: &Path, before: &Version, kind: Kind, history: &'a History) {
        // Format 1 kept a file only under the name by which it was changed, and through another
        // it may have been changed already.
        let (stamp, mut before) = (before.stamp, before.clone());
        if history.is_format_1 && stamp.shape() == Shape::File && stamp.links > 1 {
            before = self.linked.entry(stamp.identity).or_insert(before).clone();
        }
        self.keys.entry(self.key(path)).or_default().push(Edit {
            before,
            after: None,
            kind,
            is_shared: false,
            history,
        });
    }

    fn end(&mut self, path: &Path, left: &Version, is_shared: bool) {
        let key = self.key(path);
        if let Some(edit) = self.keys.get_mut(&key).and_then(|edits| edits.last_mut()) {
            edit.after = Some(left.clone());
            edit.is_shared |= is_shared;
            if left.stamp.is_absent() {
                self.dissolve(path, true);
            }
        }
    }

    /// An editor that keeps a backup renames the file and writes a new one. That is an edit of the
    /// file and a new backup, which unlike a rename can be merged with someone else's edit.
    pub fn read_backups_as_edits(&mut self, history: &'a History) {
        let backups = self.trees.iter().filter_map(|(root, tree)| {
            let first = self.keys.get(&tree.home)?.first()?;
            let is_rewritten = first.before.stamp.is_absent()
                && first.after.as_ref()?.stamp.shape() == Shape::File;
            let backup = Version::at(&tree.place).ok()?;
            let is_backup = is_rewritten
                && backup.stamp.identity == tree.identity
                && !self.keys.contains_key(root)
                && (backup.stamp.shape(), backup.stamp.links) == (Shape::File, 1);
            let text = is_backup.then(|| backup.bytes(LARGEST_TEXT))?;
            let source = Source::Bytes(text.filter(|it| !it.contains(&0))?.into());
            Some((tree.place.clone(), Version::new(backup.stamp, None, source)))
        });
        let nothing = Version::default();
        for (place, backup) in Vec::from_iter(backups) {
            for (before, after) in [(&backup, &nothing), (&nothing, &backup)] {
                self.begin(&place, before, Kind::Content, history);
                self.end(&place, after, false);
            }
        }
    }

    fn rename(&mut self, from: &Path, to: &Path, identity: Identity) {
        if !self.by_place.contains_key(from) {
            let home = self.key(from);
            self.plant(from, &home, home.clone(), identity);
        }
        self.dissolve(to, true);
        for (place, root) in take_renamed(&mut self.by_place, from, to) {
            if let Some(tree) = self.trees.get_mut(&root) {
                tree.place.clone_from(&place);
            }
            self.by_place.insert(place, root);
        }
        let tree = self.tree(&self.key(to));
        if tree.is_some_and(|(_, tree)| tree.home == self.covered_key(to)) {
            self.dissolve(to, false);
        }
    }

    /// Makes a tree of what is at `place`, whose key was `key`.
    fn plant(&mut self, place: &Path, key: &Path, home: PathBuf, identity: Identity) {
        self.count += 1;
        let root = PathBuf::from(format!("/\0{}", self.count));
        let earlier = self.by_home.remove(key).unwrap_or_default();
        self.refile(key, &root, true);
        self.by_home.insert(key.to_owned(), earlier);
        let roots = self.by_home.entry(home.clone()).or_default();
        roots.push(root.clone());
        self.by_place.insert(place.to_owned(), root.clone());
        let tree = Tree {
            place: place.to_owned(),
            home,
            identity,
        };
        self.trees.insert(root, tree);
    }

    /// A tree that is removed, or has come home, is no tree any more: its edits count at its home.
    fn dissolve(&mut self, place: &Path, is_removed: bool) {
        let root = self.by_place.remove(place);
        if let Some((root, tree)) = root.and_then(|root| self.trees.remove_entry(&root)) {
            let roots = self.by_home.entry(tree.home.clone()).or_default();
            roots.retain(|it| *it != root);
            self.refile(&root, &tree.home, is_removed);
        }
    }

    /// Gives all keys at or below `from` new names. `are_first` says whose edits come first if such
    /// a name has some already.
    fn refile(&mut self, from: &Path, to: &Path, are_first: bool) {
        for (key, edits) in take_renamed(&mut self.keys, from, to) {
            let all = self.keys.entry(key).or_default();
            let at = if are_first { 0 } else { all.len() };
            all.splice(at..at, edits);
        }
        for (home, roots) in take_renamed(&mut self.by_home, from, to) {
            for root in &roots {
                self.trees
                    .entry(root.clone())
                    .and_modify(|tree| tree.home.clone_from(&home));
            }
            self.by_home.entry(home).or_default().extend(roots);
        }
    }
}
