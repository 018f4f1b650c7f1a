//! Admission of SR-IOV policies, configs and pools.

use axum::Router;
use rackwright_manifests::Problem;
use rackwright_manifests::rackwright::rollout_of;
use rackwright_manifests::sriov::{
    SriovNetworkNodePolicy, admit_pool, config_to_proto, objection_from_proto, policy_defaults,
    policy_to_proto,
};
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::network::v1::node_policy_service_client::NodePolicyServiceClient;
use rackwright_proto::network::v1::operator_config_service_client::OperatorConfigServiceClient;
use rackwright_proto::network::v1::{
    Objection, ReviewNodePolicyRequest, ReviewOperatorConfigRequest,
};
use serde::Deserialize;
use serde_json::Value;

use super::Hook;
use super::review::{Verdict, route};
use crate::channel::Channel;
use crate::error::Result;

/// The name of both webhook configurations.
pub const CONFIGURATION: &str = "sriov-operator-webhook-config";

pub const MUTATING: Hook = Hook {
    name: "operator-webhook.sriovnetwork.openshift.io",
    path: "/mutating-custom-resource",
    group: "sriovnetwork.openshift.io",
    version: "v1",
    resources: &["sriovnetworknodepolicies"],
    operations: &["CREATE", "UPDATE"],
};
pub const VALIDATING: Hook = Hook {
    path: "/validating-custom-resource",
    resources: &["sriovnetworknodepolicies", "sriovoperatorconfigs", "sriovnetworkpoolconfigs"],
    operations: &["CREATE", "UPDATE", "DELETE"],
    ..MUTATING
};

pub fn routes(service: Channel) -> Router {
    let fill_in = |policy| async move {
        Ok(Verdict { patch: policy_defaults(&policy), ..Verdict::default() })
    };
    Router::new()
        .route(MUTATING.path, route(fill_in))
        .route(VALIDATING.path, route(move |object| validate(service.clone(), object)))
}

async fn validate(service: Channel, object: Value) -> Result<Verdict> {
    let read = match object["kind"].as_str() {
        Some("SriovNetworkNodePolicy") => {
            SriovNetworkNodePolicy::deserialize(&object).map(|policy| {
                if let Err(problem) = rollout_of(&policy.metadata) {
                    return Question::Answered(vec![problem]);
                }
                let node_policy = Some(policy_to_proto(&policy, Origin::Kubernetes));
                Question::Policy(Box::new(ReviewNodePolicyRequest { node_policy }))
            })
        }
        Some("SriovOperatorConfig") => Deserialize::deserialize(&object).map(|config| {
            let operator_config = Some(config_to_proto(&config, None, Origin::Kubernetes));
            Question::Config(Box::new(ReviewOperatorConfigRequest { operator_config }))
        }),
        _ => Deserialize::deserialize(&object).map(|pool| Question::Answered(admit_pool(&pool))),
    };
    let unreadable = |error: serde_json::Error| {
        Question::Answered(vec![Problem { field: String::new(), message: error.to_string() }])
    };
    Ok(match read.unwrap_or_else(unreadable) {
        Question::Policy(request) => {
            let reply = NodePolicyServiceClient::new(service).review_node_policy(*request).await?;
            let reply = reply.into_inner();
            verdict(&reply.objections, reply.warnings)
        }
        Question::Config(request) => {
            let mut configs = OperatorConfigServiceClient::new(service);
            let reply = configs.review_operator_config(*request).await?.into_inner();
            verdict(&reply.objections, reply.warnings)
        }
        Question::Answered(problems) => Verdict { problems, ..Verdict::default() },
    })
}

/// What the network service must be asked about an object, if anything.
enum Question {
    Policy(Box<ReviewNodePolicyRequest>),
    Config(Box<ReviewOperatorConfigRequest>),
    Answered(Vec<Problem>),
}

fn verdict(objections: &[Objection], warnings: Vec<String>) -> Verdict {
    let problems = objections.iter().map(objection_from_proto).collect();
    Verdict { problems, warnings, patch: Vec::new() }
}
