//! Takes a wrapper off the command that it starts.

use std::borrow::Cow;
use std::ffi::OsStr;

use super::interpreters::leading_options;
use super::launch::Ordinary;
use super::tree::Node;
use super::value::{HOLE, Value, feeders, split_name};
use super::walk::{Input, Walker};
use super::wrappers::{Operands, Wrapper};
use super::{Redirect, Result};
use crate::arguments::Arguments;

impl Walker {
    pub fn unwrap(
        &mut self,
        wrapper: &Wrapper,
        words: &[Value],
        arguments: &[Value],
        redirects: Vec<Redirect>,
    ) -> Result<Ordinary> {
        let (options, operands) =
            leading_options(wrapper.options, wrapper.skipped(arguments), arguments);
        if options.has_any("IDLE help version") {
            return Ok(Some(redirects));
        }
        let is_setting =
            |word: &&Value| word.text == "-" || split_name(&word.text).1.starts_with('=');
        let (settings, operands) =
            operands.split_at(operands.iter().take_while(is_setting).count());
        let own = &words[..words.len() - operands.len()];
        let command = self.wrapped_command(wrapper, &options, own, operands)?;
        if command.is_empty() {
            return Ok(Some(redirects));
        }
        if wrapper.acts {
            self.record(words, Vec::new(), None)?;
        }
        let input = match wrapper.operands {
            Operands::CommandWithInput | Operands::ScriptWithInput => Input::none(),
            _ => self.input.clone(),
        };
        let start = |walker: &mut Self| {
            for setting in settings.iter().filter(|setting| setting.text != "-") {
                walker.assign(setting, true)?;
            }
            for folder in options.values("CHDIR") {
                let folder = Value::new(folder.to_string_lossy());
                walker.state.enter(walker.state.folders_at(&folder));
            }
            walker.reading(input, |walker| walker.run(&command, redirects))
        };
        self.wrapped(own, |walker| match wrapper.operands {
            Operands::Builtin => start(walker),
            _ => walker.apart(start),
        })?;
        Ok(None)
    }

    /// The command that a wrapper starts. Empty if it starts none.
    fn wrapped_command<'a>(
        &mut self,
        wrapper: &Wrapper,
        options: &Arguments,
        own: &[Value],
        operands: &'a [Value],
    ) -> Result<Cow<'a, [Value]>> {
        let option = |name: &str, between: &str| {
            let texts: Vec<_> = options.values(name).map(OsStr::to_string_lossy).collect();
            (!texts.is_empty()).then(|| Value {
                fed_by: feeders(own),
                ..Value::new(texts.join(between))
            })
        };
        let in_shell = |script: Value| vec![Value::new("sh"), Value::new("-c"), script];
        if let Some(script) = option("SCRIPT", "\n") {
            return Ok(in_shell(script).into());
        }
        if let Some(text) = option("SPLIT", " ") {
            // The text may hold more of the wrapper's own options.
            return Ok([&own[..1], &self.split_words(&text)?, operands]
                .concat()
                .into());
        }
        let mark = option("REPLACE", "").map(|mark| mark.text);
        let mark = mark.or_else(|| options.has("REPLACE").then(|| "{}".to_owned()));
        let from_input = || Value::unknown(self.input.fed_by().to_vec());
        Ok(Cow::Owned(match (wrapper.operands, operands) {
            (Operands::CommandOrShell, []) if matches!(self.input, Input::Stream(_)) => {
                vec![Value::new("sh")]
            }
            (Operands::ScriptWithInput, []) => in_shell(from_input()),
            (Operands::Data, _) | (_, []) => Vec::new(),
            (Operands::Script, _) => in_shell(Value::join(operands)),
            (Operands::ScriptWithInput, _) => {
                let mut groups = operands.split(|word| word.text.starts_with(":::"));
                let mut script = Value::join(groups.next().unwrap_or_default());
                let mark = mark.as_deref().unwrap_or("{}");
                // The items are quoted, so they cannot add commands.
                script.text = match script.text.contains(mark) {
                    true => script.text.replace(mark, "\"$1\""),
                    false => script.text + " \"$@\"",
                };
                [in_shell(script), vec![Value::new("sh"), from_input()]].concat()
            }
            (Operands::CommandWithInput, _) => {
                let is_plain = |text: &&str| !text.contains(['\'', '"', '\\']);
                let is_usual = !options.has_any("delimiter arg-file");
                let text = self.input.text().filter(is_plain).filter(|_| is_usual);
                let texts: Option<Vec<&str>> = text.map(|text| text.split_whitespace().collect());
                let items = match (texts, &mark) {
                    (Some(texts), None) => texts.into_iter().map(Value::new).collect(),
                    (Some(texts), Some(_)) if texts.len() == 1 => vec![Value::new(texts[0])],
                    _ => vec![from_input()],
                };
                match mark {
                    Some(mark) => self.replace(operands, &mark, &items[0])?,
                    None => [operands, &items].concat(),
                }
            }
            _ => return Ok(operands.into()),
        }))
    }

    /// `env -S` quotes much as a shell does.
    fn split_words(&mut self, text: &Value) -> Result<Vec<Value>> {
        if let Node::Sequence(nodes) =
            self.parse(&format!("env {}", text.text.replace("\\_", " ")))?
            && let [Node::Simple { words, .. }] = &nodes[..]
        {
            return self.arguments(words.get(1..).unwrap_or_default());
        }
        Ok(vec![text.with_text(HOLE)])
    }

    /// Puts `item` in the place of each `mark`.
    pub fn replace(&mut self, words: &[Value], mark: &str, item: &Value) -> Result<Vec<Value>> {
        let mut words = words.to_vec();
        for word in words.iter_mut().filter(|word| word.text.contains(mark)) {
            self.budget
                .spend(word.text.matches(mark).count() * item.cost())?;
            word.text = word.text.replace(mark, &item.text);
            word.fed_by.extend(&item.fed_by);
        }
        Ok(words)
    }
}
