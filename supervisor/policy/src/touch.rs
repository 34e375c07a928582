//! What a command does to a path, and where that path really leads.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Deserialize;
use zapbox_base::Shown;
use zapbox_base::paths::without_dots;

use crate::glob::Glob;
use crate::{Kind, Machine, Places, unknown};

/// Twice what the kernel takes: once for the current folder, and once for a path from there.
const LONGEST_PATH: usize = 8192;

/// How long one command's paths may be together. Each repeats the folder that it starts from, so
/// a short command can stand for gigabytes.
pub(crate) const MOST_PATH_BYTES: usize = 64 << 20;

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

impl Access {
    pub fn removes(self) -> bool {
        matches!(self, Access::Remove | Access::RemoveTree)
    }

    pub fn changes(self) -> bool {
        self == Access::Write || self.removes()
    }
}

/// A path as a command names it. What many touches have in common is held once.
#[derive(Debug)]
pub(crate) struct Touch {
    pub access: Access,
    /// The folder that an option such as `-C` puts before `path`.
    start: Option<Rc<Path>>,
    path: Rc<Path>,
    end: End,
}

/// What becomes of the last name in a path.
#[derive(Debug)]
enum End {
    /// A link there is followed.
    Opened,
    /// Whatever is there is removed or replaced, even a link or a folder.
    Replaced,
    /// A folder there takes in an entry of this name. Anything else is replaced.
    Receives(OsString),
}

/// A touch, followed to the thing that it reaches.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub access: Access,
    /// Absolute, with no link followed.
    pub named: PathBuf,
    pub real: PathBuf,
    /// Part of the name is unknown, and `real` is only a folder that it lies below.
    pub is_vague: bool,
    /// It is to be removed, and is not there.
    pub is_idle: bool,
    /// What is known to go along with a folder that is moved or removed.
    pub contents: Vec<PathBuf>,
}

impl Touch {
    pub fn new(access: Access, path: impl AsRef<Path>) -> Touch {
        Touch {
            access,
            start: None,
            path: path.as_ref().into(),
            end: if access.removes() {
                End::Replaced
            } else {
                End::Opened
            },
        }
    }

    /// The write that puts something in the place of `path`, and not through it or into it.
    pub fn replacement(path: impl AsRef<Path>) -> Touch {
        Touch {
            end: End::Replaced,
            ..Touch::new(Access::Write, path)
        }
    }

    /// A touch of something unknown in `folder`.
    pub fn below(access: Access, folder: &Path) -> Touch {
        Touch::new(access, folder.join("\0"))
    }

    /// The write that puts `source` at `destination`, or inside it if that is a folder.
    pub fn arrival(source: impl AsRef<Path>, destination: &Rc<Path>) -> Touch {
        let name = source.as_ref().file_name().unwrap_or_default();
        Touch {
            access: Access::Write,
            start: None,
            path: destination.clone(),
            end: End::Receives(name.to_owned()),
        }
    }

    pub fn starting_at(self, folder: &Rc<Path>) -> Touch {
        Touch {
            start: Some(folder.clone()),
            ..self
        }
    }

    /// About how long its whole path is.
    pub fn length(&self, cwd: &Path) -> usize {
        let pieces = [cwd, &self.path].into_iter().chain(self.start.as_deref());
        pieces.map(|piece| piece.as_os_str().len()).sum()
    }

    /// `None` for the empty word, which names nothing.
    pub fn locate(&self, cwd: &Path, machine: &dyn Machine) -> Option<Target> {
        let start = self.start.as_deref().unwrap_or("".as_ref());
        let written = start.join(&self.path);
        if written.as_os_str().is_empty() {
            return None;
        }
        // A word that starts with an unknown part may be absolute.
        let is_adrift = written.as_os_str().as_bytes().starts_with(b"\0");
        let mut path = if is_adrift { Path::new("/") } else { cwd }.join(written);
        if path.as_os_str().len() > LONGEST_PATH {
            path = unknown::FOLDER.into();
        }
        if let End::Receives(name) = &self.end
            && is_folder(&path, cwd, machine)
        {
            path.push(name);
        }
        let is_vague = unknown::is_partial(&path);
        let real = if is_vague {
            let certain = path.iter().take_while(|name| !unknown::is_partial(name));
            machine.resolve(&certain.collect::<PathBuf>())
        } else if matches!(self.end, End::Opened) {
            machine.resolve(&path)
        } else {
            resolve_entry(&path, machine)
        };
        Some(Target {
            named: unknown::spelt(without_dots(&path)).into(),
            is_vague,
            ..Target::at(self.access, &real)
        })
    }
}

/// The folders that a script names need not exist yet.
fn is_folder(path: &Path, cwd: &Path, machine: &dyn Machine) -> bool {
    path.as_os_str().as_bytes().ends_with(b"/")
        || cwd.starts_with(without_dots(path))
        || machine.kind(&machine.resolve(path)) == Some(Kind::Folder)
}

impl Target {
    pub fn at(access: Access, resolved: &Path) -> Target {
        Target {
            access,
            named: resolved.to_owned(),
            real: resolved.to_owned(),
            is_vague: false,
            is_idle: false,
            contents: Vec::new(),
        }
    }

    pub fn is_through_link(&self) -> bool {
        self.named != self.real && !self.is_vague
    }

    /// The deepest folder that is known to hold it.
    pub fn folder(&self) -> &Path {
        self.real
            .parent()
            .filter(|_| !self.is_vague)
            .unwrap_or(&self.real)
    }

    /// The folder in a script's `folder/*`.
    pub fn emptied_folder(&self) -> Option<&Path> {
        let is_all = |name: &OsStr| name == "*" || name == ".*" || name == "**";
        self.real
            .parent()
            .filter(|_| self.real.file_name().is_some_and(is_all))
    }

    /// Whether writing here changes no file.
    pub fn is_stream(&self) -> bool {
        let streams = [
            "/dev/null",
            "/dev/stdout",
            "/dev/stderr",
            "/dev/tty",
            "/dev/fd",
        ];
        streams.iter().any(|stream| self.named.starts_with(stream))
    }

    /// Whether bash opens a connection for this name.
    pub fn is_socket(&self) -> bool {
        self.named.starts_with("/dev/tcp") || self.named.starts_with("/dev/udp")
    }

    /// Every name in the paths that [`Target::meets`] looks at.
    pub fn names(&self) -> impl Iterator<Item = &OsStr> {
        // The folders above an entry are part of `real`, or are entries themselves.
        let inside = self.contents.iter().filter_map(|path| path.file_name());
        self.real.iter().chain(&self.named).chain(inside)
    }

    /// Describes the target, or what goes along with it, if `glob` covers that.
    pub fn meets(&self, glob: &Glob, places: &Places) -> Option<String> {
        let covers = |path: &&PathBuf| glob.covers(path, places);
        let is_adrift = self.is_vague && self.real == Path::new("/");
        if covers(&&self.real) && !self.is_vague
            || self.named != self.real && covers(&&self.named)
            || is_adrift && glob.covers_end(&self.named, places)
        {
            return Some(self.describe());
        }
        let inside = self.contents.iter().find(covers)?;
        Some(Shown::text(inside.as_os_str()).to_string())
    }

    /// The real path, and the name that led to it if that is another.
    pub fn describe(&self) -> String {
        let real = Shown::text(
            if self.is_vague {
                &self.named
            } else {
                &self.real
            }
            .as_os_str(),
        );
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
fn resolve_entry(path: &Path, machine: &dyn Machine) -> PathBuf {
    let text = path.as_os_str().as_bytes();
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if !text.ends_with(b"/") && !text.ends_with(b"/.") => {
            machine.resolve(parent).join(name)
        }
        _ => machine.resolve(path),
    }
}
