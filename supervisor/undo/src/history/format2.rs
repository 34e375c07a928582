//! Reads a journal of format 2: see `record.rs`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use zapbox_base::paths;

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
                let source = Source::Journal { file, offset };
                history.contents.insert(number, source);
            }
            Record::Dropped(number) => drop(history.contents.insert(number, Source::Missing)),
            record => records.push(record),
        }
    }
    for (number, (file, _)) in files(history) {
        let source = Source::Journal { file, offset: 0 };
        history.contents.entry(number).or_insert(source);
    }
    let (mut spares, mut ends_in_move) = (BTreeMap::new(), false);
    for record in records {
        ends_in_move = matches!(record, Record::Moved(_));
        match record {
            Record::Before(path, state, Kind::Spare) => drop(spares.insert(path, state)),
            Record::Before(path, state, kind) => {
                spares.remove(&path);
                history.recorded.extend(state.content);
                history.add_before(path, history.version(&state), kind);
            }
            Record::After(path, state, is_shared) => {
                history.add_after(path, history.version(&state), is_shared);
            }
            Record::Moved(moved) => history.events.push(Event::Moved(moved)),
            Record::NotMoved => forget_last_move(history),
            Record::Checkpoint(time, label) => history.add_checkpoint(Some(time), label),
            Record::Unkept(folder) => drop(history.unkept.insert(folder.into())),
            Record::Building(time) => history.building.push(time),
            Record::Overflowed => history.has_overflowed = true,
            Record::Finished => history.is_finished = true,
            Record::Start(_) | Record::Content | Record::Dropped(_) => {}
        }
    }
    // The supervisor may have died between the record and the rename.
    if let Some(Event::Moved(moved)) = history.events.last().filter(|_| ends_in_move)
        && stamp_of(moved.from.as_ref()).is_ok_and(|it| it.identity == moved.identity)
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
            history.add_before(path, history.version(&state), Kind::Content);
        }
    }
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
            history.add_before(origin, kept, Kind::Content);
        }
    }
}

/// The files of content by their numbers, each with where it came from if its name says so.
fn files(history: &History) -> BTreeMap<u64, (Rc<Path>, Option<PathBuf>)> {
    let names = paths::entries(&history.folder).into_iter();
    let named = names.filter_map(|name| {
        let (number, origin) = read_content_name(name.to_str()?, history.project())?;
        Some((number, (history.folder.join(name).into(), origin)))
    });
    named.collect()
}

/// Also forgets that it replaced anything.
fn forget_last_move(History { events, .. }: &mut History) {
    if let Some(Event::Moved(moved)) = events.pop_if(|it| matches!(it, Event::Moved(_)))
        && let Some(Event::After(path, left, _)) = events.last()
        && *path == moved.to
        && left.stamp.is_absent()
    {
        events.pop();
    }
}
