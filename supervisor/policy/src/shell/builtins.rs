//! The builtins that change what later commands mean.

use std::sync::Arc;

use super::Result;
use super::call::DECLARATIONS;
use super::state::{Folders, nowhere};
use super::value::{Value, split_name};
use super::walk::Walker;

impl Walker {
    /// Called once the builtin's own step is recorded.
    pub fn builtin(&mut self, words: &[Value]) -> Result<()> {
        let Some((program, arguments)) = words.split_first() else {
            return Ok(());
        };
        let is_option = |word: &&Value| word.text.len() > 1 && word.text.starts_with('-');
        let (options, operands) =
            arguments.split_at(arguments.iter().take_while(is_option).count());
        let has = |letter: char| options.iter().any(|option| option.text.contains(letter));
        match program.text.as_str() {
            "cd" => self.state.enter(self.destination(operands.first())),
            "pushd" => match operands.first() {
                Some(folder) if options.is_empty() && !folder.text.starts_with('+') => {
                    self.state.push_folder(self.destination(Some(folder)));
                }
                _ => self.state.push_folder(nowhere()),
            },
            "popd" if arguments.is_empty() => self.state.pop_folder(),
            "popd" => self.state.enter(nowhere()),
            "shift" => self.state.position.arguments = None,
            "set" if has_operands(arguments) => self.state.position.arguments = None,
            "unset" if !has('f') => {
                for name in operands {
                    self.state.set(&name.text, Value::default(), false);
                }
            }
            "read" | "mapfile" | "readarray" | "getopts" => self.read_into(arguments)?,
            "printf" if has('v') => self.read_into(&arguments[..arguments.len().min(2)])?,
            "let" => self.forget_names_in(&Value::join(arguments).text),
            "alias" => operands.iter().try_for_each(|alias| self.alias(alias))?,
            name if DECLARATIONS.contains(&name) => {
                // These options make the value a reference, a number or another case.
                let is_plain = !"nilu".chars().any(has);
                for operand in operands {
                    self.declare(operand, is_plain, name == "export" || has('x'))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn destination(&self, target: Option<&Value>) -> Folders {
        match target {
            None => self.state.folders_at(&self.state.get("HOME")),
            Some(target) if target.text == "-" => self.state.position.previous.clone(),
            Some(_) if self.state.assigned("CDPATH").is_some() => nowhere(),
            Some(target) => self.state.folders_at(target),
        }
    }

    /// Any of the words may be a variable's name.
    fn read_into(&mut self, words: &[Value]) -> Result<()> {
        let own_step = self.steps.len().checked_sub(1);
        let fed_by = self.input.fed_by().iter().copied().chain(own_step);
        let value = Value::unknown(fed_by.collect());
        for word in words {
            self.budget.spend(value.cost())?;
            let name = split_name(word.text.trim_start_matches("-v")).0;
            if name.starts_with(|c: char| !c.is_ascii_digit()) {
                self.state.set(name, value.clone(), false);
            }
        }
        Ok(())
    }

    fn declare(&mut self, operand: &Value, is_plain: bool, export: bool) -> Result<()> {
        let (name, rest) = split_name(&operand.text);
        if is_plain && !rest.is_empty() {
            return self.assign(operand, export);
        }
        let value = match is_plain && export {
            true => self.state.get(name),
            false => Value::unknown(operand.fed_by.clone()),
        };
        self.budget.spend(value.cost())?;
        self.state.set(name, value, export);
        Ok(())
    }

    fn alias(&mut self, definition: &Value) -> Result<()> {
        let Some((name, text)) = definition.text.split_once('=') else {
            return Ok(());
        };
        let body = self.parse(&format!("{text} \"$@\""))?;
        self.deeper(|walker| walker.define(name, Arc::new(body)))
    }
}

/// Whether `set` is given new arguments, and not only options such as `-eo pipefail`.
fn has_operands(arguments: &[Value]) -> bool {
    let mut words = arguments.iter().map(|word| word.text.as_str());
    while let Some(word) = words.next() {
        if word == "--" || !word.starts_with(['-', '+']) {
            return true;
        }
        if word.ends_with('o') {
            words.next();
        }
    }
    false
}
