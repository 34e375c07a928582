//! The file broker. The session cannot write its project: each change is trapped, resolved to a
//! pinned object, reviewed, and performed here.
//!
//! A call that is let proceed meets the session's own Landlock rules, which give it only temp and
//! cache, so racing the arguments gains nothing. The broker's threads are confined as well.
//! Landlock cannot be widened, so a change in a root that came late is made by one that is not.

mod areas;
mod calls;
mod change;
mod deep;

mod deferred;
mod fifo;
mod home_links;
mod metadata;
mod names;
mod open;
mod pins;
mod read;
mod rename;
mod shared;
mod substitute;
mod unshare;
mod usage;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{
    Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, mpsc,
};

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::stat::{fstat, umask};

pub use areas::Areas;
pub(crate) use calls::{SYS_FCHMODAT2, SYS_RENAMEAT};
pub(crate) use substitute::SUBSTITUTES;
pub use usage::{Closes, Watch, is_open};

use crate::files::{
    Actor, Before, Brokering, Change, Effect, FileGate, Kind, MAKE_FOLDER, Question, ReadGate,
    Review,
};
use crate::linux::listener::Call;
use crate::linux::lock;
use crate::linux::portable::ACCESS;
use crate::linux::ptys::Ptys;
use crate::linux::threads::Threads;
use areas::Area;
use calls::Operation;
use deep::DeepNames;
use deferred::DeferredWrite;

/// A call whose object keeps changing while it is asked about is refused in the end.
const MOST_ROUNDS: usize = 8;

impl Brokering {
    /// Devices that the user has opened to the session are not files to journal.
    pub(crate) fn leaves_to_kernel(&self, root: &Path) -> bool {
        self.direct.iter().any(|direct| direct == root)
            || (root.starts_with("/dev")
                && !self.shared.iter().any(|shared| root.starts_with(shared)))
    }
}

pub(crate) struct Broker {
    gate: Arc<dyn FileGate>,
    reads: Option<Arc<dyn ReadGate>>,
    areas: Arc<Areas>,
    ptys: Arc<Ptys>,
    threads: Arc<Threads>,
    monitor: u32,
    /// Before Landlock's third version, nothing but us stops a truncation.
    kernel_stops_truncation: bool,
    /// Held from a review to its change.
    turn: Mutex<()>,
    held: RwLock<Vec<Arc<DeferredWrite>>>,
    /// Held until our copy of a descriptor that we gave is closed. Every next call waits for one
    /// that writes, or its file could not be run. Only its own caller's does for one that reads.
    giving_writer: Mutex<()>,
    giving_reader: [Mutex<()>; 64],
    deep: DeepNames,
    /// The `/proc` status of the last thread that made a file, kept open for its umask.
    last_status: Mutex<Option<(u32, File)>>,
}

/// One attempt at one call, under the broker's lock.
struct LockedBroker<'a> {
    broker: &'a Arc<Broker>,
    actor: &'a Actor,
    /// Whether the kernel may be left to make a file in temp.
    may_proceed: bool,
}

type Attempt = Result<Reply, Unfinished>;

enum Reply {
    Proceed,
    Done,
    File(OwnedFd, OFlag),
    Substitute(OwnedFd, OFlag),
    Fifo(OwnedFd, OFlag),
}

pub(crate) enum Unfinished {
    Fail(Errno),
    Ask(Question),
    /// Another program has changed what the call is about, so it must be read again.
    Stale,
}

impl From<Errno> for Unfinished {
    fn from(errno: Errno) -> Unfinished {
        Unfinished::Fail(errno)
    }
}

impl Broker {
    pub fn new(
        gate: Arc<dyn FileGate>,
        areas: Arc<Areas>,
        ptys: Arc<Ptys>,
        threads: Arc<Threads>,
        monitor: u32,
        kernel_stops_truncation: bool,
    ) -> Broker {
        Broker {
            reads: gate.reads(),
            gate,
            areas,
            ptys,
            threads,
            monitor,
            kernel_stops_truncation,
            turn: Mutex::default(),
            held: RwLock::default(),
            giving_writer: Mutex::default(),
            giving_reader: [const { Mutex::new(()) }; 64],
            deep: DeepNames::default(),
            last_status: Mutex::default(),
        }
    }

    pub fn handle(self: &Arc<Self>, call: Call) {
        if matches!(call.number, libc::SYS_fstat | libc::SYS_newfstatat) {
            return substitute::describe(call);
        }
        if self.reads.is_some() && calls::could_read(&call) {
            match calls::opening(&call) {
                Ok(opening) if opening.only_reads() => return self.open_unreviewed(call, opening),
                Ok(_) => {}
                Err(errno) => return call.fail(errno),
            }
        }
        self.read_and_run(call, 0);
    }

    fn giving_to(&self, call: &Call) -> MutexGuard<'_, ()> {
        lock(&self.giving_reader[call.caller.thread as usize % self.giving_reader.len()])
    }

    fn held(&self) -> RwLockReadGuard<'_, Vec<Arc<DeferredWrite>>> {
        self.held.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn held_mut(&self) -> RwLockWriteGuard<'_, Vec<Arc<DeferredWrite>>> {
        self.held.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// A write that was held back, and that this caller must not overtake.
    pub fn write_due_before(&self, call: &Call) -> Option<impl FnOnce() + Send + use<>> {
        drop(self.giving_to(call));
        drop(lock(&self.giving_writer));
        let held = self.held();
        let actor = Actor::new(call.caller, self.monitor);
        held.iter()
            .find(|held| held.is_due_for(&actor))
            .cloned()
            .map(|held| move || held.wait(&actor))
    }

    pub fn is_settled(&self) -> bool {
        self.held().is_empty() && self.gate.is_settled()
    }

    fn read_and_run(self: &Arc<Self>, call: Call, round: usize) {
        match calls::read(&call) {
            Ok(operation) => self.run(call, operation, round),
            Err(errno) => call.fail(errno),
        }
    }

    fn run(self: &Arc<Self>, call: Call, operation: Operation, round: usize) {
        // A path that is too long to tell may lie there too.
        let is_late = |path: nix::Result<PathBuf>| path.map_or(true, |it| self.areas.is_late(&it));
        if self.areas.has_late_roots() && operation.paths().into_iter().any(is_late) {
            let broker = Arc::clone(self);
            return (self.threads)
                .without_landlock(move || broker.run_here(call, operation, round));
        }
        self.run_here(call, operation, round);
    }

    fn run_here(self: &Arc<Self>, call: Call, operation: Operation, round: usize) {
        // From here on, what was read through the caller's id is known to be the caller's.
        if round == MOST_ROUNDS || !call.is_waiting() {
            return call.fail(Errno::EACCES);
        }
        let actor = Actor::new(call.caller, self.monitor);
        match self.under_lock(&actor, self.may_proceed(&call), |turn| {
            turn.attempt(&operation)
        }) {
            Ok(Reply::Proceed)
                if !self.kernel_stops_truncation && calls::truncates_unchecked(&call) =>
            {
                call.fail(Errno::EACCES)
            }
            Ok(reply) => self.reply(call, reply),
            Err(Unfinished::Fail(Errno::ENAMETOOLONG)) if self.deep.learn_from(&call) => {
                self.run(call, operation, round + 1)
            }
            Err(Unfinished::Fail(errno)) => call.fail(errno),
            Err(Unfinished::Stale) => self.read_and_run(call, round + 1),
            Err(Unfinished::Ask(question)) => {
                let broker = Arc::clone(self);
                // The same pins are used again, so a link repointed meanwhile leads nowhere new.
                self.ask(call, question, move |call| {
                    broker.run(call, operation, round + 1)
                });
            }
        }
    }

    fn reply(self: &Arc<Self>, call: Call, reply: Reply) {
        match reply {
            Reply::Proceed => self.leave_to_kernel(call),
            Reply::Done => call.succeed(),
            Reply::File(file, flags) => {
                let _next_call_waits = match flags.intersects(ACCESS) {
                    true => lock(&self.giving_writer),
                    false => self.giving_to(&call),
                };
                call.give(file.as_fd(), flags.contains(OFlag::O_CLOEXEC));
                drop(file);
            }
            Reply::Substitute(file, flags) => {
                substitute::give(call, &file, flags.contains(OFlag::O_CLOEXEC))
            }
            Reply::Fifo(fifo, flags) => {
                let broker = Arc::clone(self);
                let give = move |call, file| broker.reply(call, Reply::File(file, flags));
                self.park(move || fifo::open(call, &fifo, flags, give))
            }
        }
    }

    pub fn ask(
        self: &Arc<Self>,
        call: Call,
        question: Question,
        approved: impl FnOnce(Call) + Send + 'static,
    ) {
        let (broker, call) = (Arc::clone(self), call.refusing_with(Errno::EACCES));
        self.park(move || {
            broker
                .put(question, call, Call::is_waiting)
                .map_or((), approved)
        });
    }

    fn under_lock(
        self: &Arc<Self>,
        actor: &Actor,
        may_proceed: bool,
        attempt: impl FnOnce(&LockedBroker) -> Attempt,
    ) -> Attempt {
        let _turn = lock(&self.turn);
        let attempted = attempt(&LockedBroker {
            broker: self,
            actor,
            may_proceed,
        });
        self.gate.end_call(attempted.is_ok());
        attempted
    }

    /// Has a thread that is not confined put the question. Gives `asker` back after a yes.
    fn put<A: Send + Sync + 'static>(
        &self,
        question: Question,
        asker: A,
        waits: fn(&A) -> bool,
    ) -> Option<A> {
        let (approved, answer) = mpsc::channel();
        self.threads.outside(move || {
            if question(&|| waits(&asker)) {
                let _ = approved.send(asker);
            }
        });
        answer.recv().ok()
    }

    fn park(&self, work: impl FnOnce() + Send + 'static) {
        self.threads.inside(work);
    }

    /// Landlock lets the session reopen the files that it was given as its standard streams.
    fn is_inherited(&self, file: Before) -> bool {
        [fstat(io::stdout()), fstat(io::stderr())]
            .into_iter()
            .flatten()
            .any(|stream| file.is_same_object(stream.into()))
    }
}

impl LockedBroker<'_> {
    fn attempt(&self, operation: &Operation) -> Attempt {
        match operation {
            Operation::Open(opening) => self.open(opening),
            Operation::Make(entry, new) => self.make(entry, new),
            Operation::Bind(entry) => self.bind(entry),
            Operation::Remove { entry, folder } => self.remove(entry, *folder),
            Operation::Rename { from, to, flags } => self.rename(from, to, *flags),
            Operation::Link { source, to } => self.link(source, to),
            Operation::Alter(object, alteration) => self.alter(object, alteration),
            Operation::LeftToKernel => Ok(Reply::Proceed),
        }
    }

    /// The area of a name that is ours to change. `None` leaves it to Landlock, for yes or for no.
    fn area_to_change(&self, path: &Path, what: &'static str) -> nix::Result<Option<Area>> {
        match self.broker.areas.of_name(path) {
            Area::Direct => Ok(Some(Area::Direct).filter(|_| !self.may_proceed)),
            Area::Outside => {
                self.refuse(path, what);
                // Landlock would allow it there.
                if self.broker.areas.is_scratch(path) || !self.may_proceed {
                    Err(Errno::EACCES)
                } else {
                    Ok(None)
                }
            }
            area => Ok(Some(area)),
        }
    }

    /// As that, for a name that becomes a plain file or a folder, or goes.
    fn area_of_plain_change(&self, path: &Path, what: &'static str) -> nix::Result<Option<Area>> {
        match self
            .broker
            .areas
            .leads_to_late_root(path, what == MAKE_FOLDER)
        {
            true => Ok(Some(Area::Brokered)),
            false => self.area_to_change(path, what),
        }
    }

    /// Told EXDEV, `mv` copies instead, and so gets only what it may read.
    fn check_not_revealed(&self, from: &Path, to: &Path) -> nix::Result<()> {
        match &self.broker.reads {
            Some(reads) if reads.is_revealed_by(from, to) => Err(Errno::EXDEV),
            _ => Ok(()),
        }
    }

    fn is_masked(&self, path: &Path) -> bool {
        (self.broker.reads.as_ref()).is_some_and(|reads| reads.is_masked(path))
    }

    fn restore(&self, path: &Path, content: Vec<u8>, is_seen: bool) -> Vec<u8> {
        match &self.broker.reads {
            Some(reads) => reads.restore(path, content, is_seen),
            None => content,
        }
    }

    fn review(&self, changes: &[Change]) -> Result<(), Unfinished> {
        match self.broker.gate.review(self.actor, changes) {
            Review::Go => Ok(()),
            Review::Stop => Err(Errno::EACCES.into()),
            Review::Ask(question) => Err(Unfinished::Ask(question)),
        }
    }

    fn review_in(&self, area: Area, change: &Change) -> Result<(), Unfinished> {
        if area == Area::Brokered {
            self.review(std::slice::from_ref(change))
        } else {
            Ok(())
        }
    }

    fn made(&self, area: Area, path: &Path) {
        if area == Area::Shared {
            self.broker.areas.note_made(path);
        }
    }

    fn refuse(&self, path: &Path, what: &'static str) {
        // What may be written in /proc is the kernel's affair.
        if !path.starts_with("/proc") {
            self.broker.gate.refused(self.actor, path, what);
        }
    }

    /// The kernel applies the mask, because a folder's default ACL overrides it.
    fn with_callers_umask<T>(&self, create: impl FnOnce() -> nix::Result<T>) -> nix::Result<T> {
        let theirs = self
            .actor
            .caller
            .umask(&mut lock(&self.broker.last_status))?;
        let ours = umask(theirs);
        let created = create();
        if ours != theirs {
            umask(ours);
        }
        created
    }
}
