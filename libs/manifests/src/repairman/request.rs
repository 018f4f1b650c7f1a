//! MaintenanceRequest, and the claim that it stands for.

use kube::{CustomResource, ResourceExt};
use rackwright_proto::maintenance::v1::{Claim, ClaimSpec, Drain, DrainMode};
use rackwright_proto::meta::v1::Origin;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::claim::{self, LONGEST_LEASE, UNREADABLE_LEASE};
use crate::schema::{custom_resource, is_default};
use crate::word::spell;
use crate::{Problem, Spelling, Word};

/// Where repairman's client library puts the name of its user.
pub const CLIENT_LABEL: &str = "maintenancerequests.repairman.k8s.io/clientname";

/// How the owner of every request's claim begins.
pub const OWNER_PREFIX: &str = "repairman/";

custom_resource!(
    MaintenanceRequest,
    "Asks for a node to work on. The requester cordons and drains it.",
    MaintenanceRequestSpec,
    MaintenanceRequestStatus
);

/// Which node, and how far the work has come.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "repairman.k8s.io", version = "v1", kind = "MaintenanceRequest")]
#[kube(status = "MaintenanceRequestStatus")]
#[kube(
    printcolumn(name = "Name", type_ = "string", format = "byte", json_path = ".spec.name"),
    printcolumn(name = "Type", type_ = "string", format = "byte", json_path = ".spec.type"),
    printcolumn(name = "State", type_ = "string", format = "byte", json_path = ".spec.state")
)]
#[allow(clippy::duplicated_attributes, reason = "columns share a type")]
pub struct MaintenanceRequestSpec {
    /// The name of the node.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// What the name names. A request with no type is never approved.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub type_: Word<RequestType>,
    /// Rackwright sets Approved, and the requester the others.
    #[serde(skip_serializing_if = "is_default")]
    pub state: Word<RequestState>,
}

/// Empty: the state is in the spec.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct MaintenanceRequestStatus {}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RequestType {
    #[default]
    Unspecified,
    Node,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RequestState {
    #[default]
    Pending,
    Approved,
    InProgress,
    Completed,
}

spell! {
    RequestType {
        "node" => Node,
    }
    RequestState {
        "Pending" => Pending,
        "Approved" => Approved,
        "InProgress" => InProgress,
        "Completed" => Completed,
    }
}

impl MaintenanceRequest {
    /// An absent or unknown state is pending.
    pub fn state(&self) -> RequestState {
        self.spec.state.known().unwrap_or_default()
    }

    /// The name of its claim in the namespace "default", whether or not it has one now.
    pub fn claim_name(&self) -> String {
        rackwright_proto::claim_name(&self.claim_spec())
    }

    fn claim_spec(&self) -> ClaimSpec {
        let client = self.labels().get(CLIENT_LABEL).filter(|client| !client.is_empty());
        let (client, name) = (client.map_or("-", String::as_str), claim::name(&self.metadata));
        let granted = matches!(self.state(), RequestState::Approved | RequestState::InProgress);
        // A typing error must not take the slot from work that is under way.
        let unreadable = if granted { LONGEST_LEASE } else { UNREADABLE_LEASE };
        ClaimSpec {
            owner: format!("{OWNER_PREFIX}{client}/{name}"),
            target: Some(claim::node_target(&self.spec.name)),
            reason: format!("MaintenanceRequest {name}"),
            drain: Some(Drain { mode: DrainMode::Skip.into(), ..Drain::default() }),
            exclusive: true,
            lease: Some(claim::lease(&self.metadata).unwrap_or(unreadable)),
            unlimited_by_default: true,
            already_granted: granted,
            ..ClaimSpec::default()
        }
    }
}

/// `None` for a request that is completed or has no type.
pub fn request_to_claim(request: &MaintenanceRequest, origin: Origin) -> Option<Claim> {
    let is_live = request.spec.type_.known() == Some(RequestType::Node)
        && request.state() != RequestState::Completed;
    is_live.then(|| claim::assemble(&request.metadata, origin, request.claim_spec()))
}

/// The name of the request that a claim with this owner stands for.
pub fn request_of_owner(owner: &str) -> Option<&str> {
    Some(owner.strip_prefix(OWNER_PREFIX)?.split_once('/')?.1)
}

pub(crate) fn request_rules(request: &MaintenanceRequest) -> Vec<Problem> {
    let mut problems = claim::claim_metadata_rules(&request.metadata);
    if !(1..=253).contains(&request.spec.name.len()) {
        problems.push(Problem::new("spec.name", "must name a node"));
    }
    if request.spec.type_.as_str().is_empty() {
        let message = format!("must be {:?}, or nothing is approved", RequestType::Node.spelling());
        problems.push(Problem::new("spec.type", message));
    }
    problems
}
