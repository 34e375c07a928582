//! Each protection on this kernel, and what is lost without it.

use zapbox_sandbox::Kernel;
use zapbox_sandbox::Protection::*;

use super::Check;

const GET_LANDLOCK: &str = "grep landlock /sys/kernel/security/lsm  \
    # if it is absent, boot Linux 5.19 or later with landlock in lsm=";
/// With a listener the supervisor makes up for every other gap, so that is always the fix.
const GET_LISTENER: &str = "sudo sysctl kernel.yama.ptrace_scope=1  \
    # and run zapbox outside any other sandbox that uses seccomp notifications";

pub fn checks(kernel: Kernel) -> Vec<Check> {
    let boundary = if kernel.seatbelt {
        let held = "writes are bounded and secrets hidden; `zapbox selftest` tries that";
        Check::ok("kernel.seatbelt", held)
    } else if kernel.has_landlock() {
        let held = format!("ABI {}: writes are bounded and secrets hidden", kernel.abi);
        Check::ok("kernel.landlock", held)
    } else {
        let lost =
            "no usable Landlock: nothing would guard your files or secrets, so no session starts";
        return vec![Check::problem("kernel.landlock", lost, GET_LANDLOCK)];
    };
    let mut checks = vec![boundary];
    let missing = kernel.missing(true, false);
    let mut check = |protection, name: &str, promise: &str| {
        let (name, lost) = (format!("kernel.{name}"), kernel.without(protection));
        checks.push(match (kernel.seatbelt, protection) {
            (true, AbstractSockets) => return,
            (true, Network) => Check::ok(name, "other hosts are reached only through the proxy"),
            (false, _) if missing.contains(&protection) => Check::problem(name, lost, GET_LISTENER),
            _ if kernel.gives(protection) => Check::ok(name, promise),
            // What macOS lacks has no fix, so it is a note and no problem.
            (true, _) => Check::note(name, lost, None),
            (false, _) => {
                let detail = format!("the supervisor makes up for this kernel; without it, {lost}");
                Check::note(name, detail, None)
            }
        });
    };
    check(
        ExecGate,
        "exec-gate",
        "every program is seen before it starts",
    );
    check(Files, "files", "changes are reviewed, and kept for undo");
    check(Network, "network", "every connection is judged");
    check(Terminals, "terminals", "your other terminals are closed");
    check(Truncate, "truncate", "outside files cannot be truncated");
    check(
        Signals,
        "signals",
        "outside processes cannot be sent signals",
    );
    check(
        AbstractSockets,
        "abstract-sockets",
        "outside abstract sockets are closed",
    );
    check(
        NamedSockets,
        "unix-sockets",
        "outside unix sockets are closed",
    );
    checks
}
