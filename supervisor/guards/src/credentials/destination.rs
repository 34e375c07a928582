//! A repository on a host, however its URL is spelt.

use std::fmt;

use zapbox_base::{Shown, Url};
use zapbox_policy::Scope;

use crate::network::Target;

pub(super) const SSH_PORT: u16 = 22;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Destination {
    pub server: Target,
    /// Its path, with no slash at either end.
    pub repository: String,
}

impl Destination {
    pub fn new(server: Target, repository: &str) -> Destination {
        let repository = repository.trim_matches('/').to_owned();
        Destination { server, repository }
    }

    /// Reads `scheme://[user@]host[:port]/path` and `[user@]host:path`.
    pub fn of_url(text: &str) -> Option<Destination> {
        let (scheme, url, path) = if text.contains("://") {
            let url = Url::split(text);
            // git does not end the host at a `?` or a `#`, so it would dial another than we read.
            let path = Some(url.path).filter(|path| !path.starts_with(['?', '#']))?;
            (url.full_scheme, url, path)
        } else {
            let (authority, path) = split_after_host(text)?;
            let url = Some(Url::split(authority)).filter(|url| url.path.is_empty())?;
            ("ssh", url, path)
        };
        let usual_port = match scheme {
            "ssh" | "git+ssh" | "ssh+git" => SSH_PORT,
            "https" => 443,
            "http" => 80,
            _ => return None,
        };
        let (host, port) = url.host_and_port(usual_port).ok()?;
        Some(Destination::new(Target { host, port }, path))
    }

    pub fn shown(&self) -> Shown {
        Shown::text(self.to_string().as_ref())
    }

    /// An allowance covers this one repository.
    pub fn scope(&self) -> Scope {
        Scope {
            place: format!("//{self}").into(),
            repository: true,
            ..Scope::default()
        }
    }
}

/// Splits at the first colon that is not within an IPv6 address's brackets.
fn split_after_host(text: &str) -> Option<(&str, &str)> {
    let first = text.find(':')?;
    let host_end = match text[..first].contains('[') {
        true => text.find(']')?,
        false => 0,
    };
    let colon = host_end + text[host_end..].find(':')?;
    Some((&text[..colon], &text[colon + 1..]))
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.server, self.repository)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_url_names_its_destination() {
        for (url, host, port, repository) in [
            ("git@Git.example:a/b.git", "git.example", 22, "a/b.git"),
            ("work:/srv/b", "work", 22, "/srv/b"),
            ("ssh://me@git.example:2222/~/b", "git.example", 2222, "~/b"),
            ("ssh://[2001:db8::1]:23/b", "2001:db8::1", 23, "b"),
            ("me@[2001:db8::1]:b", "2001:db8::1", 22, "b"),
            ("https://me:pw@git.example/a/b/", "git.example", 443, "a/b"),
        ] {
            let host = zapbox_base::Host::parse(host.as_bytes()).unwrap();
            let expected = Destination::new(Target { host, port }, repository);
            assert_eq!(Destination::of_url(url), Some(expected), "{url}");
        }
        for url in ["origin", "../b", "./a:b", "file:///b", "ssh://a:b/c", "[:"] {
            assert_eq!(Destination::of_url(url), None, "{url}");
        }
    }
}
