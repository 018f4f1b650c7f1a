//! Which certificates are accepted.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::error::{Error, ErrorKind};
use crate::settings::Trust;

pub type Certificate = CertificateDer<'static>;

pub fn parse_bundle(pem: &[u8]) -> Result<Vec<Certificate>, Error> {
    let invalid = |why: String| {
        Error::new(ErrorKind::Tls, format!("the extra certificates for BMCs are unusable: {why}"))
    };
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

/// For [`Trust::Verify`], reads the system's roots from disk.
pub fn client_config(trust: Trust, extra: &[Certificate]) -> Result<ClientConfig, rustls::Error> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, and nor have BMCs")]
    let provider = Arc::new(crypto::ring::default_provider());
    let mut roots = RootCertStore::empty();
    if trust == Trust::Verify {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        roots.add_parsable_certificates(extra.iter().cloned());
    }
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { trust, roots, pinned: extra.to_vec(), algorithms };
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    roots: RootCertStore,
    /// Accepted as they are: a factory certificate seldom bears the name that the BMC has now.
    pinned: Vec<Certificate>,
    algorithms: WebPkiSupportedAlgorithms,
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
        if self.trust == Trust::Verify && !self.pinned.iter().any(|pin| **pin == **end_entity) {
            let leaf = ParsedCertificate::try_from(end_entity)?;
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &leaf,
                &self.roots,
                intermediates,
                now,
                algorithms,
            )?;
            rustls::client::verify_server_name(&leaf, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.trust {
            Trust::Any => Ok(HandshakeSignatureValid::assertion()),
            Trust::Verify => {
                crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
            }
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.trust {
            Trust::Any => Ok(HandshakeSignatureValid::assertion()),
            Trust::Verify => {
                crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms)
            }
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
