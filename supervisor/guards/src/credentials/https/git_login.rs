//! The owner's credential for a repository, from where their own git would take it.

use std::fs;
use std::path::PathBuf;

use reqwest::header::AUTHORIZATION;
use zapbox_base::netrc_login;

use super::credential::Credential;
use super::remote::Remote;
use super::server::HTTPS;
use crate::CredentialGuard;

/// What the owner's global and system configuration say about one URL.
pub(super) struct Settings {
    /// A file of certificates to trust.
    pub authorities: Option<PathBuf>,
    extra_header: Option<String>,
}

impl CredentialGuard {
    pub(super) fn git_settings(&self, remote: &Remote) -> Settings {
        let server = remote.to.server.authority(HTTPS);
        let url = format!("https://{server}/{}", remote.to.repository);
        let listed = self.ask_tool("git", &["config", "-z", "--get-urlmatch", "http", &url], "");
        let value = |key: &str| {
            let mut entries = listed.as_ref()?.split('\0');
            entries.find_map(|entry| entry.strip_prefix(key)?.strip_prefix('\n'))
        };
        let configured = value("http.sslcainfo").map(|file| self.at_home(file));
        let variable = self.scratch.env.get("GIT_SSL_CAINFO").map(PathBuf::from);
        Settings {
            authorities: variable.or(configured).filter(|file| self.is_owners(file)),
            extra_header: value("http.extraheader").map(str::to_owned),
        }
    }

    /// In git's own order: a configured header, then `~/.netrc`, then the helpers.
    pub(super) fn git_credential(&self, remote: &Remote, settings: &Settings) -> Credential {
        let mut credential = Credential::default();
        if let Some(header) = &settings.extra_header
            && let Some((name, value)) = header.split_once(':')
            && let Ok(name) = name.trim().parse()
        {
            credential.add(name, value.trim());
        }
        if !credential.headers.contains_key(AUTHORIZATION) {
            let netrc = fs::read_to_string(self.at_home("~/.netrc")).unwrap_or_default();
            let host = remote.to.server.host.to_string();
            let login = netrc_login(&netrc, &host, remote.user.as_deref());
            if let Some(login) = login.or_else(|| self.helpers_login(remote)) {
                credential.add_login(login);
            }
        }
        credential
    }

    fn helpers_login(&self, remote: &Remote) -> Option<(String, String)> {
        let (host, path) = (remote.to.server.authority(HTTPS), &remote.to.repository);
        let mut wanted = format!("protocol=https\nhost={host}\npath={path}\n");
        wanted.extend(remote.user.iter().map(|user| format!("username={user}\n")));
        let filled = self.ask_tool("git", &["credential", "fill"], &wanted)?;
        let field = |key| filled.lines().find_map(|line| line.strip_prefix(key));
        Some((field("username=")?.into(), field("password=")?.into()))
    }
}
