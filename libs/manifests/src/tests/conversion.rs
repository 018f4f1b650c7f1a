use kube::ResourceExt;
use rackwright_proto::inventory::v1::{self as api, HostState};
use rackwright_proto::meta::v1::Origin;
use serde_json::json;

use super::{HOST, annotated, host};
use crate::kubernetes::LAST_APPLIED_ANNOTATION;
use crate::metal3::keys::*;
use crate::metal3::*;

const FULL_HOST: &str = include_str!("full-host.yaml");

fn direct(host: &BareMetalHost) -> api::Host {
    host_to_proto(host, None, Origin::Direct)
}

fn spec(annotations: &[(&str, &str)]) -> api::HostSpec {
    direct(&annotated(annotations)).spec.unwrap()
}

/// What `get -o yaml` and then `apply` make of a host.
fn reapplied(stored: &api::Host) -> api::Host {
    direct(&host(&serde_saphyr::to_string(&host_from_proto(stored)).unwrap()))
}

fn hardware_data(ram_mebibytes: isize) -> HardwareData {
    let hardware = Some(Hardware { ram_mebibytes, ..Hardware::default() });
    HardwareData::new("n1", HardwareDataSpec { hardware })
}

#[test]
fn every_field_survives_the_way_there_and_back() {
    let original = host(FULL_HOST);
    let stored = direct(&original);
    let mut shown = host_from_proto(&stored);
    shown.status.as_mut().unwrap().conditions.clear();
    assert_eq!(shown, original);
    assert_eq!(reapplied(&stored), stored);
    assert_eq!(
        hardware_data_from_proto(&stored).unwrap().spec.hardware,
        original.status.unwrap().hardware
    );
}

#[test]
fn annotations_become_fields() {
    let spec = direct(&host(FULL_HOST)).spec.unwrap();
    let reboot = |id: &str, hold, hard, force| api::Reboot { id: id.into(), hold, hard, force };
    assert_eq!(
        spec.reboots,
        [
            reboot(REBOOT_ANNOTATION, false, false, true),
            reboot("reboot.metal3.io/fence", true, true, false)
        ]
    );
    assert_eq!(spec.detach, Some(api::Detach { delay_deletion: true, force: true }));
    assert_eq!(spec.inspection_order_id, INSPECT_ANNOTATION);
    assert_eq!(spec.supplied_hardware.unwrap().ram_mebibytes, 2048);
    assert!(spec.paused && spec.unreadable_settings.is_empty());

    let moved = annotated(&[(DELETE_FOR_MOVE_ANNOTATION, "")]);
    assert!(is_being_moved(&moved) && direct(&moved).spec.unwrap().paused);
}

#[test]
fn what_cannot_be_read_errs_on_the_safe_side() {
    let lenient = spec(&[(REBOOT_ANNOTATION, "{hard"), (DETACHED_ANNOTATION, "true")]);
    assert!(!lenient.reboots[0].hard && lenient.unreadable_settings.is_empty());
    assert_eq!(lenient.detach, Some(api::Detach::default()));
    assert!(spec(&[(DETACHED_ANNOTATION, "{delay")]).detach.unwrap().delay_deletion);

    for (key, value) in [
        (DETACHED_ANNOTATION, r#"{"deleteAction":"later"}"#),
        (INSPECT_ANNOTATION, "disable"),
        (HARDWARE_DETAILS_ANNOTATION, r#"{"nics":1}"#),
        (STATUS_ANNOTATION, "{"),
        ("rackwright.io/protect", "true"),
        ("baremetalhost.metal3.io/pause", ""),
    ] {
        let unreadable = spec(&[(key, value)]).unreadable_settings;
        assert!(unreadable.len() == 1 && unreadable[0].contains(key), "{key}: {unreadable:?}");
    }
}

#[test]
fn objects_under_a_newer_crd_are_readable() {
    let read = |value| serde_json::from_value::<BareMetalHost>(value).unwrap();
    let newer =
        read(json!({"metadata": {}, "spec": {"novel": 1, "automatedCleaningMode": "never"}}));
    let unreadable = direct(&newer).spec.unwrap().unreadable_settings;
    assert_eq!(unreadable, [r#"spec.automatedCleaningMode: "never" is not a known value"#]);
    assert_eq!(read(json!({"metadata": {}})).spec, BareMetalHostSpec::default());
}

#[test]
fn only_kubernetes_supplies_what_a_server_assigns() {
    let assigned = "name: n1\n  uid: u\n  generation: 3\n  deletionTimestamp: 1970-01-01T00:01:00Z";
    let mut host = host(&HOST.replace("name: n1", assigned).replace("34:56", "AB:CD"));
    host.annotations_mut().insert(LAST_APPLIED_ANNOTATION.into(), "{}".into());
    let mirrored = host_to_proto(&host, None, Origin::Kubernetes);
    assert_eq!(mirrored.spec.unwrap().boot_mac_address, "52:54:00:12:ab:cd");
    let meta = mirrored.metadata.unwrap();
    assert_eq!((&*meta.uid, meta.generation, meta.delete_time.unwrap().seconds), ("u", 3, 60));
    assert!(meta.annotations.is_empty());
    let meta = direct(&host).metadata.unwrap();
    assert_eq!((&*meta.uid, meta.generation, meta.delete_time), ("", 0, None));
}

#[test]
fn old_states_are_understood_and_unknown_ones_stop_everything() {
    let with = |state| host(&format!("{HOST}status: {{provisioning: {{state: {state}}}}}"));
    assert_eq!(direct(&host(HOST)).status, None);
    assert_eq!(direct(&with("ready")).status.unwrap().state(), HostState::Available);
    assert_eq!(direct(&with("match profile")).status.unwrap().state(), HostState::Preparing);

    let strange = with("hibernating");
    let api::Host { spec, status, .. } = direct(&strange);
    let (spec, status) = (spec.unwrap(), status.unwrap());
    assert!(spec.paused);
    assert_eq!(spec.unreadable_settings, [unreadable_status(&strange).unwrap()]);
    assert_eq!(status.state(), HostState::ExternallyProvisioned);
    assert_eq!(Some(status_from_proto(&status, strange.status.as_ref())), strange.status);
}

#[test]
fn a_saved_status_counts_until_one_is_recorded() {
    let saved = r#"{"lastUpdated":"2026-01-01T00:00:00Z","novel":1,"hardware":{"ramMebibytes":1},
        "provisioning":{"state":"provisioned"}}"#;
    let mut host = annotated(&[(STATUS_ANNOTATION, saved)]);
    let data = hardware_data(2);
    let mut status = host_to_proto(&host, Some(&data), Origin::Kubernetes).status.unwrap();
    assert_eq!(status.state(), HostState::Provisioned);
    assert_eq!(status.hardware.as_ref().unwrap().ram_mebibytes, 2);
    assert_eq!(consumed_annotations(&host, Some(&data), &status), [""; 0]);

    status.set_state(HostState::Available);
    host.status = Some(status_from_proto(&status, None));
    assert_eq!(direct(&host).status.unwrap().state(), HostState::Available);
    assert_eq!(consumed_annotations(&host, Some(&data), &status), [STATUS_ANNOTATION]);
}

#[test]
fn supplied_hardware_is_consumed_once_recorded() {
    let mut host = host(FULL_HOST);
    let spent =
        |host: &BareMetalHost, data| consumed_annotations(host, data, &api::HostStatus::default());
    host.annotations_mut().remove(PAUSED_ANNOTATION);
    assert_eq!(spent(&host, None), [""; 0]);
    host.status.as_mut().unwrap().hardware = hardware_data(2048).spec.hardware;
    assert_eq!(spent(&host, None), [HARDWARE_DETAILS_ANNOTATION]);

    let winner = hardware_data(1);
    assert_eq!(spent(&host, Some(&winner)), [""; 0]);
    host.status.as_mut().unwrap().hardware.clone_from(&winner.spec.hardware);
    assert_eq!(spent(&host, Some(&winner)), [HARDWARE_DETAILS_ANNOTATION]);
}

#[test]
fn orders_that_are_done_are_consumed_and_not_shown() {
    let hold = "reboot.metal3.io/fence";
    let mut host = annotated(&[(REBOOT_ANNOTATION, ""), (hold, ""), (INSPECT_ANNOTATION, "")]);
    let done = api::HostStatus {
        completed_reboots: vec![REBOOT_ANNOTATION.into()],
        taken_inspection_order_id: INSPECT_ANNOTATION.into(),
        ..api::HostStatus::default()
    };
    assert_eq!(consumed_annotations(&host, None, &api::HostStatus::default()), [""; 0]);
    assert_eq!(consumed_annotations(&host, None, &done), [INSPECT_ANNOTATION, REBOOT_ANNOTATION]);
    let stored = api::Host { status: Some(done.clone()), ..direct(&host) };
    assert_eq!(reapplied(&stored).spec.unwrap(), spec(&[(hold, "")]));

    host.annotations_mut().insert(PAUSED_ANNOTATION.into(), String::new());
    assert_eq!(consumed_annotations(&host, None, &done), [""; 0]);
}

#[test]
fn a_host_made_over_grpc_keeps_its_meaning_as_a_manifest() {
    let mut stored = direct(&host(HOST));
    stored.metadata.as_mut().unwrap().annotations.insert(REBOOT_ANNOTATION.into(), String::new());
    let hold = api::Reboot { id: "disk swap!".into(), hold: true, ..api::Reboot::default() };
    stored.spec.as_mut().unwrap().reboots.push(hold);
    assert_eq!(reapplied(&stored).spec.unwrap(), spec(&[("reboot.metal3.io/holddiskswap", "")]));
}
