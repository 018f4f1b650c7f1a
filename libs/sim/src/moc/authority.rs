//! The agent's certificate authority.

use std::time::{Duration, SystemTime};

use rackwright_moc::RENEWAL_EXTENSION;
use rackwright_moc::wire::ErrorCode::{Expired, Failed, InvalidInput};
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose, SubjectPublicKeyInfo,
};
use tonic::transport::Identity;
use x509_parser::cri_attributes::ParsedCriAttribute;
use x509_parser::pem::Pem;
use x509_parser::prelude::{FromDer, X509Certificate, X509CertificationRequest, X509Name};

use super::refusal::{Outcome, refusal, require};

pub struct Authority {
    pub certificate: Certificate,
    pub server: Identity,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub fn new(host: &str) -> Result<Self, rcgen::Error> {
        let (mut params, key) = (named("Simulated cloud agent authority"), KeyPair::generate()?);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        let certificate = params.self_signed(&key)?;
        let issuer = Issuer::new(params, key);

        let key = KeyPair::generate()?;
        let server = CertificateParams::new([host.to_owned()])?.signed_by(&key, &issuer)?;
        Ok(Self {
            certificate,
            server: Identity::from_pem(server.pem(), key.serialize_pem()),
            issuer,
        })
    }

    /// Returns the certificate in PEM.
    pub fn sign(&self, request: &str, identity: &str, lifetime: Duration) -> Outcome<String> {
        let der = first_block(request.as_bytes(), "CERTIFICATE REQUEST")?;
        let request = signing_request(&der)?;
        let is_named = common_name(&request.certification_request_info.subject) == identity;
        require(is_named, InvalidInput, "the signing request is for another identity")?;
        self.issue(&request, identity, lifetime)
    }

    /// `old` is the certificate that the caller has shown, in DER.
    pub fn renew(&self, request: &str, old: &[u8]) -> Outcome<String> {
        let der = first_block(request.as_bytes(), "CERTIFICATE REQUEST")?;
        let request = signing_request(&der)?;
        let chain = blocks(renewal_extension(&request), "CERTIFICATE");
        let [voucher, renewed, ..] = chain.as_slice() else {
            return Err(refusal(InvalidInput, "a renewal needs two certificates in its extension"));
        };
        require(renewed == old, InvalidInput, "the certificate to renew is not the caller's")?;

        let (voucher, renewed) = (certificate(voucher)?, certificate(renewed)?);
        require(renewed.validity().is_valid(), Expired, "the certificate to renew has expired")?;
        let is_ours = is_signed_by(&renewed, &certificate(self.certificate.der())?);
        require(is_ours, Failed, "the certificate to renew is from another authority")?;
        require(is_signed_by(&voucher, &renewed), Failed, "the old key has not signed the new")?;
        let is_same =
            voucher.public_key().raw == request.certification_request_info.subject_pki.raw;
        require(is_same, Failed, "the old key has signed another key than the request's")?;

        // The subject and the lifetime are the old certificate's, whatever the request says.
        let validity = renewed.validity();
        let seconds = validity.not_after.timestamp().abs_diff(validity.not_before.timestamp());
        self.issue(&request, common_name(renewed.subject()), Duration::from_secs(seconds))
    }

    fn issue(
        &self,
        request: &X509CertificationRequest,
        name: &str,
        lifetime: Duration,
    ) -> Outcome<String> {
        let (mut params, now) = (named(name), SystemTime::now());
        (params.not_before, params.not_after) = (now.into(), (now + lifetime).into());
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        SubjectPublicKeyInfo::from_der(request.certification_request_info.subject_pki.raw)
            .and_then(|key| params.signed_by(&key, &self.issuer))
            .map(|certificate| certificate.pem())
            .map_err(|error| refusal(Failed, format!("cannot sign: {error}")))
    }
}

pub fn certificate(der: &[u8]) -> Outcome<X509Certificate<'_>> {
    let parsed = X509Certificate::from_der(der);
    Ok(parsed.map_err(|_| refusal(InvalidInput, "a certificate cannot be read"))?.1)
}

pub fn first_block(pem: &[u8], label: &str) -> Outcome<Vec<u8>> {
    let first = blocks(pem, label).into_iter().next();
    first.ok_or_else(|| refusal(InvalidInput, format!("expected a {label} in PEM")))
}

fn blocks(pem: &[u8], label: &str) -> Vec<Vec<u8>> {
    let all = Pem::iter_from_buffer(pem).map_while(Result::ok);
    all.filter(|block| block.label == label).map(|block| block.contents).collect()
}

fn signing_request(der: &[u8]) -> Outcome<X509CertificationRequest<'_>> {
    let (_, request) = X509CertificationRequest::from_der(der)
        .map_err(|_| refusal(InvalidInput, "the signing request cannot be read"))?;
    let is_signed = request.verify_signature().is_ok();
    require(is_signed, InvalidInput, "the signing request has a wrong signature")?;
    Ok(request)
}

fn renewal_extension<'a>(request: &'a X509CertificationRequest) -> &'a [u8] {
    let attributes = request.certification_request_info.iter_attributes();
    let mut extensions = attributes.flat_map(|attribute| match attribute.parsed_attribute() {
        ParsedCriAttribute::ExtensionRequest(wanted) => wanted.extensions.as_slice(),
        _ => &[],
    });
    let found = extensions.find(|it| it.oid.iter().is_some_and(|arcs| arcs.eq(RENEWAL_EXTENSION)));
    found.map_or(&[], |extension| extension.value)
}

fn is_signed_by(certificate: &X509Certificate, signer: &X509Certificate) -> bool {
    certificate.verify_signature(Some(signer.public_key())).is_ok()
}

fn common_name<'a>(subject: &'a X509Name) -> &'a str {
    subject.iter_common_name().find_map(|name| name.as_str().ok()).unwrap_or_default()
}

fn named(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}
