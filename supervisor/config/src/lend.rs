//! Which key is lent to which host: `--lend NAME=HOST` and the `[lend]` table.

use zapbox_base::{Host, HostRule};

const HTTPS: u16 = 443;

/// Reads `NAME=HOST[:PORT]`.
pub fn parse(text: &str) -> Result<(String, HostRule), String> {
    let advice = "write NAME=HOST, such as STRIPE_KEY=api.example.com";
    let (name, host) = text.split_once('=').ok_or(advice)?;
    loan(name, host)
}

pub(super) fn loan(name: &str, host: &str) -> Result<(String, HostRule), String> {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "_.-".contains(it);
    if name.is_empty() || !name.chars().all(is_plain) {
        return Err("write only the name of the variable or .env value, such as STRIPE_KEY".into());
    }
    if host.contains('*') {
        return Err(
            "a key cannot be lent to a wildcard; name each host that may receive it".into(),
        );
    }
    if host.contains('/') {
        return Err("write only the host and its port, such as api.example.com:8443".into());
    }
    let (host, port) = Host::with_port(host.trim()).map_err(|why| format!("not a host: {why}"))?;
    Ok((name.to_owned(), HostRule::new(host, port.or(Some(HTTPS)))))
}
