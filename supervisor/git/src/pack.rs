//! Finds and reads a small object in a pack (gitformat-pack(5)). A session may have written the pack.

use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use zapbox_base::paths;

use crate::byte_reader::Reader;

const LARGEST_OBJECT: usize = 256 << 10;
/// Git's own default is 50.
const LONGEST_CHAIN: usize = 256;
/// Ids that share their first byte, in one pack.
const MOST_IN_BUCKET: usize = 1 << 20;
pub const DELTA_BY_OFFSET: u8 = 6;
pub const DELTA_BY_ID: u8 = 7;

/// An index of version 2 has a header, 256 running counts by first byte, and then for each object
/// in turn the ids, checksums and offsets. Offsets past 2 GiB follow in a table of their own.
pub fn offset_of(index: &Path, id: &str) -> Option<u64> {
    let (file, id) = (paths::open(index, u64::MAX)?, hex::decode(id).ok()?);
    let bytes = |at: usize, length: usize| {
        let mut bytes = vec![0; length];
        file.read_exact_at(&mut bytes, at as u64)
            .ok()
            .map(|()| bytes)
    };
    let head = bytes(0, 8 + 256 * 4)?;
    let (counts, _) = head.strip_prefix(b"\xfftOc\0\0\0\x02")?.as_chunks();
    let count = |first: usize| u32::from_be_bytes(counts[first]) as usize;
    let first = usize::from(*id.first()?);
    let start = first.checked_sub(1).map_or(0, count);
    let length = count(first)
        .checked_sub(start)
        .filter(|it| *it <= MOST_IN_BUCKET)?;
    let bucket = bytes(head.len() + start * id.len(), length * id.len())?;
    let place = start + bucket.chunks(id.len()).position(|listed| listed == id)?;
    let offsets = head.len() + count(255) * (id.len() + 4);
    let offset = Reader(&bytes(offsets + place * 4, 4)?).number()?;
    let Some(large) = offset.checked_sub(1 << 31) else {
        return Some(offset.into());
    };
    let large = bytes(offsets + count(255) * 4 + large as usize * 8, 8)?;
    Some(u64::from_be_bytes(large.try_into().ok()?))
}

pub fn content(index: &Path, id: &str) -> Option<Vec<u8>> {
    let mut offset = offset_of(index, id)?;
    let mut pack = paths::open(&index.with_extension("pack"), u64::MAX)?;
    let mut deltas = Vec::new();
    while deltas.len() < LONGEST_CHAIN {
        let mut entry = Vec::new();
        pack.seek(SeekFrom::Start(offset)).ok()?;
        ((&pack).take(LARGEST_OBJECT as u64).read_to_end(&mut entry)).ok()?;
        let (kind, mut entry) = (entry.first()? >> 4 & 7, Reader(&entry));
        skip_size(&mut entry)?;
        match kind {
            DELTA_BY_OFFSET => offset = offset.checked_sub(entry.offset()? as u64)?,
            DELTA_BY_ID => offset = offset_of(index, &hex::encode(entry.take(id.len() / 2)?))?,
            _ => {}
        }
        let data = decompress_to_vec_zlib_with_limit(entry.0, LARGEST_OBJECT).ok()?;
        if kind < DELTA_BY_OFFSET {
            return deltas
                .iter()
                .rev()
                .try_fold(data, |base, it: &Vec<u8>| patch(&base, it));
        }
        deltas.push(data);
    }
    None
}

fn skip_size(bytes: &mut Reader) -> Option<()> {
    while bytes.take(1)?[0] & 0x80 != 0 {}
    Some(())
}

/// A delta is two sizes, then instructions that each insert bytes or copy a part of the base.
fn patch(base: &[u8], delta: &[u8]) -> Option<Vec<u8>> {
    let (mut delta, mut result) = (Reader(delta), Vec::new());
    skip_size(&mut delta).and_then(|()| skip_size(&mut delta))?;
    while let Some(&[code]) = delta.take(1).filter(|_| result.len() <= LARGEST_OBJECT) {
        if code & 0x80 == 0 {
            result.extend(delta.take(code.into())?);
            continue;
        }
        // Each bit says whether one byte of the start or the length follows.
        let mut both = 0;
        for bit in (0..7).filter(|bit| code >> bit & 1 == 1) {
            both |= usize::from(delta.take(1)?[0]) << (8 * bit);
        }
        let length = Some(both >> 32).filter(|it| *it > 0).unwrap_or(1 << 16);
        result.extend(base.get(both & 0xffff_ffff..)?.get(..length)?);
    }
    Some(result)
}

#[cfg(test)]
mod tests {
    use zapbox_test_support::Fuzzer;

    use super::*;

    #[test]
    fn fuzz_no_delta_makes_more_than_the_limit() {
        let delta = b"\x0b\x08\x91\x06\x05\x03!!!".to_vec();
        assert_eq!(patch(b"hello world", &delta).unwrap(), b"world!!!");
        Fuzzer::new([delta], [[0x80], [0xff]]).bytes(5000, |delta| {
            let result = patch(&[0; 1 << 16], delta);
            result
                .inspect(|it| assert!(it.len() <= 2 * LARGEST_OBJECT))
                .is_some()
        });
    }
}
