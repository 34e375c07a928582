//! `zapbox log rescan`.

use clap::Args;
use zapbox_base::Context;
use zapbox_store::Verdict;

use super::Selection;
use crate::log::line::counted;
use crate::log::rejudge;
use crate::log::rejudge::Change;
use crate::out::{Tone, paint, shown};
use crate::{Error, out};

#[derive(Args)]
#[command(
    after_help = "Exit status: 0 whether or not a verdict differs; 1 if a project's rules cannot be read.\n\n\
    Examples:\n  zapbox rule add 'npm publish' && zapbox log rescan\n  zapbox log rescan --json --since 7d"
)]
pub struct Rescan {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

impl Rescan {
    pub fn execute(self, context: &Context) -> Result<u8, Error> {
        let rescan = rejudge::rescan(context, &self.selection.open(context)?)?;
        out::carry_on();
        if self.json {
            out::json(&rescan);
        } else {
            rescan.changes.iter().for_each(print);
            let differ =
                (rescan.changes.iter()).fold(0, |sum, change| change.count.saturating_add(sum));
            let judged = counted(rescan.judged, "command");
            out::line(format_args!(
                "{judged} judged by today's rules; {differ} would get another verdict"
            ));
            for (count, why) in [
                (rescan.hashed, "kept only as a hash"),
                (rescan.skipped, "the rules cannot be read"),
            ] {
                if count > 0 {
                    out::line(format_args!(
                        "{} not judged: {why}",
                        counted(count, "command")
                    ));
                }
            }
        }
        Ok(u8::from(rescan.skipped > 0))
    }
}

fn print(change: &Change) {
    let it = &change.difference;
    let tone = match it.now {
        Verdict::Allow => Tone::Good,
        Verdict::Ask => Tone::Warn,
        Verdict::Deny => Tone::Bad,
    };
    let (was, now) = (it.was.name(), paint(tone, it.now.name()));
    out::line(format_args!(
        "{was:5} -> {now:5}  [{}] $ {}",
        shown(&it.rule),
        shown(&it.action)
    ));
    let times = counted(change.count, "time");
    let source = format!(
        "{times} in {}, first in session {}",
        shown(&it.project),
        shown(&change.session)
    );
    out::line(format_args!("{:16}{}", "", paint(Tone::Dim, source)));
}
