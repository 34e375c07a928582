//! Processes and limits, as each system shows them. `linux` and `macos` export the same names, and
//! use nothing of the crate's other modules.

pub mod limit;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(target_os = "macos", test))]
mod membership;
#[cfg(any(target_os = "macos", test))]
mod procargs;
pub mod process;
pub mod wait;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(target_os = "macos")]
pub use macos::*;
