//! The agents that have a profile, and the folder of each.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;
use zapbox_base::Context;
use zapbox_base::paths::resolve;
use zapbox_profiles::{Agent, Overrides, Survey};
use zapbox_shim::search;

use crate::{Config, Error, File, shown, step};

pub use zapbox_profiles::{AgentDir, Source};

pub struct AgentProfiles<'a> {
    pub context: &'a Context,
    /// By name.
    pub entries: Vec<AgentProfile>,
    overrides: Overrides,
}

pub struct AgentProfile {
    pub agent: Agent,
    pub dir: Option<AgentDir>,
    /// The owner's PATH.
    path: Option<OsString>,
}

impl AgentProfile {
    /// What `zapbox run NAME` would start.
    pub fn program(&self) -> Option<PathBuf> {
        search::programs(self.agent.name.as_ref(), self.path.as_deref()).next()
    }

    /// The folder, if it comes from an override.
    pub fn moved_dir(&self) -> Option<&Path> {
        let dir = self.dir.as_ref()?;
        (dir.source == Source::Override).then_some(&dir.path)
    }

    /// The folder and where that comes from, safe to show.
    pub fn describe_dir(&self) -> Option<String> {
        let dir = self.dir.as_ref()?;
        let source = match (dir.source, &dir.variable) {
            (Source::Override, _) => "override".to_owned(),
            (Source::Variable, Some(variable)) => format!("from ${variable}"),
            _ => "default".to_owned(),
        };
        Some(format!("{} ({source})", shown(&dir.path)))
    }
}

impl<'a> AgentProfiles<'a> {
    /// With the overrides of the user's configuration.
    pub fn configured(context: &'a Context) -> Result<AgentProfiles<'a>, Error> {
        AgentProfiles::load(context, &Config::load(context)?.agent_dirs)
    }

    pub fn load(context: &'a Context, overrides: &Overrides) -> Result<AgentProfiles<'a>, Error> {
        let (home, config) = (&context.folders.home, &context.folders.config);

        let entry = |agent: Agent| {
            let dir =
                zapbox_profiles::agent_dir(home, config, &agent.name, overrides, &context.env.0)?;
            let path = context.env.get("PATH").map(OsString::from);
            Ok(AgentProfile { agent, dir, path })
        };
        let entries = zapbox_profiles::agents(config)?.into_iter().map(entry);
        Ok(AgentProfiles {
            context,
            entries: entries.collect::<Result<_, Error>>()?,
            overrides: overrides.clone(),
        })
    }

    /// The error does not repeat `name`, which may be a token in the wrong place.
    pub fn find(&self, name: &str) -> Result<&AgentProfile, Error> {
        let found = self.entries.iter().find(|entry| entry.agent.name == name);
        found.ok_or_else(|| {
            let names = Vec::from_iter(self.entries.iter().map(|entry| &*entry.agent.name));
            let names = shown(names.join(", "));
            Error::Setting(format!("no agent has that name; choose from: {names}"))
        })
    }

    /// What a session of this agent, or of none, would have closed and open.
    pub fn survey(&self, agent: Option<&str>) -> Result<Survey, Error> {
        let Context { folders, env, .. } = self.context;
        let survey = zapbox_profiles::survey(
            &folders.home,
            &folders.config,
            agent,
            &self.overrides,
            &env.0,
        );
        Ok(survey?)
    }

    /// Refuses an override that cannot work, or that would give the agent more than a folder of its own.
    pub fn check_override(&self, name: &str, config: &Config) -> Result<(), Error> {
        let Some(dir) = self.find(name)?.moved_dir() else {
            return Err(Error::Setting(format!(
                "{name} has no variable of its own that moves its folder"
            )));
        };
        let dir = resolve(dir);
        let overlaps = |other: &Path| other.starts_with(&dir) || dir.starts_with(other);
        let mut own = self.context.folders.own();
        own.push(self.context.folders.cache.clone());
        let path = self.context.env.get("PATH").unwrap_or_default();
        let mut on_path = std::env::split_paths(path).filter(|folder| folder.is_absolute());
        let is_own_folder = |found: fs::Metadata| {
            found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o002 == 0
        };
        let problem = if self.context.folders.home.starts_with(&dir) {
            "is or holds your home folder".to_owned()
        } else if let Some(own) = own.iter().find(|own| overlaps(own)) {
            format!("overlaps zapbox's own {own:?}")
        } else if let Some(problem) = self.intrusion(name, &dir)? {
            problem
        } else if (config.projects_root.iter()).any(|root| overlaps(&resolve(root))) {
            "overlaps projects_root, which every session can write".to_owned()
        } else if let Some(folder) = on_path.find(|folder| resolve(folder).starts_with(&dir)) {
            format!("holds {folder:?}, which is on your PATH")
        } else if dir.as_os_str().as_encoded_bytes().contains(&b':') {
            "has a colon, which separates the paths in a variable".to_owned()
        } else if !fs::metadata(&dir).map_or(true, is_own_folder) {
            "is not a folder that is yours alone".to_owned()
        } else {
            return Ok(());
        };
        Err(unfit(name, &dir, &problem))
    }

    /// The part of [`AgentProfiles::check_override`] that a session's own checks cannot make, for an
    /// override that was written by hand.
    pub fn check_unshared(&self, name: &str) -> Result<(), Error> {
        let Some(dir) = self.find(name)?.moved_dir().map(resolve) else {
            return Ok(());
        };
        (self.intrusion(name, &dir)?).map_or(Ok(()), |problem| Err(unfit(name, &dir, &problem)))
    }

    /// What `dir` would open that is closed to this agent.
    fn intrusion(&self, name: &str, dir: &Path) -> Result<Option<String>, Error> {
        // Without this override, which would make another agent's folder look shared.
        let mut others = self.overrides.clone();
        others.remove(name);
        let survey = AgentProfiles::load(self.context, &others)?.survey(Some(name))?;
        let mut secrets = survey.secrets.iter();
        let secret = secrets.find(|secret| secret.starts_with(dir) || dir.starts_with(secret));
        Ok(secret.map(|secret| format!("overlaps {secret:?}, a secret or another agent's folder")))
    }
}

fn unfit(name: &str, dir: &Path, problem: &str) -> Error {
    Error::Setting(format!(
        "{name} cannot have {dir:?}, which {problem}; choose a folder for it alone"
    ))
}

/// Saves an override, and returns the agent as it is then.
pub fn set_dir(context: &Context, name: &str, dir: &Path) -> Result<AgentProfile, Error> {
    let mut config = Config::load(context)?;
    let dir = context.absolute(dir).map_err(step("use that folder"))?;
    // Where `..` leads from a folder that is absent depends on what is put there later.
    let is_certain = (dir.ancestors()).all(|step| !step.ends_with("..") || step.exists());
    // Saved with its links resolved, so that changing one later does not move the boundary.
    let dir = if is_certain { resolve(&dir) } else { dir };
    let text = dir.to_str().filter(|_| is_certain).ok_or_else(|| {
        Error::Setting(format!(
            "{dir:?} must be UTF-8 and have no `..`; give another"
        ))
    })?;
    config.agent_dirs.insert(name.to_owned(), dir.clone());
    let mut profiles = AgentProfiles::load(context, &config.agent_dirs)?;
    profiles.check_override(name, &config)?;
    File::user(context).set_agent_dir(name, Some(text))?;
    profiles.entries.retain(|entry| entry.agent.name == name);
    Ok(profiles.entries.remove(0))
}

/// Removes an override, and returns whether there was one. The folder stays.
pub fn clear_dir(context: &Context, name: &str) -> Result<bool, Error> {
    let cleared = File::user(context).set_agent_dir(name, None)?;
    if !cleared {
        AgentProfiles::load(context, &Overrides::new())?.find(name)?;
    }
    Ok(cleared)
}
