//! Reading the text files of `/proc` and `/sys`.

use std::io::Read;
use std::path::Path;
use std::{fs, io};

/// Empty if it cannot be read.
pub fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

pub fn number(path: impl AsRef<Path>) -> Option<u64> {
    read(path).trim().parse().ok()
}

/// The number on the line whose first word is `name`.
pub fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == name).then(|| words.next()?.parse().ok())?
    })
}

/// `fs::read` for a file that the kernel writes as one record, in one call where that takes seven.
pub fn read_proc(path: &str) -> io::Result<Vec<u8>> {
    let (mut file, mut page) = (fs::File::open(path)?, [0; 4096]);
    let length = file.read(&mut page)?;
    let mut text = page[..length].to_vec();
    if length == page.len() {
        file.read_to_end(&mut text)?;
    }
    Ok(text)
}
