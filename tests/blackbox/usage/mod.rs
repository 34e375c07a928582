//! Counting tokens, `--max-tokens` and `zapbox usage`.

mod report;
