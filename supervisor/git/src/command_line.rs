//! The words that stand before git's subcommand. The policy uses this module, so it does no I/O.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The global options that take the next word, unless `=` attaches their value.
const VALUED: [&str; 9] = [
    "-C",
    "-c",
    "--git-dir",
    "--work-tree",
    "--namespace",
    "--config-env",
    "--super-prefix",
    "--attr-source",
    "--shallow-file",
];

/// How git was told to find its repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    /// The folder that git works in, after every `-C`.
    pub folder: PathBuf,
    /// From `--git-dir`, `--bare` or `GIT_DIR`. Without it, git searches upwards from `folder`.
    pub git_dir: Option<PathBuf>,
    /// From `GIT_COMMON_DIR`.
    pub common_dir: Option<PathBuf>,
}

/// The arguments of a `git push`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PushCommand {
    pub repository: Repository,
    /// A remote's name or a URL. Without one, git's settings choose.
    pub remote: Option<OsString>,
    pub refspecs: Vec<OsString>,
    /// By their long names, with their values.
    pub options: Vec<(String, Option<OsString>)>,
}

/// One option before the subcommand.
pub struct GlobalOption {
    pub name: OsString,
    /// `None` unless the option is one that takes a value.
    pub value: Option<OsString>,
}

/// Takes the global options from `words`, and then the subcommand, if there is one.
pub fn take_subcommand(
    words: &mut impl Iterator<Item = OsString>,
) -> (Vec<GlobalOption>, Option<OsString>) {
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        if !word.as_bytes().starts_with(b"-") {
            return (options, Some(word));
        }
        let parts = word.as_bytes().splitn(2, |byte| *byte == b'=');
        let mut parts = parts.map(|part| OsStr::from_bytes(part).to_owned());
        let name = parts.next().unwrap_or_default();
        let takes_value = VALUED.iter().any(|valued| name == *valued);
        let value = takes_value.then(|| parts.next().or_else(|| words.next()).unwrap_or_default());
        // git turns these into subcommands, so `git --help push` pushes nothing.
        let implied = match name.as_bytes() {
            b"--help" | b"-h" => Some("help".into()),
            b"--version" | b"-v" => Some("version".into()),
            _ => None,
        };
        options.push(GlobalOption { name, value });
        if implied.is_some() {
            return (options, implied);
        }
    }
    (options, None)
}

/// The subcommand in a program's name such as `git-push`.
pub fn dashed(program: &OsStr) -> Option<&OsStr> {
    let subcommand = program.as_bytes().strip_prefix(b"git-");
    subcommand.map(OsStr::from_bytes)
}

/// The subcommand of a running git. An alias is not replaced.
pub fn subcommand(argv: &[OsString]) -> Option<String> {
    let (program, words) = argv.split_first()?;
    let name = match dashed(Path::new(program).file_name()?) {
        Some(name) => name.to_owned(),
        None => take_subcommand(&mut words.iter().cloned()).1?,
    };
    name.into_string().ok()
}
