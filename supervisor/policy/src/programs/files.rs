//! rm, mv and dd.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::rc::Rc;

use super::Effects;
use crate::arguments::{Arguments, Syntax, strip_prefix};
use crate::touch::{Access, Touch};

const RM: Syntax = Syntax::gnu("r|R|recursive f|force interactive?");
const MV: Syntax = Syntax::gnu("t|target-directory= T|no-target-directory S|suffix=");

pub(super) fn rm(words: &[OsString]) -> Effects {
    let mut arguments = RM.parse(words);
    let never_prompts = |when: &str| {
        !when.is_empty() && ["never", "none"].iter().any(|word| word.starts_with(when))
    };
    if arguments
        .values(&["interactive"])
        .any(|when| when.to_str().is_some_and(never_prompts))
    {
        arguments.imply("force");
    }
    let access = if arguments.has("recursive") {
        Access::RemoveTree
    } else {
        Access::Remove
    };
    let touches = arguments
        .operands
        .iter()
        .map(|path| Touch::new(access, path))
        .collect();
    (arguments, touches)
}

pub(super) fn mv(words: &[OsString]) -> Effects {
    let arguments = MV.parse(words);
    let touches = moves(&arguments, &arguments.operands);
    (arguments, touches)
}

pub(super) fn moves(arguments: &Arguments, operands: &[OsString]) -> Vec<Touch> {
    let mut sources: Vec<&OsStr> = operands.iter().map(OsString::as_os_str).collect();
    let folder = arguments.values(&["target-directory"]).last();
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
    let last = |key, access| {
        let path = words
            .iter()
            .rev()
            .find_map(|word| strip_prefix(word, key))?;
        Some(Touch::new(access, path))
    };
    let touches = last("if=", Access::Read)
        .into_iter()
        .chain(last("of=", Access::Write));
    (Syntax::UNKNOWN.parse(words), touches.collect())
}
