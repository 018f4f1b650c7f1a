//! HostUpdatePolicy.

use kube::CustomResource;
use rackwright_proto::firmware::v1::{Moment, UpdatePolicy, UpdatePolicySpec};
use rackwright_proto::meta::v1::Origin;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Word;
use crate::kubernetes::{metadata_from_proto, metadata_to_proto};
use crate::schema::{custom_resource, is_default};

custom_resource!(
    HostUpdatePolicy,
    "When the firmware of the host of the same name may change.",
    HostUpdatePolicySpec,
    NoStatus
);

/// With `onPreparing`, the default, only while the host has no operating system. With `onReboot`,
/// also during a reboot that someone else orders.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(group = "metal3.io", version = "v1alpha1", kind = "HostUpdatePolicy", namespaced)]
#[kube(plural = "hostupdatepolicies", schema = "manual", derive = "Default", derive = "PartialEq")]
pub struct HostUpdatePolicySpec {
    /// For BIOS settings.
    #[serde(skip_serializing_if = "is_default")]
    pub firmware_settings: Word<Moment>,
    /// For firmware images.
    #[serde(skip_serializing_if = "is_default")]
    pub firmware_updates: Word<Moment>,
}

/// Always empty.
#[derive(JsonSchema)]
struct NoStatus {}

/// An unknown word allows no more than `onPreparing`.
pub fn update_policy_to_proto(policy: &HostUpdatePolicy, origin: Origin) -> UpdatePolicy {
    UpdatePolicy {
        metadata: Some(metadata_to_proto(&policy.metadata, origin)),
        spec: Some(UpdatePolicySpec {
            settings: policy.spec.firmware_settings.number(),
            updates: policy.spec.firmware_updates.number(),
        }),
    }
}

pub fn update_policy_from_proto(policy: &UpdatePolicy) -> HostUpdatePolicy {
    let spec = policy.spec.unwrap_or_default();
    HostUpdatePolicy {
        metadata: metadata_from_proto(policy.metadata.clone().unwrap_or_default()),
        spec: HostUpdatePolicySpec {
            firmware_settings: spec.settings().into(),
            firmware_updates: spec.updates().into(),
        },
    }
}
