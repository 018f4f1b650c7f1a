//! PreflightValidation, to and from the API's preflight.

use std::time::SystemTime;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use rackwright_proto::chart::v1::{Finding, Preflight, PreflightSpec, Verdict};
use rackwright_proto::meta::v1::Origin;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kubernetes::{cluster_metadata_from_proto, metadata_to_proto, time};
use crate::schema::{custom_resource, is_default};
use crate::word::spell;
use crate::{Spelling, Word};

custom_resource!(
    PreflightValidation,
    "Asks whether the drivers of each SpecialResource are ready for an OpenShift release.",
    PreflightValidationSpec,
    PreflightValidationStatus
);

spell! {
    Verdict {
        "True" => Ready,
        "False" => NotReady,
        "Error" => Error,
        "Unknown" => Unspecified,
    }
}

/// What to check against.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "sro.openshift.io", version = "v1beta1", kind = "PreflightValidation")]
#[kube(shortname = "pv", status = "PreflightValidationStatus")]
pub struct PreflightValidationSpec {
    /// An OpenShift release image.
    pub update_image: String,
    /// Logs values and manifests, without the data of Secrets.
    #[serde(skip_serializing_if = "is_default")]
    pub debug: bool,
}

/// What was found.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PreflightValidationStatus {
    /// One for each SpecialResource.
    #[serde(skip_serializing_if = "is_default")]
    pub sr_statuses: Vec<Verification>,
}

/// The verdict on one SpecialResource.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Verification {
    /// Its name.
    pub name: String,
    /// Whether it is ready. Error means that its chart cannot be loaded or rendered.
    pub verification_status: Word<Verdict>,
    /// Why.
    #[serde(skip_serializing_if = "is_default")]
    pub status_reason: String,
    /// When either last changed.
    pub last_transition_time: Option<Time>,
}

impl Verification {
    /// Keeps the time of a `previous` one that says the same.
    pub fn of(finding: &Finding, previous: Option<&Self>, now: SystemTime) -> Self {
        let verification_status = Word::from(finding.verdict());
        let status_reason = match (finding.verdict(), &*finding.reason) {
            (Verdict::Unspecified, "") => "Verification has not started yet",
            (_, reason) => reason,
        };
        let since = previous
            .filter(|it| {
                it.verification_status == verification_status && it.status_reason == status_reason
            })
            .and_then(|it| it.last_transition_time.clone())
            .or_else(|| finding.transition_time.and_then(time::from_proto));
        Self {
            name: finding.release.clone(),
            verification_status,
            status_reason: status_reason.into(),
            last_transition_time: Some(since.unwrap_or_else(|| time::at(now))),
        }
    }
}

pub fn preflight_to_proto(validation: &PreflightValidation, origin: Origin) -> Preflight {
    let PreflightValidationSpec { update_image, debug } = validation.spec.clone();
    Preflight {
        metadata: Some(metadata_to_proto(&validation.metadata, origin)),
        spec: Some(PreflightSpec { update_image, debug, ..PreflightSpec::default() }),
        status: None,
    }
}

/// The custom resource has no field for a kernel version.
pub fn preflight_from_proto(preflight: &Preflight) -> PreflightValidation {
    let PreflightSpec { update_image, debug, .. } = preflight.spec.clone().unwrap_or_default();
    let verification = |finding| Verification::of(finding, None, SystemTime::now());
    PreflightValidation {
        metadata: cluster_metadata_from_proto(preflight.metadata.clone().unwrap_or_default()),
        spec: PreflightValidationSpec { update_image, debug },
        status: preflight.status.as_ref().map(|status| PreflightValidationStatus {
            sr_statuses: status.findings.iter().map(verification).collect(),
        }),
    }
}
