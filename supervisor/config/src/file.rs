//! A configuration file on disk: read within bounds, and replaced whole.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use nix::fcntl::OFlag;
use zapbox_base::paths::read_plain;
use zapbox_base::{Context, Shown};

use crate::Error;

const PROJECT_FILE: &str = ".zapbox.toml";
pub const LARGEST: usize = 1 << 20;

/// The user's `config.toml`, or a project's `.zapbox.toml`. It need not exist.
pub struct File<'a> {
    pub(super) context: &'a Context,
    pub(super) project: Option<&'a Path>,
    pub(super) path: PathBuf,
}

impl<'a> File<'a> {
    pub fn user(context: &'a Context) -> File<'a> {
        File {
            context,
            project: None,
            path: context.folders.config_file(),
        }
    }

    /// The user's own settings for one project. They lie beside `config.toml`, out of a session's reach.
    pub fn user_for(context: &'a Context, project: &Path) -> File<'a> {
        let name = zapbox_profiles::folder_name(&zapbox_profiles::home_owner(project));
        File {
            path: (context.folders.config).join(format!("projects/{name}.toml")),
            ..File::user(context)
        }
    }

    pub fn project(context: &'a Context, project: &'a Path) -> File<'a> {
        File {
            context,
            project: Some(project),
            path: project.join(PROJECT_FILE),
        }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// The text, which is empty if there is no file.
    pub(super) fn read(&self) -> Result<String, Error> {
        decode(self.bytes()?).map_err(|problem| self.broken(problem))
    }

    pub(super) fn bytes(&self) -> Result<Vec<u8>, Error> {
        // A session can write the project, and must not have zapbox read or quote another file.
        let follow = self.project.is_none();
        let is_link = || fs::symlink_metadata(&self.path).is_ok_and(|file| file.is_symlink());
        read_bounded(&self.path, follow).or_else(|cause| match cause.kind() {
            _ if !follow && is_link() => {
                Err(self.broken("it is a link, and a project's file must be a plain file"))
            }
            io::ErrorKind::NotFound if is_link() => {
                Err(self.broken("it is a link to a file that does not exist"))
            }
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Ok(Vec::new()),
            _ => Err(self.broken(cause)),
        })
    }

    pub(super) fn broken(&self, problem: impl ToString) -> Error {
        Error::Config {
            path: self.path.clone(),
            problem: problem.to_string(),
        }
    }
}

impl fmt::Display for File<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        Shown::text(self.path.as_os_str()).fmt(formatter)
    }
}

/// Reads a regular file, without waiting on a FIFO or filling memory from a huge one.
pub fn read_bounded(path: &Path, follow_link: bool) -> io::Result<Vec<u8>> {
    let flags = match follow_link {
        true => OFlag::empty(),
        false => OFlag::O_NOFOLLOW,
    };
    read_plain(path, LARGEST as u64, flags)
}

/// UTF-8, without the byte order mark that Windows adds.
pub fn decode(bytes: Vec<u8>) -> Result<String, String> {
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, ..] | [0, _, ..] = bytes[..] {
        return Err("it is saved as UTF-16; save it as UTF-8".into());
    }
    match String::from_utf8(bytes) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Err(error) => {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = memchr::memchr_iter(b'\n', valid).count() + 1;
            Err(format!("line {line} is not UTF-8; save the file as UTF-8"))
        }
    }
}
