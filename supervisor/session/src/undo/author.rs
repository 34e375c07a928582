//! Whose change a path shows now.

use std::path::Path;

use zapbox_store::journal::{History, Shape, Stamp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    Session,
    SomeoneElse,
    Unknown,
}

/// `undos` are those that came after the session.
pub fn of(path: &Path, now: &Stamp, history: &History, undos: &[History]) -> Author {
    let left = history.paths.get(path).and_then(|trail| trail.left);
    let as_an_undo_left_it = undos.iter().any(|undo| {
        let is_of_session = undo.undoes.as_ref() == Some(&history.id);
        match undo.paths.get(path).map(|trail| trail.left) {
            None => false,
            // It died while it restored this very path.
            Some(None) => is_of_session && !undo.is_finished,
            // The undo of a later session brings back what this one left, as a new file.
            Some(Some(restored)) => {
                is_untouched(now, &restored)
                    && (is_of_session || left.is_some_and(|left| left.looks_like(now)))
            }
        }
    });
    match (left, history.tombstone) {
        _ if as_an_undo_left_it => Author::Session,
        (Some(left), _) if is_untouched(now, &left) => Author::Session,
        (Some(_), _) => Author::SomeoneElse,
        // Nothing dates an absence, and a folder's time moves with its entries. To restore the one
        // costs nobody anything, and the other goes only when it is empty.
        (None, Some(_)) if matches!(now.shape(), Shape::Absent | Shape::Folder) => Author::Session,
        (None, Some(death)) if now.changed <= death => Author::Session,
        (None, Some(_)) => Author::SomeoneElse,
        (None, None) if now.shape() != Shape::Absent && now.changed < history.written => {
            Author::Session
        }
        (None, None) => Author::Unknown,
    }
}

pub fn is_untouched(now: &Stamp, then: &Stamp) -> bool {
    // To read a file that its owner may not, we change its mode and back, which moves its time.
    let is_dated = now.shape() != Shape::Folder && now.permissions() & 0o400 != 0;
    now.looks_like(then)
        && (!is_dated || (now.changed, now.identity) == (then.changed, then.identity))
}
