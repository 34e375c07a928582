//! Black-box tests that need real agents and toolchains, which `.ci/run` installs.

mod agents;
mod make;
mod toolchains;
