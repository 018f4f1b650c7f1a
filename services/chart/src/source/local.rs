//! Repositories in the chart directory and in ConfigMaps.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use rackwright_cluster::{Doing, if_found};
use tokio::fs;
use url::Url;

pub async fn file(directory: &Path, url: &Url, largest: usize) -> Result<Vec<u8>> {
    let shown = directory.display();
    let outside = || anyhow!("it is outside the chart directory {shown}");
    let path = url.to_file_path().map_err(|()| outside())?;
    let root = fs::canonicalize(directory).await;
    let root = root.with_context(|| format!("cannot open the chart directory {shown}"))?;
    let real = match fs::canonicalize(&path).await {
        Ok(real) if real.starts_with(&root) => real,
        Err(cause) if path.starts_with(&root) || path.starts_with(directory) => {
            return Err(cause.into());
        }
        // The same words whether or not it exists.
        _ => return Err(outside()),
    };
    let metadata = fs::metadata(&real).await?;
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() <= largest as u64, "it is over the limit of {} MiB", largest >> 20);
    Ok(fs::read(real).await?)
}

/// Reads `cm://NAMESPACE/NAME/KEY`.
pub async fn config_map_key(cluster: &kube::Client, url: &Url) -> Result<Vec<u8>> {
    let key = url
        .path_segments()
        .and_then(|mut parts| parts.nth(1).map(|it| parts.next_back().unwrap_or(it)));
    let ((namespace, name), key) =
        super::config_map(url.as_str()).zip(key).context("the URL must be cm://NAMESPACE/NAME")?;
    let is_name =
        |text: &str| text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-.".contains(&it));
    ensure!(is_name(&namespace) && is_name(&name), "the URL must be cm://NAMESPACE/NAME");

    let found =
        if_found(Api::<ConfigMap>::namespaced(cluster.clone(), &namespace).get(&name).await);
    let map = found.doing(&format!("read ConfigMap {namespace}/{name}"))?;
    let map = map.with_context(|| format!("ConfigMap {namespace}/{name} does not exist"))?;
    let binary = map.binary_data.and_then(|mut data| Some(data.remove(key)?.0));
    let content = binary.or_else(|| Some(map.data?.remove(key)?.into_bytes()));
    content.with_context(|| format!("ConfigMap {namespace}/{name} has no such key"))
}
