//! The user's consent to what one project's file loosens, for exactly the text that they saw.
//!
//! The record is in the state folder, which no session can read or write.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};
use zapbox_base::Context;
use zapbox_base::paths::resolve;

use super::keys::FromProject;
use super::{Config, File, Given, Origin, Setting, shown, view, write};
use crate::{Error, step};

const FOLDER: &str = "trust";

/// A project's file as it was at one moment, to show and then to trust.
pub struct Trust<'a> {
    context: &'a Context,
    project: &'a Path,
    text: String,
    /// A line for each setting that loosens.
    pub grants: Vec<String>,
}

impl<'a> Trust<'a> {
    pub fn read(context: &'a Context, project: &'a Path) -> Result<Trust<'a>, Error> {
        write::refuse_in_session(context)?;
        let file = File::project(context, project);
        let text = file.read()?;
        let config = Config::load(context)?.merge(&file, &text, false)?;
        // A wait that is no longer than the user's today may be tomorrow, and trust would cover it.
        let needs_trust = |one: &&Setting| match one.key.from_project {
            FromProject::IfTighter => one.origin != Origin::User,
            _ => one.origin == Origin::Waiting,
        };
        let describe = |one: &Setting| {
            let line = format!("{}: {}", one.key.name, view::toml(&one.value));
            let path = Given(&one.value, &file).path().ok();
            match path.map(|path| (resolve(&path), path)) {
                Some((real, path)) if real != path => {
                    format!("{line}, which leads to {}", shown(real))
                }
                _ => line,
            }
        };
        let settings = config.settings.iter();
        let loosens = settings.clone().any(|one| one.origin == Origin::Waiting);
        let grants = settings.filter(|_| loosens).filter(needs_trust);
        Ok(Trust {
            context,
            project,
            grants: grants.map(describe).collect(),
            text,
        })
    }

    pub fn is_given(&self) -> bool {
        holds(self.context, self.project, &self.text)
    }

    pub fn give(&self) -> Result<(), Error> {
        let path = record_path(self.context, self.project);
        let record = record(self.project, &self.text);
        write::make_private_folder(&self.context.folders.state.join(FOLDER))
            .and_then(|()| write::replace(&path, &record, write::PRIVATE))
            .map_err(step("record the trust in the state folder"))
    }

    /// Returns whether there was any.
    pub fn revoke(context: &Context, project: &Path) -> Result<bool, Error> {
        write::refuse_in_session(context)?;
        match fs::remove_file(record_path(context, project)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(step("remove the trust")),
        }
    }
}

/// A record that is missing, unreadable or of another version trusts nothing.
pub(super) fn holds(context: &Context, project: &Path, text: &str) -> bool {
    fs::read(record_path(context, project)).is_ok_and(|found| found == record(project, text))
}

fn record_path(context: &Context, project: &Path) -> PathBuf {
    let name = digest(project.as_os_str().as_bytes());
    context.folders.state.join(FOLDER).join(name)
}

fn record(project: &Path, text: &str) -> Vec<u8> {
    let digest = digest(text.as_bytes());
    format!("zapbox trust 1\nproject {project:?}\nsha256 {digest}\n").into_bytes()
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
