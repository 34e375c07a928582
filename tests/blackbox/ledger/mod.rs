//! The ledger, and the store that holds it.

mod chain;
pub mod store;

cfg_if::cfg_if! {
    if #[cfg(target_os = "linux")] {
        mod entries;
        mod log;
        mod log_review;
        mod retention;
        mod store_faults;
        mod store_format;
    }
}
