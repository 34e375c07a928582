//! The variables that send a session's programs to its proxy.

use zapbox_base::Environment;
use zapbox_guards::Pass;

/// All name the proxy by `http://`: some tools fail at the sight of `socks5://` without a library.
const PROXY: [&str; 12] = [
    "HTTP_PROXY",
    "http_proxy",
    "HTTPS_PROXY",
    "https_proxy",
    "ALL_PROXY",
    "all_proxy",
    // These tools put their own settings before the usual variables, and these before their settings.
    "npm_config_proxy",
    "npm_config_https_proxy",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
    "CARGO_HTTP_PROXY",
    "PIP_PROXY",
];
const NO_PROXY: [&str; 3] = ["NO_PROXY", "no_proxy", "npm_config_noproxy"];
/// Java reads no such variable. Its own for options would print a line at every start.
pub const JAVA_OPTIONS: [&str; 3] = ["GRADLE_OPTS", "MAVEN_OPTS", "SBT_OPTS"];
/// A local port is judged as well by its address, and some clients of local servers know no proxy.
const LOOPBACK: &str = "localhost,127.0.0.1,::1";

pub fn point_at(port: u16, pass: Option<&Pass>, environment: &mut Environment) {
    let login = pass.map(|pass| format!("zapbox:{}@", pass.secret()));
    let url = format!("http://{}127.0.0.1:{port}", login.unwrap_or_default());
    for (names, value) in [(&PROXY[..], &*url), (&NO_PROXY, LOOPBACK)] {
        // npm reads its variables in any case, so another spelling could win over ours.
        let is_ours = |given: &std::ffi::OsStr| names.iter().any(|n| given.eq_ignore_ascii_case(n));
        environment.0.retain(|(given, _)| !is_ours(given));
        names.iter().for_each(|name| environment.set(name, value));
    }
    environment.add_git_setting("http.proxy", &url);
    environment.set("NODE_USE_ENV_PROXY", "1");

    let mut java = " -Daether.connector.http.useSystemProperties=true".to_owned();
    for scheme in ["http", "https"] {
        java += &format!(" -D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}");
        if let Some(secret) = pass.map(Pass::secret) {
            java += &format!(" -D{scheme}.proxyUser=zapbox -D{scheme}.proxyPassword={secret}");
        }
    }
    add_java_options(&java, environment);
}

/// `java` starts with a space.
pub fn add_java_options(java: &str, environment: &mut Environment) {
    for name in JAVA_OPTIONS {
        let mut options = environment.get(name).unwrap_or_default().to_owned();
        options.push(java);
        environment.set(name, options);
    }
}
