//! Where a session may write.
//!
//! A grant covers all below it, so no root may lie in anything closed, and only the project may hold a secret.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use zapbox_base::OpeningKind;
use zapbox_git::{GitFolder, LinkedFolder};

use crate::places::{Places, within};
use crate::profile::Profile;
use crate::secrets::Secrets;
use crate::{Error, SessionSpec};

/// POSIX semaphores live here, and Python's `multiprocessing` needs them.
const SHARED_MEMORY: &str = "/dev/shm";
const CONFIGURATION: &str = "zapbox's configuration";

struct Boundary<'a> {
    places: &'a Places<'a>,
    secrets: &'a Secrets,
    /// Closed to writing, though not all secret.
    closed: Vec<(PathBuf, &'static str)>,
    roots: Vec<PathBuf>,
    may_hold_secrets: bool,
}

/// Every write root but the private home and the cache folder, and then those that do not exist yet.
/// With `makes_state`, absent agent state is made.
pub fn write_roots(
    spec: &SessionSpec,
    profile: &Profile,
    places: &Places,
    secrets: &Secrets,
    makes_state: bool,
    notices: &mut Vec<String>,
) -> Result<[Vec<PathBuf>; 2], Error> {
    let closed = [
        (spec.config, CONFIGURATION),
        (spec.state, "zapbox's state"),
        (spec.cache, "zapbox's cache"),
        (spec.data, "the projects' private homes"),
        (spec.runtime, "zapbox's runtime folder"),
        (Path::new("/dev/pts"), "your terminals"),
    ];
    let closed = closed
        .into_iter()
        .map(|(path, what)| (places.resolve(path), what))
        .collect();
    let mut boundary = Boundary {
        places,
        secrets,
        closed,
        roots: Vec::new(),
        may_hold_secrets: false,
    };

    // A repository of dotfiles holds secrets. Only a sandbox that can hide them there may have it.
    boundary.may_hold_secrets = spec.hides_inside;
    for root in spec.projects_root {
        boundary.grant_existing("projects_root", root)?;
    }
    boundary.grant_existing("the project", spec.project)?;
    boundary.may_hold_secrets = false;
    for path in spec.allow_write {
        boundary.grant("the --allow-write path", &places.absolute(path))?;
    }
    let is_absent = |root: &mut PathBuf| zapbox_base::paths::is_absent(root);
    let absent = Vec::from_iter(boundary.roots.extract_if(.., is_absent));
    for folder in profile
        .state
        .iter()
        .filter_map(|template| places.current(template))
    {
        let folder = boundary.grant("the agent's state", &folder)?;
        if makes_state {
            make_folder(&folder).map_err(Error::at("make the agent's state", &folder))?;
        }
    }
    for (template, content) in &profile.state_files {
        let Some(file) = places.current(template) else {
            continue;
        };
        let file = boundary.grant("the agent's state", &file)?;
        if makes_state {
            make_file(&file, content).map_err(Error::at("make the agent's state", &file))?;
        }
    }
    // The owner's variables are their word, unless they are about another work tree.
    let named = |name| Some(places.resolve(&places.absolute(places.variable(name)?.as_ref())));
    if let Some(git) = named("GIT_DIR").and_then(|folder| GitFolder::open(&folder, None))
        && named("GIT_WORK_TREE").is_none_or(|top| top == spec.project)
    {
        boundary.grant_existing("GIT_DIR", &git.common)?;
    }
    match LinkedFolder::find(spec.project) {
        Some(LinkedFolder::PointsBack(folder) | LinkedFolder::Separate(folder)) => {
            boundary.grant_existing("the git folder", &folder)?
        }
        Some(LinkedFolder::Unproven(folder)) if !boundary.covers(&folder) => notices.push(format!(
            "the git folder {folder:?} does not point back at this project, so it is read-only; \
             run `git worktree repair`, or pass {}",
            OpeningKind::Write.of(&folder).flag()
        )),
        Some(LinkedFolder::Mixed(folder)) if !boundary.covers(&folder) => notices.push(format!(
            "the git folder {folder:?} holds more than git's files, so it is read-only; \
             if it really is this project's repository, pass {}",
            OpeningKind::Write.of(&folder).flag()
        )),
        _ => {}
    }
    let shared_memory = Path::new(SHARED_MEMORY);
    if shared_memory.is_dir()
        && let Err(refusal) = boundary.grant("shared memory", shared_memory)
    {
        notices.push(refusal.to_string());
    }
    // zapbox made this one itself, inside the runtime folder.
    boundary.roots.push(places.resolve(spec.temp));
    Ok([boundary.roots, absent])
}

impl Boundary<'_> {
    fn covers(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| within(path, root))
    }

    fn grant(&mut self, role: &'static str, path: &Path) -> Result<PathBuf, Error> {
        let root = self.places.resolve(path);
        let secret = self
            .secrets
            .overlapping(&root, self.may_hold_secrets)
            .map(|secret| (&secret.path, secret.describe()));
        let own = self.closed.iter().find(|(closed, what)| {
            let may_hold = self.may_hold_secrets && *what == CONFIGURATION;
            (within(closed, &root) && !may_hold) || within(&root, closed)
        });
        if let Some((closed, what)) =
            secret.or(own.map(|(closed, what)| (closed, what.to_string())))
        {
            return Err(Error::UnsafeRoot {
                role,
                root,
                closed: closed.clone(),
                what,
            });
        }
        if !self.covers(&root) {
            // Or one session could choose where the next may write.
            let mut links = self.places.links_along(path).into_iter();
            if let Some(link) = links.find(|link| self.covers(link)) {
                return Err(Error::LinkedRoot { role, root, link });
            }
            self.roots.push(root.clone());
        }
        Ok(root)
    }

    fn grant_existing(&mut self, role: &'static str, path: &Path) -> Result<(), Error> {
        let root = self.grant(role, path)?;
        fs::metadata(root)
            .map(drop)
            .map_err(Error::at("allow writes to", path))
    }
}

pub fn make_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn make_file(file: &Path, content: &str) -> io::Result<()> {
    if fs::symlink_metadata(file).is_ok() {
        return Ok(());
    }
    file.parent().map_or(Ok(()), make_folder)?;
    match OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(file)
    {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        created => created?.write_all(content.as_bytes()),
    }
}
