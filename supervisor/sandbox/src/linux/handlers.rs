//! The notification loop: hands each trapped call to its handler. No handler waits for the owner here.

use std::sync::Arc;

use crate::linux::exec::Execs;
use crate::linux::files::Broker;
use crate::linux::listener::{Call, Listener};
use crate::linux::ptys::Ptys;
use crate::linux::sockets::Sockets;
use crate::linux::threads::Threads;
use crate::linux::{receivers, restart, signals};

pub struct Handlers {
    pub execs: Execs,
    pub ptys: Arc<Ptys>,
    pub broker: Option<Arc<Broker>>,
    pub sockets: Arc<Sockets>,
    pub threads: Arc<Threads>,
}

impl Handlers {
    pub fn serve(self, listener: Listener) {
        let handlers = Arc::new(self);
        receivers::serve(&listener, &|call| handlers.handle(call));
    }

    fn handle(self: &Arc<Self>, call: Call) {
        if let Some(wait) = self
            .broker
            .as_ref()
            .and_then(|broker| broker.write_due_before(&call))
        {
            let handlers = Arc::clone(self);
            return self.threads.inside(move || {
                wait();
                handlers.handle(call);
            });
        }
        match (call.number, &self.broker) {
            (libc::SYS_execve | libc::SYS_execveat, broker) => {
                if let Some(((call, question), broker)) = self
                    .execs
                    .handle(call, broker.as_deref())
                    .zip(broker.as_ref())
                {
                    let handlers = Arc::clone(self);
                    broker.ask(call, question, move |call| handlers.handle(call));
                }
            }
            (libc::SYS_rt_sigaction, _) => restart::handle(call),
            (libc::SYS_ioctl, _) => self.ptys.open_peer(call),
            (libc::SYS_socket, _) => self.sockets.make(call),
            (libc::SYS_connect, _) => self.sockets.connect(call),
            (libc::SYS_listen, _) => self.sockets.listen(call),
            (libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg, _) => {
                self.sockets.send(call)
            }
            (libc::SYS_bind, broker) => {
                self.sockets.note_bind(&call);
                match broker {
                    Some(broker) => broker.handle(call),
                    None => call.proceed(),
                }
            }
            (
                libc::SYS_kill
                | libc::SYS_tkill
                | libc::SYS_tgkill
                | libc::SYS_rt_sigqueueinfo
                | libc::SYS_rt_tgsigqueueinfo
                | libc::SYS_fcntl,
                _,
            ) => signals::handle(call, self.sockets.monitor),
            (_, Some(broker)) => broker.handle(call),
            (_, None) => self.ptys.open_by_name(call),
        }
    }
}
