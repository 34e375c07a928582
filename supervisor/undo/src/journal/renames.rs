//! Recording a rename, and following it with what is known of each path.

use std::path::Path;

use super::writer::{Move, Touched, Writer, is_gits_state};
use super::{Intent, Unsaved};
use crate::disk::{Shape, stamp_of, take_renamed};
use crate::record::{Name, Record, State};

impl Writer {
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

    pub fn follow_move(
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
}
