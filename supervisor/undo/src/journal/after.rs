//! Recording what a change has left.

use std::cell::LazyCell;
use std::ffi::OsStr;
use std::iter;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use zapbox_sandbox::files::Access;

use super::keep::Reading;
use super::log::Item;
use super::open_by_processes::open_for_writing;
use super::open_files::Look;
use super::writer::{Announced, Writer, is_gits_state};
use crate::disk::{Shape, Stamp, is_open, pin, stamp_of};
use crate::record::{Kind, Record};
use crate::version::LARGEST_TEXT;

/// A file that is appended to again and again is read at no more than this many bytes a second.
const REREADING: u64 = 10 << 20;
/// What the session makes is known by its size and time from this size on.
const LARGEST_NEW_DIGESTED: u64 = 1 << 20;

impl Writer {
    pub fn after(&mut self, succeeded: bool, opens: bool) {
        let mut announced = std::mem::take(&mut self.announced);
        let mut was_open = false;
        if let Some((moved, is_recorded)) = self.announced_move.take() {
            let (from, to) = (Path::new(&moved.from), Path::new(&moved.to));
            if is_recorded && succeeded {
                if announced.extract_if(.., |(path, _)| path == to).count() > 0 {
                    self.close_run(to, Reading::default(), Vec::new());
                }
                self.follow_move(&moved);
            } else if is_recorded {
                self.log.queue(&Record::NotMoved);
            } else if succeeded {
                was_open = self.open.has(from);
                self.open.rename(from, to);
                self.record_left(from, Reading::default(), None, false);
            }
        }
        for (number, (path, announced)) in announced.into_iter().enumerate() {
            match announced {
                Announced::Linked(stamp) if !succeeded => {
                    self.log.unlink(&stamp);
                    self.record_now(&path, stamp_of(&path).unwrap_or_default());
                    self.forget_run(&path);
                }
                Announced::MetadataOfOpenFile if self.open.has(&path) => {}
                _ if was_open => {}
                _ => self.follow_or_record(&path, succeeded && opens, number == 0),
            }
        }
        self.log.flush_if_begun();
    }

    /// `opens` says that the caller has got a descriptor, which all the names of the file share.
    fn follow_or_record(&mut self, path: &Path, opens: bool, is_first_name: bool) {
        let (stamp, pin) = pin(path).unwrap_or_default();
        if !opens && self.open.is_at(path, stamp.identity) {
            return;
        }
        // What arrives from elsewhere may be open still.
        let arrives_open =
            |was: Stamp| was.identity != stamp.identity && is_open(path, Access::Writing);
        let pin = pin.filter(|_| stamp.shape() == Shape::File);
        match self.run(path).zip(pin) {
            Some((run, pin)) if opens || arrives_open(run.state.stamp) => {
                let file = self.open.add(path, &pin, stamp.identity, run.reread_at);
                file.opens += u32::from(is_first_name || !opens);
            }
            _ if self.open.has(path) => self.settle(path),
            _ => self.record_now(path, stamp),
        }
    }

    /// Records what is at a path that the session does not have open.
    fn record_now(&mut self, path: &Path, stamp: Stamp) {
        let (left, content) = self.read_left(path, Reading::of(stamp));
        self.record_left(path, left, content, false);
    }

    /// Records a file that the session has had open, and stops following it.
    pub fn settle(&mut self, path: &Path) {
        self.record_followed(path, Look::at(path));
        self.open.end(path);
    }

    pub fn settle_closed(&mut self) {
        let sessions = LazyCell::new(open_for_writing);
        for path in self.open.take_due() {
            let look = Look::at(&path);
            if self.open.is_closed(&path, &look, || &sessions) {
                self.record_followed(&path, look);
                self.open.end(&path);
            }
        }
    }

    pub fn record_followed(&mut self, path: &Path, Look { file, is_written }: Look) {
        let seen = file.state.stamp;
        let (left, content) = self.read_left(path, file);
        // Nobody had it open, and the session can open it only through us.
        let is_overwritten = is_written == Some(false)
            && self.announced.is_empty()
            && left.stamp_now().is_some_and(|now| !now.continues(&seen));
        let is_shared = is_overwritten || self.open.is_shared(path, seen.identity, is_written);
        self.record_left(path, left, content, is_shared);
    }

    /// Reads `left` and copies it, as far as an undo can need that.
    fn read_left(&mut self, path: &Path, mut left: Reading) -> (Reading, Option<Item>) {
        let Some(run) = self.run(path) else {
            return Default::default();
        };
        let (stamp, is_gits) = (left.state.stamp, is_gits_state(path));
        let is_wanted = self.is_older(path) || !run.is_new || is_gits;
        if run.kind == Kind::Content && (is_wanted || stamp.size <= LARGEST_NEW_DIGESTED) {
            // Without a digest it is known by its stamp.
            let _ = left.read(path);
        }
        let digest = left.state.digest;
        let is_same = stamp == run.state.stamp || (digest.is_some() && digest == run.state.digest);
        if is_same && run.state.content.is_some() {
            left.state.content = run.state.content;
            return (left, None);
        }
        let holds_messages = |name: &OsStr| name == "logs" || name.as_bytes().ends_with(b"MSG");
        let is_mergeable = match is_gits {
            true => self.keeps_messages || !path.iter().any(holds_messages),
            false => stamp.size <= LARGEST_TEXT && !left.start.contains(&0),
        };
        // It is needed only for a merge, so it never takes room from what is needed to restore.
        if !(is_wanted && is_mergeable && digest.is_some() && self.log.has_room(stamp.size, 4)) {
            return (left, None);
        }
        let content = left.copy(&mut self.log, false).unwrap_or_default();
        (left, content)
    }

    fn record_left(&mut self, path: &Path, left: Reading, content: Option<Item>, is_shared: bool) {
        let record = Record::After(path.into(), left.state, is_shared);
        let written = iter::once(self.log.queue(&record)).chain(content);
        self.close_run(path, left, written.collect());
        if is_shared {
            self.mark_shared(path);
            self.forget_run(path);
        }
    }

    /// Nothing is `written` for a file that a rename has replaced.
    fn close_run(&mut self, path: &Path, left: Reading, written: Vec<Item>) {
        let Some(touched) = self.paths.get_mut(path) else {
            return;
        };
        let Some(run) = &mut touched.run else { return };
        let (is_older, stamp) = (touched.is_older, left.state.stamp);
        let is_loss = run.command.filter(|_| is_older).is_some_and(|command| {
            let origin = touched.origin.as_deref().filter(|_| written.is_empty());
            let before = (run.state, std::mem::take(&mut run.sample));
            (self.losses).note(command, origin.unwrap_or(path), before, &left)
        });
        let is_needless = |it: &mut Item| Some(it.number) != left.state.content;
        let needless = Vec::from_iter(run.latest.extract_if(.., is_needless));
        if !is_loss {
            self.log.drop_items(needless);
        }
        run.latest.extend(written);
        if is_older {
            run.sample = left.sample();
        }
        run.is_unchanged &= stamp == run.state.stamp;
        run.state = left.state;
        let pause = stamp.content_size().min(1 << 26) as f64 / REREADING as f64;
        run.reread_at = Instant::now() + Duration::from_secs_f64(pause);
        if run.is_new && stamp.is_absent() {
            self.log.drop_items(run.first.drain(..));
            self.log.drop_items(run.latest.drain(..));
            touched.run = None;
            if !is_older {
                self.paths.remove(path);
            }
        }
    }
}
