//! The session's authorities in a trust store, the only form in which Java takes them.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use zapbox_base::{Environment, paths};

use super::authority::{as_pem, blocks};
use super::proxy::{JAVA_OPTIONS, add_java_options};
use crate::hosts::Owner;

const PROPERTY: &str = "javax.net.ssl.trustStore";

pub struct JavaStore {
    file: File,
    /// As PEM.
    authorities: String,
    owner: Owner,
}

impl JavaStore {
    /// Makes the file, still empty, and names it to Java's build tools.
    pub fn create(
        runtime: &Path,
        authorities: String,
        owner: Owner,
        variables: &mut Environment,
    ) -> io::Result<JavaStore> {
        let path = runtime.join("authorities.jks");
        let file = File::create(&path)?;
        // The tools split their options at spaces.
        if let Some(path) = path.to_str().filter(|it| !it.contains(char::is_whitespace)) {
            let options =
                format!(" -D{PROPERTY}={path} -D{PROPERTY}Type=JKS -D{PROPERTY}Password=");
            add_java_options(&options, variables);
        }
        Ok(JavaStore {
            file,
            authorities,
            owner,
        })
    }

    /// The agent does not wait for this. Java takes a hundred times as long to start, and an empty
    /// store would trust nobody.
    pub fn fill_meanwhile(mut self) {
        let _ = thread::Builder::new().spawn(move || {
            let all = self.authorities + &owners(&self.owner);
            self.file.write_all(&as_jks(&all))
        });
    }
}

/// The authorities that the owner's Java trusts, as PEM. A company's may be there alone.
pub fn owners(owner: &Owner) -> String {
    let java = (owner.writable).safe_program("java".as_ref(), owner.env.get("PATH"));
    let installed = java.and_then(|it| Some(paths::resolve(&it).parent()?.parent()?.to_owned()));
    let homes = installed.into_iter().chain(owner.place("$JAVA_HOME"));
    let usual = homes.map(|it| it.join("lib/security/cacerts"));
    let variables = JAVA_OPTIONS.iter().chain(&["JAVA_TOOL_OPTIONS"]);
    let options = variables.filter_map(|it| owner.variable(it));
    let start = format!("-D{PROPERTY}=");
    let named = (options.flat_map(str::split_whitespace)).filter_map(|it| it.strip_prefix(&start));
    let stores = usual.chain(named.map(PathBuf::from));
    let stores = stores.filter(|it| !owner.writable.could_change(it));
    let contents = Vec::from_iter(stores.filter_map(|it| paths::read_following(&it).ok()));
    let found = contents.iter().flat_map(|it| certificates_in(it));
    found
        .map(|it| as_pem(&BASE64_STANDARD.encode(it)))
        .collect()
}

/// JKS, and PKCS #12 with no password, hold each certificate as plain DER: two sequences, and then
/// the version of X.509.
fn certificates_in(store: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memmem::find_iter(store, b"\xa0\x03\x02\x01\x02").filter_map(|version| {
        let rest = &store[version.checked_sub(8)?..];
        let [0x30, 0x82, high, low, 0x30, 0x82, ..] = *rest else {
            return None;
        };
        rest.get(..4 + usize::from(u16::from_be_bytes([high, low])))
    })
}

/// It ends with no checksum, which Java reads only when it is given a password.
fn as_jks(pem: &str) -> Vec<u8> {
    const MAGIC_AND_VERSION: &[u8] = b"\xfe\xed\xfe\xed\0\0\0\x02";
    /// The kind of entry, and the length of its name.
    const TRUSTED: &[u8] = b"\0\0\0\x02\0\x08";
    const DATE_AND_FORMAT: &[u8] = b"\0\0\0\0\0\0\0\0\0\x05X.509";
    let decoded = |it: &str| BASE64_STANDARD.decode(String::from_iter(it.split_whitespace()));
    let all = BTreeSet::from_iter(blocks(pem).flat_map(decoded));
    let number = |it: usize| (it as u32).to_be_bytes();
    let mut store = [MAGIC_AND_VERSION, &number(all.len())].concat();
    for (index, der) in all.iter().enumerate() {
        let name = format!("{index:08}").into_bytes();
        store.extend([TRUSTED, &name, DATE_AND_FORMAT, &number(der.len()), der].concat());
    }
    store
}

#[cfg(test)]
mod tests {
    use zapbox_test_support::Fuzzer;

    use super::*;

    #[test]
    fn fuzz_trust_stores() {
        let der = b"\x30\x82\0\x0a\x30\x82\0\x06\xa0\x03\x02\x01\x02\0";
        let store = as_jks(&as_pem(&BASE64_STANDARD.encode(der)));
        assert_eq!(Vec::from_iter(certificates_in(&store)), [der]);
        Fuzzer::new([store], [&der[..4], &der[8..]])
            .bytes(300, |it| certificates_in(it).count() > 0);
    }
}
