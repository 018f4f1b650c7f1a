//! The built-in certificate authority, and identities as files.

use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use anyhow::{Context, Result};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, SanType,
};

use crate::{Role, files};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const AUTHORITY_DAYS: u32 = 3650;
const IDENTITY_DAYS: u32 = 825;

/// Signs the certificates of one mesh.
pub struct Authority {
    certificate_pem: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    /// Makes a new authority, as one PEM text that holds its certificate and then its key.
    pub fn generate_pem() -> Result<String> {
        let key = new_key()?;
        let mut params = params("Rackwright CA", AUTHORITY_DAYS);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(params.self_signed(&key)?.pem() + &key.serialize_pem())
    }

    pub fn from_pem(pem: &str) -> Result<Self> {
        let key_start = pem
            .find("-----BEGIN PRIVATE KEY-----")
            .context("no private key follows the certificate")?;
        let (certificate, key) = pem.split_at(key_start);
        Ok(Self {
            certificate_pem: certificate.to_owned(),
            issuer: Issuer::from_ca_cert_pem(certificate, KeyPair::from_pem(key)?)?,
        })
    }

    /// Opens the authority kept in `directory`, making it on first use.
    pub fn open(directory: &Path) -> Result<Self> {
        let path = directory.join("authority.pem");
        let open = || {
            let generate =
                || Self::generate_pem().map(String::into_bytes).map_err(io::Error::other);
            Self::from_pem(str::from_utf8(&files::read_or_create(&path, generate)?)?)
        };
        open().with_context(|| format!("cannot open the certificate authority {}", path.display()))
    }

    /// Issues the identity of one part or user.
    pub fn issue(&self, role: Role) -> Result<Identity> {
        let served: Vec<_> =
            Role::SERVICES.into_iter().filter(|service| *service == role).collect();
        self.sign(Some(role), &served)
    }

    /// Issues the identity of a listener that serves every service. It has no role as a client.
    pub fn issue_for_all_services(&self) -> Result<Identity> {
        self.sign(None, &Role::SERVICES)
    }

    fn sign(&self, role: Option<Role>, served: &[Role]) -> Result<Identity> {
        let mut params = params(role.map_or("services", Role::name), IDENTITY_DAYS);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.use_authority_key_identifier_extension = true;
        if let Some(role) = role {
            params.extended_key_usages.push(ExtendedKeyUsagePurpose::ClientAuth);
            params.subject_alt_names.push(SanType::URI(role.uri().try_into()?));
        }
        if !served.is_empty() {
            params.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
            // Loopback names let grpcurl and the like in through a local or forwarded port.
            let loopback = ["localhost", "127.0.0.1", "::1"].map(String::from);
            let names: Vec<_> =
                served.iter().map(|service| service.server_name()).chain(loopback).collect();
            params.subject_alt_names.extend(CertificateParams::new(names)?.subject_alt_names);
        }
        let key = new_key()?;
        Ok(Identity {
            ca_pem: self.certificate_pem.clone(),
            certificate_pem: params.signed_by(&key, &self.issuer)?.pem(),
            key_pem: key.serialize_pem(),
        })
    }
}

fn params(common_name: &str, days: u32) -> CertificateParams {
    let now = SystemTime::now();
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    // Backdated, for peers whose clocks run behind.
    params.not_before = (now - DAY).into();
    params.not_after = (now + DAY * days).into();
    params
}

/// A certificate, its key, and the authority that peers must be signed by.
#[derive(Clone)]
pub struct Identity {
    pub ca_pem: String,
    pub certificate_pem: String,
    pub key_pem: String,
}

impl Identity {
    /// Reads a directory laid out like a Kubernetes TLS Secret.
    pub fn load(directory: &Path) -> Result<Self> {
        let read = |name: &str| {
            let path = directory.join(name);
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
        };
        Ok(Self {
            ca_pem: read("ca.crt")?,
            certificate_pem: read("tls.crt")?,
            key_pem: read("tls.key")?,
        })
    }

    /// The names and contents of the files that [`Self::load`] reads.
    pub fn files(&self) -> [(&'static str, &str); 3] {
        [("ca.crt", &self.ca_pem), ("tls.crt", &self.certificate_pem), ("tls.key", &self.key_pem)]
    }

    pub fn save(&self, directory: &Path) -> Result<()> {
        self.files().into_iter().try_for_each(|(name, content)| {
            let path = directory.join(name);
            files::write_private(&path, content.as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))
        })
    }
}

/// ring has assembly for P-256, and none for rcgen's default, P-384.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}
