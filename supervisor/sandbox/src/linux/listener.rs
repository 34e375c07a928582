//! The seccomp listener: trapped calls come in, and each gets exactly one reply.

use std::mem;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::linux::caller::Caller;

pub struct Listener(Arc<OwnedFd>);

impl Listener {
    pub fn new(listener: OwnedFd) -> Listener {
        const SYNC_WAKE_UP: libc::c_ulong = 1;
        // Hands the CPU straight between caller and supervisor. Before Linux 6.6 this fails, and
        // only speed is lost.
        // SAFETY: this request takes its flags by value.
        unsafe {
            libc::ioctl(
                listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS,
                SYNC_WAKE_UP,
            )
        };
        Listener(Arc::new(listener))
    }

    fn has_no_callers_left(&self) -> bool {
        self.reports(PollFlags::POLLHUP)
    }

    /// Whether one waits to be received.
    pub fn has_call(&self) -> bool {
        self.reports(PollFlags::POLLIN)
    }

    fn reports(&self, event: PollFlags) -> bool {
        let mut watched = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
        poll(&mut watched, PollTimeout::ZERO).is_ok()
            && watched[0].revents().is_some_and(|it| it.contains(event))
    }

    /// Waits for a call. `None` once the session has no process left.
    pub fn receive(&self) -> Option<Call> {
        loop {
            // SAFETY: the struct is plain integers, and the kernel requires it zeroed.
            let mut notice: libc::seccomp_notif = unsafe { mem::zeroed() };
            // SAFETY: this request fills in one `seccomp_notif`.
            let received = unsafe {
                libc::ioctl(
                    self.0.as_raw_fd(),
                    libc::SECCOMP_IOCTL_NOTIF_RECV,
                    &mut notice,
                )
            };
            match Errno::result(received) {
                Ok(_) => {
                    return Some(Call {
                        listener: Arc::clone(&self.0),
                        id: notice.id,
                        answered: false,
                        refusal: Errno::EPERM,
                        caller: Caller::new(notice.pid),
                        number: notice.data.nr.into(),
                        args: notice.data.args,
                    });
                }
                // ENOENT: the caller was interrupted or killed before we received its call.
                Err(Errno::EINTR | Errno::ENOENT) if !self.has_no_callers_left() => {}
                Err(_) => return None,
            }
        }
    }
}

/// A system call that is waiting for us. Dropping it refuses it.
pub struct Call {
    listener: Arc<OwnedFd>,
    id: u64,
    answered: bool,
    refusal: Errno,
    pub caller: Caller,
    pub number: libc::c_long,
    pub args: [u64; 6],
}

impl Call {
    /// While this holds, the caller's id has not been reused, so what was read through it is the caller's.
    pub fn is_waiting(&self) -> bool {
        loop {
            // SAFETY: this request reads one `u64`.
            let valid = unsafe {
                libc::ioctl(
                    self.listener.as_raw_fd(),
                    libc::SECCOMP_IOCTL_NOTIF_ID_VALID,
                    &self.id,
                )
            };
            if Errno::result(valid) != Err(Errno::EINTR) {
                return valid == 0;
            }
        }
    }

    /// Lets the kernel run the call under its own rules. It reads the arguments again, and they
    /// may have changed, so this must never be what keeps a session inside its boundary.
    pub fn proceed(mut self) {
        self.reply(0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    /// Ends a call that we have performed.
    pub fn succeed(self) {
        self.finish(Ok(0));
    }

    pub fn finish(mut self, result: nix::Result<usize>) {
        match result {
            Ok(value) => self.send(value as i64, 0, 0),
            Err(errno) => self.fail(errno),
        }
    }

    /// A copy of one of the caller's descriptors.
    pub fn take(&self, descriptor: RawFd) -> nix::Result<OwnedFd> {
        let copy = self.caller.take(descriptor)?;
        self.is_waiting().then_some(copy).ok_or(Errno::ESRCH)
    }

    /// Ends the call as a pending signal would, so that it restarts if the handler says so.
    pub fn interrupt(mut self) {
        const ERESTARTSYS: i32 = 512;
        self.reply(-ERESTARTSYS, 0);
    }

    /// Sets what the caller gets if the call is dropped.
    pub fn refusing_with(mut self, errno: Errno) -> Call {
        self.refusal = errno;
        self
    }

    pub fn fail(mut self, errno: Errno) {
        self.reply(-(errno as i32), 0);
    }

    /// Makes a copy of `file` the call's result, in one step.
    pub fn give(mut self, file: BorrowedFd, close_on_exec: bool) {
        match self.add(file, libc::SECCOMP_ADDFD_FLAG_SEND, 0, close_on_exec) {
            Ok(()) => self.answered = true,
            // With a full descriptor table the caller is still waiting.
            Err(errno) => self.fail(errno),
        }
    }

    /// As [`Call::give`], under a number that is free. Gives the call back if the caller may not have it.
    pub fn give_as(mut self, number: RawFd, file: BorrowedFd, close_on_exec: bool) -> Option<Call> {
        let how = libc::SECCOMP_ADDFD_FLAG_SEND | libc::SECCOMP_ADDFD_FLAG_SETFD;
        self.answered = self.add(file, how, number, close_on_exec).is_ok();
        (!self.answered).then_some(self)
    }

    /// Puts a copy of `file` in the place of one of the caller's descriptors.
    pub fn swap(
        &self,
        descriptor: RawFd,
        file: BorrowedFd,
        close_on_exec: bool,
    ) -> nix::Result<()> {
        self.add(
            file,
            libc::SECCOMP_ADDFD_FLAG_SETFD,
            descriptor,
            close_on_exec,
        )
    }

    fn add(
        &self,
        file: BorrowedFd,
        how: libc::c_ulong,
        number: RawFd,
        close_on_exec: bool,
    ) -> nix::Result<()> {
        let request = libc::seccomp_notif_addfd {
            id: self.id,
            flags: how as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: number as u32,
            newfd_flags: if close_on_exec {
                libc::O_CLOEXEC as u32
            } else {
                0
            },
        };
        // SAFETY: this request reads one `seccomp_notif_addfd`.
        let added = unsafe {
            libc::ioctl(
                self.listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_ADDFD,
                &request,
            )
        };
        Errno::result(added).map(drop)
    }

    fn reply(&mut self, error: i32, flags: u32) {
        self.send(0, error, flags);
    }

    fn send(&mut self, val: i64, error: i32, flags: u32) {
        self.answered = true;
        let reply = libc::seccomp_notif_resp {
            id: self.id,
            val,
            error,
            flags,
        };
        // SAFETY: this request reads one `seccomp_notif_resp`.
        let send = || unsafe {
            libc::ioctl(
                self.listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SEND,
                &reply,
            )
        };
        // Any other failure means that the caller is gone, and nobody is left to tell.
        while Errno::result(send()) == Err(Errno::EINTR) {}
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if !self.answered {
            self.reply(-(self.refusal as i32), 0);
        }
    }
}
