//! A network with only loopback, so that a real agent can reach nothing but the test's servers.

use std::fs::File;
use std::process::Command;

use nix::sched::{CloneFlags, setns, unshare};

/// While it lives, the calling thread is in that network, with every thread and process it starts.
pub struct Offline {
    before: File,
}

impl Offline {
    pub fn enter() -> Self {
        let before = File::open("/proc/thread-self/ns/net").expect("open this thread's network");
        unshare(CloneFlags::CLONE_NEWNET)
            .expect("make a network namespace, which needs root: see .ci/run");
        let status = Command::new("ip")
            .args(["link", "set", "lo", "up"])
            .status();
        assert!(
            status.expect("run iproute2's ip").success(),
            "loopback stayed down"
        );
        Self { before }
    }
}

impl Drop for Offline {
    fn drop(&mut self) {
        // With `--test-threads=1`, the next test may get this thread.
        setns(&self.before, CloneFlags::CLONE_NEWNET).expect("return to the first network");
    }
}
