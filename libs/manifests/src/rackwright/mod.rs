//! The `rackwright.io` API group.

mod drain;
mod hold;
mod participant;
mod policy;
mod policy_convert;
mod rollout;
mod window;
mod words;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

pub use drain::*;
pub use hold::{ROLLOUT_ANNOTATION, rollout_of};
pub(crate) use hold::{join_rollout, split_rollout};
pub use participant::*;
pub use policy::*;
pub(crate) use policy_convert::policy_rules;
pub use policy_convert::{policy_from_proto, policy_status_from_proto, policy_to_proto};
pub use rollout::*;
pub use window::*;

use crate::Manifest;
use crate::manifest::{Group, Kind, decode};
use crate::schema::{self, Checked};

pub const API_VERSION: &str = "rackwright.io/v1alpha1";

pub(crate) const GROUP: Group = Group {
    name: "rackwright.io",
    api_version: API_VERSION,
    handled: &[
        Kind {
            name: "MaintenancePolicy",
            namespaced: false,
            schema: MaintenancePolicy::schema,
            decode: |value| decode(value).map(Manifest::MaintenancePolicy),
        },
        Kind {
            name: "Rollout",
            namespaced: false,
            schema: Rollout::schema,
            decode: |value| decode(value).map(Manifest::Rollout),
        },
        Kind {
            name: "MaintenanceWindow",
            namespaced: false,
            schema: MaintenanceWindow::schema,
            decode: |_| Err(derived()),
        },
    ],
    not_handled: &[],
};

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    // With no status subresource, one write stores the whole of a window.
    let mut window = schema::crd::<MaintenanceWindow>();
    for version in &mut window.spec.versions {
        version.subresources = None;
    }
    vec![schema::crd::<MaintenancePolicy>(), window, schema::crd_with_unions::<Rollout>()]
}

/// A count in the API's type. One that does not fit is nonsense, and reads as zero.
fn count(number: i64) -> u32 {
    number.try_into().unwrap_or_default()
}
