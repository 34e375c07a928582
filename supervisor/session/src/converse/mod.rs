//! A conversation's host: a session whose agent is driven over ACP.

pub mod permission;
