//! A login in the system's keyring, which the owner's own program reads and replaces outside the session.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::SystemTime;

use zapbox_agents::keyring::{Call, Item};
use zapbox_base::{Environment, WritableFolders};
use zapbox_gate::lock;

use super::{Loans, Store};
use crate::credentials::output_of;
use crate::reads::secret_fields;

/// All that the program gets of the owner's variables. Others could name code in the project.
const VARIABLES: [&str; 4] = [
    "HOME",
    "USER",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
];

pub struct Keyring {
    item: Item,
    program: PathBuf,
    env: Vec<(&'static str, OsString)>,
    /// The item as it was last read or written. Asking for it at each request would be slow.
    secret: Mutex<String>,
}

/// A keyring's login, and the file in which the session has its placeholders.
pub(super) struct Copied {
    pub keyring: Keyring,
    /// The agent's real folder.
    pub folder: PathBuf,
    copy: PathBuf,
    changed: Mutex<Option<SystemTime>>,
}

impl Keyring {
    /// `None` if the item's program is not installed, or only where a session could have written it.
    pub fn new(item: Item, owners: &Environment, writable: &WritableFolders) -> Option<Keyring> {
        let path = writable.safe_path(owners.get("PATH"));
        let program = writable.safe_program(item.program().as_ref(), Some(&path))?;
        let given = |name| Some((name, owners.get(name)?.to_owned()));
        let env = VARIABLES.into_iter().filter_map(given);
        Some(Keyring {
            env: env.chain([("PATH", path)]).collect(),
            secret: Mutex::default(),
            item,
            program,
        })
    }

    pub fn read(&self) -> io::Result<String> {
        let secret = self
            .run(self.item.read())
            .filter(|it| !it.trim().is_empty());
        let secret = secret.ok_or(io::Error::other("the keyring is locked, or has no login"))?;
        *lock(&self.secret) = secret.trim().to_owned();
        Ok(self.last_read())
    }

    pub(super) fn last_read(&self) -> String {
        lock(&self.secret).clone()
    }

    pub(super) fn write(&self, secret: String) -> io::Result<()> {
        // This session goes on with it, whatever the keyring says.
        lock(&self.secret).clone_from(&secret);
        let done = self.item.write(&secret).and_then(|call| self.run(call));
        done.map(drop)
            .ok_or(io::Error::other("the keyring does not take it"))
    }

    fn run(&self, (args, input): Call) -> Option<String> {
        let mut command = Command::new(&self.program);
        (command.args(args).current_dir("/").env_clear()).envs(self.env.iter().cloned());
        zapbox_sandbox::detach(&mut command);
        output_of(command, &input)
    }
}

impl Loans {
    /// Lends the login that `keyring` has just read. Returns the item with a placeholder for each secret.
    pub fn lend_keyring(&self, keyring: Keyring, folder: &Path, copy: &Path) -> Vec<u8> {
        let secret = keyring.last_read().into_bytes();
        self.keyring.get_or_init(|| Copied {
            keyring,
            folder: folder.to_owned(),
            copy: copy.to_owned(),
            changed: Mutex::default(),
        });
        self.note_stored(&Store::Keyring, &secret);
        let values = secret_fields(&secret, |name| self.is_login(name));
        self.placeholders.mask(&secret, &values)
    }

    /// Sessions in one project share the copy, so another may have put newer tokens' placeholders there.
    pub(crate) fn follow_keyring(&self) {
        let Some(copied) = self.keyring.get() else {
            return;
        };
        let mut changed = lock(&copied.changed);
        let now = copied
            .copy
            .symlink_metadata()
            .and_then(|it| it.modified())
            .ok();
        if std::mem::replace(&mut *changed, now) != now {
            let _refreshing = lock(&self.refreshing);
            if let Ok(secret) = copied.keyring.read() {
                self.note_stored(&Store::Keyring, secret.as_bytes());
            }
        }
    }
}
