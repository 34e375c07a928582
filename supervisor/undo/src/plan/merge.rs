//! Taking one change out of a text that someone else has changed since.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// After this a difference is still right, but longer than it need be.
pub const LONGEST_COMPARISON: Duration = Duration::from_secs(1);

/// Lines of the base, and what takes their place.
type Hunk<'a> = (Range<usize>, &'a [&'a [u8]]);

/// `base` with the changes of both sides. `None` if they meet in a line, or it is no text.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if [base, ours, theirs].iter().any(|text| text.contains(&0)) {
        return None;
    }
    let [base, ours, theirs] = [base, ours, theirs]
        .map(|text| Vec::from_iter(text.split_inclusive(|byte| *byte == b'\n')));
    let mut all = [hunks(&base, &ours), hunks(&base, &theirs)].concat();
    all.sort_by_key(|(lines, _)| (lines.start, lines.end));
    all.dedup();
    let (mut merged, mut done, mut last_insertion) = (Vec::<&[u8]>::new(), 0, None);
    for (lines, new) in all {
        // Of two insertions at one place, nobody can say which comes first.
        if lines.start < done
            || (lines.is_empty() && last_insertion.replace(lines.start) == Some(lines.start))
        {
            return None;
        }
        merged.extend(&base[done..lines.start]);
        merged.extend(new);
        done = lines.end;
    }
    merged.extend(&base[done..]);
    // A last line with no end must not run into another.
    let are_whole = merged.iter().rev().skip(1).all(|it| it.ends_with(b"\n"));
    are_whole.then(|| merged.concat())
}

fn hunks<'a>(base: &[&[u8]], new: &'a [&'a [u8]]) -> Vec<Hunk<'a>> {
    let deadline = Some(Instant::now() + LONGEST_COMPARISON);
    let changes = capture_diff_slices_deadline(Algorithm::Patience, base, new, deadline);
    let changes = changes.into_iter().filter(|it| it.tag() != DiffTag::Equal);
    Vec::from_iter(changes.map(|it| (it.old_range(), &new[it.new_range()])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_to_other_lines_merge_and_to_the_same_line_do_not() {
        let merged = |texts: [&str; 3]| {
            let [base, ours, theirs] = texts.map(str::as_bytes);
            merge(base, ours, theirs).map(|it| String::from_utf8(it).unwrap())
        };
        assert_eq!(merged(["a\nb\n", "a\nb\nc\n", "a\n"]).unwrap(), "a\nc\n");
        assert_eq!(
            merged(["a\r\nb\r\n", "A\r\nb\r\n", "a\r\nB\r\n"]).unwrap(),
            "A\r\nB\r\n"
        );
        assert_eq!(merged(["a\n", "b\n", "b\n"]).unwrap(), "b\n");
        assert_eq!(merged(["a\n", "b\n", "c\n"]), None);
        assert_eq!(merged(["a\n", "a\nb\n", "a\nc\n"]), None);
        assert_eq!(merged(["a\nb\nc\n", "a\nb\nmine\nc\n", "a\n"]), None);
        assert_eq!(merged(["a\n", "a\nb\n", "z"]), None);
        assert_eq!(merged(["\0\na\nb\n", "\0\nA\nb\n", "\0\na\nB\n"]), None);
    }

    #[test]
    fn a_merge_holds_exactly_the_lines_that_either_side_wants() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut clean = 0;
        for _ in 0..2000 {
            let base = Vec::from_iter((0..12).map(|line| format!("{line}\n")));
            let [ours, theirs] = ["ours", "theirs"].map(|side| {
                let mut lines = base.clone();
                for change in 0..random.usize(..3) {
                    let at = random.usize(..lines.len());
                    let new = random.bool().then(|| format!("{side} {change}\n"));
                    lines.splice(at..at + random.usize(..2), new);
                }
                lines
            });
            let [one, two, three] =
                [&base, &ours, &theirs].map(|lines| lines.concat().into_bytes());
            let Some(merged) = merge(&one, &two, &three) else {
                continue;
            };
            let merged = String::from_utf8(merged).unwrap();
            let merged = Vec::from_iter(merged.split_inclusive('\n').map(str::to_owned));
            for side in [&ours, &theirs] {
                let is_wanted = |line: &&String| {
                    !base.contains(line) || (ours.contains(line) && theirs.contains(line))
                };
                let kept = merged.iter().filter(|line| side.contains(line));
                assert!(
                    kept.eq(side.iter().filter(is_wanted)),
                    "{ours:?} {theirs:?} {merged:?}"
                );
            }
            clean += 1;
        }
        assert!(clean > 1500);
    }
}
