//! The journal: what files held before the session changed them.
//!
//! It is plain files in a folder of its own, because the thread that writes it is confined and
//! must never reach the database. Each record is written before the change that it precedes, so it
//! survives the supervisor's death. Nothing is synced, so it may not survive the machine's.

mod history;
mod log;
mod place;
mod record;
mod restore;
mod shelf;
mod sparse;
mod stamp;
mod writers;

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

pub use history::History;
pub use log::Kept;
pub use place::{Place, stamp_of};
pub use restore::{make_parents, move_folder};
pub use shelf::prune;
pub use stamp::{Identity, Shape, Stamp};

use crate::{Error, file_error};
use log::Log;
use record::{MAGIC, Record};

pub(crate) const FOLDER: &str = "journal";
const TOMBSTONE: &str = "tombstone";
/// How many paths that came and went are forgotten in one write.
const FORGOTTEN_AT_ONCE: usize = 256;

/// Why a change could not be undone if it went ahead.
#[derive(Debug, thiserror::Error)]
pub enum Unsaved {
    #[error("the journal would pass its limit of {cap} bytes (`undo.max_size`)")]
    Cap { cap: u64 },
    #[error("the journal cannot keep a copy: {0}")]
    Failed(#[from] io::Error),
}

pub struct Journal {
    folder: PathBuf,
    /// The folder, locked for as long as the journal is written.
    lock: File,
    writer: Mutex<Writer>,
}

struct Writer {
    log: Log,
    paths: HashMap<OsString, Touched>,
    /// Paths that were about to be removed or renamed, and may be gone by now.
    leaving: Vec<OsString>,
    /// Whether no path has been touched, not even one that is forgotten.
    is_blank: bool,
    checkpoint: usize,
    /// The most content, in bytes, that may be kept.
    cap: u64,
    used: u64,
}

struct Touched {
    existed_at_start: bool,
    was_opened: bool,
    /// The checkpoint after which it was last kept or skipped.
    checkpoint: usize,
    /// The last thing kept of it.
    latest: Option<Box<Kept>>,
}

impl Touched {
    /// Whether an undo would have nothing to bring back, once it is gone.
    fn is_passing(&self) -> bool {
        !self.existed_at_start && self.latest.is_none()
    }
}

impl Journal {
    pub fn create(state: &Path, session: &str, project: &Path, cap: u64) -> Result<Journal, Error> {
        Journal::start(state.join(FOLDER).join(session), project, "", cap)
    }

    /// The journal of an undo. It has no cap, or what a session made could be too large to undo.
    pub fn of_undo(state: &Path, id: &str, undone: &History) -> Result<Journal, Error> {
        let folder = state.join(FOLDER).join(id);
        Journal::start(folder, &undone.project, &undone.id, u64::MAX)
    }

    /// Goes on with the journal of an undo that died.
    pub fn resume(undo: &History) -> Result<Journal, Error> {
        let mut log = Log::new(&undo.folder, undo.length, Vec::new());
        log.queue(&Record::Checkpoint("the undo was resumed"));
        Journal::writing(undo.folder.clone(), log, u64::MAX)
    }

    fn start(folder: PathBuf, project: &Path, undoes: &str, cap: u64) -> Result<Journal, Error> {
        let made = (DirBuilder::new().recursive(true).mode(0o700)).create(&folder);
        made.map_err(file_error(&folder))?;
        let mut log = Log::new(&folder, 0, MAGIC.to_vec());
        log.queue(&Record::Start {
            time: stamp::nanoseconds(SystemTime::now()),
            project,
            undoes,
        });
        Journal::writing(folder, log, cap)
    }

    fn writing(folder: PathBuf, log: Log, cap: u64) -> Result<Journal, Error> {
        let lock = File::open(&folder).and_then(|file| file.lock().map(|()| file));
        Ok(Journal {
            lock: lock.map_err(file_error(&folder))?,
            folder,
            writer: Mutex::new(Writer {
                log,
                paths: HashMap::new(),
                leaving: Vec::new(),
                is_blank: true,
                checkpoint: 0,
                cap,
                used: 0,
            }),
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The empty file that the monitor makes once it has killed the tree of a dead supervisor.
    /// Nothing that changed after its time is the session's.
    pub fn tombstone(&self) -> PathBuf {
        self.folder.join(TOMBSTONE)
    }

    /// Keeps what `path` holds, unless that was done since the last checkpoint. `opens` says that
    /// the caller gets a descriptor that can write.
    pub fn keep(&self, path: &Path, exists: bool, opens: bool) -> Result<(), Unsaved> {
        let mut writer = self.writer();
        let checkpoint = writer.checkpoint;
        match writer.paths.get_mut(path.as_os_str()) {
            Some(touched) if touched.checkpoint == checkpoint => touched.was_opened |= opens,
            _ => writer.save(path, exists)?.was_opened |= opens,
        }
        Ok(())
    }

    /// `keep` for a removal, which `put_back` may have to reverse: a file from before the session
    /// is kept again if the session has edited it.
    pub fn keep_removed(&self, path: &Path) -> Result<(), Unsaved> {
        let mut writer = self.writer();
        match writer.paths.get(path.as_os_str()) {
            Some(touched) if touched.checkpoint == writer.checkpoint => {
                if touched.existed_at_start && touched.latest.is_some() {
                    writer.save(path, true)?;
                }
                Ok(())
            }
            _ => writer.save(path, true).map(drop),
        }
    }

    /// Notes that `path` is about to lose its name, for [`Journal::forget_passing_files`].
    pub fn expect_to_go(&self, path: &Path) {
        let mut writer = self.writer();
        if (writer.paths.get(path.as_os_str())).is_some_and(Touched::is_passing) {
            writer.leaving.push(path.into());
        }
    }

    /// Keeps memory level while temporary files come and go: what the session made and removed
    /// again gets its last record now. Call it only when every change that was kept has been made.
    pub fn forget_passing_files(&self) {
        let Writer {
            log,
            paths,
            leaving,
            ..
        } = &mut *self.writer();
        if leaving.len() < FORGOTTEN_AT_ONCE {
            return;
        }
        for path in std::mem::take(leaving) {
            if paths.get(&path).is_some_and(Touched::is_passing)
                && fs::symlink_metadata(&path).is_err_and(|it| it.kind() == io::ErrorKind::NotFound)
            {
                log.queue(&Record::Left(path.as_ref(), Stamp::default()));
                paths.remove(&path);
            }
        }
        // If this fails, the records go with the next one.
        let _ = log.flush();
    }

    /// The owner lets `path` change unsaved.
    pub fn skip(&self, path: &Path) {
        let mut writer = self.writer();
        if writer.log.append(&Record::Skipped(path)).is_err() {
            writer.log.queue(&Record::Skipped(path));
        }
        let exists = stamp_of(path).map_or(true, |now| now.shape() != Shape::Absent);
        writer.touch(path, exists).latest = None;
    }

    /// For a path that exists: false if this session made it.
    pub fn existed_at_start(&self, path: &Path) -> bool {
        let writer = self.writer();
        let touched = writer.paths.get(path.as_os_str());
        touched.is_none_or(|touched| touched.existed_at_start)
    }

    /// [`Journal::existed_at_start`] for a path of which no record is kept, by its time of birth.
    pub fn predates(&self, path: &Path) -> bool {
        let born = |stamp: Stamp| stamp.identity.born;
        let start = Stamp::of(&self.lock);
        start.is_ok_and(|start| stamp_of(path).is_ok_and(|it| born(it) <= born(start)))
    }

    /// Marks a moment that an undo can go back to. A write through an open descriptor is not
    /// trapped, so what is open for writing is kept again now; what cannot be is skipped.
    pub fn checkpoint(&self, label: &str) -> Result<(), Unsaved> {
        let mut writer = self.writer();
        let record = Record::Checkpoint(label);
        // A journal that holds nothing stays off the disk.
        if writer.is_blank || writer.log.append(&record).is_err() {
            writer.log.queue(&record);
        }
        writer.checkpoint += 1;
        if writer.paths.is_empty() {
            return Ok(());
        }
        let (mut open, is_all) = writers::open_for_writing();
        open.retain(|path| writer.paths.contains_key(path.as_os_str()));
        if !is_all {
            let opened = writer.paths.iter().filter(|(_, path)| path.was_opened);
            open.extend(opened.map(|(path, _)| path.into()));
        }
        let mut outcome = Ok(());
        for path in BTreeSet::from_iter(open) {
            if let Err(unsaved) = writer.save(&path, true) {
                writer.log.queue(&Record::Skipped(&path));
                outcome = Err(unsaved);
            }
        }
        outcome
    }

    /// How many paths the session has changed, without those that it made and removed again, and
    /// without git's own, of which one commit writes a dozen.
    pub fn changed(&self) -> u64 {
        let writer = self.writer();
        let lasts = |(path, touched): &(&OsString, &Touched)| {
            let is_gits = Path::new(path).iter().any(|name| name == ".git");
            !is_gits && (touched.existed_at_start || fs::symlink_metadata(path).is_ok())
        };
        writer.paths.iter().filter(lasts).count() as u64
    }

    /// The number of the latest checkpoint.
    pub fn checkpoints(&self) -> usize {
        self.writer().checkpoint
    }

    /// Restores what each path held before its removal, unless something has taken its place.
    pub fn put_back(&self, removed: &[PathBuf]) -> Result<(), Error> {
        let mut writer = self.writer();
        let with_parents = removed.iter().flat_map(|path| path.ancestors());
        let mut outcome = Ok(());
        for path in BTreeSet::from_iter(with_parents.filter(|path| path.parent().is_some())) {
            outcome = outcome.and(
                writer
                    .put_back(&self.folder, path)
                    .map_err(file_error(path)),
            );
        }
        outcome
    }

    /// `finish` for one path. An undo does this as it goes, so that it can be resumed.
    pub fn leave(&self, path: &Path) {
        if let Ok(stamp) = stamp_of(path) {
            // Should this fail, `finish` tries again and reports it.
            let _ = self.writer().log.append(&Record::Left(path, stamp));
        }
    }

    /// Records what the session left, by which an undo tells later changes from the session's.
    pub fn finish(&self) -> Result<(), Error> {
        let Writer {
            log,
            paths,
            is_blank,
            ..
        } = &mut *self.writer();
        if *is_blank {
            let _ = fs::remove_dir(&self.folder);
            return Ok(());
        }
        paths.retain(|path, touched| {
            let left = stamp_of(path.as_ref()).ok();
            if let Some(stamp) = left {
                log.queue(&Record::Left(path.as_ref(), stamp));
            }
            // `changed` need not look again for what came and went.
            touched.existed_at_start || left != Some(Stamp::default())
        });
        (log.append(&Record::Finished)).map_err(file_error(&self.folder))
    }

    fn writer(&self) -> MutexGuard<'_, Writer> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Journal {
    /// The folder goes only if it is empty, which is when nothing changed.
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.folder);
    }
}

impl Writer {
    fn save(&mut self, path: &Path, exists: bool) -> Result<&mut Touched, Unsaved> {
        let place = if exists { Place::find(path)? } else { None };
        let stamp = place.as_ref().map(Place::stamp).transpose()?;
        let Some((place, stamp)) = place.zip(stamp.filter(|now| now.shape() != Shape::Absent))
        else {
            (self.log).append(&Record::Kept(path, Stamp::default(), &[]))?;
            return Ok(self.touch(path, false));
        };
        let size = if stamp.shape() == Shape::File {
            stamp.size
        } else {
            0
        };
        if size > self.cap - self.used {
            return Err(Unsaved::Cap { cap: self.cap });
        }
        let kept = self.log.keep(path, &place, stamp)?;
        self.used += size;
        let touched = self.touch(path, true);
        touched.latest = Some(Box::new(kept));
        Ok(touched)
    }

    fn touch(&mut self, path: &Path, exists: bool) -> &mut Touched {
        self.is_blank = false;
        let touched = self.paths.entry(OsStr::new(path).into());
        let touched = touched.or_insert(Touched {
            existed_at_start: exists,
            was_opened: false,
            checkpoint: 0,
            latest: None,
        });
        touched.checkpoint = self.checkpoint;
        touched
    }

    fn put_back(&mut self, journal: &Path, path: &Path) -> io::Result<()> {
        let Some(touched) = self.paths.get(path.as_os_str()) else {
            return Ok(());
        };
        let is_kept = touched.checkpoint == self.checkpoint;
        let Some(kept) = touched.latest.as_deref().copied() else {
            return Ok(());
        };
        if stamp_of(path)?.shape() != Shape::Absent {
            return Ok(());
        }
        if !is_kept {
            // Without room for this record, the file still matters more than the checkpoint.
            let _ = self.save(path, false);
        }
        make_parents(path)?;
        kept.restore(journal, path, None)
    }
}
