//! A private registry's login, and the URLs that it is for.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{AUTHORIZATION, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use zapbox_base::{HostRule, Url};

use super::Target;

/// An index lies in a folder of such a name, and its files lie beside that.
const INDEX_FOLDERS: [&str; 3] = ["/simple", "/+simple", "/index"];

/// It has no `Debug` and no `Serialize`, so that it cannot reach a log or a cache.
#[derive(Clone)]
pub struct RegistryLogin {
    host: HostRule,
    /// It starts and ends with a slash.
    pub(super) prefix: String,
    needs_tls: bool,
    pub(super) header: (HeaderName, HeaderValue),
    /// Each form in which a reply could give it away.
    pub(super) secrets: Vec<Vec<u8>>,
}

impl RegistryLogin {
    /// `value` is all of the header, such as `Bearer TOKEN`.
    pub fn in_header(url: &str, name: &str, value: &str) -> Option<RegistryLogin> {
        let (host, url) = (HostRule::for_url(url)?, Url::split(url.trim()));
        let path = url.path.split(['?', '#']).next()?.trim_end_matches('/');
        let folder = INDEX_FOLDERS.iter().find_map(|it| path.strip_suffix(it));
        let secret = value.split_whitespace().last()?;
        let mut value = HeaderValue::from_str(value.trim()).ok()?;
        value.set_sensitive(true);
        Some(RegistryLogin {
            needs_tls: !url.scheme.eq_ignore_ascii_case("http"),
            host,
            prefix: format!("{}/", folder.unwrap_or(path)),
            header: (name.parse().ok()?, value),
            secrets: vec![secret.into()],
        })
    }

    pub fn bearer(url: &str, token: &str) -> Option<RegistryLogin> {
        let value = (!token.trim().is_empty()).then(|| format!("Bearer {token}"))?;
        RegistryLogin::in_header(url, AUTHORIZATION.as_str(), &value)
    }

    pub fn basic(url: &str, user: &str, password: &str) -> Option<RegistryLogin> {
        // A token may stand as the user's name.
        let secret = [password, user].into_iter().find(|it| !it.is_empty())?;
        let pair = BASE64_STANDARD.encode(format!("{user}:{password}"));
        let mut login =
            RegistryLogin::in_header(url, AUTHORIZATION.as_str(), &format!("Basic {pair}"))?;
        (login.secrets).extend([secret.into(), BASE64_STANDARD.encode(secret).into()]);
        Some(login)
    }

    /// The login that is written in the URL itself.
    pub fn in_url(url: &str) -> Option<RegistryLogin> {
        let login = Url::split(url.trim()).login?;
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let [user, password] =
            [user, password].map(|it| percent_decode_str(it).decode_utf8_lossy());
        RegistryLogin::basic(url, &user, &password)
    }

    /// The login itself, and all that says where it goes.
    pub(super) fn identity(&self) -> Vec<u8> {
        let place = format!("{} {:?} {} ", self.host, self.prefix, self.needs_tls);
        [place.as_bytes(), self.header.1.as_bytes(), b"\n"].concat()
    }

    pub(super) fn is_for(&self, target: &Target) -> bool {
        self.host.covers(&target.host, target.port)
    }

    /// Anyone on the way could read it, and a session chooses the protocol that it speaks to a port.
    pub(super) fn may_go_in_the_clear(&self, target: &Target) -> bool {
        !self.needs_tls && target.port != 443
    }
}
