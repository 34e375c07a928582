//! `zapbox log`: the entries themselves.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::thread;
use std::time::Duration;

use clap::Args;
use terminal_size::{Height, Width, terminal_size_of};

use crate::log::line::Lines;
use crate::log::{Reader, json};
use crate::out::say;
use crate::{Error, out};

/// Rows left for a day's heading, our notes and the shell's prompt.
const SPARE_ROWS: usize = 5;
const LOOK_EVERY: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct Entries {
    /// Print JSON Lines: one object an entry
    #[arg(long)]
    json: bool,
    /// Go on printing entries as they are recorded
    #[arg(long, short, conflicts_with = "until")]
    follow: bool,
    /// Only the last COUNT entries [default: a page at a terminal; all in a pipe or with --json]
    #[arg(short = 'n', long, value_name = "COUNT")]
    last: Option<usize>,
    /// Every entry, even at a terminal, and the refusals of telemetry and housekeeping too
    #[arg(long, conflicts_with = "last")]
    all: bool,
}

impl Entries {
    pub fn execute(self, mut reader: Reader) -> Result<(), Error> {
        reader.filter.only_news = !self.all && !self.json;
        let screen = screen().filter(|_| !self.json);
        let page = screen
            .filter(|_| !self.all)
            .map(|(_, rows)| rows.saturating_sub(SPARE_ROWS).max(1));
        let (mut reached, has_earlier) = match self.last.or(page) {
            Some(most) => reader.before_last(most)?,
            None => (0, false),
        };
        if has_earlier && self.last.is_none() {
            say("earlier entries are left out; --all or -n COUNT shows them");
        }
        let mut lines = Lines::new(screen.map(|(columns, _)| columns));
        let mut output = BufWriter::new(out::Writer);
        let mut printed_any = false;
        loop {
            reached = reader.each_after(reached, |row| {
                let text = match self.json {
                    true => json::entry(&row) + "\n",
                    false => lines.render(&row),
                };
                printed_any = true;
                Ok(output.write_all(text.as_bytes())?)
            })?;
            output.flush()?;
            if !self.follow {
                break;
            }
            thread::sleep(LOOK_EVERY);
        }
        if lines.cut_any {
            say("long lines are cut; `zapbox log | less` shows them whole");
        } else if !self.json && !printed_any && !has_earlier {
            say("the ledger has no such entry");
        }
        Ok(())
    }
}

/// Columns and rows, if standard output is a terminal.
fn screen() -> Option<(usize, usize)> {
    let size = terminal_size_of(io::stdout());
    let (Width(columns), Height(rows)) = size.unwrap_or((Width(80), Height(24)));
    (io::stdout().is_terminal()).then_some((columns.into(), rows.into()))
}
