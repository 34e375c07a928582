//! What a command is, once its spelling and its git aliases are seen through.

use std::ffi::OsString;

use zapbox_base::paths::without_dots;

use super::git::Git;
use crate::{Command, launcher};

impl Command {
    /// A git subcommand that may be an alias, and the arguments with which git prints its text.
    ///
    /// The asker runs that git, inside the sandbox, and adds the answer to `aliases`.
    pub fn alias_lookup(&self) -> Option<(String, Vec<OsString>)> {
        Git::read(self)?.alias_lookup()
    }

    /// The same for each layer that sees one action, however it was spelt on the way: `rm` and
    /// `/bin/rm`, or `git -C d up` and the `git push` that this alias starts in `d`.
    pub fn identity(&self) -> Vec<OsString> {
        if let Some(git) = Git::read(self) {
            let Git {
                repository, words, ..
            } = git;
            let git_dir = repository
                .git_dir
                .as_deref()
                .map(without_dots)
                .unwrap_or_default();
            let place = [
                "git".into(),
                without_dots(&repository.folder).into(),
                git_dir.into(),
            ];
            return place.into_iter().chain(words).collect();
        }
        let (program, words) = launcher::unwrap(&self.argv);
        [&[program.into(), self.cwd.clone().into()], words].concat()
    }
}
