//! Checkpoints, at which every run of changes ends.

use std::path::Path;
use std::time::SystemTime;

use super::keep::Reading;
use super::writer::Writer;
use super::{Intent, Unsaved};
use crate::disk::{Place, nanoseconds};
use crate::record::{Kind, Name, Record};

impl Writer {
    pub fn end_commit(&mut self) {
        if let Some((_, label)) = self.commit.take() {
            // Whatever is skipped is listed by the undo that would need it.
            let _ = self.checkpoint(&label);
        }
    }

    pub fn checkpoint(&mut self, label: &str) -> Result<(), Unsaved> {
        for path in self.open.closed() {
            self.settle(&path);
        }
        let open = self.open.paths();
        for path in &open {
            let (left, content) = self.read_left(path).unwrap_or_default();
            let is_shared = self.open.is_shared(path);
            self.record_left(path, left, content, is_shared);
        }
        let now = nanoseconds(SystemTime::now());
        self.log
            .queue(&Record::Checkpoint(now, label.to_owned()), &[]);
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
        let place = Place::existing(path)?;
        let mut held = Reading::new(&place, place.stamp()?)?;
        let earlier = self
            .paths
            .get(path)
            .and_then(|it| Some(it.run.as_ref()?.state));
        let earlier = earlier.filter(|it| it.stamp == held.state.stamp);
        held.state.content = earlier.and_then(|it| it.content);
        let first = self.log.append(|log| {
            if held.state.content.is_none() {
                held.keep(log, &place, path, Intent::Write, false)?;
            }
            Ok(log.queue(
                &Record::Before(Name(path.into()), held.state, Kind::Content),
                &[],
            ))
        })?;
        self.begin_run(path, Kind::Content, held, vec![first], None);
        Ok(())
    }
}
