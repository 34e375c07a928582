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
        let mut starts: Vec<&str> = (words[1..].iter().map(|word| word.text.as_str()))
            .skip_while(|word| ["-H", "-L", "-P"].contains(word))
            .take_while(|word| !word.starts_with(['-', '(', '!']))
            .collect();
        if starts.is_empty() {
            starts.push(".");
        }
        let mut rest = words;
        let is_action = |word: &Value| ACTIONS.contains(&word.text.as_str());
        while let Some(place) = rest.iter().position(is_action) {
            let moves = rest[place].text.ends_with("dir");
            let after = &rest[place + 1..];
            let ends = |end: &usize| {
                after[*end].text == ";"
                    || (after[*end].text == "+" && rest[place + end].text == "{}")
            };
            let (command, later) =
                after.split_at((0..after.len()).find(ends).unwrap_or(after.len()));
            for start in &starts {
                // What it finds lies below where it starts.
                let item = found.with_text(format!("{}/{HOLE}", start.trim_end_matches('/')));
                let command = self.replace(command, "{}", &item)?;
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
