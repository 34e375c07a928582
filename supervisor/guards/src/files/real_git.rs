//! Whether a change is the machine's own git doing everyday work.

use std::path::{Path, PathBuf};

use zapbox_base::{GrowingList, WritableFolders};
use zapbox_sandbox::files::{Actor, Ancestor};

/// These write only what the repository holds. `apply`, `mv` and `config --file` write anything.
const CHECKING_OUT: &str = "bisect checkout cherry-pick clone merge pull read-tree rebase reset \
    restore revert sparse-checkout stash switch checkout-index";

/// The policy has judged a commit and a push by name, and a fetch brings what exists elsewhere.
const RECORDING_JUDGED: &str = "clone commit fetch receive-pack";

/// These make commits out of existing ones, or of patches, and the policy lets them.
const COMBINING: &str = "am cherry-pick merge rebase revert";

#[derive(Clone)]
pub struct RealGit {
    /// A program in one of these folders may be the session's own work.
    writable: WritableFolders,
}

impl RealGit {
    pub fn new(boundary: &GrowingList<PathBuf>) -> RealGit {
        let writable = WritableFolders::following(boundary).with_shared_temp(None);
        RealGit { writable }
    }

    pub fn is(&self, actor: &Actor) -> bool {
        actor.lineage().first().is_some_and(|it| self.runs(it))
    }

    pub fn checks_out(&self, actor: &Actor) -> bool {
        self.does(actor, CHECKING_OUT)
    }

    pub fn records_judged_commits(&self, actor: &Actor) -> bool {
        self.does(actor, RECORDING_JUDGED)
    }

    pub fn combines_commits(&self, actor: &Actor) -> bool {
        self.does(actor, COMBINING)
    }

    /// Whether it ties a worktree or a submodule to its repository. `--separate-git-dir` alone
    /// could name a folder in which changes are not reviewed.
    pub fn links_repository(&self, actor: &Actor) -> bool {
        let lineage = actor.lineage();
        match self.subcommand(lineage.first()).as_deref() {
            Some("clone") => {
                self.subcommand(lineage.get(1)).as_deref() == Some("submodule--helper")
            }
            Some("worktree" | "submodule--helper") => true,
            // It moves a submodule's `.git` with its folder. Told to, it gives any file that name.
            Some("mv") => !lineage[0].argv.iter().any(|word| is_dot_git(word.as_ref())),
            // Its `--prefix` can spell any name.
            Some("checkout-index") => false,
            _ => self.checks_out(actor),
        }
    }

    /// Only `git worktree` has a reason to write a `commondir`.
    pub fn manages_worktrees(&self, actor: &Actor) -> bool {
        self.does(actor, "worktree")
    }

    /// Whether it packs refs or expires logs, which changes the files of every branch and no branch.
    pub fn tidies(&self, actor: &Actor) -> bool {
        let parent = self.subcommand(actor.lineage().get(1));
        self.does(actor, "gc maintenance pack-refs")
            || (self.is(actor) && matches!(parent.as_deref(), Some("gc" | "maintenance")))
    }

    /// Whether it runs one of these subcommands.
    fn does(&self, actor: &Actor, subcommands: &str) -> bool {
        let running = self.subcommand(actor.lineage().first());
        running.is_some_and(|name| subcommands.split(' ').any(|it| it == name))
    }

    /// A program called git that no session could have written.
    pub fn runs(&self, process: &Ancestor) -> bool {
        process.program.as_deref().is_some_and(|program| {
            // Some systems install the receiving end of a push as a file of its own.
            (program.ends_with("git") || program.ends_with("git-receive-pack"))
                && !self.writable.contains_resolved(program)
        })
    }

    fn subcommand(&self, process: Option<&Ancestor>) -> Option<String> {
        zapbox_git::command_line::subcommand(&process.filter(|it| self.runs(it))?.argv)
    }
}

fn is_dot_git(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.eq_ignore_ascii_case(".git"))
}
