//! The notification loop: hands each trapped call to its handler. No handler waits here.

use crate::exec::{ExecGate, Execs};
use crate::listener::Listener;
use crate::ptys::Ptys;

pub fn serve(listener: Listener, gate: impl ExecGate) {
    let execs = Execs::new(gate);
    let mut ptys = Ptys::default();
    for call in listener {
        match call.number {
            libc::SYS_execve | libc::SYS_execveat => execs.handle(call),
            libc::SYS_ioctl => ptys.open_peer(call),
            _ => ptys.open(call),
        }
    }
}
