//! What git's settings make of a push: whether it is forced, and where it goes in the one case that
//! can be scratch, to a folder on this machine.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use zapbox_base::{paths, without_url_logins};

use crate::command_line::Repository;
use crate::config::{self, Config, Setting};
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
    /// Git pushes to each of these in turn.
    pub urls: Vec<String>,
}

/// The branch that is checked out, and the remote that a push from it names or defaults to, as
/// the repository's own files have them.
pub fn route(repository: &Repository, remote: Option<&OsStr>) -> Option<Route> {
    let found = GitFolder::find(repository)??;
    let head = String::from_utf8(paths::read(&found.own.join("HEAD"), 4096)?).ok()?;
    let branch = head.trim().strip_prefix("ref: refs/heads/");
    let config = Config::read(&repository_files(&found)).unwrap_or_default();
    let setting = |key: String| config.values(&key).last().map(str::to_owned);
    let remote = remote
        .map(|remote| remote.to_string_lossy().into_owned())
        .or_else(|| setting(format!("branch.{}.pushremote", branch?)))
        .or_else(|| setting("remote.pushdefault".into()))
        .or_else(|| setting(format!("branch.{}.remote", branch?)))
        .unwrap_or_else(|| "origin".into());
    let listed = |setting: &str| {
        let key = format!("remote.{remote}.{setting}");
        let urls = Vec::from_iter(config.values(&key).map(without_url_logins));
        // An empty value clears those before it.
        let urls = urls.rsplit(String::is_empty).next()?;
        (!urls.is_empty()).then(|| urls.to_vec())
    };
    Some(Route {
        head: branch.map_or("a detached HEAD".into(), |name| format!("branch {name}")),
        // A URL in the configuration can hold a token, and these words go to a chat.
        remote: without_url_logins(&remote),
        urls: (listed("pushurl").or_else(|| listed("url"))).unwrap_or_default(),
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
    // The repository's own includes could hide anything, and its older remote files hold refspecs too.
    let local = Config::read(&repository_files(&source))?;
    if local.settings().any(|(key, _)| key.starts_with("include"))
        || !paths::entries(&source.common.join("remotes")).is_empty()
    {
        return None;
    }
    let forces = |it: &Setting| {
        let value = it.value.as_deref().unwrap_or("true");
        let destroys = match (&*it.section, &*it.key) {
            ("remote", "mirror") => !matches!(value, "false" | "no" | "off" | "0"),
            ("remote", "push") => matches!(value.as_bytes(), [b'+', ..] | [b':', _, ..]),
            _ => false,
        };
        destroys && remote.is_none_or(|remote| it.subsection.as_deref() == remote.to_str())
    };
    Some(all_settings(&source, env)?.iter().any(forces))
}

/// The settings of every file that git might read, and of all that those include on any condition.
pub(crate) fn all_settings(
    source: &GitFolder,
    env: &[(OsString, OsString)],
) -> Option<Vec<Setting>> {
    let home = env.iter().find(|(name, _)| name == "HOME");
    let home = home.map_or(Path::new("/"), |(_, home)| home.as_ref());
    let mut settings = Vec::new();
    for first in config_files(source, env)? {
        let (files, _hooks) = config::files_and_hooks(vec![first], home);
        if files.len() == config::MOST_FILES {
            return None;
        }
        for file in (files.iter()).filter(|it| it.exists() && *it != Path::new("/dev/null")) {
            settings.extend(config::parse(&paths::settings(file)?).ok()?);
        }
    }
    Some(settings)
}

fn repository_files(source: &GitFolder) -> Vec<PathBuf> {
    let worktrees = source.own.join("config.worktree");
    vec![source.common.join("config"), worktrees]
}

/// Every file that git might read settings from, in git's order.
fn config_files(source: &GitFolder, env: &[(OsString, OsString)]) -> Option<Vec<PathBuf>> {
    let variable = |name: &str| {
        let (_, value) = env.iter().find(|(key, _)| key == name)?;
        (!value.is_empty()).then(|| PathBuf::from(value))
    };
    let mut files = Vec::new();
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
    files.extend(repository_files(source));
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
