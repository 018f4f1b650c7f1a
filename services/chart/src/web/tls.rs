//! Whom a client trusts, and who it says it is.

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, ensure};
use rackwright_proto::chart::v1::Repository;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{
    WantsClientCert, verify_server_cert_signed_by_trust_anchor, verify_server_name,
};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore,
    SignatureScheme,
};

const LARGEST_FILE: u64 = 4 << 20;

static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

/// Trusts the system's authorities, and its `own`.
pub fn trusting(
    own: Vec<CertificateDer<'static>>,
    trusts_any: bool,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is our one provider")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut roots = SYSTEM_ROOTS.clone();
    roots.add_parsable_certificates(own.iter().cloned());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Arc::new(Verifier { roots, own, trusts_any, algorithms });
    let builder = ClientConfig::builder_with_provider(provider);
    Ok(builder
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(verifier))
}

/// Reads the files anew, so a renewed certificate needs no restart.
pub fn client_config(repository: &Repository) -> Result<ClientConfig> {
    let Repository { ca_file, cert_file, key_file, .. } = repository;
    let own = if ca_file.is_empty() { Vec::new() } else { certificates(ca_file)? };
    let builder = trusting(own, repository.insecure_skip_tls_verify)?;
    if cert_file.is_empty() && key_file.is_empty() {
        return Ok(builder.with_no_client_auth());
    }
    let key = PrivateKeyDer::from_pem_slice(&read(key_file)?);
    let key = key.map_err(|_| anyhow!("{key_file} holds no private key in PEM"))?;
    let config = builder.with_client_auth_cert(certificates(cert_file)?, key);
    config.with_context(|| format!("cannot use {cert_file} with {key_file}"))
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    let found: Option<Vec<_>> =
        CertificateDer::pem_slice_iter(&read(path)?).map(Result::ok).collect();
    let found = found.filter(|found| !found.is_empty());
    found.with_context(|| format!("{path} holds no certificates in PEM"))
}

fn read(path: &str) -> Result<Vec<u8>> {
    let failed = || format!("cannot read {path:?}");
    let metadata = std::fs::metadata(path).with_context(failed)?;
    let is_fit = metadata.is_file() && metadata.len() <= LARGEST_FILE;
    ensure!(is_fit, "{path} is not a regular file of at most 4 MiB");
    std::fs::read(path).with_context(failed)
}

#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    own: Vec<CertificateDer<'static>>,
    trusts_any: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if !self.trusts_any {
            let (parsed, all) = (ParsedCertificate::try_from(leaf)?, self.algorithms.all);
            match verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, chain, now, all) {
                // `openssl req -x509` marks a server's certificate as an authority. Go takes one
                // that is itself trusted, and webpki objects only after it has checked the dates.
                Err(Error::InvalidCertificate(CertificateError::Other(_)))
                    if self.own.contains(leaf) => {}
                verdict => verdict?,
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
