//! `--worktree`: a git worktree and a branch of the session's own, beside the project.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use zapbox_base::{Context, Shown, WritableFolders, paths};
use zapbox_config::Config;
use zapbox_git::GitFolder;
use zapbox_store::Running;

use crate::{Error, Options, step};

/// Settings are small. A larger file is data, or was built.
const LARGEST_SETTINGS: u64 = 1 << 20;

pub struct Worktree<'a> {
    context: &'a Context,
    git: PathBuf,
    project: PathBuf,
    pub name: String,
    pub path: PathBuf,
    /// The commit that it was made from, unless an earlier session made it or its branch.
    start: Option<Vec<u8>>,
    /// When each tracked file had last changed then.
    times: Option<Vec<Option<(i64, i64)>>>,
    /// The ignored files that came along, by their paths from the top, and what they held.
    copies: Vec<(PathBuf, Vec<u8>)>,
}

pub fn branch(name: &str) -> String {
    format!("zapbox/{name}")
}

impl<'a> Worktree<'a> {
    /// Makes it, or takes up the one of that name.
    pub fn enter(
        context: &'a Context,
        options: &Options,
        name: String,
    ) -> Result<Worktree<'a>, Error> {
        let here = (context.current_dir()).map_err(step("find the current folder"))?;
        let given = options
            .project
            .as_ref()
            .map(|it| context.folders.expand(it));
        let roots = Config::load(context)?.roots();
        let project =
            zapbox_profiles::find_project(given.as_deref(), &here, &context.folders.home, &roots)?;
        let repository = common_folder(&project).ok_or_else(|| {
            failure(format!(
                "{} is not the top of a git repository",
                shown(&project)
            ))
        })?;
        // At the same depth, so that a dependency on `../lib` still leads there.
        let mut path = OsString::from(&project);
        path.push(format!("-{name}"));
        if name.contains('/') {
            return Err(failure("a name has no slash".into()));
        } else if !roots.is_empty() && !roots.iter().any(|root| Path::new(&path).starts_with(root))
        {
            return Err(failure(
                "it would lie beside the project, and so outside projects_root".into(),
            ));
        }
        let writable = [
            &roots[..],
            &[project.clone(), repository.clone(), path.clone().into()],
        ]
        .concat();
        let git = (WritableFolders::new(writable).with_shared_temp(Some(&context.folders.home)))
            .safe_program("git".as_ref(), context.env.get("PATH"))
            .ok_or_else(|| failure("there is no git on PATH outside the project".into()))?;
        let mut worktree = Worktree {
            context,
            git,
            project,
            name,
            path: path.into(),
            start: None,
            times: None,
            copies: Vec::new(),
        };
        if paths::is_absent(&worktree.path) {
            worktree.make()?;
        } else if common_folder(&worktree.path) != Some(repository) || worktree.path.is_symlink() {
            let path = shown(&worktree.path);
            return Err(failure(format!(
                "{path} is there, and is no worktree of this repository; choose another name"
            )));
        }
        Ok(worktree)
    }

    fn make(&mut self) -> Result<(), Error> {
        let (branch, project, path) = (branch(&self.name), &self.project, self.path.as_os_str());
        let head = (self.git(project, "rev-parse --verify HEAD", &[]))
            .map_err(|_| failure("the repository has no commit yet; make one first".into()))?;
        // Git remembers a worktree whose folder was deleted.
        let _ = self.git(project, "worktree remove --", &[path]);
        let full_name = OsString::from(format!("refs/heads/{branch}"));
        if self
            .git(project, "show-ref --verify", &[&full_name])
            .is_ok()
        {
            self.git(project, "worktree add --quiet --", &[path, branch.as_ref()])?;
        } else {
            self.git(
                project,
                "worktree add --quiet -b",
                &[branch.as_ref(), "--".as_ref(), path],
            )?;
            self.start = Some(head);
            self.times = self.change_times();
        }
        let ignored = self.git(
            project,
            "ls-files -z --others --ignored --exclude-standard --directory",
            &[],
        )?;
        let names = ignored
            .split(|byte| *byte == 0)
            .map(|it| Path::new(OsStr::from_bytes(it)));
        self.copies = (names.filter(|name| is_settings(name)))
            .filter_map(|name| Some((name.to_owned(), self.copy(name)?)))
            .collect();
        Ok(())
    }

    /// A link is copied as a link, so that no session can have a file of its choice copied.
    fn copy(&self, name: &Path) -> Option<Vec<u8>> {
        let (from, to) = (self.project.join(name), self.path.join(name));
        let folder = to.parent().filter(|it| paths::resolve(it) == **it)?;
        fs::create_dir_all(folder).ok()?;
        if let Ok(target) = fs::read_link(&from) {
            std::os::unix::fs::symlink(target, &to).ok()?;
            return content(&to);
        }
        let (bytes, mode) = (content(&from)?, from.metadata().ok()?.permissions().mode());
        let file = fs::File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(to);
        file.ok()?.write_all(&bytes).ok().map(|()| bytes)
    }

    /// Removes it if it holds nothing new. Returns what the owner is told. Git looks at its files only if its
    /// settings `were_guarded`, since they name programs. Otherwise it only reads refs.
    pub fn leave(self, session: &str, were_guarded: bool) -> String {
        let branch = OsString::from(branch(&self.name));
        let is_used = Running::all(&self.context.folders.state)
            .iter()
            .any(|it| it.project == self.path && it.id != session);
        if were_guarded
            && !is_used
            && self.is_untouched() == Some(true)
            && (self.git(
                &self.project,
                "worktree remove --",
                &[self.path.as_os_str()],
            ))
            .is_ok()
            && (self.git(&self.project, "branch -D", &[&branch])).is_ok()
        {
            return format!(
                "nothing was changed, so the worktree {} is removed",
                shown(&self.path)
            );
        }
        let command = |folder: &Path, words: &str, last: &OsStr| {
            let words = words.split(' ').map(OsString::from).chain([last.into()]);
            Shown::command(&Vec::from_iter(
                ["git".into(), "-C".into(), folder.into()]
                    .into_iter()
                    .chain(words),
            ))
        };
        let line = |words| {
            let output = self.git(&self.path, words, &[]).ok()?;
            Some(OsStr::from_bytes(output.trim_ascii()).to_owned())
        };
        // The session may have gone to another branch, or to none.
        let head = line("symbolic-ref --quiet --short HEAD").or_else(|| line("rev-parse HEAD"));
        let head = head.unwrap_or(branch.clone());
        let mut drop = command(
            &self.project,
            "worktree remove --force",
            self.path.as_os_str(),
        )
        .to_string();
        if self
            .git(&self.project, "rev-parse --verify", &[&branch])
            .is_ok()
        {
            drop += &format!(" && {}", command(&self.project, "branch -D", &branch));
        }
        format!(
            "the work is in {}, on {}. Commit there what is not committed; then `{}` merges it, and `{drop}` drops it",
            shown(&self.path),
            shown(&head),
            command(&self.project, "merge", &head),
        )
    }

    /// `git status` can be told to overlook a file, and this cannot.
    fn change_times(&self) -> Option<Vec<Option<(i64, i64)>>> {
        let names = self.git(&self.path, "ls-files -z", &[]).ok()?;
        let time = |name: &[u8]| {
            let file = self
                .path
                .join(OsStr::from_bytes(name))
                .symlink_metadata()
                .ok()?;
            (!name.is_empty()).then(|| (file.ctime(), file.ctime_nsec()))
        };
        Some(names.split(|byte| *byte == 0).map(time).collect())
    }

    /// By the files themselves and not by the journal, since the owner may have worked there too.
    fn is_untouched(&self) -> Option<bool> {
        let git = |words| self.git(&self.path, words, &[]).ok();
        let start = self.start.as_ref()?;
        let branch = OsString::from(format!("refs/heads/{}", branch(&self.name)));
        let tip = self
            .git(&self.project, "rev-parse --verify", &[&branch])
            .ok()?;
        let visited = [
            git("rev-parse HEAD")?,
            git("rev-list --walk-reflogs HEAD")?,
            tip,
        ]
        .concat();
        let is_copy = |name: &[u8]| {
            let name = Path::new(OsStr::from_bytes(name));
            (self.copies.iter()).any(|(copy, was)| {
                copy == name && content(&self.path.join(name)).as_ref() == Some(was)
            })
        };
        Some(
            visited
                .split_inclusive(|byte| *byte == b'\n')
                .all(|id| id == start)
                && self.change_times()? == *self.times.as_ref()?
                && git("status --porcelain --untracked-files=no")?.is_empty()
                && (git("ls-files -z --others")?.split(|byte| *byte == 0))
                    .all(|it| it.is_empty() || is_copy(it)),
        )
    }

    /// It runs outside any session, so it starts no hook and no monitor of the repository's.
    fn git(&self, folder: &Path, words: &str, more: &[&OsStr]) -> Result<Vec<u8>, Error> {
        let mut git = Command::new(&self.git);
        git.args([
            "-c",
            "core.hooksPath=/dev/null",
            "-c",
            "core.fsmonitor=false",
        ]);
        git.args(words.split(' '))
            .args(more)
            .current_dir(folder)
            .stdin(Stdio::null());
        let output = git.output().map_err(step("start git"))?;
        let errors = String::from_utf8_lossy(&output.stderr);
        let cause = || Vec::from_iter(errors.lines().map(|it| shown(it).to_string())).join(" ");
        match output.status.success() {
            true => Ok(output.stdout),
            false => Err(failure(cause())),
        }
    }
}

/// What tools read from an ignored file: `.env`, `.npmrc`, `settings.local.json` and their kind.
fn is_settings(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_left_over = name.ends_with("cache") || name.contains("history") || name.contains(".sw");
    zapbox_guards::holds_values(path)
        || name.contains(".local")
        || (name.starts_with('.') && !is_left_over)
}

/// What a plain file holds, or where a link leads.
fn content(file: &Path) -> Option<Vec<u8>> {
    match fs::read_link(file) {
        Ok(target) => Some(target.into_os_string().into_encoded_bytes()),
        Err(_) => paths::read(file, LARGEST_SETTINGS),
    }
}

fn common_folder(top: &Path) -> Option<PathBuf> {
    Some(GitFolder::open(&top.join(".git"), None)?.common)
}

fn failure(cause: String) -> Error {
    Error::Setting(format!("--worktree: {cause}"))
}

fn shown(text: impl AsRef<OsStr>) -> Shown {
    Shown::text(text.as_ref())
}
