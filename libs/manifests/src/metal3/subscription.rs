//! BMCEventSubscription.

use kube::CustomResource;
use rackwright_proto::inventory::v1 as api;
use rackwright_proto::meta::v1::Origin;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::convert::non_default;
use crate::kubernetes::{SecretReference, clip_message, metadata_from_proto, metadata_to_proto};
use crate::schema::{custom_resource, is_default};

custom_resource!(
    BmcEventSubscription,
    "Asks a host's BMC to send its events somewhere.",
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

/// The whole of `subscription` for `ApplySubscription`. Only from Kubernetes does its status come
/// along, for adoption: in a saved manifest, the ID may by now be that of somebody else's.
pub fn subscription_to_proto(
    subscription: &BmcEventSubscription,
    origin: Origin,
) -> api::Subscription {
    let spec = &subscription.spec;
    let headers = spec.http_headers_ref.as_ref();
    let recorded = subscription.status.as_ref().filter(|_| origin == Origin::Kubernetes);
    let status = recorded.map(|status| api::SubscriptionStatus {
        subscription_id: status.subscription_id.clone(),
        error_message: status.error.clone(),
        released: false,
    });
    api::Subscription {
        metadata: Some(metadata_to_proto(&subscription.metadata, origin)),
        spec: Some(api::SubscriptionSpec {
            host_name: spec.host_name.clone(),
            destination: spec.destination.clone(),
            context: spec.context.clone(),
            headers_secret_name: headers.map(|secret| secret.name.clone()).unwrap_or_default(),
        }),
        status: status.and_then(non_default),
    }
}

pub fn subscription_from_proto(subscription: &api::Subscription) -> BmcEventSubscription {
    let metadata = subscription.metadata.clone().unwrap_or_default();
    let spec = subscription.spec.clone().unwrap_or_default();
    let headers = non_default(spec.headers_secret_name)
        .map(|name| SecretReference { name, namespace: metadata.namespace.clone() });
    BmcEventSubscription {
        metadata: metadata_from_proto(metadata),
        spec: BmcEventSubscriptionSpec {
            host_name: spec.host_name,
            destination: spec.destination,
            context: spec.context,
            http_headers_ref: headers,
        },
        status: subscription.status.as_ref().map(subscription_status),
    }
}

pub fn subscription_status(status: &api::SubscriptionStatus) -> BmcEventSubscriptionStatus {
    BmcEventSubscriptionStatus {
        subscription_id: status.subscription_id.clone(),
        error: clip_message(&status.error_message),
    }
}
