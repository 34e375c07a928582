//! Confines the calling thread, and all that it will start. None of this can be undone.

use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::process::Command;

use caps::CapSet;
use landlock::{RulesetCreated, RulesetStatus};
use nix::sys::prctl;
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use nix::unistd::geteuid;

use crate::linux::bpf::Filter;
use crate::linux::filter;
use crate::{Boundary, Error, Kernel, Launch, Protection, step};

pub fn rules(launch: &Launch) -> Result<Option<RulesetCreated>, Error> {
    let rules = |boundary: &Boundary| boundary.ruleset(launch.kernel, launch.pty.as_ref());
    launch.boundary.as_ref().map(rules).transpose()
}

/// Confines the agent, and hands its listener to the supervisor.
pub fn confine(
    launch: &mut Launch,
    rules: Option<RulesetCreated>,
    start: &UnixStream,
) -> Result<(), Error> {
    let listener = agent(launch.boundary.as_ref().zip(rules), launch.kernel)?;
    // Our copy closes here. Were it kept, calls would wait for ever after the supervisor's death.
    send_listener(start, listener)
        .map(drop)
        .map_err(step("hand over the listener"))
}

fn send_listener(start: &UnixStream, listener: Option<OwnedFd>) -> nix::Result<usize> {
    let descriptors: Vec<RawFd> = listener.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = [ControlMessage::ScmRights(&descriptors)];
    sendmsg::<()>(
        start.as_raw_fd(),
        &[IoSlice::new(&[0])],
        &rights,
        MsgFlags::from_bits_retain(filter::UNTRAPPED_SEND),
        None,
    )
}

/// Returns the listener if the kernel gives one.
fn agent(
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
        rows.extend(filter::sockets(&boundary.network, kernel));
        if !kernel.gives(Protection::Signals) {
            rows.extend(filter::signals());
        }
        if let Some(brokering) = &boundary.brokering {
            rows.extend(filter::files());
            rows.extend(brokering.reads.then(filter::reads).unwrap_or_default());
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

/// Shows that the programs which this thread starts through it are held to a boundary.
pub struct Confined(());

impl Confined {
    /// A child inherits the rules of its thread, so nothing is added.
    pub fn command(&self, command: Command) -> Command {
        command
    }
}

/// Holds the calling thread, and the programs that it starts, to `boundary`'s Landlock rules.
pub fn confine_thread(boundary: &Boundary, kernel: Kernel) -> Result<Confined, Error> {
    restrict(boundary.ruleset(kernel, None)?).map(Confined)
}

pub fn restrict(rules: RulesetCreated) -> Result<(), Error> {
    drop_capabilities().map_err(|cause| step("drop capabilities")(io::Error::other(cause)))?;
    // This also sets no_new_privs, which keeps root from regaining capabilities at exec.
    match rules.restrict_self()?.ruleset {
        RulesetStatus::NotEnforced => Err(Error::NoLandlock),
        _ => Ok(()),
    }
}

pub fn drop_capabilities() -> Result<(), caps::errors::CapsError> {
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
