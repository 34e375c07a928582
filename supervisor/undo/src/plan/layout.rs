//! Follows a session's changes through its renames.
//!
//! Whatever was renamed becomes a tree of its own, with a home where it came from and a place where
//! it is now. A change is filed under its tree and its path there, which no later rename alters.
//! That pair is written as a path too, called a key. Outside all such trees it is the plain path.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::disk::{Identity, Shape, Stamp, renamed, take_renamed};
use crate::history::{Event, History};
use crate::record::Kind;
use crate::version::Version;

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
    /// What `before` was recorded as, even if an earlier version has taken its place.
    began: Stamp,
}

#[derive(Default)]
pub struct Layout<'a> {
    edits: Vec<Edit<'a>>,
    /// The edits of each key, oldest first.
    keys: BTreeMap<PathBuf, Vec<usize>>,
    /// Each tree, by its root's key.
    pub trees: BTreeMap<PathBuf, Tree>,
    by_place: BTreeMap<PathBuf, PathBuf>,
    by_home: BTreeMap<PathBuf, Vec<PathBuf>>,
    count: usize,
    /// The edits of each file that has several names.
    linked: HashMap<Identity, Vec<usize>>,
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
                Event::Before(path, before, kind) => self.begin(
                    path,
                    Edit {
                        before: before.clone(),
                        after: None,
                        kind: *kind,
                        is_shared: false,
                        history,
                        began: before.stamp,
                    },
                ),
                Event::After(path, left, is_shared) => self.end(path, left, *is_shared),
                Event::Moved {
                    from,
                    to,
                    identity,
                    is_exchange: false,
                } => self.rename(from, to, *identity),
                Event::Moved {
                    from, to, identity, ..
                } => {
                    let aside = Path::new("/\0");
                    self.rename(to, aside, Identity::default());
                    self.rename(from, to, *identity);
                    self.rename(aside, from, Identity::default());
                }
            }
        }
    }

    /// Each key that has edits or is a tree's root, with its edits.
    pub fn edits(&self) -> impl Iterator<Item = (&Path, Vec<Edit<'a>>)> {
        let keys = BTreeSet::from_iter(self.keys.keys().chain(self.trees.keys()));
        keys.into_iter().map(|key| {
            let numbers = self.keys.get(key).into_iter().flatten();
            (
                key.as_path(),
                numbers.map(|at| self.edits[*at].clone()).collect(),
            )
        })
    }

    /// The key of what is at `path` now.
    pub fn key(&self, path: &Path) -> PathBuf {
        let tree = path
            .ancestors()
            .find_map(|top| self.by_place.get_key_value(top));
        tree.map_or(path.to_owned(), |(place, root)| renamed(path, place, root))
    }

    /// Where a key's file is now, unless a tree has taken that place.
    pub fn place(&self, key: &Path) -> PathBuf {
        self.tree(key).map_or(key.to_owned(), |(root, tree)| {
            renamed(key, root, &tree.place)
        })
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
            wanted
                .starts_with(&home)
                .then(|| renamed(wanted, &home, root))
        });
        let key = Some(self.key(wanted))
            .filter(|key| self.tree(key).is_some())
            .or(from_home);
        if let Some(key) = key.filter(|key| self.tree(key).is_some_and(|(root, _)| root != key)) {
            let (place, home) = (self.place(&key), self.destination(&key, |_| true));
            if self.key(&place) == key
                && crate::disk::stamp_of(&place).is_ok_and(|it| !it.is_absent())
            {
                self.plant(&place, &key, home, Identity::default());
            }
        }
    }

    fn tree(&self, key: &Path) -> Option<(&PathBuf, &Tree)> {
        self.trees
            .get_key_value(&PathBuf::from_iter(key.iter().take(2)))
    }

    /// The key that `place` would have with no tree there.
    fn covered_key(&self, place: &Path) -> PathBuf {
        let parts = place.parent().zip(place.file_name());
        parts.map_or(place.to_owned(), |(folder, name)| {
            self.key(folder).join(name)
        })
    }

    fn begin(&mut self, path: &Path, mut edit: Edit<'a>) {
        let stamp = edit.before.stamp;
        if stamp.shape() == Shape::File
            && (stamp.links > 1 || self.linked.contains_key(&stamp.identity))
        {
            // Through another name the file may have been changed already.
            let (key, others) = (
                self.key(path),
                self.linked.entry(stamp.identity).or_default(),
            );
            let led_here = |other: &&Edit| {
                other.kind == edit.kind
                    && other
                        .after
                        .as_ref()
                        .is_some_and(|left| left.stamp.continues(&stamp))
            };
            if !self.keys.contains_key(&key)
                && let Some(first) = others.iter().map(|at| &self.edits[*at]).find(led_here)
                && first.before.stamp.identity == stamp.identity
            {
                edit.before = first.before.clone();
            }
            others.push(self.edits.len());
        }
        self.keys
            .entry(self.key(path))
            .or_default()
            .push(self.edits.len());
        self.edits.push(edit);
    }

    fn end(&mut self, path: &Path, left: &Version, is_shared: bool) {
        let Some(own @ &[.., last]) = self.keys.get(&self.key(path)).map(Vec::as_slice) else {
            return;
        };
        let edit = &mut self.edits[last];
        let began = edit
            .after
            .replace(left.clone())
            .map_or(edit.began, |it| it.stamp);
        edit.is_shared |= is_shared;
        if left.stamp.shape() == Shape::File && left.stamp.links > 1 {
            // What was left under its other names has changed with it.
            let others = self.linked.entry(left.stamp.identity).or_default();
            for other in others.iter().filter(|other| !own.contains(other)) {
                if let Some(theirs) = self.edits[*other]
                    .after
                    .as_mut()
                    .filter(|it| it.stamp.continues(&began))
                {
                    *theirs = left.clone();
                }
            }
            if others.last() != Some(&last) {
                others.push(last);
            }
        }
        if left.stamp.is_absent() {
            self.dissolve(path, true);
        }
    }

    fn rename(&mut self, from: &Path, to: &Path, identity: Identity) {
        if !self.by_place.contains_key(from) {
            let home = self.key(from);
            self.plant(from, &home, home.clone(), identity);
        }
        self.dissolve(to, true);
        for (place, root) in take_renamed(&mut self.by_place, from, to) {
            self.trees
                .entry(root.clone())
                .and_modify(|tree| tree.place.clone_from(&place));
            self.by_place.insert(place, root);
        }
        if self
            .tree(&self.key(to))
            .is_some_and(|(_, tree)| tree.home == self.covered_key(to))
        {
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
        self.by_home
            .entry(home.clone())
            .or_default()
            .push(root.clone());
        self.by_place.insert(place.to_owned(), root.clone());
        let place = place.to_owned();
        self.trees.insert(
            root,
            Tree {
                place,
                home,
                identity,
            },
        );
    }

    /// A tree that is removed, or has come home, is no tree any more: its edits count at its home.
    fn dissolve(&mut self, place: &Path, is_removed: bool) {
        let root = self.by_place.remove(place);
        if let Some((root, tree)) = root.and_then(|root| self.trees.remove_entry(&root)) {
            self.by_home
                .entry(tree.home.clone())
                .or_default()
                .retain(|it| *it != root);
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
