mod reference;

use clap::Parser;

use super::{CommandHelp, definitions, descendants, own_arguments};
use crate::arguments::Arguments;

/// The words that a shell would give to each `zapbox` in this line.
fn calls(example: &str) -> Vec<Vec<String>> {
    // Nothing is run, so the one substitution gets a value of the kind that it would print.
    let example = example.replace("$(cat /media/stick/head)", &"0".repeat(64));
    let words = shlex::split(&example).unwrap_or_else(|| panic!("bad quoting: {example}"));
    words
        .split(|word| ["|", "<", ">", ">>", "&&", "||"].contains(&word.as_str()))
        .filter_map(|command| {
            let start = command.iter().position(|word| !word.contains('='))?;
            (command[start] == "zapbox").then(|| command[start..].to_vec())
        })
        .collect()
}

#[test]
fn every_command_has_examples_of_itself_and_they_all_parse() {
    let zapbox = definitions();
    let mut faults = Vec::new();
    for command in descendants(&zapbox).into_iter().chain([&zapbox]) {
        let CommandHelp { name, examples, .. } = CommandHelp::of(command);
        if !examples.iter().any(|example| example.contains(&name)) {
            faults.push(format!("{name}: no example"));
        }
        for example in examples {
            let calls = calls(&example);
            if calls.is_empty() {
                faults.push(format!("{name}: no zapbox in {example:?}"));
            }
            let errors = (calls.iter()).filter_map(|call| Arguments::try_parse_from(call).err());
            faults.extend(errors.map(|error| format!("{example}: {error}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_argument_is_explained() {
    for command in descendants(&definitions()) {
        for argument in own_arguments(command) {
            assert!(argument.get_help().is_some(), "{command} {argument}");
        }
    }
}
