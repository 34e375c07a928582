//! Turns an action into a yes or a no: policy, then grants, then a probe.

#![forbid(unsafe_code)]

pub mod world;
