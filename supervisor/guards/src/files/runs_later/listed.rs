//! What the profiles list as running later.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use zapbox_profiles::RunsLaterPaths;

use super::folded::{Folded, Position, position};
use super::guard::{Guard, Reading};
use super::settings::Format;

pub const POLICY: &str = ".zapbox.toml";

pub struct Listed {
    pub project: PathBuf,
    pub home: PathBuf,
    pub places: Vec<(PathBuf, Guard)>,
    pub git_configs: Vec<PathBuf>,
    pub path: Vec<PathBuf>,
    /// Relative paths that count in any folder.
    pub names: Vec<(PathBuf, Folded, Guard)>,
    /// The bytes with which those start. Most parts of a path start with none of them.
    initials: [bool; 256],
}

impl Listed {
    pub fn new(runs_later: RunsLaterPaths, project: PathBuf) -> Listed {
        let mut listed = Listed {
            project,
            home: runs_later.home,
            places: Vec::new(),
            git_configs: runs_later.git_configs,
            path: runs_later.path,
            names: Vec::new(),
            initials: [false; 256],
        };
        let policy = Guard::new("zapbox's rules for the project", Reading::Whole);
        listed.add_name(POLICY, policy);
        for guarded in runs_later.guarded {
            let keys: Arc<[String]> = guarded.keys.into();
            let guard = |path: &Path| match keys.is_empty() {
                true => Guard::new(&guarded.what, Reading::Whole),
                false => Guard::new(&guarded.what, Reading::Keys(keys.clone(), Format::of(path))),
            };
            for name in &guarded.names {
                listed.add_name(name, guard(name.as_ref()));
            }
            let places = guarded.places.iter();
            (listed.places).extend(places.map(|place| (place.clone(), guard(place))));
        }
        listed
    }

    fn add_name(&mut self, name: &str, mut guard: Guard) {
        let folded = Folded::new(name);
        self.initials[initial(folded.as_str())] = true;
        guard.is_trackable = true;
        self.names.push((name.into(), folded, guard));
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
