//! Which requests a login's token may go with, and what each would do.

use hyper::http::request::Parts;
use percent_encoding::percent_decode_str;
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde::de::IgnoredAny;
use zapbox_base::Host;

use crate::credentials::https::server::HTTPS;
use crate::network::Target;

/// Everything under these is about tokens, or about an app's keys.
const CREDENTIAL_AREAS: &[&str] = &[
    "app",
    "app-manifests",
    "applications",
    "authorizations",
    "copilot_internal",
    "credentials",
    "login",
];
/// A write to one of these makes a token, or lets in a key that the session holds.
const CREDENTIAL_MAKERS: &[&str] = &[
    "access_tokens",
    "authorizations",
    "generate-jitconfig",
    "gpg_keys",
    "keys",
    "registration-token",
    "remove-token",
    "ssh_signing_keys",
    "token",
    "tokens",
];

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Endpoint {
    /// With the parts of its path, decoded and in lower case.
    Rest(Vec<String>),
    GraphQl,
    /// A release's file.
    Upload,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Read,
    /// Or anything that is not surely a read.
    Write,
    Credentials,
}

/// Strict, so that no second `query` can hide behind the one that is read here.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Operation {
    query: String,
    #[serde(rename = "variables")]
    _variables: Option<IgnoredAny>,
    #[serde(rename = "operationName")]
    _name: Option<IgnoredAny>,
}

impl Endpoint {
    /// `None` unless this is the API of the host that `login` is for.
    pub fn of(login: &Host, server: &Target, path: &str) -> Option<Endpoint> {
        let path = percent_decode_str(path).decode_utf8().ok()?.to_lowercase();
        let parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
        if parts.iter().any(|part| matches!(*part, "." | "..")) {
            return None;
        }
        // With its port, unless that is the usual one.
        let (login, server) = (login.to_string(), server.authority(HTTPS));
        let (service, rest) = if login == "github.com" || login.ends_with(".ghe.com") {
            (server.strip_suffix(&login)?.strip_suffix('.')?, &parts[..])
        } else {
            match &parts[..] {
                _ if server != login => return None,
                ["api", "uploads", rest @ ..] => ("uploads", rest),
                ["api", "v3", rest @ ..] | ["api", rest @ ..] => ("api", rest),
                _ => return None,
            }
        };
        match (service, rest) {
            ("api", ["graphql"]) => Some(Endpoint::GraphQl),
            ("uploads", ["repos", _, _, "releases", _, "assets"]) => Some(Endpoint::Upload),
            ("api", _) => Some(Endpoint::Rest(
                rest.iter().map(|part| part.to_string()).collect(),
            )),
            _ => None,
        }
    }

    pub fn kind(&self, head: &Parts, body: &[u8]) -> Kind {
        match self {
            Endpoint::Rest(parts) => {
                // A route may take a format after a dot.
                let is_in = |names: &[&str], part: Option<&String>| {
                    part.and_then(|part| part.split(['.', ';']).next())
                        .is_some_and(|part| names.contains(&part))
                };
                let reads = matches!(head.method, Method::GET | Method::HEAD)
                    && body.is_empty()
                    && !head.uri.to_string().contains("_method=");
                if is_in(CREDENTIAL_AREAS, parts.first())
                    || (!reads && is_in(CREDENTIAL_MAKERS, parts.last()))
                {
                    Kind::Credentials
                } else if reads {
                    Kind::Read
                } else {
                    Kind::Write
                }
            }
            Endpoint::GraphQl => graphql_kind(head, body),
            Endpoint::Upload => Kind::Write,
        }
    }
}

/// GraphQL has no way to escape a name, so a document without the word `mutation` holds none.
fn graphql_kind(head: &Parts, body: &[u8]) -> Kind {
    let Ok(Operation { query, .. }) = serde_json::from_slice(body) else {
        return Kind::Write;
    };
    let mut kinds = head.headers.get_all(CONTENT_TYPE).iter();
    let is_plain = head.method == Method::POST
        && head.uri.query().is_none()
        && body.trim_ascii_start().starts_with(b"{")
        && kinds
            .next()
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"))
        && kinds.next().is_none();
    let words = || query.split(|c: char| !c.is_ascii_alphabetic());
    if words().any(|word| word.ends_with("Token")) {
        Kind::Credentials
    } else if is_plain && !words().any(|word| matches!(word, "mutation" | "subscription")) {
        Kind::Read
    } else {
        Kind::Write
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(login: &str, line: &str, body: &str) -> Option<Kind> {
        let (method, url) = line.split_once(' ').unwrap();
        let (server, target) = url.split_at(url.find('/').unwrap());
        let text = format!("{method} {target} HTTP/1.1\r\nContent-Type: application/json\r\n\r\n");
        let head = crate::http::read_request(&mut text.as_bytes())
            .unwrap()
            .head;
        let login = Host::parse(login.as_bytes()).unwrap();
        let path = target.split('?').next().unwrap();
        Endpoint::of(&login, &Target::parse(server, Some(HTTPS)).unwrap(), path)
            .map(|endpoint| endpoint.kind(&head, body.as_bytes()))
    }

    #[test]
    fn a_token_goes_only_to_its_own_api() {
        for (login, line, lent) in [
            ("github.com", "GET api.github.com/user", true),
            (
                "github.com",
                "POST uploads.github.com/repos/a/b/releases/1/assets",
                true,
            ),
            ("github.com", "GET github.com/a/b.git/info/refs", false),
            ("github.com", "GET api.github.com:8443/user", false),
            ("github.com", "GET api.github.com.example/user", false),
            ("github.com", "GET apigithub.com/user", false),
            ("hub.example", "GET hub.example/api/v3/user", true),
            ("hub.example", "GET api.github.com/api/v3/user", false),
            (
                "hub.example",
                "GET hub.example/api/v3/..%2f..%2fsettings",
                false,
            ),
            (
                "hub.example",
                "POST hub.example/a/b.git/git-receive-pack",
                false,
            ),
        ] {
            assert_eq!(kind(login, line, "").is_some(), lent, "{login}: {line}");
        }
    }

    #[test]
    fn only_a_sure_read_is_a_read() {
        for (line, body, expected) in [
            ("GET /repos/a/b/keys", "", Kind::Read),
            ("GET /repos/a/b", "x", Kind::Write),
            ("DELETE /repos/a/b", "", Kind::Write),
            ("POST /user/%6Beys/", "", Kind::Credentials),
            (
                "POST /orgs/a/actions/runners/registration-token",
                "",
                Kind::Credentials,
            ),
            ("GET /Authorizations", "", Kind::Credentials),
            (
                "POST /graphql",
                r#"{"query":"{viewerSubscription}","variables":{"a":"mutation"}}"#,
                Kind::Read,
            ),
            (
                "POST /graphql",
                r#"{"query":"query A{a} \u006dutation B{b}"}"#,
                Kind::Write,
            ),
            (
                "POST /graphql",
                r#"{"query":"mutation{b}","query":"{a}"}"#,
                Kind::Write,
            ),
            (
                "POST /graphql",
                r#"[{"query":"{a}"},{"query":"mutation{b}"}]"#,
                Kind::Write,
            ),
            (
                "POST /graphql",
                r#"["{a}",{"query":"mutation{b}"},null]"#,
                Kind::Write,
            ),
            (
                "POST /graphql?query=mutation",
                r#"{"query":"{a}"}"#,
                Kind::Write,
            ),
            (
                "POST /graphql",
                r#"{"query":"{repository{tempCloneToken}}"}"#,
                Kind::Credentials,
            ),
        ] {
            let line = line.replace(" /", " api.github.com/");
            assert_eq!(
                kind("github.com", &line, body),
                Some(expected),
                "{line} {body}"
            );
        }
    }
}
