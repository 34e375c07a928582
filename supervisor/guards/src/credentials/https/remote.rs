//! What a request to the git relay is for. Only the requests of git's smart protocol are anything.

use percent_encoding::percent_decode_str;
use reqwest::{Method, Url};

use super::server::{self, HTTPS};
use crate::credentials::Use;
use crate::credentials::destination::Destination;
use crate::network::Target;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Remote {
    /// Picks one of the owner's logins.
    pub user: Option<String>,
    pub to: Destination,
    pub usage: Use,
}

impl Remote {
    /// Reads `/[USER@]HOST[:PORT]/REPOSITORY/ENDPOINT`, and gives the URL to request too.
    pub fn parse(method: &Method, target: &str) -> Option<(Remote, Url)> {
        let (authority, path) = target.strip_prefix('/')?.split_once('/')?;
        let endpoints = [
            (Method::GET, "info/refs?service=git-upload-pack", Use::Fetch),
            (Method::POST, "git-upload-pack", Use::Fetch),
            (Method::GET, "info/refs?service=git-receive-pack", Use::Push),
            (Method::POST, "git-receive-pack", Use::Push),
        ];
        let path = format!("/{path}");
        let (repository, usage) = endpoints
            .into_iter()
            .find_map(|(wanted, endpoint, usage)| {
                let repository = path.strip_suffix(endpoint)?.strip_suffix('/')?;
                (wanted == method).then_some((repository, usage))
            })?;
        // A server must not find a query, or another endpoint, in what we take for a name.
        let is_plain = |text: &str| !text.contains(|c: char| c.is_control() || "?#;\\".contains(c));
        let decoded = |text: &str| {
            Some(percent_decode_str(text).decode_utf8().ok()?.into_owned())
                .filter(|text| is_plain(text))
        };
        if decoded(repository)?.split('/').any(|part| part == "..") {
            return None;
        }
        let (user, authority) = match authority.rsplit_once('@') {
            Some((user, authority)) => (Some(decoded(user)?), authority),
            None => (None, authority),
        };
        let server = Target::parse(authority, Some(HTTPS)).ok()?;
        let url = server::url(&server, &path)?;
        let to = Destination::new(server, repository);
        Some((Remote { user, to, usage }, url))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_push_is_known_by_its_endpoint() {
        let (remote, url) = Remote::parse(
            &Method::POST,
            "/a%40b@git.example:8443/my%20app.git/git-receive-pack",
        )
        .unwrap();
        assert_eq!(
            (remote.user.as_deref(), remote.usage),
            (Some("a@b"), Use::Push)
        );
        assert_eq!(
            url.as_str(),
            "https://git.example:8443/my%20app.git/git-receive-pack"
        );
    }

    #[test]
    fn nothing_else_is_relayed() {
        for target in [
            "/git.example/api/user",
            "/git.example/app/info/refs?service=git-upload-pack",
            "/git.example/app/git-receive-pack?/git-upload-pack",
            "/git.example/app/git-receive-pack%3f/git-upload-pack",
            "/git.example/app/git-receive-pack;/git-upload-pack",
            "/git.example/app/..%2fother/git-upload-pack",
            "/a%0ahost=other.example@git.example/app/git-upload-pack",
            "/git.example%00/app/git-upload-pack",
            "/git.example:0/app/git-upload-pack",
            "/git.example:+443/app/git-upload-pack",
            "http://git.example/app/git-upload-pack",
        ] {
            assert_eq!(Remote::parse(&Method::POST, target), None, "{target}");
        }
    }
}
