//! Which files processes hold open for writing.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

/// What the processes below us hold open or mapped for writing, by its present name. `None` if
/// that may not be all: a process can hide its descriptors.
pub(super) fn open_for_writing() -> Option<Vec<PathBuf>> {
    let (mut paths, mut children) = (Vec::new(), children().ok()?);
    let mut below = children.remove(&std::process::id()).unwrap_or_default();
    while let Some(process) = below.pop() {
        below.extend(children.remove(&process).unwrap_or_default());
        if list(process, &mut paths).is_err_and(|it| it.kind() == ErrorKind::PermissionDenied) {
            return None;
        }
    }
    Some(paths)
}

/// The same for every process that we may look at.
pub fn open_for_writing_by_anyone() -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for process in children().unwrap_or_default().into_values().flatten() {
        let _ = list(process, &mut paths);
    }
    paths
}

fn children() -> io::Result<HashMap<u32, Vec<u32>>> {
    let family = |entry: fs::DirEntry| {
        let process: u32 = entry.file_name().to_str()?.parse().ok()?;
        let status = fs::read(entry.path().join("stat")).ok()?;
        let after_name = status.rsplit(|byte| *byte == b')').next()?;
        let parent = str::from_utf8(after_name).ok()?.split(' ').nth(2)?;
        Some((parent.parse::<u32>().ok()?, process))
    };
    let mut children = HashMap::<_, Vec<_>>::new();
    for (parent, process) in fs::read_dir("/proc")?.flatten().filter_map(family) {
        children.entry(parent).or_default().push(process);
    }
    Ok(children)
}

fn list(process: u32, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    let process = PathBuf::from(format!("/proc/{process}"));
    for descriptor in fs::read_dir(process.join("fd"))?.flatten() {
        // The mode of the link says how the file was opened.
        if (descriptor.metadata()).is_ok_and(|link| link.permissions().mode() & 0o200 != 0) {
            paths.extend(fs::read_link(descriptor.path()));
        }
    }
    for line in fs::read(process.join("maps"))?.split(|byte| *byte == b'\n') {
        let access = line.split(|byte| *byte == b' ').nth(1);
        if access.is_some_and(|access| access.ends_with(b"s"))
            && let Some(start) = line.iter().position(|byte| *byte == b'/')
        {
            paths.push(OsStr::from_bytes(&line[start..]).into());
        }
    }
    Ok(())
}
