//! What a package registry is sent with no question: fetches, searches and audits. Only those get
//! the owner's login.

use hyper::Method;
use hyper::http::request::Parts;
use percent_encoding::percent_decode_str;

use super::exchange::{Kind, has_small_head, only_fetches, plain_path};
use super::{Admitted, Connection, Role};
use crate::SHORTEST_KEY;

/// The ends of the paths that only read, but take their question in a body.
const QUERIES: [&str; 4] = [
    "/-/npm/v1/security/advisories/bulk",
    "/-/npm/v1/security/audits",
    "/-/npm/v1/security/audits/quick",
    // Cargo may keep an index in git.
    "/git-upload-pack",
];
/// An audit of 10,000 packages, with their hashes and uncompressed, is about half of this.
const LARGEST_QUERY: usize = 4 << 20;

/// After one of these, a path names what the server itself offers.
const SERVICES: &str = "- api service ui";
/// There, these list, show or make credentials.
const ACCOUNTS: &str = "token tokens user-token usertoken auth authenticate authorizations login \
    oauth apikey api_key api-key encryptedpassword credentials user users me variables";
/// After one of these, a path names a package, which may be called anything.
const NAMESPACES: &str = "simple packages crates com org io net";

impl Admitted {
    pub(super) fn kind_for_registry(&self, head: &Parts, size: Option<u64>) -> Kind {
        match self.guard.is_opened_by_owner(&self.target) {
            true => Kind::Ordinary,
            false => kind_of(head, size),
        }
    }
}

impl Connection {
    /// Gives a read the login for its path, in place of any that it has. Returns what the reply
    /// must not show.
    pub(super) fn lend_to_registry(&self, head: &mut Parts, size: Option<u64>) -> Vec<Vec<u8>> {
        let Admitted { guard, target, .. } = &*self.admitted;
        let logins = guard.registries.logins_for(target);
        let is_read =
            self.admitted.role == Role::Registry && !matches!(kind_of(head, size), Kind::Upload(_));
        let path = plain_path(head).filter(|_| is_read);
        let lent = (logins.iter())
            .filter(|it| self.server.tls.is_some() || it.may_go_in_the_clear(target))
            .filter(|it| path.is_some_and(|path| is_for_packages(path, &it.prefix)))
            .max_by_key(|it| it.prefix.len());
        if let Some((name, value)) = lent.map(|it| it.header.clone()) {
            head.headers.insert(name, value);
        }
        let secrets = logins.iter().flat_map(|it| &it.secrets);
        Vec::from_iter(secrets.filter(|it| it.len() >= SHORTEST_KEY).cloned())
    }
}

fn kind_of(head: &Parts, size: Option<u64>) -> Kind {
    let is_query = |path: &str| QUERIES.iter().any(|end| path.ends_with(end));
    if only_fetches(head, size) {
        Kind::Ordinary
    } else if head.method == Method::POST
        && has_small_head(head)
        && plain_path(head).is_some_and(is_query)
    {
        Kind::Bounded(LARGEST_QUERY)
    } else {
        Kind::Upload(", a registry that it may only read")
    }
}

fn is_for_packages(path: &str, prefix: &str) -> bool {
    // The prefix may itself hold a word that starts a package's name.
    (path.strip_prefix(prefix)).is_some_and(|rest| !is_accounts(path) && !is_accounts(rest))
}

/// Whether a server could answer with a credential. So could one that reads the path otherwise.
fn is_accounts(path: &str) -> bool {
    let path = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
    let is_in = |words: &str, part: &str| words.split_whitespace().any(|it| it == part);
    // A scope, or a Go module's domain.
    let starts_name = |part: &str| {
        part.starts_with('@') || is_in(NAMESPACES, part) || (part.len() > 1 && part.contains('.'))
    };
    let names_account = |part: &str| {
        let name = part.trim().split('.').next().unwrap_or_default();
        is_in(ACCOUNTS, name) || name.ends_with("_token") || name.ends_with("_tokens")
    };
    let mut is_service = false;
    for part in path.split('/') {
        if is_service && names_account(part) {
            return true;
        } else if starts_name(part) {
            break;
        }
        is_service |= is_in(SERVICES, part);
    }
    path.contains(['%', '\\', ';']) || path.contains(char::is_control)
}

#[cfg(test)]
mod tests {
    use super::is_for_packages;

    #[test]
    fn a_package_of_any_name_gets_the_login_and_an_account_does_not() {
        let packages = "/tokens /tokens/-/tokens-1.0.tgz /@own%2ftokens /-/v1/search \
            /api/npm/all/js-tokens /api/npm/all/@own/auth/-/auth-1.0.tgz /api/pypi/all/simple/auth/ \
            /api/v1/crates/token/1.0/download /com/own/api/user/1/user-1.pom \
            /api/go/all/own.example/auth/@v/list /-/npm/v1/security/audits";
        let accounts = "/-/npm/v1/tokens /-/npm/v1/%74okens /-/npm/v1/%2574okens /-/NPM/v1/Tokens/ \
            /-/user/me /-/v1/login /api/npm/auth /api/npm/all/auth/@own /api/security/apiKey \
            /api/v1/me/tokens /api/v4/personal_access_tokens.json /./-/npm/v1/tokens \
            /-%2fnpm%2fv1%2ftokens /service/rest/internal/current-user/user-token";
        for (paths, is_lent) in [(packages, true), (accounts, false)] {
            for path in paths.split_whitespace() {
                assert_eq!(is_for_packages(path, "/"), is_lent, "{path}");
            }
        }
        assert!(is_for_packages("/packages/own/a", "/packages/own/"));
        assert!(!is_for_packages("/packages/owner/a", "/packages/own/"));
        assert!(!is_for_packages("/packages/-/npm/v1/tokens", "/packages/"));
    }
}
