//! Finds the project's files whose names are masked or guarded. That takes a search, so it is done
//! only for a file with several names, and for `git stash`.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use zapbox_base::paths::{self, Kind};
use zapbox_gate::lock;
use zapbox_profiles::Fact;
use zapbox_sandbox::files::{self, Actor, Before, Read, View};

use super::ReadGuard;
use super::names::PACKAGES;

const MOST_FILES: usize = 200_000;
/// A file's times come from a coarser clock than ours.
const TICK: Duration = Duration::from_millis(20);
/// The searches take at most one part in so many of the time.
const REST: u32 = 20;

#[derive(Default)]
pub struct HardLinks(Mutex<Option<Search>>);

struct Search {
    /// The guarded files that have several names, by device and inode.
    guarded: HashMap<(u64, u64), PathBuf>,
    began: SystemTime,
    took: Duration,
}

impl ReadGuard {
    /// The guarded name of the file at `path`, if it has several. From here on each name of a masked
    /// file is masked, so call it before one is read or changed.
    pub(crate) fn guarded_name(&self, path: &Path, file: Before) -> Option<PathBuf> {
        let is_several = file.kind == files::Kind::File && file.links > 1;
        let below = is_several.then(|| path.strip_prefix(&self.scratch.project).ok())?;
        if below.is_none() && self.reading.is_readable(path) {
            return None;
        }
        // A new link moves the file's time of change. Installers and builds make thousands.
        let may_be_new = |last: &Search| {
            let changed = |it: fs::Metadata| {
                UNIX_EPOCH + Duration::new(it.ctime().unsigned_abs(), it.ctime_nsec() as u32)
            };
            below.is_some_and(|it| !it.iter().any(|name| self.is_passed_over(name)))
                && last.began.elapsed().is_ok_and(|it| it > last.took * REST)
                && fs::metadata(path).is_ok_and(|it| changed(it) + TICK >= last.began)
        };
        let mut search = lock(&self.hard_links.0);
        search.take_if(|last| may_be_new(last));
        let search = search.get_or_insert_with(|| self.search_hard_links());
        let name = search.guarded.get(&(file.device, file.inode))?;
        (shared_inode(name) == Some((file.device, file.inode))).then(|| name.clone())
    }

    fn search_hard_links(&self) -> Search {
        let began = SystemTime::now();
        let with_inode = |path: PathBuf| Some((shared_inode(&path)?, path));
        let guarded = HashMap::from_iter(self.guarded_files().filter_map(with_inode));
        let all = self
            .files(|_| guarded.is_empty())
            .into_iter()
            .filter(|_| !guarded.is_empty());
        for (inode, path) in all.filter_map(with_inode) {
            let name = guarded
                .get(&inode)
                .filter(|_| self.kind_of(&path).is_none());
            if let Some(name) = name.filter(|it| self.kind_of(it).is_some()) {
                self.note_link(name.clone(), &path);
                // It keeps the real values when the masked name gets a new file.
                self.answers.save(Fact::Linked(path));
            }
        }
        let took = began.elapsed().unwrap_or_default();
        Search {
            guarded,
            began,
            took,
        }
    }

    /// `git stash -u` would store placeholders and remove the real values. So it is told that the
    /// files which hold some are ignored, and leaves them where they are.
    pub(super) fn view_by_stash(&self, actor: &Actor, read: &Read) -> Option<View> {
        let is_stash = |it: &files::Ancestor| {
            it.program.as_ref().is_some_and(|it| it.ends_with("git"))
                && it.argv.contains(&"stash".into())
        };
        if !read.path.ends_with("info/exclude") || !actor.lineage().iter().any(is_stash) {
            return None;
        }
        // Git has gone to the top of its work tree.
        let (top, mut patterns) = (actor.cwd(), (read.content)()?);
        for file in self
            .guarded_files()
            .filter(|it| !self.remember(it).is_empty())
        {
            let below = file.strip_prefix(top).ok().and_then(Path::to_str);
            let escaped = below
                .into_iter()
                .flat_map(str::chars)
                .flat_map(|it| match it {
                    '/' => vec![it],
                    '\n' => vec!['?'],
                    _ => vec!['\\', it],
                });
            patterns.extend(format!("\n/{}\n", String::from_iter(escaped)).bytes());
        }
        Some(View::Instead(patterns))
    }

    fn guarded_files(&self) -> impl Iterator<Item = PathBuf> {
        let is_ruled = |path: &Path| self.has_rules && !self.rules_on(path).is_empty();
        let files = self.files(|name| self.is_passed_over(name)).into_iter();
        files.filter(move |it| self.kind_of(it).is_some() || is_ruled(it))
    }

    /// The nearest to the top of the project come first.
    fn files(&self, is_skipped: impl Fn(&OsStr) -> bool) -> Vec<PathBuf> {
        let mut folders = VecDeque::from([self.scratch.project.clone()]);
        let mut files = Vec::new();
        while let Some(folder) = folders.pop_front().filter(|_| files.len() < MOST_FILES) {
            for (name, kind) in paths::entries_with_kinds(&folder) {
                match kind {
                    Some(Kind::Folder) if is_skipped(&name) => {}
                    Some(Kind::Folder) => folders.push_back(folder.join(name)),
                    _ => files.push(folder.join(name)),
                }
            }
        }
        files
    }

    fn is_passed_over(&self, name: &OsStr) -> bool {
        name == ".git"
            || PACKAGES.iter().any(|it| name == *it)
            || self.scratch.build_output.contains(name)
    }
}

fn shared_inode(path: &Path) -> Option<(u64, u64)> {
    let status = fs::symlink_metadata(path).ok()?;
    (status.nlink() > 1).then(|| (status.dev(), status.ino()))
}
