//! The folders of one session, the kinds of place that rules name, and whether a path is in one.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use zapbox_base::{BuildOutputNames, GrowingList, Shown};

use crate::Machine;
use crate::glob::Glob;
use crate::touch::Target;

/// Where things are for one session. Every path is absolute and resolved.
#[derive(Clone, Debug, Default)]
pub struct Places {
    pub home: PathBuf,
    pub project: PathBuf,
    pub projects_root: Vec<PathBuf>,
    /// The session's temp folder.
    pub temp: PathBuf,
    pub build_output: BuildOutputNames,
    /// The boundary, which only `zapbox allow` widens.
    pub writable: GrowingList<PathBuf>,
    pub secrets: Vec<PathBuf>,
    /// Readable although below a secret.
    pub opened: Vec<PathBuf>,
    /// zapbox's configuration and state.
    pub own: Vec<PathBuf>,
}

/// A kind of place, as a rule names it.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Place {
    /// Home, the projects root, a folder above either, or one of these system folders.
    Vital(Vec<PathBuf>),
    /// A secret, opened or not, or a file whose path ends in one of these.
    Credential(Vec<PathBuf>),
    Secret,
    Own,
    /// Beyond the boundary. In `/dev`, only the names that start with one of these.
    Outside(Vec<String>),
    Glob(Glob),
}

impl Places {
    /// The way to `path` from the project, or from the projects root if it lies in another one.
    pub(crate) fn within_project<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let mut roots = [&self.project].into_iter().chain(&self.projects_root);
        roots
            .find_map(|root| path.strip_prefix(root).ok())
            .filter(|_| !self.is_temporary(path))
    }

    /// Whether a folder of this name holds what tools make: build output, or git's own files.
    pub(crate) fn is_generated(&self, name: &OsStr) -> bool {
        name == ".git" || self.build_output.contains(name)
    }

    /// Whether `path` lies in the temp folder, and not in a project or a home that lies there too.
    pub fn is_temporary(&self, path: &Path) -> bool {
        let mut kept = [&self.home, &self.project]
            .into_iter()
            .chain(&self.projects_root);
        let overlaps = |kept: &PathBuf| {
            kept.starts_with(path) || (path.starts_with(kept) && kept.starts_with(&self.temp))
        };
        self.temp.is_absolute() && path.starts_with(&self.temp) && !kept.any(overlaps)
    }

    /// Describes the first of `targets` that is in `place`, and lists all that are.
    pub(crate) fn find<'a>(
        &self,
        place: &Place,
        targets: &[&'a Target],
        machine: Option<&dyn Machine>,
    ) -> Option<(String, Vec<&'a Target>)> {
        let is_shared = |target: &Target| {
            matches!(place, Place::Outside(_))
                && machine.is_some_and(|machine| machine.shares(&target.real))
        };
        let found: Vec<_> = targets
            .iter()
            .copied()
            .filter(|target| self.holds(place, target) && !is_shared(target))
            .collect();
        let description = match (place, found.first()) {
            (Place::Glob(glob), Some(first)) => first.meets(glob, self)?,
            (_, Some(first)) => first.describe(),
            (Place::Vital(system), None) => {
                let folder = self.emptied_vital_folder(system, targets, machine?)?;
                format!("everything in {}", Shown::text(folder.as_os_str()))
            }
            (_, None) => return None,
        };
        Some((description, found))
    }

    pub(crate) fn holds(&self, place: &Place, target: &Target) -> bool {
        let path = target.real.as_path();
        match place {
            Place::Vital(system) => {
                !target.is_vague && self.is_vital(system, target.emptied_folder().unwrap_or(path))
            }
            Place::Glob(glob) => target.meets(glob, self).is_some(),
            Place::Credential(names) => {
                let is_named = |name| path.ends_with(name) || target.named.ends_with(name);
                names.iter().any(is_named) || self.is_secret(path)
            }
            Place::Secret => self.is_secret(path) && !is_within(path, &self.opened),
            Place::Own => is_within(path, &self.own),
            Place::Outside(disks) => self.is_outside(disks, path),
        }
    }

    fn is_vital(&self, system: &[PathBuf], path: &Path) -> bool {
        let mut roots = [&self.home].into_iter().chain(&self.projects_root);
        // In a container the project itself may be `/srv` or `/opt`.
        let is_system = system.iter().any(|folder| folder == path) && path != self.project;
        is_system || roots.any(|root| root.starts_with(path))
    }

    /// A shell turns `~/*` into every visible entry of home, so home itself is never named.
    fn emptied_vital_folder<'a>(
        &self,
        system: &[PathBuf],
        targets: &[&'a Target],
        machine: &dyn Machine,
    ) -> Option<&'a Path> {
        let mut removed: BTreeMap<&Path, BTreeSet<&OsStr>> = BTreeMap::new();
        for target in targets.iter().filter(|target| !target.is_vague) {
            if let (Some(folder), Some(name)) = (target.real.parent(), target.real.file_name()) {
                removed.entry(folder).or_default().insert(name);
            }
        }
        let takes_all = |folder: &Path, names: &BTreeSet<&OsStr>| {
            let visible = machine.visible_entries(folder);
            // One entry is no sign of a `*`: it may be the only project, named on purpose.
            visible.len() > 1 && visible.iter().all(|name| names.contains(name.as_os_str()))
        };
        let emptied = removed.into_iter().find(|(folder, names)| {
            self.is_vital(system, folder) && names.len() > 1 && takes_all(folder, names)
        });
        emptied.map(|(folder, _)| folder)
    }

    /// A write root below a secret is open. One above it, such as `/tmp` above a home, opens nothing.
    fn is_secret(&self, path: &Path) -> bool {
        let opens = |root: &PathBuf| path.starts_with(root) && is_within(root, &self.secrets);
        is_within(path, &self.secrets) && !self.writable.iter().any(opens)
    }

    /// True only when that is certain. The kernel refuses the rest.
    fn is_outside(&self, disks: &[String], path: &Path) -> bool {
        // A copy into a folder above the boundary may still land inside it.
        let overlaps = |root: &PathBuf| path.starts_with(root) || root.starts_with(path);
        // A temp folder that holds home does not make home writable.
        let counts =
            |root: &&PathBuf| !(self.home.starts_with(root) && path.starts_with(&self.home));
        // `/dev/stdout` and its kind lead through `/proc` to files that are open already.
        if self.writable.iter().filter(counts).any(overlaps) || path.starts_with("/proc") {
            return false;
        }
        match path.strip_prefix("/dev") {
            Ok(device) => disks
                .iter()
                .any(|disk| device.to_string_lossy().starts_with(disk)),
            Err(_) => true,
        }
    }
}

fn is_within(path: &Path, roots: &[PathBuf]) -> bool {
    roots.iter().any(|root| path.starts_with(root))
}
