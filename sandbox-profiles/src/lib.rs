//! What a session may read and write, as TOML profiles.

#![forbid(unsafe_code)]
