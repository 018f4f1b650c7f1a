//! Certificates for servers that Kubernetes calls. Each signs itself, and is its own CA bundle.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use rackwright_mesh::pki::Validity;
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use serde_json::{Value, json};

use crate::error::{Error, Result};

const HOST_ANNOTATION: &str = "rackwright.io/host";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const DAYS: u32 = 3650;

/// It has no `Debug`, because it holds the key.
#[derive(Clone, Default)]
pub struct Certificate {
    /// The name or address that it is good for.
    pub host: String,
    pub pem: Vec<u8>,
    pub key_pem: Vec<u8>,
}

impl Certificate {
    pub fn generate(host: &str) -> Result<Self> {
        let generate = || -> Result<Self, rcgen::Error> {
            let (key, now) = (KeyPair::generate()?, SystemTime::now());
            let mut params = CertificateParams::new([host.to_owned()])?;
            params.distinguished_name.push(DnType::CommonName, "Rackwright");
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            // Backdated, for peers whose clocks run behind.
            params.not_before = (now - DAY).into();
            params.not_after = (now + DAY * DAYS).into();
            let pem = params.self_signed(&key)?.pem().into();
            Ok(Self { host: host.into(), pem, key_pem: key.serialize_pem().into() })
        };
        generate().map_err(|error| {
            Error::Refused(format!("cannot make a certificate for {host}: {error}"))
        })
    }

    /// Reads what [`Self::secret`] wrote.
    pub fn of(secret: &Secret) -> Option<Self> {
        let file = |name| Some(secret.data.as_ref()?.get(name)?.0.clone());
        Some(Self {
            host: secret.annotations().get(HOST_ANNOTATION)?.clone(),
            pem: file("tls.crt")?,
            key_pem: file("tls.key")?,
        })
    }

    /// None if it is damaged.
    pub fn validity(&self) -> Option<Validity> {
        Validity::of_pem(str::from_utf8(&self.pem).ok()?).ok()
    }

    /// Whether it is for `host`, and has over a third of its life left.
    pub fn is_good_for(&self, host: &str) -> bool {
        self.host == host && self.validity().is_some_and(|it| !it.is_due(SystemTime::now()))
    }

    /// A Secret that lacks its name.
    pub fn secret(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"annotations": {HOST_ANNOTATION: self.host}},
            "type": "kubernetes.io/tls",
            "data": {"tls.crt": self.bundle(), "tls.key": BASE64_STANDARD.encode(&self.key_pem)},
        })
    }

    /// For a webhook's `caBundle`.
    pub fn bundle(&self) -> String {
        BASE64_STANDARD.encode(&self.pem)
    }
}
