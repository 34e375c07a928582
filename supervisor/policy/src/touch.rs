//! What a command does to a path, and where that path really leads.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use crate::{Kind, Shown, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Access {
    /// Worked in, as git works in the folder after `-C`.
    Enter,
    Read,
    /// Read, and sent to another machine.
    Send,
    Write,
    Remove,
    RemoveTree,
}

/// A path as a command names it.
#[derive(Debug)]
pub(crate) struct Touch {
    access: Access,
    path: PathBuf,
    /// For the destination of a copy or a move: the name that it gets if `path` is a folder.
    name_inside: Option<OsString>,
}

/// A touch, followed to the thing that it reaches.
#[derive(Debug)]
pub(crate) struct Target {
    pub access: Access,
    /// Absolute, with no link followed.
    pub named: PathBuf,
    pub real: PathBuf,
}

impl Touch {
    pub fn new(access: Access, path: impl Into<PathBuf>) -> Touch {
        Touch {
            access,
            path: path.into(),
            name_inside: None,
        }
    }

    /// The write that puts `source` at `destination`, or inside it if that is a folder.
    pub fn arrival(source: impl AsRef<Path>, destination: impl Into<PathBuf>) -> Touch {
        let name_inside = Some(source.as_ref().file_name().unwrap_or_default().to_owned());
        Touch {
            name_inside,
            ..Touch::new(Access::Write, destination)
        }
    }

    /// `None` for the empty word, which names nothing.
    pub fn locate(&self, cwd: &Path, world: &dyn World) -> Option<Target> {
        if self.path.as_os_str().is_empty() {
            return None;
        }
        let mut path = cwd.join(&self.path);
        let real = match (&self.name_inside, self.access) {
            (Some(name), _) => {
                if world.kind(&world.resolve(&path)) == Some(Kind::Folder) {
                    path.push(name);
                }
                resolve_entry(&path, world)
            }
            (None, Access::Remove | Access::RemoveTree) => resolve_entry(&path, world),
            (None, _) => world.resolve(&path),
        };
        Some(Target {
            access: self.access,
            named: tidy(&path),
            real,
        })
    }
}

impl Target {
    pub fn is_through_link(&self) -> bool {
        self.named != self.real
    }

    /// The real path, and the name that led to it if that is another.
    pub fn describe(&self) -> String {
        let real = Shown::text(self.real.as_os_str());
        if self.is_through_link() {
            format!(
                "{real} (reached through {})",
                Shown::text(self.named.as_os_str())
            )
        } else {
            real.to_string()
        }
    }
}

/// Removing or replacing a link leaves its target alone, unless a slash follows the link's name.
fn resolve_entry(path: &Path, world: &dyn World) -> PathBuf {
    let text = path.as_os_str().as_bytes();
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if !text.ends_with(b"/") && !text.ends_with(b"/.") => {
            world.resolve(parent).join(name)
        }
        _ => world.resolve(path),
    }
}

/// Takes `.` and `..` out of an absolute path, as if it held no link.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            tidied.pop();
        } else {
            tidied.push(component);
        }
    }
    tidied
}
