//! Tests of the tools that the other tests rely on.

mod fake_telegram;
#[cfg(target_os = "linux")]
mod running;
