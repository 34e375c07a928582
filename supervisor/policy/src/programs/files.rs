//! rm, mv and dd.

use std::ffi::OsString;

use super::Effects;
use crate::arguments::{Syntax, strip_prefix};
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
    let mut sources: Vec<_> = arguments.operands.iter().map(OsString::as_os_str).collect();
    let destination = arguments
        .values(&["target-directory"])
        .last()
        .or_else(|| sources.pop());
    let replaces = arguments.has("no-target-directory");
    let mut touches = Vec::new();
    if let Some(destination) = destination {
        for source in sources {
            touches.push(Touch::new(Access::Remove, source));
            // With -T a link to a folder is replaced, not entered, so where it leads is no write.
            if !replaces {
                touches.push(Touch::arrival(source, destination));
            }
        }
    }
    (arguments, touches)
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
