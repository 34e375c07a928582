//! Making one path hold a version again. Whatever fails, no file is left cut short.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, openat, renameat};
use nix::sys::stat::{Mode, UtimensatFlags, mkdirat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{UnlinkatFlags, linkat, symlinkat, unlinkat};

use crate::disk::{Place, SECOND, Shape, Stamp, open_unlocking, remove, space, sparse, stamp_of};
use crate::version::{LARGEST_DIGESTED, Source, Version};

/// A larger file is written anew, which keeps its holes.
const LARGEST_IN_PLACE: u64 = 1 << 20;

impl Version {
    /// Replaces what is at `path`, unless that is a folder with entries. `twin` is another name of
    /// the same file, already restored.
    pub fn restore(&self, path: &Path, twin: Option<&Path>) -> io::Result<()> {
        let (place, now) = (Place::to_change(path)?, stamp_of(path)?);
        let (folder, name) = (&place.folder, place.name);
        let draft_name = format!(".zapbox-undo-{}", std::process::id());
        let draft = OsStr::new(&draft_name);
        let drafted = match (self.stamp.shape(), twin) {
            (Shape::Absent, _) => return remove(path),
            (Shape::Folder, _) if now.shape() != Shape::Folder => {
                remove(path)?;
                mkdirat(folder, name, Mode::S_IRWXU)?;
                return self.restore_metadata(path);
            }
            (Shape::File, Some(twin)) if stamp_of(twin)?.identity == now.identity => return Ok(()),
            (Shape::File, Some(twin)) => {
                let twin = Place::existing(twin)?;
                linkat(&twin.folder, twin.name, folder, draft, AtFlags::empty()).map_err(Into::into)
            }
            (Shape::File, None) if self.write_in_place(path, &now)? => {
                return self.restore_metadata(path);
            }
            (Shape::File, None) => self.write_draft(&place, draft),
            (Shape::Link, _) => {
                let mut target = Vec::new();
                self.open()?.read_to_end(&mut target)?;
                Ok(symlinkat(OsStr::from_bytes(&target), folder, draft)?)
            }
            (shape, _) if shape == now.shape() => return self.restore_metadata(path),
            #[cfg(target_os = "linux")]
            (Shape::Fifo, _) => Ok(nix::unistd::mkfifoat(folder, draft, Mode::S_IRUSR)?),
            _ => return Err(io::Error::other("only its program can make a socket")),
        };
        let placed = drafted.and_then(|()| Ok(renameat(folder, draft, folder, name)?));
        placed.inspect_err(|_| _ = unlinkat(folder, draft, UnlinkatFlags::NoRemoveDir))?;
        // The journal must not share a file with the workspace. A link says that it moved back.
        if let Source::Journal { file, offset: 0 } = &self.source
            && let inode = stamp_of(path)?.identity.inode
            && (file.metadata()).is_ok_and(|kept| kept.nlink() > 1 && kept.ino() == inode)
        {
            std::fs::remove_file(file)?;
            let _ = std::os::unix::fs::symlink("moved back", file);
        }
        self.restore_metadata(path)
    }

    /// Sets the mode and, but for a folder, the time.
    pub fn restore_metadata(&self, path: &Path) -> io::Result<()> {
        let place = Place::existing(path)?;
        if self.stamp.shape() != Shape::Link {
            place.set_mode(self.stamp.mode)?;
        }
        if self.stamp.shape() == Shape::Folder {
            return Ok(());
        }
        let time = self.stamp.modified;
        let modified = TimeSpec::new(time.div_euclid(SECOND) as _, time.rem_euclid(SECOND) as _);
        let (omit, here) = (TimeSpec::UTIME_OMIT, UtimensatFlags::NoFollowSymlink);
        utimensat(&place.folder, place.name, &omit, &modified, here).map_err(Into::into)
    }

    /// Whether [`Version::restore`] writes into the file that is there: that keeps its other names,
    /// its attributes and its watchers. Only the very file that was kept qualifies, since any other
    /// might be a second name of something that we must not touch.
    pub fn goes_in_place(&self, now: &Stamp) -> bool {
        now.shape() == Shape::File
            && now.identity == self.stamp.identity
            && match now.links {
                1 => self.stamp.size <= LARGEST_IN_PLACE,
                _ => self.stamp.links > 1,
            }
    }

    fn write_in_place(&self, path: &Path, now: &Stamp) -> io::Result<bool> {
        let file = (self.goes_in_place(now)).then(|| open_unlocking(path, now, OFlag::O_WRONLY));
        // A program that is running cannot be written, but it can be replaced.
        let Some(Ok(mut file)) = file else {
            return Ok(false);
        };
        let (mut content, size) = (self.open()?, self.stamp.size);
        // The room comes first, so that a full disk leaves the file as it is.
        #[cfg(target_os = "linux")]
        {
            use nix::fcntl::{FallocateFlags, fallocate};
            let keep_size = FallocateFlags::FALLOC_FL_KEEP_SIZE;
            let room = fallocate(&file, keep_size, 0, size.cast_signed());
            if let Err(full @ (nix::Error::ENOSPC | nix::Error::EDQUOT)) = room {
                return Err(full.into());
            }
        }
        io::copy(&mut content, &mut file)?;
        file.set_len(size).map(|()| true)
    }

    fn write_draft(&self, place: &Place, draft: &OsStr) -> io::Result<()> {
        // A file that is very large, or would not fit twice, moves back.
        if let Source::Journal { file, offset: 0 } = &self.source
            && self.stamp.size > LARGEST_DIGESTED.min(space(file, 0).0 / 2)
            && linkat(AT_FDCWD, &**file, &place.folder, draft, AtFlags::empty()).is_ok()
        {
            return Ok(());
        }
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let private = Mode::S_IRUSR | Mode::S_IWUSR;
        let mut copy = File::from(openat(&place.folder, draft, flags, private)?);
        match &self.source {
            Source::Journal { file, offset } => {
                sparse::copy(&File::open(file)?, *offset..offset + self.stamp.size, &copy)
            }
            _ => io::copy(&mut self.open()?, &mut copy).map(drop),
        }
    }
}
