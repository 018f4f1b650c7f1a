//! The kinds as they are cached.

use k8s_openapi::api::core::v1::{ConfigMap, Node};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use rackwright_manifests::kubernetes::LAST_APPLIED_ANNOTATION;
use rackwright_manifests::sriov::keys::STATE_ANNOTATION;
use rackwright_manifests::sriov::{
    SriovNetworkNodePolicy, SriovNetworkNodeState, SriovOperatorConfig,
};
use rackwright_proto::network::v1 as api;
use serde::Deserialize;
use serde_json::json;

use crate::cache::Cached;
use crate::guard::Guard;
use crate::patch::Patch;

pub type ConfigObject = Guard<SriovOperatorConfig>;
pub type PolicyObject = Guard<SriovNetworkNodePolicy>;
pub type StateObject = Guard<SriovNetworkNodeState>;

impl Cached for ConfigObject {}

impl Cached for PolicyObject {
    fn trim(&mut self) {
        self.meta_mut().managed_fields = None;
        self.annotations_mut().remove(LAST_APPLIED_ANNOTATION);
    }
}

impl Cached for StateObject {
    const PAGE: u32 = 100;
}

/// A Node without its status, which is never decoded.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = Node)]
pub struct NodeObject {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: NodeSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct NodeSpec {
    #[serde(default, rename = "providerID")]
    pub provider_id: String,
}

impl Cached for NodeObject {
    const PAGE: u32 = 100;

    fn trim(&mut self) {
        (self.metadata.managed_fields, self.metadata.owner_references) = (None, None);
        self.annotations_mut().retain(|key, _| key == STATE_ANNOTATION);
    }

    fn is_news(&self, earlier: &Self) -> bool {
        self.metadata.uid != earlier.metadata.uid
            || self.spec != earlier.spec
            || self.labels() != earlier.labels()
            || self.annotations() != earlier.annotations()
    }
}

impl Cached for ConfigMap {}

/// Without an agent, a node's NICs only echo its node state.
pub fn trim_node(node: &mut api::Node) {
    node.metadata.iter_mut().for_each(|metadata| metadata.labels.clear());
    if let Some(status) = &mut node.status {
        status.findings = Vec::new();
        status.nics.take_if(|_| !status.has_agent);
    }
}

/// Makes `owner` the controller of an object, in place of any other.
pub fn adoption(object: &ObjectMeta, owner: &OwnerReference) -> Patch {
    let (mut patch, owners) = (Patch::default(), object.owner_references.iter().flatten());
    if !owners.clone().any(|it| it == owner) {
        let others = owners.filter(|it| it.controller != Some(true) && it.uid != owner.uid);
        patch.set(&["metadata", "ownerReferences"], json!(Vec::from_iter(others.chain([owner]))));
    }
    patch
}
