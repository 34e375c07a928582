//! One simple command: its assignments, redirections and words, and the step that it leaves.

use std::mem;

use super::limits::OVERHEAD;
use super::tree::{Node, Opens, Part, Parts, Redirection};
use super::value::{Value, split_name};
use super::walk::{Input, Printed, Walker};
use super::{Redirect, Result, Step, output};

/// Builtins whose arguments are assignments, and so are not split.
pub const DECLARATIONS: [&str; 5] = ["export", "declare", "typeset", "local", "readonly"];

impl Walker {
    pub fn simple(
        &mut self,
        assignments: &[Parts],
        words: &[Parts],
        redirections: &[Redirection],
    ) -> Result<Printed> {
        let words = self.command_words(words)?;
        let (redirects, input) = self.open(redirections)?;
        let mut replaced = Vec::new();
        for assignment in assignments {
            let value = self.whole(assignment)?;
            let name = split_name(&value.text).0;
            if !words.is_empty() {
                replaced.push((name.to_owned(), self.state.assigned(name).cloned()));
            }
            self.assign(&value, !words.is_empty())?;
        }
        let writes = redirections.iter().any(|redirection| !redirection.is_input);
        let printed = self.reading(input, |walker| walker.call(&words, redirects))?;
        for (name, old) in replaced.into_iter().rev() {
            self.state.replace(&name, old);
        }
        Ok(printed.filter(|_| !writes))
    }

    fn command_words(&mut self, words: &[Parts]) -> Result<Vec<Value>> {
        let declares = matches!(
            words.first().map(Vec::as_slice),
            Some([Part::Bare(program)]) if DECLARATIONS.contains(&program.as_str())
        );
        if declares {
            return words.iter().map(|word| self.whole(word)).collect();
        }
        self.arguments(words)
    }

    /// `NAME=value` or `NAME+=more`. An array is not followed.
    pub fn assign(&mut self, assignment: &Value, export: bool) -> Result<()> {
        let (name, rest) = split_name(&assignment.text);
        let value = match rest.split_once('=') {
            Some(("", text)) if !text.starts_with('(') => assignment.with_text(text),
            Some(("+", text)) if !text.starts_with('(') => {
                let mut value = self.state.get(name);
                value.push(&assignment.with_text(text));
                value
            }
            _ => Value::unknown(assignment.fed_by.clone()),
        };
        self.budget.spend(value.cost())?;
        self.state.set(name, value, export);
        Ok(())
    }

    pub fn redirected(&mut self, body: &Node, redirections: &[Redirection]) -> Result<Printed> {
        let (redirects, input) = self.open(redirections)?;
        self.reading(input, |walker| {
            walker.around(redirects, |walker| walker.node(body))
        })?;
        Ok(None)
    }

    /// Redirections that hold for several commands get steps of their own: what is read comes
    /// before those commands and feeds them, and what is written comes after and is fed by them.
    pub fn around<T>(
        &mut self,
        redirects: Vec<Redirect>,
        walk: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (reads, writes): (Vec<_>, Vec<_>) = redirects
            .into_iter()
            .partition(|redirect| matches!(redirect, Redirect::Read(_)));
        let (first, folders) = (self.steps.len(), self.state.position.folders.clone());
        let mut input = self.input.clone();
        if !reads.is_empty() {
            self.record(&[], reads, None)?;
            if let Input::File(fed_by) = &mut input {
                *fed_by = (first..self.steps.len()).collect();
            }
        }
        let walked = self.reading(input, walk)?;
        if !writes.is_empty() {
            let written = Input::stream(Value::unknown((first..self.steps.len()).collect()));
            self.apart(|walker| {
                walker.state.position.folders = folders;
                walker.reading(written, |walker| walker.record(&[], writes, None))
            })?;
        }
        Ok(walked)
    }

    fn open(&mut self, redirections: &[Redirection]) -> Result<(Vec<Redirect>, Input)> {
        let (mut redirects, mut input) = (Vec::new(), self.input.clone());
        for redirection in redirections {
            let (opens, is_input) = (redirection.opens, redirection.is_input);
            let targets = match opens {
                Opens::Text => vec![self.whole(&redirection.target)?],
                _ => self.arguments(std::slice::from_ref(&redirection.target))?,
            };
            for target in targets {
                let is_descriptor = target.text.bytes().all(|byte| byte.is_ascii_digit());
                if matches!(opens, Opens::Read | Opens::Both) {
                    redirects.push(Redirect::Read(target.clone()));
                }
                if matches!(opens, Opens::Write | Opens::Both)
                    || (opens == Opens::Copy && !is_input && !is_descriptor)
                {
                    redirects.push(Redirect::Write(target.clone()));
                }
                input = match opens {
                    _ if !is_input => continue,
                    Opens::Text => Input::stream(target),
                    _ if opens == Opens::Copy || is_open_file(&target) => {
                        Input::stream(Value::unknown([input.fed_by(), &target.fed_by].concat()))
                    }
                    _ => Input::File(target.fed_by.into()),
                };
                self.budget.spend(input.fed_by().len())?;
            }
        }
        Ok((redirects, input))
    }

    fn call(&mut self, words: &[Value], redirects: Vec<Redirect>) -> Result<Printed> {
        // The program of the same name is judged as well: the definition may not have been reached.
        let is_function = self.call_function(words)?;
        let printed = self.run(words, redirects)?;
        Ok(printed.filter(|_| !is_function))
    }

    fn call_function(&mut self, words: &[Value]) -> Result<bool> {
        let Some((name, arguments)) = words.split_first() else {
            return Ok(false);
        };
        let Some(function) = self.functions.get_mut(&name.text) else {
            return Ok(false);
        };
        let body = function.body.clone();
        // This call shows what `"$@"` runs, which the definition could not.
        for step in &mut self.steps[mem::take(&mut function.defined)] {
            if step.words.first().is_some_and(|it| it.known().is_none()) {
                (step.words, step.opaque) = (Vec::new(), None);
            }
        }
        // A call from within is read once more, with unknown arguments, and then no further.
        let arguments = match function.calls {
            0 => Some(arguments.into()),
            1 => None,
            _ => return Ok(true),
        };
        function.calls += 1;
        let effects = self.branch(|walker| {
            let outer = mem::replace(&mut walker.state.position.arguments, arguments);
            walker.deeper(|walker| walker.node(&body))?;
            walker.state.position.arguments = outer;
            Ok(())
        })?;
        if let Some(function) = self.functions.get_mut(&name.text) {
            function.calls = function.calls.saturating_sub(1);
        }
        self.merge(vec![effects])?;
        Ok(true)
    }

    /// Runs a program or a builtin. Wrappers come back here with what they wrap.
    pub fn run(&mut self, words: &[Value], redirects: Vec<Redirect>) -> Result<Printed> {
        let Some(program) = words.first() else {
            if !redirects.is_empty() {
                self.record(words, redirects, None)?;
            }
            return Ok(None);
        };
        if program.exact().is_none() {
            self.record(words, redirects, Some(program.fed_by.clone()))?;
            return Ok(None);
        }
        let Some(redirects) = self.launch(words, redirects)? else {
            return Ok(None);
        };
        self.record(words, redirects, None)?;
        self.builtin(words)?;
        let printed = output::printed(words, &self.input, &self.state);
        self.budget.spend(printed.as_ref().map_or(0, String::len))?;
        Ok(printed)
    }

    /// Adds one step for each folder that the command may run in.
    pub fn record(
        &mut self,
        words: &[Value],
        redirects: Vec<Redirect>,
        opaque: Option<Vec<usize>>,
    ) -> Result<()> {
        let step = Step {
            words: words.to_vec(),
            wrappers: self.wrappers.clone(),
            cwd: None,
            env: self.state.exports(),
            redirects,
            fed_by: self.input.fed_by().to_vec(),
            input: match &self.input {
                Input::Stream(text) => Some(text.clone()),
                Input::File(_) => None,
            },
            opaque,
        };
        let words = words.iter().chain(step.wrappers.iter().flatten());
        let env = step.env.iter().map(|(name, it)| name.len() + it.cost());
        let size = words.map(Value::cost).chain(env).sum::<usize>() + 8 * step.fed_by.len();
        for cwd in self.state.position.folders.iter().cloned() {
            let folder = cwd.as_ref().map_or(0, |cwd| cwd.as_os_str().len());
            self.budget.spend(2 * OVERHEAD + size + folder / 2)?;
            self.steps.push(Step {
                cwd,
                ..step.clone()
            });
        }
        Ok(())
    }
}

/// A name for a descriptor, such as a pipe, rather than for a file on a disk.
pub fn is_open_file(path: &Value) -> bool {
    let starts = ["/dev/stdin", "/dev/fd/", "/proc/self/fd/"];
    starts.iter().any(|start| path.text.starts_with(start))
}
