//! What a git subcommand does.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::rc::Rc;

use zapbox_base::paths::without_dots;

use super::git::Git;
use super::{Reading, files, hidden_host, touching};
use crate::arguments::{Arguments, Syntax, is_among};
use crate::touch::{Access, MOST_PATH_BYTES, Touch};
use crate::{Command, Kind, Machine, PushCommand, Repository, Subject, unknown, wildcard};

const SYNTAXES: [(&str, &str); 13] = [
    (
        "commit",
        "m|message= F|file= C|reuse-message= c|reedit-message= t|template= U|unified= author= date=
         cleanup= fixup= squash= trailer= pathspec-from-file= inter-hunk-context= S|gpg-sign?
         u|untracked-files? dry-run no-dry-run a|all n|no-verify amend",
    ),
    (
        "push send-pack http-push",
        "o|push-option= repo= exec|receive-pack= recurse-submodules= remote= n|dry-run no-dry-run
         f|force force-with-lease? force-if-includes mirror d|delete prune u|set-upstream
         all branches tags follow-tags no-follow-tags",
    ),
    ("reset", "hard pathspec-from-file="),
    (
        "checkout",
        "f|force p|patch b= B= orphan= conflict= pathspec-from-file=",
    ),
    (
        "restore",
        "s|source= S|staged W|worktree p|patch conflict= pathspec-from-file=",
    ),
    (
        "switch",
        "f|force|discard-changes c|create= C|force-create= orphan= conflict=",
    ),
    ("clean", "f|force n|dry-run no-dry-run e|exclude="),
    ("read-tree", "reset n|dry-run prefix= index-output="),
    ("checkout-index", "a|all f|force prefix="),
    ("rm", "f|force n|dry-run cached pathspec-from-file="),
    ("mv", "f|force n|dry-run"),
    ("worktree", "b= B= reason= f|force"),
    ("branch tag", "d|delete f|force l|list m|message="),
];

const DISCARD: &str = "reset checkout restore switch clean read-tree checkout-index";

const TAKE_URLS: &str = "clone fetch pull push ls-remote remote submodule";

/// Subcommands that start `reset --hard`, `clean` or `checkout -f` as a step of their own work.
const TIDY_UP: &str = "stash worktree merge";

/// Subcommands that start `read-tree --reset` or `checkout-index` in a submodule or a temp folder.
const FILL_TREES: &str = "checkout filter-branch reset restore submodule--helper switch";

#[derive(Debug)]
pub(crate) struct GitEffects {
    pub repository: Repository,
    /// The options before the subcommand, as they were written.
    pub globals: Vec<OsString>,
    /// Whether those options change settings, or which programs git starts.
    pub is_configured: bool,
    /// A push that can destroy what the remote holds.
    pub forced: bool,
    /// What would change, when the arguments leave no doubt about it.
    pub subject: Option<Subject>,
}

pub(super) fn read(mut git: Git, machine: &dyn Machine) -> Reading {
    let subcommand = git.words.front().cloned().unwrap_or_default();
    let mut arguments = syntax_of(&subcommand).parse(git.words.make_contiguous());
    if arguments.has("no-dry-run") {
        arguments.options.retain(|given| given.name != "dry-run");
    }
    note_other_spellings(&subcommand, &mut arguments);
    let discards = is_among(&subcommand, DISCARD);
    if discards {
        note_extent(&git, &mut arguments, machine);
    }
    let operands = arguments.operands.get(1..).unwrap_or_default();
    let repository = git.repository.clone();
    // `send-pack` takes no remote's name, and no remote is named like such a path.
    let is_path = |word: &OsString| {
        ["./", "../", "/"]
            .iter()
            .any(|it| word.to_string_lossy().starts_with(it))
    };
    let names_route = subcommand == "push" || operands.first().is_some_and(is_path);
    let subject = match subcommand.to_str() {
        Some("commit") => Some(Subject::Commit(repository.clone())),
        Some("push" | "send-pack") if names_route && !git.is_rerouted(&arguments) => {
            push_command(&mut git).map(Subject::Push)
        }
        Some("worktree") if operands.first().is_some_and(|it| it == "remove") => (operands.get(1))
            .map(|it| Subject::Trees(vec![machine.resolve(&repository.folder.join(it))])),
        Some("filter-repo" | "filter-branch") => Some(Subject::Commit(repository.clone())),
        _ if discards => Some(Subject::Discard(repository.clone(), git.work_tree())),
        _ => None,
    };
    let wants_help = (git.words.get(1)).is_some_and(|word| is_among(word, "--help -h"));
    let urls = operands.iter().filter(|_| is_among(&subcommand, TAKE_URLS));
    Reading {
        program: "git".into(),
        touches: touches(&git, &arguments, machine),
        signs: Vec::from_iter(hidden_host(urls)),
        is_idle: wants_help || is_inner_step(&subcommand, &arguments, machine),
        is_opaque: unknown::is_partial(&subcommand)
            || git.runs_inline_shell_alias()
            // A script, whose own `git push` the exec gate sees.
            || (subcommand == "subtree" && operands.iter().any(|word| word == "push")),
        git: Some(GitEffects {
            forced: is_among(&subcommand, "push send-pack http-push")
                && (is_forced(&git, &arguments)
                    || machine.forces_push(&repository, operands.first().map(OsString::as_os_str))),
            is_configured: git.is_configured(),
            globals: git.globals,
            repository,
            subject,
        }),
        arguments,
        tools: Vec::new(),
    }
}

fn syntax_of(subcommand: &OsStr) -> Syntax {
    let syntax = (SYNTAXES.iter()).find(|(names, _)| is_among(subcommand, names));
    syntax.map_or(Syntax::UNKNOWN, |(_, options)| Syntax::gnu(options))
}

pub(crate) fn push_command(git: &mut Git) -> Option<PushCommand> {
    let subcommand = git
        .words
        .front()
        .filter(|it| is_among(it, "push send-pack"))?;
    let arguments = syntax_of(subcommand).parse(git.words.make_contiguous());
    let mut operands = arguments.operands.into_iter().skip(1);
    Some(PushCommand {
        repository: git.repository.clone(),
        remote: operands.next(),
        refspecs: operands.collect(),
        options: Vec::from_iter((arguments.options.into_iter()).map(|it| (it.name, it.value))),
    })
}

/// So that a rule about `push --force` or `branch -D` holds however that is written.
fn note_other_spellings(subcommand: &OsStr, arguments: &mut Arguments) {
    let forces = |word: &OsString| word.as_encoded_bytes().starts_with(b"+");
    let is_forced = arguments.operands.iter().any(forces);
    arguments.imply("force", subcommand == "push" && is_forced);
    let deletes = arguments.has("delete") && arguments.has("force");
    arguments.imply("D", subcommand == "branch" && deletes);
}

fn touches(git: &Git, arguments: &Arguments, machine: &dyn Machine) -> Vec<Touch> {
    let folder = &git.repository.folder;
    let mut touches = touching(Access::Enter, git.repository.git_dir.iter().chain([folder]));
    let Some((subcommand, operands)) = arguments.operands.split_first() else {
        return touches;
    };
    // git replaces a link, and does not write through it.
    let replaced = operands.iter().map(Touch::replacement);
    let changed = match subcommand.to_str() {
        _ if arguments.has_any("dry-run cached") => Vec::new(),
        Some("rm") => touching(Access::Remove, operands),
        Some("mv") => files::moves(arguments, operands),
        // It makes the branch first, which a later refusal would leave behind.
        Some("worktree") if operands.first().is_some_and(|it| it == "add") => {
            touching(Access::Write, operands.get(1))
        }
        Some("restore") if !arguments.has("staged") || arguments.has("worktree") => {
            replaced.collect()
        }
        Some("checkout") => {
            // The first operand is a branch, unless `--` or the disk says otherwise.
            let named = match git.words.iter().position(|word| word == "--") {
                Some(at) => git.words.len() - at - 1,
                None if operands.len() == 1 => usize::from(is_file(folder, &operands[0], machine)),
                None => operands.len().saturating_sub(1),
            };
            replaced.rev().take(named).collect()
        }
        _ => Vec::new(),
    };
    let folder = Rc::from(folder.as_path());
    touches.extend(changed.into_iter().map(|touch| touch.starting_at(&folder)));
    touches
}

fn is_file(folder: &Path, path: &OsStr, machine: &dyn Machine) -> bool {
    machine.kind(&folder.join(path)) == Some(Kind::Other)
}

/// Implies the options by which the rules know how far a discard reaches: `whole-tree` when a path
/// takes all that is in the current folder, and `paths` when any path is named.
fn note_extent(git: &Git, arguments: &mut Arguments, machine: &dyn Machine) {
    let folder = &git.repository.folder;
    let operands = arguments.operands.get(1..).unwrap_or_default();
    let is_too_much = folder.as_os_str().len() * operands.len() > MOST_PATH_BYTES;
    let is_whole = is_too_much
        || operands.iter().any(|path| takes_everything(path, folder))
        || names_every_entry(operands, folder, machine);
    let names_paths = operands.len() > 1
        || git.words.iter().rev().skip(1).any(|word| word == "--")
        || operands.iter().any(|path| is_file(folder, path, machine));
    let needs_no_force = operands.is_empty() && git.setting("clean.requireforce").is_some();
    let is_pathspec = |word: &OsString| {
        wildcard::is_wild(word)
            || word.as_encoded_bytes().starts_with(b":")
            || machine.kind(&folder.join(word)).is_some()
    };
    arguments.has_dashes |= is_whole
        || names_paths
        || arguments.has_any("patch pathspec-from-file")
        || operands.iter().any(is_pathspec);
    arguments.imply("whole-tree", is_whole);
    arguments.imply("paths", names_paths);
    arguments.imply("force", needs_no_force);
}

fn takes_everything(pathspec: &OsStr, folder: &Path) -> bool {
    let text = pathspec.to_string_lossy();
    // With nothing but exclusions, git starts from everything.
    let after = |magics: &[&str]| magics.iter().find_map(|magic| text.strip_prefix(magic));
    if after(&[":!", ":^", ":(exclude"]).is_some() {
        return true;
    }
    let magic = after(&[":/", ":(top)", ":(glob)", ":"]);
    let mut path = without_dots(&folder.join(magic.unwrap_or(&text)));
    while path.ends_with("*") || path.ends_with("**") {
        path.pop();
    }
    !text.is_empty() && !unknown::is_partial(pathspec) && without_dots(folder).starts_with(path)
}

/// What a shell makes of `*`.
fn names_every_entry(operands: &[OsString], folder: &Path, machine: &dyn Machine) -> bool {
    let named: HashSet<&OsString> = operands.iter().collect();
    named.len() > 1 && {
        let visible = machine.visible_entries(folder);
        visible.len() > 1 && visible.iter().all(|name| named.contains(name))
    }
}

fn is_forced(git: &Git, arguments: &Arguments) -> bool {
    let destroys = |word: &OsString| {
        matches!(word.as_encoded_bytes(), [b'+', ..] | [b':', _, ..]) || unknown::is_partial(word)
    };
    arguments.has_any("force force-with-lease force-if-includes mirror delete prune D")
        || arguments.operands.iter().any(destroys)
        || git.sets_any(&[".mirror", ".push"])
}

/// Whether git itself starts this command, as a step of one that has been judged already.
fn is_inner_step(subcommand: &OsStr, arguments: &Arguments, machine: &dyn Machine) -> bool {
    let callers = || machine.callers().into_iter().map(git_words);
    match subcommand.to_str() {
        // How `git push` hands its work on when the remote speaks HTTP.
        Some("send-pack" | "http-push") if arguments.has("helper-status") => {
            callers().any(|words| words.first().is_some_and(|word| word == "push"))
        }
        Some("read-tree" | "checkout-index") => callers()
            .filter_map(|words| words.into_iter().next())
            .find(|caller| caller != subcommand)
            .is_some_and(|caller| is_among(caller, FILL_TREES)),
        Some("reset" | "clean" | "checkout") => {
            // The nearest caller may be this command's own shim.
            let parent =
                callers().find(|words| words.first().is_none_or(|word| word != subcommand));
            match parent.as_deref() {
                Some([first, second, ..]) if first == "submodule--helper" => second == "update",
                Some([first, ..]) => is_among(first, TIDY_UP),
                _ => false,
            }
        }
        _ => false,
    }
}

/// The subcommand and its arguments. Empty for another program.
fn git_words(argv: Vec<OsString>) -> Vec<OsString> {
    Git::read(&Command::of(argv)).map_or(Vec::new(), |git| git.words.into())
}
