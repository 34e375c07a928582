//! Confines the calling thread, and all that it will start. None of this can be undone.

use std::io;
use std::os::fd::OwnedFd;

use caps::CapSet;
use landlock::{RulesetCreated, RulesetStatus};
use nix::sys::prctl;
use nix::unistd::geteuid;

use crate::bpf::Filter;
use crate::{Boundary, Error, Kernel, Protection, filter, step};

/// Confines the agent, and returns its listener if the kernel gives one.
pub fn agent(
    boundary: Option<(&Boundary, RulesetCreated)>,
    kernel: Kernel,
) -> Result<Option<OwnedFd>, Error> {
    let mut rows = Vec::new();
    if let Some((boundary, rules)) = boundary {
        restrict(rules)?;
        rows.extend(filter::refusals());
        if !kernel.governs_ioctls() {
            rows.extend(filter::opens_for_ioctl());
        }
        if !kernel.listener {
            return Filter::compile(&rows)
                .install()
                .map(|()| None)
                .map_err(step("install the seccomp filter"));
        }
        rows.extend(filter::ptys());
        rows.extend(filter::sockets(boundary.network.open, kernel));
        if !kernel.gives(Protection::Signals) {
            rows.extend(filter::signals());
        }
        if boundary.brokering.is_some() {
            rows.extend(filter::files());
        }
    } else if !kernel.listener {
        return Ok(None);
    }
    rows.extend(filter::exec_gate());
    prctl::set_no_new_privs().map_err(step("give up new privileges"))?;
    Filter::compile(&rows)
        .install_with_listener()
        .map(Some)
        .map_err(step("install the exec gate"))
}

/// Holds the calling thread, and the programs that it starts, to `boundary`'s Landlock rules.
pub fn confine_thread(boundary: &Boundary, kernel: Kernel) -> Result<(), Error> {
    restrict(boundary.ruleset(kernel, None)?)
}

pub fn restrict(rules: RulesetCreated) -> Result<(), Error> {
    drop_capabilities().map_err(|cause| step("drop capabilities")(io::Error::other(cause)))?;
    // This also sets no_new_privs, which keeps root from regaining capabilities at exec.
    match rules.restrict_self()?.ruleset {
        RulesetStatus::NotEnforced => Err(Error::NoLandlock),
        _ => Ok(()),
    }
}

fn drop_capabilities() -> Result<(), caps::errors::CapsError> {
    if geteuid().is_root() && caps::has_cap(None, CapSet::Effective, caps::Capability::CAP_SETPCAP)?
    {
        caps::clear(None, CapSet::Bounding)?;
    }
    [
        CapSet::Ambient,
        CapSet::Inheritable,
        CapSet::Effective,
        CapSet::Permitted,
    ]
    .into_iter()
    .try_for_each(|set| caps::clear(None, set))
}
