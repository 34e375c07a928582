//! The commands that `find` runs on what it finds.

use super::state::nowhere;
use super::value::{HOLE, Value};
use super::walk::Walker;
use super::{Redirect, Result};

const ACTIONS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];

impl Walker {
    pub fn find(&mut self, words: &[Value], redirects: Vec<Redirect>) -> Result<()> {
        let first = self.steps.len();
        self.record(words, redirects, None)?;
        let found = Value::unknown((first..self.steps.len()).collect());
        let operands = words[1..]
            .iter()
            .skip_while(|word| ["-H", "-L", "-P"].contains(&&word.text[..]));
        let starts: Vec<&Value> = operands
            .take_while(|word| !word.text.starts_with(['-', '(', '!']))
            .collect();
        // What it finds lies below where it starts.
        let below = |start: &&Value| {
            found.with_text(format!("{}/{HOLE}", start.text.trim_end_matches('/')))
        };
        let items: Vec<Value> = match starts.is_empty() {
            true => vec![below(&&Value::new("."))],
            false => starts.iter().map(below).collect(),
        };
        let mut rest = words;
        while let Some(place) = rest
            .iter()
            .position(|word| ACTIONS.contains(&&word.text[..]))
        {
            let moves = rest[place].text.ends_with("dir");
            let after = &rest[place + 1..];
            let ends = |end: &usize| {
                after[*end].text == ";"
                    || (after[*end].text == "+" && rest[place + end].text == "{}")
            };
            let (command, later) =
                after.split_at((0..after.len()).find(ends).unwrap_or(after.len()));
            for item in &items {
                let command = self.replace(command, "{}", item)?;
                self.apart(|walker| {
                    if moves {
                        walker.state.enter(nowhere());
                    }
                    walker.budget.spend(item.cost())?;
                    walker.wrapped(&words[..1], |walker| walker.run(&command, Vec::new()))
                })?;
            }
            rest = later;
        }
        Ok(())
    }
}
