//! The places that the never tier protects.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::touch::Target;
use crate::{Shown, World};

/// Where things are for one session. Every path is absolute and resolved.
#[derive(Clone, Debug, Default)]
pub struct Places {
    pub home: PathBuf,
    pub project: PathBuf,
    pub projects_root: Option<PathBuf>,
    /// The session's temp folder.
    pub temp: PathBuf,
    /// The names of folders that builds make.
    pub build_output: Vec<String>,
    /// The boundary.
    pub writable: Vec<PathBuf>,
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
}

impl Places {
    /// Describes the first of `targets` that is in `place`.
    pub(crate) fn find(
        &self,
        place: &Place,
        targets: &[&Target],
        world: &dyn World,
    ) -> Option<String> {
        if let Some(target) = targets.iter().find(|target| self.holds(place, target)) {
            return Some(target.describe());
        }
        let Place::Vital(system) = place else {
            return None;
        };
        let folder = self.emptied_vital_folder(system, targets, world)?;
        Some(format!("everything in {}", Shown::text(folder.as_os_str())))
    }

    fn holds(&self, place: &Place, target: &Target) -> bool {
        let path = target.real.as_path();
        match place {
            Place::Vital(system) => self.is_vital(system, path),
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
        world: &dyn World,
    ) -> Option<&'a Path> {
        let mut removed: BTreeMap<&Path, BTreeSet<&OsStr>> = BTreeMap::new();
        for target in targets {
            if let (Some(folder), Some(name)) = (target.real.parent(), target.real.file_name()) {
                removed.entry(folder).or_default().insert(name);
            }
        }
        let takes_all = |folder: &Path, names: &BTreeSet<&OsStr>| {
            let mut visible = world.entries(folder);
            visible.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
            // One entry is no sign of a `*`: it may be the only project, named on purpose.
            visible.len() > 1 && visible.iter().all(|name| names.contains(name.as_os_str()))
        };
        let emptied = removed.into_iter().find(|(folder, names)| {
            self.is_vital(system, folder) && names.len() > 1 && takes_all(folder, names)
        });
        emptied.map(|(folder, _)| folder)
    }

    fn is_secret(&self, path: &Path) -> bool {
        is_within(path, &self.secrets) && !is_within(path, &self.writable)
    }

    /// True only when that is certain. The kernel refuses the rest.
    fn is_outside(&self, disks: &[String], path: &Path) -> bool {
        // A copy into a folder above the boundary may still land inside it.
        let overlaps = |root: &PathBuf| path.starts_with(root) || root.starts_with(path);
        // `/dev/stdout` and its kind lead through `/proc` to files that are open already.
        if self.writable.iter().any(overlaps) || path.starts_with("/proc") {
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
