//! Seeded property tests of the parts that do no I/O.

mod keys;
mod prompt;
mod screen;

use std::num::NonZeroU16;

use fastrand::Rng;

fn seeds() -> impl Iterator<Item = Rng> {
    (0..300).map(Rng::with_seed)
}

/// Some of `pieces`, in any order.
fn mix(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(1..=most))
        .map(|_| pieces[rng.usize(..pieces.len())])
        .collect()
}

/// `bytes` as reads might deliver it.
fn reads<'a>(rng: &mut Rng, mut bytes: &'a [u8]) -> Vec<&'a [u8]> {
    std::iter::from_fn(|| {
        let length = rng.usize(1..9).min(bytes.len());
        bytes.split_off(..length).filter(|read| !read.is_empty())
    })
    .collect()
}

fn emulator((rows, columns): (u16, u16)) -> vt100::Parser {
    let cells = |count| NonZeroU16::new(count).unwrap();
    vt100::Parser::new(cells(rows), cells(columns), 0)
}
