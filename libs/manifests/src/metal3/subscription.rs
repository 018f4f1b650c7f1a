//! BMCEventSubscription, which is checked but not served.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kubernetes::SecretReference;
use crate::schema::{custom_resource, is_default};

custom_resource!(
    BmcEventSubscription,
    "Asks a host's BMC to send its events somewhere. Rackwright does not act on it.",
    BmcEventSubscriptionSpec,
    BmcEventSubscriptionStatus
);

/// Whose events go where. It cannot change.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(group = "metal3.io", version = "v1alpha1", kind = "BMCEventSubscription", namespaced)]
#[kube(root = "BmcEventSubscription", status = "BmcEventSubscriptionStatus")]
#[kube(shortname = "bes", shortname = "bmcevent")]
#[kube(printcolumn(name = "Error", type_ = "string", json_path = ".status.error"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
pub struct BmcEventSubscriptionSpec {
    /// A host in the same namespace.
    #[serde(skip_serializing_if = "is_default")]
    pub host_name: String,
    /// The URL that the BMC posts events to.
    #[serde(skip_serializing_if = "is_default")]
    pub destination: String,
    /// Text that the BMC sends along with each event.
    #[serde(skip_serializing_if = "is_default")]
    pub context: String,
    /// HTTP headers for the BMC to send, one for each key.
    #[serde(skip_serializing_if = "is_default")]
    pub http_headers_ref: Option<SecretReference>,
}

/// How the subscription stands.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BmcEventSubscriptionStatus {
    /// The BMC's name for it.
    #[serde(rename = "subscriptionID", skip_serializing_if = "is_default")]
    pub subscription_id: String,
    /// Why it could not be made.
    #[serde(skip_serializing_if = "is_default")]
    pub error: String,
}
