//! A session's life, from start to end.

#![forbid(unsafe_code)]
