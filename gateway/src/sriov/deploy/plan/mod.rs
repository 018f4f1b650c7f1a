//! From the config to the objects that should and should not exist. It touches nothing.
//!
//! Objects have the names that sriov-network-operator gives them, so that ours replace its own.

mod agent;
mod device_plugin;
mod exporter;
mod injector;
mod pieces;
#[cfg(test)]
mod tests;

use kube::Resource;
use rackwright_manifests::sriov::SriovOperatorConfig;
use rackwright_proto::network::v1::{
    GetSettingsResponse, OperatorConfigSpec, OperatorConfigStatus,
};
use rackwright_rules::sriov::DEFAULT_NAME;
use serde_json::json;

use super::Options;
use super::object::{Kind, OWNER_LABEL, Object};
use crate::webhook::{self, Certificate, Registration};

/// What ran upstream's admission webhook. The gateway does that work.
const SUPERSEDED: [(Kind, &str); 5] = [
    (Kind::DaemonSet, "operator-webhook"),
    (Kind::Service, "operator-webhook-service"),
    (Kind::ServiceAccount, "operator-webhook-sa"),
    (Kind::ClusterRole, "operator-webhook"),
    (Kind::ClusterRoleBinding, "operator-webhook-role-binding"),
];

pub struct Inputs<'a> {
    /// Of the SriovOperatorConfig.
    pub uid: &'a str,
    pub spec: &'a OperatorConfigSpec,
    pub status: &'a OperatorConfigStatus,
    pub settings: &'a GetSettingsResponse,
    pub options: &'a Options,
    /// The device plugin's ConfigMap has no room for every node.
    pub overflow: bool,
    /// The certificates of the servers that are on.
    pub injector: Option<&'a Certificate>,
    pub exporter: Option<&'a Certificate>,
    /// Set if the admission webhook is on, and can be reached.
    pub webhook: Option<&'a Registration>,
}

/// A deployed server that needs a certificate.
pub struct Server {
    pub secret: &'static str,
    pub service: &'static str,
    pub is_on: fn(&OperatorConfigSpec) -> bool,
}

pub const INJECTOR: Server = Server {
    secret: "rackwright-injector-tls",
    service: "network-resources-injector-service",
    is_on: |spec| spec.enable_injector,
};
pub const EXPORTER: Server = Server {
    secret: "rackwright-exporter-tls",
    service: "sriov-network-metrics-exporter-service",
    is_on: |spec| has_gate(spec, "metricsExporter"),
};

/// Each list is in the order in which to carry it out.
#[derive(Default)]
pub struct Plan {
    pub apply: Vec<Object>,
    pub remove: Vec<(Kind, &'static str)>,
}

pub fn plan(inputs: &Inputs) -> Plan {
    let unused = Certificate::default();
    let parts = [
        (true, agent::objects(inputs)),
        (inputs.status.needs_device_plugin, device_plugin::objects(inputs)),
        (inputs.injector.is_some(), injector::objects(inputs, inputs.injector.unwrap_or(&unused))),
        (inputs.exporter.is_some(), exporter::objects(inputs, inputs.exporter.unwrap_or(&unused))),
        (inputs.webhook.is_some(), admission(inputs.webhook)),
    ];
    let mut plan = Plan { apply: Vec::new(), remove: SUPERSEDED.into() };
    for (is_on, objects) in parts {
        if is_on {
            plan.apply.extend(objects.into_iter().map(|object| owned(object, inputs)));
        } else {
            plan.remove.extend(objects.iter().map(|object| (object.kind, object.name)));
        }
    }
    plan.apply.sort_by_key(|object| object.kind);
    plan.remove.sort_by(|a, b| b.cmp(a));
    plan
}

fn has_gate(spec: &OperatorConfigSpec, gate: &str) -> bool {
    spec.feature_gates.get(gate) == Some(&true)
}

fn admission(registration: Option<&Registration>) -> Vec<Object> {
    let hooks = [
        (Kind::MutatingWebhookConfiguration, &webhook::sriov::MUTATING),
        (Kind::ValidatingWebhookConfiguration, &webhook::sriov::VALIDATING),
    ];
    let configuration = |(kind, hook)| {
        let webhook = registration.map(|registration| registration.entry(hook));
        Object::new(kind, webhook::sriov::CONFIGURATION, json!({"webhooks": [webhook]}))
    };
    hooks.map(configuration).into()
}

fn owned(mut object: Object, inputs: &Inputs) -> Object {
    let metadata = &mut object.body["metadata"];
    metadata["labels"][OWNER_LABEL] = json!(inputs.settings.namespace);
    if object.kind.is_namespaced() {
        metadata["namespace"] = json!(inputs.settings.namespace);
        metadata["ownerReferences"] = json!([{
            "apiVersion": SriovOperatorConfig::api_version(&()),
            "kind": SriovOperatorConfig::kind(&()),
            "name": DEFAULT_NAME,
            "uid": inputs.uid,
            "controller": true,
        }]);
    }
    object
}
