//! `cargo bench [-- WORD...]`: what zapbox costs, beside the bare command and other sandboxes.
//!
//! docs/performance.md has the method.

mod conversations;
mod files;
mod ledger;
mod measure;
mod memory;
mod phone;
mod pty;
mod reads;
mod report;
mod rounds;
mod rows;
mod rules;
mod runner;
mod tls;
mod traffic;

use std::env;
use std::process::exit;
use std::sync::LazyLock;

use zapbox_test_support::Scratch;

use rows::{ROWS, Row};
use runner::Runner;

/// Divides every size and every row's time, to try the benchmark itself.
static SHRINK: LazyLock<u32> = LazyLock::new(|| {
    let Ok(text) = env::var("BENCH_SHRINK") else {
        return 1;
    };
    let divisor = text.trim().parse().ok().filter(|&divisor| divisor > 0);
    divisor.unwrap_or_else(|| refuse("BENCH_SHRINK must be a whole number above 0"))
});

fn shrunk(size: u32) -> u32 {
    (size / *SHRINK).max(1)
}

fn main() {
    if !cfg!(target_os = "linux") {
        refuse("the benchmark needs Linux: it reads /proc and compares with bubblewrap");
    }
    let rows = selected();
    if env::args().any(|arg| arg == "--list") {
        return rows.iter().for_each(|row| println!("{}", row.name));
    }
    if *SHRINK > 1 {
        println!("Every size is 1/{} of what its row says.", *SHRINK);
    }
    let offline = runner::go_offline();
    let scratch = Scratch::new();
    let runners: Vec<Runner> = (Runner::ALL.into_iter())
        .filter(|runner| rows.iter().any(|row| row.runners.contains(runner)))
        .filter(|runner| {
            let trial = runner.try_out(&scratch, offline);
            trial.map_err(|why| runner.leave_out(&why)).is_ok()
        })
        .collect();

    for row in rows {
        println!("\n{}", row.name);
        row.measure.prepare(&scratch, row.size());
        report::print(row, &rounds::run(row, &runners, &scratch));
    }
}

/// The rows whose name holds any of the arguments, in whatever case. With none, all rows.
fn selected() -> Vec<&'static Row> {
    let words: Vec<String> = (env::args().skip(1))
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    let holds = |row: &Row, word: &str| row.name.to_lowercase().contains(&word.to_lowercase());
    for word in &words {
        if !ROWS.iter().any(|row| holds(row, word)) {
            refuse(&format!("no row's name holds {word:?}; --list shows them"));
        }
    }
    (ROWS.iter())
        .filter(|row| words.is_empty() || words.iter().any(|word| holds(row, word)))
        .collect()
}

fn refuse(why: &str) -> ! {
    eprintln!("{why}");
    exit(1)
}
