//! Scripts that stand in front of the tools that no variable can satisfy.
//! Each one, in `wrappers/`, says why it exists.

use std::env;
use std::ffi::OsStr;

use super::Tools;
use crate::Error;

const HEAD: &str = include_str!("../../wrappers/head.sh");
const CARGO: &str = include_str!("../../wrappers/cargo.sh");
const PNPM: &str = include_str!("../../wrappers/pnpm.sh");

pub fn prepare(tools: &mut Tools) -> Result<(), Error> {
    let (places, cache) = (tools.places, tools.cache);
    // A session inside a session keeps the outer one's wrappers.
    let Some(path) = places
        .variable("PATH")
        .filter(|_| places.variable("ZAPBOX_SESSION").is_none())
    else {
        return Ok(());
    };
    // A wrapper for a missing program would make `command -v` lie.
    let installed = |name: &str| env::split_paths(path).any(|folder| folder.join(name).is_file());

    let mut scripts = Vec::new();
    if let Some(users) = places
        .current("$CARGO_HOME")
        .filter(|home| home.join("registry").is_dir())
        && installed("cargo")
        && !tools.spec.allow_env.iter().any(|name| name == "CARGO_HOME")
    {
        tools.env.set("ZAPBOX_USER_CARGO_HOME", users);
        tools
            .env
            .set("ZAPBOX_CARGO_HOME", tools.home.path.join(".cargo"));
        scripts.push(("cargo", [HEAD, CARGO].join("\n")));
    }
    if let Some(users) = places
        .current("$PNPM_HOME/store")
        .filter(|_| installed("pnpm"))
    {
        tools.env.set("ZAPBOX_USER_PNPM_STORE", users);
        tools.env.set(
            "ZAPBOX_PNPM_STORE",
            tools.home.path.join(".local/share/pnpm/store"),
        );
        scripts.push(("pnpm", [HEAD, PNPM].join("\n")));
    }
    if scripts.is_empty() {
        return Ok(());
    }

    let folder = cache.store_scripts(&scripts)?;
    tools
        .env
        .set("PATH", [folder.as_os_str(), path].join(OsStr::new(":")));
    Ok(())
}
