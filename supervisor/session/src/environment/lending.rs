//! Leads the session's git to the shim wherever it would need one of the owner's keys.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use zapbox_base::Environment;
use zapbox_shim::lend::{GPG_HOME_VARIABLE, SSH, gpg_home};

pub fn prepare(shims: &Path, environment: &mut Environment) {
    environment.set("GIT_SSH_COMMAND", quoted(&shims.join(SSH)));
    if let Some(home) = gpg_home(|name| environment.get(name).map(OsStr::to_owned)) {
        environment.set(GPG_HOME_VARIABLE, home);
    }
}

/// Git hands the variable to a shell.
fn quoted(path: &Path) -> OsString {
    let bytes = path.as_os_str().as_encoded_bytes();
    let parts: Vec<&[u8]> = bytes.split(|byte| *byte == b'\'').collect();
    OsString::from_vec([b"'", &parts.join(&br"'\''"[..])[..], b"'"].concat())
}
