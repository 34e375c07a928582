//! What the profiles list as running later.

use std::path::{Path, PathBuf};

use zapbox_profiles::Later;

use super::folded::{Folded, Position, position};
use super::guard::{Guard, Reading};

pub const POLICY: &str = ".zapbox.toml";

pub struct Listed {
    pub project: PathBuf,
    pub home: PathBuf,
    pub places: Vec<(PathBuf, Guard)>,
    pub git_configs: Vec<PathBuf>,
    pub path: Vec<PathBuf>,
    /// Relative paths that count in any folder.
    names: Vec<(PathBuf, Folded, Guard)>,
    /// The bytes with which those start. Most parts of a path start with none of them.
    initials: [bool; 256],
}

impl Listed {
    pub fn new(later: Later, project: PathBuf) -> Listed {
        let mut listed = Listed {
            project,
            home: later.home,
            places: Vec::new(),
            git_configs: later.git_configs,
            path: later.path,
            names: Vec::new(),
            initials: [false; 256],
        };
        listed.add_name(
            POLICY,
            Guard::new("zapbox's rules for the project", Reading::Whole),
        );
        for guarded in later.guarded {
            let reading = match guarded.keys.is_empty() {
                true => Reading::Whole,
                false => Reading::Keys(guarded.keys.into()),
            };
            let guard = Guard::new(&guarded.what, reading);
            for name in &guarded.names {
                listed.add_name(name, guard.clone());
            }
            let places = guarded.places.into_iter();
            listed
                .places
                .extend(places.map(|place| (place, guard.clone())));
        }
        listed
    }

    fn add_name(&mut self, name: &str, guard: Guard) {
        let folded = Folded::new(name);
        self.initials[initial(folded.as_str())] = true;
        self.names
            .push((name.into(), folded, guard.trackable(true)));
    }

    pub fn names(&self) -> impl Iterator<Item = (&Path, &Guard)> {
        self.names
            .iter()
            .map(|(name, _, guard)| (name.as_path(), guard))
    }

    pub fn guards<'a>(&'a self, path: &'a Folded) -> impl Iterator<Item = (Guard, Position)> + 'a {
        let tails = path.tails().filter(|tail| self.initials[initial(tail)]);
        tails.flat_map(|tail| {
            self.names.iter().filter_map(move |(_, name, guard)| {
                position(tail, name).map(|position| (guard.clone(), position))
            })
        })
    }
}

fn initial(text: &str) -> usize {
    text.bytes().next().unwrap_or_default().into()
}
