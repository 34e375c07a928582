//! Recording what a change has left.

use std::path::Path;
use std::time::{Duration, Instant};

use zapbox_sandbox::files::Access;

use super::keep::Reading;
use super::log::Item;
use super::losses::Loss;
use super::writer::{Touched, Writer, is_gits_state, sample};
use crate::disk::{Place, Shape, Stamp};
use crate::record::{Kind, Name, Record};
use crate::version::LARGEST_TEXT;

/// A file that is appended to again and again is read at no more than this many bytes a second.
const REREADING: u64 = 10 << 20;
/// What the session makes is known by its size and time from this size on.
const LARGEST_NEW_DIGESTED: u64 = 1 << 20;

impl Writer {
    pub fn after(&mut self, succeeded: bool, opens: bool) {
        let mut announced = std::mem::take(&mut self.announced);
        let mut was_open = false;
        match self.announced_move.take() {
            Some(it) if it.is_recorded && !succeeded => _ = self.log.queue(&Record::NotMoved, &[]),
            Some(it) if it.is_recorded => {
                if announced.extract_if(.., |(path, _)| *path == it.to).count() > 0 {
                    self.close_run(&it.to, Reading::default(), None);
                }
                self.follow_move(&it);
            }
            Some(it) if succeeded => {
                was_open = self.open.has(&it.from);
                self.open.rename(&it.from, &it.to);
                self.record_left(&it.from, Reading::default(), None, false);
            }
            _ => {}
        }
        for (number, (path, linked)) in announced.into_iter().enumerate() {
            if let Some(stamp) = linked.filter(|_| !succeeded) {
                self.log.unlink(&stamp);
                self.settle(&path);
                self.paths.entry(path).and_modify(|it| it.run = None);
            } else if !was_open {
                // The names of one file share its one descriptor.
                self.follow_or_settle(
                    &path,
                    (succeeded && opens).then_some(u32::from(number == 0)),
                );
            }
        }
        self.log.flush_if_begun();
    }

    /// `opens` counts the descriptors that the caller has got, if it has got any.
    fn follow_or_settle(&mut self, path: &Path, opens: Option<u32>) {
        let place = Place::find(path).ok().flatten();
        let stamp = place
            .as_ref()
            .and_then(|it| it.stamp().ok())
            .unwrap_or_default();
        let run = self.paths.get(path).and_then(|it| it.run.as_ref());
        match place.zip(run).filter(|_| stamp.shape() == Shape::File) {
            _ if opens.is_none() && self.open.is_at(path, stamp.identity) => {}
            // What arrives from elsewhere may be open still.
            Some((place, run))
                if opens.is_some()
                    || (stamp.identity != run.state.stamp.identity
                        && place.is_open(Access::Writing) == Some(true)) =>
            {
                self.open.add(
                    path,
                    &place,
                    stamp.identity,
                    opens.unwrap_or(1),
                    run.reread_at,
                );
            }
            _ => self.settle(path),
        }
    }

    /// Records what is at `path` as what the session has left there.
    pub fn settle(&mut self, path: &Path) {
        let (left, content) = self.read_left(path).unwrap_or_default();
        let is_shared = self.open.is_shared(path);
        self.open.end(path);
        self.record_left(path, left, content, is_shared);
    }

    pub fn read_left(&mut self, path: &Path) -> Option<(Reading, Option<Item>)> {
        let (place, touched) = (Place::find(path).ok()??, self.paths.get(path)?);
        let (stamp, run) = (place.stamp().ok()?, touched.run.as_ref()?);
        let is_gits = is_gits_state(path);
        let is_wanted = touched.is_older || !run.is_new || is_gits;
        let is_unread = match run.kind {
            Kind::Content => !is_wanted && stamp.size > LARGEST_NEW_DIGESTED,
            _ => true,
        };
        let read = (!is_unread)
            .then(|| Reading::new(&place, stamp).ok())
            .flatten();
        let mut left = read.unwrap_or_else(|| Reading::of(stamp));
        if run.state.content.is_some()
            && (stamp == run.state.stamp
                || (left.state.digest.is_some() && left.state.digest == run.state.digest))
        {
            left.state.content = run.state.content;
            return Some((left, None));
        }
        // It is needed only for a merge, so it never takes room from what is needed to restore.
        let holds_messages = || {
            path.iter()
                .any(|name| name == "logs" || name.as_encoded_bytes().ends_with(b"MSG"))
        };
        let is_wanted = is_wanted && (self.keeps_messages || !is_gits || !holds_messages());
        let is_mergeable = is_gits || (stamp.size <= LARGEST_TEXT && !left.start.contains(&0));
        let keeps = is_wanted
            && is_mergeable
            && left.state.digest.is_some()
            && self.log.has_room(stamp.size, 4);
        let content = keeps
            .then(|| left.copy(&mut self.log, &place, false).ok()?)
            .flatten();
        Some((left, content))
    }

    pub fn record_left(
        &mut self,
        path: &Path,
        left: Reading,
        content: Option<Item>,
        is_shared: bool,
    ) {
        let record = Record::After(Name(path.into()), left.state, is_shared);
        let written = self.log.queue(&record, &[]);
        self.close_run(path, left, Some((written, content)));
        if is_shared {
            self.paths
                .entry(path.to_owned())
                .and_modify(|it| it.run = None);
        }
    }

    fn close_run(&mut self, path: &Path, left: Reading, written: Option<(Item, Option<Item>)>) {
        let Some(Touched {
            is_older,
            origin,
            run: Some(run),
        }) = self.paths.get_mut(path)
        else {
            return;
        };
        let is_loss = run.command.filter(|_| *is_older).is_some_and(|command| {
            let change = Loss {
                before: run.state,
                sample: std::mem::take(&mut run.sample),
                left: Stamp::default(),
            };
            let is_replaced = written.is_none();
            let name = origin.as_deref().filter(|_| is_replaced).unwrap_or(path);
            self.losses.note(command, name, change, &left)
        });
        let needless = std::mem::take(&mut run.latest).into_iter();
        let (reused, needless): (Vec<_>, Vec<_>) =
            needless.partition(|it| Some(it.number) == left.state.content);
        if !is_loss {
            self.log.drop_items(needless);
        }
        run.latest = reused;
        run.latest.extend(
            written
                .into_iter()
                .flat_map(|(record, content)| [Some(record), content])
                .flatten(),
        );
        run.sample = if *is_older {
            sample(&left)
        } else {
            Box::default()
        };
        run.is_unchanged &= left.state.stamp == run.state.stamp;
        run.state = left.state;
        let pause = Duration::from_secs_f64(
            left.state.stamp.content_size().min(1 << 26) as f64 / REREADING as f64,
        );
        run.reread_at = Instant::now() + pause;
        if run.is_new && left.state.stamp.is_absent() {
            self.log
                .drop_items(run.first.drain(..).chain(run.latest.drain(..)));
            match is_older {
                true => drop(
                    self.paths
                        .entry(path.to_owned())
                        .and_modify(|it| it.run = None),
                ),
                false => drop(self.paths.remove(path)),
            }
        }
    }

    pub fn settle_all(&mut self) {
        for path in self.open.paths() {
            self.settle(&path);
        }
    }
}
