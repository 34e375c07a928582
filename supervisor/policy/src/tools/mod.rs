//! The tools that a command runs, behind interpreters, package managers and containers.
//!
//! `python manage.py flush` runs `manage.py`, and `docker exec db psql` runs `psql`. The rules about
//! what cannot be taken back are matched against each of them.

mod clients;
mod launchers;
mod pattern;
mod sql;
mod sqlite;
mod texts;

use std::ffi::{OsStr, OsString};
use std::rc::Rc;

use crate::arguments::is_among;
use crate::part::Sign;
use crate::programs::Reading;
use crate::shell::{self, Step, Value};
use crate::{Command, launcher, unknown};
use clients::data_loss;
use launchers::Search;
pub(crate) use pattern::{fits, programs_of};
use sqlite::uses_only_sqlite;
pub(crate) use texts::Texts;

/// Those that the built-in rules name, sorted.
const NAMED: &[&str] = &include!(concat!(env!("OUT_DIR"), "/tools.rs"));

/// A program by the name that it is known by.
#[derive(Clone, Debug)]
pub(crate) struct Tool {
    pub name: String,
    pub words: Vec<String>,
    pub input: Input,
    /// Whether its files and variables are the command's own, as they are not in a container.
    pub is_here: bool,
    /// Whether its database is a file that undo can bring back.
    pub uses_only_sqlite: bool,
}

/// What a tool finds on its standard input.
#[derive(Clone, Debug, Default)]
pub(crate) enum Input {
    /// What the process that is about to run it has there.
    #[default]
    Callers,
    Text(Rc<Value>),
    Files(Vec<OsString>),
}

pub(crate) fn is_watched(program: &OsStr) -> bool {
    let name = name_of(program);
    NAMED.binary_search(&name).is_ok() || clients::is_client(name) || launchers::is_launcher(name)
}

/// The names to shim where there is no exec gate.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    NAMED.iter().copied().chain(clients::names())
}

/// Where a step of a command line reads from. `steps` are all of that line's.
pub(crate) fn input_of(step: &Step, steps: &[Step]) -> Input {
    if let Some(text) = step
        .input
        .as_ref()
        .filter(|it| it.text.chars().any(|c| c != shell::HOLE))
    {
        return Input::Text(text.clone());
    }
    let feeder = step.fed_by.last().and_then(|it| steps.get(*it));
    let printed = feeder.filter(|it| {
        it.words
            .first()
            .is_some_and(|it| is_among(it.file_name(), "cat echo printf"))
    });
    let redirected = step.redirects.iter().filter_map(|it| match it {
        shell::Redirect::Read(file) => Some(unknown::marked(file)),
        shell::Redirect::Write(_) => None,
    });
    match printed.map(|it| (it, &it.words[1..])) {
        Some((cat, [])) if cat.fed_by.is_empty() => input_of(cat, steps),
        Some((cat, files)) if cat.words[0].file_name() == "cat" => {
            Input::Files(files.iter().map(unknown::marked).collect())
        }
        // Its text is not wholly known, or has escapes.
        Some((_, words)) => {
            let texts = words
                .iter()
                .map(|it| &*it.text)
                .filter(|it| !is_among(it, "-e -n -ne -en %s %s\\n"));
            Input::Text(Value::new(Vec::from_iter(texts).join(" ").replace("\\n", "\n")).into())
        }
        None => Input::Files(redirected.collect()),
    }
}

impl Reading {
    /// Adds the command's tools. The exec gate sees what a package's script starts, so that is read
    /// only for a step of a command line, which has an `input` of its own.
    pub(crate) fn with_tools(mut self, command: &Command, input: Input, texts: &Texts) -> Reading {
        let opens_scripts = !matches!(input, Input::Callers);
        let mut search = Search {
            cwd: &command.cwd,
            opens_scripts,
            texts,
            found: Vec::new(),
        };
        let (program, words) = launcher::unwrap(&command.argv);
        let words = Vec::from_iter(words.iter().map(|it| it.to_string_lossy().into_owned()));
        search.add(&program.to_string_lossy(), &words, &input, true, 0);
        self.tools = search.found;
        self.signs.extend(
            self.tools
                .iter()
                .find_map(|tool| data_loss(tool, &command.cwd, texts)),
        );
        for tool in &mut self.tools {
            tool.uses_only_sqlite = uses_only_sqlite(tool, command, texts);
        }
        if texts.is_exhausted() && is_watched(program) {
            self.signs.push((
                Sign::DataLoss,
                "it has more statements than can be read".into(),
            ));
        }
        self
    }
}

/// `prisma@6`, `./node_modules/.bin/prisma` and `node_modules/prisma/build/index.js` are all prisma.
pub(crate) fn name_of(program: &OsStr) -> &str {
    let path = program.to_str().unwrap_or_default();
    let name = path.rsplit('/').next().unwrap_or(path);
    let package = path
        .rsplit_once("node_modules/")
        .and_then(|(_, below)| below.split('/').next());
    let name = package
        .filter(|_| is_among(name, "index.js cli.js bin.js"))
        .unwrap_or(name);
    let name = name.split('@').next().unwrap_or(name);
    let mut endings = ["-cli.js", ".js", ".cjs", ".mjs"].into_iter();
    endings
        .find_map(|end| name.strip_suffix(end))
        .unwrap_or(name)
}
