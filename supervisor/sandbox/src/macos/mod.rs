//! macOS: Seatbelt. No call of a session can be trapped.

mod absent;
mod spawn;

pub use crate::os::Caller;
pub use absent::{Areas, Closes, Watch, can_take_descriptors, is_open};
pub use spawn::{Confined, HeldAgent, confine_thread, spawn};

use crate::Kernel;

impl Kernel {
    /// Every macOS has Seatbelt. Were `sandbox-exec` missing, the agent would not start.
    pub fn detect(_landlock_cap: Option<u32>) -> Kernel {
        Kernel {
            abi: 0,
            listener: false,
            seatbelt: true,
        }
    }
}
