//! Follows a command into the commands that it starts.

use super::interpreters::{self, Source};
use super::value::{HOLE, Value};
use super::walk::{Input, Walker};
use super::wrappers;
use super::{Redirect, Result};
use crate::is_shell;

/// The redirections, handed back when the command turns out to be an ordinary program.
pub type Ordinary = Option<Vec<Redirect>>;

impl Walker {
    pub fn launch(&mut self, words: &[Value], redirects: Vec<Redirect>) -> Result<Ordinary> {
        let Some((program, arguments)) = words.split_first() else {
            return Ok(Some(redirects));
        };
        self.budget
            .spend(words.iter().map(Value::cost).sum::<usize>() / 4)?;
        if let Some((wrapper, arguments)) = wrappers::find(words) {
            return self.unwrap(wrapper, words, arguments, redirects);
        }
        let operands = match arguments {
            [dashes, rest @ ..] if dashes.text == "--" => rest,
            _ => arguments,
        };
        let name = program.file_name();
        let source = match (name, operands) {
            ("eval", _) => Source::Text(Value::join(operands), &[]),
            ("trap", [action, _, ..]) if !action.text.starts_with('-') => {
                Source::Text(action.clone(), &[])
            }
            ("source" | ".", [_, ..]) => interpreters::of_operands(operands),
            ("find" | "gfind", _) => return self.find(words, redirects).map(|()| None),
            ("fish", _) => interpreters::of_fish(arguments),
            _ if is_shell(name) => interpreters::of_shell(arguments),
            _ => return self.interpret(words, interpreters::of_other(name, arguments), redirects),
        };
        self.shell(words, source, redirects)
    }

    /// Other languages are not read, so all that counts is whether a command supplies the program.
    fn interpret(
        &mut self,
        words: &[Value],
        source: Option<Source>,
        redirects: Vec<Redirect>,
    ) -> Result<Ordinary> {
        let supplied = |text: &Value| text.known().is_none() && !text.fed_by.is_empty();
        let fed_by = match (source, &self.input) {
            (Some(Source::Text(text, _)), _) if supplied(&text) => text.fed_by,
            (Some(Source::Input(_)), Input::Stream(text)) if supplied(text) => text.fed_by.clone(),
            (Some(Source::Pipe(fed_by)), _) => fed_by,
            _ => return Ok(Some(redirects)),
        };
        self.record(words, redirects, Some(fed_by)).map(|()| None)
    }

    fn shell(
        &mut self,
        words: &[Value],
        source: Source,
        redirects: Vec<Redirect>,
    ) -> Result<Ordinary> {
        let (text, arguments, input) = match (source, &self.input) {
            (Source::Text(text, arguments), input) => (text, arguments, input.clone()),
            (Source::Input(arguments), Input::Stream(text)) => {
                (Value::clone(text), arguments, Input::none())
            }
            (Source::Pipe(fed_by), _) => (Value::unknown(fed_by), &[][..], Input::none()),
            _ => return Ok(Some(redirects)),
        };
        if text.known().is_none() {
            self.record(words, Vec::new(), Some(text.fed_by.clone()))?;
        }
        let program = &words[..1];
        self.around(redirects, |walker| {
            let walk = |walker: &mut Self| walker.reading(input, |walker| walker.script(&text));
            walker.wrapped(program, |walker| match program[0].text.as_str() {
                "eval" | "source" | "." => walk(walker),
                "trap" => walker.apart(walk),
                _ => walker.apart(|walker| {
                    walker.state.position.shell += 1;
                    walker.state.position.arguments = Some(arguments.into());
                    walk(walker)
                }),
            })
        })?;
        Ok(None)
    }

    /// What is known of a script is read even if the rest is not: it may be enough to deny.
    fn script(&mut self, text: &Value) -> Result<()> {
        if text.text.chars().all(|c| c == HOLE) {
            return Ok(());
        }
        let tree = self.parse(&text.text)?;
        self.node(&tree).map(drop)
    }

    pub fn wrapped<T>(
        &mut self,
        wrapper: &[Value],
        walk: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.wrappers.push(wrapper.to_vec());
        let walked = self.deeper(walk);
        self.wrappers.pop();
        walked
    }
}
