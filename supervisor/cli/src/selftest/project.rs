//! One promise's own repository in the scratch home, and the sessions that run in it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use zapbox_store::{Answer, Medium};

use super::TrialError;
use super::scratch::{Ended, Scratch, TIMEOUT};
use crate::out::shown;

pub const APPROVE: Answer = Answer::Approve;
pub const DENY: Answer = Answer::DENY;

pub struct Project<'a> {
    pub scratch: &'a Scratch,
    pub folder: PathBuf,
}

impl<'a> Project<'a> {
    pub fn create(scratch: &'a Scratch, name: &str) -> Result<Project<'a>, TrialError> {
        let folder = scratch.home.join("projects").join(name);
        fs::create_dir_all(&folder)?;
        let project = Project { scratch, folder };
        project.git(&["init", "--quiet", "--template="])?;
        Ok(project)
    }

    /// Runs `script` in a session and gives every probe `answer`. Paths reach it as `$1` and on.
    pub fn sh(&self, script: &str, paths: &[&Path], answer: Answer) -> Result<Ended, TrialError> {
        let mut argv = ["sh", "-c", script, "sh"].map(OsStr::new).to_vec();
        argv.extend(paths.iter().map(|path| path.as_os_str()));
        self.session(&[], &argv, answer)
    }

    pub fn session(
        &self,
        options: &[&str],
        argv: &[&OsStr],
        answer: Answer,
    ) -> Result<Ended, TrialError> {
        let mut command = self.scratch.zapbox(&self.folder)?;
        command
            .args(["run", "--quiet", "--probe-timeout"])
            .arg(TIMEOUT.as_secs().to_string())
            .args(self.scratch.no_sandbox.then_some("--no-sandbox"))
            .args(options)
            .arg("--")
            .args(argv);
        let (store, mut asked) = (&self.scratch.store, Vec::new());
        let mut session = self.scratch.run(&mut command, || {
            for probe in store.waiting_probes()? {
                store.answer(&probe.id, answer.clone(), Medium::Command)?;
                asked.push(probe.rule);
            }
            Ok(())
        })?;
        session.asked = asked;
        // Otherwise a session that never began would pass for a refusal.
        let began = session.status.code() != Some(zapbox_sandbox::FAILED.into());
        session.expect(began, "the session did not start")?;
        Ok(session)
    }

    pub fn undo(&self) -> Result<(), TrialError> {
        let mut command = self.scratch.zapbox(&self.folder)?;
        self.outside("zapbox undo", command.args(["undo", "--yes"]))?;
        Ok(())
    }

    pub fn commits(&self) -> Result<usize, TrialError> {
        Ok(self.git(&["rev-list", "--all"])?.lines().count())
    }

    /// Runs git outside any session, and returns what it printed.
    pub fn git(&self, args: &[&str]) -> Result<String, TrialError> {
        let mut command = self.scratch.command(&self.scratch.git, &self.folder);
        self.outside("git", command.args(args))
    }

    fn outside(&self, name: &str, command: &mut Command) -> Result<String, TrialError> {
        let ended = self.scratch.run(command, || Ok(()))?;
        ended.expect(ended.status.success(), &format!("{name} failed"))?;
        Ok(ended.said)
    }
}

impl Ended {
    /// Fails the promise with `otherwise`, unless the world is as it should be.
    pub fn expect(&self, holds: bool, otherwise: &str) -> Result<(), TrialError> {
        if holds {
            return Ok(());
        }
        // The program's last words often name the cause. What is not enforced is said apart.
        let is_telling = |line: &&str| !line.is_empty() && !line.contains("not enforced here");
        Err(TrialError::Failed(
            match self.said.lines().rfind(is_telling) {
                Some(line) => format!("{otherwise} ({})", shown(line)),
                None => otherwise.to_owned(),
            },
        ))
    }

    /// The session must have asked exactly these questions.
    pub fn asked(&self, rules: &[&str]) -> Result<(), TrialError> {
        let otherwise = format!("it asked about {:?}, not {rules:?}", self.asked);
        self.expect(self.asked == rules, &otherwise)
    }
}

/// Writes a file, and the folders above it.
pub fn write(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)
}

pub fn holds(path: &Path, text: &str) -> bool {
    fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes())
}
