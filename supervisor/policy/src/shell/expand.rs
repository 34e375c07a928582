//! From a word as it was written to the arguments that it gives.

use super::Result;
use super::braces::{self, Atom};
use super::tree::{Node, Part, Parts};
use super::value::{HOLE, Value, is_name_char, split_name};
use super::walk::{Input, Walker};

/// What bash puts in the place of `<(..)`.
const PIPE: &str = "/dev/fd/63";

/// The arguments that one word has given so far.
#[derive(Default)]
struct Fields {
    done: Vec<Value>,
    /// `None` until something starts an argument, which `""` does and an empty `$X` does not.
    last: Option<Value>,
}

impl Fields {
    fn push(&mut self, value: &Value) {
        self.last.get_or_insert_default().push(value);
    }

    fn push_unquoted(&mut self, mut value: Value) {
        let class = value
            .text
            .split_once('[')
            .is_some_and(|(_, after)| after.contains(']'));
        value.glob |= class || value.text.contains(['*', '?', '(']);
        self.push(&value);
    }

    fn end(&mut self) {
        self.done.extend(self.last.take());
    }
}

impl Walker {
    pub fn arguments(&mut self, words: &[Parts]) -> Result<Vec<Value>> {
        let mut fields = Fields::default();
        for word in words {
            for atoms in braces::expand(&braces::atoms(word), &mut self.budget)? {
                self.atoms(&atoms, true, &mut fields)?;
                fields.end();
            }
        }
        Ok(fields.done)
    }

    /// Expands a word that is never split, such as an assignment.
    pub fn whole(&mut self, word: &[Part]) -> Result<Value> {
        self.whole_atoms(&braces::atoms(word))
    }

    fn whole_atoms(&mut self, atoms: &[Atom]) -> Result<Value> {
        let mut fields = Fields::default();
        self.atoms(atoms, false, &mut fields)?;
        Ok(fields.last.unwrap_or_default())
    }

    fn atoms(&mut self, atoms: &[Atom], splits: bool, fields: &mut Fields) -> Result<()> {
        let mut bare = String::new();
        let mut is_first = true;
        for atom in atoms.iter().map(Some).chain([None]) {
            let part = match atom {
                Some(Atom::Bare(c)) => {
                    bare.push(*c);
                    continue;
                }
                Some(Atom::Other(part)) => Some(*part),
                None => None,
            };
            let mut text = bare.as_str();
            if is_first && let Some((start, rest)) = self.tilde(text, part.is_none()) {
                self.budget.spend(start.cost())?;
                fields.push(&start);
                text = rest;
            }
            self.budget.spend(1 + text.len())?;
            match (text, splits) {
                ("", _) => {}
                (_, true) => fields.push_unquoted(Value::new(text)),
                (_, false) => fields.push(&Value::new(text)),
            }
            part.map_or(Ok(()), |part| self.part(part, splits, splits, fields))?;
            bare.clear();
            is_first = false;
        }
        Ok(())
    }

    /// Expands the `~` at the start of a word or after `NAME=`, and gives the text that is left.
    fn tilde<'a>(&self, text: &'a str, ends_word: bool) -> Option<(Value, &'a str)> {
        let (name, rest) = split_name(text);
        let (mut start, rest) = match rest.strip_prefix("=~") {
            Some(rest) if !name.is_empty() => (Value::new(format!("{name}=")), rest),
            _ => (Value::default(), text.strip_prefix('~')?),
        };
        let (user, rest) = rest.split_at(rest.find('/').or(ends_word.then_some(rest.len()))?);
        let home = self.state.get("HOME");
        start.push(&match user {
            "" => home,
            "+" => self.state.get("PWD"),
            "-" => self.state.get("OLDPWD"),
            _ if user == home.file_name() => home,
            "root" => Value::new("/root"),
            _ => Value::unknown(Vec::new()),
        });
        Some((start, rest))
    }

    /// `lists` is whether `"$@"` may give several arguments here.
    fn part(&mut self, part: &Part, splits: bool, lists: bool, fields: &mut Fields) -> Result<()> {
        let value = match part {
            Part::Bare(text) | Part::Quoted(text) => Value::new(text),
            Part::Double(parts) | Part::Document(parts) => {
                return parts
                    .iter()
                    .try_for_each(|part| self.part(part, false, lists, fields));
            }
            Part::Variable { name, modifier } => {
                match (&self.state.position.arguments, &name[..]) {
                    (Some(all), "@") if lists && !splits && modifier.is_empty() => {
                        for (place, argument) in all.iter().enumerate() {
                            self.budget.spend(argument.cost())?;
                            if place > 0 {
                                fields.end();
                            }
                            fields.push(argument);
                        }
                        return Ok(());
                    }
                    (Some(all), "@" | "*") if modifier.is_empty() => Value::join(all),
                    _ => self.variable(name, modifier)?,
                }
            }
            Part::Output(body) => {
                let mut output = self.output_of(body, self.input.clone())?;
                output
                    .text
                    .truncate(output.text.trim_end_matches('\n').len());
                output
            }
            Part::Process { body, reads } => self.process(body, *reads)?,
            Part::Arithmetic(parts) => self.arithmetic(parts)?,
        };
        self.budget.spend(value.cost())?;
        if splits && matches!(part, Part::Variable { .. } | Part::Output(_)) {
            return self.split(&value, fields);
        }
        fields.push(&value);
        Ok(())
    }

    fn split(&mut self, value: &Value, fields: &mut Fields) -> Result<()> {
        if self.state.assigned("IFS").is_some() {
            fields.push(&value.with_text(HOLE));
            return Ok(());
        }
        for (place, piece) in value.text.split([' ', '\t', '\n']).enumerate() {
            if place > 0 {
                fields.end();
            }
            if !piece.is_empty() {
                let piece = value.with_text(piece);
                self.budget.spend(piece.cost())?;
                fields.push_unquoted(piece);
            }
        }
        Ok(())
    }

    fn process(&mut self, body: &Node, reads: bool) -> Result<Value> {
        let input = match reads {
            true => Input::stream(Value::unknown(self.input.fed_by().to_vec())),
            false => self.input.clone(),
        };
        Ok(self.output_of(body, input)?.with_text(PIPE))
    }

    /// Any variable that it names may be assigned by it.
    fn arithmetic(&mut self, parts: &[Part]) -> Result<Value> {
        let expression = self.whole(parts)?;
        self.forget_names_in(&expression.text);
        Ok(Value::unknown(expression.fed_by))
    }

    pub fn forget_names_in(&mut self, text: &str) {
        for name in text.split(|c| !is_name_char(c)) {
            if name.starts_with(|c: char| !c.is_ascii_digit()) {
                self.state.set(name, Value::unknown(Vec::new()), false);
            }
        }
    }

    fn variable(&mut self, name: &str, modifier: &[Part]) -> Result<Value> {
        let mut value = self.state.get(name);
        if modifier.is_empty() {
            return Ok(value);
        }
        self.budget.spend(value.cost())?;
        let lead = match modifier {
            [Part::Bare(lead), ..] => lead.as_str(),
            _ => "",
        };
        let operators = [":-", ":=", ":?", "-", "=", "?", "%%", "%", "##", "#"];
        let operator = operators
            .into_iter()
            .find(|operator| lead.starts_with(operator));
        let operator = operator.unwrap_or_default();
        let operand = self.whole_atoms(&braces::atoms(modifier)[operator.len()..])?;
        let affix = operand
            .known()
            .filter(|affix| !affix.contains(['*', '?', '[', '(']));
        let text = match (operator, value.known(), affix) {
            (":?" | "?", ..) => return Ok(value),
            (":-" | ":=", Some(""), _) => Some(operand.text.as_str()),
            (":-" | ":=" | "-" | "=", Some(text), _) if !text.is_empty() => Some(text),
            ("%" | "%%", Some(text), Some(end)) => text.strip_suffix(end).or(Some(text)),
            ("#" | "##", Some(text), Some(start)) => text.strip_prefix(start).or(Some(text)),
            _ => None,
        };
        value.text = text.map_or(HOLE.into(), str::to_owned);
        value.fed_by.extend(operand.fed_by);
        if operator.ends_with('=') {
            self.state.set(name, value.clone(), false);
        }
        Ok(value)
    }
}
