//! Sessions and probes in a chat, through a fake Telegram.

pub mod medium;
pub mod start;
pub mod telegram;
mod token_file;

cfg_if::cfg_if! {
    if #[cfg(target_os = "linux")] {
        mod agents;
        mod edges;
mod format_2;
mod leftovers;
        mod medium_token;
        mod output;
        mod post_files;
        mod post_rig;
        mod posts;
        mod report_url;
        mod restarts;
        mod telegram_faults;
        mod telegram_reports;
        mod turns;
    }
}
