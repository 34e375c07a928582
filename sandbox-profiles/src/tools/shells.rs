//! Copies of the shells' start-up files, with a placeholder for each secret.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use zapbox_base::paths::{self, without_dots};
use zapbox_base::secrets::{Use, values_in};

use super::Tools;
use crate::places::within;

/// Ends a chain of files that source each other.
const MOST_FILES: usize = 64;
/// A login shell resets PATH, and the owner's files would rebuild it from the private home alone.
const RESTORE_PATH: &str = "\nPATH=${ZAPBOX_PATH:+$ZAPBOX_PATH:}$PATH\n";
const LOGIN_FILES: [&str; 4] = [".profile", ".bash_profile", ".bash_login", ".zprofile"];
const ZSH_FILES: [&str; 3] = [".zprofile", ".zshrc", ".zlogin"];
const CONFIG_FOLDER: [&str; 3] = [
    "${XDG_CONFIG_HOME:-$HOME/.config}",
    "${XDG_CONFIG_HOME}",
    "$XDG_CONFIG_HOME",
];

pub fn prepare(tools: &mut Tools) {
    let mut files = Vec::new();
    for template in &tools.profile.startup {
        if let Some(file) = tools.places.current(template).filter(|file| file.exists()) {
            files.push((tools.destination(template), file));
        }
    }
    let mut seen = BTreeSet::new();
    while let Some((below, file)) = files.pop() {
        let is_new = seen.len() < MOST_FILES && seen.insert((below.clone(), file.clone()));
        if is_new && file.is_dir() {
            let inside =
                |name: OsString| (below.as_ref().map(|it| it.join(&name)), file.join(name));
            let entries = paths::entries(&file).into_iter().map(inside);
            files.extend(entries.filter(|(_, file)| file.is_file()));
        }
        let Some(text) = tools.read(&file).filter(|_| is_new) else {
            continue;
        };
        files.extend(text.lines().flat_map(|line| sourced_by(tools, line)));
        let masked = mask(tools, &file, &text);
        tools.note(
            &file,
            Some(masked.as_str()).filter(|masked| *masked != text),
        );
        below
            .into_iter()
            .for_each(|below| tools.place(below, &file, masked.clone()));
    }
    let copies = &mut tools.home.copies;
    copies.entry(LOGIN_FILES[0].into()).or_default();
    for name in LOGIN_FILES {
        copies
            .entry(name.into())
            .and_modify(|text| *text += RESTORE_PATH);
    }
}

/// The files of the owner's home that a line sources, each with its place in the private one.
fn sourced_by(tools: &Tools, line: &str) -> Vec<(Option<PathBuf>, PathBuf)> {
    let words = Vec::from_iter(
        line.split([' ', '\t', ';', '"', '\''])
            .filter(|it| !it.is_empty()),
    );
    let sources = words
        .windows(2)
        .filter(|pair| [".", "source", "\\."].contains(&pair[0]))
        .map(|pair| pair[1].to_owned());
    let looped = words
        .iter()
        .skip(3)
        .filter(|_| words.first() == Some(&"for"));
    let sources = sources.chain(looped.flat_map(|word| expand(word)));
    // zsh goes on with the files in that folder.
    let moved = line
        .split_once("ZDOTDIR=")
        .map(|(_, rest)| rest.replace('"', ""));
    let moved = moved.iter().flat_map(|rest| rest.split([' ', ';']).next());
    let sources = sources.chain(moved.flat_map(|it| ZSH_FILES.map(|name| format!("{it}/{name}"))));
    let toolchains = || {
        tools
            .profile
            .linked
            .iter()
            .filter_map(|it| tools.places.current(it))
    };
    let locate = |word: String| {
        let word = &*CONFIG_FOLDER
            .iter()
            .fold(word, |word, it| word.replace(it, "~/.config"));
        let below = ["~/", "$HOME/", "${HOME}/"]
            .iter()
            .find_map(|start| word.strip_prefix(start));
        let file = without_dots(&tools.spec.home.join(below.unwrap_or(word)));
        let is_owners =
            (below.is_some() || word.starts_with('/')) && within(&file, tools.spec.home);
        // A visible name leads to the real home already.
        let below = below
            .filter(|it| it.starts_with('.') && !it.contains(".."))
            .map(PathBuf::from);
        (is_owners && !toolchains().any(|it| within(&file, &it))).then_some((below, file))
    };
    sources.filter_map(locate).collect()
}

/// Each file of `~/.{a,b}`, or the folder of `~/.d/*.sh`.
fn expand(word: &str) -> Vec<String> {
    let word = word.replace("${HOME}", "~");
    if let Some((start, rest)) = word.split_once('{')
        && let Some((names, end)) = rest.split_once('}')
    {
        return Vec::from_iter(names.split(',').map(|name| [start, name, end].concat()));
    }
    match word.rsplit_once('/') {
        // Any other folder may hold the owner's documents.
        Some((folder, name)) if name.contains('*') && folder.contains("/.") => vec![folder.into()],
        _ => vec![word],
    }
}

fn mask(tools: &Tools, file: &Path, text: &str) -> String {
    let mut values = values_in(text.as_bytes());
    values.retain(|value| value.kind != Use::Harmless);
    let masked = tools.placeholders.mask(text.as_bytes(), &values);
    let mut masked = String::from_utf8_lossy(&masked).into_owned();
    if file.extension().is_some_and(|end| end == "fish") {
        return masked;
    }
    // A placeholder must not replace what the session was given: the agent's key, or `--env`.
    for value in values.iter().rev() {
        let line = text[..value.whole.start]
            .rfind('\n')
            .map_or(0, |end| end + 1);
        let is_variable = value
            .name
            .bytes()
            .all(|it| it.is_ascii_alphanumeric() || it == b'_');
        if is_variable
            && text[line..]
                .trim_start()
                .starts_with(&format!("export {}=", value.name))
        {
            masked.insert_str(line, &format!("[ -n \"${{{}-}}\" ] || ", value.name));
        }
    }
    masked
}
