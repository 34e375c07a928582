//! Tells changes to refs in git's terms.

use std::path::Path;

use super::Reversal;
use super::kind::split_worktree;
use super::plumbing::Plumbing;
use super::ref_values::{RefOutcome, Refs, is_head, is_remote};
use crate::refs::is_id;

const MAX_COMMITS_NAMED: usize = 10;
/// The words for a ref that appears, goes, gains commits, loses commits and moves otherwise.
const FORWARDS: [&str; 5] = ["new", "deleted the", "gained", "lost", "moved to"];
const BACKWARDS: [&str; 5] = [
    "brings back the",
    "deletes the",
    "gets back",
    "drops",
    "goes back to",
];

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Names the linked worktree that a path belongs to, if any.
pub fn place(path: &Path) -> String {
    let (worktree, _) = split_worktree(path);
    let place = worktree.file_name().map(|it| it.display());
    place.map_or(String::new(), |it| format!(" of the worktree {it}"))
}

fn noun_and_name(name: &Path) -> (&'static str, String) {
    for (folder, noun) in [
        ("refs/heads", "branch "),
        ("refs/tags", "tag "),
        ("refs/remotes", "remote-tracking branch "),
    ] {
        if let Ok(short) = name.strip_prefix(folder) {
            return (noun, short.display().to_string());
        }
    }
    let short = format!("{}{}", split_worktree(name).1.display(), place(name));
    (if is_head(name) { "" } else { "ref " }, short)
}

pub fn full_name(name: &Path) -> String {
    let (noun, name) = noun_and_name(name);
    format!("{noun}{name}")
}

pub fn describe_refs(git: &Plumbing, refs: &RefOutcome, reversal: &mut Reversal) {
    let original = refs.original();
    for (name, edits) in &refs.edits {
        for (before, after) in edits {
            let values = [before.as_ref(), after.as_ref()];
            (reversal.changes).extend(describe(git, refs, &original, name, values, FORWARDS));
        }
        let values = [refs.now.get(name), refs.wanted.get(name)];
        (reversal.summary).extend(describe(git, refs, &refs.wanted, name, values, BACKWARDS));
    }
}

/// `others` holds the refs whose commits are not worth naming when a branch appears or goes.
fn describe(
    git: &Plumbing,
    refs: &RefOutcome,
    others: &Refs,
    name: &Path,
    values: [Option<&String>; 2],
    [appears, goes, gains, loses, moves]: [&str; 5],
) -> Vec<String> {
    let short = noun_and_name(name).1;
    let is_branch = name.starts_with("refs/heads") || is_head(name);
    let tell = |verb: &str, tip: &str, known: &[&String]| {
        let commits = is_branch.then(|| commits(git, &refs.now, tip, known))??;
        Some(format!("{short} {verb} {commits}"))
    };
    let others = others.iter().filter(|it| it.0 != name && !is_remote(it.0));
    let others = Vec::from_iter(others.map(|it| it.1));
    let whole = |verb| Some(format!("{verb} {}", full_name(name)));
    let lines = match values {
        [None, Some(new)] => [whole(appears), tell(gains, new, &others)],
        [Some(old), None] => [whole(goes), tell(loses, old, &others)],
        [Some(old), Some(new)] if old != new => {
            let are_ids = is_id(old) && is_id(new);
            let told = are_ids.then(|| [tell(loses, old, &[new]), tell(gains, new, &[old])]);
            let to = match new.strip_prefix("ref: ") {
                Some(branch) => noun_and_name(Path::new(branch)).1,
                None => format!("{new:.7}"),
            };
            let told = told.filter(|it| *it != [None, None]);
            told.unwrap_or([Some(format!("{short} {moves} {to}")), None])
        }
        _ => [None, None],
    };
    lines.into_iter().flatten().collect()
}

/// Lists, oldest first, the commits that `tip` has and `known` lack; `None` if none can be read.
fn commits(git: &Plumbing, now: &Refs, tip: &str, known: &[&String]) -> Option<String> {
    let log = |known: &[&String]| {
        let known = known.iter().filter(|it| is_id(it));
        let known = String::from_iter(known.map(|it| format!("^{it}\n")));
        let log = "log --reverse --ignore-missing --format=%h%x20%s --stdin";
        let output = git.run(log, &format!("{tip}\n{known}")).unwrap_or_default();
        Vec::from_iter(String::from_utf8_lossy(&output).lines().map(str::to_owned))
    };
    let all = is_id(tip).then(|| log(known)).filter(|it| !it.is_empty())?;
    let remote = now.iter().filter(|it| is_remote(it.0)).map(|it| it.1);
    let unpushed = log(&Vec::from_iter(remote.chain(known.iter().copied())));
    let name = |line: &String| match unpushed.contains(line) {
        true => line.clone(),
        false => format!("{line} (already pushed)"),
    };
    let named = Vec::from_iter(all.iter().take(MAX_COMMITS_NAMED).map(name));
    let mut text = format!("{}: {}", count(all.len(), "commit"), named.join(", "));
    if all.len() > named.len() {
        text += &format!(" and {} more", all.len() - named.len());
    }
    Some(text)
}
