//! A command's failure, which is only ever printed.

use std::io;

pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// Names the step that failed, for `map_err`.
pub fn step(step: &'static str) -> impl FnOnce(io::Error) -> Error {
    move |cause| format!("cannot {step}: {cause}").into()
}
