//! Asks the cluster itself before a node is called done, since a watch can be behind unnoticed.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, Client, Resource};
use rackwright_cluster::Doing;

use super::plan::Sighting;
use crate::cluster::{Live, NodeSight, PodSight};
use crate::desired::OWNED_LABEL;
use crate::roll::{evidence, is_driver_of};

const PATIENCE: Duration = Duration::from_secs(30);

pub async fn confirm(cluster: &Client, node: &str, sighting: &Sighting) -> Result<(), String> {
    match tokio::time::timeout(PATIENCE, compare(cluster, node, sighting)).await {
        Ok(result) => result.map_err(|error| format!("{error:#}")),
        Err(_) => Err("the cluster did not answer in time".into()),
    }
}

async fn compare(cluster: &Client, node: &str, sighting: &Sighting) -> Result<()> {
    let owned = ListParams::default().labels(&format!("{OWNED_LABEL}=true"));
    let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
    let (found, sets, pods) = tokio::try_join!(
        async { all::<Node>(cluster).get_opt(node).await.doing("read the node") },
        async { all::<DaemonSet>(cluster).list(&owned).await.doing("list the DaemonSets") },
        async { all::<Pod>(cluster).list(&on_node).await.doing("list the node's pods") },
    )?;
    let found = found.map(NodeSight::from);
    let sets: Vec<_> = sets.into_iter().map(Live::from).collect();
    let pods: Vec<_> = pods.into_iter().map(PodSight::from).collect();
    for (release, seen) in sighting {
        let sets = || sets.iter().filter(|set| is_driver_of(release, set));
        let pods = sets().flat_map(|set| {
            pods.iter().filter(|pod| {
                set.object.metadata.namespace.as_ref() == Some(&pod.namespace)
                    && set.governs(&pod.labels, pod.controller.as_deref())
            })
        });
        let is_current = evidence(found.as_ref(), sets(), pods) == *seen;
        ensure!(is_current, "chart {release}: waiting for the watches to catch up");
    }
    Ok(())
}

fn all<K: Resource<DynamicType = ()>>(cluster: &Client) -> Api<DynamicObject> {
    Api::all_with(cluster.clone(), &ApiResource::erase::<K>(&()))
}
