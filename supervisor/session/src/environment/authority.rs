//! Has the session's programs trust its certificate authority, besides those that they trust outside.

use std::path::Path;
use std::{fs, io};

use zapbox_base::Environment;
use zapbox_guards::network::Authority;

/// Each names a file that takes the place of the system's authorities.
const BUNDLES: [&str; 9] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "GIT_SSL_CAINFO",
    "npm_config_cafile",
    "CODEX_CA_CERTIFICATE",
    "DENO_CERT",
];
/// This one adds to them, and Node reads it at every start, so it is kept short.
const NODES: &str = "NODE_EXTRA_CA_CERTS";
const SYSTEMS: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Makes the authority, and the files in `runtime` that `variables` then name.
pub fn prepare(
    session: &str,
    runtime: &Path,
    variables: &mut Environment,
) -> io::Result<Authority> {
    let named = |name: &str| {
        variables
            .non_empty(name)
            .and_then(|file| certificates(file.as_ref()))
    };
    let nodes = named(NODES).unwrap_or_default();
    let mut owners = Vec::from_iter(BUNDLES.into_iter().filter_map(named).chain([nodes.clone()]));
    owners.sort();
    owners.dedup();
    let authority = Authority::new(session, owners.concat().into())?;
    let system = SYSTEMS
        .iter()
        .find_map(|file| fs::read_to_string(file).ok());

    let (bundle, extra) = (
        runtime.join("authorities.pem"),
        runtime.join("authority.pem"),
    );
    let own = authority.certificate();
    fs::write(
        &bundle,
        [own.clone(), owners.concat(), system.unwrap_or_default()].concat(),
    )?;
    fs::write(&extra, own + &nodes)?;
    BUNDLES.iter().for_each(|name| variables.set(name, &bundle));
    variables.set(NODES, extra);
    Ok(authority)
}

/// Only those: such a file may hold a private key too.
fn certificates(file: &Path) -> Option<String> {
    const MARKS: [&str; 2] = ["-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"];
    let text = zapbox_base::paths::read_text(file).ok()?;
    let blocks = text
        .split(MARKS[0])
        .skip(1)
        .filter_map(|it| it.split_once(MARKS[1]));
    Some(
        blocks
            .map(|(block, _)| format!("{}{block}{}\n", MARKS[0], MARKS[1]))
            .collect(),
    )
}
