//! Reads a journal of format 2: see `record.rs`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{Event, History};
use crate::disk::{Stamp, stamp_of};
use crate::record::{Frames, Kind, LOG, MAGIC, Record, TOMBSTONE, read_content_name};
use crate::version::{Source, Version};

/// Reads up to `limit` records from after the first line.
pub fn read(history: &mut History, log: BufReader<File>, limit: usize) -> io::Result<()> {
    let file: Rc<Path> = history.folder.join(LOG).into();
    let mut frames = Frames::new(log, MAGIC.len() as u64);
    match frames.next::<(u64, Record)>()? {
        Some(((0, Record::Start(heading)), _)) if !frames.is_damaged => history.heading = heading,
        // The summary may have had the heading.
        _ => {
            frames.restart(MAGIC.len() as u64)?;
            history.damage = (!history.is_running).then(BTreeSet::new);
        }
    }
    frames.salt = history.heading.salt;
    if limit <= 1 {
        return Ok(());
    }
    let mut records = Vec::new();
    while let Some(((number, record), size)) = frames.next::<(u64, Record)>()? {
        match record {
            Record::Content => {
                let (file, offset) = (Rc::clone(&file), frames.offset - size);
                history
                    .contents
                    .insert(number, Source::Journal { file, offset });
            }
            Record::Dropped(number) => drop(history.contents.insert(number, Source::Missing)),
            record => records.push(record),
        }
    }
    for (number, (file, _)) in files(history) {
        let source = Source::Journal { file, offset: 0 };
        history.contents.entry(number).or_insert(source);
    }
    let (mut spares, mut used, mut ends_in_move) = (BTreeMap::new(), HashSet::new(), false);
    for record in records {
        ends_in_move = matches!(record, Record::Moved { .. });
        match record {
            Record::Before(path, state, Kind::Spare) => drop(spares.insert(path.0, state)),
            Record::Before(path, state, kind) => {
                spares.remove(&path.0);
                used.extend(state.content);
                history
                    .events
                    .push(Event::Before(path.0, history.version(&state), kind));
            }
            Record::After(path, state, is_shared) => {
                history
                    .events
                    .push(Event::After(path.0, history.version(&state), is_shared));
            }
            Record::Moved {
                from,
                to,
                identity,
                is_exchange,
            } => history.events.push(Event::Moved {
                from: from.0,
                to: to.0,
                identity,
                is_exchange,
            }),
            Record::NotMoved => forget_last_move(history),
            Record::Checkpoint(time, label) => history.add_checkpoint(Some(time), label),
            Record::Unkept(folder) => drop(history.unkept.insert(folder.0)),
            Record::Building(time) => history.building.push(time),
            Record::Overflowed => history.has_overflowed = true,
            Record::Finished => history.is_finished = true,
            Record::Start(_) | Record::Content | Record::Dropped(_) => {}
        }
    }
    // The supervisor may have died between the record and the rename.
    if let Some(Event::Moved { from, identity, .. }) =
        history.events.last().filter(|_| ends_in_move)
        && stamp_of(from).is_ok_and(|it| it.identity == *identity)
    {
        forget_last_move(history);
    }
    if frames.is_damaged {
        let changed = history.events.iter().filter_map(|event| match event {
            Event::After(path, left, _) if !left.stamp.is_absent() => Some(path.clone()),
            _ => None,
        });
        history.damage = Some(changed.collect());
    }
    // After a power cut a spare may be all that is left of its file's records.
    if !history.is_finished && !history.is_running && !history.folder.join(TOMBSTONE).exists() {
        for (path, state) in spares {
            history
                .events
                .push(Event::Before(path, history.version(&state), Kind::Content));
        }
    }
    history.recorded = used;
    Ok(())
}

/// Adds the deleted files whose records were lost, which their names give away.
pub fn add_unrecorded(history: &mut History) {
    if history.is_running || (history.is_finished && history.damage.is_none()) {
        return;
    }
    for (number, (file, origin)) in files(history) {
        if let Some(origin) = origin.filter(|_| !history.recorded.contains(&number))
            && let Ok(stamp) = File::open(&file).and_then(|file| Stamp::of(&file))
        {
            let kept = Version::new(stamp, None, Source::Journal { file, offset: 0 });
            history
                .events
                .push(Event::Before(origin, kept, Kind::Content));
        }
    }
}

/// The files of content by their numbers, each with where it came from if its name says so.
fn files(history: &History) -> BTreeMap<u64, (Rc<Path>, Option<PathBuf>)> {
    let entries = fs::read_dir(&history.folder)
        .into_iter()
        .flatten()
        .flatten();
    let named = entries.filter_map(|entry| {
        let (number, origin) = read_content_name(entry.file_name().to_str()?, history.project())?;
        Some((number, (entry.path().into(), origin)))
    });
    named.collect()
}

/// Also forgets that it replaced anything.
fn forget_last_move(history: &mut History) {
    let events = &mut history.events;
    if let Some(Event::Moved { to, .. }) = events.pop_if(|it| matches!(it, Event::Moved { .. })) {
        events.pop_if(
            |it| matches!(it, Event::After(path, left, _) if *path == to && left.stamp.is_absent()),
        );
    }
}
