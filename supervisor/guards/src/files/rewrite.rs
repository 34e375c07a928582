//! The new content that a change gives one of git's files.

use std::borrow::Cow;

use zapbox_base::paths;
use zapbox_git as git;
use zapbox_sandbox::files::{Change, Effect, Kind};

/// A change that gives a file new content, or a way to get some unseen.
pub struct Rewrite<'a> {
    pub change: &'a Change,
    /// All the changes of its call.
    call: &'a [Change],
}

impl<'a> Rewrite<'a> {
    pub fn of(change: &'a Change, call: &'a [Change]) -> Option<Rewrite<'a>> {
        let rewrites = matches!(change.effect, Effect::Put(_) | Effect::Write | Effect::Link);
        (rewrites && change.effect != Effect::Put(Kind::Folder)).then_some(Rewrite { change, call })
    }

    /// Whether it comes with a folder, so that the files around it are not yet on the disk.
    pub fn arrives_in_folder(&self) -> bool {
        (self.call.iter()).any(|change| change.effect == Effect::Put(Kind::Folder))
    }

    /// All that the file will hold. `None` if that cannot be known.
    pub fn content(&self) -> Option<Cow<'a, [u8]>> {
        match (self.change.effect, &self.change.content, self.call) {
            (Effect::Put(Kind::File) | Effect::Write, Some(content), _) => Some(content.into()),
            // The broker shows no large file, but one that is renamed is still at its source.
            (Effect::Put(Kind::File), None, [source, _]) if source.effect == Effect::MoveAway => {
                paths::read(&source.path, git::LARGEST_INDEX).map(Cow::from)
            }
            _ => None,
        }
    }
}
