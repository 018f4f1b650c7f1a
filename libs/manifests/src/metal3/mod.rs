//! The `metal3.io` API group.

mod admission;
mod annotations;
mod convert;
mod data_image;
pub mod firmware;
mod hardware;
mod host;
pub mod keys;
mod preprovisioning_image;
mod raid;
mod settings;
mod status;
mod subscription;
pub mod unserved;
mod words;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

pub use admission::{
    admit_host, admit_host_update, admit_subscription, admit_subscription_update, manifest_field,
};
pub(crate) use admission::{host_rules, subscription_rules};
pub use annotations::{consumed_annotations, is_being_moved};
pub use convert::{
    Build, agent_image, hardware_data_from_proto, host_from_proto, host_to_proto,
    preprovisioning_image_spec, preprovisioning_image_status, status_from_proto, unreadable_status,
};
pub use data_image::*;
pub use hardware::*;
pub use host::*;
pub use preprovisioning_image::*;
pub use raid::*;
pub use status::*;
pub use subscription::*;

use crate::Manifest;
use crate::manifest::{Group, Kind, decode};
use crate::schema::{self, Checked};

pub const API_VERSION: &str = "metal3.io/v1alpha1";

pub(crate) const GROUP: Group = Group {
    name: "metal3.io",
    api_version: API_VERSION,
    handled: &[
        Kind {
            name: "BareMetalHost",
            namespaced: true,
            schema: BareMetalHost::schema,
            decode: |value| decode(value).map(Manifest::Host),
        },
        Kind {
            name: "HardwareData",
            namespaced: true,
            schema: HardwareData::schema,
            decode: |value| decode(value).map(Manifest::HardwareData),
        },
        Kind {
            name: "BMCEventSubscription",
            namespaced: true,
            schema: BmcEventSubscription::schema,
            decode: |value| decode(value).map(Manifest::EventSubscription),
        },
        Kind {
            name: "DataImage",
            namespaced: true,
            schema: DataImage::schema,
            decode: |value| decode(value).map(Manifest::DataImage),
        },
        Kind {
            name: "PreprovisioningImage",
            namespaced: true,
            schema: PreprovisioningImage::schema,
            decode: |value| decode(value).map(Manifest::PreprovisioningImage),
        },
        Kind {
            name: "HostFirmwareSettings",
            namespaced: true,
            schema: firmware::HostFirmwareSettings::schema,
            decode: |value| decode(value).map(Manifest::FirmwareSettings),
        },
        Kind {
            name: "FirmwareSchema",
            namespaced: true,
            schema: firmware::FirmwareSchema::schema,
            decode: |value| decode(value).map(Manifest::FirmwareSchema),
        },
        Kind {
            name: "HostFirmwareComponents",
            namespaced: true,
            schema: firmware::HostFirmwareComponents::schema,
            decode: |value| decode(value).map(Manifest::FirmwareComponents),
        },
        Kind {
            name: "HostUpdatePolicy",
            namespaced: true,
            schema: firmware::HostUpdatePolicy::schema,
            decode: |value| decode(value).map(Manifest::UpdatePolicy),
        },
    ],
    not_handled: &[
        "BareMetalSwitch",
        "HostClaim",
        "HostDeployPolicy",
        "HostNetworkAttachment",
        // OpenShift's.
        "Provisioning",
    ],
};

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    let hosts = vec![
        schema::crd::<BareMetalHost>(),
        schema::crd::<HardwareData>(),
        schema::crd::<BmcEventSubscription>(),
        schema::crd::<DataImage>(),
        schema::crd::<PreprovisioningImage>(),
    ];
    [hosts, firmware::crds(), unserved::crds()].concat()
}
