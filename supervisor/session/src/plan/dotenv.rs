//! A project's `.env` files on macOS. Seatbelt cannot mask one, so they are open or closed as a whole.

use std::path::{Path, PathBuf};

use zapbox_base::{Shown, paths};
use zapbox_guards::holds_values;
use zapbox_profiles::{Answers, Fact};

use crate::{Options, Reporter};

/// Asks the owner, once for each project that has such a file at its top. Silence keeps them closed.
pub fn settle(project: &Path, answers: &Answers, options: &Options, report: Reporter) {
    if [true, false]
        .iter()
        .any(|it| answers.has(&Fact::Dotenv(*it)))
    {
        return;
    }
    let files = paths::entries(project)
        .into_iter()
        .map(|it| project.join(it));
    let mut files = Vec::from_iter(files.filter(|it| holds_values(it) && it.is_file()));
    if !files.is_empty() {
        let staged = staged(project);
        files.retain(|file| !staged.contains(file));
    }
    let Some(file) = files.first().map(|file| Shown::text(file.as_os_str())) else {
        return;
    };
    let question = format!(
        "macOS cannot mask the secrets in {file}. May this project's sessions read it, and its like?"
    );
    match options.confirm.and_then(|confirm| confirm(&question)) {
        Some(is_open) => answers.save(Fact::Dotenv(is_open)),
        None => report(&format!("{file} is closed; --allow-read opens it")),
    }
}

/// Those that the repository gives away in any case.
pub fn staged(project: &Path) -> Vec<PathBuf> {
    zapbox_git::staged_files(project, holds_values)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::fs;

    use super::*;

    #[test]
    fn the_owner_is_asked_once_and_only_about_a_file_that_is_there() {
        let project = tempfile::tempdir().unwrap();
        let (project, notices) = (project.path(), Cell::new(0));
        let facts_after = |confirm| {
            let options = Options {
                confirm: Some(confirm),
                ..Options::default()
            };
            let open = || Answers::open(&project.join("answers")).unwrap();
            settle(project, &open(), &options, &|_| notices.update(|it| it + 1));
            [true, false].map(|it| open().has(&Fact::Dotenv(it)))
        };
        fs::write(project.join(".env.example"), "KEY=").unwrap();
        assert_eq!(facts_after(|_| panic!("asked")), [false, false]);
        fs::write(project.join(".env"), "KEY=1").unwrap();
        assert_eq!(facts_after(|_| None), [false, false]);
        assert_eq!(notices.get(), 1);
        assert_eq!(facts_after(|_| Some(true)), [true, false]);
        assert_eq!(facts_after(|_| panic!("asked again")), [true, false]);
    }
}
