//! The variables that a session gets.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use zapbox_base::secrets::{holds_secret, is_proxy_login, is_secret_variable, value_to_scrub};
use zapbox_base::without_url_passwords;

use crate::SessionSpec;
use crate::pattern::any_matches;
use crate::places::Places;
use crate::profile::Profile;

pub struct Environment<'a> {
    variables: Vec<(OsString, OsString)>,
    /// `--env`: neither withheld nor redirected.
    allowed: &'a [String],
    /// The names of those that were withheld as secrets.
    pub withheld: Vec<String>,
}

impl<'a> Environment<'a> {
    /// The user's variables, without their secrets.
    pub fn filter(
        spec: &SessionSpec<'a>,
        profile: &Profile,
        notices: &mut Vec<String>,
    ) -> Environment<'a> {
        let mut variables = Vec::with_capacity(spec.env.len());
        let mut withheld = Vec::new();
        for (name, value) in spec.env {
            let bytes = name.as_encoded_bytes();
            if any_matches(&profile.keys, bytes)
                || spec
                    .allow_env
                    .iter()
                    .any(|allowed| name == allowed.as_str())
            {
                variables.push((name.clone(), value.clone()));
                continue;
            }
            if is_withheld(name, profile) {
                // The others are only ways to what is closed.
                let is_secret =
                    !any_matches(&profile.withhold, bytes) && !Path::new(value).is_absolute();
                withheld.extend(is_secret.then(|| name.to_string_lossy().into_owned()));
                continue;
            }
            let text = value.to_string_lossy();
            let clean = without_url_passwords(&text);
            if holds_secret(&clean) || is_proxy_login(&name.to_string_lossy(), &clean) {
                withheld.push(name.to_string_lossy().into_owned());
                // Git stops if one of its numbered settings is missing.
                if bytes.starts_with(b"GIT_CONFIG_VALUE_") {
                    variables.push((name.clone(), OsString::new()));
                }
            } else if clean == text {
                variables.push((name.clone(), value.clone()));
            } else {
                let shown = name.to_string_lossy().escape_debug().to_string();
                notices.push(format!(
                    "{shown} is passed without its password; `--env {shown}` keeps it"
                ));
                variables.push((name.clone(), clean.into()));
            }
        }
        Environment {
            variables,
            allowed: spec.allow_env,
            withheld,
        }
    }

    /// Leads tools to the private home. A variable that names a hidden folder of the real one
    /// follows it there, unless that `is_open` to the session.
    pub fn move_home(
        &mut self,
        profile: &Profile,
        real: &Path,
        private: &Path,
        is_open: impl Fn(&Path) -> bool,
    ) {
        self.variables.retain_mut(|(name, value)| {
            if self.allowed.iter().any(|allowed| name == allowed.as_str()) {
                return true;
            }
            let is_hidden = |below: &&Path| below.as_os_str().as_encoded_bytes().starts_with(b".");
            let is_list = value.as_encoded_bytes().contains(&b':');
            if let Some(below) = Path::new(value).strip_prefix(real).ok().filter(is_hidden)
                && !is_list
                && !is_open(value.as_ref())
            {
                *value = private.join(below).into();
            }
            !any_matches(&profile.unset, name.as_encoded_bytes())
        });
        self.impose(vec![("HOME".into(), private.into())]);
    }

    /// Sets the variables that the profiles point at a place. Call it once `HOME` has moved.
    pub fn redirect(&mut self, profile: &Profile, places: &Places, cache: &Path) {
        for (name, folder) in &profile.caches {
            self.set(name, cache.join(folder));
        }
        for name in &profile.reused {
            if let Some(folder) = places.current(format!("${name}")).filter(|it| it.is_dir()) {
                self.set(name, folder);
            }
        }
        let (home, variables) = (
            self.get("HOME").unwrap_or_default().to_owned(),
            self.variables.clone(),
        );
        let inside = Places::new(home.as_ref(), &variables, &profile.places);
        for (name, template) in &profile.paths {
            inside
                .current(template)
                .into_iter()
                .for_each(|place| self.set(name, place));
        }
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        Some(&self.variables.iter().find(|(key, _)| key == name)?.1)
    }

    /// Sets these even against `--env`, since the boundary was drawn for them.
    pub fn impose(&mut self, variables: Vec<(OsString, OsString)>) {
        self.variables
            .retain(|(key, _)| variables.iter().all(|(name, _)| name != key));
        self.variables.extend(variables);
    }

    pub fn has(&self, name: &str) -> bool {
        self.variables.iter().any(|(key, _)| key == name)
    }

    /// Replaces the name in any case, since npm reads its variables in any case.
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        if !(self.allowed.iter().any(|allowed| allowed == name) && self.has(name)) {
            self.variables
                .retain(|(key, _)| !key.eq_ignore_ascii_case(name));
            self.variables
                .push((name.into(), value.as_ref().to_owned()));
        }
    }

    pub fn into_variables(self) -> Vec<(OsString, OsString)> {
        self.variables
    }
}

/// The values that must be scrubbed from whatever is kept or sent.
pub fn secret_values(spec: &SessionSpec, profile: &Profile) -> Vec<String> {
    let value = |(name, value): &(OsString, OsString)| {
        value_to_scrub(name, value, is_withheld(name, profile))
    };
    spec.env.iter().filter_map(value).collect()
}

fn is_withheld(name: &OsStr, profile: &Profile) -> bool {
    let bytes = name.as_encoded_bytes();
    (is_secret_variable(name) || any_matches(&profile.withhold, bytes))
        && !any_matches(&profile.harmless, bytes)
}
