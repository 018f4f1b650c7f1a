//! BIOS settings, firmware images, and when they may change. An object belongs to the host of the
//! same namespace and name. Every conversion is pure and total.

mod annotations;
mod components;
mod components_convert;
mod policy;
mod schema;
mod settings;
mod settings_convert;
mod verdict;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use rackwright_proto::meta::v1::Metadata;

pub use components::*;
pub(crate) use components_convert::components_rules;
pub use components_convert::{components_from_proto, components_status, components_to_proto};
pub use policy::*;
pub use schema::*;
pub use settings::*;
pub(crate) use settings_convert::{setting_path, settings_rules, settings_rules_under};
pub use settings_convert::{settings_from_proto, settings_status, settings_to_proto};

use crate::kubernetes::metadata_from_proto;
use crate::schema::{crd, structural};

pub(super) fn crds() -> Vec<CustomResourceDefinition> {
    let without_status = |mut crd: CustomResourceDefinition| {
        crd.spec.versions.iter_mut().for_each(|version| version.subresources = None);
        crd
    };
    vec![
        settings_crd(),
        without_status(crd::<FirmwareSchema>()),
        crd::<HostFirmwareComponents>(),
        without_status(crd::<HostUpdatePolicy>()),
    ]
}

/// kube's rendering would drop the types from the `anyOf` of a [`SettingValue`].
fn settings_crd() -> CustomResourceDefinition {
    let mut crd = crd::<HostFirmwareSettings>();
    for version in &mut crd.spec.versions {
        let root = serde_json::from_value(structural::<HostFirmwareSettings>());
        version.schema.get_or_insert_default().open_api_v3_schema =
            root.expect("the crate's own types have structural schemas");
    }
    crd
}

/// Only the namespace and name, where the rest belongs to another resource.
fn named_after(metadata: Option<&Metadata>) -> ObjectMeta {
    let Metadata { namespace, name, .. } = metadata.cloned().unwrap_or_default();
    metadata_from_proto(Metadata { namespace, name, ..Metadata::default() })
}
