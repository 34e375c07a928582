//! What zapbox does for each agent: its hooks, its turns and its login.

mod hook_install;
mod hooks;

cfg_if::cfg_if! {
    if #[cfg(target_os = "linux")] {
        pub mod auth;
        mod calls;
        mod shared_secrets;
mod state;
        mod told;
        mod turns;
    }
}
