//! The tools that a command runs, behind interpreters, package managers and containers.
//!
//! `python manage.py flush` runs `manage.py`, and `docker exec db psql` runs `psql`. The rules about
//! what cannot be taken back are matched against each of them.

mod clients;
mod pattern;
mod sql;
mod sqlite;
mod texts;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::rc::Rc;

use crate::arguments::{Syntax, is_among};
use crate::part::Sign;
use crate::programs::Reading;
use crate::shell::{self, Script, Step, Value};
use crate::shells::without_version;
use crate::{Command, launcher, unknown};
use clients::data_loss;
pub(crate) use pattern::{fits, programs_of};
use sqlite::uses_only_sqlite;
pub(crate) use texts::Texts;

/// Those that the built-in rules name, sorted.
const NAMED: &[&str] = &include!(concat!(env!("OUT_DIR"), "/tools.rs"));
/// Each with the options that take a value. `m` names a module, and `TEXT` gives the program itself.
const INTERPRETERS: [(&str, &str); 4] = [
    ("python pypy", "c|TEXT= m= W= X="),
    (
        "node nodejs",
        "e|eval|p|print|TEXT= r|require= import= loader=",
    ),
    ("ruby", "e|TEXT= I= r= C="),
    ("php", "r|TEXT= d= c="),
];
/// These run an installed tool or a script of the package by its name alone.
const PACKAGE_MANAGERS: &str = "npm pnpm yarn bun";
const PACKAGE_OPTIONS: &str = "F|filter= C|dir|cwd|prefix= w|workspace=";
const CONTAINERS: &str =
    "docker podman nerdctl docker-compose podman-compose kubectl oc sail ddev lando";
const CONTAINER_OPTIONS: &str = "e|env= env-file= u|user= w|workdir= f|file= p|project-name|publish= \
    v|volume= mount= name= network|net= entrypoint= platform= H|host= context= profile= index= \
    project-directory= n|namespace= c|container= kubeconfig= image= l|label=";
const DEEPEST: usize = 3;
const MOST_TOOLS: usize = 256;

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
    NAMED.binary_search(&name).is_ok()
        || is_among(name, PACKAGE_MANAGERS)
        || is_among(name, CONTAINERS)
        || clients::is_client(name)
        || options_of_interpreter(name).is_some()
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
                .filter(|it| !it.starts_with(['-', '%']));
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
        if texts.is_exhausted() {
            self.signs.push((
                Sign::Oversized,
                "its statements and scripts come to more than 16 MiB".into(),
            ));
        }
        self
    }
}

struct Search<'a> {
    cwd: &'a Path,
    opens_scripts: bool,
    texts: &'a Texts<'a>,
    found: Vec<Tool>,
}

impl Search<'_> {
    fn add(&mut self, program: &str, words: &[String], input: &Input, is_here: bool, depth: usize) {
        let name = name_of(program.as_ref());
        if depth > DEEPEST || self.found.len() >= MOST_TOOLS {
            return;
        }
        self.found.push(Tool {
            name: name.to_owned(),
            words: words.to_vec(),
            input: input.clone(),
            is_here,
            uses_only_sqlite: false,
        });
        if let Some(options) = options_of_interpreter(name) {
            if let [script, rest @ ..] = script_in(options, words) {
                self.add(script, rest, input, is_here, depth + 1);
            }
        } else if is_among(name, PACKAGE_MANAGERS) {
            let words = match after_options(PACKAGE_OPTIONS, words) {
                [verb, rest @ ..] if is_among(verb, "run run-script exec") => {
                    after_options(PACKAGE_OPTIONS, rest)
                }
                [verb, _, rest @ ..] if verb == "workspace" => rest,
                [verb, ..] if name == "npm" && !is_among(verb, "start test") => &[],
                words => words,
            };
            let [first, rest @ ..] = words else { return };
            let rest = rest.strip_prefix(&["--".to_owned()]).unwrap_or(rest);
            match self.package_script(first).filter(|_| is_here) {
                Some(script) => {
                    self.add_line(&format!("{script} {}", quoted(rest)), input, true, depth)
                }
                None => self.add(first, rest, input, is_here, depth + 1),
            }
        } else if is_among(name, CONTAINERS) {
            self.add_line(&quoted(in_container(name, words)), input, false, depth);
        } else if let ("ssh", [_, remote @ ..]) =
            (name, after_options("i= p= l= o= F= J= L= R= D=", words))
        {
            self.add_line(&remote.join(" "), input, false, depth);
        }
    }

    /// A line that cannot be read is left to the program that was given it.
    fn add_line(&mut self, text: &str, input: &Input, is_here: bool, depth: usize) {
        if !self.texts.admits(text) {
            return;
        }
        let text = text.replace(shell::HOLE, "${unknown}");
        let steps = shell::read(&Script {
            text,
            cwd: self.cwd.into(),
            env: Vec::new(),
        })
        .unwrap_or_default();
        for step in &steps {
            let words = Vec::from_iter(step.words.iter().map(|it| it.text.clone()));
            let own = Some(input_of(step, &steps))
                .filter(|it| !matches!(it, Input::Files(all) if all.is_empty()));
            if let [program, words @ ..] = &words[..] {
                self.add(
                    program,
                    words,
                    own.as_ref().unwrap_or(input),
                    is_here,
                    depth + 1,
                );
            }
        }
    }

    fn package_script(&self, name: &str) -> Option<String> {
        let file = self.opens_scripts.then(|| self.cwd.join("package.json"))?;
        let package: serde_json::Value = serde_json::from_str(&self.texts.file(&file)?).ok()?;
        Some(package["scripts"][name].as_str()?.to_owned())
    }
}

/// `prisma@6`, `./node_modules/.bin/prisma` and `prisma.js` are all prisma.
pub(crate) fn name_of(program: &OsStr) -> &str {
    let name = Path::new(program)
        .file_name()
        .and_then(OsStr::to_str)
        .unwrap_or_default();
    let name = name.split('@').next().unwrap_or(name);
    let endings = [".js", ".cjs", ".mjs", "-cli.js"];
    endings
        .iter()
        .rev()
        .find_map(|end| name.strip_suffix(end))
        .unwrap_or(name)
}

fn options_of_interpreter(name: &str) -> Option<&'static str> {
    let found = INTERPRETERS
        .iter()
        .find(|(names, _)| is_among(without_version(name), names));
    found.map(|(_, options)| *options)
}

/// The script or the module, and its arguments.
fn script_in<'a>(options: &'static str, words: &'a [String]) -> &'a [String] {
    let script = after_options(options, words);
    let own = &words[..words.len() - script.len()];
    match own.iter().position(|it| it == "-m") {
        Some(at) => &words[at + 1..],
        None if Syntax::exact(options).parse(&os_words(own)).has("TEXT") => &[],
        None => script,
    }
}

/// The command that runs in the container. Empty if none is given.
fn in_container<'a>(name: &str, mut words: &'a [String]) -> &'a [String] {
    if is_among(name, "sail ddev lando") {
        return words;
    }
    loop {
        words = match after_options(CONTAINER_OPTIONS, words) {
            [group, rest @ ..] if is_among(group, "compose container") => rest,
            [verb, rest @ ..] if is_among(verb, "exec run") => {
                let rest = after_options(CONTAINER_OPTIONS, rest)
                    .get(1..)
                    .unwrap_or_default();
                return after_options(CONTAINER_OPTIONS, rest);
            }
            _ => return &[],
        };
    }
}

/// The words from the first operand on.
fn after_options<'a>(options: &'static str, words: &'a [String]) -> &'a [String] {
    let syntax = Syntax {
        options_end_after: Some(1),
        ..Syntax::exact(options)
    };
    &words[words.len() - syntax.parse(&os_words(words)).operands.len()..]
}

fn os_words(words: &[String]) -> Vec<OsString> {
    words.iter().map(OsString::from).collect()
}

/// A hole stays outside the quotes, where it can become an unknown variable.
fn quoted(words: &[String]) -> String {
    let quote = |word: &String| {
        format!(
            "'{}'",
            word.replace('\'', "'\\''").replace(shell::HOLE, "'\"\0\"'")
        )
    };
    Vec::from_iter(words.iter().map(quote)).join(" ")
}
