//! What is written for one managed node: its node state, and the restart of its device plugin.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams, ObjectMeta};
use rackwright_manifests::sriov::keys::{
    CURRENT_STATE_ANNOTATION, DEVICE_PLUGIN, IDLE, STATE_ANNOTATION,
};
use rackwright_manifests::sriov::{
    SriovNetworkNodeState, layout_from_proto, layout_to_proto, nics_from_proto,
};
use rackwright_proto::network::v1::{NodeLayout, NodeStatus};
use serde_json::json;

use super::explain::NodeStory;
use super::objects::{NodeObject, adoption};
use super::{Session, plugin_files};
use crate::error::Result;
use crate::guard::Guard;
use crate::metrics::count_write;
use crate::notices::Notices;
use crate::patch::{self, Patch};

/// On a node state: the last order to restart the device plugin that was carried out.
const RESTARTED_ANNOTATION: &str = "rackwright.io/device-plugin-restart";
/// Between looks at whether the ConfigMap has a node's file.
const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Memory {
    story: NodeStory,
    /// As in the annotation, which may have yet to be written.
    restarted: String,
}

pub struct Writer<'a> {
    pub session: &'a Session,
    pub node: &'a NodeObject,
    pub status: &'a NodeStatus,
    pub owner: OwnerReference,
}

impl Writer<'_> {
    /// Returns when to look again, if something waits.
    pub async fn write(
        &self,
        state: Option<&SriovNetworkNodeState>,
        memory: &mut Memory,
        notices: &mut Notices,
    ) -> Result<Option<Duration>> {
        let Some(state) = state else { return self.create().await.map(|()| None) };
        let outbox = &self.session.outbox;
        let written = self.update(state, memory).await;
        let (metadata, restart_waits) =
            notices.refusal::<SriovNetworkNodeState, _>(outbox, &state.metadata, written)?;
        self.end_leftover_request().await?;
        let wait = memory.story.tell(notices, outbox, &metadata, self.status);
        Ok(restart_waits.then_some(LOOK_EVERY).or(wait))
    }

    async fn create(&self) -> Result<()> {
        let link = &self.session.link;
        let state = SriovNetworkNodeState {
            metadata: ObjectMeta {
                name: self.node.metadata.name.clone(),
                namespace: Some(link.namespace.clone()),
                annotations: Some([(CURRENT_STATE_ANNOTATION.into(), IDLE.into())].into()),
                owner_references: Some(vec![self.owner.clone()]),
                ..ObjectMeta::default()
            },
            spec: layout_from_proto(&self.status.layout.clone().unwrap_or_default()),
            status: None,
        };
        patch::create(&link.cluster, &state).await
    }

    /// Returns the metadata as it is then, and whether a restart of the device plugin waits.
    async fn update(
        &self,
        state: &SriovNetworkNodeState,
        memory: &mut Memory,
    ) -> Result<(ObjectMeta, bool)> {
        let Session { link, states, .. } = self.session;
        let mut patch = adoption(&state.metadata, &self.owner);
        if let Some(layout) = &self.status.layout
            && (!patch.is_empty() || layout_to_proto(&state.spec) != *layout)
        {
            set_layout(&mut patch, layout);
        }
        let order = &self.status.plugin_restart_id;
        let is_due =
            !order.is_empty() && state.annotations().get(RESTARTED_ANNOTATION) != Some(order);
        let waits =
            is_due && !plugin_files::serves(self.session, &self.node.name_any(), self.status);
        if is_due && !waits {
            if memory.restarted != *order {
                self.delete_plugin_pods().await?;
                memory.restarted.clone_from(order);
            }
            patch.set(&["metadata", "annotations", RESTARTED_ANNOTATION], json!(order));
        }
        let mut patched = None;
        if !patch.is_empty() {
            let written = patched.insert(patch.send(&link.cluster, state).await?);
            states.wrote(Guard(Ok(written.clone())));
        }
        let state = patched.as_ref().unwrap_or(state);

        let status =
            self.status.nics.as_ref().filter(|_| self.status.has_agent).map(nics_from_proto);
        if status.is_some() && status != state.status {
            states
                .replace_status(&link.cluster, &SriovNetworkNodeState { status, ..state.clone() })
                .await?;
        }
        Ok((state.metadata.clone(), waits))
    }

    async fn delete_plugin_pods(&self) -> Result<()> {
        let link = &self.session.link;
        let on_node = format!("spec.nodeName={}", self.node.name_any());
        let selection =
            ListParams::default().labels(&format!("app={DEVICE_PLUGIN}")).fields(&on_node);
        count_write::<Pod>("delete");
        let pods = link.cluster.within::<Pod>(&link.namespace);
        pods.delete_collection(&DeleteParams::default(), &selection).await?;
        Ok(())
    }

    /// The daemon that our agent has replaced would have taken back its request for a drain.
    async fn end_leftover_request(&self) -> Result<()> {
        let request = self.node.annotations().get(STATE_ANNOTATION);
        if self.status.has_agent && request.is_some_and(|it| it != IDLE) {
            let mut patch = Patch::default();
            patch.set(&["metadata", "annotations", STATE_ANNOTATION], json!(IDLE));
            self.session.nodes.wrote(patch.send(&self.session.link.cluster, self.node).await?);
        }
        Ok(())
    }
}

/// A list that has become empty is null, which removes it.
fn set_layout(patch: &mut Patch, layout: &NodeLayout) {
    let mut spec = json!(layout_from_proto(layout));
    patch.set(&["spec", "interfaces"], spec["interfaces"].take());
    patch.set(&["spec", "bridges", "ovs"], spec["bridges"]["ovs"].take());
}
