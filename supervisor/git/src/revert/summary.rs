//! Tells changes to refs in git's terms.

use std::path::Path;

use super::Reversal;
use super::kind::split_worktree;
use super::outcome::RefOutcome;
use super::plumbing::Plumbing;
use super::ref_values::{Refs, is_head, is_remote};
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
    worktree.file_name().map_or_else(String::new, |it| {
        format!(" of the worktree {}", it.display())
    })
}

fn noun_and_name(name: &Path) -> (&'static str, String) {
    let nouns = [
        ("refs/heads", "branch "),
        ("refs/tags", "tag "),
        ("refs/remotes", "remote-tracking branch "),
    ];
    let known = nouns.iter().find_map(|(folder, noun)| {
        Some((*noun, name.strip_prefix(folder).ok()?.display().to_string()))
    });
    known.unwrap_or_else(|| {
        (
            if is_head(name) { "" } else { "ref " },
            format!("{}{}", split_worktree(name).1.display(), place(name)),
        )
    })
}

pub fn full_name(name: &Path) -> String {
    let (noun, name) = noun_and_name(name);
    format!("{noun}{name}")
}

pub fn describe_refs(git: &Plumbing, refs: &RefOutcome, reversal: &mut Reversal) {
    let original = refs.original();
    for (name, edits) in &refs.edits {
        for (before, after) in edits {
            reversal.changes.extend(describe(
                git,
                refs,
                &original,
                name,
                [before.as_ref(), after.as_ref()],
                FORWARDS,
            ));
        }
        let values = [refs.now.get(name), refs.wanted.get(name)];
        if values[0] != values[1] {
            reversal
                .summary
                .extend(describe(git, refs, &refs.wanted, name, values, BACKWARDS));
        }
    }
}

/// `others` holds the refs whose commits are not worth naming when a branch appears or goes.
fn describe(
    git: &Plumbing,
    refs: &RefOutcome,
    others: &Refs,
    name: &Path,
    values: [Option<&String>; 2],
    words: [&str; 5],
) -> Vec<String> {
    let [appears, goes, gains, loses, moves] = words;
    let short = noun_and_name(name).1;
    let tell = |verb: &str, tip: &str, known: &[&String]| {
        let is_branch = name.starts_with("refs/heads") || is_head(name);
        is_branch
            .then(|| commits(git, &refs.now, tip, known))
            .flatten()
            .map(|it| format!("{short} {verb} {it}"))
    };
    let others = Vec::from_iter(
        others
            .iter()
            .filter(|it| it.0 != name && !is_remote(it.0))
            .map(|it| it.1),
    );
    let lines = match values {
        [None, Some(new)] => [
            Some(format!("{appears} {}", full_name(name))),
            tell(gains, new, &others),
        ],
        [Some(old), None] => [
            Some(format!("{goes} {}", full_name(name))),
            tell(loses, old, &others),
        ],
        [Some(old), Some(new)] => {
            let told = [(loses, old, new), (gains, new, old)].map(|(verb, tip, other)| {
                is_id(other).then(|| tell(verb, tip, &[other])).flatten()
            });
            let to = new.strip_prefix("ref: ").map_or_else(
                || new.chars().take(7).collect(),
                |it| noun_and_name(Path::new(it)).1,
            );
            if told == [None, None] {
                [Some(format!("{short} {moves} {to}")), None]
            } else {
                told
            }
        }
        [None, None] => [None, None],
    };
    lines.into_iter().flatten().collect()
}

/// Lists, oldest first, the commits that `tip` has and `known` lack; `None` if none can be read.
fn commits(git: &Plumbing, now: &Refs, tip: &str, known: &[&String]) -> Option<String> {
    let log = |known: &[&String]| {
        let known: String = known
            .iter()
            .filter(|it| is_id(it))
            .map(|it| format!("^{it}\n"))
            .collect();
        let output = git.run(
            "log --reverse --ignore-missing --format=%h%x20%s --stdin",
            &format!("{tip}\n{known}"),
        );
        Some(String::from_utf8_lossy(&output.ok()?).into_owned()).filter(|it| !it.is_empty())
    };
    let all = is_id(tip).then(|| log(known))??;
    let remote = now.iter().filter(|it| is_remote(it.0)).map(|it| it.1);
    let unpushed = log(&Vec::from_iter(remote.chain(known.iter().copied()))).unwrap_or_default();
    let name = |line: &str| {
        format!(
            "{line}{}",
            if unpushed.lines().any(|it| it == line) {
                ""
            } else {
                " (already pushed)"
            }
        )
    };
    let (total, named) = (
        all.lines().count(),
        Vec::from_iter(all.lines().take(MAX_COMMITS_NAMED).map(name)),
    );
    let more = if total > named.len() {
        format!(" and {} more", total - named.len())
    } else {
        String::new()
    };
    Some(format!(
        "{}: {}{more}",
        count(total, "commit"),
        named.join(", ")
    ))
}
