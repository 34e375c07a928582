//! How the owner is asked, and what an answer covers.

mod allowances;
mod answers;
mod prompt;
