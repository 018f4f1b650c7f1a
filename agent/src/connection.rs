//! How the agent reaches inventory.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rackwright_proto::agent::v1::BootConfig;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tonic::Status;
use tonic::transport::{ClientTlsConfig, Endpoint};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Inventory may hold an idle agent's call for 10 seconds.
const CALL_TIMEOUT: Duration = Duration::from_secs(20);

pub fn endpoint(config: &BootConfig) -> Result<Endpoint> {
    let endpoint = Endpoint::from_shared(config.inventory_url.clone())
        .context("inventory_url")?
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(CALL_TIMEOUT);
    if endpoint.uri().scheme_str() != Some("https") {
        return Ok(endpoint);
    }
    let verifier = Verifier::trusting(&config.ca_pem).context("ca_pem")?;
    let tls = ClientTlsConfig::new().domain_name(&config.server_name).timeout(CONNECT_TIMEOUT);
    endpoint.tls_config_with_verifier(tls, Arc::new(verifier)).context("server_name")
}

/// The deepest cause of a failed call, which is the one that says what to mend.
pub fn describe(status: &Status) -> String {
    let causes = std::iter::successors(status.source(), |&cause| cause.source());
    causes.last().map_or_else(|| status.message().to_owned(), ToString::to_string)
}

/// The usual verification, except that the clock is taken as a lower bound. It may have been set
/// from the boot medium, and inventory may have got its certificate since that was made.
#[derive(Debug)]
struct Verifier(Arc<WebPkiServerVerifier>);

impl Verifier {
    fn trusting(ca_pem: &str) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(ca_pem.as_bytes()) {
            roots.add(certificate?)?;
        }
        #[allow(deprecated, reason = "the successor, aws-lc, needs a large C build")]
        let provider = rustls::crypto::ring::default_provider();
        Ok(Self(
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider.into()).build()?,
        ))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verify = |time| self.0.verify_server_cert(certificate, intermediates, name, ocsp, time);
        match verify(now) {
            Err(rustls::Error::InvalidCertificate(CertificateError::NotValidYetContext {
                not_before,
                ..
            })) => verify(not_before),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}
