//! Where other tools keep their rules, and whose each file is.

use std::fs;
use std::path::{Path, PathBuf};

use zapbox_base::Context;
use zapbox_base::paths::resolve;

use crate::file::read_bounded;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    User,
    /// Its rules go to the project's file, where allows wait for trust.
    Project,
    /// Named by the user, and in some other repository.
    OtherProject,
}

pub struct Source<'a> {
    pub path: PathBuf,
    pub owner: Owner,
    project: Option<&'a Path>,
}

impl Source<'_> {
    pub fn bytes(&self) -> Result<Vec<u8>, String> {
        let real = resolve(&self.path);
        let inside = self.project.is_some_and(|project| {
            real.starts_with(project) && real.iter().all(|name| name != "..")
        });
        if self.owner == Owner::Project && !inside {
            return Err("it is a link that leads out of the project".into());
        }
        read_bounded(&real, false).map_err(|cause| cause.to_string())
    }
}

/// `named`, or else each of the usual files that exists.
pub fn find<'a>(
    context: &Context,
    project: Option<&'a Path>,
    named: &[PathBuf],
) -> Vec<Source<'a>> {
    let users = users_files(context);
    let owner = |path: &Path| {
        let real = resolve(path);
        let in_project = |project| {
            path.ancestors()
                .any(|part| resolve(part).starts_with(project))
        };
        let mut folders_above = real
            .ancestors()
            .take_while(|up| !context.folders.home.starts_with(up));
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
    let paths: Vec<PathBuf> = if named.is_empty() {
        let usual = users
            .iter()
            .cloned()
            .chain(project.into_iter().flat_map(projects_files));
        usual.filter(|path| path.exists()).collect()
    } else {
        named
            .iter()
            .map(|path| without_parent_steps(path, context))
            .collect()
    };
    let source = |path: PathBuf| Source {
        owner: owner(&path),
        path,
        project,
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
        context
            .env
            .absolute_path(variable)
            .unwrap_or_else(|| home.join(default))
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
    let entries = fs::read_dir(codex.join("rules"))
        .into_iter()
        .flatten()
        .flatten();
    let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|end| end == "rules"));
    files.sort();
    files
}
