//! What the programs on the owner's `PATH` need to read.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::places::Places;

/// Adds to `readable` each of `folders`, what its links lead to, and the `parts` of each installation.
/// Only a folder that `is_closed` is listed, so the system's cost nothing.
pub fn add(
    folders: impl Iterator<Item = PathBuf>,
    parts: &[String],
    places: &Places,
    is_closed: &dyn Fn(&Path, &[PathBuf]) -> bool,
    readable: &mut Vec<PathBuf>,
) {
    let folders = folders
        .filter(|it| it.is_absolute())
        .map(|it| places.resolve(&it));
    let closed = Vec::from_iter(folders.filter(|folder| is_closed(folder, &[])));
    for folder in &closed {
        if is_closed(folder, readable) {
            readable.extend(installation(folder, parts, places));
        }
    }
    let entries = closed.iter().flat_map(fs::read_dir).flatten().flatten();
    for link in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
        add_program(&link.path(), parts, places, is_closed, readable);
    }
}

pub fn add_program(
    program: &Path,
    parts: &[String],
    places: &Places,
    is_closed: &dyn Fn(&Path, &[PathBuf]) -> bool,
    readable: &mut Vec<PathBuf>,
) {
    let program = places.resolve(program);
    // A session of another project could have planted the link, so it must lead to a program.
    let is_program = |file: fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    if !is_closed(&program, readable) || !program.metadata().is_ok_and(is_program) {
        return;
    }
    let packages = program
        .ancestors()
        .filter(|it| it.ends_with("node_modules"))
        .last();
    match (packages, program.parent()) {
        (Some(packages), _) => readable.push(packages.to_owned()),
        (_, Some(folder)) if folder.ends_with("bin") => {
            readable.extend(installation(folder, parts, places))
        }
        _ => readable.push(program),
    }
}

fn installation(folder: &Path, parts: &[String], places: &Places) -> Vec<PathBuf> {
    let top = folder.parent().unwrap_or(folder);
    if folder.ends_with("node_modules/.bin") {
        return vec![top.to_owned()];
    }
    let parts: Vec<&str> = match () {
        // `~/src` and `~/.local/share` are no part of what lies in `~/bin` and `~/.local/bin`.
        _ if !folder.ends_with("bin") || places.is_home_or_above(top) => Vec::new(),
        _ if top.ends_with(".local") => vec!["lib", "libexec", "include"],
        // Nor are the sources of a project whose `bin` is on the PATH.
        _ => (parts.iter().map(String::as_str))
            .filter(|part| *part != "src" || top.join("go.env").exists())
            .collect(),
    };
    let parts = parts.into_iter().map(|part| top.join(part));
    // A link would be followed when the grant is made.
    let parts = parts.filter(|part| part.symlink_metadata().is_ok_and(|it| !it.is_symlink()));
    let folder = Some(folder.to_owned()).filter(|folder| !places.is_home_or_above(folder));
    parts.chain(folder).collect()
}
