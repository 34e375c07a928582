//! What everyday programs read, write and remove. A pattern, a mode or a message is no path.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::rc::Rc;

use super::{Reading, touching};
use crate::arguments::{Arguments, Syntax, is_among, split_at};
use crate::touch::{Access, Touch};
use crate::{Kind, Machine};
use Access::{Read, Remove, Write};
use Operands::*;

/// What a program's operands are.
#[derive(Clone, Copy)]
enum Operands {
    Text,
    All(Access),
    /// A pattern, a script or an owner comes first, unless one of these options gives it.
    AfterText(&'static str, Access),
    /// As `AfterText`, but BSD's `-i` takes the next word for its suffix.
    Sed,
    /// As `AfterText`, and gawk's `inplace` library rewrites the files.
    Awk,
    /// A script's own arguments, or the files that `-i` before the script rewrites.
    Interpreter,
    /// The first has one access, and the rest another.
    FirstThen(Access, Access),
    /// `SOURCE... DESTINATION`
    Copied,
    /// Replaced by another file, unless the output goes to a stream.
    Packed,
    Mkdir,
    Chmod,
    Tar,
    Find,
}

/// Names, operands and options. An option named `reads` or `writes` takes a path, and one named
/// `in-place` turns reading into writing.
const PROGRAMS: &[(&str, Operands, Syntax)] = &[
    (
        "cat tac nl less more bat wc od hexdump strings base32 base64 cksum md5sum sha1sum sha256sum
         sha512sum shasum b2sum rev fold paste cmp comm file stat zcat bzcat xzcat du tree ssh-add
         vi vim view nano",
        All(Read),
        Syntax::UNKNOWN,
    ),
    ("ls", All(Read), Syntax::gnu("I|ignore= hide=")),
    ("head tail", All(Read), Syntax::gnu("n|lines= c|bytes=")),
    ("cut", All(Read), Syntax::gnu("d|delimiter= f|fields= c|characters= b|bytes=")),
    ("diff", All(Read), Syntax::gnu("x|exclude= I|ignore-matching-lines= L|label=")),
    ("sort", All(Read), Syntax::gnu("o|output|writes= k|key= t|field-separator= compress-program=")),
    ("uniq", FirstThen(Read, Write), Syntax::gnu("f|skip-fields= s|skip-chars= w|check-chars=")),
    ("xxd", FirstThen(Read, Write), Syntax::single_dash("c|cols= g|groupsize= l|len= o= s|seek= n|name=")),
    ("source .", FirstThen(Read, Access::Enter), Syntax::UNKNOWN),
    (
        "grep egrep fgrep zgrep",
        AfterText("regexp reads", Read),
        Syntax::exact(
            "e|regexp= f|file|reads= A|after-context= B|before-context= C|context= m|max-count=
             d|directories= D|devices= include= exclude= exclude-dir= label= binary-files=",
        ),
    ),
    (
        "rg",
        AfterText("regexp reads files", Read),
        Syntax::exact(
            "e|regexp= f|file|reads= A|after-context= B|before-context= C|context= m|max-count=
             g|glob= iglob= t|type= T|type-not= r|replace= j|threads= M|max-columns= d|max-depth=
             E|encoding= color= colors= sort= sortr= max-filesize=",
        ),
    ),
    (
        "sed gsed",
        Sed,
        Syntax::gnu("e|expression= f|file|reads= i|in-place? l|line-length= n|silent|quiet"),
    ),
    ("awk gawk mawk nawk", Awk, Syntax::gnu("f|E|file|exec|reads= e|source= v|assign= F|field-separator= i|include= l|load=")),
    ("clang-format", All(Read), Syntax::single_dash("i|in-place style= assume-filename=")),
    ("gofmt goimports shfmt", All(Read), Syntax::single_dash("w|write|in-place r= i= local=")),
    ("sponge dos2unix unix2dos", All(Write), Syntax::UNKNOWN),
    ("perl ruby", Interpreter, Syntax::exact("E|e= i|in-place? I= M? m? r= F?")),
    (
        "jq yq",
        AfterText("reads", Read),
        Syntax::exact(
            "f|from-file|reads= arg== argjson== rawfile== slurpfile== indent= i|inplace|in-place",
        ),
    ),
    ("tee", All(Write), Syntax::gnu("a|append")),
    ("touch", All(Write), Syntax::gnu("d|date= t= r|reference=")),
    ("truncate", All(Write), Syntax::gnu("s|size= r|reference=")),
    ("shred", All(Write), Syntax::gnu("n|iterations= s|size= random-source=")),
    ("mkfifo", All(Write), Syntax::gnu("m|mode=")),
    ("mkdir", Mkdir, Syntax::gnu("m|mode= p|parents")),
    ("rmdir unlink", All(Remove), Syntax::UNKNOWN),
    ("chmod", Chmod, Syntax::gnu("R|recursive reference=")),
    ("chown chgrp", AfterText("reference", Write), Syntax::gnu("R|recursive reference= from=")),
    ("cp", Copied, Syntax::gnu("t|target-directory= S|suffix= r|R|recursive f|force")),
    ("ln", Copied, Syntax::gnu("t|target-directory= S|suffix= s|symbolic f|force")),
    ("install", Copied, Syntax::gnu("t|target-directory= S|suffix= m|mode= o|owner= g|group= d|directory")),
    (
        "gzip gunzip bzip2 bunzip2 xz unxz zstd",
        Packed,
        Syntax::exact("c|l|t|list|test|to-stdout|stdout S|suffix= o|writes="),
    ),
    (
        "tar bsdtar",
        Tar,
        Syntax {
            bare_letters: true,
            ..Syntax::gnu(
                "f|file= C|directory= c|r|u|append|update|create x|get|extract O|to-stdout exclude=
                 T|X|files-from|exclude-from|reads= I|use-compress-program= transform= strip-components=",
            )
        },
    ),
    ("zip", FirstThen(Write, Read), Syntax::exact("x|exclude= i|include= P|password=")),
    ("unzip", FirstThen(Read, Access::Enter), Syntax::exact("d|writes= P=")),
    ("patch", FirstThen(Write, Read), Syntax::gnu("i|input|reads= o|output|writes= p|strip= d|directory= dry-run")),
    ("find", Find, Syntax::single_dash("fprint|fprint0|fprintf|fls|writes=")),
    ("openssl", Text, Syntax::single_dash("in|key|inkey|reads= out|keyout|writes=")),
    ("gcc g++ cc c++ clang clang++ go", Text, Syntax::single_dash("o|writes=")),
    ("terraform tofu java ffmpeg xcodebuild", Text, Syntax::single_dash("")),
];

fn find(program: &OsStr) -> Option<&'static (&'static str, Operands, Syntax)> {
    PROGRAMS.iter().find(|(names, ..)| is_among(program, names))
}

pub(super) fn arguments(program: &OsStr, words: &[OsString]) -> Arguments {
    let syntax = find(program).map_or(Syntax::UNKNOWN, |(.., syntax)| *syntax);
    syntax.parse(words)
}

pub(super) fn is_file_tool(program: &OsStr, words: &[OsString]) -> bool {
    find(program).is_some_and(|(_, role, syntax)| match role {
        Text => false,
        Interpreter => syntax.parse(words).has("in-place"),
        _ => true,
    })
}

pub(super) fn touches(reading: &Reading, cwd: &Path, machine: &dyn Machine) -> Vec<Touch> {
    let Some((_, role, _)) = find(&reading.program) else {
        return Vec::new();
    };
    let arguments = &reading.arguments;
    let operands = arguments.operands.as_slice();
    let mut touches = match *role {
        Text => Vec::new(),
        All(_) if arguments.has("in-place") => each(Write, operands),
        All(access) => each(access, operands),
        AfterText(options, access) => after_text(arguments, operands, options, access),
        Sed => {
            // No script is empty or starts with a dot.
            let is_suffix = |word: &OsString| matches!(word.as_encoded_bytes(), [] | [b'.', ..]);
            let has_suffix = arguments.has("in-place") && operands.first().is_some_and(is_suffix);
            let has_script = arguments.has_any("expression reads");
            let operands = &operands[usize::from(has_suffix && !has_script)..];
            after_text(arguments, operands, "expression reads", Read)
        }
        Awk => {
            let is_inplace = |name: &OsStr| {
                Path::new(name)
                    .file_stem()
                    .is_some_and(|it| it == "inplace")
            };
            let access = if arguments.values("include").any(is_inplace) {
                Write
            } else {
                Read
            };
            // `name=value` sets a variable.
            let is_file = |word: &&OsString| !is_assignment(word);
            let files = operands
                .iter()
                .skip(usize::from(!arguments.has_any("reads source")));
            each(access, files.filter(is_file))
        }
        Interpreter => {
            let has = |name| {
                (arguments.options.iter()).any(|it| it.name == name && it.operands_before == 0)
            };
            let files = operands.iter().skip(usize::from(!has("e")));
            each(Write, files.filter(|_| has("in-place")))
        }
        FirstThen(first, rest) => {
            let is_dry = arguments.has("dry-run");
            let mut touches = each(if is_dry { Read } else { first }, operands.first());
            touches.extend(each(rest, operands.iter().skip(1)));
            touches
        }
        Copied if arguments.has("directory") => each(Write, operands),
        Copied => copied(arguments),
        Packed if arguments.has_any("stdout writes") => each(Read, operands),
        Packed => each(Write, operands),
        Mkdir => {
            let is_new = |path: &&OsString| {
                machine.kind(&machine.resolve(&cwd.join(path))) != Some(Kind::Folder)
            };
            each(Write, operands.iter().filter(is_new))
        }
        // In `chmod -x a`, the mode looks like an option.
        Chmod => {
            let has_mode = arguments.has_any("r w x X s t reference");
            each(Write, operands.iter().skip(usize::from(!has_mode)))
        }
        Tar => tar(arguments),
        Find => found(arguments),
    };
    touches.extend(each(Read, arguments.values("reads")));
    touches.extend(each(Write, arguments.values("writes")));
    touches.retain(|touch| touch.access != Access::Enter);
    touches
}

fn each(access: Access, paths: impl IntoIterator<Item: AsRef<OsStr>>) -> Vec<Touch> {
    touching(access, paths.into_iter().filter(|it| it.as_ref() != "-"))
}

fn is_assignment(word: &OsStr) -> bool {
    let (name, value) = split_at(word, b'=');
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    value.is_some() && name.as_encoded_bytes().iter().all(is_letter)
}

fn after_text(
    arguments: &Arguments,
    operands: &[OsString],
    options: &str,
    access: Access,
) -> Vec<Touch> {
    let is_given = arguments.has_any(options);
    let rewrites = arguments.has("in-place");
    let access = if rewrites { Write } else { access };
    each(access, operands.iter().skip(usize::from(!is_given)))
}

fn copied(arguments: &Arguments) -> Vec<Touch> {
    let mut sources: Vec<&OsStr> = arguments.operands.iter().map(OsString::as_os_str).collect();
    let destination = match arguments.values("target-directory").last() {
        Some(folder) => OsString::from_iter([folder, "/".as_ref()]),
        None if sources.len() > 1 => sources.pop().unwrap_or_default().to_owned(),
        None => ".".into(),
    };
    let destination = Rc::from(Path::new(&destination));
    let mut touches = each(Read, &sources);
    touches.extend(sources.iter().map(|it| Touch::arrival(it, &destination)));
    touches
}

fn tar(arguments: &Arguments) -> Vec<Touch> {
    let folder = arguments.values("directory").last();
    let folder = Rc::from(Path::new(folder.unwrap_or(".".as_ref())));
    let members = |access| {
        let members = each(access, &arguments.operands).into_iter();
        members.map(|member| member.starting_at(&folder))
    };
    let creates = arguments.has("create");
    let access = if creates { Write } else { Read };
    let mut touches = each(access, arguments.values("file"));
    if creates {
        touches.extend(members(Read));
    } else if arguments.has("extract") && !arguments.has("to-stdout") {
        touches.extend(members(Write).chain([Touch::new(Write, &folder)]));
    }
    touches
}

/// The folders to search stand before the first test.
fn found(arguments: &Arguments) -> Vec<Touch> {
    let test = (arguments.options.iter()).find(|it| !is_among(&it.name, "H L P"));
    let end = test.map_or(arguments.operands.len(), |test| test.operands_before);
    let mut folders: Vec<&Path> = arguments.operands[..end].iter().map(Path::new).collect();
    if folders.is_empty() {
        folders.push(".".as_ref());
    }
    if arguments.has("delete") {
        let spares_nothing = arguments
            .names()
            .all(|name| is_among(name, "H L P delete depth mindepth print type xdev"));
        let mut touches: Vec<_> = folders.iter().map(|it| Touch::below(Remove, it)).collect();
        if spares_nothing {
            let entries = folders.iter().map(|folder| folder.join("*"));
            touches.extend(each(Access::RemoveTree, entries));
        }
        return touches;
    }
    each(Read, folders)
}
