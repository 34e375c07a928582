//! More agents and tools, which `.ci/install-more-tools` installs. Only `.ci/run --long` runs these.

mod agents;
mod first_jobs;
mod keyring;
mod logins;
mod registries;
mod sockets;
mod tools;

use std::path::Path;

use zapbox_test_support::PATH;

const MORE: &str = "/var/tmp/zapbox-ci/more";

/// A `PATH` that has them all, with the newer Node.js that they need.
fn path() -> String {
    let stamp = Path::new(MORE).join("installed");
    assert!(stamp.exists(), "no {stamp:?}: run .ci/install-more-tools");
    format!("{MORE}/bin:{MORE}/../agents/bin:{MORE}/../toolchains/uv/bin:{PATH}")
}
