//! Writes that are held back until their content is known.
//!
//! An installer rewrites a git hook with what it already holds, and that should ask nothing. But
//! at the open nobody knows what will be written. So the writer gets a private copy, which is
//! reviewed and applied once it has been closed.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::{Mode, fchmod, fstat};

use super::pins::Object;
use super::{Actor, Attempt, Broker, Change, Effect, Halt, MOST_ROUNDS, Reply, Turn, lock};
use crate::linux::resolve::reopen;

const LARGEST_CONTENT: u64 = 16 << 20;

pub struct HeldWrite {
    writer: Actor,
    real: Object,
    /// The writer's descriptor holds a lock, which the kernel drops at its last close.
    copy: File,
    settled: OnceLock<()>,
}

impl Turn<'_> {
    /// Returns the descriptor for the writer.
    pub(super) fn hold_back(&self, object: &Object, flags: OFlag) -> nix::Result<OwnedFd> {
        // The writer meets the faults that the real file would give it.
        drop(reopen(object.0.as_fd(), flags - OFlag::O_TRUNC)?);
        let mut draft = File::from(memfd_create("zapbox", MFdFlags::MFD_CLOEXEC)?);
        if !flags.contains(OFlag::O_TRUNC) {
            draft
                .write_all(&content_of(object.0.as_fd()).ok_or(Errno::EACCES)?)
                .map_err(|_| Errno::ENOMEM)?;
        }
        let writers = File::from(reopen(draft.as_fd(), flags - OFlag::O_DIRECT)?);
        writers.lock_shared().map_err(|_| Errno::ENOLCK)?;
        fchmod(&draft, Mode::from_bits_truncate(fstat(&object.0)?.st_mode))?;
        let real = Object(object.0.try_clone().map_err(|_| Errno::EMFILE)?);
        let held = Arc::new(HeldWrite {
            writer: self.actor.remembered(),
            real,
            copy: draft,
            settled: OnceLock::new(),
        });
        lock(&self.broker.held).push(Arc::clone(&held));
        let settling = Settling {
            broker: Arc::clone(self.broker),
            held,
        };
        self.broker.park(move || settling.run());
        Ok(writers.into())
    }

    fn apply(&self, held: &HeldWrite, content: &[u8], mode: u32) -> Attempt {
        let (path, status) = self.broker.deep.locate(&held.real)?;
        let mut changes = Vec::new();
        if content_of(held.real.0.as_fd()).as_deref() != Some(content) {
            changes.push(Change {
                content: Some(content.to_vec()),
                ..Change::new(path.clone(), Effect::Write, Some(status))
            });
        }
        let rewrites = !changes.is_empty();
        changes.extend(
            (mode != status.mode).then(|| Change::new(path, Effect::Mode(mode), Some(status))),
        );
        if changes.is_empty() || status.links == 0 {
            return Ok(Reply::Done);
        }
        self.review(&changes)?;
        // Not truncated first, so that a reader in between does not find it empty.
        let mut real = File::from(reopen(held.real.0.as_fd(), OFlag::O_WRONLY)?);
        if rewrites {
            real.write_all(content)
                .and_then(|()| real.set_len(content.len() as u64))
                .map_err(|_| Errno::ENOSPC)?;
        }
        fchmod(&real, Mode::from_bits_truncate(mode))?;
        Ok(Reply::Done)
    }
}

/// Releases whoever waits for the write when it is dropped, applied or not.
struct Settling {
    broker: Arc<Broker>,
    held: Arc<HeldWrite>,
}

impl Settling {
    fn run(self) {
        let Settling { broker, held } = &self;
        let _ = held.copy.lock();
        let draft = content_of(held.copy.as_fd()).zip(fstat(&held.copy).ok());
        let Some((content, status)) = draft else {
            return held.writer.tell("zapbox: refused: this file is reviewed before it is saved, and cannot be over 16 MiB");
        };
        for _ in 0..MOST_ROUNDS {
            let attempt = broker.take_turn(&held.writer, |turn| {
                turn.apply(held, &content, status.st_mode & 0o7777)
            });
            let Err(Halt::Ask(question)) = attempt else {
                return;
            };
            if broker.put(question, (), |()| true).is_none() {
                return;
            }
        }
    }
}

impl Drop for Settling {
    fn drop(&mut self) {
        lock(&self.broker.held).retain(|held| !Arc::ptr_eq(held, &self.held));
        let _ = self.held.settled.set(());
    }
}

impl HeldWrite {
    /// Whether this actor would expect to find the write in the real file by now.
    pub fn is_due_for(&self, actor: &Actor) -> bool {
        actor.group() == self.writer.group() && self.copy.try_lock().is_ok()
    }

    pub fn wait(&self) {
        self.settled.wait();
    }
}

/// All that a pinned file holds. `None` if it cannot be read, or is too large to judge.
pub fn content_of(pin: BorrowedFd) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    File::from(reopen(pin, OFlag::O_RDONLY | OFlag::O_NONBLOCK).ok()?)
        .take(LARGEST_CONTENT + 1)
        .read_to_end(&mut content)
        .ok()?;
    (content.len() as u64 <= LARGEST_CONTENT).then_some(content)
}

impl Actor {
    /// A copy that can still answer after the process has ended.
    pub(super) fn remembered(&self) -> Actor {
        let _ = (self.group(), self.lineage(), self.cwd());
        self.clone()
    }
}
