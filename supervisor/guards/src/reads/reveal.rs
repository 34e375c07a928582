//! Shows a masked file, and asks once whether the project's own code may have what it needs of it.

use std::ffi::OsString;
use std::path::Path;

use zapbox_base::Shown;
use zapbox_base::paths::without_dots;
use zapbox_base::secrets::{Use, Value};
use zapbox_profiles::Fact;
use zapbox_sandbox::files::{Actor, Read, View};

use super::ReadGuard;
use super::ask::{Answer, is_named_by};
use super::fields::last_name;
use super::masks::{LARGEST_FILE, names_of};
use super::names::{SecretFile, holds_values};
use crate::loans::KEPT_ENDS;

/// By the start of their names.
const INTERPRETERS: &str =
    "node bun deno tsx python pypy ruby php perl java dotnet beam lua Rscript julia";
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];

impl ReadGuard {
    pub(super) fn view_masked(&self, actor: &Actor, read: &Read) -> View {
        let path = read.path;
        // A `.env` may be a link to a file with any name.
        if holds_values(read.named) && read.named.file_name() != path.file_name() {
            self.note_link(without_dots(&actor.cwd().join(read.named)), path);
        }
        let Some(kind) = self.kind_of(path) else {
            return View::Real;
        };
        let Some(content) = (read.content)() else {
            let is_no_key = kind == SecretFile::Key && read.file.size > LARGEST_FILE;
            return if is_no_key { View::Real } else { View::Refused };
        };
        let mut values = self.hidden_values(path, kind, &content);
        if !values.is_empty() {
            self.remember(path);
            self.note_keys(path, &content, &values, Some(actor));
        }
        let is_agents = kind == SecretFile::Agents;
        let is_lent = |value: &Value| {
            self.loans.is_lent(last_name(&value.name))
                || (self.loans.lends_login() && value.name.starts_with(KEPT_ENDS))
                || (self.loans.lends_projects_npmrc()
                    && path == self.scratch.project.join(".npmrc"))
                || ((is_agents || self.reading.is_loaded_key(&value.name))
                    && self.loans.is_login(&value.name))
        };
        // No reader is shown these, and no question is about them.
        let lent = Vec::from_iter(values.extract_if(.., |value| is_lent(value)));
        if is_agents && !lent.is_empty() && self.scratch.is_first_agent(actor) {
            self.loans.note_store(path, &content);
        }
        let is_login = |value: &Value| match is_agents {
            true => !self.is_for_others(path, &value.name) && !self.is_other_projects(&value.name),
            false => self.reading.is_loaded_key(&value.name),
        };
        if values.iter().any(is_login) && self.is_the_agent(actor) {
            values.retain(|value| !is_login(value));
        }
        // The agent renews its servers' tokens, so there an answer is about the name.
        let digest = |value: &Value| match is_agents {
            true => self.placeholders.digest(value.name.as_bytes()),
            false => self.placeholders.digest(&content[value.whole.clone()]),
        };
        let has = |fact: fn(_, _) -> Fact, value: &Value| {
            self.answers.has(&fact(path.to_owned(), digest(value)))
        };
        let is_needed = |value: &Value| match is_agents {
            true => !self.is_other_projects(&value.name),
            false => value.kind == Use::Needed,
        };
        // A search through the project comes upon a key without asking for it.
        let is_wanted = || match kind {
            SecretFile::Agents => self.is_the_agent(actor),
            SecretFile::Key if is_named_by(actor, path) => true,
            _ => self.is_projects_code(actor, path),
        };
        if values.iter().any(is_needed) && is_wanted() {
            values.retain(|value| !has(Fact::Reveal, value));
            let open = Vec::from_iter(
                values
                    .iter()
                    .filter(|it| is_needed(it) && !has(Fact::Mask, it)),
            );
            if !open.is_empty() {
                let names = names_of(open.iter().map(|value| value.name.as_str()));
                let reader = if is_agents {
                    "the agent, and what it starts with it,"
                } else {
                    "the project's own code"
                };
                return self.ask_to_reveal(
                    actor,
                    path,
                    (names, reader),
                    open.into_iter().map(digest).collect(),
                );
            }
        }
        // Even with nothing to mask: the real file's descriptor would show what the owner adds later.
        let shown = self.mask(&content, values.iter().chain(&lent));
        View::Instead(if is_agents {
            self.loans.without_logins(shown)
        } else {
            shown
        })
    }

    /// Whether the agent would hand this value of its settings to an MCP server or to its commands.
    pub(super) fn is_for_others(&self, file: &Path, name: &str) -> bool {
        let is_mcps = |name: &str| name.to_ascii_lowercase().contains("mcp");
        let is_variable = name.starts_with("env.") || name.contains("environment");
        is_mcps(name)
            || file
                .iter()
                .rev()
                .take(2)
                .any(|it| it.as_encoded_bytes().starts_with(b"mcp"))
            || (is_variable && !self.reading.is_agents_key(last_name(name)))
    }

    /// An agent keeps what it knows of each project under that project's path.
    fn is_other_projects(&self, name: &str) -> bool {
        let is_in = |rest: &str, project: &Path| {
            let below = project.to_str().and_then(|it| rest.strip_prefix(it));
            below.is_some_and(|it| it.starts_with(['.', '/']))
        };
        let projects = &self.agent_state.history.projects;
        (name.strip_prefix("projects."))
            .is_some_and(|rest| !projects.iter().any(|it| is_in(rest, it)))
    }

    fn ask_to_reveal(
        &self,
        actor: &Actor,
        path: &Path,
        (names, reader): (String, &str),
        digests: Vec<String>,
    ) -> View {
        let what = format!(
            "reads {} from {}. A yes gives {reader} the real value from now on, and a no a placeholder",
            Shown::text(names.as_ref()),
            Shown::text(path.as_os_str()),
        );
        let (file, first) = (path.to_owned(), digests[0].clone());
        let is_settled = move |guard: &ReadGuard| {
            [Fact::Reveal, Fact::Mask]
                .iter()
                .any(|fact| guard.answers.has(&fact(file.clone(), first.clone())))
        };
        let file = path.to_owned();
        self.ask(
            actor,
            path,
            vec![self.ruling(&what, path)],
            is_settled,
            move |guard, answer| {
                for digest in digests {
                    match answer {
                        Answer::Yes | Answer::Always => {
                            guard.answers.save(Fact::Reveal(file.clone(), digest))
                        }
                        Answer::No => guard.answers.save(Fact::Mask(file.clone(), digest)),
                        Answer::Silence => guard.answers.note(Fact::Mask(file.clone(), digest)),
                    }
                }
                true
            },
        )
    }

    /// Whether the reader is a program that was built here, or an interpreter with a script. The
    /// agent and the tools that it looks at files with are neither.
    fn is_projects_code(&self, actor: &Actor, path: &Path) -> bool {
        let Some((process, program)) = actor
            .lineage()
            .first()
            .and_then(|it| Some((it, it.program.as_deref()?)))
        else {
            return false;
        };
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let args = process.argv.get(1..).unwrap_or_default();
        let options = args
            .iter()
            .filter_map(|it| it.to_str())
            .take_while(|it| it.starts_with('-'));
        let is_shell = SHELLS.contains(&&*name);
        // The letters of the options that take a program's text.
        let letters: &[char] = match () {
            _ if is_shell || name.starts_with("py") => &['c'],
            _ if name.starts_with("java") => &[],
            _ if name.starts_with("php") => &['r'],
            _ => &['e', 'p', 'E'],
        };
        let is_inline = |option: &str| {
            matches!(option, "-" | "--eval" | "--print")
                || (!option.starts_with("--") && option.ends_with(letters))
        };
        let is_script = |arg: &OsString| {
            actor.cwd().join(arg).is_file() && Some(arg.as_os_str()) != path.file_name()
        };
        let runs_script = !options.clone().any(is_inline)
            && match is_shell {
                true => args.iter().any(is_script),
                false => INTERPRETERS.split(' ').any(|start| name.starts_with(start)),
            };
        let is_built_here = self
            .gate
            .policy()
            .places()
            .writable
            .iter()
            .any(|root| program.starts_with(root));
        (runs_script || is_built_here) && !self.scratch.lineage(process.process.pid).is_the_agent()
    }
}
