//! A copy of `gh`'s configuration that has a placeholder for each token, and names the relay's socket.

use std::path::{Path, PathBuf};
use std::{fs, io};

use zapbox_base::{Environment, Host};
use zapbox_guards::GH_PLACEHOLDER;

/// Of `config.yml`. The rest is about terminals and browsers, or holds the tokens of an old `gh`.
const COPIED: &[&str] = &["aliases", "git_protocol"];
const COPIED_FOR_HOST: &[&str] = &["git_protocol", "user"];

/// The owner's `gh`, as far as the session may know it.
pub struct Gh {
    folder: PathBuf,
    /// Each host that it is logged in to, with the lines of its settings.
    logins: Vec<(Host, String)>,
}

impl Gh {
    /// `None` if it is logged in nowhere.
    pub fn find(home: &Path, env: &Environment) -> Option<Gh> {
        let variable = |name: &str| env.non_empty(name);
        let folder = variable("GH_CONFIG_DIR")
            .map(PathBuf::from)
            .unwrap_or_else(|| {
                variable("XDG_CONFIG_HOME")
                    .map_or(home.join(".config"), PathBuf::from)
                    .join("gh")
            });
        let mut logins =
            logins_in(&fs::read_to_string(folder.join("hosts.yml")).unwrap_or_default());
        let with_token =
            |kind: &str| variable(&format!("GH_{kind}")).or(variable(&format!("GITHUB_{kind}")));
        let from_variables = [
            with_token("TOKEN").map(|_| "github.com".as_ref()),
            with_token("ENTERPRISE_TOKEN").and(variable("GH_HOST")),
        ];
        for name in from_variables.into_iter().flatten() {
            let host = Host::parse(name.as_encoded_bytes()).ok();
            let new = host.filter(|host| logins.iter().all(|(present, _)| present != host));
            logins.extend(new.map(|host| (host, String::new())));
        }
        (!logins.is_empty()).then_some(Gh { folder, logins })
    }

    pub fn hosts(self) -> Vec<Host> {
        self.logins.into_iter().map(|(host, _)| host).collect()
    }

    /// Writes the copy into `folder`, which must not exist yet.
    pub fn install(
        &self,
        folder: &Path,
        socket: &Path,
        environment: &mut Environment,
    ) -> io::Result<()> {
        let hosts: String = (self.logins.iter())
            .map(|(host, settings)| {
                format!("{host}:\n    oauth_token: {GH_PLACEHOLDER}\n{settings}")
            })
            .collect();
        // With a version, gh does not try to migrate the copy, which it cannot write.
        let socket = socket.to_string_lossy().replace('\'', "''");
        let mut config = format!("version: \"1\"\nhttp_unix_socket: '{socket}'\n");
        let original = fs::read_to_string(self.folder.join("config.yml")).unwrap_or_default();
        for (key, lines) in sections(&original) {
            let text = lines.join("\n") + "\n";
            if COPIED.contains(&key) && !zapbox_base::secrets::mentions_credentials(&text) {
                config += &text;
            }
        }
        fs::create_dir(folder)?;
        fs::write(folder.join("hosts.yml"), hosts)?;
        fs::write(folder.join("config.yml"), config)?;
        environment.set("GH_CONFIG_DIR", folder);
        environment.set("GH_NO_UPDATE_NOTIFIER", "1");
        environment.set("GH_TELEMETRY", "false");
        Ok(())
    }
}

/// The top-level keys of YAML as `gh` writes it, each with its lines.
fn sections(text: &str) -> Vec<(&str, Vec<&str>)> {
    let mut sections: Vec<(&str, Vec<&str>)> = Vec::new();
    let lines = text.trim_start_matches('\u{feff}').lines();
    for line in lines.filter(|line| !line.trim().is_empty() && !line.trim().starts_with('#')) {
        match sections.last_mut() {
            Some((_, lines)) if line.starts_with([' ', '\t']) => lines.push(line),
            _ => sections.extend(
                line.split_once(':')
                    .map(|(key, _)| (key.trim_matches(['"', '\'', ' ']), vec![line])),
            ),
        }
    }
    sections
}

fn logins_in(hosts: &str) -> Vec<(Host, String)> {
    let setting = |line: &&str| {
        let (key, value) = line.trim().split_once(':')?;
        let value = value.split_whitespace().next()?.trim_matches(['"', '\'']);
        let is_word = value
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        (COPIED_FOR_HOST.contains(&key) && is_word).then(|| format!("    {key}: {value}\n"))
    };
    let login = |(name, lines): (&str, Vec<&str>)| {
        Some((
            Host::parse(name.as_bytes()).ok()?,
            lines.iter().filter_map(setting).collect(),
        ))
    };
    sections(hosts).into_iter().filter_map(login).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_keeps_its_user_and_loses_its_tokens() {
        let hosts = "\u{feff}# mine\r\n\"Hub.example\":\r\n  users:\r\n    me:\r\n      oauth_token: a\r\n\r\n  \
                     oauth_token: b\r\n  user: me # c\r\nother.example: {oauth_token: d}\r\n";
        let host = |name: &str| Host::Name(name.to_owned());
        assert_eq!(
            logins_in(hosts),
            [
                (host("hub.example"), "    user: me\n".to_owned()),
                (host("other.example"), String::new())
            ]
        );
    }
}
