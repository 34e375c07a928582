//! The man page. `clap_mangen` would make one for each command; this joins their parts into one.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::facts::TABLES;
use super::{CommandHelp, descendants, is_own};

pub fn write(zapbox: &Command, output: &mut dyn Write) -> io::Result<()> {
    let man = Man::new(zapbox.clone()).title("ZAPBOX").date("\"\"");
    man.render_title(output)?;
    // Flags and paths must not be hyphenated or spread.
    (Roff::new().control("nh", []).control("ad", ["l"])).to_writer(output)?;
    man.render_name_section(output)?;
    man.render_synopsis_section(output)?;
    man.render_description_section(output)?;
    write_ending(&CommandHelp::of(zapbox), output)?;

    Roff::new().control("SH", ["COMMANDS"]).to_writer(output)?;
    for command in descendants(zapbox) {
        write_command(command, output)?;
    }

    let mut roff = Roff::new();
    for (title, rows) in TABLES {
        roff.control("SH", [title.to_uppercase().as_str()]);
        for &(term, meaning) in rows {
            roff.control("TP", []).text([bold(term)]);
            roff.text([roman(meaning)]);
        }
    }
    roff.to_writer(output)
}

fn write_command(command: &Command, output: &mut dyn Write) -> io::Result<()> {
    let entry = CommandHelp::of(command);
    let mut roff = Roff::new();
    roff.control("SS", [entry.name.as_str()]);
    for usage in &entry.usages {
        roff.text([bold(usage)]).control("br", []);
    }
    roff.control("PP", []).text([roman(&entry.about)]);
    roff.to_writer(output)?;

    let own = command.clone().mut_args(|it| {
        let is_hidden = !is_own(&it);
        it.hide(is_hidden)
    });
    let mut options = Vec::new();
    Man::new(own).render_options_section(&mut options)?;
    // Their heading would end the section of commands.
    for line in String::from_utf8_lossy(&options).lines() {
        if !line.starts_with(".SH") {
            writeln!(output, "{line}")?;
        }
    }
    write_ending(&entry, output)
}

fn write_ending(entry: &CommandHelp, output: &mut dyn Write) -> io::Result<()> {
    let mut roff = Roff::new();
    if !entry.notes.is_empty() {
        roff.control("PP", []).text([roman(&entry.notes)]);
    }
    roff.control("PP", []).text([roman("Examples:")]);
    roff.control("RS", ["4"]).control("nf", []);
    for example in &entry.examples {
        roff.text([roman(example)]);
    }
    roff.control("fi", []).control("RE", []).to_writer(output)
}
