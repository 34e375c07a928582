//! Where other tools keep their rules, and whose each file is.

use std::path::{Path, PathBuf};

use zapbox_base::Context;
use zapbox_base::paths::{entries, resolve};

use crate::file::read_bounded;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    User,
    /// Its rules go to the project's file, where allows wait for trust.
    Project,
    /// Named by the user, and in some other repository.
    OtherProject,
}

pub struct Source {
    pub path: PathBuf,
    pub owner: Owner,
}

impl Source {
    pub fn bytes(&self, project: Option<&Path>) -> Result<Vec<u8>, String> {
        let real = resolve(&self.path);
        let inside = project.is_some_and(|project| {
            real.starts_with(project) && real.iter().all(|name| name != "..")
        });
        if self.owner == Owner::Project && !inside {
            return Err("it is a link that leads out of the project".into());
        }
        read_bounded(&real, false).map_err(|cause| cause.to_string())
    }
}

/// `named`, or else each of the usual files that exists.
pub fn find(context: &Context, project: Option<&Path>, named: &[PathBuf]) -> Vec<Source> {
    let users = users_files(context);
    let owner = |path: &Path| {
        let real = resolve(path);
        let in_project = |top| path.ancestors().any(|part| resolve(part).starts_with(top));
        let holds_no_home = |up: &&Path| !context.folders.home.starts_with(up);
        let mut folders_above = real.ancestors().take_while(holds_no_home);
        if project.is_some_and(in_project) && !users.iter().any(|own| own == path) {
            Owner::Project
        } else if users.iter().any(|own| resolve(own) == real) {
            Owner::User
        } else if folders_above.any(|folder| folder.join(".git").exists()) {
            Owner::OtherProject
        } else {
            Owner::User
        }
    };
    let mut paths = Vec::from_iter(named.iter().map(|path| without_parent_steps(path, context)));
    if named.is_empty() {
        paths = [users.clone(), project.map_or(Vec::new(), projects_files)].concat();
        paths.retain(|path| path.exists());
    }
    let source = |path: PathBuf| Source {
        owner: owner(&path),
        path,
    };
    paths.into_iter().map(source).collect()
}

/// Absolute and without `..`, so that `../other` does not count as leading through the project.
fn without_parent_steps(path: &Path, context: &Context) -> PathBuf {
    let path = context.absolute(path).unwrap_or_else(|_| path.to_owned());
    let climb = path.ancestors().find(|part| part.ends_with(".."));
    match climb.and_then(|climb| Some((climb, path.strip_prefix(climb).ok()?))) {
        Some((climb, rest)) => resolve(climb).join(rest),
        None => path,
    }
}

fn users_files(context: &Context) -> Vec<PathBuf> {
    let home = &context.folders.home;
    let folder = |variable, default| {
        (context.env.absolute_path(variable)).unwrap_or_else(|| home.join(default))
    };
    let opencode = folder("XDG_CONFIG_HOME", ".config").join("opencode");
    let mut files = vec![
        folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"),
        opencode.join("opencode.json"),
        opencode.join("opencode.jsonc"),
        home.join(".agent-permissions.jsonc"),
        home.join(".agent-zap/config.json"),
    ];
    files.extend(rules_files(&folder("CODEX_HOME", ".codex")));
    files
}

fn projects_files(project: &Path) -> Vec<PathBuf> {
    let names = [
        ".claude/settings.json",
        ".claude/settings.local.json",
        "opencode.json",
        "opencode.jsonc",
        ".agent-permissions.jsonc",
    ];
    let mut files = Vec::from(names.map(|name| project.join(name)));
    files.extend(rules_files(&project.join(".codex")));
    files
}

fn rules_files(codex: &Path) -> Vec<PathBuf> {
    let folder = codex.join("rules");
    let mut files = Vec::from_iter(entries(&folder).iter().map(|name| folder.join(name)));
    files.retain(|file| file.extension().is_some_and(|end| end == "rules"));
    files.sort();
    files
}
