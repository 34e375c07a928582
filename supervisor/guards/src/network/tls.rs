//! The cryptography of every HTTPS client in zapbox.

/// Must come before a client is built. It is not done at the start, which most sessions would waste.
pub fn prepare_tls() {
    // This fails only if it has been done already.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds without cmake"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
