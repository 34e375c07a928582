//! Programs that become another program without a second exec.
//!
//! `env`, `timeout` and their kind need no entry here: the gate sees the exec that they make.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::arguments::Syntax;

const MULTICALL: [&str; 3] = ["busybox", "toybox", "coreutils"];

const LOADER: Syntax = Syntax {
    options_end_after: Some(1),
    ..Syntax::exact(
        "library-path= inhibit-rpath= audit= preload= argv0= glibc-hwcaps-prepend= glibc-hwcaps-mask=",
    )
};

pub(crate) fn is_launcher(name: &OsStr) -> bool {
    is_multicall(name) || is_loader(name)
}

/// The name of the program that really runs, and its arguments.
pub(crate) fn unwrap(mut argv: &[OsString]) -> (&OsStr, &[OsString]) {
    // A loader cannot load a loader, and is no applet, so it can only come first.
    if let [first, words @ ..] = argv
        && is_loader(first)
    {
        argv = &words[words.len() - LOADER.parse(words).operands.len()..];
    }
    while let [first, words @ ..] = argv {
        if !is_multicall(name_of(first)) {
            return (name_of(first), words);
        }
        argv = words;
    }
    (OsStr::new(""), argv)
}

fn name_of(program: &OsStr) -> &OsStr {
    Path::new(program).file_name().unwrap_or(program)
}

fn is_multicall(name: &OsStr) -> bool {
    MULTICALL.iter().any(|multicall| name == *multicall)
}

/// `ld.so`, `ld-linux-x86-64.so.2`, `ld-musl-aarch64.so.1`, `ld-2.31.so`; not the linker `ld`.
pub(crate) fn is_loader(program: &OsStr) -> bool {
    name_of(program)
        .to_str()
        .is_some_and(|name| name.starts_with("ld") && name.contains(".so"))
}
