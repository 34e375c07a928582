//! Reads the login that the agent keeps in a keyring, and puts it where the agent looks when it has none.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use zapbox_agents::keyring::{COPY_VARIABLE, Form, KeyringLogin};
use zapbox_base::{Environment, WritableFolders};
use zapbox_guards::{Keyring, Loans};
use zapbox_profiles::Resolved;

use crate::{Error, Reporter, step};

const NOT_FOUND: &str = "the keyring is locked, or has no login for this agent. Log in outside zapbox, or \
    use `zapbox auth login --token`";
const ONLY_LENT: &str = "a login in the keyring can only be lent, which takes the proxy and the file broker. \
    With --login inside, --net open or --files direct, use `zapbox auth login --token`, or have the agent keep its login in a file";

/// The first of `logins` that exists is used. Call it before the variables are masked.
pub fn hand_over(
    logins: Vec<KeyringLogin>,
    profile: &mut Resolved,
    loans: &Loans,
    (owners, temp): (&Environment, &Path),
    report: Reporter,
) -> Result<(), Error> {
    let mut notice = None;
    for KeyringLogin { item, form } in logins {
        let writable = WritableFolders::new(profile.write.clone()).with_shared_temp(None);
        let program = item.program();
        let Some(keyring) = Keyring::new(item, owners, &writable) else {
            notice = Some(format!(
                "zapbox reads this agent's login with `{program}`, which is not installed outside the boundary. Install it, or use `zapbox auth login --token`"
            ));
            continue;
        };
        let Ok(secret) = keyring.read() else {
            notice.get_or_insert(NOT_FOUND.into());
            continue;
        };
        match form {
            Form::Variable(name, pointer) => {
                let item = serde_json::from_str(&secret).unwrap_or(Value::String(secret));
                let key = item.pointer(pointer).and_then(Value::as_str);
                key.inspect(|key| set(profile, name, key));
            }
            Form::File {
                name,
                moved_by,
                convert,
            } => {
                let real = profile.state.first().cloned().unwrap_or_default();
                let copy: Option<PathBuf> = match moved_by {
                    Some(_) => Some(temp.join("login").join(name)),
                    None => profile.home.link_to(&real.join(name)),
                };
                // A refresh inside could not be saved, and would log the owner out.
                let Some(copy) = copy.filter(|_| loans.lends_login()) else {
                    report(ONLY_LENT);
                    return Ok(());
                };
                let item = serde_json::from_slice(&loans.lend_keyring(keyring, &real, &copy));
                let content = convert(item.unwrap_or_default()).to_string();
                let written = match moved_by.zip(copy.parent()) {
                    Some((variable, folder)) => {
                        set(profile, variable, folder);
                        fs::create_dir(folder).and_then(|()| fs::write(&copy, content))
                    }
                    None => profile.home.replace_link(&copy, content.as_bytes()),
                };
                written.map_err(step("give the agent its login's placeholders"))?;
                set(profile, COPY_VARIABLE, copy);
            }
        }
        return Ok(());
    }
    notice.inspect(|it| report(it));
    Ok(())
}

fn set(profile: &mut Resolved, name: &str, value: impl Into<std::ffi::OsString>) {
    profile.env.retain(|(given, _)| given != name);
    profile.env.push((name.into(), value.into()));
}
