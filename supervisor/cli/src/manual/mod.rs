//! `zapbox completions` and `zapbox man`, made from the definitions that parse the command line.

mod facts;
mod page;

#[cfg(test)]
mod tests;

use clap::{Arg, Command, CommandFactory};
use clap_complete::Shell;

use crate::arguments::Arguments;
use crate::out;

pub fn completions(shell: Shell) {
    let mut zapbox = without_hidden(&definitions()).version(env!("CARGO_PKG_VERSION"));
    clap_complete::generate(shell, &mut zapbox, "zapbox", &mut out::Writer);
}

pub fn man() {
    out::settle(page::write(&definitions(), &mut out::Writer));
}

/// Every command, with its full name and its usage filled in.
fn definitions() -> Command {
    let mut zapbox = Arguments::command().disable_help_subcommand(true);
    zapbox.build();
    zapbox
}

/// `clap_complete` offers hidden commands and flags too, and clap cannot remove one.
fn without_hidden(command: &Command) -> Command {
    Command::new(&*command.get_name().to_owned().leak())
        .about(command.get_about().cloned().unwrap_or_default())
        .disable_help_subcommand(true)
        .args(own_arguments(command))
        .subcommands(children(command).map(without_hidden))
}

fn children(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|it| !it.is_hide_set())
}

/// The visible commands below `command`, each followed by its own.
fn descendants(command: &Command) -> Vec<&Command> {
    children(command)
        .flat_map(|child| [vec![child], descendants(child)].concat())
        .collect()
}

fn own_arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|it| is_own(it))
}

/// Visible, and not one of those that clap adds.
fn is_own(argument: &Arg) -> bool {
    !argument.is_hide_set() && argument.get_id() != "help" && argument.get_id() != "version"
}

/// What a command's help says besides its arguments, as plain text.
struct CommandHelp {
    /// Such as `zapbox rule add`.
    name: String,
    usages: Vec<String>,
    about: String,
    /// What stands between the arguments and the examples.
    notes: String,
    examples: Vec<String>,
}

impl CommandHelp {
    fn of(command: &Command) -> CommandHelp {
        let text = |text: Option<_>| text.map(ToString::to_string).unwrap_or_default();
        let lines = |text: &str| Vec::from_iter(text.trim().lines().map(|it| it.trim().to_owned()));
        let after = text(command.get_after_help());
        let (notes, examples) = after.split_once("Examples:").unwrap_or((&after, ""));
        let usage = command.clone().render_usage().to_string();
        CommandHelp {
            name: command.get_bin_name().unwrap_or("zapbox").to_owned(),
            usages: lines(usage.trim_start_matches("Usage:")),
            about: text(command.get_long_about().or(command.get_about())),
            notes: notes.trim().to_owned(),
            examples: lines(examples),
        }
    }
}
