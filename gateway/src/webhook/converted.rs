//! Points the CRDs that serve both v1beta1 and v1beta2 at the conversion webhook.
//!
//! This reads only CRDs and a Secret, neither of which is converted. So it gets done even while
//! every other watch of the gateway waits for a webhook that is gone.

use std::convert::Infallible;
use std::future::pending;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::{Api, ResourceExt};
use rackwright_manifests::hci::CONVERTED_KINDS;
use rackwright_manifests::hci::mirror::{INFRASTRUCTURE_GROUP, Version, items};
use rackwright_store::Backoff;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::{Endpoint, conversion};
use crate::cache::{Cache, CrdMetadata};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::metrics::count_write;
use crate::patch::FIELD_MANAGER;

/// How soon a change to the webhook's Secret, or to the gateway's rights, is noticed.
const RECHECK: Duration = Duration::from_secs(60);
/// After a write too, so that two installations do not take a CRD from each other at full speed.
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(250), longest: RECHECK };
/// cert-manager would put the previous operator's authority back.
const CA_INJECTION: &str = "cert-manager.io/inject-ca-from";

/// For the leader. A gateway that serves one namespace leaves the CRDs, which all share, alone.
pub async fn register_conversion(endpoint: &Endpoint) -> Infallible {
    let cluster = endpoint.cluster();
    if cluster.namespace.is_some() {
        return pending().await;
    }
    let crds = crd_names().map(|name| (name, Cache::<CrdMetadata>::default()));
    until_allowed(cluster, &crds[0].0).await;
    let changed = Notify::new();
    let mut watches = FuturesUnordered::from_iter(crds.iter().map(|(name, cache)| {
        cache.watch_named(cluster.within::<CrdMetadata>(""), name, |_| changed.notify_one())
    }));
    let registering = async {
        let (mut attempts, mut last_attempt) = (0, Instant::now());
        loop {
            let installed = crds.iter().filter(|(_, cache)| !cache.keys().is_empty());
            let names: Vec<&str> = installed.map(|(name, _)| name.as_str()).collect();
            let outcome = register(cluster, endpoint, &names).await;
            if let Ok(0) = outcome {
                timeout(RECHECK, changed.notified()).await.ok();
                continue;
            }
            attempts = if last_attempt.elapsed() > 2 * RECHECK { 1 } else { attempts + 1 };
            last_attempt = Instant::now();
            if let Err(error) = outcome {
                tracing::warn!(%error, "cannot register the conversion webhook");
            }
            sleep(BACKOFF.pause(attempts, fastrand::u16(..))).await;
        }
    };
    tokio::select! {
        never = watches.select_next_some() => never,
        never = registering => never,
    }
}

/// An installation that has no use for these kinds need not grant anything on their CRDs.
async fn until_allowed(cluster: &Cluster, name: &str) {
    if is_denied(&api(cluster).get_metadata_opt(name).await) {
        tracing::info!("no conversion webhook is registered: the gateway may not read {name}");
        while is_denied(&api(cluster).get_metadata_opt(name).await) {
            sleep(RECHECK).await;
        }
    }
}

pub(super) fn is_denied<T>(reply: &kube::Result<T>) -> bool {
    matches!(reply, Err(kube::Error::Api(status)) if status.code == 403)
}

/// Returns how many CRDs had to be changed.
async fn register(cluster: &Cluster, endpoint: &Endpoint, names: &[&str]) -> Result<usize> {
    let mut changed = 0;
    for name in names {
        let Some(crd) = api(cluster).get_opt(name).await?.filter(serves_both) else { continue };
        let Some(registration) = endpoint.registration().await? else { break };
        let client = registration.client_config(conversion::PATH);
        let current = &crd.data["spec"]["conversion"]["webhook"]["clientConfig"];
        if *current == client && !crd.annotations().contains_key(CA_INJECTION) {
            continue;
        }
        // A merge patch removes whichever of the two addresses is null.
        let client = json!({"url": client["url"], "service": client["service"], "caBundle": client["caBundle"]});
        let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
        set_conversion(cluster, &crd, json!({"strategy": "Webhook", "webhook": webhook})).await?;
        tracing::info!(crd = name, "registered the conversion webhook");
        changed += 1;
    }
    Ok(changed)
}

/// Takes the webhook off the CRDs that lead to this process alone.
pub(super) async fn withdraw(endpoint: &Endpoint) -> Result<()> {
    let cluster = endpoint.cluster();
    let Some(own) = endpoint.registered_url() else { return Ok(()) };
    for name in crd_names() {
        let crd = match api(cluster).get_opt(&name).await {
            reply if is_denied(&reply) => return Ok(()),
            reply => reply?,
        };
        if let Some(crd) = crd
            && let Some(url) =
                crd.data["spec"]["conversion"]["webhook"]["clientConfig"]["url"].as_str()
            && url.starts_with(&own)
        {
            set_conversion(cluster, &crd, json!({"strategy": "None", "webhook": null})).await?;
        }
    }
    Ok(())
}

fn crd_names() -> [String; CONVERTED_KINDS.len()] {
    CONVERTED_KINDS.map(|kind| format!("{}.{INFRASTRUCTURE_GROUP}", kind.plural()))
}

fn serves_both(crd: &DynamicObject) -> bool {
    let versions = items(&crd.data["spec"]["versions"]);
    [Version::V1Beta1, Version::V1Beta2]
        .iter()
        .all(|wanted| versions.iter().any(|it| it["name"] == wanted.name() && it["served"] == true))
}

async fn set_conversion(cluster: &Cluster, crd: &DynamicObject, conversion: Value) -> Result<()> {
    // Not the resource version: the API server is still writing the status of a new CRD.
    let patch = json!({
        "metadata": {"uid": crd.uid(), "annotations": {CA_INJECTION: null}},
        "spec": {"conversion": conversion},
    });
    let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
    count_write::<CustomResourceDefinition>("patch");
    api(cluster).patch(&crd.name_any(), &params, &Patch::Merge(patch)).await?;
    Ok(())
}

fn api(cluster: &Cluster) -> Api<DynamicObject> {
    Api::all_with(cluster.client.clone(), &ApiResource::erase::<CustomResourceDefinition>(&()))
}
