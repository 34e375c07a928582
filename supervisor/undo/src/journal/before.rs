//! Recording what a path holds before a change.

use std::path::Path;

use super::keep::Reading;
use super::log::Item;
use super::writer::{Run, Writer, is_gits_state};
use super::{Intent, Unsaved};
use crate::disk::{Place, Stamp, stamp_of};
use crate::record::{INLINE, Kind, Name, Record, State};

impl Writer {
    pub fn before(
        &mut self,
        path: &Path,
        intent: Intent,
        command: Option<u32>,
    ) -> Result<(), Unsaved> {
        let place = Place::find(path)?;
        let now = place
            .as_ref()
            .map(Place::stamp)
            .transpose()?
            .unwrap_or_default();
        // A git that makes several commits locks the index anew for each.
        if path.ends_with("index.lock") && now.is_absent() {
            self.end_commit();
        }
        let is_in_place = matches!(intent, Intent::Write | Intent::Metadata);
        if self.open.is_at(path, now.identity) && is_in_place {
            self.announced.push((path.to_owned(), None));
            return Ok(());
        }
        if self.open.has(path) {
            self.settle(path);
        }
        let (checkpoint, is_older) = (self.checkpoint, self.is_older(path));
        let kind = if intent == Intent::Metadata {
            Kind::Metadata
        } else {
            Kind::Content
        };
        let goes_on = |run: &&mut Box<Run>| {
            run.checkpoint == checkpoint
                && intent != Intent::Bind
                && now.continues(&run.state.stamp)
                && (run.kind != Kind::Metadata || kind == Kind::Metadata)
                // A loss must be put back as it was at that moment.
                && !(command.is_some() && is_older && !is_in_place && lacks_content(&run.state))
        };
        let run = self.paths.get_mut(path).and_then(|it| it.run.as_mut());
        if let Some(run) = run.filter(goes_on) {
            if run.kind != Kind::Unsaved {
                let record = Record::Before(Name(path.into()), run.state, kind);
                // Even past the cap: it takes the place of two that are dropped.
                run.latest
                    .push(self.log.append(|log| Ok(log.queue(&record, &[])))?);
            }
            // Whoever fills a name again may have lost nothing after all.
            run.command = command.or(run.command.filter(|_| now.is_absent()));
            self.announced.push((path.to_owned(), None));
            return Ok(());
        }
        self.log.require_room(0)?;
        let place = place.filter(|_| kind == Kind::Content && !now.is_absent());
        let unchanged = place.as_ref().and_then(|_| self.take_unchanged(path, now));
        let mut held = match (&place, &unchanged) {
            (_, Some((state, _))) => Reading {
                state: *state,
                start: Vec::new(),
            },
            (Some(place), _) => Reading::new(place, now)?,
            (None, _) => Reading::of(now),
        };
        let spare = unchanged.or_else(|| self.spares.take(path, &held.state));
        let first = self.log.append(|log| {
            let mut items = Vec::new();
            if let Some((state, kept)) = spare {
                (held.state.content, items) = (state.content, kept);
            } else if let Some(place) = &place {
                items.extend(held.keep(log, place, path, intent, is_older)?);
            }
            items.push(log.queue(&Record::Before(Name(path.into()), held.state, kind), &[]));
            Ok(items)
        });
        let first = first.inspect_err(|_| self.log.unlink(&now))?;
        let is_linked = self
            .log
            .linked
            .contains_key(&(now.identity.device, now.identity.inode));
        if self.log.needs_sync && !is_linked && self.announced.is_empty() {
            (self.spares).copy_beside(path, &mut self.log, |it| !self.paths.contains_key(it));
        }
        self.begin_run(path, kind, held, first, command);
        if intent != Intent::Bind {
            self.announced
                .push((path.to_owned(), is_linked.then_some(now)));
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
        let run = self.paths.get_mut(path)?.run.take_if(is_needless)?;
        let is_reused =
            |item: &Item| run.state.stamp == now && Some(item.number) == run.state.content;
        let (reused, needless): (Vec<Item>, Vec<Item>) =
            run.first.iter().partition(|it| is_reused(it));
        self.log.drop_items(
            needless
                .into_iter()
                .filter(|it: &Item| Some(it.number) == run.state.content),
        );
        (run.state.stamp == now).then_some((run.state, reused))
    }

    pub fn skip(&mut self, path: &Path) {
        let held = Reading::of(stamp_of(path).unwrap_or_default());
        if self.log.note(&Record::Before(
            Name(path.into()),
            held.state,
            Kind::Unsaved,
        )) {
            self.begin_run(path, Kind::Unsaved, held, Vec::new(), None);
            self.announced.push((path.to_owned(), None));
        }
    }
}

fn lacks_content(state: &State) -> bool {
    state.content.is_none() && state.stamp.content_size() > 0
}
