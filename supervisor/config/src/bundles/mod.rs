//! Signed bundles of rules: which are in force, and how one is added, updated and removed.

mod record;
mod signature;
mod source;

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use zapbox_base::Context;
use zapbox_policy::Bundle;

use crate::file::{decode, read_bounded};
use crate::write::refuse_in_session;
use crate::{Config, Error, shown};
pub use record::{Record, names};
pub use source::Download;
use source::Fetched;

const HOUR: u64 = 60 * 60;

impl Config {
    /// Adds the stored bundles. A damaged one is an error, unless it is known only to observe.
    pub fn with_bundles(mut self, context: &Context) -> Result<Config, Error> {
        for name in names(context)? {
            let damaged = |problem| {
                format!(
                    "the stored bundle {name} is damaged: {problem}. Add it again, or run `zapbox bundle remove {name}`"
                )
            };
            let record = Record::read(context, &name).map_err(|it| Error::Setting(damaged(it)))?;
            match record.bundle(&name) {
                Ok(bundle) => self.bundles.push(Arc::new(bundle)),
                Err(problem) if record.core => return Err(Error::Setting(damaged(problem))),
                Err(problem) => self.notices.push(damaged(problem)),
            }
            (self.notices).extend(record.problem.map(|it| not_updated(&name, &it).to_string()));
        }
        Ok(self)
    }
}

impl Record {
    /// Daily, or hourly after a failure. A clock that was set back delays nothing.
    pub fn is_due(&self, context: &Context) -> bool {
        let pause = if self.problem.is_some() {
            HOUR
        } else {
            24 * HOUR
        };
        now(context).abs_diff(self.checked) >= pause
    }
}

/// Adding a name again changes its source or `core`. It lets in no other key and no older version.
pub fn add(
    context: &Context,
    name: &str,
    source: &str,
    key: &str,
    core: bool,
    download: Download,
) -> Result<Bundle, Error> {
    refuse_in_session(context)?;
    let attempt = || {
        if !record::is_name(name) {
            return Err("a name has up to 32 small letters, digits and dashes".into());
        }
        let (key, source) = (
            signature::public_key(context, key)?,
            source::absolute(context, source)?,
        );
        let fetched = source::fetch(&source, download)?;
        let lock = record::lock(context)?;
        let old = Record::read(context, name).ok();
        let old = old.filter(|old| old.bundle(name).is_ok());
        if old.as_ref().is_some_and(|old| old.key != key) {
            return Err(format!(
                "it was added with another key; run `zapbox bundle remove {name}` first"
            ));
        }
        let new = accept(context, name, (source, key, core), fetched, old.as_ref())?;
        new.save(context, name, &lock)?;
        new.bundle(name)
    };
    attempt()
        .map_err(|it| Error::Setting(format!("the bundle {} was not added: {it}", shown(name))))
}

/// Returns the old version and the new one. A failure keeps the last good bundle, and is noted beside it.
pub fn update(context: &Context, name: &str, download: Download) -> Result<(u64, u64), Error> {
    refuse_in_session(context)?;
    require(context, name)?;
    let attempt = || {
        let read = || Record::read(context, name).map_err(damaged_copy);
        let fetched = source::fetch(&read()?.source, download);
        // Read again under the lock, so that a change or a removal during the download stands.
        let lock = record::lock(context)?;
        let mut old = read()?;
        let settings = (old.source.clone(), old.key.clone(), old.core);
        match fetched.and_then(|it| accept(context, name, settings, it, Some(&old))) {
            Ok(new) => {
                new.save(context, name, &lock)?;
                Ok((old.bundle(name)?.version, new.bundle(name)?.version))
            }
            Err(problem) => {
                (old.checked, old.problem) = (now(context), Some(problem.clone()));
                old.save(context, name, &lock).and(Err(problem))
            }
        }
    };
    attempt().map_err(|problem: String| not_updated(name, &problem))
}

pub fn remove(context: &Context, name: &str) -> Result<(), Error> {
    refuse_in_session(context)?;
    require(context, name)?;
    let _lock = record::lock(context).map_err(Error::Setting)?;
    fs::remove_file(record::path(context, name)).map_err(crate::step("remove the bundle"))
}

/// Reads a bundle that need not be signed, for its author.
pub fn read_draft(path: &Path) -> Result<Bundle, Error> {
    let text = read_bounded(path, true).map_err(|cause| cause.to_string());
    (text
        .and_then(decode)
        .and_then(|it| Bundle::parse("draft", &it)))
    .map_err(|problem| Error::Setting(format!("cannot use {}: {problem}", shown(path))))
}

/// The record for what was fetched, if that is signed, follows `old`, and passes its check.
fn accept(
    context: &Context,
    name: &str,
    (source, key, core): (String, String, bool),
    Fetched { bytes, signature }: Fetched,
    old: Option<&Record>,
) -> Result<Record, String> {
    // First, so that nothing unsigned is parsed or quoted.
    signature::verify(&key, &bytes, &signature)?;
    decode(bytes.clone())?;
    let record = Record {
        source,
        key,
        core,
        checked: now(context),
        problem: None,
        signature,
        text: String::from_utf8_lossy(&bytes).into_owned(),
    };
    let new = record.bundle(name)?;
    if let Some(old) = old {
        let (kept, version) = (old.bundle(name).map_err(damaged_copy)?, new.version);
        if record.text == old.text {
            return Ok(record);
        } else if new.title != kept.title {
            return Err("it has another title, so it is another bundle of the same key".into());
        } else if version < kept.version {
            return Err(format!(
                "its version {version} is older than {}",
                kept.version
            ));
        } else if version == kept.version {
            return Err(format!(
                "it has other content under the same version, {version}"
            ));
        }
    }
    match new.check().first() {
        Some(failure) => Err(format!("it fails its check: {failure}")),
        None => Ok(record),
    }
}

fn require(context: &Context, name: &str) -> Result<(), Error> {
    match names(context)?.iter().any(|it| it == name) {
        true => Ok(()),
        false => Err(Error::Setting(format!(
            "no bundle is called {}; `zapbox bundle list` lists them",
            shown(name)
        ))),
    }
}

fn damaged_copy(problem: String) -> String {
    format!("the stored copy is damaged ({problem}); add it again")
}

fn not_updated(name: &str, problem: &str) -> Error {
    Error::Setting(format!(
        "the bundle {name} was not updated, and stays as it was: {problem}"
    ))
}

fn now(context: &Context) -> u64 {
    let since = context.clock.now().duration_since(UNIX_EPOCH);
    since.unwrap_or_default().as_secs()
}
