//! Runs the built zapbox as an ordinary user in a scratch home.

#![forbid(unsafe_code)]
