//! `zapbox log verify`.

use clap::Args;
use serde_json::json;
use zapbox_base::Context;
use zapbox_session::open_store;
use zapbox_store::{Break, Verification};

use crate::out::{Tone, paint};
use crate::{Error, out};

#[derive(Args)]
#[command(after_help = "Exit status: 0 whole, 1 broken or unreadable.\n\n\
    Examples:\n  zapbox log verify\n  zapbox log verify --head \"$(cat /media/stick/head)\"")]
pub struct Verify {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also require the chain to pass through this hash, which an earlier verify printed
    #[arg(long, value_name = "HASH", value_parser = hash)]
    head: Option<String>,
}

fn hash(text: &str) -> Result<String, &'static str> {
    let hash = text.trim_start_matches('\u{feff}').trim();
    let is_whole = hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_whole.then(|| hash.to_owned()))
        .ok_or("give all 64 hex digits that `zapbox log verify` printed")
}

impl Verify {
    pub fn execute(self, context: &Context) -> Result<u8, Error> {
        // The exit status is the verdict, whether or not anyone reads the words.
        out::carry_on();
        let store = open_store(context)?;
        let (facts, words) = match store.verify_ledger()? {
            Verification::Broken { seq, how } => (
                json!({"ok": false, "seq": seq, "problem": name(how)}),
                format!("entry {seq} {how}"),
            ),
            Verification::Whole { entries, head } => {
                let mut facts = json!({"ok": true, "entries": entries, "head": head});
                let noun = if entries == 1 { "entry" } else { "entries" };
                let mut words = format!("{entries} {noun}\nhead {head}");
                let noted = self.head.map(|noted| store.entry_with_hash(&noted));
                match noted.transpose()? {
                    None => {}
                    Some(Some(seq)) => {
                        facts["noted_seq"] = seq.into();
                        words += &format!(
                            "\nthe noted head is entry {seq}, so nothing up to it was rewritten"
                        );
                    }
                    Some(None) => {
                        facts = json!({"ok": false, "seq": null, "problem": "head-not-found"});
                        words = "no entry has the noted hash; the chain was rewritten or cut back, or that entry was pruned".into();
                    }
                }
                (facts, words)
            }
        };
        let is_whole = facts["ok"] == true;
        match (self.json, is_whole) {
            (true, _) => out::json(facts),
            (_, true) => out::line(format_args!("{}: {words}", paint(Tone::Good, "whole"))),
            (_, false) => out::line(format_args!("{}: {words}", paint(Tone::Bad, "broken"))),
        }
        Ok(u8::from(!is_whole))
    }
}

fn name(how: Break) -> &'static str {
    match how {
        Break::Changed => "changed",
        Break::Removed => "removed",
        Break::CutOff => "cut-off",
        Break::Added => "added",
    }
}
