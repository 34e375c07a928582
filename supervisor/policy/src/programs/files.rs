//! rm, mv and dd.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::rc::Rc;

use super::{Effects, touching};
use crate::arguments::{Arguments, Syntax, strip_prefix};
use crate::touch::{Access, Touch};

const RM: Syntax = Syntax::gnu("r|R|recursive f|force interactive?");
const MV: Syntax = Syntax::gnu("t|target-directory= T|no-target-directory S|suffix=");

pub(super) fn rm(words: &[OsString]) -> Effects {
    let mut arguments = RM.parse(words);
    let never_prompts = |when: &OsStr| {
        let starts = |word: &str| word.as_bytes().starts_with(when.as_encoded_bytes());
        !when.is_empty() && (starts("never") || starts("none"))
    };
    let is_forced = arguments.values("interactive").any(never_prompts);
    arguments.imply("force", is_forced);
    let access = match arguments.has("recursive") {
        true => Access::RemoveTree,
        false => Access::Remove,
    };
    let touches = touching(access, &arguments.operands);
    (arguments, touches)
}

pub(super) fn mv(words: &[OsString]) -> Effects {
    let arguments = MV.parse(words);
    let touches = moves(&arguments, &arguments.operands);
    (arguments, touches)
}

pub(super) fn moves(arguments: &Arguments, operands: &[OsString]) -> Vec<Touch> {
    let mut sources: Vec<&OsStr> = operands.iter().map(OsString::as_os_str).collect();
    let folder = arguments.values("target-directory").last();
    let Some(destination) = folder.or_else(|| sources.pop()) else {
        return Vec::new();
    };
    let removed = |source: &&OsStr| Touch::new(Access::Remove, source);
    if arguments.has("no-target-directory") {
        let replaced = Touch::replacement(destination);
        return sources.iter().map(removed).chain([replaced]).collect();
    }
    let destination = Rc::from(Path::new(destination));
    let moved = |source| [removed(source), Touch::arrival(source, &destination)];
    sources.iter().flat_map(moved).collect()
}

pub(super) fn dd(words: &[OsString]) -> Effects {
    let last = |key| words.iter().rev().find_map(|word| strip_prefix(word, key));
    let mut touches = touching(Access::Read, last("if="));
    touches.extend(touching(Access::Write, last("of=")));
    (Syntax::UNKNOWN.parse(words), touches)
}
