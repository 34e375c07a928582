//! Recording a rename, and following it with what is known of each path.

use std::path::Path;

use super::writer::{Touched, Writer, is_gits_state};
use super::{Intent, Unsaved};
use crate::disk::{Shape, stamp_of, take_renamed};
use crate::record::{Move, Record, State};

impl Writer {
    pub fn before_move(
        &mut self,
        from: &Path,
        to: &Path,
        is_exchange: bool,
    ) -> Result<(), Unsaved> {
        let stamp = stamp_of(from)?;
        let is_draft = self.run(from).is_some_and(|run| {
            !self.is_older(from)
                && run.is_new
                && run.checkpoint == self.checkpoint
                && (self.open.is_at(from, stamp.identity) || stamp.continues(&run.state.stamp))
        });
        let is_recorded = is_exchange || !is_draft || stamp.shape() == Shape::Folder;
        let is_announced = self.announced.iter().any(|(path, _)| path == to);
        let is_gits = stamp.has_content() && (is_gits_state(from) || is_gits_state(to));
        // Git's files are undone by what they held, so a rename of one is two changes.
        let is_two_changes = is_recorded && is_gits && !is_exchange;
        if is_two_changes {
            self.before(from, Intent::Write, None)?;
        }
        if (is_two_changes || !is_recorded) && !is_announced {
            self.before(to, Intent::Write, None)?;
        }
        if is_two_changes {
            return Ok(());
        }
        let moved = Move {
            from: from.into(),
            to: to.into(),
            identity: stamp.identity,
            is_exchange,
        };
        if is_recorded {
            self.log.require_room(0)?;
            // What is replaced has gone by the time of the rename.
            if is_announced {
                let gone = Record::After(to.into(), State::default(), false);
                self.log.queue(&gone);
            }
            self.log.write(&Record::Moved(moved.clone()))?;
        }
        self.announced_move = Some((moved, is_recorded));
        Ok(())
    }

    pub fn follow_move(&mut self, moved: &Move) {
        for (from, to) in moved.renames() {
            let touched = self.paths.entry(from.into()).or_insert(Touched::new(true));
            touched.origin.get_or_insert(from.into());
            // Its records must stay for the rename's to make sense.
            if let Some(run) = &mut touched.run {
                (run.is_new, run.first) = (false, Vec::new());
            }
            drop(take_renamed(&mut self.paths, to, to));
            let renamed = take_renamed(&mut self.paths, from, to);
            self.paths.extend(renamed);
            self.open.rename(from, to);
        }
        // A file that takes an older one's place is its next version, as an editor saves it.
        let (from, to) = (Path::new(&moved.from), Path::new(&moved.to));
        let is_file = || stamp_of(to).is_ok_and(|it| it.has_content());
        if !moved.is_exchange && self.is_older(to) && is_file() {
            self.paths.insert(from.into(), Touched::new(true));
        }
    }
}
