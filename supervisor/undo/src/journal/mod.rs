//! Writing a journal.
//!
//! It is plain files in a folder of its own, because the thread that writes it is confined and must
//! never reach the database. Each record is written before the change that it announces, so it
//! survives the supervisor's death, and an only copy is on disk before it is overwritten.

mod after;
mod before;
mod checkpoints;
mod keep;
mod log;
mod losses;
pub mod open_by_processes;
mod open_files;
mod renames;
mod writer;

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use zapbox_base::Clock;
use zapbox_sandbox::Process;

use crate::disk::{SECOND, Stamp, below, make_parents, nanoseconds, renamed, space, stamp_of};
use crate::record::{Heading, Record, TOMBSTONE};
use crate::{Error, History, file_error};
use log::Log;
use writer::Writer;

/// How often the thread that follows closes looks in while the broker is at work.
const WHILE_BUSY: Duration = Duration::from_millis(5);

/// Why a change could not be undone if it went ahead.
#[derive(Debug, thiserror::Error)]
pub enum Unsaved {
    #[error("the journal would pass its limit of {cap} bytes (`undo.max_size`)")]
    Cap { cap: u64 },
    #[error("the journal cannot keep a copy: {0}")]
    Failed(#[from] io::Error),
}

/// What is about to happen to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// It is made, written in place, or moved to where it can be written unseen.
    Write,
    /// The file there loses its name. It is kept by moving it, if nobody else can reach it.
    Unlink,
    /// As `Unlink`, but the file counts towards the cap even so: every build leaves such files.
    UnlinkOutput,
    Metadata,
    /// The session makes a socket there itself, a moment later.
    Bind,
}

pub struct Journal {
    folder: PathBuf,
    /// The folder, locked for as long as the journal is written.
    lock: File,
    writer: Arc<Mutex<Writer>>,
    follower: Once,
}

impl Journal {
    /// `heading` needs neither its time nor its salt. `cap` is in bytes.
    pub(crate) fn create(
        folder: PathBuf,
        mut heading: Heading,
        cap: u64,
        clock: &Clock,
    ) -> io::Result<Journal> {
        (DirBuilder::new().recursive(true).mode(0o700)).create(&folder)?;
        let lock = File::open(&folder)?;
        lock.lock()?;
        heading.started = nanoseconds(clock.now());
        heading.salt = getrandom::u32().map_err(io::Error::other)?;
        let writer = Writer::new(Log::new(&folder, heading, cap), clock.clone());
        Ok(Journal {
            writer: Arc::new(Mutex::new(writer)),
            follower: Once::new(),
            folder,
            lock,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Keeps no copy of the session's commit messages, which repeat its commands.
    pub fn leave_out_messages(&self) {
        self.writer().keeps_messages = false;
    }

    /// For the monitor to make. Nothing that changed after its time is the session's.
    pub fn tombstone(&self) -> PathBuf {
        self.folder.join(TOMBSTONE)
    }

    /// Records what has been closed since the last call. Call it before each change is judged.
    pub fn catch_up(&self) {
        let mut writer = self.writer();
        writer.is_busy = true;
        writer.catch_up();
    }

    /// Keeps what `path` holds. If the change destroys an older file, that counts among the losses
    /// of `command`. [`Journal::after`] must follow, whatever becomes of the change.
    pub fn before(&self, path: &Path, intent: Intent, command: Option<u32>) -> Result<(), Unsaved> {
        self.writer().before(path, intent, command)
    }

    /// As [`Journal::before`], for a change that the owner lets go unsaved.
    pub fn skip(&self, path: &Path) {
        self.writer().skip(path);
    }

    /// Announces a rename, of a whole tree or of one file. Whatever it replaces must be kept first.
    pub fn before_move(&self, from: &Path, to: &Path, is_exchange: bool) -> Result<(), Unsaved> {
        self.writer().before_move(from, to, is_exchange)
    }

    /// Puts on disk whatever the announced changes would destroy the only copy of.
    pub fn sync(&self) -> Result<(), Unsaved> {
        Ok(self.writer().log.sync_if_needed()?)
    }

    /// The announced changes have been made, or have failed. `opens` says that the caller now has
    /// a descriptor that can write.
    pub fn after(&self, succeeded: bool, opens: bool) {
        let mut writer = self.writer();
        writer.after(succeeded, opens);
        if writer.open.has_any() {
            let writer = Arc::downgrade(&self.writer);
            // With no thread, the next change or the session's end does its work.
            let start = || drop(thread::Builder::new().spawn(|| follow_closes(writer)));
            self.follower.call_once(start);
        }
    }

    /// Records what `path` holds, although it is not changing.
    pub fn snapshot(&self, path: &Path) -> Result<(), Unsaved> {
        self.writer().aside(|writer| {
            let kept = writer.before(path, Intent::Write, None);
            writer.after(false, false);
            kept
        })
    }

    /// Whether `path`, or anything below it, has a record.
    pub fn has(&self, path: &Path) -> bool {
        below(&self.writer().paths, path).next().is_some()
    }

    /// Notes that a tool's own folder is changing, of which nothing is kept.
    pub fn note_unkept(&self, folder: &Path) {
        self.writer().log.note(&Record::Unkept(folder.into()));
    }

    /// Notes that a tool's own folder which the session made is changing now. By that an undo
    /// tells what the session put there from what others did.
    pub fn note_building(&self) {
        let mut writer = self.writer();
        let now = nanoseconds(writer.clock.now());
        if !(writer.building..writer.building + SECOND).contains(&now) {
            writer.building = now;
            writer.log.note(&Record::Building(now));
        }
    }

    /// Where `path` was before the session renamed it, or a folder above it.
    pub fn origin(&self, path: &Path) -> Option<PathBuf> {
        let writer = self.writer();
        path.ancestors().find_map(|above| {
            let origin = writer.paths.get(above)?.origin.as_ref()?;
            Some(renamed(path, above, origin))
        })
    }

    /// For a path that exists: false if this session made it.
    pub fn is_older(&self, path: &Path) -> bool {
        self.writer().is_older(path)
    }

    /// Whether this session made what is at `path`, and nobody else has changed it. For a folder,
    /// that says nothing of its entries.
    pub fn is_own(&self, path: &Path) -> bool {
        let mut writer = self.writer();
        let is_made = (writer.paths.get(path)).is_some_and(|it| !it.is_older && !it.is_shared);
        is_made
            && stamp_of(path).is_ok_and(|now| match writer.open.is_at(path, now.identity) {
                true => !writer.open.is_shared(path, now.identity, None),
                false => writer.is_as_left(path, &now),
            })
    }

    /// [`Journal::is_older`] for a path of which no record is kept, by its time of birth.
    pub fn predates(&self, path: &Path) -> bool {
        let born = |stamp: Stamp| stamp.identity.born;
        let start = Stamp::of(&self.lock);
        start.is_ok_and(|start| stamp_of(path).is_ok_and(|it| born(it) <= born(start)))
    }

    /// Whether this is a deleted file that the journal keeps. A descriptor may still lead to it.
    pub fn holds(&self, device: u64, inode: u64) -> bool {
        self.writer().log.linked.contains_key(&(device, inode))
    }

    /// The bytes of deleted files that are kept, with `more`, if the disk is short of just those.
    pub fn crowds_disk(&self, more: u64) -> Option<u64> {
        let kept = self.writer().log.linked_bytes + more;
        (kept > 1 << 20 && space(&self.folder, kept).1).then_some(kept)
    }

    /// Lets go of the deleted files, which an undo then lists as not kept.
    pub fn release_deleted(&self) {
        self.writer().log.release_linked();
    }

    /// Marks a moment that an undo can go back to, and returns its number. A write through an open
    /// descriptor is not trapped, so what is open is kept again now; what cannot be is skipped.
    pub fn checkpoint(&self, label: &str) -> (usize, Result<(), Unsaved>) {
        let mut writer = self.writer();
        writer.end_commit();
        let outcome = writer.checkpoint(label);
        (writer.checkpoint, outcome)
    }

    /// Has a checkpoint follow the end of `process`: git writes the index after the branch.
    pub fn checkpoint_after(&self, process: Process, label: String) {
        let mut writer = self.writer();
        writer.end_commit();
        writer.commit = Some((process, label));
    }

    /// How many older files `command` has destroyed.
    pub fn losses(&self, command: u32) -> usize {
        let writer = self.writer();
        (writer.losses.of(command))
            .filter(|(path, it)| it.is_file() && !writer.open.has(path))
            .count()
    }

    pub fn forget_losses(&self, command: u32) {
        self.writer().losses.take(command);
    }

    /// Restores what `command` has destroyed, unless something else has happened to it since.
    pub fn put_back(&self, command: u32) -> Result<(), Error> {
        self.catch_up();
        let losses = self.writer().losses.take(command);
        let history = History::read(&self.folder, usize::MAX)?.unwrap_or_default();
        let mut outcome = Ok(());
        for (path, loss) in losses {
            let mut writer = self.writer();
            let now = stamp_of(&path).map_err(file_error(&path))?;
            if !now.is_absent() && !now.continues(&loss.left) {
                continue;
            }
            let kept = history.version(&loss.before);
            let restored = writer.aside(|writer| {
                // Without room for its record, the file still matters more.
                if writer.before(&path, Intent::Write, None).is_err() {
                    writer.skip(&path);
                }
                let restored = make_parents(&path).and_then(|()| kept.restore(&path, None));
                writer.after(restored.is_ok(), false);
                restored
            });
            outcome = outcome.and(restored.map_err(file_error(&path)));
        }
        outcome
    }

    /// Closes the journal. Returns how many paths the session changed, without git's own, of which
    /// one commit writes a dozen.
    pub fn finish(&self) -> Result<u64, Error> {
        let mut writer = self.writer();
        for path in writer.open.paths() {
            writer.settle(&path);
        }
        writer.end_commit();
        let is_gits = |path: &&Path| path.iter().any(|name| name == ".git");
        let changed = Vec::from_iter(writer.changed().filter(|path| !is_gits(path)));
        let count = changed.len() as u64;
        let named = changed.into_iter().take(1000).map(Into::into).collect();
        let finished = writer.log.finish(named);
        let _ = fs::remove_dir(&self.folder);
        // Whoever hears that the session has ended may undo it before this process is gone.
        let unlocked = self.lock.unlock();
        (finished.and(unlocked).map(|()| count)).map_err(file_error(&self.folder))
    }

    fn writer(&self) -> MutexGuard<'_, Writer> {
        lock(&self.writer)
    }
}

impl Drop for Journal {
    /// The folder goes only if it is empty, which is when nothing changed.
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.folder);
    }
}

/// Records a close while the session makes no other change, until the journal is gone.
fn follow_closes(shared: Weak<Mutex<Writer>>) {
    while let Some(journal) = shared.upgrade() {
        let mut writer = lock(&journal);
        writer.open.count_closes();
        writer.catch_up();
        let (pause, closes) = (writer.open.next_look(), writer.open.closes());
        let is_busy = std::mem::take(&mut writer.is_busy);
        drop(writer);
        drop(journal);
        // The broker catches up before each change. Waking for each close would only hold it up.
        match closes.filter(|_| !is_busy) {
            Some(closes) => closes.wait(pause),
            None => thread::sleep(pause.min(WHILE_BUSY)),
        }
    }
}

fn lock(writer: &Mutex<Writer>) -> MutexGuard<'_, Writer> {
    writer.lock().unwrap_or_else(PoisonError::into_inner)
}
