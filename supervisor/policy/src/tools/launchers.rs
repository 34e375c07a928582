//! Follows a program to the tool that it starts: a script, a package's script, or a command elsewhere.

use std::path::Path;

use super::{Input, Texts, Tool, input_of, name_of};
use crate::arguments::is_among;
use crate::shell::{self, Script};
use crate::shells::without_version;

/// Each with the options that take a value, and those whose value is the program itself.
const INTERPRETERS: [(&str, &str, &str); 4] = [
    ("python pypy", "-W -X", "-c"),
    (
        "node nodejs ts-node tsx",
        "-r --require --import --loader --env-file -P --project",
        "-e --eval -p --print",
    ),
    ("ruby", "-I -r -C", "-e"),
    ("php", "-d -c", "-r"),
];
/// These run an installed tool or a script of the package by its name alone.
const PACKAGE_MANAGERS: &str = "npm pnpm yarn bun";
const PACKAGE_OPTIONS: &str = "-F --filter -C --dir --cwd --prefix -w --workspace";
const CONTAINERS: &str = "docker podman nerdctl docker-compose podman-compose kubectl oc";
/// Their other options, of which there are many, take a value.
const CONTAINER_SWITCHES: &str = "--rm --detach --interactive --tty --no-TTY --no-tty --privileged --init --no-deps \
    --service-ports --build --remove-orphans --stdin --quiet --read-only --debug --use-aliases --";
/// All of their operands are a command in a container or on a host.
const HOSTS: &str = "sail ddev lando heroku";
const SSH_LETTERS: &str = "BbcDEeFIiJLlmOoPpQRSWw";
const DEEPEST: usize = 4;
const MOST_TOOLS: usize = 256;

pub fn is_launcher(name: &str) -> bool {
    [PACKAGE_MANAGERS, CONTAINERS, HOSTS]
        .iter()
        .any(|names| is_among(name, names))
        || INTERPRETERS
            .iter()
            .any(|it| is_among(without_version(name), it.0))
}

pub struct Search<'a> {
    pub cwd: &'a Path,
    pub opens_scripts: bool,
    pub texts: &'a Texts<'a>,
    pub found: Vec<Tool>,
}

impl Search<'_> {
    pub fn add(
        &mut self,
        program: &str,
        words: &[String],
        input: &Input,
        is_here: bool,
        depth: usize,
    ) {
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
        if let Some((_, valued, inline)) = INTERPRETERS
            .iter()
            .find(|it| is_among(without_version(name), it.0))
        {
            let script = after_options(words, |it| is_among(it, valued));
            let is_inline = words[..words.len() - script.len()]
                .iter()
                .any(|it| is_among(it, inline));
            if let ([script, rest @ ..], false) = (script, is_inline) {
                self.add(script, rest, input, is_here, depth + 1);
            }
        } else if is_among(name, PACKAGE_MANAGERS) {
            let operands = |words| after_options(words, |it| is_among(it, PACKAGE_OPTIONS));
            let words = match operands(words) {
                [verb, rest @ ..] if is_among(verb, "run run-script exec") => operands(rest),
                [verb, _, rest @ ..] if verb == "workspace" => rest,
                [verb, ..] if name == "npm" && !is_among(verb, "start test") => &[],
                words => words,
            };
            let [first, rest @ ..] = words else { return };
            let rest = rest.strip_prefix(&["--".to_owned()]).unwrap_or(rest);
            // A container usually has the project's own package, and the exec gate cannot look into it.
            match (self.opens_scripts || !is_here)
                .then(|| self.package_script(first))
                .flatten()
            {
                Some(script) => {
                    self.add_line(&format!("{script} {}", quoted(rest)), input, is_here, depth)
                }
                None => self.add(first, rest, input, is_here, depth + 1),
            }
        } else if is_among(name, CONTAINERS) {
            self.add_line(&in_container(words), input, false, depth);
        } else if is_among(name, HOSTS) {
            let command = match words {
                [verb, rest @ ..] if is_among(verb, "run exec") => {
                    after_options(rest, |it| is_among(it, "-a --app"))
                }
                _ if name == "heroku" => &[],
                words => words,
            };
            // `heroku run` takes a whole line as one word too.
            let line = if command.len() == 1 {
                command.concat()
            } else {
                quoted(command)
            };
            self.add_line(&line, input, false, depth);
        } else if name == "ssh" {
            let operands = |words| {
                after_options(words, |it| {
                    it.len() == 2 && it.ends_with(|it| SSH_LETTERS.contains(it))
                })
            };
            match (
                operands(operands(words).get(1..).unwrap_or_default()),
                input,
            ) {
                ([], Input::Text(line)) => {
                    self.add_line(&line.text, &Input::Files(Vec::new()), false, depth)
                }
                (command, _) => self.add_line(&command.join(" "), input, false, depth),
            }
        }
    }

    /// A line that cannot be read is left to the program that was given it.
    fn add_line(&mut self, text: &str, input: &Input, is_here: bool, depth: usize) {
        if text.is_empty() || !self.texts.admits(text) {
            return;
        }
        let (text, cwd) = (text.replace(shell::HOLE, "${unknown}"), self.cwd.into());
        let steps = shell::read(&Script {
            text,
            cwd,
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
        let package = self.texts.file(&self.cwd.join("package.json"))?;
        let package: serde_json::Value = serde_json::from_str(&package).ok()?;
        Some(package["scripts"][name].as_str()?.to_owned())
    }
}

/// The line that runs in the container. Empty if none is given.
fn in_container(words: &[String]) -> String {
    let is_switch = |it: &str| {
        is_among(it, CONTAINER_SWITCHES) || it[1..].chars().all(|letter| "itdTPqD".contains(letter))
    };
    let operands = |words| {
        after_options(words, |it| {
            !is_switch(it) && (it.len() == 2 || it.starts_with("--"))
        })
    };
    let verb = match operands(words) {
        [group, rest @ ..] if is_among(group, "compose container") => operands(rest),
        verb => verb,
    };
    let Some((_, rest)) = verb
        .split_first()
        .filter(|(verb, _)| is_among(verb, "exec run"))
    else {
        return String::new();
    };
    let command = operands(rest).get(1..).unwrap_or_default();
    let mut options = rest[..rest.len() - command.len()]
        .iter()
        .flat_map(|it| it.splitn(2, '='));
    match options.find(|it| *it == "--entrypoint").and(options.next()) {
        Some(program) => format!("{program} {}", quoted(command)),
        None => quoted(operands(command)),
    }
}

/// The words from the first operand on.
fn after_options(mut words: &[String], takes_value: impl Fn(&str) -> bool) -> &[String] {
    while let [option, rest @ ..] = words
        && option.starts_with('-')
        && option != "-"
    {
        let values = usize::from(!option.contains('=') && takes_value(option));
        words = rest.get(values..).unwrap_or_default();
    }
    words
}

/// A hole stays outside the single quotes, where it can become an unknown variable.
fn quoted(words: &[String]) -> String {
    let quote = |word: &String| {
        format!(
            "'{}'",
            word.replace('\'', "'\\''").replace(shell::HOLE, "'\"\0\"'")
        )
    };
    Vec::from_iter(words.iter().map(quote)).join(" ")
}
