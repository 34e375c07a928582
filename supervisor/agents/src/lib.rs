//! What each agent needs to work inside zapbox.

#![forbid(unsafe_code)]
