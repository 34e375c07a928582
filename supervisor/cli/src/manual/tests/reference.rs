//! Makes `docs/commands.md`, and checks that the committed file is what it makes.

use std::{env, fs};

use clap::{Arg, Command};

use crate::manual::facts::TABLES;
use crate::manual::{CommandHelp, children, definitions, descendants, own_arguments};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/commands.md");
const REGENERATE: &str = "UPDATE_DOCS=1 cargo test --workspace --bin zapbox reference";

#[test]
fn the_command_reference_is_up_to_date() {
    let fresh = reference(&definitions());
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(FILE, &fresh).unwrap();
    }
    assert!(
        fs::read_to_string(FILE).unwrap() == fresh,
        "docs/commands.md is stale. To regenerate it: {REGENERATE}"
    );
}

fn reference(zapbox: &Command) -> String {
    let mut blocks = vec![
        "# Commands".to_owned(),
        format!(
            "<!-- Made from the definitions in supervisor/cli. To regenerate: {REGENERATE} -->"
        ),
        "`zapbox COMMAND --help` and `zapbox man` say the same as this page.".to_owned(),
        prose(&CommandHelp::of(zapbox).notes),
    ];
    let index = children(zapbox).map(|command| {
        let name = command.get_name();
        let about = command.get_about().unwrap_or_default().to_string();
        (format!("[{name}](#zapbox-{name})"), prose(&about))
    });
    blocks.push(table("Command", index));
    blocks.extend(descendants(zapbox).into_iter().flat_map(section));
    for (title, rows) in TABLES {
        let rows = (rows.iter()).map(|(term, meaning)| (format!("`{term}`"), prose(meaning)));
        blocks.extend([format!("## {title}"), table(title, rows)]);
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn section(command: &Command) -> [String; 6] {
    let entry = CommandHelp::of(command);
    let level = "#".repeat(entry.name.split(' ').count());
    let arguments = own_arguments(command).map(|it| (format!("`{it}`"), meaning(it)));
    [
        format!("{level} {}", entry.name),
        prose(entry.about.trim_end_matches('.')) + ".",
        format!("`{}`", entry.usages.join("` or `")),
        table("Argument", arguments),
        prose(&entry.notes),
        format!("```sh\n{}\n```", entry.examples.join("\n")),
    ]
}

fn meaning(argument: &Arg) -> String {
    let mut text = argument.get_help().unwrap_or_default().to_string();
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values();
        let names = Vec::from_iter(values.iter().map(|value| value.get_name()));
        if !names.is_empty() && !argument.is_hide_possible_values_set() {
            text += &format!(" [one of: {}]", names.join(", "));
        }
        for default in argument.get_default_values() {
            text += &format!(" [default: {}]", default.display());
        }
    }
    prose(text.trim())
}

/// Empty if there are no rows.
fn table(heading: &str, rows: impl Iterator<Item = (String, String)>) -> String {
    let cell = |text: String| text.replace('|', "\\|");
    let rows = rows.map(|(term, meaning)| format!("\n| {} | {} |", cell(term), cell(meaning)));
    match rows.collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => format!("| {heading} | Meaning |\n|---|---|{rows}"),
    }
}

/// Escapes what Markdown would act on, except in the code spans that help texts share with it.
fn prose(text: &str) -> String {
    let mut is_code = false;
    let mut escaped = String::new();
    for character in text.chars() {
        is_code ^= character == '`';
        if !is_code && "*<~$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
