//! Brace expansion: `a{b,c}` and `{1..3}`.

use std::mem;

use super::Result;
use super::limits::{Budget, OVERHEAD, check_depth};
use super::tree::Part;
use super::value::HOLE;

/// A longer range, such as `{1..100000}`, counts as one unknown word.
const LONGEST_RANGE: u64 = 256;

/// Braces work on the text as written, before anything in it is expanded.
#[derive(Clone, Copy)]
pub enum Atom<'a> {
    Bare(char),
    Other(&'a Part),
}

type Words<'a> = Vec<Vec<Atom<'a>>>;

pub fn atoms(parts: &[Part]) -> Vec<Atom<'_>> {
    let mut atoms = Vec::new();
    for part in parts {
        match part {
            Part::Bare(text) => atoms.extend(text.chars().map(Atom::Bare)),
            other => atoms.push(Atom::Other(other)),
        }
    }
    atoms
}

pub fn expand<'a>(word: &[Atom<'a>], budget: &mut Budget) -> Result<Words<'a>> {
    let mut unclosed = unclosed(word).into_iter().peekable();
    // For each open brace: the words before it, and the alternatives that a comma has ended.
    let mut open: Vec<(Words, Words)> = Vec::new();
    let mut words: Words = vec![Vec::new()];
    for (place, atom) in word.iter().enumerate() {
        match (atom, open.last_mut()) {
            (Atom::Bare('{'), _) if unclosed.next_if_eq(&place).is_none() => {
                open.push((mem::replace(&mut words, vec![Vec::new()]), Vec::new()));
                check_depth(open.len())?;
            }
            (Atom::Bare(','), Some((_, ended))) => {
                ended.extend(mem::replace(&mut words, vec![Vec::new()]));
            }
            (Atom::Bare('}'), Some(_)) => {
                let (before, mut ended) = open.pop().unwrap_or_default();
                if ended.is_empty() {
                    words = without_comma(words);
                }
                ended.extend(words);
                words = product(before, &ended, budget)?;
            }
            _ => {
                budget.spend(words.len())?;
                words.iter_mut().for_each(|word| word.push(*atom));
            }
        }
    }
    Ok(words)
}

/// The places of the `{` that are never closed, and so are ordinary characters.
fn unclosed(word: &[Atom]) -> Vec<usize> {
    let mut open = Vec::new();
    for (place, atom) in word.iter().enumerate() {
        match atom {
            Atom::Bare('{') => open.push(place),
            Atom::Bare('}') => drop(open.pop()),
            _ => {}
        }
    }
    open
}

fn product<'a>(mut starts: Words<'a>, ends: &Words<'a>, budget: &mut Budget) -> Result<Words<'a>> {
    if let [end] = &ends[..] {
        budget.spend(starts.len() * end.len())?;
        starts.iter_mut().for_each(|start| start.extend(end));
        return Ok(starts);
    }
    let mut words = Vec::new();
    for start in &starts {
        for end in ends {
            budget.spend(OVERHEAD + 8 * (start.len() + end.len()))?;
            words.push([&start[..], end].concat());
        }
    }
    Ok(words)
}

/// A range, or else braces that stay as they are.
fn without_comma(inside: Words) -> Words {
    if let [only] = &inside[..]
        && let Some(members) = range(only)
    {
        let word = |member: &String| member.chars().map(Atom::Bare).collect();
        return members.iter().map(word).collect();
    }
    let braced = |word: &Vec<_>| [&[Atom::Bare('{')], &word[..], &[Atom::Bare('}')]].concat();
    inside.iter().map(braced).collect()
}

fn range(inside: &[Atom]) -> Option<Vec<String>> {
    let bare = |atom: &Atom| match atom {
        Atom::Bare(c) => Some(*c),
        Atom::Other(_) => None,
    };
    let text: String = inside.iter().map(bare).collect::<Option<_>>()?;
    let (from, to) = text.split_once("..")?;
    let (to, stride) = to.split_once("..").unwrap_or((to, "1"));
    let stride = stride.parse::<i32>().ok()?.unsigned_abs().max(1);
    let members = |from: i64, to: i64, spell: &dyn Fn(i64) -> String| {
        let count = from.abs_diff(to) / u64::from(stride);
        if count >= LONGEST_RANGE {
            return vec![HOLE.into()];
        }
        let stride = i64::from(stride) * if from <= to { 1 } else { -1 };
        (0..=count.cast_signed())
            .map(|n| spell(from + n * stride))
            .collect()
    };
    if let ([from], [to]) = (from.as_bytes(), to.as_bytes())
        && from.is_ascii_alphabetic()
        && to.is_ascii_alphabetic()
    {
        let letter = |code: i64| char::from(code.to_le_bytes()[0]).into();
        return Some(members((*from).into(), (*to).into(), &letter));
    }
    let is_padded = |end: &str| end.len() > 1 && end.starts_with('0');
    let width = match is_padded(from) || is_padded(to) {
        true => from.len().max(to.len()).min(20),
        false => 0,
    };
    let number = |n: i64| format!("{n:0width$}");
    Some(members(from.parse().ok()?, to.parse().ok()?, &number))
}
