//! Finding programs on PATH.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// A file of this name marks a folder of shims, of this zapbox or of any other.
pub const MARKER: &str = ".zapbox-shims";

/// What `execvp` searches when PATH is not set.
pub const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Every program called `name` on `path`, in order.
pub fn programs<'a>(
    name: &'a OsStr,
    path: Option<&'a OsStr>,
) -> impl Iterator<Item = PathBuf> + 'a {
    env::split_paths(path.unwrap_or(DEFAULT_PATH.as_ref()))
        .map(move |folder| {
            if folder.as_os_str().is_empty() {
                Path::new(".").join(name)
            } else {
                folder.join(name)
            }
        })
        .filter(|program| {
            fs::metadata(program)
                .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        })
}

/// Whether the program that was called as `first` is a shim, rather than zapbox renamed or linked to.
pub(crate) fn is_shim(first: &OsStr) -> bool {
    let Ok(mut own) = env::current_exe() else {
        return true;
    };
    // macOS names the link that was run, where Linux names the file behind it.
    if cfg!(target_os = "macos") {
        own = fs::canonicalize(&own).unwrap_or(own);
    }
    let called = if first.as_encoded_bytes().contains(&b'/') {
        Some(PathBuf::from(first))
    } else {
        programs(first, env::var_os("PATH").as_deref()).next()
    };
    // Taken for a shim, the user's own link would stand in for itself for ever.
    let is_users_link = called.is_some_and(|called| {
        !leads_to_shim(&called) && fs::canonicalize(&called).is_ok_and(|file| file == own)
    });
    !is_users_link && own.file_name() != Path::new(first).file_name()
}

/// The program that the shim stands in for: the next one on PATH. A wrapper that comes before the
/// shim has had its turn, and would only call the shim again.
pub(crate) fn real_tool(name: &OsStr) -> Option<PathBuf> {
    let path = env::var_os("PATH");
    let mut before_shim = None;
    let mut passed_shim = false;
    for program in programs(name, path.as_deref()) {
        if leads_to_shim(&program) {
            passed_shim = true;
        } else if passed_shim {
            return Some(program);
        } else {
            before_shim.get_or_insert(program);
        }
    }
    before_shim.or_else(|| programs(name, None).find(|program| !leads_to_shim(program)))
}

/// Test suites link the tools that they found into a folder of their own, so links are followed.
fn leads_to_shim(program: &Path) -> bool {
    let hops = std::iter::successors(Some(program.to_owned()), |link| {
        Some(link.parent()?.join(fs::read_link(link).ok()?))
    });
    hops.take(40).any(|hop| hop.with_file_name(MARKER).exists())
}
