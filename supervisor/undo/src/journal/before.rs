//! Recording what a path holds before a change.

use std::path::Path;

use super::keep::Reading;
use super::log::Item;
use super::writer::{Announced, Run, Writer, is_gits_state};
use super::{Intent, Unsaved};
use crate::disk::{Stamp, stamp_of};
use crate::record::{INLINE, Kind, Record, State};

impl Writer {
    pub fn before(
        &mut self,
        path: &Path,
        intent: Intent,
        command: Option<u32>,
    ) -> Result<(), Unsaved> {
        // The record of its close will have this change, or say that someone has replaced the file.
        if intent == Intent::Metadata && self.open.has(path) {
            self.announce(path, Announced::MetadataOfOpenFile);
            return Ok(());
        }
        let now = stamp_of(path)?;
        // A git that makes several commits locks the index anew for each.
        if path.ends_with("index.lock") && now.is_absent() {
            self.end_commit();
        }
        if intent == Intent::Write && self.open.is_at(path, now.identity) {
            self.announce(path, Announced::Change);
            return Ok(());
        }
        if self.open.has(path) {
            self.settle(path);
        }
        if !now.is_absent() && !self.is_as_left(path, &now) {
            self.mark_shared(path);
        }
        let (checkpoint, is_older) = (self.checkpoint, self.is_older(path));
        let kind = match intent {
            Intent::Metadata => Kind::Metadata,
            _ => Kind::Content,
        };
        let is_in_place = matches!(intent, Intent::Write | Intent::Metadata);
        let goes_on = |run: &&mut Box<Run>| {
            let lacks_content = run.state.content.is_none() && now.content_size() > 0;
            run.checkpoint == checkpoint
                && intent != Intent::Bind
                && now.continues(&run.state.stamp)
                && (run.kind != Kind::Metadata || kind == Kind::Metadata)
                // A loss must be put back as it was at that moment.
                && !(command.is_some() && is_older && !is_in_place && lacks_content)
        };
        let run = self.paths.get_mut(path).and_then(|it| it.run.as_mut());
        if let Some(run) = run.filter(goes_on) {
            if run.kind != Kind::Unsaved {
                // Even past the cap: it takes the place of two that are dropped.
                let record = Record::Before(path.into(), run.state, kind);
                run.latest.push(self.log.write(&record)?);
            }
            // Whoever fills a name again may have lost nothing after all.
            run.command = command.or(run.command.filter(|_| now.is_absent()));
            self.announce(path, Announced::Change);
            return Ok(());
        }
        self.log.require_room(0)?;
        let keeps = kind == Kind::Content && !now.is_absent();
        let unchanged = keeps.then(|| self.take_unchanged(path, now)).flatten();
        let mut held = Reading::of(now);
        match &unchanged {
            Some((state, _)) => held.state = *state,
            None if keeps => held.read(path)?,
            None => {}
        }
        let spare = unchanged.or_else(|| self.spares.take(path, &held.state));
        let first = self.log.append(|log| {
            let mut items = Vec::new();
            if let Some((state, kept)) = spare {
                (held.state.content, items) = (state.content, kept);
            } else if keeps {
                items.extend(held.keep(log, path, intent, is_older)?);
            }
            items.push(log.queue(&Record::Before(path.into(), held.state, kind)));
            Ok(items)
        });
        let first = first.inspect_err(|_| self.log.unlink(&now))?;
        let is_linked = self.log.linked.contains_key(&now.inode());
        if self.log.needs_sync && !is_linked && self.announced.is_empty() {
            (self.spares).copy_beside(path, &mut self.log, |it| !self.paths.contains_key(it));
        }
        self.begin_run(path, kind, held, first, command);
        match intent {
            Intent::Bind => {}
            _ if is_linked => self.announce(path, Announced::Linked(now)),
            _ => self.announce(path, Announced::Change),
        }
        Ok(())
    }

    /// A database is opened for writing again and again, and mostly only read. So the copy from a
    /// run that changed nothing serves the next run, or else is dropped.
    fn take_unchanged(&mut self, path: &Path, now: Stamp) -> Option<(State, Vec<Item>)> {
        let is_needless = |run: &mut Box<Run>| {
            run.is_unchanged
                && run.state.content.is_some()
                && run.state.stamp.size > INLINE
                && !is_gits_state(path)
        };
        let mut run = self.paths.get_mut(path)?.run.take_if(is_needless)?;
        run.first.retain(|it| Some(it.number) == run.state.content);
        if run.state.stamp == now {
            return Some((run.state, run.first));
        }
        self.log.drop_items(run.first);
        None
    }

    pub fn skip(&mut self, path: &Path) {
        let held = Reading::of(stamp_of(path).unwrap_or_default());
        let record = Record::Before(path.into(), held.state, Kind::Unsaved);
        if self.log.note(&record) {
            self.begin_run(path, Kind::Unsaved, held, Vec::new(), None);
            self.announce(path, Announced::Change);
        }
    }

    fn announce(&mut self, path: &Path, how: Announced) {
        self.announced.push((path.to_owned(), how));
    }
}
