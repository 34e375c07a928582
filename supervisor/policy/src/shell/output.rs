//! What the simplest commands print, so that `echo text | sh` and `$(pwd)` can be read.

use super::escapes;
use super::limits::LONGEST;
use super::state::State;
use super::value::Value;
use super::walk::{Input, Printed};

pub fn printed(words: &[Value], input: &Input, state: &State) -> Printed {
    let (program, arguments) = words.split_first()?;
    let known = || Option::<Vec<_>>::from_iter(arguments.iter().map(Value::exact));
    match program.text.as_str() {
        "echo" => echo(&known()?),
        "printf" => printf(&known()?),
        "cat" if arguments.is_empty() => input.text().map(str::to_owned),
        "pwd" if arguments.is_empty() => Some(format!("{}\n", state.get("PWD").known()?)),
        _ => None,
    }
}

fn echo(words: &[&str]) -> Printed {
    let (words, end) = match words {
        ["-n", rest @ ..] => (rest, ""),
        _ => (words, "\n"),
    };
    let text = words.join(" ");
    // Shells disagree about options and escapes.
    (!text.starts_with('-') && !text.contains('\\')).then(|| text + end)
}

/// Only for a format whose conversions are all `%s`.
fn printf(words: &[&str]) -> Printed {
    let (format, arguments) = words.split_first()?;
    if format.starts_with('-') || format.replace("%s", "").contains('%') {
        return None;
    }
    let pieces = format.split("%s").map(escapes::decode);
    let pieces: Vec<String> = pieces.collect::<Result<_, _>>().ok()?;
    let (first, rest) = pieces.split_first()?;
    let mut arguments = arguments.iter();
    let mut text = String::new();
    while text.len() <= LONGEST {
        text += first;
        for piece in rest {
            text.extend([arguments.next().unwrap_or(&""), piece.as_str()]);
        }
        if rest.is_empty() || arguments.len() == 0 {
            return Some(text);
        }
    }
    None
}
