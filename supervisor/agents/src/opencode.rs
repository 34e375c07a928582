//! opencode: plugins for one run, and time to wait for the owner.

use std::ffi::OsString;
use std::fs;

use serde_json::{Value, json};

use crate::hook::path_text;
use crate::install::opencode::turn_plugin;
use crate::{Error, Setting, endpoints, timeout};

/// Settings that opencode lays over those in its files.
pub const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

pub fn variables(setting: &Setting) -> Result<Vec<(OsString, OsString)>, Error> {
    let mut variables = vec![timeout::OPENCODE.lengthened(setting)];
    if !setting.sandboxed {
        return Ok(variables);
    }
    match config_with_plugin(setting, &turn_plugin(setting.zapbox)?) {
        Ok(config) => variables.push((CONFIG.into(), config.to_string().into())),
        // opencode names the mistake itself.
        Err(Error::OpencodeConfig) => {}
        Err(error) => return Err(error),
    }
    Ok(variables)
}

/// The user's value of [`CONFIG`], with one more plugin, which the session can read but not change.
pub fn config_with_plugin(setting: &Setting, plugin: &str) -> Result<Value, Error> {
    let given = setting.variable(CONFIG).filter(|text| !text.is_empty());
    let mut config = given.map_or(json!({}), |text| endpoints::parse(&text.to_string_lossy()));
    let plugins = config
        .as_object_mut()
        .and_then(|config| config.entry("plugin").or_insert(json!([])).as_array_mut())
        .ok_or(Error::OpencodeConfig)?;
    let path = setting.runtime.join("zapbox.mjs");
    plugins.push(path_text(&path)?.into());
    fs::write(&path, plugin).map_err(|cause| Error::Write { path, cause })?;
    Ok(config)
}
