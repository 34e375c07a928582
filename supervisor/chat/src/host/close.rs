//! Ends a conversation's session: the agent, the gate, and then the orders.

use std::os::fd::AsFd;
use std::time::Instant;

use nix::poll::PollFlags;
use zapbox_sandbox::{Event, Signal};
use zapbox_session::{Error, wait_for};

use super::end::End;
use super::events::{GRACE, Host};

impl Host<'_> {
    /// The processes go first, so that a finished order means that nothing runs any more.
    pub fn close(mut self, end: End) -> Result<(), Error> {
        let status = self.end_agent();
        let closed = self.guards.close(&self.gate, status);
        // Whatever ended the session, a closed conversation has no next one to leave orders to.
        let is_open = self.chat.conversation()?.is_open;
        let end = if is_open { end } else { End::Stopped };
        self.transcript.end_turn(self.chat)?;
        super::outbox::collect(&self.plan.runtime.temp(), self.chat)?.post(self.chat)?;
        end.settle(self.chat, self.is_prompted, Some(&self.pipes.diagnostics))?;
        closed.and((self.plan.retention).prune(&self.gate, &self.plan.context.clock))
    }

    /// Gives the agent a moment to save its history. Returns its status, once the whole tree is gone.
    fn end_agent(&mut self) -> u8 {
        // What this misses ends with the tree, and with the gate.
        let _ = self.end_work();
        self.pipes.hang_up();
        self.monitor.signal(Signal::SIGTERM);
        let deadline = Instant::now() + GRACE;
        loop {
            if let Some(status) = self.exited {
                return status;
            }
            let left = deadline.saturating_duration_since(Instant::now());
            let monitor = Some((self.monitor.as_fd(), PollFlags::POLLIN));
            let ready = wait_for([monitor], Some(left));
            if left.is_zero() || !ready.is_ok_and(|[flags]| !flags.is_empty()) {
                self.monitor.end();
            }
            if let Event::Exited(status) = self.monitor.next_event() {
                self.exited = Some(status);
            }
        }
    }
}
