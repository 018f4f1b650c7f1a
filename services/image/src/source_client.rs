//! The HTTP client for other people's servers.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use reqwest::Client;
use rustls::RootCertStore;

/// A system without roots can still use plain HTTP.
static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots.into()
});

/// It gives up on a reply that is silent for `stall`.
pub fn source_client(stall: Duration) -> anyhow::Result<Client> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is our one provider")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(SYSTEM_ROOTS.clone())
        .with_no_client_auth();
    let builder = Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("rackwright/", env!("CARGO_PKG_VERSION")))
        // It would carry the query of a signed URL to the target of a redirect.
        .referer(false)
        .read_timeout(stall);
    Ok(builder.build()?)
}
