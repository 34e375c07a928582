//! The session's `CARGO_HOME`: the user's settings, and the crates that the
//! project has already fetched.

use std::path::{Path, PathBuf};
use std::{fs, io};

use zapbox_base::paths;

use super::{Tools, clean_toml, once_per_change};
use crate::Error;
use crate::cache::Cache;

pub fn prepare(tools: &mut Tools) -> Result<(), Error> {
    let Some(users) = tools
        .places
        .current("$CARGO_HOME")
        .filter(|home| home.is_dir())
    else {
        return Ok(());
    };
    let config = config(tools, &users)?;
    let credentials = ["credentials", "credentials.toml"].map(|name| users.join(name));
    let credentials = credentials.into_iter().find(|file| tools.is_opened(file));

    let ours = tools.cache.path().join("cargo");
    let failed = Error::at("prepare the cache folder (it is safe to delete)", &ours);
    let folder = tools.cache.folder("cargo").map_err(&failed)?;
    for (name, target) in [("config.toml", config), ("credentials.toml", credentials)] {
        match target {
            Some(target) => folder.link(name, &target).map_err(&failed)?,
            None => folder.remove(name),
        }
    }

    let lock = tools.spec.project.join("Cargo.lock");
    if lock.is_file() {
        let listing = fs::read_dir(users.join("registry/cache"))
            .into_iter()
            .flatten()
            .flatten();
        let registries: Vec<_> = listing.map(|entry| entry.path()).collect();
        once_per_change(&folder, &lock, &registries, |lock| {
            registries
                .iter()
                .try_for_each(|crates| lend(tools.cache, &users, crates, lock))
        });
    }
    Ok(())
}

/// The file that the session's `config.toml` should lead to.
fn config(tools: &mut Tools, users: &Path) -> Result<Option<PathBuf>, Error> {
    let Some((file, text)) = tools
        .read_all(&["$CARGO_HOME/config", "$CARGO_HOME/config.toml"])
        .into_iter()
        .next()
    else {
        return Ok(None);
    };
    let (mut table, held_credentials) = clean_toml(&text);
    let hidden = held_credentials && tools.hide(&file);

    // Cargo also reads `.cargo/config.toml` in every folder above the project.
    let above = users.parent().filter(|_| users.ends_with(".cargo"));
    if above.is_some_and(|above| tools.spec.project.starts_with(tools.places.resolve(above))) {
        if hidden {
            tools.notices.push(format!(
                "cargo cannot run here: it insists on reading {file:?}, which holds a token; \
                 move the token to credentials.toml, or pass --allow-read"
            ));
        }
        drop_lists(&mut table);
    } else if !hidden {
        return Ok(Some(file));
    }
    tools
        .cache
        .store_copy("config.toml", &table.to_string())
        .map(Some)
}

/// Cargo joins the lists of all the files it reads, so a copy's would count twice.
fn drop_lists(table: &mut toml::Table) {
    table.retain(|_, value| !value.is_array());
    table
        .iter_mut()
        .filter_map(|(_, value)| value.as_table_mut())
        .for_each(drop_lists);
}

/// Links the locked crates of one registry, and copies their index entries, which cargo rewrites.
fn lend(cache: &Cache, users: &Path, crates: &Path, lock: &str) -> io::Result<()> {
    let registry = crates.file_name().unwrap_or_default().to_string_lossy();
    let copy = |folder: &str, name: &str| {
        let folder = format!("registry/index/{registry}{folder}");
        match paths::read_following(&users.join(&folder).join(name)) {
            Ok(bytes) => cache
                .folder(&format!("cargo/{folder}"))?
                .write(name, &bytes),
            Err(_) => Ok(()),
        }
    };
    copy("", "config.json")?;
    let ours = cache.folder(&format!("cargo/registry/cache/{registry}"))?;
    for (name, version) in packages(lock) {
        let archive = format!("{name}-{version}.crate");
        if ours.has(&archive) {
            continue;
        }
        // Also for crates of other platforms, which are resolved but never downloaded.
        let name = name.to_ascii_lowercase();
        copy(&format!("/.cache/{}", index_folder(&name)), &name)?;
        if crates.join(&archive).is_file() {
            ours.link(&archive, &crates.join(&archive))?;
        }
    }
    Ok(())
}

/// A session can write the lock file, so only plain names are taken from it.
fn packages(lock: &str) -> impl Iterator<Item = (&str, &str)> {
    fn field<'a>(line: &'a str, start: &str, punctuation: &[u8]) -> Option<&'a str> {
        let value = line.strip_prefix(start)?.strip_suffix('"')?;
        let plain = value
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte));
        (plain && !value.is_empty()).then_some(value)
    }
    let pairs = lock.lines().zip(lock.lines().skip(1));
    pairs.filter_map(|(first, second)| {
        field(first, "name = \"", b"-_").zip(field(second, "version = \"", b".+-"))
    })
}

fn index_folder(name: &str) -> String {
    match name.len() {
        length @ ..=2 => length.to_string(),
        3 => format!("3/{}", &name[..1]),
        _ => format!("{}/{}", &name[..2], &name[2..4]),
    }
}
