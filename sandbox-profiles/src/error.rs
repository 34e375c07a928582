//! Why a session cannot start.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {step} {path:?}: {cause}")]
    Io {
        step: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("{}, line {line}: {problem}", file.display())]
    Profile {
        file: PathBuf,
        line: usize,
        problem: String,
    },
    #[error("there is no profile named {name:?}; use one of {known}, or add yours to {folder:?}")]
    UnknownProfile {
        name: String,
        known: String,
        folder: PathBuf,
    },
    #[error(
        "{path:?} is {what}, too wide to be a project; change to a project's folder, or name one with --project"
    )]
    WideProject { path: PathBuf, what: &'static str },
    #[error(
        "the project {project:?} is outside projects_root ({}); work in a folder below it, or change the setting",
        Vec::from_iter(roots.iter().map(|root| format!("{root:?}"))).join(", ")
    )]
    OutsideProjectsRoot {
        project: PathBuf,
        roots: Vec<PathBuf>,
    },
    #[error(
        "{role} {root:?} cannot be writable: it overlaps {closed:?}, {what}; choose another folder, or move that out"
    )]
    UnsafeRoot {
        role: &'static str,
        root: PathBuf,
        closed: PathBuf,
        what: String,
    },
    #[error(
        "{role} leads to {root:?} through the link {link:?}, which a session could have made; if you mean that place, name it directly"
    )]
    LinkedRoot {
        role: &'static str,
        root: PathBuf,
        link: PathBuf,
    },
    #[error(
        "--allow-read cannot open {path:?}: it is {what}; of the secrets, only a registry's credential file can be opened"
    )]
    SecretRead { path: PathBuf, what: String },
}

impl Error {
    /// For `map_err`: names the step that failed and its subject.
    pub(crate) fn at<E: Into<io::Error>>(step: &'static str, path: &Path) -> impl Fn(E) -> Error {
        move |cause| Error::Io {
            step,
            path: path.to_owned(),
            cause: cause.into(),
        }
    }
}
