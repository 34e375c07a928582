//! The threads that receive trapped calls.
//!
//! The kernel wakes every receiver for each call, which costs more than most calls do. So one
//! receives, and another joins only when a call is seen waiting: behind a slow one, or in a
//! parallel build. Whoever finishes while another is free ends.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Scope, Thread};
use std::time::Duration;

use crate::linux::listener::{Call, Listener};
use crate::resources::descriptor_limit;

const MOST_THREADS: usize = 64;
/// The longest that a call waits behind another.
const LOOK_EVERY: Duration = Duration::from_millis(1);

struct Receivers<'a> {
    listener: &'a Listener,
    handle: &'a (dyn Fn(Call) + Sync),
    /// The thread that starts the others.
    starter: Thread,
    most: usize,
    all: AtomicUsize,
    free: AtomicUsize,
    /// Whether a call has come since the starter last looked. It sleeps while none does.
    is_active: AtomicBool,
    is_asleep: AtomicBool,
    has_ended: AtomicBool,
}

/// Returns once the session has no process left.
pub fn serve(listener: &Listener, handle: &(dyn Fn(Call) + Sync)) {
    let receivers = Receivers {
        listener,
        handle,
        starter: thread::current(),
        most: (descriptor_limit() / 64).min(MOST_THREADS),
        all: 0.into(),
        free: 0.into(),
        is_active: false.into(),
        is_asleep: false.into(),
        has_ended: false.into(),
    };
    thread::scope(|scope| {
        while !receivers.has_ended.load(SeqCst) {
            receivers.look(scope);
        }
    });
}

impl Receivers<'_> {
    fn look<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let all = self.all.load(SeqCst);
        let is_behind = || self.free.load(SeqCst) == 0 && self.listener.has_call();
        if all == 0 || (all < self.most && is_behind()) {
            self.all.fetch_add(1, SeqCst);
            // It inherits this thread's Landlock rules.
            if (thread::Builder::new().spawn_scoped(scope, || self.receive())).is_err() {
                self.all.fetch_sub(1, SeqCst);
            }
        }
        if !self.is_active.swap(false, SeqCst) {
            self.is_asleep.store(true, SeqCst);
            if self.free.load(SeqCst) > 0 {
                return thread::park();
            }
        }
        thread::park_timeout(LOOK_EVERY);
    }

    fn receive(&self) {
        while self.free.compare_exchange(0, 1, SeqCst, SeqCst).is_ok() {
            let call = self.listener.receive();
            self.free.store(0, SeqCst);
            self.is_active.store(true, SeqCst);
            let Some(call) = call else {
                self.has_ended.store(true, SeqCst);
                return self.starter.unpark();
            };
            if self.is_asleep.swap(false, SeqCst) {
                self.starter.unpark();
            }
            (self.handle)(call);
        }
        self.all.fetch_sub(1, SeqCst);
    }
}
