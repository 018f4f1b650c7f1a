use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::{Timestamp, WireDuration};
use serde_json::json;

use super::{errors, object};
use crate::rackwright::{MaintenanceWindow, window_from_proto, window_to_proto};
use crate::schema::Checked;

/// No literal here ends in defaults, so a new field of the API must be added to compile.
fn full_window() -> Window {
    let time =
        |seconds: i64| Some(Timestamp { seconds: 1_800_000_000 + seconds, nanos: 123_456_789 });
    let length = |seconds| Some(WireDuration { seconds, nanos: 1_002_003 });
    let metadata = |name: &str, origin: Origin| Metadata {
        namespace: "default".into(),
        name: name.into(),
        uid: format!("uid-of-{name}"),
        origin: origin.into(),
        generation: 3,
        revision: 0,
        labels: [("a".into(), "b".into())].into(),
        annotations: [("c".into(), "d".into())].into(),
        create_time: time(1),
        delete_time: time(2),
    };
    let target = Target {
        node: Some(NodeName { cluster: "ops.edge".into(), name: "n1".into() }),
        host: Some(HostName { namespace: "ops".into(), name: "h1".into() }),
    };
    let options = DrainOptions {
        force: true,
        delete_empty_dir_data: true,
        timeout: length(5400),
        grace_period: Some(WireDuration::default()),
        skip_wait_for_delete: length(7),
    };
    let drain = Drain {
        evict_daemon_set_pods: true,
        mode: DrainMode::EvictUncordoned.into(),
        pod_selector: "a=b".into(),
        resource_name_patterns: vec!["gpu".into()],
        options: Some(options),
        wait_for_pods: Some(PodWait { pod_selector: "c=d".into(), timeout: length(8) }),
    };
    let claim = ClaimSpec {
        pool_group: "sriov".into(),
        owner: "firmware".into(),
        target: Some(target.clone()),
        reason: "BIOS".into(),
        drain: Some(drain),
        reboot: true,
        timing: Timing::AfterReboot.into(),
        exclusive: true,
        passive: true,
        lease: length(315_359_999),
        expected_owners: vec!["network".into()],
        no_change: true,
        unlimited_by_default: true,
        already_granted: true,
        hold: "paused".into(),
    };
    let participant = Participant {
        metadata: Some(metadata("claim", Origin::Direct)),
        spec: Some(claim),
        drained: true,
        report: Report::RebootAgain.into(),
    };
    let drain = DrainStatus {
        total_pods: 9,
        eviction_pods: 5,
        remaining_pods: 2,
        waiting_for_eviction: vec!["a/b".into()],
        waiting_for_completion: vec!["a/c".into()],
        blockers: vec!["held".into()],
    };
    Window {
        metadata: Some(metadata("n1", Origin::Kubernetes)),
        spec: Some(WindowSpec {
            target: Some(target),
            node_uid: "uid-of-node".into(),
            drain_options: Some(options),
            direct_node: true,
            agent_restarts: true,
        }),
        status: Some(WindowStatus {
            phase: WindowPhase::Rebooting.into(),
            message: "restarting".into(),
            phase_time: time(3),
            deadline: time(4),
            checkpoint: 6,
            participants: vec![participant],
            drain: Some(drain),
            reboots: 2,
            reboot_step: RebootStep::PowerOn.into(),
            boot_id: "boot".into(),
            failure: "none".into(),
            pool_groups: vec!["sriov".into()],
        }),
    }
}

fn assert_survives(window: &Window) {
    let mirror = window_from_proto(window);
    assert_eq!(MaintenanceWindow::schema().check(&mirror), []);
    let mut stored = json!(mirror);
    assert_eq!(stored["metadata"], json!({ "name": "n1" }));
    stored["metadata"]["uid"] = json!("the-mirrors-own");
    assert_eq!(window_to_proto(&object(stored)), *window);
}

#[test]
fn a_window_with_every_field_set_survives_its_mirror() {
    assert_survives(&full_window());
}

#[test]
fn so_does_every_value_of_every_enum_and_an_empty_message() {
    fn known<E: TryFrom<i32>>(number: i32) -> i32 {
        E::try_from(number).map_or(0, |_| number)
    }
    for number in 0..16 {
        let mut window = full_window();
        let status = window.status.as_mut().unwrap();
        (status.phase, status.reboot_step) =
            (known::<WindowPhase>(number), known::<RebootStep>(number));
        let drain = Some(Drain { mode: known::<DrainMode>(number), ..Drain::default() });
        let spec =
            Some(ClaimSpec { timing: known::<Timing>(number), drain, ..ClaimSpec::default() });
        status.participants =
            vec![Participant { spec, report: known::<Report>(number), ..Participant::default() }];
        assert_survives(&window);
    }
}

#[test]
fn a_window_is_written_in_one_call_and_never_applied() {
    let crd =
        crate::crds().into_iter().find(|crd| crd.spec.names.kind == "MaintenanceWindow").unwrap();
    assert_eq!((&*crd.spec.scope, &crd.spec.versions[0].subresources), ("Cluster", &None));
    let said = errors(json!(window_from_proto(&full_window())).to_string());
    assert!(said.contains("MaintenanceWindow n1: kind: is derived"), "{said}");
}
