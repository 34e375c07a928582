//! The claims that the documentation makes.

#[cfg(target_os = "linux")]
mod limits;
mod security_page;
