//! What git's settings make of a push: whether it is forced, and where it goes in the one case that
//! can be scratch, to a folder on this machine.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use zapbox_base::{paths, without_url_logins};

use crate::command_line::Repository;
use crate::config::Config;
use crate::folder::{GitFolder, resolve, work_tree_around};

/// Where the usual builds of git keep the machine's configuration.
const SYSTEM_FILES: [&str; 3] = [
    "/etc/gitconfig",
    "/usr/local/etc/gitconfig",
    "/opt/homebrew/etc/gitconfig",
];

/// A repository with more remotes than this is no test's.
const MOST_REMOTES: usize = 16;

pub struct Route {
    /// What is checked out, in words.
    pub head: String,
    pub remote: String,
    pub url: Option<String>,
}

/// The branch that is checked out, and the remote that a push from it names or defaults to, as
/// the repository's own files have them.
pub fn route(repository: &Repository, remote: Option<&OsStr>) -> Option<Route> {
    let found = GitFolder::find(repository)??;
    let head = String::from_utf8(paths::read(&found.own.join("HEAD"), 4096)?).ok()?;
    let branch = head.trim().strip_prefix("ref: refs/heads/");
    let config = Config::read(&[found.common.join("config")]).unwrap_or_default();
    let setting = |key: String| config.values(&key).last().map(str::to_owned);
    let remote = remote
        .map(|remote| remote.to_string_lossy().into_owned())
        .or_else(|| setting(format!("branch.{}.pushremote", branch?)))
        .or_else(|| setting("remote.pushdefault".into()))
        .or_else(|| setting(format!("branch.{}.remote", branch?)))
        .unwrap_or_else(|| "origin".into());
    let url = setting(format!("remote.{remote}.pushurl"))
        .or_else(|| setting(format!("remote.{remote}.url")));
    Some(Route {
        head: branch.map_or("a detached HEAD".into(), |name| format!("branch {name}")),
        // A URL in the configuration can hold a token, and these words go to a chat.
        remote: without_url_logins(&remote),
        url: url.as_deref().map(without_url_logins),
    })
}

/// The git folders at both ends of a push. Where git would pick one of several, all of them.
pub fn changed_by_push(
    repository: &Repository,
    remote: Option<&OsStr>,
    env: &[(OsString, OsString)],
) -> Option<Vec<PathBuf>> {
    let source = GitFolder::find(repository)??;
    let config = Config::read(&config_files(&source, env)?)?;
    if config.settings().any(|(key, _)| hides_the_route(key)) {
        return None;
    }
    let remotes = match remote {
        Some(remote) => BTreeSet::from([remote.to_str()?]),
        None => default_remotes(&config),
    };
    if remotes.len() > MOST_REMOTES {
        return None;
    }
    let folder = resolve(&repository.folder)?;
    // A relative path starts at the top of the work tree, or in a bare repository where git stands.
    let starts = BTreeSet::from([&folder, work_tree_around(&folder).unwrap_or(&folder)]);
    let mut trees = Vec::new();
    for remote in remotes {
        for url in urls(remote, &config, &source)? {
            let others = config
                .settings()
                .filter_map(|(key, start)| rewritten(&url, key, start));
            for (count, url) in others.chain([url.clone()]).enumerate() {
                let path = local_path(&url).filter(|_| count < MOST_REMOTES)?;
                trees.extend(destinations(path, &starts)?);
            }
        }
    }
    trees.extend(source.trees());
    Some(trees)
}

/// Whether a setting turns a plain push into one that can destroy: `mirror`, or a `push` refspec
/// that forces or deletes.
pub fn is_set_to_force(
    repository: &Repository,
    remote: Option<&OsStr>,
    env: &[(OsString, OsString)],
) -> Option<bool> {
    let Some(source) = GitFolder::find(repository)? else {
        return Some(false);
    };
    // The owner's own files often include others. In the repository's, it could hide anything.
    let local = Config::read(&repository_files(&source))?;
    if local.settings().any(|(key, _)| key.starts_with("include")) {
        return None;
    }
    let forces = |(key, value): (&str, &str)| {
        let (name, setting) = key.strip_prefix("remote.")?.rsplit_once('.')?;
        let destroys = match setting {
            "mirror" => value != "false",
            "push" => matches!(value.as_bytes(), [b'+', ..] | [b':', _, ..]),
            _ => false,
        };
        Some(destroys && remote.is_none_or(|remote| remote == name))
    };
    let config = Config::read(&config_files(&source, env)?).unwrap_or(local);
    Some(config.settings().any(|it| forces(it) == Some(true)))
}

fn repository_files(source: &GitFolder) -> Vec<PathBuf> {
    let worktrees = source.own.join("config.worktree");
    vec![source.common.join("config"), worktrees]
}

/// Every file that git might read settings from.
fn config_files(source: &GitFolder, env: &[(OsString, OsString)]) -> Option<Vec<PathBuf>> {
    let variable = |name: &str| {
        let (_, value) = env.iter().find(|(key, _)| key == name)?;
        (!value.is_empty()).then(|| PathBuf::from(value))
    };
    let mut files = repository_files(source);
    match variable("GIT_CONFIG_SYSTEM") {
        Some(file) => files.push(file),
        None => files.extend(SYSTEM_FILES.map(PathBuf::from)),
    }
    match variable("GIT_CONFIG_GLOBAL") {
        Some(file) => files.push(file),
        None => {
            let xdg =
                variable("XDG_CONFIG_HOME").or_else(|| Some(variable("HOME")?.join(".config")));
            files.extend(xdg.map(|folder| folder.join("git/config")));
            files.extend(variable("HOME").map(|home| home.join(".gitconfig")));
        }
    }
    let resolved = |file: &PathBuf| resolve(file).filter(|_| file.is_absolute());
    files.iter().map(resolved).collect()
}

fn hides_the_route(key: &str) -> bool {
    let is_helper =
        key.starts_with("remote.") && (key.ends_with(".vcs") || key.ends_with(".receivepack"));
    let is_group = key.starts_with("remotes.");
    is_helper || is_group || key.starts_with("include") || key == "core.worktree"
}

/// The remotes that a plain `git push` could choose, on any branch.
fn default_remotes(config: &Config) -> BTreeSet<&str> {
    let named = config.settings().filter_map(|(key, value)| {
        let (section, setting) = key.rsplit_once('.')?;
        match setting {
            "remote" | "pushremote" if section.starts_with("branch.") => Some(value),
            "pushdefault" => Some(value),
            _ => section.strip_prefix("remote."),
        }
    });
    named.chain(["origin"]).collect()
}

/// A word that names no remote is itself the URL.
fn urls(remote: &str, config: &Config, source: &GitFolder) -> Option<Vec<String>> {
    let keys = ["url", "pushurl"].map(|setting| format!("remote.{remote}.{setting}"));
    let settings = (config.settings()).filter(|(key, _)| keys.iter().any(|it| it == key));
    let mut urls = Vec::from_iter(settings.map(|(_, url)| url.to_owned()));
    if urls.is_empty() {
        urls.push(remote.to_owned());
        // Remotes were once kept in files, which git still reads.
        let text = |folder| match remote.contains('/') {
            true => Some(String::new()),
            false => {
                String::from_utf8(paths::read(&source.common.join(folder).join(remote), 4096)?).ok()
            }
        };
        let (remotes, branches) = (text("remotes")?, text("branches")?);
        let listed = remotes.lines().filter_map(|it| it.strip_prefix("URL:"));
        let first = branches.split(['#', '\n']).next();
        let found = listed
            .chain(first)
            .map(|it| it.trim_matches(' ').to_owned());
        urls.extend(found.filter(|it| !it.is_empty()));
    }
    (urls.len() <= MOST_REMOTES).then_some(urls)
}

/// What a setting makes of a URL, if it is an `insteadOf` or a `pushInsteadOf` that matches.
pub fn rewritten(url: &str, key: &str, start: &str) -> Option<String> {
    let (base, setting) = key.strip_prefix("url.")?.rsplit_once('.')?;
    let rest = url.strip_prefix(start)?;
    (setting.ends_with("insteadof")).then(|| format!("{base}{rest}"))
}

fn local_path(url: &str) -> Option<&str> {
    let path = url.strip_prefix("file://").filter(|it| it.starts_with('/'));
    let path = path.unwrap_or(url);
    // A colon names a host; git expands `%` and `~`.
    let is_plain = !path.is_empty() && !path.contains([':', '%']) && !path.starts_with('~');
    (is_plain && !path.contains(char::is_control)).then_some(path)
}

/// The repositories that git tries for a path. With none, the push fails.
fn destinations(path: &str, starts: &BTreeSet<&Path>) -> Option<Vec<PathBuf>> {
    let mut trees = Vec::new();
    for start in starts {
        for suffix in ["/.git", "", ".git/.git", ".git"] {
            let candidate = start.join(format!("{}{suffix}", path.trim_end_matches('/')));
            let real = resolve(&candidate)?;
            if real.is_file() || !paths::is_absent(&real.join("HEAD")) {
                trees.extend(GitFolder::open(&candidate, None)?.trees());
            }
        }
    }
    Some(trees)
}
