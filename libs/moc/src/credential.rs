//! A client certificate: how it is got, and how it is renewed.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{CertificateParams, CustomExtension, DistinguishedName, DnType, Issuer, KeyPair};
use rsa::PrivateKey;
use rsa::pkcs8::EncodePrivateKey;
use rsa::rand_core::UnwrapErr;
use serde::{Deserialize, Serialize};
use tonic::Request;
use x509_parser::certificate::Validity;

use crate::agent::{Address, READ_DEADLINE, within};
use crate::ticket::decode_pem;
use crate::wire::security::authentication_agent_client::AuthenticationAgentClient;
use crate::wire::security::identity_agent_client::IdentityAgentClient;
use crate::wire::security::*;
use crate::{Error, Ticket};

/// Carries the proof that a renewal's new key belongs to the holder of the old one.
pub const RENEWAL_EXTENSION: [u64; 10] = [1, 3, 6, 1, 4, 1, 311, 104, 1, 1];
/// The agent's own clients use RSA, and it is not known to take anything else.
const KEY_BITS: usize = 2048;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Credential {
    pub identity: String,
    pub not_before: SystemTime,
    pub not_after: SystemTime,
    pub(crate) authority: String,
    pub(crate) certificate: String,
    pub(crate) key: String,
}

impl Credential {
    pub async fn log_in(address: &Address, ticket: &Ticket) -> Result<Self, Error> {
        let key = new_key().await.map_err(Error::failed)?;
        let pem = signing_request(&ticket.identity, &key, Vec::new()).map_err(Error::failed)?;
        let identity =
            Identity { name: ticket.identity.clone(), certificates: [(String::new(), pem)].into() };
        let mut request = Request::new(LoginQuery { identity: Some(identity) });
        request.metadata_mut().insert("authorization", ticket.token.clone());

        let channel = address.for_login(&ticket.authority).map_err(Error::failed)?;
        let mut client = AuthenticationAgentClient::new(channel);
        let reply = within(READ_DEADLINE, client.login(request));
        let certificate = decode_pem(&reply.await?.into_inner().certificate).unwrap_or_default();
        Self::new(&ticket.identity, &ticket.authority, certificate, &key).map_err(Error::failed)
    }

    pub async fn renew(&self, address: &Address) -> Result<Self, Error> {
        let key = new_key().await.map_err(Error::failed)?;
        let proof = self.vouch_for(&key).map_err(Error::failed)?;
        let request = SigningRequest {
            name: self.identity.clone(),
            pem: signing_request(&self.identity, &key, vec![proof]).map_err(Error::failed)?,
            old_certificate: BASE64_STANDARD.encode(&self.certificate),
        };
        let query = RenewalQuery {
            identity: self.identity.clone(),
            requests: vec![request],
            operation: CertificateOperation::Renew.into(),
        };
        let mut client = IdentityAgentClient::new(address.with(self).map_err(Error::failed)?);
        let reply = within(READ_DEADLINE, client.operate_certificates(query)).await?.into_inner();
        let certificate = reply.certificates.into_iter().next().unwrap_or_default().pem;
        Self::new(&self.identity, &self.authority, certificate, &key).map_err(Error::failed)
    }

    /// When 30% of its lifetime is left.
    pub fn renew_time(&self) -> SystemTime {
        let lifetime = self.not_after.duration_since(self.not_before).unwrap_or_default();
        self.not_before + lifetime.mul_f64(0.7)
    }

    fn new(identity: &str, authority: &str, certificate: String, key: &KeyPair) -> Result<Self> {
        let Validity { not_before, not_after } =
            validity(&certificate).context("the agent's reply holds no certificate")?;
        let time = |seconds: i64| {
            SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.try_into().unwrap_or_default())
        };
        Ok(Self {
            identity: identity.into(),
            not_before: time(not_before.timestamp()),
            not_after: time(not_after.timestamp()),
            authority: authority.into(),
            certificate,
            key: key.serialize_pem(),
        })
    }

    /// A certificate for `key` that this one has signed, and then this one. Both are PEM, not DER.
    fn vouch_for(&self, key: &KeyPair) -> Result<CustomExtension> {
        let issuer = Issuer::from_ca_cert_pem(&self.certificate, KeyPair::from_pem(&self.key)?)?;
        let mut params = CertificateParams::default();
        params.distinguished_name = common_name("CSR Key");
        params.serial_number = Some(1.into());
        (params.not_before, params.not_after) = (SystemTime::now().into(), self.not_after.into());
        let chain = params.signed_by(key, &issuer)?.pem() + &self.certificate;
        Ok(CustomExtension::from_oid_content(&RENEWAL_EXTENSION, chain.into_bytes()))
    }
}

async fn new_key() -> Result<KeyPair> {
    let search = || PrivateKey::new(&mut UnwrapErr(getrandom::SysRng), KEY_BITS);
    let key = tokio::task::spawn_blocking(search).await??;
    Ok(KeyPair::try_from(key.to_pkcs8_der()?.as_bytes())?)
}

/// A pod's own name and address change, and nobody dials a client, so it names only loopback.
fn signing_request(name: &str, key: &KeyPair, extensions: Vec<CustomExtension>) -> Result<String> {
    let mut params = CertificateParams::new(["localhost", "127.0.0.1"].map(String::from))?;
    params.distinguished_name = common_name(name);
    params.custom_extensions = extensions;
    Ok(params.serialize_request(key)?.pem()?)
}

fn common_name(name: &str) -> DistinguishedName {
    let mut subject = DistinguishedName::new();
    subject.push(DnType::CommonName, name);
    subject
}

fn validity(pem: &str) -> Option<Validity> {
    let (_, pem) = x509_parser::pem::parse_x509_pem(pem.as_bytes()).ok()?;
    Some(pem.parse_x509().ok()?.validity().clone())
}
