//! The copy of zapbox that a session's shims and hooks run.
//!
//! The installed file may be upgraded or removed at any time, and the gate speaks only its own
//! version's wire format. So the first session of each version copies it to the cache:
//!
//! ```text
//! versions/ID/zapbox      the copy; once retired, a link to a later one
//! versions/ID/installed   a link to the file that it was made from
//! ```
//!
//! Every session holds a shared lock on its version's folder.

use std::fs::{self, File, Metadata, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, io};

use nix::unistd::{AccessFlags, access};
use zapbox_base::Folders;

/// Beside the shims, which no session may write.
const VERSIONS: &str = "shims/versions";
const COPY: &str = "zapbox";
const INSTALLED: &str = "installed";
const DRAFT: &str = "draft";

/// A file that is this version of zapbox for as long as the value lives.
pub struct VersionedBinary {
    pub file: PathBuf,
    _in_use: Option<File>,
}

impl VersionedBinary {
    /// Where the cache is full or mounted `noexec`, the installed file has to do.
    /// A link to it is left beside the gate's `socket`.
    pub fn find(cache: &Path, socket: &Path) -> io::Result<VersionedBinary> {
        let binary = match VersionedBinary::in_folder(&cache.join(VERSIONS)) {
            Ok(binary) => binary,
            Err(_) => VersionedBinary {
                file: env::current_exe()?,
                _in_use: None,
            },
        };
        symlink(&binary.file, binary_of_session(socket))?;
        Ok(binary)
    }

    fn in_folder(versions: &Path) -> io::Result<VersionedBinary> {
        let mut running = zapbox_sandbox::open_own_file()?;
        let status = running.metadata()?;
        let folder = versions.join(version_id(&status));
        fs::create_dir_all(&folder)?;
        let in_use = File::open(&folder)?;
        in_use.lock_shared()?;

        let file = folder.join(COPY);
        // A power cut can leave a copy short.
        let is_whole = || {
            (file.symlink_metadata()).is_ok_and(|copy| copy.is_file() && copy.len() == status.len())
        };
        if !is_whole() {
            // In turn, because the exec gate knows a copy by its inode: one in use must stay.
            let turn = File::open(versions)?;
            turn.lock()?;
            if !is_whole() {
                make_copy(&mut running, &folder)?;
                for other in fs::read_dir(versions)?.flatten() {
                    let _ = retire(&other.path(), &file);
                }
            }
        }
        access(&file, AccessFlags::X_OK)?;
        Ok(VersionedBinary {
            file,
            _in_use: Some(in_use),
        })
    }
}

/// The link, beside a session's gate, to the version of zapbox that the session runs.
pub fn binary_of_session(socket: &Path) -> PathBuf {
    socket.with_file_name(COPY)
}

/// Another zapbox of this very version, to run outside every session.
pub fn own_command(folders: &Folders) -> io::Result<Command> {
    let mut command = Command::new(own_file(&folders.cache)?);
    command.arg0("zapbox");
    Ok(command)
}

/// Never the installed path: that may lie inside a session's boundary. Only Linux has a name for
/// the running file, so elsewhere it is the copy, which is kept until this process ends.
pub fn own_file(cache: &Path) -> io::Result<&'static Path> {
    static OWN: OnceLock<VersionedBinary> = OnceLock::new();
    if cfg!(target_os = "linux") {
        return Ok(Path::new("/proc/self/exe"));
    }
    if let Some(binary) = OWN.get() {
        return Ok(&binary.file);
    }
    let binary = VersionedBinary::in_folder(&cache.join(VERSIONS))?;
    Ok(&OWN.get_or_init(|| binary).file)
}

/// Hashing the content would take longer than the rest of a session's start. The device is left
/// out, since each container has a new one.
fn version_id(file: &Metadata) -> String {
    let mut id = DefaultHasher::new();
    (file.ino(), file.len(), file.mtime(), file.mtime_nsec()).hash(&mut id);
    format!("{:016x}", id.finish())
}

fn make_copy(running: &mut File, folder: &Path) -> io::Result<()> {
    replace_with_link(&folder.join(INSTALLED), &env::current_exe()?)?;
    let draft = folder.join(DRAFT);
    let mut write = || {
        let mut copy = File::create_new(&draft)?;
        io::copy(running, &mut copy)?;
        copy.set_permissions(Permissions::from_mode(0o755))
    };
    write()
        .and_then(|()| fs::rename(&draft, folder.join(COPY)))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// Frees the room of a version that is neither installed nor in use. Its path stays, and leads to
/// `successor`, because build systems have recorded the shims that link to it.
fn retire(folder: &Path, successor: &Path) -> io::Result<()> {
    let installed = fs::metadata(folder.join(INSTALLED));
    if installed.is_ok_and(|file| folder.ends_with(version_id(&file))) {
        return Ok(());
    }
    let unused = File::open(folder)?;
    unused.try_lock()?;
    replace_with_link(&folder.join(COPY), successor)
}

fn replace_with_link(path: &Path, target: &Path) -> io::Result<()> {
    let draft = path.with_file_name(DRAFT);
    let _ = fs::remove_file(&draft);
    symlink(target, &draft)?;
    fs::rename(draft, path)
}
