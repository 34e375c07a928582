//! The user's arguments, split the way the agent will split them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// An option with its value, or one plain word.
pub struct Argument<'a> {
    /// The option's name, dashes included. Empty for a plain word, and for `--` and what follows.
    pub option: &'a str,
    /// The option's value, or the plain word.
    pub value: Option<&'a OsStr>,
    /// The words as the user typed them.
    pub typed: &'a [OsString],
}

impl<'a> Argument<'a> {
    /// The value, if there is one and it is text.
    pub fn text(&self) -> Option<&'a str> {
        self.value?.to_str()
    }

    /// The plain word, which may name a subcommand.
    pub fn word(&self) -> Option<&'a str> {
        self.text().filter(|_| self.option.is_empty())
    }
}

/// Splits `args`, given the options that take a value: `--name value`, `--name=value`,
/// `-n value`, `-nvalue` or `-n=value`. Any other option is taken for a switch.
pub fn split<'a>(mut args: &'a [OsString], valued: &[&str]) -> Vec<Argument<'a>> {
    let mut arguments = Vec::new();
    while let Some(first) = args.first() {
        let (option, value, length) = match name_and_value(first, valued) {
            _ if first == "--" => ("", None, args.len()),
            Some((name, None)) if valued.contains(&name) && args.len() > 1 => {
                (name, Some(&*args[1]), 2)
            }
            Some((name, value)) => (name, value, 1),
            None => ("", Some(&**first), 1),
        };
        let typed;
        (typed, args) = args.split_at(length);
        arguments.push(Argument {
            option,
            value,
            typed,
        });
    }
    arguments
}

/// The words of `arguments`, as the user typed them.
pub fn typed(arguments: &[Argument]) -> impl Iterator<Item = OsString> {
    arguments.iter().flat_map(|it| it.typed).cloned()
}

/// The first of the options `names` that is among `arguments`.
pub fn find<'a>(arguments: &[Argument<'a>], names: &[&str]) -> Option<&'a str> {
    let mut options = arguments.iter().map(|argument| argument.option);
    options.find(|option| names.contains(option))
}

/// The folders that the user gives an agent to work in besides its project.
pub fn added_folders(args: &[OsString], takes_several: bool) -> Vec<PathBuf> {
    const OPTIONS: [&str; 2] = ["--add-dir", "--include-directories"];
    let (mut folders, mut goes_on) = (Vec::new(), false);
    for argument in split(args, &OPTIONS) {
        let is_more = goes_on && takes_several && argument.option.is_empty();
        goes_on = is_more || OPTIONS.contains(&argument.option);
        match argument.value.filter(|_| goes_on) {
            Some(list) if argument.option == OPTIONS[1] => {
                let names = list.as_bytes().split(|byte| *byte == b',');
                folders.extend(names.map(|it| OsStr::from_bytes(it.trim_ascii()).into()));
            }
            folder => folders.extend(folder.map(PathBuf::from)),
        }
    }
    folders
}

/// An option's name and the value attached to it. `None` for a plain word.
fn name_and_value<'a>(word: &'a OsStr, valued: &[&str]) -> Option<(&'a str, Option<&'a OsStr>)> {
    let bytes = word.as_bytes();
    let name_length = match bytes {
        [b'-', b'-', ..] => bytes.iter().take_while(|&&byte| byte != b'=').count(),
        [b'-', _, ..] if valued.iter().any(|name| name.as_bytes() == &bytes[..2]) => 2,
        [b'-', _, ..] => bytes.len(),
        _ => return None,
    };
    let (name, rest) = bytes.split_at(name_length);
    let value =
        (!rest.is_empty()).then(|| OsStr::from_bytes(rest.strip_prefix(b"=").unwrap_or(rest)));
    Some((str::from_utf8(name).ok()?, value))
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;

    use super::*;

    const VALUED: &[&str] = &["-s", "--sandbox"];

    #[test]
    fn every_spelling_gives_the_same_value() {
        for typed in [
            "-s a=b",
            "-sa=b",
            "-s=a=b",
            "--sandbox a=b",
            "--sandbox=a=b",
        ] {
            let args: Vec<_> = typed.split(' ').map(OsString::from).collect();
            let arguments = split(&args, VALUED);
            assert_eq!(arguments.len(), 1, "{typed}");
            assert!(VALUED.contains(&arguments[0].option), "{typed}");
            assert_eq!(arguments[0].text(), Some("a=b"), "{typed}");
        }
    }

    #[test]
    fn splitting_loses_no_byte_of_any_arguments() {
        let pieces: [&[u8]; 8] = [
            b"-",
            b"--",
            b"s",
            b"sandbox",
            b"=",
            b"\xff",
            b" ",
            "é".as_bytes(),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut args = vec![OsString::new(); random.usize(..6)];
            args.fill_with(|| {
                let word =
                    (0..random.usize(..4)).flat_map(|_| pieces[random.usize(..pieces.len())]);
                OsString::from_vec(word.copied().collect())
            });
            let arguments = split(&args, VALUED);
            assert!(
                arguments
                    .iter()
                    .flat_map(|argument| argument.typed)
                    .eq(&args)
            );
        }
    }
}
