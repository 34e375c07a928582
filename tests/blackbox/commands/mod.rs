//! Which commands ask.

mod check;

cfg_if::cfg_if! {
    if #[cfg(target_os = "linux")] {
        mod gate;
        mod irreversible;
mod rules;
    }
}
