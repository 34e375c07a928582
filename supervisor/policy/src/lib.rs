//! Turns an action into a verdict, without I/O.

#![forbid(unsafe_code)]
