//! The built-in certificate authority, and identities as files.

use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, SanType,
};

pub use crate::validity::{Findings, Validity, inspect};
use crate::{Role, files, tls};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const AUTHORITY_FILE: &str = "authority.pem";
const AUTHORITY_NAME: &str = "Rackwright CA";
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
        Self::self_signed(&new_key()?, SystemTime::now())
    }

    pub(crate) fn self_signed(key: &KeyPair, now: SystemTime) -> Result<String> {
        let mut params = params(AUTHORITY_NAME, now, AUTHORITY_DAYS);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(params.self_signed(key)?.pem() + &key.serialize_pem())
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

    /// The text for [`Self::from_pem`] with a new certificate, if that is due. Name and key stay,
    /// so whoever trusts the old certificate trusts what is signed under the new one. An authority
    /// that was made elsewhere is not ours to prolong.
    pub fn renewed_pem(&self, now: SystemTime) -> Result<Option<String>> {
        let der = tls::certificates(&self.certificate_pem)?.remove(0);
        let (_, certificate) = x509_parser::parse_x509_certificate(&der)?;
        let is_ours = certificate.issuer().to_string() == format!("CN={AUTHORITY_NAME}");
        let is_due = is_ours && Validity::of(&certificate).is_due(now);
        is_due.then(|| Self::self_signed(self.issuer.key(), now)).transpose()
    }

    /// Opens the authority kept in `directory`, making it on first use.
    pub fn open(directory: &Path) -> Result<Self> {
        let generate = || Self::generate_pem().map(String::into_bytes).map_err(io::Error::other);
        Self::open_with(directory, |path| files::read_or_create(path, generate))
    }

    /// Opens the authority kept in `directory`, which must be there.
    pub fn open_existing(directory: &Path) -> Result<Self> {
        Self::open_with(directory, |path| fs::read(path))
    }

    fn open_with(
        directory: &Path,
        read: impl FnOnce(&Path) -> io::Result<Vec<u8>>,
    ) -> Result<Self> {
        let path = directory.join(AUTHORITY_FILE);
        let open = || {
            let kept = Self::from_pem(str::from_utf8(&read(&path)?)?)?;
            let Some(renewed) = kept.renewed_pem(SystemTime::now())? else { return Ok(kept) };
            files::write_private(&path, renewed.as_bytes())?;
            Self::from_pem(&renewed)
        };
        open().with_context(|| format!("cannot open the certificate authority {}", path.display()))
    }

    /// Issues the identity of one part or user.
    pub fn issue(&self, role: Role) -> Result<Identity> {
        self.issue_at(role, SystemTime::now())
    }

    /// Issues an identity whose life begins at `start`.
    pub fn issue_at(&self, role: Role, start: SystemTime) -> Result<Identity> {
        let served: Vec<_> =
            Role::SERVICES.into_iter().filter(|service| *service == role).collect();
        self.sign(Some(role), &served, start)
    }

    /// Issues the identity of a listener that serves every service. It has no role as a client.
    pub fn issue_for_all_services(&self) -> Result<Identity> {
        self.sign(None, &Role::SERVICES, SystemTime::now())
    }

    /// Whether `bundle` has this authority, under its present certificate or an earlier one.
    pub fn is_in(&self, bundle: &str) -> bool {
        self.others_in(bundle).is_some()
    }

    /// Whether `identity` is sound, is from this authority, and has over a third of its life left.
    pub fn is_content_with(&self, identity: &Identity, role: Role, now: SystemTime) -> bool {
        let under_ours = Identity { ca_pem: self.certificate_pem.clone(), ..identity.clone() };
        self.is_in(&identity.ca_pem)
            && identity.ca_pem.contains(self.certificate_pem.trim())
            && under_ours.judge(Some(role), now).is_ok_and(|found| !found.certificate.is_due(now))
    }

    /// Issues the successor of an identity. If its `bundle` has other authorities beside this one,
    /// they stay: one is being replaced.
    pub fn reissue(&self, role: Role, bundle: &str) -> Result<Identity> {
        let mut identity = self.issue(role)?;
        identity.ca_pem.extend(self.others_in(bundle));
        Ok(identity)
    }

    /// Renews the identity in `directory` if it is missing, broken or due, and says whether it did.
    pub fn renew(&self, role: Role, directory: &Path) -> Result<bool> {
        let is_content = |it: Identity| self.is_content_with(&it, role, SystemTime::now());
        if Identity::load(directory).is_ok_and(is_content) {
            return Ok(false);
        }
        self.issue_into(role, directory).map(|()| true)
    }

    /// Replaces the identity in `directory`, as [`Self::reissue`] does.
    pub fn issue_into(&self, role: Role, directory: &Path) -> Result<()> {
        let path = directory.join("ca.crt");
        let bundle = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        self.reissue(role, &String::from_utf8_lossy(&bundle))?.save(directory)
    }

    /// The rest of a bundle that has this authority.
    fn others_in(&self, bundle: &str) -> Option<String> {
        let key_of = |pem: &str| {
            let der = tls::certificates(pem).ok()?.remove(0);
            Some(x509_parser::parse_x509_certificate(&der).ok()?.1.public_key().raw.to_vec())
        };
        let own = key_of(&self.certificate_pem)?;
        let (ours, others): (Vec<_>, Vec<_>) = bundle
            .split_inclusive("-----END CERTIFICATE-----")
            .filter_map(|pem| Some((key_of(pem)?, pem)))
            .partition(|(key, _)| *key == own);
        let others = others.into_iter().map(|(_, pem)| format!("{}\n", pem.trim()));
        (!ours.is_empty()).then(|| others.collect())
    }

    fn sign(&self, role: Option<Role>, served: &[Role], start: SystemTime) -> Result<Identity> {
        let own = Validity::of_pem(&self.certificate_pem)?;
        ensure!(start < own.until, "the certificate authority {}", own.expiry());
        let mut params = params(role.map_or("services", Role::name), start, IDENTITY_DAYS);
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

fn params(common_name: &str, now: SystemTime, days: u32) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    // Backdated, for peers whose clocks run behind.
    params.not_before = (now - DAY).into();
    params.not_after = (now + DAY * days).into();
    params
}

/// A certificate, its key, and the authorities that peers must be signed by.
#[derive(Clone, PartialEq, Eq)]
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
