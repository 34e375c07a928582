//! Recording each change as what the path held before it, and what it left.
//!
//! Changes that follow each other with nobody else's in between form a run, of which only the two
//! ends are needed. The records in its middle are dropped, and so is a run from nothing to nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Weak};
use std::time::{Duration, Instant, SystemTime};

use zapbox_sandbox::Process;
use zapbox_sandbox::files::Access;

use super::keep::{Reading, Spares};
use super::log::{Item, Log};
use super::losses::{Loss, Losses, SAMPLE};
use super::open_files::OpenFiles;
use super::{Intent, Unsaved};
use crate::disk::{Place, Shape, Stamp, below, nanoseconds, renamed, stamp_of, take_renamed};
use crate::record::{INLINE, Kind, Name, Record, State};
use crate::version::LARGEST_TEXT;

/// A file that is appended to again and again is read at no more than this many bytes a second.
const REREADING: u64 = 10 << 20;
/// What the session makes is known by its size and time from this size on.
const LARGEST_NEW_DIGESTED: u64 = 1 << 20;

pub struct Writer {
    pub log: Log,
    pub open: OpenFiles,
    pub losses: Losses,
    pub checkpoint: usize,
    pub keeps_messages: bool,
    /// The time in the last [`Record::Building`].
    pub building: i128,
    /// The process that is making a commit, and the label of the checkpoint that follows it.
    pub commit: Option<(Process, String)>,
    paths: BTreeMap<PathBuf, Touched>,
    spares: Spares,
    /// What has been announced, and whether it is a file that was moved into the journal.
    announced: Vec<(PathBuf, Option<Stamp>)>,
    announced_move: Option<Move>,
}

struct Move {
    from: PathBuf,
    to: PathBuf,
    is_exchange: bool,
    /// False for a file that the session has just made, which is recorded as a change to `to`.
    is_recorded: bool,
}

#[derive(Default)]
struct Touched {
    is_older: bool,
    /// Where an older file was before the session renamed it.
    origin: Option<Box<Path>>,
    run: Option<Box<Run>>,
}

struct Run {
    checkpoint: usize,
    kind: Kind,
    /// Whether it began where nothing was.
    is_new: bool,
    is_unchanged: bool,
    /// Its first records, and its latest, which the next change makes needless.
    first: Vec<Item>,
    latest: Vec<Item>,
    /// What the change that is under way began with, or else what the last one left.
    state: State,
    /// The start of that content, of an older file.
    sample: Box<[u8]>,
    command: Option<u32>,
    reread_at: Instant,
}

impl Writer {
    pub fn new(log: Log, own: Weak<Mutex<Writer>>) -> Writer {
        Writer {
            log,
            open: OpenFiles::new(own),
            losses: Losses::default(),
            checkpoint: 0,
            keeps_messages: true,
            building: 0,
            commit: None,
            paths: BTreeMap::new(),
            spares: Spares::default(),
            announced: Vec::new(),
            announced_move: None,
        }
    }

    pub fn is_older(&self, path: &Path) -> bool {
        self.paths.get(path).is_none_or(|it| it.is_older)
    }

    pub fn has(&self, path: &Path) -> bool {
        below(&self.paths, path).next().is_some()
    }

    pub fn origin(&self, path: &Path) -> Option<PathBuf> {
        let origin = |above| {
            Some(renamed(
                path,
                above,
                self.paths.get(above)?.origin.as_ref()?,
            ))
        };
        path.ancestors().find_map(origin)
    }

    pub fn changed(&self) -> impl Iterator<Item = &Path> {
        let is_gone = |it: &Touched| {
            it.run
                .as_ref()
                .is_some_and(|run| run.state.stamp.is_absent())
        };
        let lasting = self
            .paths
            .iter()
            .filter(move |(_, it)| it.is_older || !is_gone(it));
        lasting.map(|(path, _)| path.as_path())
    }

    pub fn catch_up(&mut self) {
        // Between an announcement and its change, the files are the broker's.
        if !self.announced.is_empty() || self.announced_move.is_some() {
            return;
        }
        for path in self.open.closed() {
            self.settle(&path);
        }
        if self.commit.as_ref().is_some_and(|(git, _)| !git.is_alive()) {
            self.end_commit();
        }
        self.log.flush_if_begun();
        self.log.tidy();
    }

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

    /// Runs `work` apart from the change that the broker may have under way.
    pub fn aside<T>(&mut self, work: impl FnOnce(&mut Writer) -> T) -> T {
        let brokers = (
            std::mem::take(&mut self.announced),
            self.announced_move.take(),
        );
        let done = work(self);
        (self.announced, self.announced_move) = brokers;
        done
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

    fn begin_run(
        &mut self,
        path: &Path,
        kind: Kind,
        held: Reading,
        first: Vec<Item>,
        command: Option<u32>,
    ) {
        let is_new = held.state.stamp.is_absent();
        let touched = self
            .paths
            .entry(path.to_owned())
            .or_insert_with(|| Touched {
                is_older: !is_new,
                ..Touched::default()
            });
        touched.run = Some(Box::new(Run {
            checkpoint: self.checkpoint,
            kind,
            is_new: is_new && kind == Kind::Content,
            is_unchanged: true,
            first,
            latest: Vec::new(),
            state: held.state,
            sample: sample(&held),
            command,
            reread_at: Instant::now(),
        }));
    }

    pub fn before_move(
        &mut self,
        from: &Path,
        to: &Path,
        is_exchange: bool,
    ) -> Result<(), Unsaved> {
        let stamp = stamp_of(from)?;
        let is_open = self.open.is_at(from, stamp.identity);
        let run = self
            .paths
            .get(from)
            .filter(|it| !it.is_older)
            .and_then(|it| it.run.as_ref());
        let is_draft = run.is_some_and(|run| {
            run.is_new
                && run.checkpoint == self.checkpoint
                && (is_open || stamp.continues(&run.state.stamp))
        });
        let is_recorded = is_exchange || !is_draft || stamp.shape() == Shape::Folder;
        let is_announced = self.announced.iter().any(|(path, _)| path == to);
        // Git's files are undone by what they held, so a rename of one is two changes.
        if is_recorded
            && !is_exchange
            && stamp.has_content()
            && (is_gits_state(from) || is_gits_state(to))
        {
            self.before(from, Intent::Write, None)?;
            return if is_announced {
                Ok(())
            } else {
                self.before(to, Intent::Write, None)
            };
        }
        if is_recorded {
            self.log.require_room(0)?;
            // What is replaced has gone by the time of the rename.
            if is_announced {
                self.log.queue(
                    &Record::After(Name(to.into()), State::default(), false),
                    &[],
                );
            }
            let record = Record::Moved {
                from: Name(from.into()),
                to: Name(to.into()),
                identity: stamp.identity,
                is_exchange,
            };
            self.log.append(|log| Ok(log.queue(&record, &[])))?;
        } else if !is_announced {
            self.before(to, Intent::Write, None)?;
        }
        self.announced_move = Some(Move {
            from: from.to_owned(),
            to: to.to_owned(),
            is_exchange,
            is_recorded,
        });
        Ok(())
    }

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

    fn follow_move(
        &mut self,
        Move {
            from,
            to,
            is_exchange,
            ..
        }: &Move,
    ) {
        let aside = Path::new("/\0");
        let steps = match is_exchange {
            true => vec![(&**to, aside), (from, to), (aside, from)],
            false => vec![(&**from, &**to)],
        };
        for (from, to) in steps {
            let moved = self
                .paths
                .entry(from.to_owned())
                .or_insert_with(|| Touched {
                    is_older: true,
                    ..Touched::default()
                });
            moved.origin.get_or_insert(from.into());
            // Its records must stay for the rename's to make sense.
            moved
                .run
                .iter_mut()
                .for_each(|run| (run.is_new, run.first) = (false, Vec::new()));
            drop(take_renamed(&mut self.paths, to, to));
            let moved = take_renamed(&mut self.paths, from, to);
            self.paths.extend(moved);
            self.open.rename(from, to);
        }
        // A file that takes an older one's place is its next version, as an editor saves it.
        if !is_exchange && self.is_older(to) && stamp_of(to).is_ok_and(|it| it.has_content()) {
            self.paths.insert(
                from.clone(),
                Touched {
                    is_older: true,
                    ..Touched::default()
                },
            );
        }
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
    fn settle(&mut self, path: &Path) {
        let (left, content) = self.read_left(path).unwrap_or_default();
        let is_shared = self.open.is_shared(path);
        self.open.end(path);
        self.record_left(path, left, content, is_shared);
    }

    fn read_left(&mut self, path: &Path) -> Option<(Reading, Option<Item>)> {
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

    fn record_left(&mut self, path: &Path, left: Reading, content: Option<Item>, is_shared: bool) {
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

fn lacks_content(state: &State) -> bool {
    state.content.is_none() && state.stamp.content_size() > 0
}

fn sample(file: &Reading) -> Box<[u8]> {
    file.start[..file.start.len().min(SAMPLE)].into()
}

/// Whether git is undone by what this file held: a ref, a reflog or the index.
fn is_gits_state(path: &Path) -> bool {
    let is_git = |folder: &Path| folder.as_os_str().as_encoded_bytes().ends_with(b".git");
    let covers = |folder| {
        path.strip_prefix(folder)
            .is_ok_and(zapbox_git::revert::covers)
    };
    path.extension().is_none_or(|it| it != "lock")
        && path.ancestors().any(is_git)
        && path.ancestors().skip(1).any(covers)
}
