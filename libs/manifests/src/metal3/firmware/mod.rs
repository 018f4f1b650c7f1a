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
use crate::schema::{crd, crd_with_unions};

pub(super) fn crds() -> Vec<CustomResourceDefinition> {
    let without_status = |mut crd: CustomResourceDefinition| {
        crd.spec.versions.iter_mut().for_each(|version| version.subresources = None);
        crd
    };
    vec![
        crd_with_unions::<HostFirmwareSettings>(),
        without_status(crd::<FirmwareSchema>()),
        crd::<HostFirmwareComponents>(),
        without_status(crd::<HostUpdatePolicy>()),
    ]
}

/// Only the namespace and name, where the rest belongs to another resource.
fn named_after(metadata: Option<&Metadata>) -> ObjectMeta {
    let Metadata { namespace, name, .. } = metadata.cloned().unwrap_or_default();
    metadata_from_proto(Metadata { namespace, name, ..Metadata::default() })
}
