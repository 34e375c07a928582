//! Checkpoints, at which every run of changes ends.

use std::path::Path;

use super::keep::Reading;
use super::open_files::Look;
use super::writer::Writer;
use super::{Intent, Unsaved};
use crate::disk::{nanoseconds, stamp_of};
use crate::record::{Kind, Record};

impl Writer {
    pub fn end_commit(&mut self) {
        if let Some((_, label)) = self.commit.take() {
            // Whatever is skipped is listed by the undo that would need it.
            let _ = self.checkpoint(&label);
        }
    }

    pub fn checkpoint(&mut self, label: &str) -> Result<(), Unsaved> {
        self.settle_closed();
        let open = self.open.paths();
        for path in &open {
            self.record_followed(path, Look::at(path));
        }
        let now = nanoseconds(self.clock.now());
        self.log.queue(&Record::Checkpoint(now, label.to_owned()));
        self.checkpoint += 1;
        self.spares.clear(&mut self.log);
        self.log.flush_if_begun();
        let mut outcome = Ok(());
        for path in &open {
            let kept = self.keep_open(path);
            if kept.is_err() {
                self.aside(|writer| writer.skip(path));
            }
            outcome = outcome.and(kept);
        }
        outcome
    }

    /// Begins a run for a file that stays open across a checkpoint.
    fn keep_open(&mut self, path: &Path) -> Result<(), Unsaved> {
        let mut held = Reading::of(stamp_of(path)?);
        held.read(path)?;
        let earlier = self
            .run(path)
            .filter(|run| run.state.stamp == held.state.stamp);
        held.state.content = earlier.and_then(|run| run.state.content);
        let first = self.log.append(|log| {
            if held.state.content.is_none() {
                held.keep(log, path, Intent::Write, false)?;
            }
            Ok(log.queue(&Record::Before(path.into(), held.state, Kind::Content)))
        })?;
        self.begin_run(path, Kind::Content, held, vec![first], None);
        Ok(())
    }
}
