//! Which certificates are accepted.

use std::fmt::Display;
use std::sync::Arc;

use ring::digest::{SHA256, digest};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, verify_server_cert_signed_by_trust_anchor};
use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, OtherError, RootCertStore,
    SignatureScheme,
};

use super::tls_sessions::TlsSessions;
use crate::error::{Error, ErrorKind};
use crate::settings::Trust;

pub type Certificate = CertificateDer<'static>;

/// Why a certificate was not accepted, and what it takes to pin it.
#[derive(Debug, thiserror::Error)]
#[error("{why}; its SHA-256 is {sha256}")]
pub struct Rejection {
    why: String,
    sha256: String,
}

/// The SHA-256 of a certificate, in hex.
pub fn fingerprint(certificate: &[u8]) -> String {
    hex::encode(digest(&SHA256, certificate))
}

pub fn setup_failure(cause: impl Display) -> Error {
    Error::new(ErrorKind::Tls, format!("cannot set up TLS: {cause}"))
}

pub fn parse_bundle(pem: &[u8], title: &str) -> Result<Vec<Certificate>, Error> {
    let invalid = |why: String| Error::new(ErrorKind::Tls, format!("{title} are unusable: {why}"));
    let bundle: Vec<_> = Certificate::pem_slice_iter(pem)
        .collect::<Result<_, _>>()
        .map_err(|error| invalid(error.to_string()))?;
    if bundle.is_empty() && !pem.is_empty() {
        return Err(invalid("there is no PEM certificate among them".to_owned()));
    }
    for certificate in &bundle {
        let added = RootCertStore::empty().add(certificate.clone());
        added.map_err(|error| invalid(error.to_string()))?;
    }
    Ok(bundle)
}

/// For [`Trust::Verify`], reads the system's roots from disk, and adds `extra`.
pub fn client_config(trust: &Trust, extra: &[Certificate]) -> Result<ClientConfig, Error> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, and nor have BMCs")]
    let mut provider = crypto::ring::default_provider();
    // The default puts P-384 first, which alone costs more than all the rest of a poll.
    provider.kx_groups = vec![X25519, SECP256R1, SECP384R1];
    let provider = Arc::new(provider);
    let vouched = |system: Vec<Certificate>, listed: Vec<Certificate>| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(system.into_iter().chain(listed.iter().cloned()));
        Rule::Vouched { roots, listed }
    };
    let rule = match trust {
        Trust::Any => Rule::Any,
        Trust::Pinned(sha256) => Rule::Pinned(*sha256),
        Trust::Verify => vouched(rustls_native_certs::load_native_certs().certs, extra.to_vec()),
        Trust::Authorities(pem) => {
            vouched(Vec::new(), parse_bundle(pem, "the host's authorities")?)
        }
    };
    let verifier = Verifier { rule, algorithms: provider.signature_verification_algorithms };
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(setup_failure)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.resumption = Resumption::store(Arc::new(TlsSessions::default()));
    Ok(config)
}

#[derive(Debug)]
struct Verifier {
    rule: Rule,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
enum Rule {
    Any,
    Pinned([u8; 32]),
    Vouched {
        roots: RootCertStore,
        /// Accepted as they are: a factory certificate seldom bears the name that the BMC has now.
        listed: Vec<Certificate>,
    },
}

// With `Trust::Any` handshake signatures go unchecked too. They would prove possession of a key
// that nobody vouches for, and checking them fails on the X.509 v1 certificates of old BMCs.
impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verdict = match &self.rule {
            Rule::Any => Ok(()),
            Rule::Pinned(sha256) if digest(&SHA256, end_entity).as_ref() == sha256 => Ok(()),
            Rule::Pinned(_) => Err("it is not the pinned one".to_owned()),
            Rule::Vouched { listed, .. } if listed.iter().any(|it| **it == **end_entity) => Ok(()),
            Rule::Vouched { roots, .. } => ParsedCertificate::try_from(end_entity)
                .and_then(|leaf| {
                    let all = self.algorithms.all;
                    verify_server_cert_signed_by_trust_anchor(
                        &leaf,
                        roots,
                        intermediates,
                        now,
                        all,
                    )?;
                    rustls::client::verify_server_name(&leaf, name)
                })
                .map_err(|error| error.to_string()),
        };
        verdict.map(|()| ServerCertVerified::assertion()).map_err(|why| {
            let rejection = Rejection { why, sha256: fingerprint(end_entity) };
            CertificateError::Other(OtherError(Arc::new(rejection))).into()
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.rule {
            Rule::Any => Ok(HandshakeSignatureValid::assertion()),
            _ => crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.rule {
            Rule::Any => Ok(HandshakeSignatureValid::assertion()),
            _ => crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
