//! The rules that only a whole set of manifests can break, with the set standing in for the cluster.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::network::v1::{NodePolicySpec, Pf, SupportedNic};
use rackwright_rules::sriov::{
    DEFAULT_NAME, NodeFacts, builtin_nics, check_policy, check_policy_in_cluster, has_labels,
    with_defaults,
};

use super::keys::SUPPORTED_NICS_CONFIG_MAP;
use super::set::{nic_ids, objects};
use super::spelling::problems;
use super::{Object, network_to_proto, nodes_to_proto, supported_nics};
use crate::{Document, Error, Problem};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Review {
    /// What would be refused.
    pub errors: Vec<Error>,
    /// What would be accepted, and is probably not meant.
    pub warnings: Vec<Error>,
}

struct Policy<'a> {
    document: &'a Document,
    spec: NodePolicySpec,
}

struct KnownNode {
    name: String,
    labels: BTreeMap<String, String>,
    nics: Vec<Pf>,
}

/// For an offline check. `namespace` is the operator's.
pub fn review(documents: &[Document], namespace: &str) -> Review {
    let mut errors = shared_attachments(documents);
    let mut warnings = Vec::new();
    let mut policies = Vec::new();
    for (document, object) in objects(documents) {
        warnings.extend(cautions(object, namespace).into_iter().map(|it| document.error(it)));
        if let Object::Policy(policy) = object
            && document.object.name != DEFAULT_NAME
        {
            policies.push(Policy { document, spec: with_defaults(policy.spec.clone().into()) });
        }
    }
    let nodes = known_nodes(documents);
    for (index, policy) in policies.iter().enumerate() {
        let own = &policy.document.object;
        // Each pair is reported once, at the later of the two.
        let earlier = policies[..index].iter().filter(|other| {
            other.document.object.namespace == own.namespace && other.document.object != *own
        });
        let listed = nic_ids(documents, &own.namespace).map(supported_nics);
        let supported = listed.filter(|it| !it.is_empty()).unwrap_or_else(builtin_nics);
        let mut found = unsupported(&policy.spec, &supported);
        if found.is_empty() {
            found = against_nodes(&policy.spec, &supported, &nodes);
        }
        found.extend(earlier.filter_map(|other| conflict(&policy.spec, other, &nodes)));
        errors.extend(found.into_iter().map(|problem| policy.document.error(problem)));
    }
    Review { errors, warnings }
}

fn cautions(object: &Object, namespace: &str) -> Vec<Problem> {
    let meta = object.metadata();
    let mut found = Vec::new();
    let is_placed = matches!(object, Object::Network(_) | Object::Policy(_) | Object::Config(_));
    if is_placed && meta.namespace.as_deref() != Some(namespace) {
        let cause = format!("has no effect outside the operator's namespace, {namespace}");
        found.push(Problem::new("metadata.namespace", cause));
    }
    let (field, cause) = match object {
        Object::Policy(_) if meta.name.as_deref() == Some(DEFAULT_NAME) => {
            ("metadata.name", "a policy of this name has no effect")
        }
        Object::Config(config) if config.spec.disable_drain => (
            "spec.disableDrain",
            "NICs will be changed, and nodes rebooted, with their pods on them",
        ),
        Object::Pool(pool) if pool.spec.max_unavailable == Some(IntOrString::Int(0)) => {
            ("spec.maxUnavailable", "no node of this pool will ever be drained")
        }
        _ => return found,
    };
    found.push(Problem::new(field, cause));
    found
}

fn shared_attachments(documents: &[Document]) -> Vec<Error> {
    let mut owners = HashMap::new();
    let mut errors = Vec::new();
    for (document, object) in objects(documents) {
        let Object::Network(network) = object else { continue };
        let own = &document.object;
        let spec = network_to_proto(network, Origin::Direct).spec.unwrap_or_default();
        let target = Some(spec.attachment_namespace).filter(|it| !it.is_empty());
        let target = target.unwrap_or_else(|| own.namespace.clone());
        let owner = *owners.entry((&own.namespace, target, &own.name)).or_insert(own);
        if owner != own {
            let cause = format!("{owner} has the same attachment definition");
            errors.push(document.error(Problem::new("metadata.name", cause)));
        }
    }
    errors
}

fn known_nodes(documents: &[Document]) -> Vec<KnownNode> {
    let nodes = nodes_to_proto(documents).into_iter().map(|(_, node)| {
        let metadata = node.metadata.unwrap_or_default();
        let nics = node.spec.and_then(|spec| spec.reported).unwrap_or_default().interfaces;
        KnownNode { name: metadata.name, labels: metadata.labels, nics }
    });
    nodes.collect()
}

/// The reader has found whatever else is wrong with the policy by itself.
fn unsupported(spec: &NodePolicySpec, supported: &[SupportedNic]) -> Vec<Problem> {
    let mut found = problems(check_policy(spec, supported));
    for Problem { message, .. } in &mut found {
        *message += &format!(" (a ConfigMap {SUPPORTED_NICS_CONFIG_MAP} replaces the list)");
    }
    found
}

/// Nothing is said of nodes or NICs that the set leaves out altogether.
fn against_nodes(
    spec: &NodePolicySpec,
    supported: &[SupportedNic],
    nodes: &[KnownNode],
) -> Vec<Problem> {
    let mut selected =
        nodes.iter().filter(|it| has_labels(&it.labels, &spec.node_selector)).peekable();
    if nodes.is_empty() || selected.peek().is_some() && selected.all(|node| node.nics.is_empty()) {
        return Vec::new();
    }
    let facts =
        nodes.iter().map(|KnownNode { name, labels, nics }| NodeFacts { name, labels, nics });
    problems(check_policy_in_cluster(spec, supported, &Vec::from_iter(facts), &[]))
}

fn conflict(spec: &NodePolicySpec, other: &Policy, nodes: &[KnownNode]) -> Option<Problem> {
    let (own, theirs) = (&spec.node_selector, &other.spec.node_selector);
    let is_shared = |labels| has_labels(labels, own) && has_labels(labels, theirs);
    let (name, labels) = if nodes.is_empty() {
        // Whichever node the narrower selector selects, the wider one does too.
        let labels = [own, theirs].into_iter().find(|labels| is_shared(labels))?;
        let terms = Vec::from_iter(labels.iter().map(|(key, value)| format!("{key}={value}")));
        (format!("labels {{{}}}", terms.join(",")), labels)
    } else {
        let node = nodes.iter().find(|node| is_shared(&node.labels))?;
        (node.name.clone(), &node.labels)
    };
    let node = [NodeFacts { name: &name, labels, nics: &[] }];
    let alone = check_policy_in_cluster(spec, &[], &node, &[]);
    let mut together =
        check_policy_in_cluster(spec, &[], &node, &[(&other.document.object.name, &other.spec)]);
    together.retain(|violation| !alone.contains(violation));
    problems(together).pop()
}
