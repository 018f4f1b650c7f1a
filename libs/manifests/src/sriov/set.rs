//! Objects of a set of manifests that go together.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::ConfigMap;
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::network::v1::Node;

use super::{Object, node_to_proto};
use crate::{Document, Manifest};

/// The ConfigMap supported-nic-ids of a namespace. Upstream ships it with none, so one in any
/// namespace will do.
pub fn nic_ids<'a>(documents: &'a [Document], namespace: &str) -> Option<&'a ConfigMap> {
    let all = objects(documents).filter_map(|(document, object)| match object {
        Object::NicIds(nic_ids) => Some((document.object.namespace == namespace, nic_ids)),
        _ => None,
    });
    all.max_by_key(|(is_beside, _)| *is_beside).map(|(_, nic_ids)| nic_ids)
}

/// Each Node as a direct node, with the NICs of the node state of its name.
pub fn nodes_to_proto(documents: &[Document]) -> Vec<(&Document, Node)> {
    let states: HashMap<_, _> = objects(documents)
        .filter_map(|(document, object)| match object {
            Object::NodeState(state) => Some((&document.object.name, state)),
            _ => None,
        })
        .collect();
    let nodes = objects(documents).filter_map(|(document, object)| {
        let Object::Node(node) = object else { return None };
        let state = states.get(&document.object.name).copied();
        Some((document, node_to_proto(&node.metadata, node.provider_id(), state, Origin::Direct)))
    });
    nodes.collect()
}

/// The SR-IOV objects among the documents.
pub fn objects(documents: &[Document]) -> impl Iterator<Item = (&Document, &Object)> {
    documents.iter().filter_map(|document| match &document.manifest {
        Manifest::Sriov(object) => Some((document, &**object)),
        _ => None,
    })
}
