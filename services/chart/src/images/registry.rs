//! One image at one registry.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use futures::{Stream, StreamExt};
use oci_client::Reference;
use rackwright_oci::Login;
use reqwest::Response;
use ring::digest::{self, SHA256, SHA384, SHA512};
use serde::Deserialize;
use tokio::time::timeout;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::access::Access;
use super::layer::Layer;
use super::mirrors::Place;
use crate::web::registry::{LARGEST_DOCUMENT, Session};
use crate::web::{self, Refusal, Web};

/// For the manifests at one place.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const LAYER_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const MOST_LAYERS: usize = 512;
const DEEPEST_INDEX: usize = 3;
const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
                              application/vnd.oci.image.index.v1+json, \
                              application/vnd.docker.distribution.manifest.v2+json, \
                              application/vnd.docker.distribution.manifest.list.v2+json";
const MISMATCH: &str = "the content does not match its digest";

pub struct Image {
    session: Session,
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

/// Every place has answered that it has no such image.
#[derive(Debug)]
pub struct Absent(String);

impl fmt::Display for Absent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Image {
    /// Tries the mirrors, then the registry itself.
    pub async fn open(reference: &Reference, access: &Access) -> Result<Self> {
        let (mut failures, mut is_absent) = (Vec::new(), true);
        for place in access.mirrors.places(reference)? {
            let cause = match timeout(ANSWER_TIMEOUT, Self::open_at(&place, access)).await {
                Ok(Ok(image)) => return Ok(image),
                Ok(Err(failure)) => failure,
                Err(_) => anyhow!("no answer within 30s"),
            };
            is_absent &= status(&cause) == Some(404);
            failures.push(format!("{}: {}", place.reference.registry(), words(&cause)));
        }
        let causes = failures.join("; ");
        Err(if is_absent { Error::msg(Absent(causes)) } else { anyhow!(causes) })
    }

    /// Tries each login that fits, as a kubelet does, and then none.
    async fn open_at(Place { reference, is_insecure }: &Place, access: &Access) -> Result<Self> {
        let url = Url::parse(&format!("oci://{}", reference.registry()))?;
        let web = Web::trusting(access.authorities.clone(), &url, *is_insecure).await?;
        let mut first_refusal = None;
        for login in access.credentials.logins(reference).into_iter().chain([Login::default()]) {
            let web = web.with_login(login.user.as_bytes(), login.password.as_bytes())?;
            let session = Session::open(web, &url, MANIFEST_TYPES).await?;
            match list_layers(&session, reference).await {
                Ok(layers) => return Ok(Self { session, reference: reference.clone(), layers }),
                // Registries also say that an image is unknown when they mean that it is not yours.
                Err(failure) if matches!(status(&failure), Some(400..=404)) => {
                    first_refusal.get_or_insert(failure);
                }
                Err(failure) => return Err(failure),
            }
        }
        Err(first_refusal.context("no login was tried")?)
    }

    pub fn repository(&self) -> String {
        format!("{}/{}", self.reference.registry(), self.reference.repository())
    }

    /// Digests, oldest first.
    pub fn layers(&self) -> &[String] {
        &self.layers
    }

    pub async fn layer(&self, digest: &str) -> Result<Arc<Layer>> {
        let url = self.session.url(&format!("{}/blobs/{digest}", self.reference.repository()));
        let response = self.session.get(&url).await.and_then(web::success);
        let blob = verified(response.map_err(|failure| anyhow!(words(&failure)))?, digest.into());
        // Ends the thread when this future is dropped or out of time.
        let abandoned = CancellationToken::new();
        let _guard = abandoned.clone().drop_guard();
        let blob = blob.take_until(abandoned.cancelled_owned()).fuse();
        let blob = SyncIoBridge::new(StreamReader::new(Box::pin(blob)));
        let scan = tokio::task::spawn_blocking(|| Layer::scan(blob));
        Ok(timeout(LAYER_TIMEOUT, scan).await.ok().context("not read within 15m")???.into())
    }
}

/// Ends with an error unless the whole of it has this digest.
fn verified(
    mut response: Response,
    wanted: String,
) -> impl Stream<Item = io::Result<bytes::Bytes>> {
    async_stream::try_stream! {
        let (mut sum, url) = (sum_for(&wanted), response.url().clone());
        let explain = |error| io::Error::other(web::explain(&error, &url));
        while let Some(chunk) = response.chunk().await.map_err(explain)? {
            sum.update(&chunk);
            yield chunk;
        }
        is_met(sum, &wanted).then_some(()).ok_or_else(|| io::Error::other(MISMATCH))?;
    }
}

/// A reference allows no other algorithms.
fn sum_for(digest: &str) -> digest::Context {
    digest::Context::new(match digest.split_once(':') {
        Some(("sha384", _)) => &SHA384,
        Some(("sha512", _)) => &SHA512,
        _ => &SHA256,
    })
}

fn is_met(sum: digest::Context, digest: &str) -> bool {
    digest
        .split_once(':')
        .is_some_and(|(_, it)| it.eq_ignore_ascii_case(&hex::encode(sum.finish())))
}

async fn list_layers(session: &Session, reference: &Reference) -> Result<Vec<String>> {
    let mut pinned = reference.digest().map(str::to_owned);
    for _ in 0..DEEPEST_INDEX {
        let name = pinned.as_deref().or(reference.tag()).unwrap_or("latest");
        let url = session.url(&format!("{}/manifests/{name}", reference.repository()));
        let body = web::body(session.get(&url).await?, LARGEST_DOCUMENT).await?;
        if let Some(digest) = &pinned {
            let mut sum = sum_for(digest);
            sum.update(&body);
            ensure!(is_met(sum, digest), MISMATCH);
        }
        let entries = match serde_json::from_slice(&body) {
            Ok(Manifest { layers: Some(layers), .. }) => {
                ensure!(layers.len() <= MOST_LAYERS, "the image has over {MOST_LAYERS} layers");
                return layers.into_iter().map(Descriptor::checked_digest).collect();
            }
            Ok(Manifest { manifests: Some(entries), .. }) => entries,
            _ => bail!("the answer is not an OCI or Docker schema 2 manifest"),
        };
        let ours = entries.into_iter().find(|entry| {
            let platform = entry.platform.as_ref();
            platform.is_none_or(|it| it.os == "linux" && it.architecture == architecture())
        });
        let ours =
            ours.with_context(|| format!("the image is not for linux/{}", architecture()))?;
        pinned = Some(ours.checked_digest()?);
    }
    bail!("the image's indexes are nested too deeply")
}

impl Descriptor {
    /// It becomes part of a URL, and of messages.
    fn checked_digest(self) -> Result<String> {
        let is_sound = format!("image@{}", self.digest).parse::<Reference>().is_ok();
        ensure!(is_sound, "the manifest has a malformed digest");
        Ok(self.digest)
    }
}

fn status(failure: &Error) -> Option<u16> {
    failure.downcast_ref::<Refusal>().map(|it| it.status.as_u16())
}

fn words(failure: &Error) -> String {
    match status(failure) {
        Some(401 | 403) => "access is denied; check the pull secrets".into(),
        Some(404) => "not found".into(),
        _ => format!("{failure:#}"),
    }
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
