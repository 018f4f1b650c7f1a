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
use crate::records::PolicyRecord;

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
        _: SystemTime,
    ) -> Result<PolicyRecord> {
        let mut spec = sent.spec.clone().unwrap_or_default();
        if metadata.origin() != Origin::Kubernetes {
            spec = with_defaults(spec);
        }
        let mut policy = PolicyRecord {
            metadata: Proto(metadata),
            spec: Proto(spec),
            ..current.cloned().unwrap_or_default()
        };
        if current.is_none_or(|current| current.spec != policy.spec) {
            refuse_if_direct(&policy.metadata, || {
                self.review(&Key::of(&policy.metadata), &policy.spec)
            })?;
            let rulebook = self.0.rulebook.borrow().clone();
            // Once the new spec is in effect, no later change of the config may bring the old one back.
            let is_broken = sriov::obstacle(&policy.spec, rulebook.manages_bridges()).is_some();
            let before = current.filter(|_| is_broken).and_then(|it| rulebook.spec_in_effect(it));
            policy.last_good = before.cloned().map(Proto);
        }
        Ok(policy)
    }

    fn same_spec(a: &PolicyRecord, b: &PolicyRecord) -> bool {
        a.spec == b.spec
    }
}

impl Policies {
    fn review(&self, key: &Key, spec: &NodePolicySpec) -> Vec<Objection> {
        let (state, rulebook) = (&self.0, self.0.rulebook.borrow().clone());
        if key.name == DEFAULT_NAME {
            return Vec::new();
        }
        let violations = sriov::check_policy(spec, rulebook.admitted_nics());
        if !violations.is_empty() {
            return objections(violations);
        }
        let nodes = state.nodes.scan(Unbounded, usize::MAX, |_| true);
        let nodes: Vec<_> = nodes
            .iter()
            .map(|it| NodeFacts {
                name: &it.key.name,
                labels: &it.record.metadata.labels,
                nics: it.record.nics(),
            })
            .collect();
        // Not from the rulebook, which has yet to take in a policy that was applied a moment ago.
        let others = state.policies.scan(Unbounded, usize::MAX, |it| {
            it.key != *key && state.options.heeds_policy(&it.key)
        });
        let others: Vec<_> =
            others.iter().map(|it| (it.key.name.as_str(), &*it.record.spec)).collect();
        objections(sriov::check_policy_in_cluster(spec, rulebook.admitted_nics(), &nodes, &others))
    }
}
