//! The session's `CARGO_HOME`: the user's settings, and the crates that the
//! project has already fetched.

use std::path::Path;
use std::{fs, io};

use zapbox_base::paths;

use super::settings::clean_toml;
use super::{Tools, once_per_change};
use crate::Error;
use crate::folder::Folder;

const CONFIG: &str = ".cargo/config.toml";
const TOKEN_FILES: [&str; 3] = [
    "$CARGO_HOME/credentials.toml",
    "$CARGO_HOME/credentials",
    "$CARGO_HOME/config.toml",
];

pub fn prepare(tools: &mut Tools) -> Result<(), Error> {
    for name in tools.spec.env.iter().filter_map(|it| it.0.to_str()) {
        let name = name.strip_prefix("CARGO_REGISTRIES_");
        if let Some(name) = name.and_then(|it| it.strip_suffix("_INDEX")) {
            give_stand_in(tools, name);
        }
    }
    let Some(users) = tools
        .places
        .current("$CARGO_HOME")
        .filter(|home| home.is_dir())
    else {
        return Ok(());
    };
    config(tools, &users);

    let lock = tools.spec.project.join("Cargo.lock");
    // A link is the owner's own folder, opened with `--allow-write`.
    if lock.is_file() && !tools.home.folder.is_link(".cargo".as_ref()) {
        let ours = tools.home.folder.make(".cargo/registry");
        let folder = ours.map_err(Error::at("prepare .cargo in", &tools.home.path))?;
        let listing = fs::read_dir(users.join("registry/cache"))
            .into_iter()
            .flatten()
            .flatten();
        let registries: Vec<_> = listing.map(|entry| entry.path()).collect();
        once_per_change(&folder, &lock, &registries, |lock| {
            registries
                .iter()
                .try_for_each(|crates| lend(&folder, &users, crates, lock))
        });
    }
    Ok(())
}

fn config(tools: &mut Tools, users: &Path) {
    let files = tools.read_all(&["$CARGO_HOME/config", "$CARGO_HOME/config.toml"]);
    let Some((file, text)) = files.into_iter().next() else {
        return;
    };
    let (mut table, held_credentials) = clean_toml(&text);
    let clean = held_credentials.then(|| table.to_string());
    tools.note(&file, clean.as_deref());
    let registries = table.get("registries").and_then(toml::Value::as_table);
    for name in registries.into_iter().flat_map(toml::Table::keys) {
        give_stand_in(tools, name);
    }

    // Cargo also reads `.cargo/config.toml` in every folder above the project.
    let above = users.parent().filter(|_| users.ends_with(".cargo"));
    if !above.is_some_and(|above| tools.spec.project.starts_with(tools.places.resolve(above))) {
        return tools.place(CONFIG.into(), &file, clean.unwrap_or(text));
    }
    if held_credentials && !tools.spec.brokers_reads && !tools.is_opened(&file) {
        tools.notices.push(format!(
            "cargo cannot run here: it insists on reading {file:?}, which holds a token; \
             move the token to credentials.toml, or pass --allow-read"
        ));
    }
    drop_lists(&mut table);
    tools.home.copies.insert(CONFIG.into(), table.to_string());
}

/// Cargo sends nothing to a registry with `auth-required` unless it has a token. The proxy puts
/// the owner's in its place.
fn give_stand_in(tools: &mut Tools, registry: &str) {
    let name = registry.to_uppercase().replace('-', "_");
    let variable = format!("CARGO_REGISTRIES_{name}_TOKEN");
    let mut files = TOKEN_FILES.iter().filter_map(|it| tools.places.current(it));
    if !tools.env.has(&variable) && !files.any(|it| tools.is_opened(&it)) {
        tools.env.set(&variable, "lent-by-zapbox");
    }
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
fn lend(registries: &Folder, users: &Path, crates: &Path, lock: &str) -> io::Result<()> {
    let registry = crates.file_name().unwrap_or_default().to_string_lossy();
    let copy = |folder: &str, name: &str| {
        let folder = format!("index/{registry}{folder}");
        match paths::read_following(&users.join("registry").join(&folder).join(name)) {
            Ok(bytes) => registries.make(&folder)?.write(name, &bytes),
            Err(_) => Ok(()),
        }
    };
    copy("", "config.json")?;
    let ours = registries.make(format!("cache/{registry}"))?;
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
