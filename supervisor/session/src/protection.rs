//! Finds what this machine enforces, and announces what it does not.

use std::env;

use zapbox_sandbox::{Kernel, Protection};

use crate::{Error, Options, say};

pub fn kernel() -> Result<Kernel, Error> {
    let cap = env::var("ZAPBOX_LANDLOCK_ABI")
        .ok()
        .map(|cap| cap.parse().map_err(|_| Error::BadAbiCap));
    Ok(Kernel::detect(cap.transpose()?))
}

pub fn check(options: &Options) -> Result<Kernel, Error> {
    let kernel = kernel()?;
    let gaps: Vec<String> = if options.no_sandbox {
        let unconfined = "with --no-sandbox, files, secrets and outside processes are guarded only by the agent's own sandbox and approvals";
        let exec_gate =
            (!kernel.gives(Protection::ExecGate)).then(|| Protection::ExecGate.to_string());
        [unconfined.to_owned()]
            .into_iter()
            .chain(exec_gate)
            .collect()
    } else if kernel.has_landlock() {
        kernel
            .missing(!options.direct_files, true)
            .iter()
            .map(Protection::to_string)
            .collect()
    } else {
        return Err(zapbox_sandbox::Error::NoLandlock.into());
    };
    if gaps.is_empty() {
        return Ok(kernel);
    }
    if options.require_full {
        return Err(Error::NotFull(gaps.join("; ")));
    }
    // Not even `--quiet` hides this line.
    say(format!("not enforced here: {}", gaps.join("; ")));
    Ok(kernel)
}
