//! The claims that the documentation makes.

mod architecture_page;
#[cfg(target_os = "linux")]
mod limits;
mod security_page;
