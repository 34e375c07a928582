//! The folder of shims that goes first on a session's PATH.
//!
//! It outlasts the session, because CMake and autoconf record the paths of the tools they find.
//! Outside a session a shim just runs the real tool.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io, process};

use zapbox_base::Environment;
use zapbox_shim::lend;
use zapbox_shim::search::{self, MARKER};

/// The marker doubles as BASH_ENV, which bash reads after the profile that resets PATH.
const LOGIN_SCRIPT: &str = r#"if [ -n "${ZAPBOX_BASH_ENV-}" ] && [ -r "$ZAPBOX_BASH_ENV" ]; then . "$ZAPBOX_BASH_ENV"; fi
if shopt -q login_shell; then
    case "$PATH:" in
        "${BASH_SOURCE%/*}:"*) ;;
        *) PATH="${BASH_SOURCE%/*}:$PATH" ;;
    esac
fi
"#;

/// The folder doubles as ZDOTDIR, with this script under each of these names.
const ZSH_SCRIPT: &str = include_str!("login.zsh");
const ZSH_FILES: [&str; 5] = [".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout"];

/// Puts shims for `programs` in front of the session's PATH, and returns their folder.
pub fn install(
    cache: &Path,
    zapbox: &Path,
    programs: &[&str],
    environment: &mut Environment,
) -> io::Result<PathBuf> {
    let path = environment
        .get("PATH")
        .unwrap_or(search::DEFAULT_PATH.as_ref())
        .to_owned();
    let is_installed = |name: &str| {
        let mut found = search::programs(name.as_ref(), Some(&path));
        found.next().is_some()
    };
    // A shim for a missing program would make `command -v wget` lie.
    let present: Vec<&str> = programs
        .iter()
        .copied()
        .filter(|name| is_installed(name))
        .chain([lend::SSH])
        .collect();
    let folder = folder_for(cache, zapbox, &present)?;
    let script = unexpanded(folder.join(MARKER).as_os_str());
    if let Some(users_own) = environment
        .get("BASH_ENV")
        .filter(|file| !Path::new(file).ends_with(MARKER))
    {
        environment.set("ZAPBOX_BASH_ENV", users_own.to_owned());
    }
    environment.set("BASH_ENV", script);
    if is_installed("zsh") {
        // An outer session's folder would read itself for ever.
        let is_users = |given: &&OsStr| !Path::new(given).join(MARKER).exists();
        if let Some(users_own) = environment.get("ZDOTDIR").filter(is_users) {
            environment.set("ZAPBOX_ZDOTDIR", users_own.to_owned());
        }
        environment.set("ZDOTDIR", &folder);
    }
    environment.set(
        "PATH",
        env::join_paths([folder.clone()].into_iter().chain(env::split_paths(&path)))
            .map_err(io::Error::other)?,
    );
    Ok(folder)
}

/// A folder is named after its content and never changes, so sessions can share it.
fn folder_for(cache: &Path, zapbox: &Path, programs: &[&str]) -> io::Result<PathBuf> {
    let mut name = DefaultHasher::new();
    (zapbox, programs, LOGIN_SCRIPT, ZSH_SCRIPT).hash(&mut name);
    let folder = cache.join(format!("shims/{:016x}", name.finish()));
    if folder.join(MARKER).exists() {
        return Ok(folder);
    }
    let draft = folder.with_extension(process::id().to_string());
    let _ = fs::remove_dir_all(&draft);
    fs::create_dir_all(&draft)?;
    programs
        .iter()
        .try_for_each(|program| symlink(zapbox, draft.join(program)))?;
    (ZSH_FILES.iter()).try_for_each(|name| fs::write(draft.join(name), ZSH_SCRIPT))?;
    fs::write(draft.join(MARKER), LOGIN_SCRIPT)?;
    if fs::rename(&draft, &folder).is_err() {
        // Another session was first, or a cache cleaner took the scripts and left the links.
        for name in ZSH_FILES.into_iter().chain([MARKER]) {
            fs::rename(draft.join(name), folder.join(name))?;
        }
        fs::remove_dir_all(&draft)?;
    }
    Ok(folder)
}

/// Bash expands BASH_ENV as if it stood in double quotes.
fn unexpanded(path: &OsStr) -> OsString {
    let escaped = |byte: &u8| {
        b"$`\\\""
            .contains(byte)
            .then_some(b'\\')
            .into_iter()
            .chain([*byte])
    };
    OsString::from_vec(path.as_encoded_bytes().iter().flat_map(escaped).collect())
}
