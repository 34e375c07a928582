//! The folder in which an agent keeps its settings and its login, and moving it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::catalog::Catalog;
use crate::places::{Places, Template};

/// The folder that the owner has chosen for an agent, by the agent's name.
pub type Overrides = BTreeMap<String, PathBuf>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Override,
    Variable,
    Default,
}

#[derive(Clone, Debug)]
pub struct AgentDir {
    pub path: PathBuf,
    pub source: Source,
    /// The variable by which the agent finds it.
    pub variable: Option<String>,
    /// Whether that variable is the agent's alone, which an override needs.
    pub is_movable: bool,
    /// The variable and its value, if there is an override.
    pub assignment: Option<(OsString, OsString)>,
}

/// Where the agent's folder is. `None` if its profile names none.
pub fn agent_dir(
    home: &Path,
    config: &Path,
    agent: &str,
    overrides: &Overrides,
    env: &[(OsString, OsString)],
) -> Result<Option<AgentDir>, Error> {
    let catalog = Catalog::load(config, "".as_ref(), Some(agent))?;
    let Some(template) = catalog.dirs.get(agent) else {
        return Ok(None);
    };
    let assignment = overrides.get(agent).and_then(|dir| assign(template, dir));
    let env = [assignment.as_slice(), env].concat();
    let places = Places::new(home, &env, &catalog.session.places);
    let variable = template.variable().map(|(name, _)| name);
    let source = match variable.and_then(|name| places.variable(name)) {
        _ if assignment.is_some() => Source::Override,
        Some(_) => Source::Variable,
        None => Source::Default,
    };
    Ok(places.current(template).map(|path| AgentDir {
        path,
        source,
        variable: variable.map(str::to_owned),
        is_movable: own_variable(template).is_some(),
        assignment,
    }))
}

/// The variables that put the overrides into effect.
pub(crate) fn assignments(catalog: &Catalog, overrides: &Overrides) -> Vec<(OsString, OsString)> {
    let assigned = |(agent, dir): (_, &PathBuf)| assign(catalog.dirs.get(agent)?, dir);
    overrides.iter().filter_map(assigned).collect()
}

/// Gemini CLI's variable names the folder above its own, so either may be given.
fn assign(template: &Template, dir: &Path) -> Option<(OsString, OsString)> {
    let (variable, below) = own_variable(template)?;
    let above = dir.ancestors().find(|above| above.join(below) == dir);
    Some((variable.into(), above.unwrap_or(dir).into()))
}

/// An XDG variable would move every other program's files too.
pub(crate) fn own_variable(template: &Template) -> Option<(&str, &str)> {
    (template.variable()).filter(|(name, _)| !name.starts_with("XDG_"))
}
