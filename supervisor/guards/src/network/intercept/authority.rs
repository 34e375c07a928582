//! The session's certificate authority, and the settings for TLS on both sides of the proxy.
//!
//! Only the session's programs are told to trust it, and its key never leaves the supervisor's memory.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{ClientConfig, ServerConfig};
use rustls_platform_verifier::Verifier;
use zapbox_gate::lock;

use crate::network::cryptography;

const DAY: Duration = Duration::from_hours(24);

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// The owner's own authorities, as PEM. Real servers are verified against these and the system's.
    owners: Box<dyn Fn() -> String + Send + Sync>,
    servers: Mutex<HashMap<String, ServerConfig>>,
    /// Loading the system's authorities is slow, and many sessions never connect.
    client: OnceLock<Result<ClientConfig, rustls::Error>>,
}

impl Authority {
    pub fn new(
        session: &str,
        owners: impl Fn() -> String + Send + Sync + 'static,
    ) -> io::Result<Authority> {
        let issuer = || {
            let mut params = parameters(&format!("zapbox session {session}"), Vec::new())?;
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
            CertifiedIssuer::self_signed(params, KeyPair::generate()?)
        };
        Ok(Authority {
            issuer: issuer().map_err(io::Error::other)?,
            owners: Box::new(owners),
            servers: Mutex::default(),
            client: OnceLock::new(),
        })
    }

    /// As PEM.
    pub fn certificate(&self) -> String {
        self.issuer.pem()
    }

    /// For the session's side. `name` is always that of a host that the proxy reads.
    pub(super) fn server(&self, name: &str) -> io::Result<ServerConfig> {
        let mut servers = lock(&self.servers);
        if let Some(known) = servers.get(name) {
            return Ok(known.clone());
        }
        let sign = || {
            let mut params = parameters("zapbox proxy", vec![name.to_owned()])?;
            params.use_authority_key_identifier_extension = true;
            params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            let key = KeyPair::generate()?;
            Ok::<_, rcgen::Error>((params.signed_by(&key, &self.issuer)?, key))
        };
        let (certificate, key) = sign().map_err(io::Error::other)?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let config = ServerConfig::builder_with_provider(cryptography().into())
            .with_safe_default_protocol_versions();
        let config = config.map_err(io::Error::other)?.with_no_client_auth();
        let config = (config.with_single_cert(vec![certificate.der().clone()], key.into()))
            .map_err(io::Error::other)?;
        servers.insert(name.to_owned(), config.clone());
        Ok(config)
    }

    /// For the real server's side. Nothing turns its verification off.
    pub(super) fn client(&self) -> io::Result<ClientConfig> {
        let build = || {
            let builder = ClientConfig::builder_with_provider(cryptography().into());
            let builder = builder.with_safe_default_protocol_versions()?;
            let pem = (self.owners)();
            let mut owners =
                Vec::from_iter(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
            // A bundle may hold one that is no use as a root, which is no reason to trust none.
            owners.retain(|it| rustls::RootCertStore::empty().add(it.clone()).is_ok());
            let verifier =
                Verifier::new_with_extra_roots(owners, builder.crypto_provider().clone())?;
            // This is how rustls takes the system's verifier.
            let builder = builder
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(verifier));
            Ok(builder.with_no_client_auth())
        };
        self.client
            .get_or_init(build)
            .clone()
            .map_err(io::Error::other)
    }
}

fn parameters(subject: &str, names: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, subject);
    // Clients check it against the real time, whatever the session's clock says.
    let since_1970 = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    let now = rcgen::date_time_ymd(1970, 1, 1) + since_1970;
    (params.not_before, params.not_after) = (now - DAY, now + 365 * DAY);
    Ok(params)
}
