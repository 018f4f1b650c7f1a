//! OpenShift's update service, which knows the release image of each version.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use regex::Regex;
use serde::Deserialize;
use url::Url;

use super::registry::architecture;
use crate::web;

const CHANNELS: [&str; 3] = ["fast", "stable", "candidate"];
const TIMEOUT: Duration = Duration::from_secs(30);
const LARGEST_GRAPH: usize = 32 << 20;

static VERSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^v?(([0-9]+\.[0-9]+)\.[0-9]+([-+][0-9A-Za-z.+-]+)?)$").expect("a valid pattern")
});

#[derive(Deserialize)]
struct Graph {
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    version: String,
    #[serde(default)]
    payload: String,
}

pub async fn release_image(service: &Url, version: &str) -> Result<String> {
    let parts = VERSION.captures(version);
    let parts = parts.with_context(|| format!("{version:?} is neither a version nor an image"))?;
    let (version, minor) = (&parts[1], &parts[2]);
    let client = reqwest::Client::builder().timeout(TIMEOUT).build()?;
    let mut failure = None;
    for channel in CHANNELS {
        match nodes(&client, service, &format!("{channel}-{minor}")).await {
            Ok(nodes) => {
                let mut published = nodes.into_iter().filter(|it| !it.payload.is_empty());
                if let Some(node) = published.find(|it| it.version == version) {
                    return Ok(node.payload);
                }
            }
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    match failure {
        Some(error) => Err(error.context(format!("cannot ask the update service for {version}"))),
        None => bail!("version {version} is in no fast, stable or candidate channel"),
    }
}

async fn nodes(client: &reqwest::Client, service: &Url, channel: &str) -> Result<Vec<Node>> {
    let mut url = service.clone();
    url.query_pairs_mut().append_pair("channel", channel);
    if !service.query_pairs().any(|(key, _)| key == "arch") {
        url.query_pairs_mut().append_pair("arch", architecture());
    }
    let request = client.get(url).header(http::header::ACCEPT, "application/json");
    let reply = request.send().await.map_err(|error| web::explain(&error, service))?;
    let body = web::body(reply, LARGEST_GRAPH).await?;
    let graph: Graph = serde_json::from_slice(&body).ok().context("the answer is not a graph")?;
    Ok(graph.nodes)
}
