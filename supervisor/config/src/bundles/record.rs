//! The stored bundles: one file each, beside `config.toml` and so out of a session's reach.

use std::path::PathBuf;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use zapbox_base::Context;
use zapbox_base::paths::read_plain;
use zapbox_policy::Bundle;

use super::signature;
use crate::file::decode;
use crate::{Error, PRIVATE, make_private_folder, replace, shown, step, write};

/// Room for the largest bundle and signature, with every byte escaped.
const LARGEST: u64 = 8 << 20;

/// One file, so that a bundle, its signature and its key are only ever replaced together.
#[derive(Deserialize, Serialize)]
pub struct Record {
    pub source: String,
    pub key: String,
    pub core: bool,
    /// When an update was last tried, in seconds since 1970.
    pub checked: u64,
    /// Why that update failed.
    pub problem: Option<String>,
    pub(super) signature: String,
    /// Exactly what was signed.
    pub(super) text: String,
}

impl Record {
    pub fn read(context: &Context, name: &str) -> Result<Record, String> {
        let bytes = read_plain(&path(context, name), LARGEST, nix::fcntl::OFlag::empty());
        let text = decode(bytes.map_err(|cause| cause.to_string())?)?;
        serde_json::from_str(&text).map_err(|cause| shown(cause.to_string()))
    }

    /// The only way from a record to rules, so none is used whose signature does not hold.
    pub fn bundle(&self, name: &str) -> Result<Bundle, String> {
        signature::verify(&self.key, self.text.as_bytes(), &self.signature)?;
        let mut bundle = Bundle::parse(name, &decode(self.text.clone().into())?)?;
        bundle.observe = !self.core;
        Ok(bundle)
    }

    pub(super) fn save(
        &self,
        context: &Context,
        name: &str,
        _lock: &fs::File,
    ) -> Result<(), String> {
        let bytes = serde_json::to_vec_pretty(self).map_err(io::Error::from);
        (bytes.and_then(|bytes| replace(&path(context, name), &bytes, PRIVATE)))
            .map_err(|cause| format!("it cannot be stored: {cause}"))
    }
}

/// Sorted. With no bundle, this is one failed lookup.
pub fn names(context: &Context) -> Result<Vec<String>, Error> {
    let entries = fs::read_dir(folder(context)).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = match entries {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
        entries => entries.map_err(step("list the folder of bundles, beside config.toml"))?,
    };
    let name = |entry: &fs::DirEntry| {
        let file = entry.file_name();
        let name = file.to_str()?.strip_suffix(".json")?;
        is_name(name).then(|| name.to_owned())
    };
    let mut names = Vec::from_iter(entries.iter().filter_map(name));
    // Only a better message: a session can list these files, and would take them for damaged.
    if !names.is_empty() && context.is_in_session() {
        return Err(Error::Setting(
            "the owner's bundles are closed to sessions; run this outside".into(),
        ));
    }
    names.sort();
    Ok(names)
}

pub fn is_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= 32
        && name.starts_with(is_plain)
        && name.chars().all(|c| is_plain(c) || "-_".contains(c))
}

pub fn lock(context: &Context) -> Result<fs::File, String> {
    let folder = folder(context);
    (make_private_folder(&folder).and_then(|()| write::lock(&folder)))
        .map_err(|cause| format!("the folder of bundles cannot be locked: {cause}"))
}

pub fn path(context: &Context, name: &str) -> PathBuf {
    folder(context).join(format!("{name}.json"))
}

fn folder(context: &Context) -> PathBuf {
    context.folders.config.join("bundles")
}
