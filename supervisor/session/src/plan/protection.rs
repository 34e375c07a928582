//! Finds what this machine enforces, and announces what it does not.

use zapbox_base::Environment;
use zapbox_sandbox::{Kernel, Protection};

use crate::{Error, Options, Reporter};

/// How the announcement begins.
pub const GAPS: &str = "not enforced here";

const DIRECT_READS: &str = "with --reads direct a .env or a key in the project is not masked, your rules on \
    reading stop only commands, other sessions' temp folders can be read, and a file outside is refused with no question";

pub fn kernel(env: &Environment) -> Result<Kernel, Error> {
    let cap = env.get("ZAPBOX_LANDLOCK_ABI").and_then(|cap| cap.to_str());
    let cap = cap.map(|cap| cap.parse().map_err(|_| Error::BadAbiCap));
    Ok(Kernel::detect(cap.transpose()?))
}

/// Fails if the session needs a boundary and this machine has none.
pub fn check(env: &Environment, options: &Options) -> Result<Kernel, Error> {
    let kernel = kernel(env)?;
    if !options.no_sandbox && !kernel.confines() {
        return Err(zapbox_sandbox::Error::NoLandlock.into());
    }
    Ok(kernel)
}

/// An open network is the owner's choice, and so no gap.
pub fn announce(
    kernel: Kernel,
    options: &Options,
    open_network: bool,
    report: Reporter,
) -> Result<(), Error> {
    let gaps = if options.no_sandbox {
        let unconfined = "with --no-sandbox, files, secrets and outside processes are guarded only by the agent's own sandbox and approvals";
        let exec_gate =
            (!kernel.gives(Protection::ExecGate)).then(|| kernel.without(Protection::ExecGate));
        [unconfined].into_iter().chain(exec_gate).collect()
    } else {
        let mut gaps = kernel.gaps(!options.direct_files, open_network);
        if options.direct_reads && !options.direct_files && kernel.gives(Protection::Files) {
            gaps.push(DIRECT_READS);
        }
        gaps
    };
    if gaps.is_empty() {
        return Ok(());
    }
    if options.require_full {
        return Err(Error::NotFull(gaps.join("; ")));
    }
    // Not even `--quiet` hides this line.
    report(&format!("{GAPS}: {}", gaps.join("; ")));
    Ok(())
}
