//! Making one path hold again what was kept of it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::fcntl::{AtFlags, OFlag, renameat};
use nix::sys::stat::{Mode, UtimensatFlags, fchmod, mkdirat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{UnlinkatFlags, linkat, symlinkat, unlinkat};

use super::place::mode;
use super::stamp::SECOND;
use super::{Kept, Place, Shape, Stamp, sparse};

impl Kept {
    /// Replaces what is at `path`, unless that is a folder with entries. `journal` is the folder
    /// that has the content, and `twin` another name of the same file, already restored.
    pub fn restore(&self, journal: &Path, path: &Path, twin: Option<&Path>) -> io::Result<()> {
        // Before anything goes: a damaged journal must not cost what is there now.
        let mut content = self.content(journal)?;
        let twin = twin.map(Place::find).transpose()?.flatten();
        let place = Place::to_change(path)?;
        let (folder, name) = (&place.folder, place.name.as_os_str());
        let now = place.stamp()?;
        match (self.stamp.shape(), twin) {
            (Shape::Absent, _) => return remove(&place, &now),
            (Shape::Folder, _) => {
                if now.shape() != Shape::Folder {
                    remove(&place, &now)?;
                    mkdirat(folder, name, Mode::S_IRWXU)?;
                }
                return Ok(place.set_mode(self.stamp.mode)?);
            }
            (Shape::File, Some(twin)) => {
                if twin.stamp()?.identity != now.identity {
                    remove(&place, &now)?;
                    let twin_name = twin.name.as_os_str();
                    linkat(&twin.folder, twin_name, folder, name, AtFlags::empty())?;
                }
            }
            (Shape::File, None) => {
                let file = self.emptied_file(&place, &now)?;
                sparse::copy(content, &file)?;
                fchmod(&file, mode(self.stamp.mode))?;
            }
            (Shape::Link, _) => {
                let mut target = Vec::new();
                content.read_to_end(&mut target)?;
                remove(&place, &now)?;
                symlinkat(OsStr::from_bytes(&target), folder, name)?;
            }
            (shape, _) if shape == now.shape() => place.set_mode(self.stamp.mode)?,
            #[cfg(target_os = "linux")]
            (Shape::Fifo, _) => {
                remove(&place, &now)?;
                nix::unistd::mkfifoat(folder, name, Mode::S_IRUSR)?;
                place.set_mode(self.stamp.mode)?;
            }
            _ => return Err(io::Error::other("only its program can make a socket")),
        }
        let time = self.stamp.modified;
        let modified = TimeSpec::new(time.div_euclid(SECOND) as _, time.rem_euclid(SECOND) as _);
        let here = UtimensatFlags::NoFollowSymlink;
        Ok(utimensat(
            folder,
            name,
            &TimeSpec::UTIME_OMIT,
            &modified,
            here,
        )?)
    }

    /// The very file that was kept is written in place, which restores its other names too. Any
    /// other might be a second name of something that we must not touch.
    fn emptied_file(&self, place: &Place, now: &Stamp) -> io::Result<File> {
        if now.shape() == Shape::File
            && now.identity == self.stamp.identity
            && (now.links == 1 || self.stamp.links > 1)
            && let Ok(file) = place.open_unlocking(now, OFlag::O_WRONLY)
        {
            file.set_len(0)?;
            return Ok(file);
        }
        remove(place, now)?;
        Ok(place.open(OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL)?)
    }
}

fn remove(place: &Place, now: &Stamp) -> io::Result<()> {
    let how = match now.shape() {
        Shape::Absent => return Ok(()),
        Shape::Folder => UnlinkatFlags::RemoveDir,
        _ => UnlinkatFlags::NoRemoveDir,
    };
    Ok(unlinkat(&place.folder, place.name.as_os_str(), how)?)
}

/// Renames a folder, through no link. It replaces nothing but an empty folder.
pub fn move_folder(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to) = (Place::to_change(from)?, Place::to_change(to)?);
    Ok(renameat(&from.folder, &*from.name, &to.folder, &*to.name)?)
}

/// Makes the folders above `path` that are missing, as `mkdir -p` would but through no link.
pub fn make_parents(path: &Path) -> io::Result<()> {
    let mut missing = Vec::new();
    for below in path.ancestors() {
        if Place::find(below)?.is_some() {
            break;
        }
        missing.extend(below.parent());
    }
    missing.into_iter().rev().try_for_each(|folder| {
        let place = Place::to_change(folder)?;
        if place.stamp()?.shape() != Shape::Absent {
            return Err(io::Error::other("a file or link is where its folder was"));
        }
        Ok(mkdirat(&place.folder, place.name.as_os_str(), mode(0o777))?)
    })
}
