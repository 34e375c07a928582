//! What Seatbelt must be told beforehand, because it cannot ask as Linux's brokers do.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use zapbox_base::HostRule;
use zapbox_base::paths::{resolve, spellings};
use zapbox_guards::network::Mode;
use zapbox_policy::{PathRule, Policy};
use zapbox_profiles::{Fact, RunsLaterPaths};
use zapbox_sandbox::Boundary;
use zapbox_sandbox::seatbelt::{Guarded, Name, Reach};

use crate::plan::{Plan, dotenv};

/// What names a program in a git folder. Each is spelt out, since a branch may be called `config`.
const IN_GIT_FOLDER: [&str; 12] = [
    "hooks/**",
    "config",
    "config.worktree",
    "commondir",
    "worktrees/*",
    "worktrees/*/config.worktree",
    "worktrees/*/commondir",
    "modules/*",
    "modules/**/hooks/**",
    "modules/**/config",
    "modules/**/config.worktree",
    "modules/**/commondir",
];
const POLICY: &str = ".zapbox.toml";

/// The session's boundary on macOS.
pub fn boundary(plan: &Plan, policy: &Policy) -> Boundary {
    let scratch = plan.scratch_folders();
    let (mode, allowed) = plan.network.settings();
    // A local model is dialled directly, since loopback skips the proxy.
    let agents = plan.agents_hosts(true);
    let allowed = allowed.iter().chain(&agents).filter(|_| mode != Mode::Off);
    let mut read_only = runs_later(plan, &scratch);
    for rule in policy.path_rules() {
        read_only.extend(path_rule(plan, policy, &rule));
    }
    let [values, samples] = zapbox_guards::value_patterns()
        .map(|names| Vec::from_iter(names.iter().map(|it| glob(it))));
    let temp = plan.runtime.folder.parent().unwrap_or(Path::new("/"));
    let mut unreadable = vec![at_top(temp, vec![glob("zapbox-*/tmp/**")])];
    let mut spared = [&scratch[..], &plan.profile.state].concat();
    let named = plan.profile.reading.named.iter();
    spared.extend(named.filter(|it| it.is_file()).cloned());
    let roots = match &plan.projects_root[..] {
        [] => std::slice::from_ref(&plan.project),
        roots => roots,
    };
    let in_roots = |names: Vec<_>| {
        roots
            .iter()
            .map(move |it| at_any_depth(plan, it, names.clone()))
    };
    if plan.profile.answers.has(&Fact::Dotenv(true)) {
        spared.push(plan.project.clone());
    }
    spared.extend(dotenv::staged(&plan.project));
    unreadable.extend(in_roots(values));
    Boundary {
        read_only,
        unreadable,
        samples: in_roots(samples).collect(),
        spared,
        own_sockets: scratch,
        local_ports: allowed.filter_map(HostRule::on_loopback).collect(),
        ..plan.boundary(None)
    }
}

fn runs_later(plan: &Plan, scratch: &[PathBuf]) -> Vec<Guarded> {
    let profile = &plan.profile;
    let tables = || (profile.runs_later.guarded.iter()).filter(|table| !table.rewritten);
    let names: Vec<&str> = (tables().flat_map(|table| &table.names))
        .map(String::as_str)
        .chain([POLICY])
        .collect();

    let mut guarded = Vec::new();
    // Tools and agents clone repositories into their own folders, and the owner runs git in none.
    let is_owners = |root: &&PathBuf| !scratch.contains(root) && !profile.state.contains(root);
    // Seen from `projects_root`, a project called `coverage` would pass for build output.
    let is_output = |name: &OsStr| profile.build_output.contains(name);
    let mistakable = Some(&plan.project)
        .filter(|project| !profile.write.contains(project) && project.iter().any(is_output));
    for root in profile.write.iter().filter(is_owners).chain(mistakable) {
        let trees = names.iter().map(|name| tree(name.as_ref()));
        guarded.push(at_any_depth(plan, root, trees.collect()));
        let git = IN_GIT_FOLDER.map(|name| format!(".git/{name}"));
        let git = git.iter().map(String::as_str).chain([".git"]);
        guarded.push(at_any_depth(plan, root, git.map(glob).collect()));
        // The git folder of a worktree or a submodule is a root of its own.
        if root.join("HEAD").is_file() && root.join("objects").is_dir() {
            guarded.push(at_top(root, IN_GIT_FOLDER.map(glob).into()));
        }
    }

    let in_project = names.iter().copied().chain([".git/hooks", ".git/config"]);
    let linked = in_project
        .map(|name| plan.project.join(name))
        .filter(|path| resolve(path) != *path);
    let places: BTreeSet<PathBuf> = (tables().flat_map(|table| table.places.clone()))
        .chain(linked)
        .chain(named_by_git(plan, &profile.runs_later))
        .flat_map(|place| spellings(&place))
        .collect();
    let mut by_root = BTreeMap::<_, Vec<_>>::new();
    for (root, below) in places.iter().filter_map(|place| split(plan, place)) {
        by_root.entry(root).or_default().push(tree(below));
    }
    guarded.extend(by_root.into_iter().map(|(root, trees)| at_top(root, trees)));
    guarded
}

/// The configuration files that the project's git reads, and the hooks' folders that they name.
fn named_by_git(plan: &Plan, runs_later: &RunsLaterPaths) -> Vec<PathBuf> {
    let git_folders = (plan.profile.write.iter())
        .filter(|root| root.join("HEAD").is_file())
        .cloned()
        .chain([plan.project.join(".git")]);
    let mut configs = runs_later.git_configs.clone();
    configs.extend(git_folders.map(|folder| folder.join("config")));
    let (mut files, hooks) =
        zapbox_git::config::files_and_hooks(configs, &plan.context.folders.home);
    files.extend(hooks.iter().map(|folder| plan.project.join(folder)));
    files
}

fn path_rule(plan: &Plan, policy: &Policy, rule: &PathRule) -> Vec<Guarded> {
    let names: Vec<Name> = rule.names.iter().map(|text| name(text)).collect();
    let Some(start) = &rule.start else {
        let places = policy.places();
        let roots = [&places.project].into_iter().chain(&places.projects_root);
        return (roots.map(|root| at_any_depth(plan, root, vec![names.clone()]))).collect();
    };
    // Seatbelt sees `/private/tmp` where the rule says `/tmp`.
    let is_exact = |name: &&Name| matches!(name, Name::Exact(_));
    let fixed = names.iter().take_while(is_exact).count();
    let folder = start.join(PathBuf::from_iter(&rule.names[..fixed]));
    let guard = |folder: &PathBuf| {
        let (root, below) = split(plan, folder)?;
        let pattern = [&exact(below), &names[fixed..]].concat();
        Some(at_top(root, vec![pattern]))
    };
    spellings(&folder).iter().filter_map(guard).collect()
}

/// A folder to guard `place` from, and the way from there. `None` if none of it is writable anyway.
fn split<'a>(plan: &'a Plan, place: &'a Path) -> Option<(&'a Path, &'a Path)> {
    let roots = || plan.profile.write.iter();
    let inside = roots().find_map(|root| Some((root.as_path(), place.strip_prefix(root).ok()?)));
    let holds_root = roots().any(|root| root.starts_with(place));
    inside.or(holds_root.then_some((place, Path::new(""))))
}

fn at_top(root: &Path, patterns: Vec<Vec<Name>>) -> Guarded {
    Guarded {
        root: root.to_owned(),
        reach: Reach::Top,
        patterns,
    }
}

/// Not in build output, where packages bring all sorts, nor in `.git`, where a branch is a file.
fn at_any_depth(plan: &Plan, root: &Path, patterns: Vec<Vec<Name>>) -> Guarded {
    let except = [plan.profile.build_output.as_slice(), &[".git".to_owned()]].concat();
    Guarded {
        reach: Reach::AnyDepth { except },
        ..at_top(root, patterns)
    }
}

fn name(text: &str) -> Name {
    match text {
        "**" => Name::Any,
        _ if text.contains(['*', '?']) => Name::Wild(text.to_owned()),
        _ => Name::Exact(text.to_owned()),
    }
}

fn glob(text: &str) -> Vec<Name> {
    text.split('/').map(name).collect()
}

/// The file systems of macOS hold only UTF-8 names.
fn exact(path: &Path) -> Vec<Name> {
    (path.iter())
        .map(|name| Name::Exact(name.to_string_lossy().into_owned()))
        .collect()
}

/// `path` and all below it.
fn tree(path: &Path) -> Vec<Name> {
    [exact(path), vec![Name::Any]].concat()
}
