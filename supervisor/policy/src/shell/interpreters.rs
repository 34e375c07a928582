//! Where a shell or another interpreter takes its program from.

use std::ffi::{OsStr, OsString};

use super::call::is_open_file;
use super::value::{Value, feeders};
use crate::arguments::{Arguments, Syntax, is_among};
use crate::shells::without_version;

/// The names, their options, those that give the program as text, and those that name one.
const OTHERS: [(&str, &str, &str, &str); 7] = [
    ("python pypy ipython", "c= m= W= X=", "c", "m V"),
    (
        "node nodejs bun",
        "e|eval= p|print= r|require= import= input-type=",
        "eval print",
        "v",
    ),
    ("perl", "e= E= I= M? m? i? F? x?", "e E", "v"),
    ("ruby", "e= I= r= C= E= i? F? x?", "e", "v"),
    ("php", "r= R= f= d= c=", "r R", "f v"),
    ("lua luajit Rscript osascript", "e= l=", "e", "v"),
    ("pwsh powershell tclsh", "c=", "c", ""),
];

pub enum Source<'a> {
    /// On the command line, with the arguments for it.
    Text(Value, &'a [Value]),
    Input(&'a [Value]),
    /// A descriptor, as `<(..)` gives, and the steps that write to it.
    Pipe(Vec<usize>),
    /// A file, which is not read here, or nothing at all.
    Elsewhere,
}

pub fn of_shell(mut words: &[Value]) -> Source<'_> {
    let (mut has_text, mut reads_input, mut only_checks) = (false, false, false);
    while let [option, rest @ ..] = words
        && option.text.starts_with(['-', '+'])
    {
        words = rest;
        let values = match option.text.as_str() {
            _ if option.known().is_none() => return Source::Pipe(option.fed_by.clone()),
            "-" | "--" => break,
            "--version" | "--help" => return Source::Elsewhere,
            "--rcfile" | "--init-file" => 1,
            "--emulate" => 1,
            long if long.starts_with("--") => {
                has_text |= long == "--command";
                0
            }
            letters => {
                has_text |= letters.contains('c');
                reads_input |= letters.contains('s');
                if letters.contains('n') {
                    only_checks = letters.starts_with('-');
                }
                letters.matches(['o', 'O']).count()
            }
        };
        words = words.get(values..).unwrap_or_default();
    }
    match words {
        // The word after the text is `$0`.
        [text, rest @ ..] if has_text => {
            Source::Text(text.clone(), rest.get(1..).unwrap_or_default())
        }
        _ if only_checks => Source::Elsewhere,
        _ if reads_input => Source::Input(words),
        _ => of_operands(words),
    }
}

/// Unlike other shells, fish takes its text as an option's value, and takes several.
pub fn of_fish(words: &[Value]) -> Source<'_> {
    const OPTIONS: &str = "c|command= C|init-command= d|debug= o|debug-output= D= f|features=
        p|profile= profile-startup= N|no-config n|no-execute";
    let (parsed, operands) = leading_options(OPTIONS, 0, words);
    let own = &words[..words.len() - operands.len()];
    let texts = Vec::from_iter(
        parsed
            .values("init-command command")
            .map(OsStr::to_string_lossy),
    );
    if texts.is_empty() {
        return of_shell(words);
    }
    let text = Value {
        fed_by: feeders(own),
        ..Value::new(texts.join("\n"))
    };
    Source::Text(text, operands)
}

/// `None` if `name` is no interpreter.
pub fn of_other<'a>(name: &str, words: &'a [Value]) -> Option<Source<'a>> {
    let name = without_version(name);
    let (_, options, texts, named) = OTHERS.iter().find(|(names, ..)| is_among(name, names))?;
    let (parsed, operands) = leading_options(options, 0, words);
    let own = &words[..words.len() - operands.len()];
    Some(if parsed.has_any(texts) {
        Source::Text(Value::join(own), operands)
    } else if parsed.has_any(named) || parsed.has_any("version help") {
        Source::Elsewhere
    } else {
        of_operands(operands)
    })
}

/// For the words from the script's name on.
pub fn of_operands(words: &[Value]) -> Source<'_> {
    match words {
        [] => Source::Input(words),
        [file, rest @ ..] if ["-", "/dev/stdin", "/dev/fd/0"].contains(&file.text.as_str()) => {
            Source::Input(rest)
        }
        [file, ..] if is_open_file(file) => Source::Pipe(file.fed_by.clone()),
        _ => Source::Elsewhere,
    }
}

/// The options, and the words from the first operand on once `skipped` operands are passed.
pub fn leading_options<'a>(
    options: &'static str,
    skipped: usize,
    words: &'a [Value],
) -> (Arguments, &'a [Value]) {
    let syntax = Syntax {
        options_end_after: Some(skipped + 1),
        ..Syntax::gnu(options)
    };
    // What follows the first operand may be very long, and is not copied.
    let mut length = 16;
    loop {
        let start = &words[..length.min(words.len())];
        let parsed = syntax.parse(&Vec::from_iter(
            start.iter().map(|word| OsString::from(&word.text)),
        ));
        let left = parsed.operands.len().saturating_sub(skipped);
        if left > 0 || start.len() == words.len() {
            return (parsed, &words[start.len() - left..]);
        }
        length *= 2;
    }
}
