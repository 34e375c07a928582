//! A process's arguments, from the block that macOS gives for `KERN_PROCARGS2`. It does no I/O.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// The block holds their count, the program's path padded to a pointer's size, the arguments, and
/// then the environment, which must not be taken for more of them.
pub fn parse(block: &[u8]) -> Option<Vec<OsString>> {
    let (count, strings) = block.split_first_chunk()?;
    let path_end = strings.iter().position(|byte| *byte == 0)?;
    let padded = (path_end + 1).next_multiple_of(size_of::<u64>());
    let padding = strings
        .get(path_end..padded)?
        .iter()
        .take_while(|byte| **byte == 0);
    let words = strings[path_end + padding.count()..].split(|byte| *byte == 0);
    let arguments = words.take(u32::from_ne_bytes(*count) as usize);
    Some(
        arguments
            .map(|word| OsStr::from_bytes(word).to_owned())
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(count: u32, strings: &str) -> Vec<u8> {
        [&count.to_ne_bytes(), strings.as_bytes()].concat()
    }

    #[test]
    fn the_environment_is_left_out_even_after_empty_arguments() {
        let plain = block(3, "/bin/sh\0sh\0\0x y\0KEY=secret\0");
        assert_eq!(parse(&plain).unwrap(), ["sh", "", "x y"]);
        let unnamed = block(2, "/bin/cat\0\0\0\0\0\0\0\0\0file\0KEY=secret\0");
        assert_eq!(parse(&unnamed).unwrap(), ["", "file"]);
    }

    #[test]
    fn a_block_that_ends_before_its_arguments_has_none() {
        let whole = block(1, "/bin/cat\0\0\0\0\0\0\0\0cat\0");
        assert!((0..20).all(|length| parse(&whole[..length]).is_none()));
        assert_eq!(parse(&whole).unwrap(), ["cat"]);
    }
}
