//! Whether a path is open to reading, closed, or a secret.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use zapbox_profiles::Reading;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Open,
    /// The owner can open it.
    Closed,
    /// Nothing opens it.
    Hidden,
}

/// The deepest entry above a path decides. It never changes, so no reader waits for another.
pub struct Places {
    /// By the path's bytes, which hash far faster than its parts.
    entries: HashMap<Vec<u8>, Place>,
    own_runtime: PathBuf,
}

impl Places {
    pub fn new(places: &zapbox_policy::Places, reading: &Reading) -> Places {
        let mut entries = HashMap::new();
        for (paths, place) in [
            (&reading.closed, Place::Closed),
            (&reading.readable, Place::Open),
            (&places.writable.to_vec(), Place::Open),
            (&places.secrets, Place::Hidden),
            (&places.own, Place::Hidden),
            (&places.opened, Place::Open),
        ] {
            entries.extend(paths.iter().map(|path| (bytes(path).to_vec(), place)));
        }
        let own_runtime = places.temp.parent().unwrap_or(&places.temp).to_owned();
        Places {
            entries,
            own_runtime,
        }
    }

    pub fn of(&self, path: &Path) -> Place {
        let mut above = bytes(path);
        while let Some(slash) = above.iter().rposition(|byte| *byte == b'/') {
            if let Some(place) = self.entries.get(above) {
                return *place;
            }
            if above[slash..].starts_with(b"/zapbox-") && self.is_other_sessions(path, above.len())
            {
                return Place::Hidden;
            }
            above = &above[..slash];
        }
        *self.entries.get(&b"/"[..]).unwrap_or(&Place::Closed)
    }

    /// A session's temp folder lies in `/tmp`, beside the socket of its gate.
    fn is_other_sessions(&self, path: &Path, length: usize) -> bool {
        let folder = path.ancestors().find(|above| bytes(above).len() == length);
        let is_socket =
            |it: std::fs::Metadata| std::os::unix::fs::FileTypeExt::is_socket(&it.file_type());
        folder.is_some_and(|it| {
            it != self.own_runtime && it.join("gate").symlink_metadata().is_ok_and(is_socket)
        })
    }
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}
