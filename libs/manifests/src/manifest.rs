//! What the reader returns, and what it needs to know of each kind.

use std::fmt;

use k8s_openapi::api::core::v1::Secret;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::metal3::firmware::{
    self, FirmwareSchema, HostFirmwareComponents, HostFirmwareSettings, HostUpdatePolicy,
};
use crate::metal3::{
    self, BareMetalHost, BmcEventSubscription, DataImage, HardwareData, PreprovisioningImage,
};
use crate::nvidia::{self, NodeMaintenance};
use crate::rackwright::{self, MaintenancePolicy, Rollout};
use crate::repairman::{self, MaintenanceLimit, MaintenanceRequest, MaintenanceSelector};
use crate::schema::Schema;
use crate::{Error, Problem, claim, hci, kubernetes, sriov, sro};

/// Every API group that the reader knows, but for the one that [`hci`] shares with other providers.
pub(crate) const GROUPS: &[Group] = &[
    kubernetes::GROUP,
    metal3::GROUP,
    repairman::GROUP,
    nvidia::GROUP,
    rackwright::GROUP,
    sriov::GROUP,
    sro::GROUP,
];

/// One object of a manifest.
#[derive(Clone, PartialEq)]
pub enum Manifest {
    Host(Box<BareMetalHost>),
    HardwareData(Box<HardwareData>),
    FirmwareSettings(Box<HostFirmwareSettings>),
    /// Read only to check settings against. The ones in use come from the BMCs.
    FirmwareSchema(Box<FirmwareSchema>),
    FirmwareComponents(Box<HostFirmwareComponents>),
    UpdatePolicy(Box<HostUpdatePolicy>),
    EventSubscription(Box<BmcEventSubscription>),
    DataImage(Box<DataImage>),
    /// Served only under Kubernetes, where a builder answers it.
    PreprovisioningImage(Box<PreprovisioningImage>),
    Secret(Box<Secret>),
    MaintenanceRequest(Box<MaintenanceRequest>),
    MaintenanceLimit(Box<MaintenanceLimit>),
    MaintenanceSelector(Box<MaintenanceSelector>),
    NodeMaintenance(Box<NodeMaintenance>),
    MaintenancePolicy(Box<MaintenancePolicy>),
    Rollout(Box<Rollout>),
    Sriov(Box<sriov::Object>),
    Sro(Box<sro::Object>),
    Hci(Box<hci::Object>),
    /// A kind that Rackwright has no part in. Its fields are not checked.
    NotHandled,
}

impl Manifest {
    /// The rules for creating the object, beyond those of its schema.
    pub(crate) fn check_rules(&self) -> Vec<Problem> {
        match self {
            Self::Host(host) => metal3::host_rules(host),
            Self::HardwareData(data) => kubernetes::metadata_rules(&data.metadata),
            Self::FirmwareSettings(settings) => firmware::settings_rules(settings),
            Self::FirmwareSchema(schema) => kubernetes::metadata_rules(&schema.metadata),
            Self::FirmwareComponents(components) => firmware::components_rules(components),
            Self::UpdatePolicy(policy) => kubernetes::metadata_rules(&policy.metadata),
            Self::EventSubscription(subscription) => metal3::subscription_rules(subscription),
            Self::DataImage(image) => metal3::data_image_rules(image),
            Self::PreprovisioningImage(image) => kubernetes::metadata_rules(&image.metadata),
            Self::Secret(secret) => kubernetes::admit_secret(secret),
            Self::MaintenanceRequest(request) => repairman::request_rules(request),
            Self::MaintenanceLimit(limit) => repairman::limit_rules(limit),
            Self::MaintenanceSelector(selector) => repairman::selector_rules(selector),
            Self::NodeMaintenance(maintenance) => nvidia::maintenance_rules(maintenance),
            Self::MaintenancePolicy(policy) => rackwright::policy_rules(policy),
            Self::Rollout(rollout) => rackwright::rollout_rules(rollout),
            Self::Sriov(object) => object.rules(),
            Self::Sro(object) => object.rules(),
            Self::Hci(object) => object.rules(),
            Self::NotHandled => Vec::new(),
        }
    }

    /// Whether a `generateName` stands in for its name.
    pub(crate) fn names_itself(&self) -> bool {
        match self {
            Self::MaintenanceRequest(request) => !claim::name(&request.metadata).is_empty(),
            Self::NodeMaintenance(maintenance) => !claim::name(&maintenance.metadata).is_empty(),
            _ => false,
        }
    }
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(host) => host.fmt(f),
            Self::HardwareData(data) => data.fmt(f),
            // Its annotations may hold a copy of a password.
            Self::FirmwareSettings(settings) => f
                .debug_struct("HostFirmwareSettings")
                .field("name", &settings.metadata.name)
                .finish_non_exhaustive(),
            Self::FirmwareSchema(schema) => schema.fmt(f),
            Self::FirmwareComponents(components) => components.fmt(f),
            Self::UpdatePolicy(policy) => policy.fmt(f),
            Self::EventSubscription(subscription) => subscription.fmt(f),
            Self::DataImage(image) => image.fmt(f),
            Self::PreprovisioningImage(image) => image.fmt(f),
            Self::Secret(secret) => f
                .debug_struct("Secret")
                .field("name", &secret.metadata.name)
                .finish_non_exhaustive(),
            Self::MaintenanceRequest(request) => request.fmt(f),
            Self::MaintenanceLimit(limit) => limit.fmt(f),
            Self::MaintenanceSelector(selector) => selector.fmt(f),
            Self::NodeMaintenance(maintenance) => maintenance.fmt(f),
            Self::MaintenancePolicy(policy) => policy.fmt(f),
            // Its annotations may hold a copy of a password.
            Self::Rollout(rollout) => f
                .debug_struct("Rollout")
                .field("name", &rollout.metadata.name)
                .finish_non_exhaustive(),
            Self::Sriov(object) => object.fmt(f),
            Self::Sro(object) => object.fmt(f),
            Self::Hci(object) => object.fmt(f),
            Self::NotHandled => f.write_str("NotHandled"),
        }
    }
}

/// An object and where it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub file: String,
    pub line: usize,
    pub object: ObjectName,
    pub manifest: Manifest,
}

impl Document {
    pub(crate) fn error(&self, problem: Problem) -> Error {
        let object = Some(self.object.clone());
        Error { file: self.file.clone(), line: Some(self.line), object, problem }
    }
}

/// Tells people which object is meant. Displays as `BareMetalHost rack-a/n1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectName {
    pub kind: String,
    /// Empty if the object has none.
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (namespace, name) = (self.namespace.escape_debug(), self.name.escape_debug());
        write!(f, "{}", self.kind.escape_debug())?;
        match (self.namespace.is_empty(), self.name.is_empty()) {
            (_, true) => Ok(()),
            (true, false) => write!(f, " {name}"),
            (false, false) => write!(f, " {namespace}/{name}"),
        }
    }
}

/// An API group with all of its kinds, so that a misspelt one can be told from one not handled.
pub(crate) struct Group {
    pub name: &'static str,
    pub api_version: &'static str,
    pub handled: &'static [Kind],
    pub not_handled: &'static [&'static str],
}

pub(crate) struct Kind {
    pub name: &'static str,
    pub namespaced: bool,
    pub schema: fn() -> &'static Schema,
    /// Takes a value that the schema has pruned.
    pub decode: fn(Value) -> Result<Manifest, Problem>,
}

pub(crate) fn decode<T: DeserializeOwned>(value: Value) -> Result<T, Problem> {
    // Serde's own message would quote the value.
    serde_path_to_error::deserialize(value)
        .map_err(|error| Problem::new(error.path().to_string(), "is out of range or malformed"))
}
