//! Each protection on this kernel, and what is lost without it.

use zapbox_sandbox::{Kernel, Protection};

use super::Check;

const PROTECTIONS: [(Protection, &str, &str); 8] = [
    (
        Protection::ExecGate,
        "exec-gate",
        "every program is seen before it starts",
    ),
    (
        Protection::Files,
        "files",
        "changes are reviewed, and kept for undo",
    ),
    (Protection::Network, "network", "every connection is judged"),
    (
        Protection::Terminals,
        "terminals",
        "your other terminals are closed",
    ),
    (
        Protection::Truncate,
        "truncate",
        "outside files cannot be truncated",
    ),
    (
        Protection::Signals,
        "signals",
        "outside processes cannot be sent signals",
    ),
    (
        Protection::AbstractSockets,
        "abstract-sockets",
        "outside abstract sockets are closed",
    ),
    (
        Protection::NamedSockets,
        "unix-sockets",
        "outside unix sockets are closed",
    ),
];

const GET_LANDLOCK: &str = "grep landlock /sys/kernel/security/lsm  \
    # if it is absent, boot Linux 5.19 or later with landlock in lsm=";
/// With a listener the supervisor makes up for every other gap, so that is always the fix.
const GET_LISTENER: &str = "sudo sysctl kernel.yama.ptrace_scope=1  \
    # and run zapbox outside any other sandbox that uses seccomp notifications";

pub fn checks(kernel: Kernel) -> Vec<Check> {
    const LANDLOCK: &str = "kernel.landlock";
    if kernel.seatbelt {
        return seatbelt_checks(kernel);
    }
    if !kernel.has_landlock() {
        let lost =
            "no usable Landlock: nothing would guard your files or secrets, so no session starts";
        return vec![Check::problem(LANDLOCK, lost, GET_LANDLOCK)];
    }
    let held = format!("ABI {}: writes are bounded and secrets hidden", kernel.abi);
    let missing = kernel.missing(true, false);
    let check = |(protection, name, promise): (Protection, &str, &str)| {
        let name = format!("kernel.{name}");
        if missing.contains(&protection) {
            Check::problem(name, kernel.without(protection), GET_LISTENER)
        } else if kernel.gives(protection) {
            Check::ok(name, promise)
        } else {
            let lost = kernel.without(protection);
            let detail = format!("the supervisor makes up for this kernel; without it, {lost}");
            Check::note(name, detail, None)
        }
    };
    let mut checks = vec![Check::ok(LANDLOCK, held)];
    checks.extend(PROTECTIONS.map(check));
    checks
}

/// What macOS lacks has no fix, so it is a note and no problem.
fn seatbelt_checks(kernel: Kernel) -> Vec<Check> {
    let check = |(protection, name, promise): (Protection, &str, &str)| {
        let name = format!("kernel.{name}");
        match protection {
            Protection::AbstractSockets => None,
            Protection::Network => Some(Check::ok(
                name,
                "other hosts are reached only through the proxy",
            )),
            _ if kernel.gives(protection) => Some(Check::ok(name, promise)),
            _ => Some(Check::note(name, kernel.without(protection), None)),
        }
    };
    let held = "writes are bounded and secrets hidden; `zapbox selftest` tries that";
    let mut checks = vec![Check::ok("kernel.seatbelt", held)];
    checks.extend(PROTECTIONS.into_iter().filter_map(check));
    checks
}
