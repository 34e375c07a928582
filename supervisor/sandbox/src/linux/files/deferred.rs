//! Writes that are held back until their content is known.
//!
//! An installer rewrites a git hook with what it already holds, and that should ask nothing. But
//! at the open nobody knows what will be written. So the writer gets a private copy, which is
//! reviewed and applied once it has been closed.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::{Mode, fchmod, fstat};

use super::pins::PinnedObject;
use super::unshare::entry_of;
use super::{
    Actor, Attempt, Broker, Change, Effect, LockedBroker, MOST_ROUNDS, Reply, Unfinished, is_open,
};
use crate::files::Access;
use crate::linux::pinned::reopen;

const LARGEST_CONTENT: u64 = 16 << 20;
/// Each takes a thread, and one more to ask. A write that found none free would be lost.
const MOST_HELD: usize = 200;
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

pub struct DeferredWrite {
    writer: Actor,
    real: PinnedObject,
    /// Open for reading. The writer's descriptor holds a lock, which the kernel drops at its last close.
    copy: File,
    /// What the copy took from the real file. Only what the writer changes is applied, since
    /// others may change the real file meanwhile.
    taken: Draft,
    /// Whether the real file was made, empty, for this write.
    is_new: bool,
    appends: bool,
    /// It has been applied, or the owner is being asked.
    reviewed: OnceLock<()>,
    settled: OnceLock<()>,
}

/// `None` for a part that does not count.
struct Draft {
    content: Option<Vec<u8>>,
    mode: Option<u32>,
}

impl LockedBroker<'_> {
    /// Returns the descriptor for the writer. Its copy starts from `shown`, if that stands for the real file.
    pub(super) fn hold_back(
        &self,
        object: &PinnedObject,
        flags: OFlag,
        shown: Option<Vec<u8>>,
        is_new: bool,
    ) -> nix::Result<OwnedFd> {
        // The writer meets the faults that the real file would give it.
        drop(reopen(object.0.as_fd(), flags - OFlag::O_TRUNC)?);
        if self.broker.held().len() >= MOST_HELD {
            return Err(Errno::EMFILE);
        }
        let content = (!flags.contains(OFlag::O_TRUNC))
            .then(|| {
                shown
                    .or_else(|| content_of(object.0.as_fd()))
                    .ok_or(Errno::EACCES)
            })
            .transpose()?;
        let mode = fstat(&object.0)?.st_mode & 0o7777;
        let mut memory = File::from(memfd_create("zapbox", MFdFlags::MFD_CLOEXEC)?);
        (memory.write_all(content.as_deref().unwrap_or_default())).map_err(|_| Errno::ENOMEM)?;
        let writers = File::from(reopen(memory.as_fd(), flags - OFlag::O_DIRECT)?);
        writers.lock_shared().map_err(|_| Errno::ENOLCK)?;
        let copy = File::from(reopen(memory.as_fd(), OFlag::O_RDONLY)?);
        fchmod(&copy, Mode::from_bits_truncate(mode))?;
        let held = Arc::new(DeferredWrite {
            writer: self.actor.remembered(),
            real: PinnedObject(object.0.try_clone().map_err(|_| Errno::EMFILE)?),
            copy,
            taken: Draft {
                content,
                mode: Some(mode),
            },
            is_new,
            appends: flags.contains(OFlag::O_APPEND),
            reviewed: OnceLock::new(),
            settled: OnceLock::new(),
        });
        self.broker.held_mut().push(Arc::clone(&held));
        let settling = PendingReview {
            broker: Arc::clone(self.broker),
            held: Arc::clone(&held),
        };
        self.broker.park(move || settling.run());
        match held.settled.get() {
            // No thread was free to wait for it.
            Some(()) => Err(Errno::EMFILE),
            None => Ok(writers.into()),
        }
    }

    pub(super) fn replace_content(&self, real: &PinnedObject, content: Vec<u8>) -> Attempt {
        let (content, mode) = (Some(content), None);
        self.apply(real, &Draft { content, mode })
    }

    fn apply_held(&self, held: &DeferredWrite, draft: Option<&Draft>) -> Attempt {
        let (real, (path, status)) = (&held.real, self.broker.deep.locate(&held.real)?);
        let Some(draft) = draft else {
            // No file of secrets is so large. This one only has the name of one, as a slide deck does.
            self.is_masked(&path).then_some(()).ok_or(Errno::EFBIG)?;
            self.review(&[Change::new(path, Effect::Write, Some(status))])?;
            let mut copy = File::from(reopen(held.copy.as_fd(), OFlag::O_RDONLY)?);
            let mut real = File::from(reopen(real.0.as_fd(), OFlag::O_WRONLY | OFlag::O_TRUNC)?);
            io::copy(&mut copy, &mut real).map_err(|_| Errno::ENOSPC)?;
            return Ok(Reply::Done);
        };
        let added = (draft.content.as_ref().zip(held.taken.content.as_ref()))
            .and_then(|(content, taken)| content.strip_prefix(&taken[..]));
        let Some(added) = added.filter(|_| held.appends) else {
            return self.apply(real, draft);
        };
        // It goes after what others have appended meanwhile.
        let shown = (self.broker).view(self.actor, real.0.as_fd(), &path, &path, status)?;
        let now = shown.or_else(|| content_of(real.0.as_fd()));
        let content = Some([&now.ok_or(Errno::EFBIG)?, added].concat());
        self.apply(real, &Draft { content, ..*draft })
    }

    /// An empty ref would be a broken one.
    fn remove_if_empty(&self, real: &PinnedObject) -> Attempt {
        let (path, status) = self.broker.deep.locate(real)?;
        let entry = entry_of(&path, status).filter(|_| status.size == 0);
        entry.map_or(Ok(Reply::Done), |entry| self.remove(&entry, false))
    }

    fn apply(&self, real: &PinnedObject, draft: &Draft) -> Attempt {
        let (path, status) = self.broker.deep.locate(real)?;
        let content = (draft.content.clone()).map(|content| self.restore(&path, content, true));
        let content = (content.as_ref())
            .filter(|content| content_of(real.0.as_fd()).as_ref() != Some(content));
        let mode = draft.mode.filter(|mode| *mode != status.mode);
        let change = |effect| Change::new(path.clone(), effect, Some(status));
        let rewrite = content.map(|content| Change {
            content: Some(content.clone()),
            ..change(Effect::Write)
        });
        let changes = Vec::from_iter(
            rewrite
                .into_iter()
                .chain(mode.map(Effect::Mode).map(change)),
        );
        if changes.is_empty() || status.links == 0 {
            return Ok(Reply::Done);
        }
        self.review(&changes)?;
        // Not truncated first, so that a reader in between does not find it empty.
        let mut real = File::from(reopen(real.0.as_fd(), OFlag::O_WRONLY)?);
        if let Some(content) = content {
            real.write_all(content)
                .and_then(|()| real.set_len(content.len() as u64))
                .map_err(|_| Errno::ENOSPC)?;
        }
        fchmod(&real, Mode::from_bits_truncate(mode.unwrap_or(status.mode)))?;
        Ok(Reply::Done)
    }
}

/// Releases whoever waits for the write when it is dropped, applied or not.
struct PendingReview {
    broker: Arc<Broker>,
    held: Arc<DeferredWrite>,
}

impl PendingReview {
    fn run(self) {
        let PendingReview { broker, held } = &self;
        held.await_close();
        let draft = held.changed();
        for _ in 0..MOST_ROUNDS {
            let apply = |turn: &LockedBroker| turn.apply_held(held, draft.as_ref());
            let attempt = broker.under_lock(&held.writer, true, apply);
            let _ = held.reviewed.set(());
            let question = match attempt {
                Err(Unfinished::Ask(question)) => question,
                Err(Unfinished::Fail(errno)) => {
                    held.tell_unsaved(match errno {
                        Errno::EFBIG => "it is over 16 MiB",
                        _ => errno.desc(),
                    });
                    break;
                }
                Ok(_) | Err(Unfinished::Stale) => return,
            };
            if broker.put(question, (), |()| true).is_none() {
                break;
            }
        }
        if held.is_new {
            let _ = broker.under_lock(&held.writer, true, |turn| turn.remove_if_empty(&held.real));
        }
    }
}

impl Drop for PendingReview {
    fn drop(&mut self) {
        self.broker
            .held_mut()
            .retain(|held| !Arc::ptr_eq(held, &self.held));
        let _ = (self.held.reviewed.set(()), self.held.settled.set(()));
    }
}

impl DeferredWrite {
    /// Whether this actor would expect to find the write in the real file by now.
    pub fn is_due_for(&self, actor: &Actor) -> bool {
        self.awaited_by(actor).get().is_none() && self.is_closed()
    }

    pub fn wait(&self, actor: &Actor) {
        self.awaited_by(actor).wait();
    }

    /// Only the writer's own command waits for the owner's answer too.
    fn awaited_by(&self, actor: &Actor) -> &OnceLock<()> {
        match actor.group() == self.writer.group() {
            true => &self.settled,
            false => &self.reviewed,
        }
    }

    /// The lock only says when to look, since a writer that locks its files lets go of it early.
    fn await_close(&self) {
        let _ = self.copy.lock().and_then(|()| self.copy.unlock());
        let mut pause = Duration::from_micros(100);
        while !self.is_closed() {
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn is_closed(&self) -> bool {
        let own = reopen(self.copy.as_fd(), OFlag::O_RDONLY).map(File::from);
        match own.ok().and_then(|own| is_open(&own, Access::Writing)) {
            Some(is_open) => !is_open,
            // Leases can be turned off.
            None => self.copy.try_lock().is_ok(),
        }
    }

    /// What the writer has changed. `None` if it is too large to judge.
    fn changed(&self) -> Option<Draft> {
        let mode = fstat(&self.copy).ok().map(|status| status.st_mode & 0o7777);
        let content = Some(read_whole(&self.copy)?);
        Some(Draft {
            content: content.filter(|content| self.taken.content.as_ref() != Some(content)),
            mode: mode.filter(|_| mode != self.taken.mode),
        })
    }

    /// The writer's own calls have all succeeded, so this is its only way to know.
    fn tell_unsaved(&self, cause: &str) {
        let path = self.real.locate().map(|(path, _)| path).unwrap_or_default();
        self.writer.tell(&format!(
            "zapbox: {path:?} is reviewed when it is closed, and was not saved: {cause}"
        ));
    }
}

/// All that a pinned file holds. `None` if it cannot be read, or is too large to judge.
pub fn content_of(pin: BorrowedFd) -> Option<Vec<u8>> {
    read_whole(
        &reopen(pin, OFlag::O_RDONLY | OFlag::O_NONBLOCK)
            .ok()?
            .into(),
    )
}

fn read_whole(file: &File) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    file.take(LARGEST_CONTENT + 1)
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
