//! Sessions and probes, in SQLite.

#![forbid(unsafe_code)]
