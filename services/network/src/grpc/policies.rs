//! `NodePolicyService`.

use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::network::v1::node_policy_service_server::NodePolicyService;
use rackwright_proto::network::v1::*;
use rackwright_rules::sriov::{self, DEFAULT_NAME, NodeFacts, with_defaults};
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Key, Proto, resource_service};
use tonic::{Request, Response, Result, Status};

use super::{objections, outside_namespace, refuse_if_direct};
use crate::State;
use crate::holds::Had;
use crate::record::{NodeRecord, PolicyRecord};
use crate::rulebook::Rulebook;

pub struct PolicyApi {
    pub verbs: Verbs<Policies>,
}

resource_service! {
    impl NodePolicyService, for PolicyApi;
    fields: node_policy, node_policies;
    apply_node_policy(ApplyNodePolicyRequest) -> ApplyNodePolicyResponse;
    delete_node_policy(DeleteNodePolicyRequest) -> DeleteNodePolicyResponse;
    get_node_policy(GetNodePolicyRequest) -> GetNodePolicyResponse;
    list_node_policies(ListNodePoliciesRequest) -> ListNodePoliciesResponse;
    watch_node_policies(WatchNodePoliciesRequest) -> WatchNodePoliciesStream<WatchNodePoliciesResponse>;

    async fn review_node_policy(&self, request: Request<ReviewNodePolicyRequest>) -> Result<Response<ReviewNodePolicyResponse>> {
        let policy = request.into_inner().node_policy.ok_or_else(|| status::invalid("node_policy", "is required"))?;
        let (metadata, policies) = (policy.metadata.unwrap_or_default(), self.verbs.kind());
        if metadata.origin() == Origin::Kubernetes && !*policies.0.synced.borrow() {
            return Err(Status::unavailable("the gateway has yet to send all nodes and policies"));
        }
        let warnings = outside_namespace(&metadata, &policies.0).map(|it| format!("{}: {}", it.field, it.message));
        let objections = policies.review(&Key::of(&metadata), &with_defaults(policy.spec.unwrap_or_default()));
        Ok(Response::new(ReviewNodePolicyResponse { objections, warnings: warnings.into_iter().collect() }))
    }
}

pub struct Policies(pub Arc<State>);

impl View for Policies {
    type Record = PolicyRecord;
    type Message = NodePolicy;

    fn view(&self, policy: &PolicyRecord, _: Reader) -> NodePolicy {
        NodePolicy {
            metadata: None,
            spec: Some(policy.spec.0.clone()),
            status: Some(policy.status.0.clone()),
        }
    }
}

impl Kind for Policies {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &NodePolicy,
        current: Option<&PolicyRecord>,
        now: SystemTime,
    ) -> Result<PolicyRecord> {
        let mut spec = sent.spec.clone().unwrap_or_default();
        if metadata.origin() != Origin::Kubernetes {
            spec = with_defaults(spec);
        }
        if let Some(current) = current.filter(|current| *current.spec == spec) {
            return Ok(PolicyRecord { metadata: Proto(metadata), ..current.clone() });
        }
        refuse_if_direct(&metadata, || self.review(&Key::of(&metadata), &spec))?;
        let rulebook = self.0.rulebook.borrow().clone();
        let mut policy = rulebook.successor(current, metadata, spec, now);
        if let Some(hold) = &mut policy.hold
            && current.is_none()
            && policy.metadata.origin() == Origin::Kubernetes
            && self.may_have_lost_store()
        {
            hold.before = Had::Unknown;
        }
        Ok(policy)
    }

    fn same_spec(a: &PolicyRecord, b: &PolicyRecord) -> bool {
        a.spec == b.spec
    }
}

impl Policies {
    /// Then a policy that is new here need not be new to the nodes.
    fn may_have_lost_store(&self) -> bool {
        let was_planned = |node: &NodeRecord| {
            node.is_from_kubernetes() && node.status.membership() != Membership::Unspecified
        };
        let is_synced = *self.0.synced.borrow();
        !is_synced && self.0.nodes.scan(Unbounded, 1, |it| was_planned(&it.record)).is_empty()
    }

    fn review(&self, key: &Key, spec: &NodePolicySpec) -> Vec<Objection> {
        let (state, rulebook) = (&self.0, self.0.rulebook.borrow().clone());
        if key.name == DEFAULT_NAME {
            return Vec::new();
        }
        // Not from the rulebook, which has yet to take in a policy that was applied a moment ago.
        let others = state.policies.scan(Unbounded, usize::MAX, |it| {
            it.key != *key && state.options.heeds_policy(&it.key)
        });
        let others: Vec<_> =
            others.iter().map(|it| (it.key.name.as_str(), &*it.record.spec)).collect();
        review_among(state, &rulebook, spec, &others)
    }
}

/// The admission rules, against the nodes and these other policies.
pub fn review_among(
    state: &State,
    rulebook: &Rulebook,
    spec: &NodePolicySpec,
    others: &[(&str, &NodePolicySpec)],
) -> Vec<Objection> {
    let violations = sriov::check_policy(spec, rulebook.admitted_nics());
    if !violations.is_empty() {
        return objections(violations);
    }
    let nodes = state.nodes.scan(Unbounded, usize::MAX, |_| true);
    // A rollout also serves hosts that are not nodes yet, and is not refused for its policy.
    if nodes.is_empty() && !spec.rollout.is_empty() {
        return Vec::new();
    }
    let nodes: Vec<_> = nodes
        .iter()
        .map(|it| NodeFacts {
            name: &it.key.name,
            labels: &it.record.metadata.labels,
            nics: it.record.nics(),
        })
        .collect();
    objections(sriov::check_policy_in_cluster(spec, rulebook.admitted_nics(), &nodes, others))
}
