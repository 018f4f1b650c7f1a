//! The `repairman.k8s.io` API group.

mod limit;
mod request;
mod selector;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

pub use limit::*;
pub use request::*;
pub use selector::*;

use crate::Manifest;
use crate::manifest::{Group, Kind, decode};
use crate::schema::{self, Checked};

pub const API_VERSION: &str = "repairman.k8s.io/v1";

/// An API server asks this of every group that ends in `.k8s.io`.
const APPROVAL: (&str, &str) =
    ("api-approved.kubernetes.io", "unapproved, kept for compatibility with repairman");

pub(crate) const GROUP: Group = Group {
    name: "repairman.k8s.io",
    api_version: API_VERSION,
    handled: &[
        Kind {
            name: "MaintenanceRequest",
            namespaced: false,
            schema: MaintenanceRequest::schema,
            decode: |value| decode(value).map(Manifest::MaintenanceRequest),
        },
        Kind {
            name: "MaintenanceLimit",
            namespaced: false,
            schema: MaintenanceLimit::schema,
            decode: |value| decode(value).map(Manifest::MaintenanceLimit),
        },
        Kind {
            name: "MaintenanceSelector",
            namespaced: true,
            schema: MaintenanceSelector::schema,
            decode: |value| decode(value).map(Manifest::MaintenanceSelector),
        },
    ],
    not_handled: &[],
};

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    let crds = [
        schema::crd::<MaintenanceRequest>(),
        schema::crd::<MaintenanceLimit>(),
        schema::crd::<MaintenanceSelector>(),
    ];
    crds.map(like_upstream).into()
}

/// repairman's CRDs date from before pruning, so they keep unknown fields.
fn like_upstream(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    crd.metadata.annotations = Some([(APPROVAL.0.into(), APPROVAL.1.into())].into());
    let versions = crd.spec.versions.iter_mut();
    for root in versions.filter_map(|it| it.schema.as_mut()?.open_api_v3_schema.as_mut()) {
        root.x_kubernetes_preserve_unknown_fields = Some(true);
        for (name, part) in root.properties.iter_mut().flatten() {
            if name == "spec" || name == "status" {
                part.x_kubernetes_preserve_unknown_fields = Some(true);
            }
        }
    }
    crd
}
