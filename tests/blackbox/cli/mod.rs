//! The commands that set up and examine an installation.

mod doctor;
mod output;
mod selftest;
mod service;
mod setup;
