//! The address of a server that is trusted with a secret: a platform's API, or `chat.report_url`.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::{Client, Url, redirect};

const LONGEST_CONNECT: Duration = Duration::from_secs(10);

/// An address to which the token may be sent.
pub struct Address {
    pub url: Url,
}

impl Address {
    /// Any address whose requests the network cannot read. No refusal repeats the address, which
    /// may have been pasted with the token in it.
    pub fn confidential(text: &str) -> Result<Address, &'static str> {
        let url = Url::parse(text.trim()).ok();
        let Some(url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            return Err("it must be a URL that starts with https://");
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err("it must not hold a user name or a password");
        }
        let address = Address { url };
        if address.is_plain() && !address.is_loopback() {
            return Err(
                "plain http would show each request to the network; use https, or a loopback address",
            );
        }
        Ok(address)
    }

    /// A client whose requests end at this address.
    pub fn client(&self) -> reqwest::Result<Client> {
        zapbox_session::prepare_tls();
        let mut builder = Client::builder()
            // A redirect would carry the token to an address that the owner did not choose.
            .redirect(redirect::Policy::none())
            .connect_timeout(LONGEST_CONNECT);
        if self.is_loopback() {
            // A proxy from the environment would see a plain request whole.
            builder = builder.no_proxy();
        }
        if self.is_plain() {
            // Without this, a machine with no root certificates could not build the client.
            builder = builder.tls_certs_only([]);
        }
        builder.build()
    }

    fn is_plain(&self) -> bool {
        self.url.scheme() == "http"
    }

    fn is_loopback(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default();
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback())
    }

    pub fn as_str(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }
}
