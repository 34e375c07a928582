//! A command that is about to run.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use zapbox_base::paths::without_dots;

use crate::programs::git::Git;
use crate::programs::git_effects::push_command;
use crate::{PushCommand, launcher};

/// One program and its arguments, as `execve` receives them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// The first word is the name to judge it by.
    pub argv: Vec<OsString>,
    /// Absolute and resolved.
    pub cwd: PathBuf,
    pub env: Vec<(OsString, OsString)>,
    /// The git aliases looked up so far. An empty text records that there is no such alias.
    pub aliases: Vec<(String, String)>,
}

impl Command {
    /// With no folder and no variables, for reading its words alone.
    pub(crate) fn of(argv: Vec<OsString>) -> Command {
        Command {
            argv,
            ..Command::default()
        }
    }

    /// A git subcommand that may be an alias, and the arguments with which git prints its text.
    ///
    /// The asker runs that git, inside the sandbox, and adds the answer to `aliases`.
    pub fn alias_lookup(&self) -> Option<(String, Vec<OsString>)> {
        Git::read(self)?.alias_lookup()
    }

    /// The same for each layer that sees one action, however it was spelt on the way: `rm` and
    /// `/bin/rm`, or `git -C d up` and the `git push` that this alias starts in `d`.
    pub fn identity(&self) -> Vec<OsString> {
        let Some(git) = Git::read(self) else {
            let (program, words) = launcher::unwrap(&self.argv);
            return [&[program.into(), self.cwd.clone().into()], words].concat();
        };
        let git_dir = git.repository.git_dir.unwrap_or_default();
        let place = [git.repository.folder, git_dir].map(|path| without_dots(&path).into());
        ["git".into()]
            .into_iter()
            .chain(place)
            .chain(git.words)
            .collect()
    }

    /// `None` unless it is a `git push` or a `git send-pack`.
    pub fn as_push(&self) -> Option<PushCommand> {
        push_command(&mut Git::read(self)?)
    }

    /// The value of an environment variable, as `getenv` finds it.
    pub fn variable(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        let found = self.env.iter().find(|(key, _)| key == name.as_ref());
        found.map(|(_, value)| value.as_os_str())
    }
}
