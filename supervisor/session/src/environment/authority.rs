//! Has the session's programs trust its certificate authority, besides those that they trust outside.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use zapbox_base::{Environment, paths};
use zapbox_guards::network::Authority;

use super::java_store::{self, JavaStore};
use crate::hosts::{NPMRCS, Owner, PIP_FILES, unquoted};

/// Each names a file that takes the place of the system's authorities, and overrides a tool's settings.
#[rustfmt::skip]
const BUNDLES: [&str; 14] = [
    "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO",
    "GIT_SSL_CAINFO", "npm_config_cafile", "pnpm_config_cafile", "CODEX_CA_CERTIFICATE", "DENO_CERT",
    "CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY", "BUNDLE_SSL_CA_CERT", "NIX_SSL_CERT_FILE",
];
/// The same, but set only if the owner has: some versions of yarn stop at one that they do not know.
const WHERE_SET: [&str; 4] = [
    "YARN_CAFILE",
    "YARN_CA_FILE_PATH",
    "YARN_HTTPS_CA_FILE_PATH",
    "AWS_CA_BUNDLE",
];
/// This one adds to them, and Node reads it at every start, so it is kept short.
const NODES: &str = "NODE_EXTRA_CA_CERTS";

/// The settings that may name a company's authority, besides npm's and pip's.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "$CARGO_HOME/config.toml", "$CARGO_HOME/config", "~/.gitconfig", "$XDG_CONFIG_HOME/git/config",
    "/etc/gitconfig", "~/.condarc", "~/.gemrc", "~/.bundle/config",
];
/// The session's copies of these name none, so theirs go to Node's variable.
const NODES_SETTINGS: &[&str] = &["~/.yarnrc", "~/.yarnrc.yml", "~/.bunfig.toml"];
/// The keys that do, in lower case.
#[rustfmt::skip]
const KEYS: [&str; 9] = [
    "cafile", "cert", "cainfo", "sslcainfo", "ssl_verify", "ssl_ca_cert", "bundle_ssl_ca_cert",
    "httpscafilepath", "cafilepath",
];
const SYSTEMS: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const MARKS: [&str; 2] = ["-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"];

/// Makes the authority, and the files in `runtime` that `variables` then name. One of those that
/// are `kept` stays as the owner has set it.
pub fn prepare(
    session: &str,
    runtime: &Path,
    owner: Owner,
    kept: &[String],
    variables: &mut Environment,
) -> io::Result<(Authority, JavaStore)> {
    let (mut files, inline) = in_settings(&owner, &[NPMRCS, PIP_FILES, SETTINGS].concat());
    let set = WHERE_SET
        .into_iter()
        .filter(|it| owner.variable(it).is_some());
    let names = Vec::from_iter(set.chain(BUNDLES));
    let is_bundle = |given: &str| names.iter().any(|it| it.eq_ignore_ascii_case(given));
    let named = owner.variables().filter(|it| is_bundle(it.0));
    files.extend(named.map(|it| PathBuf::from(it.1)));

    let system = SYSTEMS.iter().map(Path::new).find(|it| it.exists());
    let others = files.iter().filter(|it| Some(it.as_path()) != system);
    let nodes = in_nodes_settings(&owner) + &in_nodes_variable(&owner);
    let owners = String::from_iter(others.map(|it| in_file(it))) + &inline + &nodes;
    let (roots, javas) = (owners.clone(), owner.clone());
    let authority = Authority::new(session, move || roots.clone() + &java_store::owners(&javas))?;

    let (bundle, extra) = (
        runtime.join("authorities.pem"),
        runtime.join("authority.pem"),
    );
    let own = authority.certificate();
    let system = system.and_then(|it| fs::read_to_string(it).ok());
    let all = [own.clone(), owners, system.unwrap_or_default()].concat();
    fs::write(&bundle, &all)?;
    fs::write(&extra, own + &nodes)?;
    for (name, file) in names
        .iter()
        .map(|it| (*it, &bundle))
        .chain([(NODES, &extra)])
    {
        // npm reads its variables in any case, so another spelling could win over ours.
        let is_it = |given: &OsStr| given.eq_ignore_ascii_case(name);
        if !kept
            .iter()
            .any(|it| is_it(it.as_ref()) && variables.get(it).is_some())
        {
            variables.0.retain(|(given, _)| !is_it(given));
            variables.set(name, file);
        }
    }
    let store = JavaStore::create(runtime, all, owner, variables)?;
    Ok((authority, store))
}

/// A session with no proxy has no authority, but has the same copies of the owner's settings.
pub fn prepare_without_proxy(
    runtime: &Path,
    owner: &Owner,
    variables: &mut Environment,
) -> io::Result<()> {
    let (named, extra) = (in_nodes_settings(owner), runtime.join("authority.pem"));
    if !named.is_empty() {
        fs::write(&extra, named + &in_nodes_variable(owner))?;
        variables.set(NODES, extra);
    }
    Ok(())
}

fn in_nodes_settings(owner: &Owner) -> String {
    let (files, inline) = in_settings(owner, NODES_SETTINGS);
    String::from_iter(files.iter().map(|it| in_file(it))) + &inline
}

fn in_nodes_variable(owner: &Owner) -> String {
    in_file(owner.variable(NODES).unwrap_or_default().as_ref())
}

/// The files that these settings name, and the certificates that they hold themselves.
fn in_settings(owner: &Owner, files: &[&str]) -> (BTreeSet<PathBuf>, String) {
    let (mut named, mut inline) = (BTreeSet::new(), String::new());
    for file in files.iter().filter_map(|it| owner.place(it)) {
        let text = paths::read_text(&file).unwrap_or_default();
        let found = Vec::from_iter(text.lines().filter_map(|it| named_in(it, &owner.home)));
        let held = certificates(&text.replace("\\n", "\n"));
        if !(found.is_empty() && held.is_empty() || owner.writable.could_change(&file)) {
            named.extend(found);
            inline += &held;
        }
    }
    (named, inline)
}

/// Reads `key = path`, `key: path` and `key path`, as INI, TOML and YAML have them.
fn named_in(line: &str, home: &Path) -> Option<PathBuf> {
    let between = ['=', ':', ' ', '\t'];
    let (key, value) = line.trim_start_matches(between).split_once(between)?;
    let key = key.rsplit('.').next()?;
    KEYS.iter().find(|it| it.eq_ignore_ascii_case(key))?;
    let value = unquoted(value.trim_start_matches(between)).replace("${HOME}", "~");
    let file = paths::expand_home(value.as_ref(), home);
    file.is_absolute().then_some(file)
}

fn in_file(file: &Path) -> String {
    certificates(&paths::read_text(file).unwrap_or_default())
}

/// Only those: such a file may hold a private key too.
fn certificates(text: &str) -> String {
    blocks(text).map(as_pem).collect()
}

/// Each certificate in base 64.
pub(super) fn blocks(pem: &str) -> impl Iterator<Item = &str> {
    let starts = pem.split(MARKS[0]).skip(1);
    starts.filter_map(|it| Some(it.split_once(MARKS[1])?.0.trim()))
}

pub(super) fn as_pem(block: &str) -> String {
    format!("{}\n{block}\n{}\n", MARKS[0], MARKS[1])
}

#[cfg(test)]
mod tests {
    use zapbox_test_support::Fuzzer;

    use super::*;

    #[test]
    fn fuzz_named_authorities() {
        let lines = [
            "cafile=/h/a b.pem",
            "cafile \"${HOME}/a b.pem\"\r",
            "\tsslCAInfo = ~/a b.pem # why",
            "http.cainfo = '/h/a b.pem'",
            ":ssl_ca_cert: /h/a b.pem",
        ];
        let named = |line: &str| named_in(line, "/h".as_ref());
        for line in lines {
            assert_eq!(named(line), Some("/h/a b.pem".into()), "{line}");
        }
        assert_eq!(named("# cafile=/a").or(named("ssl_verify: true")), None);
        Fuzzer::new(lines, ["=", "\"", "~", "é"]).text(300, |line| named(line).is_some());
    }
}
