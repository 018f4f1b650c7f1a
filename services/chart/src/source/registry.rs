//! Charts in an OCI registry.

use anyhow::{Context, Result, ensure};
use http::header::LINK;
use reqwest::Response;
use serde::Deserialize;
use url::Url;

use super::cache::read_digest;
use super::version::Constraint;
use crate::web::registry::{Session, json};
use crate::web::{self, Web};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
/// The second is from before Helm 3.7.
const CHART_TYPES: [&str; 2] =
    ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
const MOST_TAGS: usize = 100_000;

pub struct Registry(Session);

/// The archive of a chart.
pub struct Layer {
    path: String,
    pub digest: String,
}

#[derive(Deserialize)]
struct Tags {
    tags: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Manifest {
    layers: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: String,
}

impl Registry {
    pub async fn open(web: Web, url: &Url) -> Result<Self> {
        Session::open(web, url, MANIFEST_TYPE).await.map(Self)
    }

    /// A URL that ends in the chart's name may be the chart, or a project that is named like it.
    pub async fn find(&self, url: &Url, name: &str, constraint: &Constraint) -> Result<Layer> {
        let path = url.path().trim_matches('/');
        if let Some((path, reference)) = path.split_once('@').or_else(|| path.split_once(':')) {
            return self.layer(path, reference).await;
        }
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte);
        ensure!(name.bytes().all(is_plain) && !name.contains(".."), "no registry allows that name");
        let below = format!("{path}/{name}");
        let below = below.trim_start_matches('/');
        if path.rsplit('/').next() != Some(name) {
            return self.choose(below, constraint).await;
        }
        match self.choose(path, constraint).await {
            Err(cause) => self
                .choose(below, constraint)
                .await
                .map_err(|other| anyhow::anyhow!("{cause:#}; and as {below:.200}: {other:#}")),
            found => found,
        }
    }

    pub async fn blob(&self, layer: &Layer, largest: usize) -> Result<Vec<u8>> {
        let url = self.0.url(&format!("{}/blobs/sha256:{}", layer.path, layer.digest));
        let response = self.0.get(&url).await?;
        web::body(response, largest).await.context("its archive")
    }

    async fn choose(&self, path: &str, constraint: &Constraint) -> Result<Layer> {
        // Not everyone who may pull may list.
        let mut missed = None;
        if let Some(tag) = constraint.exact().map(|version| version.replace('+', "_")) {
            match self.layer(path, &tag).await {
                Err(cause) => missed = Some(cause),
                found => return found,
            }
        }
        let tags = self.tags(path).await.context("cannot list its tags");
        let tags = tags.map_err(|cause| missed.unwrap_or(cause))?;
        let versions: Vec<_> = tags.iter().map(|tag| tag.replace('_', "+")).collect();
        let tag = constraint.choose(versions.iter().map(String::as_str).zip(&tags))?;
        self.layer(path, tag).await
    }

    async fn tags(&self, path: &str) -> Result<Vec<String>> {
        let (mut all, mut page) = (Vec::new(), self.0.url(&format!("{path}/tags/list")));
        loop {
            let response = self.0.get(&page).await?;
            let next = next_page(&response).filter(|next| web::is_same_origin(next, &page));
            let tags = json::<Tags>(response).await?.tags.unwrap_or_default();
            let next = next.filter(|_| !tags.is_empty());
            // The distribution specification allows no longer ones.
            all.extend(
                tags.into_iter().map(|tag| if tag.len() > 128 { String::new() } else { tag }),
            );
            ensure!(all.len() <= MOST_TAGS, "they are over the limit of {MOST_TAGS}");
            let Some(next) = next else { return Ok(all) };
            page = next;
        }
    }

    async fn layer(&self, path: &str, reference: &str) -> Result<Layer> {
        let response = self.0.get(&self.0.url(&format!("{path}/manifests/{reference}"))).await?;
        let manifest = json::<Manifest>(response).await;
        let manifest = manifest.with_context(|| format!("the manifest of {reference:.128}"))?;
        let mut layers = manifest.layers.into_iter().flatten();
        let layer = layers.find(|layer| CHART_TYPES.contains(&layer.media_type.as_str()));
        let layer = layer.with_context(|| format!("{reference:.128} is not a Helm chart"))?;
        let digest = read_digest(&layer.digest).context("its archive has no SHA-256 digest")?;
        Ok(Layer { path: path.into(), digest })
    }
}

fn next_page(response: &Response) -> Option<Url> {
    let mut links = response.headers().get(LINK)?.to_str().ok()?.split('<');
    let (target, _) =
        links.find_map(|link| link.split_once('>').filter(|it| it.1.contains("next")))?;
    response.url().join(target).ok()
}
