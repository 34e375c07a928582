//! The one reader of URLs.

use crate::{Host, HostError};

/// A URL, cut where a client would cut it.
pub struct Url<'a> {
    /// Empty if there is none. It is the last part of `full_scheme`.
    pub scheme: &'a str,
    /// Installers write `git+https` and `sparse+https`.
    pub full_scheme: &'a str,
    /// `user` or `user:password`.
    pub login: Option<&'a str>,
    /// With its port.
    pub server: &'a str,
    /// With its query and fragment.
    pub path: &'a str,
}

impl<'a> Url<'a> {
    /// Without a scheme, the text starts with its host, as curl reads it.
    pub fn split(text: &'a str) -> Url<'a> {
        let is_scheme = |(start, _): &(&str, &str)| !start.contains(['/', '?', '#']);
        let (full_scheme, rest) = text
            .split_once("://")
            .filter(is_scheme)
            .unwrap_or(("", text));
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (login, server) = authority.rsplit_once('@').unzip();
        Url {
            scheme: full_scheme.rsplit('+').next().unwrap_or_default(),
            full_scheme,
            login,
            server: server.unwrap_or(authority),
            path,
        }
    }

    pub fn is_web(&self) -> bool {
        let schemes = ["http", "https", "ftp", "ftps"];
        schemes
            .iter()
            .any(|scheme| self.scheme.eq_ignore_ascii_case(scheme))
    }

    /// Whether it starts with exactly `http://` or `https://`.
    pub fn is_http(&self) -> bool {
        matches!(self.full_scheme, "http" | "https")
    }

    /// What a client dials. The port is `usual_port` unless the URL gives one.
    pub fn host_and_port(&self, usual_port: u16) -> Result<(Host, u16), HostError> {
        let (host, port) = Host::with_port(self.server)?;
        Ok((host, port.unwrap_or(usual_port)))
    }

    /// The host as a rule compares it, even if it is not a valid one.
    pub fn host(&self) -> String {
        let is_port = |(_, port): &(&str, &str)| !port.contains(']');
        let parts = self.server.rsplit_once(':').filter(is_port);
        let host = parts.map_or(self.server, |(host, _)| host);
        host.trim_end_matches('.').to_lowercase()
    }

    /// Whether what stands before the `@` starts like a host's name.
    pub fn hides_host(&self) -> bool {
        let is_in_name = |c: char| c.is_alphanumeric() || ".-".contains(c);
        let name = self
            .login
            .unwrap_or_default()
            .split(|c| !is_in_name(c))
            .next()
            .unwrap_or_default();
        name.trim_matches('.').contains('.')
    }

    /// The same for two spellings of one address, and free of any password.
    pub fn plain(&self) -> String {
        let start = format!("{}://{}", self.scheme, self.server).to_lowercase();
        start + self.path.trim_end_matches('/')
    }
}

/// Removes the password from every URL in `text`. Over HTTP the user name goes too, because it is
/// often a token.
pub fn without_url_passwords(text: &str) -> String {
    without_logins(text, |before| {
        let scheme = before.to_ascii_lowercase();
        !scheme.ends_with("http") && !scheme.ends_with("https")
    })
}

/// Removes the user name and the password from every URL in `text`.
pub fn without_url_logins(text: &str) -> String {
    without_logins(text, |_| false)
}

/// `keeps_user` is given the text up to the end of the scheme. Unlike a client, this reads past a
/// `?` or a `#`, since people leave them unescaped in a password.
fn without_logins(text: &str, keeps_user: impl Fn(&str) -> bool) -> String {
    let mut clean = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("://") {
        clean.extend([before, "://"]);
        let ends = |c: char| c == '/' || c == '"' || c.is_whitespace();
        let authority = after.split(ends).next().unwrap_or_default();
        rest = after;
        if let Some((login, _)) = authority.rsplit_once('@') {
            rest = &after[login.len() + 1..];
            if keeps_user(before) {
                clean.extend([login.split(':').next().unwrap_or_default(), "@"]);
            }
        }
    }
    clean + rest
}
