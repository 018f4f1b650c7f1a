//! Charts from repositories, registries, ConfigMaps and the chart directory.

mod archive;
mod cache;
mod index;
mod local;
mod registry;
mod reserve;
#[cfg(test)]
mod tests;
mod version;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use prost::Message;
use rackwright_proto::chart::v1::{ChartRef, Repository};
use rackwright_rules::without_credentials;
use url::Url;

use self::cache::{Cache, Content, Decode};
use self::index::Index;
use self::registry::Registry;
pub use self::reserve::Reserve;
use self::version::Constraint;
use crate::web::{self, Web};

const DEADLINE: Duration = Duration::from_secs(120);

/// An application chart, unpacked in memory.
pub struct Chart {
    pub version: String,
    /// Of its files, so it is the same however they were packed.
    pub digest: String,
    /// By path from the chart's root, such as `templates/0000-build.yaml`. No path leaves the root.
    pub files: BTreeMap<String, Vec<u8>>,
}

pub struct Sources {
    directory: PathBuf,
    cluster: kube::Client,
    deadline: Duration,
    indexes: Cache<Index>,
    charts: Cache<Chart>,
}

impl Sources {
    pub fn new(directory: PathBuf, cluster: kube::Client) -> Self {
        let (indexes, charts) = (Cache::new(32 << 20), Cache::new(64 << 20));
        Self { directory, cluster, deadline: DEADLINE, indexes, charts }
    }

    /// Asks the repository anew, within a deadline. No error holds a credential.
    pub async fn load(&self, chart: &ChartRef) -> Result<Arc<Chart>> {
        let repository = chart.repository.clone().unwrap_or_default();
        let loading = Box::pin(async {
            let url = Url::parse(&repository.url).context("that is not a URL")?;
            let constraint = chart.version.parse()?;
            Visit { sources: self, repository: &repository, url }
                .load(&chart.name, &constraint)
                .await
        });
        let late =
            |_| Err(anyhow!("it took more than {}", humantime::format_duration(self.deadline)));
        let loaded = tokio::time::timeout(self.deadline, loading).await.unwrap_or_else(late);
        loaded.map_err(|cause| {
            let url = without_credentials(&repository.url);
            anyhow!("cannot load chart {:.100} from {url:.200}: {cause:#}", chart.name)
        })
    }
}

/// The namespace and name of the ConfigMap that a repository URL names, if it names one.
pub fn config_map(url: &str) -> Option<(String, String)> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "cm" | "configmap"))?;
    let name = url.path_segments()?.next().filter(|name| !name.is_empty())?;
    Some((url.host_str()?.into(), name.into()))
}

/// One load from one repository.
struct Visit<'a> {
    sources: &'a Sources,
    repository: &'a Repository,
    url: Url,
}

impl Visit<'_> {
    async fn load(&self, name: &str, constraint: &Constraint) -> Result<Arc<Chart>> {
        if self.url.scheme() == "oci" {
            return self.pull(&self.url, name, constraint).await;
        }
        let index = self.read(&self.sources.indexes, &self.resolve("index.yaml")?, None).await?;
        let (link, digest) = index.choose(name, constraint)?;
        let url = self.resolve(link)?;
        match (url.scheme(), self.url.scheme()) {
            ("oci", _) => self.pull(&url, name, constraint).await,
            // A remote index must not reach into this machine or the cluster.
            ("http" | "https", _) | ("file", "file") | ("cm" | "configmap", "cm" | "configmap") => {
                self.read(&self.sources.charts, &url, digest.as_deref()).await
            }
            (scheme, _) => bail!("its index may not point to a {scheme:.20}:// URL"),
        }
    }

    /// As in Helm, the repository is a directory, and relative links inherit its query.
    fn resolve(&self, link: &str) -> Result<Url> {
        if let Ok(absolute) = Url::parse(link) {
            return Ok(absolute);
        }
        let mut base = web::anonymous(&self.url);
        base.set_path(&format!("{}/", self.url.path().trim_end_matches('/')));
        let mut url = base.join(link).context("cannot make the URL of one of its files")?;
        if url.query().is_none() && url.origin() == base.origin() {
            url.set_query(base.query());
        }
        Ok(url)
    }

    /// `digest` guards a download. A local file is taken as it is, since people replace one by hand.
    async fn read<T: Decode>(
        &self,
        cache: &Cache<T>,
        url: &Url,
        digest: Option<&str>,
    ) -> Result<Arc<T>> {
        let key = self.key(url.as_str());
        let reading = async {
            let bytes = match url.scheme() {
                "http" | "https" => return self.download(cache, &key, url, digest).await,
                "file" => local::file(&self.sources.directory, url, T::LARGEST).await?,
                "cm" | "configmap" => local::config_map_key(&self.sources.cluster, url).await?,
                _ => bail!("the scheme must be http, https, oci, cm, configmap or file"),
            };
            cache.decode(&key, Content::new(bytes, None).await?).await
        };
        let file = url.path().rsplit('/').next().unwrap_or_default();
        reading.await.with_context(|| format!("{file:.100}"))
    }

    async fn download<T: Decode>(
        &self,
        cache: &Cache<T>,
        key: &str,
        url: &Url,
        digest: Option<&str>,
    ) -> Result<Arc<T>> {
        let kept = cache.get(key).filter(|kept| digest.is_none_or(|digest| kept.digest == digest));
        if let (Some(kept), Some(_)) = (&kept, digest) {
            return Ok(kept.value.clone());
        }
        let web = Web::new(self.repository, &self.url).await?;
        let condition = kept.as_ref().and_then(|kept| kept.etag.clone());
        let headers =
            condition.map(|etag| (http::header::IF_NONE_MATCH, etag)).into_iter().collect();
        let response = web.get(url, web.login_for(url), headers).await?;
        if let Some(kept) = kept.filter(|_| response.status() == http::StatusCode::NOT_MODIFIED) {
            return Ok(kept.value);
        }
        let etag = response.headers().get(http::header::ETAG).cloned();
        let content = Content::new(web::body(response, T::LARGEST).await?, etag).await?;
        let is_intact = digest.is_none_or(|digest| digest == content.digest);
        ensure!(is_intact, "it does not have the digest that the index gives");
        cache.decode(key, content).await
    }

    async fn pull(&self, url: &Url, name: &str, constraint: &Constraint) -> Result<Arc<Chart>> {
        let web = Web::new(self.repository, &self.url).await?;
        let registry = Registry::open(web, url).await?;
        let layer = registry.find(url, name, constraint).await?;
        let key = self.key(&layer.digest);
        if let Some(kept) = self.sources.charts.get(&key) {
            return Ok(kept.value);
        }
        let content = Content::new(registry.blob(&layer, Chart::LARGEST).await?, None).await?;
        let is_intact = content.digest == layer.digest;
        ensure!(is_intact, "its archive does not have the digest that the manifest gives");
        self.sources.charts.decode(&key, content).await
    }

    /// What one set of credentials fetched is never served to another.
    fn key(&self, file: &str) -> String {
        cache::sha256(
            &[&self.repository.encode_length_delimited_to_vec(), file.as_bytes()].concat(),
        )
    }
}
