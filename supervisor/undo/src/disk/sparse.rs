//! Copying a file without filling its holes. One `truncate` makes a file larger than the disk.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use nix::errno::Errno;
use nix::unistd::{Whence, lseek};

/// Copies the bytes of `source` in `rest` into `target`, which is empty.
pub fn copy(mut source: &File, mut rest: Range<u64>, mut target: &File) -> io::Result<()> {
    let start = rest.start;
    while let Some(data) = first_data(source, &rest) {
        source.seek(SeekFrom::Start(data.start))?;
        target.seek(SeekFrom::Start(data.start - start))?;
        let length = data.end - data.start;
        // Between two files this is `copy_file_range`, which shares blocks where it can.
        if io::copy(&mut source.take(length), &mut target)? < length {
            return Err(shrank());
        }
        rest.start = data.end;
    }
    if rest.is_empty() {
        Ok(())
    } else if source.metadata()?.len() < rest.end {
        Err(shrank())
    } else {
        target.set_len(rest.end - start)
    }
}

/// The first stretch of `range` that is no hole. Where a file system cannot tell, that is all of it.
fn first_data(file: &File, range: &Range<u64>) -> Option<Range<u64>> {
    if range.is_empty() {
        return None;
    }
    let next = |kind, from: u64| lseek(file, from.cast_signed(), kind).map(i64::cast_unsigned);
    let start = match next(Whence::SeekData, range.start) {
        Err(Errno::ENXIO) => return None,
        found => found.unwrap_or(range.start),
    };
    let hole = next(Whence::SeekHole, start).ok();
    let end = hole.filter(|hole| *hole > start).unwrap_or(range.end);
    (start < range.end).then_some(start..end.min(range.end))
}

fn shrank() -> io::Error {
    io::Error::other("it shrank while it was copied")
}
