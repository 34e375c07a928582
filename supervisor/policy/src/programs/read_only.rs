//! The commands that `--probe yes` lets pass. When in doubt, a command is not listed.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::Reading;
use crate::arguments::{Syntax, is_among};
use crate::launcher;
use crate::shell::Value;
use crate::{Command, shells, unknown};

/// No option of these changes a file or starts a program.
const ALWAYS: &str =
    ": [ [[ base64 basename cat cd cksum cmp comm cut df diff dirname du echo egrep
    exit expr false fgrep fold grep groups head id jq ls md5sum nl nproc od paste popd printenv ps
    pushd pwd readlink realpath rev seq sha1sum sha256sum sha512sum sleep stat tac tail test tr
    true type uname wait wc whereis which whoami";

/// These only read, unless one of the options is given.
const UNLESS: [(&str, &str); 7] = [
    ("find", "delete exec execdir ok okdir writes"),
    ("sort", "writes compress-program"),
    ("rg", "pre hostname-bin z search-zip"),
    ("tree", "o R"),
    ("file", "C compile"),
    ("printf", "v"),
    ("set", "a k"),
];

const GIT: &str = "blame cat-file check-ignore count-objects describe diff diff-files diff-index
    diff-tree for-each-ref grep log ls-files ls-tree merge-base name-rev rev-list rev-parse shortlog
    show show-ref status version";

/// git takes the start of a long option for all of it.
const GIT_UNLESS: [&str; 4] = ["output", "ext-diff", "open-files-in-pager", "O"];

/// With no operand and only these options, `branch`, `tag` and `remote` print a list.
const GIT_LISTS: &str = "a r v all list remotes verbose show-current";

/// They run a command as the same user, and change nothing themselves.
const WRAPPERS: &str =
    "builtin command env eval exec ionice nice nohup setsid stdbuf timeout xargs";

const SYSTEM_FOLDERS: &str = "/bin /usr/bin /usr/local/bin /opt/homebrew/bin";

/// Whether the command plainly changes nothing.
pub(crate) fn covers(command: &Command, reading: &Reading) -> bool {
    let Some(program) = command.argv.first() else {
        return true;
    };
    // A loader runs any file, whatever its name.
    if !is_system_program(program) || launcher::is_loader(program) {
        return false;
    }
    if reading.is_one_of(ALWAYS) {
        return true;
    }
    // An unknown word may be any option.
    if command.argv.iter().any(unknown::is_partial) {
        return false;
    }
    let operands = reading.arguments.operands.as_slice();
    let mut options = reading.arguments.names();
    if let Some((_, unless)) = UNLESS.iter().find(|(name, _)| reading.is_one_of(name)) {
        return !options.any(|option| is_among(option, unless));
    }
    let is_plain_git = reading.git.as_ref().is_some_and(|git| !git.is_configured);
    match (reading.program.to_str().unwrap_or_default(), operands) {
        ("git", [first, ..]) if is_plain_git && is_among(first, GIT) => !options.any(makes_git_act),
        ("git", [first]) if is_plain_git && is_among(first, "branch tag remote") => {
            options.all(|option| is_among(option, GIT_LISTS))
        }
        ("git", [first, second]) if is_plain_git && first == "stash" && second == "list" => {
            !options.any(makes_git_act)
        }
        ("sed", [script, ..]) => options.all(|option| option == "quiet") && prints_lines(script),
        ("uniq", [] | [_]) | ("env", []) => true,
        ("date" | "hostname", []) => options.all(|option| option == "u"),
        ("command", _) => options.any(|option| is_among(option, "v V")),
        _ => false,
    }
}

fn makes_git_act(option: &str) -> bool {
    let starts = |name: &&str| option.len() > 1 && name.starts_with(option);
    GIT_UNLESS.contains(&option) || GIT_UNLESS.iter().any(starts)
}

/// `./ls` is anyone's program.
fn is_system_program(program: &OsStr) -> bool {
    let folder = Path::new(program).parent().unwrap_or("".as_ref());
    folder.as_os_str().is_empty() || is_among(folder, SYSTEM_FOLDERS)
}

/// A sed script such as `10,20p`.
fn prints_lines(script: &OsStr) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_digit() || b",$;+ pqd=".contains(byte);
    script.as_encoded_bytes().iter().all(is_plain)
}

/// Whether the command is a shell with `-c` or a wrapper: what it runs is judged next.
pub(crate) fn only_starts_others(command: &Command) -> bool {
    const SHELL: Syntax = Syntax {
        options_end_after: Some(1),
        ..Syntax::exact("o= O= rcfile= init-file=")
    };
    command.argv.split_first().is_some_and(|(program, words)| {
        is_named(program, WRAPPERS) || (is_system_shell(program) && SHELL.parse(words).has("c"))
    })
}

/// Whether these wrappers add nothing to the command inside them, as `sudo` would.
pub(crate) fn are_plain(wrappers: &[Vec<Value>]) -> bool {
    wrappers.iter().all(|wrapper| match wrapper.as_slice() {
        // With options, `time` can write a file.
        [only] if only.text == "time" => true,
        [first, ..] => {
            is_named(first.text.as_ref(), WRAPPERS) || is_system_shell(first.text.as_ref())
        }
        [] => true,
    })
}

/// Whether `program -c LINE` is no more than `LINE`: not so for `./sh`, nor for fish.
pub fn is_system_shell(program: &OsStr) -> bool {
    is_named(program, shells::LIKE_BASH)
}

fn is_named(program: &OsStr, names: &str) -> bool {
    let name = Path::new(program).file_name().unwrap_or_default();
    is_system_program(program) && is_among(name, names)
}

/// Whether a script's variables leave a program as it is. `PATH` and `LD_PRELOAD` do not.
pub(crate) fn is_harmless(variables: &[(OsString, OsString)]) -> bool {
    variables.iter().all(|(name, value)| {
        name.as_encoded_bytes().starts_with(b"LC_")
            || is_among(name, "CI COLUMNS LANG NO_COLOR TERM TZ")
            || (is_among(name, "PAGER GIT_PAGER") && value == "cat")
    })
}
