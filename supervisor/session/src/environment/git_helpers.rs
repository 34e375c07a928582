//! Git's folder of helpers, with the shim in place of `git-remote-https` and `git-receive-pack`.
//!
//! Git looks for a helper in `GIT_EXEC_PATH` before PATH, and its scripts expect their libraries
//! there too. So the session gets a folder of links to all of them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::SocketAddr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io, process};

use zapbox_base::Environment;
use zapbox_shim::https::{HELPER, REAL_HELPER, RELAY_VARIABLE};
use zapbox_shim::lend::RECEIVER;
use zapbox_shim::search;

/// Sends the session's `https://` remotes to `relay`. Without a git that speaks HTTP, does nothing.
pub fn install(
    cache: &Path,
    zapbox: &Path,
    relay: SocketAddr,
    environment: &mut Environment,
) -> io::Result<()> {
    if let Some(real) = real_folder(environment) {
        environment.set("GIT_EXEC_PATH", links_to(&real, cache, zapbox)?);
        environment.set(RELAY_VARIABLE, relay.to_string());
    }
    Ok(())
}

/// What `git --exec-path` would say, which takes too long to ask.
fn real_folder(environment: &Environment) -> Option<PathBuf> {
    let has_helper = |folder: &PathBuf| folder.is_absolute() && folder.join(REAL_HELPER).exists();
    if let Some(chosen) = environment.get("GIT_EXEC_PATH") {
        return Some(chosen.into()).filter(has_helper);
    }
    search::programs("git".as_ref(), environment.get("PATH")).find_map(|git| {
        let git = git.canonicalize().ok()?;
        let prefix = git.parent()?.parent()?;
        ["libexec/git-core", "lib/git-core", "libexec/git"]
            .into_iter()
            .map(|folder| prefix.join(folder))
            .find(has_helper)
    })
}

/// Made once for each installation of git, and shared by sessions.
fn links_to(real: &Path, cache: &Path, zapbox: &Path) -> io::Result<PathBuf> {
    let mut name = DefaultHasher::new();
    (zapbox, real, fs::metadata(real)?.modified()?).hash(&mut name);
    let folder = cache.join(format!("shims/git-{:016x}", name.finish()));
    if folder.join(HELPER).exists() {
        return Ok(folder);
    }
    fs::create_dir_all(&folder)?;
    for entry in fs::read_dir(real)? {
        let entry = entry?;
        let target = if entry.file_name() == RECEIVER {
            zapbox.to_owned()
        } else {
            entry.path()
        };
        if entry.file_name() != HELPER {
            match symlink(target, folder.join(entry.file_name())) {
                // Another session is making the same links.
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
                made => made?,
            }
        }
    }
    // Last, because it says that the folder is whole.
    let draft = folder.with_extension(process::id().to_string());
    let _ = fs::remove_file(&draft);
    symlink(zapbox, &draft)?;
    fs::rename(draft, folder.join(HELPER))?;
    Ok(folder)
}
