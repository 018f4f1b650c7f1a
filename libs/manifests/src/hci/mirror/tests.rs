use std::time::{Duration, SystemTime};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use rackwright_proto::machine::v1::{
    ClusterStatus, Image, Phase, Progress, Reason, VirtualMachineStatus, VmState,
};
use serde_json::{Value, json};

use super::*;

fn meta(json: Value) -> ObjectMeta {
    serde_json::from_value(json).unwrap()
}

fn draft(version: Version, previous: &Value, second: u64) -> Draft {
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(second);
    Draft::new(version, &ObjectMeta::default(), previous, now)
}

fn progress(phase: Phase, reason: Reason) -> Option<Progress> {
    Some(Progress { phase: phase.into(), reason: reason.into(), ..Progress::default() })
}

fn vm(state: VmState, phase: Phase, reason: Reason) -> VirtualMachineStatus {
    let (progress, provisioned) = (progress(phase, reason), state == VmState::Succeeded);
    VirtualMachineStatus { progress, provisioned, state: state.into(), ..Default::default() }
}

#[test]
fn a_virtual_machine_spec_comes_back_as_it_went() {
    let spec = json!({
        "clusterName": "c", "resourceGroup": "g", "vnetName": "v", "subnetName": "", "location": "",
        "vmSize": "Default", "image": {"osType": "Windows", "name": "i", "version": "2"},
        "sshPublicKey": "a", "additionalSSHKeys": ["b"], "backendPoolNames": ["p", "q"],
        "networkInterfaces": [{"ipConfigurations": [{"primary": true}]}], "gpuCount": 2,
        "storageContainer": "s", "availabilitySetName": "t", "placementGroupName": "u",
    });
    let message = virtual_machine_spec(&ObjectMeta::default(), &spec);
    assert_eq!(virtual_machine_spec_json(Version::V1Beta2, &message), spec);
}

#[test]
fn a_replica_takes_its_balancer_and_version_from_its_labels() {
    let labels = meta(json!({"labels": {LOAD_BALANCER_LABEL: "front", OS_VERSION_LABEL: "3"}}));
    let spec = virtual_machine_spec(&labels, &json!({"image": {"version": "latest"}}));
    assert_eq!((&*spec.load_balancer, &*spec.image.unwrap().version), ("front", "3"));
}

#[test]
fn bootstrap_data_that_is_not_base64_is_named_and_not_quoted() {
    let read = |data| virtual_machine_spec(&ObjectMeta::default(), &json!({"bootstrapData": data}));
    assert_eq!(read("aGk=").bootstrap_data, b"hi");
    assert_eq!(read("#token").handling.unwrap().unreadable, "spec.bootstrapData: is not base64");
}

#[test]
fn the_default_image_goes_by_version() {
    let named = |version| {
        let mut image = Image::default();
        default_image(&mut image, version, "v1.30.4");
        image_json(version, &image)
    };
    assert_eq!(named(Version::V1Alpha3), json!({"name": "linux_k8s_1-30-4"}));
    assert_eq!(named(Version::V1Beta1), json!({"osType": "Linux", "name": "Linux_k8s_1-30-4"}));
}

#[test]
fn messages_name_the_fields_of_the_object() {
    let message = "spec.size: a; spec.ssh_public_keys[0]: b; spec.ssh_public_keys[12]: c";
    assert_eq!(
        respell(message),
        "spec.vmSize: a; spec.sshPublicKey: b; spec.additionalSSHKeys[11]: c"
    );
}

#[test]
fn a_virtual_machine_that_has_run_is_remembered_in_every_version() {
    let running = vm(VmState::Succeeded, Phase::Provisioned, Reason::Unspecified);
    let vanished = vm(VmState::Failed, Phase::Failed, Reason::Vanished);
    for version in Version::ALL {
        let first = draft(version, &Value::Null, 1).virtual_machine(&running);
        assert_eq!(draft(version, &first, 2).virtual_machine(&running), first);
        let later = draft(version, &first, 3).virtual_machine(&vanished);
        assert!(recall_virtual_machine(&later).provisioned);
        assert_eq!(later["failureReason"], "VMNotFound");
        assert_eq!(later.get("conditions").is_none(), version == Version::V1Alpha3);
    }
}

#[test]
fn a_machine_copies_a_failure_and_heals() {
    let after = |previous: &Value, status| {
        let vm = draft(Version::V1Beta2, &Value::Null, 1).virtual_machine(&status);
        draft(Version::V1Beta2, previous, 1).machine(&vm, None)
    };
    let failed = after(&Value::Null, vm(VmState::Failed, Phase::Failed, Reason::OutOfMemory));
    assert_eq!(condition(&failed, "Ready").unwrap()["reason"], "OutOfMemory");
    assert!(!is_provisioned(&failed));
    let healed = after(&failed, vm(VmState::Succeeded, Phase::Provisioned, Reason::Unspecified));
    assert!(is_provisioned(&healed) && holds(&healed, "Ready"));
}

#[test]
fn a_cluster_is_provisioned_once_it_has_an_endpoint_and_stays_so() {
    let progress = progress(Phase::Provisioned, Reason::Unspecified);
    let made = ClusterStatus { progress, provisioned: true, ..ClusterStatus::default() };
    let wait = || Some(Obstacle::new("LoadBalancerProvisioning", ""));
    for version in Version::ALL {
        let waiting = draft(version, &Value::Null, 1).cluster(&made, wait());
        assert!(!is_provisioned(&waiting));
        let ready = draft(version, &waiting, 2).cluster(&made, None);
        assert!(is_provisioned(&draft(version, &ready, 3).cluster(&made, wait())));
    }
}
