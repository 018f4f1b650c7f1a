//! The ConfigMap that holds the device plugin's file for each node.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use rackwright_manifests::sriov::keys::{DEVICE_PLUGIN_CONFIG_MAP, OVERFLOW_ANNOTATION};
use rackwright_proto::network::v1::{Membership, NodeStatus};
use rackwright_store::Key;
use serde_json::json;

use super::Session;
use super::objects::adoption;
use crate::error::Result;
use crate::notices::Notices;
use crate::patch;
use crate::queue::{Next, Reconciler};

/// Of the 1 MiB that a ConfigMap may hold.
const MOST_BYTES: usize = 900 << 10;
/// Each pass looks at every node, and each write sends the whole map to every kubelet.
const PASS_EVERY: Duration = Duration::from_millis(750);

type Files<'a> = BTreeMap<&'a str, &'a str>;

pub struct PluginFiles(pub Arc<Session>);

#[derive(Default)]
pub struct Memory {
    last_pass: Option<Instant>,
    notices: Notices,
}

impl Reconciler for PluginFiles {
    const KIND: &'static str = "DevicePluginConfig";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let Session { link, outbox, nodes, node_lane, plugin_files, .. } = &*self.0;
        let Some(owner) = self.0.owner() else { return Ok(Next::Done) };
        if let Some(wait) = memory.last_pass.and_then(|it| PASS_EVERY.checked_sub(it.elapsed())) {
            return Ok(Next::After(wait));
        }
        memory.last_pass = Some(Instant::now());

        let (found, none) = (plugin_files.get(key), BTreeMap::new());
        let current = found.as_ref().and_then(|it| it.data.as_ref()).unwrap_or(&none);
        let nodes: Vec<_> =
            nodes.keys().into_iter().map(|key| (node_lane.held.get(&key), key.name)).collect();
        let statuses = nodes
            .iter()
            .map(|(held, name)| (name.as_str(), held.as_ref().and_then(|it| it.status.as_ref())));
        let (files, overflows) = plan(statuses, current, MOST_BYTES);

        let Some(found) = &found else {
            let metadata = ObjectMeta {
                name: Some(key.name.clone()),
                namespace: Some(key.namespace.clone()),
                annotations: overflows
                    .then(|| [(OVERFLOW_ANNOTATION.into(), "true".into())].into()),
                owner_references: Some(vec![owner]),
                ..ObjectMeta::default()
            };
            let data =
                Some(files.iter().map(|(&node, &file)| (node.into(), file.into())).collect());
            patch::create(&link.cluster, &ConfigMap { metadata, data, ..Default::default() })
                .await?;
            return Ok(link.rest());
        };
        let mut patch = adoption(&found.metadata, &owner);
        for node in current.keys().map(String::as_str).chain(files.keys().copied()) {
            if files.get(node).copied() != current.get(node).map(String::as_str) {
                patch.set(&["data", node], json!(files.get(node)));
            }
        }
        if overflows {
            let cause = "not every node's file fits, so the device plugin reads the one that the agent keeps on each host";
            memory.notices.warn::<ConfigMap>(outbox, &found.metadata, "Overflow", cause);
            if !has_overflowed(found) {
                patch.set(&["metadata", "annotations", OVERFLOW_ANNOTATION], json!("true"));
            }
        }
        if !patch.is_empty() {
            plugin_files.wrote(patch.send(&link.cluster, &**found).await?);
        }
        Ok(link.rest())
    }
}

/// The files that the ConfigMap is to hold, and whether some are left out for lack of room.
pub fn plan<'a>(
    nodes: impl Iterator<Item = (&'a str, Option<&'a NodeStatus>)>,
    current: &'a BTreeMap<String, String>,
    most_bytes: usize,
) -> (Files<'a>, bool) {
    let mut wanted: Vec<(&str, &str)> = nodes
        .filter_map(|(name, status)| match status {
            Some(it) if it.membership() == Membership::Unmanaged => None,
            Some(it) if !it.device_plugin_config.is_empty() => {
                Some((name, it.device_plugin_config.as_str()))
            }
            _ => Some((name, current.get(name)?.as_str())),
        })
        .collect();
    // A node that has its place keeps it.
    wanted.sort_by_cached_key(|(name, _)| (!current.contains_key(*name), *name));
    let mut bytes = 0;
    let fits = |(name, file): &(&str, &str)| {
        bytes += name.len() + file.len();
        bytes <= most_bytes
    };
    (wanted.into_iter().take_while(fits).collect(), bytes > most_bytes)
}

/// Whether a device plugin that starts now on this node finds the node's latest file.
pub fn serves(session: &Session, node: &str, status: &NodeStatus) -> bool {
    let file = &status.device_plugin_config;
    let found = session.plugin_files.get(&session.link.key(DEVICE_PLUGIN_CONFIG_MAP));
    let listed = found.as_ref().and_then(|it| it.data.as_ref()?.get(node));
    file.is_empty() || listed == Some(file) || found.as_deref().is_some_and(has_overflowed)
}

/// From then on the device plugin reads the file that the agent keeps on the host.
fn has_overflowed(files: &ConfigMap) -> bool {
    files.annotations().get(OVERFLOW_ANNOTATION).is_some_and(|it| it == "true")
}
