//! Counting tokens, `--max-tokens` and `zapbox usage`.

mod counting;
mod report;
