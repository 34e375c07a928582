//! The user's own proxy, as the usual variables name it. The session never sees them.

use std::net::IpAddr;

use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use zapbox_base::{Host, HostRule, Url};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UpstreamKind {
    Http,
    Socks5,
}

/// It has no `Debug`, so that the login cannot slip into a message.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Upstream {
    pub kind: UpstreamKind,
    /// `host:port`
    pub address: String,
    pub login: Option<(String, String)>,
}

pub struct Upstreams {
    http: Option<String>,
    https: Option<String>,
    all: Option<String>,
    /// `NO_PROXY`
    exceptions: String,
}

impl Upstreams {
    /// Each is also read in upper case.
    pub const VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];

    pub fn from_variables(get: impl Fn(&str) -> Option<String>) -> Upstreams {
        let set = |name: &str| get(name).filter(|value| !value.trim().is_empty());
        let [http, https, all, exceptions] =
            Upstreams::VARIABLES.map(|name| set(name).or_else(|| set(&name.to_uppercase())));
        Upstreams {
            http,
            https,
            all,
            exceptions: exceptions.unwrap_or_default(),
        }
    }

    /// A tunnel does not say what it carries, so the port stands for the scheme. A proxy that we
    /// cannot use is an error, never a reason to go around it.
    pub(super) fn choose(&self, host: &Host, port: u16) -> Result<Option<Upstream>, String> {
        let (http, https, all) = (self.http.as_ref(), self.https.as_ref(), self.all.as_ref());
        let url = match port {
            80 => http.or(all),
            443 => https.or(all),
            _ => https.or(all).or(http),
        };
        let mut exceptions = self.exceptions.split([',', ' ']);
        url.filter(|_| !exceptions.any(|entry| excepts(entry, host, port)))
            .map(|url| parse(url).ok_or_else(|| super::messages::BAD_UPSTREAM.to_owned()))
            .transpose()
    }
}

fn parse(url: &str) -> Option<Upstream> {
    let url = Url::split(url.trim());
    let (kind, usual_port) = match url.full_scheme.to_ascii_lowercase().as_str() {
        "" | "http" => (UpstreamKind::Http, 80),
        "socks5" | "socks5h" | "socks" => (UpstreamKind::Socks5, 1080),
        _ => return None,
    };
    url.path.trim_matches('/').is_empty().then_some(())?;
    let (host, port) = url.host_and_port(usual_port).ok()?;
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = url
        .login
        .map(|login| login.split_once(':').unwrap_or((login, "")));
    Some(Upstream {
        kind,
        address: format!("{host}:{port}"),
        login: login.map(|(user, password)| (decoded(user), decoded(password))),
    })
}

/// As curl reads `NO_PROXY`: a domain stands for itself and for all below it.
fn excepts(entry: &str, host: &Host, port: u16) -> bool {
    let holds = |address: &IpAddr| entry.parse().is_ok_and(|net: IpNet| net.contains(address));
    let domain = entry.trim_start_matches(['*', '.']);
    let covers = |rule: &str| HostRule::parse(rule).is_ok_and(|rule| rule.covers(host, port));
    entry == "*"
        || matches!(host, Host::Address(address) if holds(address))
        || covers(domain)
        || covers(&format!("*.{domain}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(variables: &[(&str, &str)], place: &str) -> Result<Option<String>, String> {
        let upstreams = Upstreams::from_variables(|name| {
            let found = variables.iter().find(|(known, _)| *known == name);
            found.map(|(_, value)| value.to_string())
        });
        let (host, port) = Host::with_port(place).unwrap();
        Ok(upstreams.choose(&host, port.unwrap())?.map(|up| up.address))
    }

    #[test]
    fn the_port_picks_the_upstream_and_no_proxy_excepts() {
        let variables = [
            ("http_proxy", "plain.test:3128"),
            ("HTTPS_PROXY", "http://secure.test/"),
            ("NO_PROXY", "corp.test, .in.test,192.0.2.0/25,one.test:80"),
        ];
        for (place, expected) in [
            ("a.test:80", Some("plain.test:3128")),
            ("a.test:443", Some("secure.test:80")),
            ("corp.test:443", None),
            ("a.corp.test:443", None),
            ("notcorp.test:443", Some("secure.test:80")),
            ("a.in.test:80", None),
            ("192.0.2.7:80", None),
            ("192.0.2.200:80", Some("plain.test:3128")),
            ("one.test:80", None),
            ("one.test:443", Some("secure.test:80")),
        ] {
            let chosen = chosen(&variables, place).unwrap();
            assert_eq!(chosen.as_deref(), expected, "{place}");
        }
    }

    #[test]
    fn an_upstreams_login_is_decoded_and_never_quoted() {
        let upstream = parse("socks5h://me:p%40ss:@[::1]").unwrap();
        assert_eq!(upstream.kind, UpstreamKind::Socks5);
        assert_eq!(upstream.address, "[::1]:1080");
        assert_eq!(upstream.login, Some(("me".into(), "p@ss:".into())));
        let error = chosen(&[("ALL_PROXY", "ftp://me:hidden@a.test")], "b.test:80").unwrap_err();
        assert!(error.contains("ALL_PROXY") && !error.contains("hidden"));
    }
}
