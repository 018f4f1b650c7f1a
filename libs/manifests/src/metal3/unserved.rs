//! The kinds of baremetal-operator that nothing acts on. Their CRDs let a cluster keep such objects,
//! and let controllers that watch them start.

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::{BmcEventSubscription, CustomDeploy, Image};
use crate::kubernetes::{Condition, ObjectReference, SecretReference};
use crate::schema::{self, Int, Stored, declared, resource};

pub(super) fn crds() -> Vec<CustomResourceDefinition> {
    let ready = |name, field| {
        let path = format!(".status.conditions[?(@.type=='Ready')].{field}");
        json!({ "name": name, "type": "string", "jsonPath": path })
    };
    let mut boot_image = crd::<BootImageSpec, BootImageStatus>(
        "PreprovisioningImage",
        "preprovisioningimages",
        "Asks an image builder for a host's boot image.",
        json!([ready("Ready", "status"), ready("Reason", "reason")]),
    );
    boot_image.spec.names.short_names = Some(vec!["ppimg".into()]);
    vec![
        schema::crd::<BmcEventSubscription>(),
        crd::<ImageUrl, DataImageStatus>(
            "DataImage",
            "dataimages",
            "An image to attach to the host of the same name.",
            Value::Null,
        ),
        crd::<HostClaimSpec, HostClaimStatus>(
            "HostClaim",
            "hostclaims",
            "A tenant's request for a host.",
            Value::Null,
        ),
        crd::<DeployPolicySpec, DeployPolicyStatus>(
            "HostDeployPolicy",
            "hostdeploypolicies",
            "Who may claim the hosts of a namespace.",
            Value::Null,
        ),
        boot_image,
    ]
}

fn crd<Spec: JsonSchema, Status: JsonSchema>(
    kind: &str,
    plural: &str,
    purpose: &str,
    columns: Value,
) -> CustomResourceDefinition {
    let parts = [("spec", declared::<Spec>()), ("status", declared::<Status>())];
    let root = resource(&format!("{purpose} Rackwright does not act on it."), parts);
    let crd = json!({
        "metadata": { "name": format!("{plural}.metal3.io") },
        "spec": {
            "group": "metal3.io",
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "listKind": format!("{kind}List"),
                "singular": kind.to_lowercase(),
                "plural": plural,
            },
            "versions": [{
                "name": "v1alpha1",
                "served": true,
                "storage": true,
                "schema": { "openAPIV3Schema": root },
                "subresources": { "status": {} },
                "additionalPrinterColumns": columns,
            }],
        },
    });
    serde_json::from_value(crd).expect("the crate's own types have structural schemas")
}

/// An image.
#[derive(JsonSchema)]
pub struct ImageUrl {
    /// Where it is.
    pub url: String,
}

/// What is attached.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DataImageStatus {
    pub attached_image: Option<ImageUrl>,
    pub error: Option<AttachmentError>,
    /// When it was last looked at.
    pub last_reconciled: Option<Time>,
}

/// Why it is not attached.
#[derive(JsonSchema)]
pub struct AttachmentError {
    /// How many attempts have failed.
    pub count: Int,
    /// The last cause.
    pub message: String,
}

/// Which host is wanted, and what it is to run.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostClaimSpec {
    /// Whether it is to be on.
    pub powered_on: bool,
    pub host_selector: Option<HostSelector>,
    /// The failure domain to prefer.
    pub failure_domain: Option<String>,
    /// What the host is claimed for.
    pub consumer_ref: Option<Stored<ObjectReference>>,
    pub image: Option<Stored<Image>>,
    pub custom_deploy: Option<Stored<CustomDeploy>>,
    /// The user data of its config drive.
    pub user_data: Option<Stored<SecretReference>>,
    /// The network data of its config drive.
    pub network_data: Option<Stored<SecretReference>>,
    /// The metadata of its config drive.
    pub meta_data: Option<Stored<SecretReference>>,
}

/// Which hosts would do.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostSelector {
    /// The only namespace to look in.
    pub in_namespace: Option<String>,
    /// Labels that it must have.
    pub match_labels: Option<BTreeMap<String, String>>,
    /// Further tests of its labels.
    pub match_expressions: Option<Vec<HostRequirement>>,
}

/// A test of one label.
#[derive(JsonSchema)]
pub struct HostRequirement {
    /// The label.
    pub key: String,
    /// How it is compared.
    pub operator: String,
    /// What it is compared with.
    pub values: Vec<String>,
}

/// What the claim has got.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostClaimStatus {
    /// The host.
    pub bare_metal_host: Option<NamespacedName>,
    /// The host's inventory.
    pub hardware_data: Option<NamespacedName>,
    /// Whether the host is on.
    pub powered_on: Option<bool>,
    /// When this last changed.
    pub last_updated: Option<Time>,
    /// How each aspect of the claim stands.
    pub conditions: Option<Vec<Stored<Condition>>>,
}

#[derive(JsonSchema)]
pub struct NamespacedName {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

/// Whose claims are granted.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeployPolicySpec {
    pub host_claim_namespaces: Option<ClaimNamespaces>,
}

/// The namespaces that claims may come from.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClaimNamespaces {
    /// Their names.
    pub names: Option<Vec<String>>,
    /// A regular expression for their names.
    pub name_matches: Option<String>,
    /// Labels that they must have.
    pub has_labels: Option<Vec<NamespaceLabel>>,
}

/// A label of a namespace.
#[derive(JsonSchema)]
pub struct NamespaceLabel {
    /// Its key.
    pub name: String,
    /// Its value.
    pub value: Option<String>,
}

/// A policy reports nothing.
#[derive(JsonSchema)]
pub struct DeployPolicyStatus {}

/// What the image must be.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BootImageSpec {
    /// The formats that the host can boot, the best first.
    pub accept_formats: Option<Vec<BootImageFormat>>,
    /// The host's processor architecture.
    pub architecture: Option<String>,
    /// A Secret with network settings to build in.
    pub network_data_name: Option<String>,
}

/// How an image is packed.
#[derive(JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BootImageFormat {
    Iso,
    Initrd,
}

/// What has been built.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BootImageStatus {
    /// Where the image is.
    pub image_url: Option<String>,
    /// Where the kernel for an initrd is.
    pub kernel_url: Option<String>,
    /// What to add to that kernel's command line.
    pub extra_kernel_params: Option<String>,
    pub format: Option<BootImageFormat>,
    /// The architecture that it is for.
    pub architecture: Option<String>,
    pub network_data: Option<SecretVersion>,
    /// How each aspect of the build stands.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Option<Vec<Stored<Condition>>>,
}

/// The Secret that was built in.
#[derive(JsonSchema)]
pub struct SecretVersion {
    /// Its name.
    pub name: Option<String>,
    /// Its resource version at the time.
    pub version: Option<String>,
}
