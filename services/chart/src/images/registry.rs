//! One image at one registry.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::{StreamExt, TryStreamExt};
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use serde::Deserialize;
use tokio::time::timeout;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tokio_util::sync::CancellationToken;

use super::access::Access;
use super::layer::Layer;
use super::mirrors::Place;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For the manifests at one place, and for any silence within a layer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const LAYER_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const MOST_LAYERS: usize = 512;
const DEEPEST_INDEX: usize = 3;
const MEDIA_TYPES: &[&str] = &[
    OCI_IMAGE_MEDIA_TYPE,
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
];

pub struct Image {
    client: Client,
    reference: Reference,
    layers: Vec<String>,
}

#[derive(Deserialize)]
struct Manifest {
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    platform: Option<Platform>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
}

/// A failure in words that hold nothing of a request or a reply, and what else may be tried.
enum Failure {
    NoTls(String),
    /// Registries also say that an image is unknown when they mean that it is not yours.
    Refused(String),
    Other(String),
}

impl Image {
    /// Tries the mirrors, then the registry itself.
    pub async fn open(reference: &Reference, access: &Access) -> Result<Self> {
        let mut failures = Vec::new();
        for place in access.mirrors.places(reference)? {
            let cause = match timeout(ANSWER_TIMEOUT, Self::open_at(&place, access)).await {
                Ok(Ok(image)) => return Ok(image),
                Ok(Err(failure)) => failure.words(),
                Err(_) => "no answer within 30s".into(),
            };
            failures.push(format!("{}: {cause}", place.reference.registry()));
        }
        bail!(failures.join("; "))
    }

    async fn open_at(place: &Place, access: &Access) -> Result<Self, Failure> {
        let may_be_plain = place.is_insecure || is_loopback(place.reference.registry());
        match Self::log_in(place, access, ClientProtocol::Https).await {
            Err(Failure::NoTls(_)) if may_be_plain => {
                Self::log_in(place, access, ClientProtocol::Http).await
            }
            opened => opened,
        }
    }

    /// Tries each login that fits, as a kubelet does, and then none.
    async fn log_in(
        place: &Place,
        access: &Access,
        protocol: ClientProtocol,
    ) -> Result<Self, Failure> {
        let mut first_refusal = None;
        let logins = access.credentials.logins(&place.reference);
        for login in logins.into_iter().chain([RegistryAuth::Anonymous]) {
            let authorities = access
                .authorities
                .iter()
                .map(|it| Certificate { encoding: CertificateEncoding::Der, data: it.to_vec() });
            // A client keeps the first login that it is given.
            let client = Client::try_from(ClientConfig {
                protocol: protocol.clone(),
                accept_invalid_certificates: place.is_insecure,
                extra_root_certificates: authorities.collect(),
                connect_timeout: Some(CONNECT_TIMEOUT),
                read_timeout: Some(ANSWER_TIMEOUT),
                ..ClientConfig::default()
            })?;
            match list_layers(&client, &place.reference, &login).await {
                Ok(layers) => {
                    return Ok(Self { client, reference: place.reference.clone(), layers });
                }
                Err(Failure::Refused(words)) => first_refusal = first_refusal.or(Some(words)),
                Err(failure) => return Err(failure),
            }
        }
        Err(Failure::Refused(first_refusal.unwrap_or_default()))
    }

    pub fn repository(&self) -> String {
        format!("{}/{}", self.reference.registry(), self.reference.repository())
    }

    /// Digests, oldest first.
    pub fn layers(&self) -> &[String] {
        &self.layers
    }

    pub async fn layer(&self, digest: &str) -> Result<Arc<Layer>> {
        let blob = self.client.pull_blob_stream(&self.reference, digest).await;
        let blob = blob.map_err(|error| anyhow!(Failure::from(error).words()))?;
        // Ends the thread when this future is dropped or out of time.
        let abandoned = CancellationToken::new();
        let _guard = abandoned.clone().drop_guard();
        let blob = blob
            .map_err(|error| std::io::Error::other(root_cause(&error)))
            .take_until(abandoned.cancelled_owned())
            .fuse();
        let blob = SyncIoBridge::new(StreamReader::new(Box::pin(blob)));
        let scan = tokio::task::spawn_blocking(|| Layer::scan(blob));
        Ok(timeout(LAYER_TIMEOUT, scan).await.ok().context("not read within 15m")???.into())
    }
}

async fn list_layers(
    client: &Client,
    reference: &Reference,
    login: &RegistryAuth,
) -> Result<Vec<String>, Failure> {
    let other = |words: &str| Failure::Other(words.into());
    client.auth(reference, login, RegistryOperation::Pull).await?;
    let mut reference = reference.clone();
    for _ in 0..DEEPEST_INDEX {
        let (body, _) = client.pull_manifest_raw(&reference, login, MEDIA_TYPES).await?;
        let entries = match serde_json::from_slice(&body) {
            Ok(Manifest { layers: Some(layers), .. }) if layers.len() > MOST_LAYERS => {
                return Err(Failure::Other(format!("the image has over {MOST_LAYERS} layers")));
            }
            Ok(Manifest { layers: Some(layers), .. }) => {
                return layers.into_iter().map(Descriptor::checked_digest).collect();
            }
            Ok(Manifest { manifests: Some(entries), .. }) => entries,
            _ => return Err(other("the answer is not an OCI or Docker schema 2 manifest")),
        };
        let ours = entries.into_iter().find(|entry| {
            let platform = entry.platform.as_ref();
            platform.is_none_or(|it| it.os == "linux" && it.architecture == architecture())
        });
        let missing = || Failure::Other(format!("the image is not for linux/{}", architecture()));
        reference = reference.clone_with_digest(ours.ok_or_else(missing)?.checked_digest()?);
    }
    Err(other("the image's indexes are nested too deeply"))
}

impl Descriptor {
    /// It becomes part of a URL, and of messages.
    fn checked_digest(self) -> Result<String, Failure> {
        match format!("image@{}", self.digest).parse::<Reference>() {
            Ok(_) => Ok(self.digest),
            Err(_) => Err(Failure::Other("the manifest has a malformed digest".into())),
        }
    }
}

impl Failure {
    fn words(self) -> String {
        let (Self::NoTls(words) | Self::Refused(words) | Self::Other(words)) = self;
        words
    }
}

impl From<OciDistributionError> for Failure {
    fn from(error: OciDistributionError) -> Self {
        use OciDistributionError::*;
        use oci_client::errors::OciErrorCode as Code;
        let denied = || Self::Refused("access is denied; check the pull secrets".into());
        let unknown = || Self::Refused("not found".into());
        match error {
            RequestError(error) => {
                let (is_connect, words) = (error.is_connect(), root_cause(&error.without_url()));
                if is_connect && !words.contains("certificate") {
                    Self::NoTls(words)
                } else {
                    Self::Other(words)
                }
            }
            AuthenticationFailure(_) | UnauthorizedError { .. } | ServerError { code: 403, .. } => {
                denied()
            }
            ServerError { code: 404, .. } => unknown(),
            ServerError { code, .. } => Self::Other(format!("the answer has status {code}")),
            RegistryError { envelope, .. } => match envelope.errors.first().map(|it| &it.code) {
                Some(Code::Unauthorized | Code::Denied) => denied(),
                Some(
                    Code::BlobUnknown | Code::ManifestUnknown | Code::NameUnknown | Code::NotFound,
                ) => unknown(),
                Some(Code::Toomanyrequests) => Self::Other("too many requests".into()),
                _ => Self::Refused("the request is refused".into()),
            },
            DigestError(_) => Self::Other("the content does not match its digest".into()),
            _ => Self::Other("the answer is not that of an image registry".into()),
        }
    }
}

/// The outer errors quote URLs, which are signed after a redirect.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = anyhow::Chain::new(error).last().map(ToString::to_string).unwrap_or_default();
    // rustls goes on to tell the present time, which would change a status at each try.
    root.split(": verification time").next().unwrap_or_default().to_owned()
}

fn is_loopback(registry: &str) -> bool {
    let host = registry.split(':').next().unwrap_or_default();
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// This machine's, as images name it.
pub fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        same => same,
    }
}
