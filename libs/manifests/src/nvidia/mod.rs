//! The `maintenance.nvidia.com` API group.

mod convert;
pub mod keys;
mod maintenance;
mod status;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

pub(crate) use convert::maintenance_rules;
pub use convert::{OWNER_PREFIX, maintenance_of_owner, maintenance_to_claim};
pub use maintenance::*;
pub use status::status_from_claim;

use crate::Manifest;
use crate::manifest::{Group, Kind, decode};
use crate::schema::{self, Checked};

pub const API_VERSION: &str = "maintenance.nvidia.com/v1alpha1";

pub(crate) const GROUP: Group = Group {
    name: "maintenance.nvidia.com",
    api_version: API_VERSION,
    handled: &[Kind {
        name: "NodeMaintenance",
        namespaced: true,
        schema: NodeMaintenance::schema,
        decode: |value| decode(value).map(Manifest::NodeMaintenance),
    }],
    not_handled: &["MaintenanceOperatorConfig"],
};

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    vec![schema::crd::<NodeMaintenance>()]
}
