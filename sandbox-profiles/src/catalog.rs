//! The built-in profiles and the user's, and which of them a session gets.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;
use std::{fs, io};

use zapbox_base::paths;

use crate::places::Template;
use crate::profile::Profile;
use crate::runs_later::RunsLaterTable;
use crate::{Agent, Error};

/// Every session gets these. Any other profile is an agent's.
const COMMON: [&str; 2] = ["base", "toolchains"];

/// The TOML files beside `build.rs`, by name.
const BUILT_IN: &str = include_str!(concat!(env!("OUT_DIR"), "/built_in.json"));

pub struct Catalog {
    /// The name of the agent's profile, if it has one.
    pub agent: Option<String>,
    /// The common profiles and the agent's, added together.
    pub session: Profile,
    /// The state and logins of every other agent.
    pub foreign: Vec<Template>,
    /// Their names.
    pub others: Vec<String>,
    /// Each agent's folder, which is the first of its state.
    pub dirs: BTreeMap<String, Template>,
}

impl Catalog {
    pub fn load(config: &Path, command: &OsStr, profile: Option<&str>) -> Result<Catalog, Error> {
        let folder = config.join("profiles");
        let mut profiles = read_all(&folder)?;
        for (name, profile) in &mut profiles {
            if let Some(stray) = profile.parts.keys().find(|it| !profile.state.contains(it)) {
                return Err(Error::Profile {
                    file: folder.join(format!("{name}.toml")),
                    line: 1,
                    problem: format!("[parts] names {stray}, which is not in `state`"),
                });
            }
            (profile.runs_later).extend(profile.parts.iter().map(RunsLaterTable::for_parts));
        }

        let agent = match profile {
            Some(name) if profiles.contains_key(name) => Some(name.to_owned()),
            Some(name) => {
                let known = profiles.into_keys().collect::<Vec<_>>().join(", ");
                return Err(Error::UnknownProfile {
                    name: name.to_owned(),
                    known,
                    folder,
                });
            }
            None => named_by(&profiles, Path::new(command)),
        }
        .filter(|name| !COMMON.contains(&name.as_str()));

        let dirs = (profiles.iter())
            .filter_map(|(name, profile)| Some((name.clone(), profile.state.first()?.clone())))
            .collect();
        let mut session = Profile::default();
        for name in COMMON.into_iter().chain(agent.as_deref()) {
            session.add(profiles.remove(name).unwrap_or_default());
        }
        let mut foreign = Vec::new();
        // One that shares this agent's state, as a wrapper does, runs in this session.
        let is_apart = |it: &Profile| !it.state.iter().any(|it| session.state.contains(it));
        let others = profiles.iter().filter(|(_, it)| is_apart(it));
        let others = others.map(|(name, _)| name.clone()).collect();
        for other in profiles.into_values() {
            foreign.extend(other.agents_own().cloned());
            // Its paths may start with variables that only it gives defaults for.
            let mut shared = Profile::default();
            shared.places = other.places;
            shared.runs_later = other.runs_later;
            session.add(shared);
        }
        Ok(Catalog {
            agent,
            session,
            foreign,
            others,
            dirs,
        })
    }
}

/// Every agent that has a profile, by name. `config` is zapbox's configuration folder.
pub fn agents(config: &Path) -> Result<Vec<Agent>, Error> {
    let profiles = read_all(&config.join("profiles"))?.into_iter();
    let agents = profiles.filter(|(name, _)| !COMMON.contains(&name.as_str()));
    Ok(agents.map(|(name, profile)| profile.agent(name)).collect())
}

/// The variables that say where a secret or an agent's login is.
pub fn secret_locators(config: &Path) -> Result<BTreeSet<String>, Error> {
    let mut names = BTreeSet::new();
    for profile in read_all(&config.join("profiles"))?.values() {
        let hidden = (profile.secrets.iter().chain(&profile.credentials))
            .chain(&profile.settings)
            .chain(profile.agents_own());
        names.extend(hidden.filter_map(|path| Some(path.variable()?.0.to_owned())));
    }
    Ok(names)
}

fn read_all(folder: &Path) -> Result<BTreeMap<String, Profile>, Error> {
    let mut profiles = serde_json::from_str(BUILT_IN).expect("the built-in profiles are tested");
    add_users(&mut profiles, folder)?;
    Ok(profiles)
}

/// A broken file stops every session, because it may name things to hide.
fn add_users(profiles: &mut BTreeMap<String, Profile>, folder: &Path) -> Result<(), Error> {
    let entries = match fs::read_dir(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries.map_err(Error::at("list", folder))?,
    };
    for entry in entries {
        let file = entry.map_err(Error::at("list", folder))?.path();
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        let is_toml = file
            .extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("toml"));
        // Editors keep their lock files under names that start with a dot.
        if is_toml && !name.starts_with('.') {
            let text = paths::read_text(&file).map_err(Error::at("read", &file))?;
            profiles
                .entry(name.into_owned())
                .or_default()
                .add(Profile::parse(&text, &file)?);
        }
    }
    Ok(())
}

fn named_by(profiles: &BTreeMap<String, Profile>, command: &Path) -> Option<String> {
    let program = command.file_name()?.to_str()?;
    let by_command = || {
        profiles
            .iter()
            .find(|(_, profile)| profile.commands.iter().any(|name| name == program))
    };
    profiles
        .get_key_value(program)
        .or_else(by_command)
        .map(|(name, _)| name.clone())
}
