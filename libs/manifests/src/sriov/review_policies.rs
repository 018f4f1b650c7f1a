//! Policies against the supported NICs, the nodes and each other, as far as manifests show them.

use std::collections::BTreeMap;

use rackwright_proto::network::v1::{Node, NodePolicySpec, Pf, SupportedNic};
use rackwright_rules::sriov::{
    DEFAULT_NAME, NodeFacts, PfName, builtin_nics, check_policy, check_policy_in_cluster,
    has_labels, selects_nic, with_defaults,
};

use super::keys::SUPPORTED_NICS_CONFIG_MAP;
use super::set::objects;
use super::spelling::problems;
use super::{Object, nic_ids, nodes_to_proto, supported_nics};
use crate::{Document, Error, Problem};

struct Policy<'a> {
    document: &'a Document,
    spec: NodePolicySpec,
    /// The nodes that it selects, or `None` if the manifests have no Node at all.
    nodes: Option<Vec<NodeFacts<'a>>>,
}

pub(super) fn refusals(documents: &[Document]) -> Vec<Error> {
    let nodes = nodes_to_proto(documents);
    let nodes = Vec::from_iter(nodes.iter().filter_map(|(_, node)| facts(node)));
    let policies = Vec::from_iter(objects(documents).filter_map(|(document, object)| {
        let Object::Policy(policy) = object else { return None };
        let spec = with_defaults(policy.spec.clone().into());
        let selected = nodes.iter().filter(|node| has_labels(node.labels, &spec.node_selector));
        let nodes = (!nodes.is_empty()).then(|| selected.copied().collect());
        (document.object.name != DEFAULT_NAME).then_some(Policy { document, spec, nodes })
    }));
    let mut errors = Vec::new();
    for (index, policy) in policies.iter().enumerate() {
        let listed = nic_ids(documents, &policy.document.object.namespace).map(supported_nics);
        let supported = listed.filter(|it| !it.is_empty()).unwrap_or_else(builtin_nics);
        let mut found = policy.unsupported(&supported);
        if found.is_empty() {
            found = policy.against_nodes(&supported);
        }
        // Each pair is reported once, at the later of the two.
        found.extend(policies[..index].iter().filter_map(|other| policy.against(other)));
        errors.extend(found.into_iter().map(|problem| policy.document.error(problem)));
    }
    errors
}

fn facts(node: &Node) -> Option<NodeFacts<'_>> {
    let metadata = node.metadata.as_ref()?;
    let nics = node.spec.as_ref()?.reported.as_ref().map_or(&[][..], |it| &it.interfaces);
    Some(NodeFacts { name: &metadata.name, labels: &metadata.labels, nics })
}

impl Policy<'_> {
    /// The reader has found whatever else is wrong with the policy by itself.
    fn unsupported(&self, supported: &[SupportedNic]) -> Vec<Problem> {
        let mut found = problems(check_policy(&self.spec, supported));
        for Problem { message, .. } in &mut found {
            *message += &format!(" (a ConfigMap {SUPPORTED_NICS_CONFIG_MAP} replaces the list)");
        }
        found
    }

    fn against_nodes(&self, supported: &[SupportedNic]) -> Vec<Problem> {
        match &self.nodes {
            Some(nodes) if nodes.is_empty() || nodes.iter().any(|node| !node.nics.is_empty()) => {
                problems(check_policy_in_cluster(&self.spec, supported, nodes, &[]))
            }
            _ => self.against_any_nic(supported),
        }
    }

    /// With no NIC to go by, a policy is refused only if it would be on every supported model.
    fn against_any_nic(&self, supported: &[SupportedNic]) -> Vec<Problem> {
        let selector = self.spec.nic_selector.clone().unwrap_or_default();
        let ideal = |model: &SupportedNic| Pf {
            name: PfName::all(&selector).next().map_or("a NIC", |it| it.name).into(),
            pci_address: selector.root_devices.first().cloned().unwrap_or_default(),
            net_filter: selector.net_filter.clone(),
            vendor: model.vendor.clone(),
            device_id: model.pf_device_id.clone(),
            link_type: self.spec.link_type.clone(),
            mtu: u32::MAX,
            num_vfs: u32::MAX,
            total_vfs: u32::MAX,
            ..Pf::default()
        };
        let labels = &self.spec.node_selector;
        let name = &any_node(labels);
        let verdicts =
            supported.iter().map(ideal).filter(|nic| selects_nic(&selector, nic)).map(|nic| {
                let node = NodeFacts { name, labels, nics: &[nic] };
                check_policy_in_cluster(&self.spec, supported, &[node], &[])
            });
        problems(verdicts.min_by_key(Vec::len).unwrap_or_default())
    }

    fn against(&self, other: &Self) -> Option<Problem> {
        let (object, rival) = (&self.document.object, &other.document.object);
        if object.namespace != rival.namespace || object == rival {
            return None;
        }
        let (own, theirs) = (&self.spec.node_selector, &other.spec.node_selector);
        let is_shared = |labels| has_labels(labels, own) && has_labels(labels, theirs);
        let (name, labels) = if let Some(nodes) = &self.nodes {
            let node = nodes.iter().find(|node| is_shared(node.labels))?;
            (node.name.into(), node.labels)
        } else {
            // Whichever node the narrower selector selects, the wider one does too.
            let labels = [own, theirs].into_iter().find(|labels| is_shared(labels))?;
            (any_node(labels), labels)
        };
        let node = [NodeFacts { name: &name, labels, nics: &[] }];
        let alone = check_policy_in_cluster(&self.spec, &[], &node, &[]);
        let mut together =
            check_policy_in_cluster(&self.spec, &[], &node, &[(&rival.name, &other.spec)]);
        together.retain(|violation| !alone.contains(violation));
        problems(together).pop()
    }
}

/// Follows the word "node" in a message, in place of a name.
fn any_node(labels: &BTreeMap<String, String>) -> String {
    let terms = Vec::from_iter(labels.iter().map(|(key, value)| format!("{key}={value}")));
    if terms.is_empty() {
        "(any)".into()
    } else {
        format!("(any with {})", terms.join(",").escape_debug())
    }
}
