//! Knows a git folder by what it holds, since a bare one can have any name.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use zapbox_base::paths;
use zapbox_sandbox::files::{Change, Effect};

use super::folded::{Folded, Position};
use super::guard::Guard;

/// git takes a folder for its own when it has the first of these, and one of the others.
const MARKS: [&str; 3] = ["HEAD", "objects", "commondir"];
pub const CONFIGS: [&str; 2] = ["config", "config.worktree"];

#[derive(Default)]
pub struct GitFolders {
    /// The marks that the call under review would make.
    arriving: HashSet<Folded>,
}

impl GitFolders {
    pub fn expect(&mut self, changes: &[Change]) {
        let made = (changes.iter()).filter(|it| matches!(it.effect, Effect::Put(_)));
        let folded = made.map(|change| Folded::new(&change.path));
        self.arriving = folded.filter(is_mark).collect();
    }

    /// The disk is looked at only for a path with one of git's names in it.
    pub fn guard(&self, path: &Path, folded: &Folded) -> Option<(Guard, Position)> {
        folded.upwards().enumerate().find_map(|(depth, name)| {
            let (guard, position): (fn() -> Guard, _) = match (name, depth) {
                (".git", 0) => return Some((Guard::pointer(), Position::Within)),
                ("hooks", _) => (Guard::hook, Position::Within),
                ("config" | "config.worktree", 0) => (Guard::git_config, Position::Within),
                ("commondir", 0) => (Guard::pointer, Position::Within),
                ("modules" | "worktrees", 0 | 1) => (Guard::pointer, Position::Above),
                _ => return None,
            };
            let folder = path.ancestors().nth(depth + 1)?;
            self.is_one(folder).then(|| (guard(), position))
        })
    }

    /// Whether a new mark makes a git folder of one whose hooks or configuration were written
    /// while they meant nothing.
    pub fn awakens(&self, path: &Path, folded: &Folded, is_agents: bool) -> bool {
        let folder = path.parent().filter(|_| is_mark(folded));
        folder
            .is_some_and(|it| self.is_one(it) && !is_git_folder(it) && runs_program(it, is_agents))
    }

    fn is_one(&self, folder: &Path) -> bool {
        let has = |name| {
            let mark = folder.join(name);
            self.arriving.contains(&Folded::new(&mark)) || !paths::is_absent(&mark)
        };
        let [head, objects, pointer] = MARKS;
        let folded = Folded::new(folder);
        // `git worktree add` writes HEAD and `commondir` in either order.
        let is_worktrees = folded.upwards().skip(1).take(2).eq(["worktrees", ".git"]);
        folded.name() == ".git" || is_worktrees || (has(head) && (has(objects) || has(pointer)))
    }
}

pub fn is_git_folder(folder: &Path) -> bool {
    GitFolders::default().is_one(folder)
}

/// Whether git could start a program of this git folder's choosing.
pub fn runs_program(folder: &Path, is_agents: bool) -> bool {
    let config = Guard::git_config_of(is_agents);
    let names_program = |name: &&str| {
        let file = folder.join(name);
        paths::read(&file, super::LARGEST_FILE)
            .is_none_or(|content| config.compare(&file, None, &content).is_some())
    };
    let hooks = folder.join("hooks");
    let is_hook = |name: &_| !Folded::new(name).name().ends_with(".sample");
    CONFIGS.iter().any(names_program)
        || fs::read_link(&hooks).is_ok()
        || paths::entries(&hooks).iter().any(is_hook)
        || !paths::is_absent(&folder.join("commondir"))
}

fn is_mark(path: &Folded) -> bool {
    let name = path.name();
    MARKS.iter().any(|mark| mark.eq_ignore_ascii_case(name))
}
