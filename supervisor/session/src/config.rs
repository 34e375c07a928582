//! The user's `config.toml`.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Deserializer, de};

use crate::{Error, Folders, parse_time};

const FORMAT: u32 = 1;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    version: Option<u32>,
    pub projects_root: Option<PathBuf>,
    #[serde(deserialize_with = "time")]
    pub probe_timeout: Option<Duration>,
    pub sandbox: Sandbox,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub write: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub env: Vec<String>,
}

impl Config {
    /// A missing file is the default configuration. A broken one is an error, never a default.
    pub fn load(folders: &Folders) -> Result<Config, Error> {
        let path = folders.config_file();
        let broken = |problem: String| Error::Config {
            path: path.clone(),
            problem,
        };
        let text = match fs::read_to_string(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Config::default()),
            read => read.map_err(|cause| broken(cause.to_string()))?,
        };
        let mut config: Config =
            toml::from_str(&text).map_err(|error| broken(error.to_string()))?;
        if config.version.is_some_and(|version| version > FORMAT) {
            return Err(broken(
                "it was written for a newer zapbox; upgrade zapbox".into(),
            ));
        }
        for path in config
            .projects_root
            .iter_mut()
            .chain(&mut config.sandbox.write)
            .chain(&mut config.sandbox.read)
        {
            *path = absolute(folders, path).map_err(broken)?;
        }
        Ok(config)
    }
}

/// A relative path would mean something else in each folder that zapbox is started from.
fn absolute(folders: &Folders, path: &Path) -> Result<PathBuf, String> {
    Some(folders.expand(path))
        .filter(|path| path.is_absolute())
        .ok_or_else(|| format!("{path:?} must start with / or ~/"))
}

fn time<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Duration>, D::Error> {
    let text = match toml::Value::deserialize(value)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    parse_time(&text).map(Some).map_err(de::Error::custom)
}
