//! The RPCs. They validate and record.

mod agents;
mod assignments;
mod configs;
mod networks;
mod nodes;
mod policies;
mod previews;

use std::sync::Arc;

use rackwright_mesh::{Api, Security, status};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::network::v1::assignment_service_server::AssignmentServiceServer;
use rackwright_proto::network::v1::network_service_server::NetworkServiceServer;
use rackwright_proto::network::v1::node_agent_service_server::NodeAgentServiceServer;
use rackwright_proto::network::v1::node_policy_service_server::NodePolicyServiceServer;
use rackwright_proto::network::v1::node_service_server::NodeServiceServer;
use rackwright_proto::network::v1::operator_config_service_server::OperatorConfigServiceServer;
use rackwright_proto::network::v1::preview_service_server::PreviewServiceServer;
use rackwright_proto::network::v1::{GetSettingsResponse, Objection};
use rackwright_rules::Violation;
use rackwright_store::api::Verbs;
use tokio_util::sync::CancellationToken;
use tonic::Result;

use crate::State;

pub fn api(
    state: &Arc<State>,
    settings: GetSettingsResponse,
    security: Security,
    stop: &CancellationToken,
) -> Api {
    let assignments = Verbs::new(assignments::Assignments, state.assignments.clone(), stop.clone());
    let networks =
        Verbs::new(networks::Networks(state.clone()), state.networks.clone(), stop.clone());
    let policies =
        Verbs::new(policies::Policies(state.clone()), state.policies.clone(), stop.clone());
    let configs = Verbs::new(configs::Configs(state.clone()), state.configs.clone(), stop.clone());
    let nodes = Verbs::new(nodes::Nodes(state.clone()), state.nodes.clone(), stop.clone());
    let configs = configs::ConfigApi { verbs: configs, settings, security };
    Api::default()
        .with(NetworkServiceServer::new(networks::NetworkApi { verbs: networks }))
        .with(NodePolicyServiceServer::new(policies::PolicyApi { verbs: policies }))
        .with(OperatorConfigServiceServer::new(configs))
        .with(NodeServiceServer::new(nodes::NodeApi { verbs: nodes, state: state.clone() }))
        .with(AssignmentServiceServer::new(assignments::AssignmentApi { verbs: assignments }))
        .with(PreviewServiceServer::new(previews::PreviewApi(state.clone())))
}

pub fn agent_api(state: &Arc<State>, needs_token: bool, stop: CancellationToken) -> Api {
    let agents = agents::AgentApi { state: state.clone(), needs_token, stop };
    Api::default().with_open(NodeAgentServiceServer::new(agents))
}

/// Refusing would not undo an object in Kubernetes, so there the status tells what is wrong.
fn refuse_if_direct(metadata: &Metadata, review: impl FnOnce() -> Vec<Objection>) -> Result<()> {
    let objections = if metadata.origin() == Origin::Kubernetes { Vec::new() } else { review() };
    if objections.is_empty() {
        return Ok(());
    }
    Err(status::invalid_fields(objections.into_iter().map(|it| (it.field, it.message))))
}

fn objections(violations: Vec<Violation>) -> Vec<Objection> {
    violations
        .into_iter()
        .map(|Violation { field, message, .. }| Objection { field, message })
        .collect()
}

fn outside_namespace(metadata: &Metadata, state: &State) -> Option<Objection> {
    let namespace = &state.options.sriov_namespace;
    let message = format!("must be {namespace}, since nothing takes effect in any other");
    (metadata.namespace != *namespace)
        .then(|| Objection { field: "metadata.namespace".into(), message })
}
