//! git: the subcommand behind global options, aliases and dashed names.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::{OsStr, OsString};

use super::{Reading, git_alias, launcher};
use crate::arguments::{Arguments, Syntax, split_at, strip_prefix};
use crate::touch::{Access, Touch};
use crate::{Command, Repository, Subject, World};

/// The global options that take the next word, unless `=` attaches their value.
const VALUED: [&str; 9] = [
    "-C",
    "-c",
    "--git-dir",
    "--work-tree",
    "--namespace",
    "--config-env",
    "--super-prefix",
    "--attr-source",
    "--shallow-file",
];

const COMMIT: Syntax = Syntax::gnu(
    "m|message= F|file= C|reuse-message= c|reedit-message= t|template= U|unified= author= date=
     cleanup= fixup= squash= trailer= pathspec-from-file= inter-hunk-context= S|gpg-sign?
     u|untracked-files? dry-run no-dry-run",
);

const PUSH: Syntax = Syntax::gnu(
    "o|push-option= repo= exec|receive-pack= recurse-submodules= remote= n|dry-run no-dry-run",
);

/// Settings with these in their name can send a push somewhere else.
const ROUTING: [&str; 5] = ["remote", "url.", "include", "branch.", "worktree"];

/// A git command, read as far as its subcommand.
pub(crate) struct Git<'a> {
    command: &'a Command,
    pub repository: Repository,
    /// The subcommand, with aliases replaced, and its arguments.
    pub words: VecDeque<OsString>,
    /// The global options that decide which configuration git reads.
    setup: Vec<OsString>,
    /// Settings from the command line, by their names in lower case.
    settings: HashMap<String, String>,
    /// A subcommand that may be an alias which nobody has looked up.
    unknown: Option<String>,
}

/// The subcommand in a name such as `git-push`.
pub(super) fn dashed(program: &OsStr) -> Option<&OsStr> {
    strip_prefix(program, "git-")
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
            setup: Vec::new(),
            settings: HashMap::new(),
            unknown: None,
        };
        match dashed(program) {
            Some(subcommand) => git.words.push_front(subcommand.to_owned()),
            None => git.find_subcommand(),
        }
        // Both are relative to where the last `-C` leads, wherever they stand.
        let Repository {
            folder,
            git_dir,
            common_dir,
        } = &mut git.repository;
        for path in git_dir.iter_mut().chain(common_dir) {
            *path = folder.join(&path);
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
            if git_alias::is_built_in(name) || !expanded.insert(name.to_lowercase()) {
                return;
            }
            let Some(text) = self.alias(name) else {
                self.unknown = Some(name.to_owned());
                return;
            };
            let Some(words) = git_alias::words(text) else {
                return;
            };
            self.words.pop_front();
            words
                .into_iter()
                .rev()
                .for_each(|word| self.words.push_front(word));
        }
    }

    fn alias(&self, name: &str) -> Option<&String> {
        let looked_up = || self.command.aliases.iter().find(|(known, _)| known == name);
        let inline = self.settings.get(&format!("alias.{}", name.to_lowercase()));
        inline.or_else(|| looked_up().map(|(_, text)| text))
    }

    fn take_global_options(&mut self) {
        while let Some(word) = self
            .words
            .pop_front_if(|word| strip_prefix(word, "-").is_some())
        {
            let (name, attached) = split_at(&word, b'=');
            match name.to_str().unwrap_or_default() {
                // git turns these into subcommands, so `git --help push` pushes nothing.
                "--help" | "-h" => self.words.push_front("help".into()),
                "--version" | "-v" => self.words.push_front("version".into()),
                "--bare" => {
                    self.repository
                        .git_dir
                        .get_or_insert(self.repository.folder.clone());
                    self.setup.push(word);
                }
                name if VALUED.contains(&name) => {
                    let value = attached
                        .map(OsStr::to_owned)
                        .or_else(|| self.words.pop_front());
                    self.apply(name, value.unwrap_or_default());
                }
                _ => {}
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

    /// `None` when git only prints help, or carries on a push that has been judged already.
    pub(super) fn into_reading(mut self, world: &dyn World) -> Option<Reading> {
        let subcommand = self.words.pop_front()?;
        if self
            .words
            .front()
            .is_some_and(|word| word == "--help" || word == "-h")
        {
            return None;
        }
        let syntax = match subcommand.to_str() {
            Some("commit") => COMMIT,
            Some("push" | "send-pack") => PUSH,
            _ => Syntax::UNKNOWN,
        };
        let mut arguments = syntax.parse(self.words.make_contiguous());
        if arguments.has("no-dry-run") {
            arguments.cancel("dry-run");
        }
        if is_transport(&subcommand, &arguments) && world.callers().into_iter().any(is_push) {
            return None;
        }
        let Repository {
            folder, git_dir, ..
        } = &self.repository;
        let touches = git_dir
            .iter()
            .chain([folder])
            .map(|path| Touch::new(Access::Enter, path));
        let touches = touches.collect();
        let subject = match subcommand.to_str() {
            Some("commit") => Some(Subject::Commit(self.repository)),
            Some("push") if !self.is_rerouted(&arguments) => Some(Subject::Push(
                self.repository,
                arguments.operands.first().cloned(),
            )),
            _ => None,
        };
        arguments.operands.insert(0, subcommand);
        Some(Reading {
            program: "git".into(),
            arguments,
            touches,
            subject,
        })
    }

    /// Whether anything but the first operand and git's files has a say in where a push goes.
    fn is_rerouted(&self, arguments: &Arguments) -> bool {
        let inherited = self.command.env.iter().filter(|(name, _)| {
            name == "GIT_CONFIG_PARAMETERS" || strip_prefix(name, "GIT_CONFIG_KEY_").is_some()
        });
        let inherited = inherited.map(|(_, text)| text.to_string_lossy().to_lowercase());
        let mut names = self.settings.keys().cloned().chain(inherited);
        names.any(|name| ROUTING.iter().any(|part| name.contains(part)))
            || self.command.variable("GIT_WORK_TREE").is_some()
            || arguments.has("repo")
            || arguments.has("receive-pack")
    }
}

/// Whether this is how `git push` hands its work on when the remote speaks HTTP.
fn is_transport(subcommand: &OsStr, arguments: &Arguments) -> bool {
    (subcommand == "send-pack" || subcommand == "http-push") && arguments.has("helper-status")
}

fn is_push(argv: Vec<OsString>) -> bool {
    let command = Command {
        argv,
        ..Command::default()
    };
    Git::read(&command).is_some_and(|git| git.words.front().is_some_and(|word| word == "push"))
}
