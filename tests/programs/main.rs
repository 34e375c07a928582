//! Black-box tests that need real agents and toolchains, which `.ci/run` installs.

mod agents;
mod cpython;
mod file_tools;
mod make;
mod toolchains;
