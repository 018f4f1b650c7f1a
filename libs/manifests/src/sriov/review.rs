//! The rules that only a whole set of manifests can break, with the set standing in for the cluster.

use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::network::v1::SyncState;
use rackwright_rules::sriov::DEFAULT_NAME;

use super::set::objects;
use super::{Object, network_to_proto, review_policies};
use crate::{Document, Error, Problem, Spelling};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Review {
    /// What would be refused.
    pub errors: Vec<Error>,
    /// What would be accepted, and is probably not meant.
    pub warnings: Vec<Error>,
}

/// For an offline check. `namespace` is the operator's.
pub fn review(documents: &[Document], namespace: &str) -> Review {
    let mut errors = shared_attachments(documents);
    errors.extend(review_policies::refusals(documents));
    let mut warnings = Vec::new();
    for (document, object) in objects(documents) {
        warnings.extend(cautions(object, namespace).into_iter().map(|it| document.error(it)));
        if matches!(object, Object::Config(_)) && document.object.namespace != namespace {
            let cause = format!("must be the operator's namespace, {namespace}");
            errors.push(document.error(Problem::new("metadata.namespace", cause)));
        }
    }
    Review { errors, warnings }
}

/// Why `new` may not be applied where `stored` is what exists.
pub fn admit_change(stored: &[Document], new: &Object) -> Vec<Problem> {
    let skips_drain = |it: &Object| matches!(it, Object::Config(it) if it.spec.disable_drain);
    if !skips_drain(new) || objects(stored).any(|(_, old)| skips_drain(old)) {
        return Vec::new();
    }
    let busy = objects(stored).find(|(_, object)| {
        let Object::NodeState(state) = object else { return false };
        state.status.as_ref().is_some_and(|it| it.sync_status == SyncState::InProgress.spelling())
    });
    Vec::from_iter(busy.map(|(state, _)| {
        let cause = format!("cannot be set while node {} is being configured", state.object.name);
        Problem::new("spec.disableDrain", cause)
    }))
}

fn cautions(object: &Object, namespace: &str) -> Vec<Problem> {
    let meta = object.metadata();
    let mut found = Vec::new();
    let is_placed = matches!(object, Object::Network(_) | Object::Policy(_));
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
