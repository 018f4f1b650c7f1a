//! Whether an identity can be used, and for how long.

use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, bail, ensure};
use humantime::format_rfc3339_seconds;
use prometheus::IntGaugeVec;
use rustls::CertificateError;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::UnixTime;
use x509_parser::certificate::X509Certificate;
use x509_parser::time::ASN1Time;

use crate::pki::Identity;
use crate::{Role, metrics, tls};

static EXPIRY: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauge(
        "rackwright_certificate_expiry_timestamp_seconds",
        "When a certificate in use expires, in seconds since 1970.",
        &["role", "certificate"],
    )
});

/// The life of a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Validity {
    pub from: SystemTime,
    pub until: SystemTime,
}

impl Validity {
    /// Of the first certificate in `pem`.
    pub fn of_pem(pem: &str) -> Result<Self> {
        Ok(Self::of(&parse(&tls::certificates(pem)?[0])?))
    }

    pub(crate) fn of(certificate: &X509Certificate<'_>) -> Self {
        let time = |it: ASN1Time| {
            UNIX_EPOCH + Duration::from_secs(it.timestamp().try_into().unwrap_or_default())
        };
        let validity = certificate.validity();
        Self { from: time(validity.not_before), until: time(validity.not_after) }
    }

    /// Whether two thirds of it are over.
    pub fn is_due(self, now: SystemTime) -> bool {
        now >= self.until - self.until.duration_since(self.from).unwrap_or_default() / 3
    }

    /// Sets the metric of expiry.
    pub fn publish(self, role: &str, certificate: &str) {
        let seconds = self.until.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        EXPIRY.with_label_values(&[role, certificate]).set(seconds.try_into().unwrap_or(i64::MAX));
    }

    pub(crate) fn expiry(self) -> String {
        format!("expired at {}", format_rfc3339_seconds(self.until))
    }

    fn require(self, what: &str, now: SystemTime) -> Result<()> {
        ensure!(now <= self.until, "{what} {}", self.expiry());
        ensure!(
            now >= self.from,
            "{what} is not valid before {} (is this machine's clock right?)",
            format_rfc3339_seconds(self.from)
        );
        Ok(())
    }
}

/// What an identity says of itself.
#[derive(Clone, Copy, Debug)]
pub struct Findings {
    pub role: Option<Role>,
    /// Of the certificate in its chain that ends first.
    pub certificate: Validity,
    /// Of the authority in its bundle that signed it.
    pub authority: Validity,
}

/// Judges the identity in `directory` as a start would, and changes nothing. Without a `role`, any
/// will do.
pub fn inspect(directory: &Path, role: Option<Role>, now: SystemTime) -> Result<Findings> {
    Identity::load(directory)?.judge_in(directory, role, now)
}

impl Identity {
    pub(crate) fn judge_in(
        &self,
        directory: &Path,
        role: Option<Role>,
        now: SystemTime,
    ) -> Result<Findings> {
        self.judge(role, now)
            .with_context(|| format!("cannot use the TLS identity in {}", directory.display()))
    }

    /// Fails on whatever would have a peer with the same authorities refuse this identity.
    pub(crate) fn judge(&self, role: Option<Role>, now: SystemTime) -> Result<Findings> {
        let chain = self.certified_key()?.cert;
        let found = self.findings()?;
        Validity::of(&parse(&chain[0])?).require("the certificate", now)?;
        found.certificate.require("an intermediate certificate", now)?;
        found.authority.require("the certificate of its authority", now)?;
        match (role, found.role) {
            (Some(role), None) => bail!("the certificate lacks the URI {}", role.uri()),
            (Some(role), Some(other)) if role != other => {
                bail!("the certificate is for the role {other}, and this is {role}")
            }
            _ => {}
        }

        let time = UnixTime::since_unix_epoch(now.duration_since(UNIX_EPOCH)?);
        let (own, intermediates) = (&chain[0], &chain[1..]);
        self.client_verifier()?
            .verify_client_cert(own, intermediates, time)
            .map_err(|error| refusal(error, "a client"))?;
        if let Some(service) = role.filter(|role| Role::SERVICES.contains(role)) {
            let name = service.server_name();
            WebPkiServerVerifier::builder_with_provider(self.roots()?, tls::PROVIDER.clone())
                .build()?
                .verify_server_cert(own, intermediates, &name.as_str().try_into()?, &[], time)
                .map_err(|error| refusal(error, &format!("the server {name}")))?;
        }
        Ok(found)
    }

    pub(crate) fn findings(&self) -> Result<Findings> {
        let chain = tls::certificates(&self.certificate_pem).context("tls.crt")?;
        let chain: Vec<_> =
            chain.iter().map(|der| parse(der)).collect::<Result<_>>().context("tls.crt")?;
        let bundle = tls::certificates(&self.ca_pem).context("ca.crt")?;
        let bundle: Vec<_> =
            bundle.iter().map(|der| parse(der)).collect::<Result<_>>().context("ca.crt")?;
        // The authorities in a bundle may all have one name.
        let signers = bundle.iter().filter(|authority| {
            chain.iter().any(|it| {
                it.issuer() == authority.subject()
                    && it.verify_signature(Some(authority.public_key())).is_ok()
            })
        });
        let first_to_end = chain.iter().map(Validity::of).min_by_key(|it| it.until);
        Ok(Findings {
            role: Role::of(&chain[0]),
            certificate: first_to_end.context("tls.crt is empty")?,
            authority: signers.map(Validity::of).max_by_key(|it| it.until).context(UNSIGNED)?,
        })
    }
}

const UNSIGNED: &str = "no authority in ca.crt has signed tls.crt";

fn parse(der: &[u8]) -> Result<X509Certificate<'_>> {
    Ok(x509_parser::parse_x509_certificate(der).context("a certificate is damaged")?.1)
}

fn refusal(error: rustls::Error, purpose: &str) -> anyhow::Error {
    match error {
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => anyhow!(UNSIGNED),
        rustls::Error::InvalidCertificate(cause) => {
            anyhow!("the certificate will not do for {purpose}: {cause}")
        }
        other => other.into(),
    }
}
