//! What charts are told of the cluster.

pub mod reads;
#[cfg(test)]
mod tests;

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::ListParams;
use kube::{Api, Client};
use rackwright_cluster::Doing;
use serde_json::Value;

use self::reads::{Apis, OPENSHIFT_CONFIG, Resource};
use crate::cluster::{items, text};
use crate::images::{Images, Toolkit};

const BUILD_CONFIG: Resource = Resource("build.openshift.io/v1", "BuildConfig", "buildconfigs");
const IMAGE_STREAM: Resource = Resource("image.openshift.io/v1", "ImageStream", "imagestreams");
const CLUSTER_VERSION: Resource = Resource(OPENSHIFT_CONFIG, "ClusterVersion", "clusterversions");
const PROXY: Resource = Resource(OPENSHIFT_CONFIG, "Proxy", "proxies");

/// Whatever the cluster lacks is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Platform {
    pub is_openshift: bool,
    /// Such as `v1.34.1`.
    pub kube_version: String,
    /// Each as `group/version` and as `group/version/Kind`, sorted.
    pub api_versions: Vec<String>,
    pub cluster_version: String,
    pub os_image_url: String,
    pub push_secret_name: String,
    pub proxy: Proxy,
    pub toolkit: Option<Toolkit>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proxy {
    pub http_proxy: String,
    pub https_proxy: String,
    pub no_proxy: String,
    pub trusted_ca: String,
}

/// Only reads. A read that fails is an error, and never an empty value.
pub async fn survey(cluster: &Client, images: &Images, namespace: &str) -> Result<Platform> {
    let (mut platform, stream) = reads::in_time(read(cluster, namespace)).await?;
    if let Some(image) = newest_toolkit(&stream) {
        platform.toolkit = Some(images.toolkit(image).await?);
    }
    Ok(platform)
}

/// Asks no registry.
pub async fn survey_without_toolkit(cluster: &Client, namespace: &str) -> Result<Platform> {
    Ok(reads::in_time(read(cluster, namespace)).await?.0)
}

/// Also returns the ImageStream of the toolkit.
async fn read(cluster: &Client, namespace: &str) -> Result<(Platform, Value)> {
    let apis = Apis::discover(cluster).await?;
    let (kubernetes, version, proxies, stream, os_image_url, push_secret_name) = tokio::try_join!(
        async { cluster.apiserver_version().await.doing("read the cluster's version") },
        apis.get(CLUSTER_VERSION, None, "version"),
        apis.list(PROXY),
        apis.get(IMAGE_STREAM, Some("openshift"), "driver-toolkit"),
        os_image_url(cluster),
        push_secret_name(cluster, namespace),
    )?;
    let completed =
        items(&version["status"]["history"]).iter().find(|it| it["state"] == "Completed");
    let platform = Platform {
        is_openshift: apis.has(BUILD_CONFIG)?,
        kube_version: kubernetes.git_version,
        api_versions: apis.into_names(),
        cluster_version: completed.map_or("", |it| text(&it["version"])).into(),
        os_image_url,
        push_secret_name,
        proxy: proxy(&proxies).unwrap_or_default(),
        toolkit: None,
    };
    Ok((platform, stream))
}

async fn os_image_url(cluster: &Client) -> Result<String> {
    let map: Option<ConfigMap> =
        reads::get(cluster, "openshift-machine-config-operator", "machine-config-osimageurl")
            .await?;
    Ok(map.and_then(|it| it.data?.remove("osImageURL")).unwrap_or_default())
}

async fn push_secret_name(cluster: &Client, namespace: &str) -> Result<String> {
    if !reads::is_name(namespace) {
        return Ok(String::new());
    }
    let api = Api::<Secret>::namespaced(cluster.clone(), namespace);
    let secrets = api.list_metadata(&ListParams::default()).await;
    let secrets = secrets.doing(&format!("list the Secrets of {namespace}"))?;
    let names = secrets.items.into_iter().filter_map(|it| it.metadata.name);
    Ok(names.filter(|it| it.contains("builder-dockercfg")).min().unwrap_or_default())
}

fn proxy(proxies: &[Value]) -> Option<Proxy> {
    let name = |proxy: &Value| text(&proxy["metadata"]["name"]).to_owned();
    let fitting = proxies.iter().filter(|it| name(it).contains("cluster"));
    let spec = &fitting.min_by_key(|it| name(it) != "cluster")?["spec"];
    Some(Proxy {
        http_proxy: text(&spec["httpProxy"]).into(),
        https_proxy: text(&spec["httpsProxy"]).into(),
        no_proxy: text(&spec["noProxy"]).into(),
        trusted_ca: text(&spec["trustedCA"]["name"]).into(),
    })
}

fn newest_toolkit(stream: &Value) -> Option<&str> {
    let latest = items(&stream["status"]["tags"]).iter().find(|it| it["tag"] == "latest")?;
    // Kubernetes writes times in UTC, so they sort as text. Of equals, the first is the newest.
    let newest = items(&latest["items"]).iter().rev().max_by_key(|it| text(&it["created"]))?;
    newest["dockerImageReference"].as_str()
}
