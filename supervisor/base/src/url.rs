//! The little that the rules need to know about a URL.

/// A URL, cut where a client would cut it.
pub struct Url<'a> {
    pub scheme: &'a str,
    user: &'a str,
    /// With its port.
    pub server: &'a str,
    path: &'a str,
}

impl<'a> Url<'a> {
    /// Without a scheme, the text starts with its host, as curl reads it.
    pub fn split(text: &'a str) -> Url<'a> {
        let is_scheme = |(start, _): &(&str, &str)| !start.contains(['/', '?', '#']);
        let (scheme, rest) = text
            .split_once("://")
            .filter(is_scheme)
            .unwrap_or(("", text));
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (user, server) = authority.rsplit_once('@').unwrap_or(("", authority));
        // Installers write `git+https` and `sparse+https`.
        let scheme = scheme.rsplit('+').next().unwrap_or(scheme);
        Url {
            scheme,
            user,
            server,
            path,
        }
    }

    pub fn is_web(&self) -> bool {
        let schemes = ["http", "https", "ftp", "ftps"];
        schemes
            .iter()
            .any(|scheme| self.scheme.eq_ignore_ascii_case(scheme))
    }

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
            .user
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
