//! The Go modules that the project has already fetched.

use std::io;
use std::path::Path;

use super::{Tools, once_per_change};
use crate::folder::Folder;

pub fn prepare(tools: &mut Tools) {
    let sums = tools.spec.project.join("go.sum");
    if sums.is_file()
        && !tools.home.folder.is_link("go".as_ref())
        && let Some(users) = tools.places.current("$GOMODCACHE/cache/download")
        && let Ok(folder) = tools.home.folder.make("go/pkg/mod/cache/download")
    {
        once_per_change(&folder, &sums, std::slice::from_ref(&users), |sums| {
            lend(&folder, &users, sums)
        });
    }
}

/// Links each module's downloads. Go unpacks them itself, and checks them against `go.sum`.
fn lend(ours: &Folder, users: &Path, sums: &str) -> io::Result<()> {
    for line in sums.lines() {
        let mut words = line.split(' ').map(escape);
        let (Some(module), Some(version)) = (words.next(), words.next()) else {
            continue;
        };
        let version = version.trim_end_matches("/go.mod");
        // A session can write go.sum.
        if version.contains('/') || module.split('/').any(|part| matches!(part, "" | "..")) {
            continue;
        }
        for kind in ["info", "mod", "zip", "ziphash"] {
            let name = format!("{version}.{kind}");
            let download = users.join(&module).join("@v").join(&name);
            if download.is_file() {
                ours.make(format!("{module}/@v"))?.link(&name, &download)?;
            }
        }
    }
    Ok(())
}

/// Go writes a capital letter as `!` and the small one.
fn escape(name: &str) -> String {
    let marked = |c: char| {
        c.is_ascii_uppercase()
            .then_some('!')
            .into_iter()
            .chain([c.to_ascii_lowercase()])
    };
    name.chars().flat_map(marked).collect()
}
