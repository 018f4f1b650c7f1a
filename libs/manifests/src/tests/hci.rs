//! The kinds of Azure Stack HCI: their CRDs, `check`, and conversion.

use std::fs;

use regex::Regex;
use serde_json::{Value, json};

use super::corpus::{assert_same, corpus, load};
use super::{errors, try_read};
use crate::Manifest;
use crate::hci::mirror::Version;
use crate::hci::{Kind, convert, crds, v1alpha3_crds};

const V1BETA1: &str = "infrastructure.cluster.x-k8s.io/v1beta1";
const V1BETA2: &str = "infrastructure.cluster.x-k8s.io/v1beta2";
/// `ssh-ed25519 AAAA`
const KEY: &str = "c3NoLWVkMjU1MTkgQUFBQQ==";
const TIME: &str = "2026-01-31T12:00:00Z";

fn object(api_version: &str, kind: &str, spec: Value) -> Value {
    json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": "a" }, "spec": spec })
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn machine() -> Value {
    json!({ "vmSize": "Standard_A4_v2", "location": "here", "sshPublicKey": KEY })
}

fn cluster() -> Value {
    let balancer = json!({ "vmSize": "Standard_A2_v2", "sshPublicKey": KEY });
    json!({
        "resourceGroup": "g",
        "location": "here",
        "version": "v1.30.4",
        "azureStackHCILoadBalancer": balancer,
    })
}

fn faulty_fields(object: &Value) -> Vec<String> {
    let errors = try_read(object.to_string()).err().into_iter().flat_map(|errors| errors.0);
    errors.map(|error| error.problem.field).collect()
}

#[test]
fn a_machine_leaves_its_image_and_cluster_to_cluster_api() {
    for version in Version::ALL {
        let api_version = format!("infrastructure.cluster.x-k8s.io/{}", version.name());
        let text = object(&api_version, "AzureStackHCIMachine", machine()).to_string();
        let Manifest::Hci(read) = try_read(text).unwrap().remove(0) else { panic!("{version:?}") };
        assert_eq!((read.kind, read.version, &read.spec), (Kind::Machine, version, &machine()));
        assert_eq!(read.metadata.namespace.as_deref(), Some("default"));
    }
}

#[test]
fn broken_rules_are_named_as_the_manifest_spells_them() {
    let faults = json!({
        "vmSize": "Huge",
        "sshPublicKey": "ssh-rsa AAAA",
        "additionalSSHKeys": [KEY, "%"],
        "image": { "osType": "linux" },
        "gpuCount": -1,
    });
    let spec = json!({ "template": { "spec": with(machine(), faults) } });
    let template = object(V1BETA2, "AzureStackHCIMachineTemplate", spec);
    let fields = ["vmSize", "image.osType", "sshPublicKey", "additionalSSHKeys[1]", "gpuCount"];
    assert_eq!(faulty_fields(&template), fields.map(|it| format!("spec.template.spec.{it}")));
    let said = errors(template.to_string());
    assert!(said.contains("\"Huge\" is not a size") && said.contains("A4_v2, D2s_v3"), "{said}");

    let mut broken = object(V1BETA2, "AzureStackHCICluster", cluster());
    assert_eq!(faulty_fields(&broken), [""; 0]);
    broken["metadata"] = json!({
        "name": "c".repeat(50),
        "annotations": { "rackwright.io/adopt": "yes" },
    });
    broken["spec"]["version"] = "newest".into();
    broken["spec"]["controlPlaneEndpoint"] = json!({});
    broken["spec"]["azureStackHCILoadBalancer"]["replicas"] = 65.into();
    assert_eq!(
        faulty_fields(&broken),
        [
            "spec.controlPlaneEndpoint",
            "metadata.annotations[rackwright.io/adopt]",
            "metadata.name",
            "spec.version",
            "spec.azureStackHCILoadBalancer.replicas",
        ]
    );
}

#[test]
fn each_version_has_its_own_schema() {
    let old = object(V1BETA1, "AzureStackHCICluster", cluster());
    assert_eq!(faulty_fields(&old), ["spec.azureStackHCILoadBalancer.image"]);
    let oldest = "infrastructure.cluster.x-k8s.io/v1alpha3";
    let gpus = object(oldest, "AzureStackHCIMachine", with(machine(), json!({ "gpuCount": 1 })));
    assert_eq!(faulty_fields(&gpus), ["spec.gpuCount"]);
    assert_eq!(faulty_fields(&object(oldest, "LoadBalancer", machine())), ["spec.backendPoolName"]);
    assert_eq!(faulty_fields(&object(V1BETA2, "AzureStackHCIMachine", Value::Null)), ["spec"]);
}

#[test]
fn other_providers_are_let_by_and_misspellings_are_not() {
    for (api_version, kind) in [
        (V1BETA1, "Metal3Machine"),
        (V1BETA2, "DockerCluster"),
        (V1BETA1, "AzureMachineTemplate"),
        (V1BETA1, "CloudStackMachine"),
        ("infrastructure.cluster.x-k8s.io/v1alpha3", "HAProxyLoadBalancer"),
        ("network.example.com/v1", "LoadBalancer"),
    ] {
        let text = object(api_version, kind, json!({})).to_string();
        assert_eq!(try_read(text).unwrap(), [Manifest::NotHandled], "{kind}");
    }
    for kind in ["AzureStackHciMachine", "AzureStackMachine", "AzurStackHCIMachine"] {
        let said = errors(object(V1BETA2, kind, machine()).to_string());
        assert!(said.ends_with("did you mean \"AzureStackHCIMachine\"?"), "{said}");
    }
    for (api_version, kind) in [
        ("infrastructure.cluster.x-k8s.io/v1", "AzureStackHCIMachine"),
        ("cluster.x-k8s.io/v1beta2", "AzureStackHCIMachine"),
        (V1BETA2, "LoadBalancer"),
    ] {
        assert_eq!(faulty_fields(&object(api_version, kind, machine())), ["apiVersion"]);
    }
}

#[test]
fn what_v1beta1_requires_is_filled_in_and_taken_out_again() {
    let disk = json!({ "name": "d", "source": "s", "osType": "Linux", "diskSizeGB": 8 });
    let placed =
        json!({ "clusterName": "c", "resourceGroup": "g", "vnetName": "n", "subnetName": "s" });
    let endpoint = json!({ "controlPlaneEndpoint": { "host": "192.0.2.1" } });
    let machine = with(machine(), json!({ "osDisk": disk }));
    for (kind, spec) in [
        (Kind::Cluster, with(cluster(), endpoint)),
        (Kind::ClusterTemplate, json!({ "template": { "spec": cluster() } })),
        (Kind::MachineTemplate, json!({ "template": { "spec": machine } })),
        (Kind::VirtualMachine, with(machine.clone(), placed)),
        (Kind::Machine, machine),
        (Kind::LoadBalancer, cluster()["azureStackHCILoadBalancer"].clone()),
    ] {
        let new = object(V1BETA2, kind.name(), spec);
        let old = convert(new.clone(), V1BETA1).unwrap();
        assert_ne!(old["spec"], new["spec"], "{kind:?}");
        assert_eq!((faulty_fields(&new), faulty_fields(&old)), (vec![], vec![]), "{kind:?}");
        assert_eq!(convert(old, V1BETA2).unwrap(), new);
    }
    let blank = with(cluster(), json!({ "controlPlaneEndpoint": { "host": "", "port": 0 } }));
    let raised = convert(object(V1BETA1, "AzureStackHCICluster", blank), V1BETA2).unwrap();
    assert_eq!(raised["spec"], cluster());
}

#[test]
fn readiness_and_conditions_take_each_versions_shape() {
    let status_in = |to: &str, kind: Kind, status: &Value| {
        let from = if to == V1BETA1 { V1BETA2 } else { V1BETA1 };
        let object = with(object(from, kind.name(), json!({})), json!({ "status": status }));
        convert(object, to).unwrap()["status"].take()
    };
    let provisioned = json!({ "initialization": { "provisioned": true } });
    let ready = json!({ "ready": true });
    assert_eq!(status_in(V1BETA2, Kind::Cluster, &ready), provisioned);
    assert_eq!(status_in(V1BETA1, Kind::Cluster, &provisioned), ready);
    assert_eq!(status_in(V1BETA2, Kind::VirtualMachine, &ready), ready);
    let failed = json!({ "ready": true, "failureReason": "UpdateError" });
    let both = with(provisioned.clone(), ready.clone());
    assert_eq!(status_in(V1BETA2, Kind::Machine, &failed), both);
    assert_eq!(status_in(V1BETA1, Kind::Machine, &both), ready);

    let unready = json!({ "type": "Ready", "status": "False", "lastTransitionTime": TIME });
    let listing = |more| json!({ "conditions": [with(unready.clone(), more)] });
    assert_eq!(
        status_in(V1BETA2, Kind::LoadBalancer, &listing(json!({ "severity": "Info" }))),
        listing(json!({ "reason": "Unknown", "message": "" }))
    );
    let new = listing(json!({ "reason": "Why", "message": "", "observedGeneration": 3 }));
    assert_eq!(
        status_in(V1BETA1, Kind::Cluster, &with(new, provisioned)),
        listing(json!({ "reason": "Why" }))
    );
}

#[test]
fn only_the_two_newer_versions_convert() {
    let oldest = "infrastructure.cluster.x-k8s.io/v1alpha3";
    let new = object(V1BETA2, "AzureStackHCIMachine", machine());
    assert_eq!(convert(new.clone(), V1BETA2).as_ref(), Ok(&new));
    for (from, to) in [
        (new.clone(), oldest),
        (new, "v1"),
        (object(V1BETA1, "Metal3Machine", json!({})), V1BETA2),
        (json!([]), V1BETA2),
    ] {
        assert!(convert(from, to).unwrap_err().starts_with("cannot convert"));
    }
}

#[test]
fn cluster_api_finds_a_version_for_each_contract() {
    let labels = json!({
        "cluster.x-k8s.io/provider": "infrastructure-azurestackhci",
        "cluster.x-k8s.io/v1beta1": "v1beta1",
        "cluster.x-k8s.io/v1beta2": "v1beta2",
    });
    for crd in crds().iter().filter(|crd| crd.spec.names.kind != "LoadBalancer") {
        assert_eq!((json!(crd.metadata.labels), &crd.spec.conversion), (labels.clone(), &None));
    }
    for crd in v1alpha3_crds() {
        assert_eq!(crd.metadata.labels.unwrap()["cluster.x-k8s.io/v1alpha3"], "v1alpha3");
    }
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn crds_equal_upstreams_but_for_descriptions_and_labels() {
    assert_eq!((crds().len(), v1alpha3_crds().len()), (7, 5));
    for crd in [crds(), v1alpha3_crds()].concat() {
        let folder = if crd.spec.versions[0].name == "v1alpha3" { "v1alpha3/" } else { "" };
        let file = format!("{}_{}.yaml", crd.spec.group, crd.spec.names.plural);
        let theirs = load(&format!("../machines/crds/{folder}{file}"));
        assert_eq!(json!(crd.metadata.name), theirs["metadata"]["name"]);
        assert_same(&json!(crd.spec), &theirs["spec"]);
    }
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn the_templates_pass_once_their_variables_are_filled_in() {
    let variable = Regex::new(r"\$\{(\w+)[^}]*\}").unwrap();
    for (name, handled) in
        [("cluster-template-v1beta2", 4), ("cluster-template-v1alpha3", 4), ("minimal-v1beta2", 2)]
    {
        let text =
            fs::read_to_string(corpus(&format!("../machines/examples/{name}.yaml"))).unwrap();
        let filled = variable.replace_all(&text, |found: &regex::Captures| {
            match found[1].rsplit('_').next().unwrap() {
                "TYPE" => "Standard_A4_v2",
                "KEY" => KEY,
                "COUNT" => "3",
                "VERSION" => "v1.30.4",
                _ => "demo",
            }
        });
        let manifests = try_read(&*filled).unwrap_or_else(|errors| panic!("{name}: {errors}"));
        assert_eq!(manifests.iter().filter(|it| matches!(it, Manifest::Hci(_))).count(), handled);
    }
}
