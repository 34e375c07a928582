//! How the owner is asked, and what an answer covers.

mod allowances;
mod answers;
mod attempts;
mod own_removals;
mod prompt;
