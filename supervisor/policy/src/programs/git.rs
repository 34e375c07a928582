//! git: the subcommand behind global options, aliases and dashed names.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use zapbox_git::command_line::{GlobalOption, dashed, take_subcommand};

use crate::arguments::{Arguments, is_among, split, split_at, strip_prefix};
use crate::launcher;
use crate::{Command, Repository};

/// git ignores an alias that has one of these names. A name missing here costs only a lookup.
const BUILT_IN: &str = "add am annotate apply archive bisect blame branch bundle cat-file
    check-attr check-ignore check-ref-format checkout checkout-index cherry cherry-pick clean clone
    commit commit-graph commit-tree config count-objects credential describe diff diff-files
    diff-index diff-tree fast-export fast-import fetch fetch-pack for-each-ref format-patch fsck gc
    grep hash-object help index-pack init log ls-files ls-remote ls-tree maintenance merge
    merge-base merge-file merge-tree mktag mktree mv name-rev notes pack-objects pack-refs prune
    pull push range-diff read-tree rebase receive-pack reflog remote repack replace rerere reset
    restore rev-list rev-parse revert rm send-pack shortlog show show-ref sparse-checkout stash
    status switch symbolic-ref tag unpack-objects update-index update-ref upload-pack var
    verify-commit verify-tag version worktree write-tree";

/// Settings with these in their name can send a push somewhere else. A quote marks a name's start.
const ROUTING: [&str; 7] = [
    "url",
    ".vcs",
    ".receivepack",
    "'remotes.",
    "'include.",
    "'includeif.",
    "worktree",
];
/// Those with these can pick the remote of a push that names none.
const PICKING: [&str; 2] = ["remote", "branch."];

/// A git command, read as far as its subcommand.
pub(crate) struct Git<'a> {
    command: &'a Command,
    pub repository: Repository,
    /// The subcommand, with aliases replaced, and its arguments.
    pub words: VecDeque<OsString>,
    /// The options before the subcommand, with their values.
    pub globals: Vec<OsString>,
    /// The global options that decide which configuration git reads.
    setup: Vec<OsString>,
    /// Settings from the command line, by their names in lower case.
    settings: HashMap<String, String>,
    /// A subcommand that may be an alias which nobody has looked up.
    unknown: Option<String>,
}

impl<'a> Git<'a> {
    /// `None` if the command is not git.
    pub fn read(command: &'a Command) -> Option<Git<'a>> {
        let (program, words) = launcher::unwrap(&command.argv);
        if program != "git" && dashed(program).is_none() {
            return None;
        }
        let mut git = Git {
            command,
            repository: Repository {
                folder: command.cwd.clone(),
                git_dir: command.variable("GIT_DIR").map(Into::into),
                common_dir: command.variable("GIT_COMMON_DIR").map(Into::into),
            },
            words: words.iter().cloned().collect(),
            globals: Vec::new(),
            setup: Vec::new(),
            settings: HashMap::new(),
            unknown: None,
        };
        match dashed(program) {
            Some(subcommand) => git.words.push_front(subcommand.to_owned()),
            None => git.find_subcommand(),
        }
        // Both are relative to where the last `-C` leads, wherever they stand.
        let found = &mut git.repository;
        for path in found.git_dir.iter_mut().chain(&mut found.common_dir) {
            *path = found.folder.join(&path);
        }
        Some(git)
    }

    fn find_subcommand(&mut self) {
        let mut expanded = HashSet::new();
        loop {
            self.take_global_options();
            let Some(name) = self.words.front().and_then(|word| word.to_str()) else {
                return;
            };
            // git gives up on an alias that leads back to itself.
            if is_among(name, BUILT_IN) || !expanded.insert(name.to_lowercase()) {
                return;
            }
            let Some(text) = self.alias(name) else {
                self.unknown = Some(name.to_owned());
                return;
            };
            // The gate sees the commands that a shell alias runs.
            let is_plain = !text.is_empty() && !text.starts_with('!');
            let Some(words) = split(text).filter(|_| is_plain) else {
                return;
            };
            self.words.pop_front();
            for word in words.into_iter().rev() {
                self.words.push_front(word);
            }
        }
    }

    fn alias(&self, name: &str) -> Option<&String> {
        let looked_up = || self.command.aliases.iter().find(|(known, _)| known == name);
        let inline = self.settings.get(&format!("alias.{}", name.to_lowercase()));
        inline.or_else(|| looked_up().map(|(_, text)| text))
    }

    fn take_global_options(&mut self) {
        let mut words = std::iter::from_fn(|| self.words.pop_front());
        let (options, subcommand) = take_subcommand(&mut words);
        if let Some(subcommand) = subcommand {
            self.words.push_front(subcommand);
        }
        for GlobalOption { name, value } in options {
            self.globals.push(name.clone());
            self.globals.extend(value.clone());
            if let Some(value) = value {
                self.apply(&name.to_string_lossy(), value);
            } else if name == "--bare" {
                let folder = self.repository.folder.clone();
                self.repository.git_dir.get_or_insert(folder);
                self.setup.push(name);
            }
        }
    }

    fn apply(&mut self, option: &str, value: OsString) {
        let (key, text) = split_at(&value, b'=');
        match option {
            "-C" => self.repository.folder.push(&value),
            "--git-dir" => self.repository.git_dir = Some(value.clone().into()),
            "--work-tree" => self.set("core.worktree".as_ref(), Some(&value)),
            "-c" => self.set(key, text),
            "--config-env" => self.set(key, text.and_then(|name| self.command.variable(name))),
            _ => return,
        }
        self.setup.extend([option.into(), value]);
    }

    fn set(&mut self, key: &OsStr, text: Option<&OsStr>) {
        let text = text.unwrap_or_default().to_string_lossy().into_owned();
        self.settings
            .insert(key.to_string_lossy().to_lowercase(), text);
    }

    pub fn alias_lookup(self) -> Option<(String, Vec<OsString>)> {
        let name = self.unknown?;
        let query = ["config", "--get", &format!("alias.{name}")].map(OsString::from);
        Some((name, self.setup.into_iter().chain(query).collect()))
    }

    /// A setting from the command line, by its name in lower case.
    pub(super) fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    pub(super) fn is_configured(&self) -> bool {
        !self.settings.is_empty() || self.globals.iter().any(|word| word == "--exec-path")
    }

    pub(super) fn runs_inline_shell_alias(&self) -> bool {
        let name = (self.words.front()).map(|word| word.to_string_lossy().to_lowercase());
        let name = name.filter(|name| !is_among(name, BUILT_IN));
        let text = name.and_then(|name| self.setting(&format!("alias.{name}")));
        text.is_some_and(|text| text.starts_with('!') || text.contains('\0'))
    }

    /// The work tree that git was told to use.
    pub(super) fn work_tree(&self) -> Option<PathBuf> {
        let given = self.setting("core.worktree").map(OsStr::new);
        let path = given.or_else(|| self.command.variable("GIT_WORK_TREE"))?;
        Some(self.repository.folder.join(path))
    }

    /// Whether the command line or the environment sets anything with one of `parts` in its name.
    pub(super) fn sets_any(&self, parts: &[&str]) -> bool {
        let inherited = self.command.env.iter().filter(|(name, _)| {
            name == "GIT_CONFIG_PARAMETERS" || strip_prefix(name, "GIT_CONFIG_KEY_").is_some()
        });
        let inherited = inherited.map(|(_, text)| text.to_string_lossy().to_lowercase());
        // `GIT_CONFIG_PARAMETERS` lists many names, each after a quote.
        let names = self.settings.keys().cloned().chain(inherited);
        let mut names = names.map(|name| format!("'{name}"));
        names.any(|name| parts.iter().any(|part| name.contains(part)))
    }

    /// Whether anything but the first operand and git's files has a say in where a push goes.
    pub(super) fn is_rerouted(&self, arguments: &Arguments) -> bool {
        self.sets_any(&ROUTING)
            || (arguments.operands.len() < 2 && self.sets_any(&PICKING))
            || self.command.variable("GIT_WORK_TREE").is_some()
            || arguments.has_any("repo receive-pack")
    }
}
