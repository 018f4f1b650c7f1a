use std::time::UNIX_EPOCH;

use rackwright_manifests::rackwright::{API_VERSION, RolloutStatus, rollout_status};
use rackwright_proto::rollout::v1::{self as api, HostPhase, HostProgress, Phase};
use serde_json::{Value, json};

use super::life::message;
use super::record::{Write, tidings, urgency};

fn status(phase: Phase, checkpoint: u64, failed: &[&str]) -> api::RolloutStatus {
    let host = |name: &&str| HostProgress {
        namespace: "metal".into(),
        name: (*name).into(),
        phase: HostPhase::Failed.into(),
        message: "bad image".into(),
        ..HostProgress::default()
    };
    let hosts = failed.iter().map(host).collect();
    api::RolloutStatus { phase: phase.into(), checkpoint, hosts, ..Default::default() }
}

fn recorded(status: &api::RolloutStatus) -> RolloutStatus {
    rollout_status(status, &RolloutStatus::default(), UNIX_EPOCH)
}

fn sent(spec: Value, status: Value) -> api::Rollout {
    let object = json!({
        "apiVersion": API_VERSION, "kind": "Rollout", "metadata": { "name": "r", "uid": "7" },
        "spec": spec, "status": status,
    });
    message(&serde_json::from_value(object).unwrap())
}

#[test]
fn a_rollout_is_sent_with_its_last_status() {
    let last = status(Phase::Halted, 4, &["a"]);
    let rollout = sent(json!({ "reboot": true }), json!(recorded(&last)));
    assert_eq!((rollout.status, rollout.spec.unwrap().reboot), (Some(last), true));
    assert_eq!(sent(json!({ "reboot": true }), Value::Null).status, None);
}

#[test]
fn an_undecodable_spec_keeps_its_status_and_its_abort_and_quotes_no_value() {
    let spec = json!({ "biosSettings": { "Password": ["hunter2"] }, "aborted": true });
    let rollout = sent(spec, json!({ "checkpoint": 4 }));
    let spec = rollout.spec.unwrap();
    assert!(spec.aborted && !spec.unreadable.is_empty() && !spec.unreadable.contains("hunter2"));
    assert_eq!(rollout.status.unwrap().checkpoint, 4);
}

#[test]
fn checkpoints_are_written_at_once_and_never_backwards() {
    let last = status(Phase::Rolling, 4, &[]);
    for (next, expected) in [
        (last.clone(), Write::Never),
        (api::RolloutStatus { message: "3 to go".into(), ..last.clone() }, Write::Soon),
        (status(Phase::Rolling, 5, &[]), Write::Now),
        (status(Phase::Paused, 4, &[]), Write::Now),
        (status(Phase::Canary, 3, &[]), Write::Never),
        (status(Phase::Unspecified, 4, &[]), Write::Never),
    ] {
        assert_eq!(urgency(&recorded(&last), &recorded(&next)), expected, "{next:?}");
    }
}

#[test]
fn each_failure_and_each_turn_is_told_once() {
    let (before, after) =
        (status(Phase::Rolling, 4, &["a"]), status(Phase::Halted, 5, &["a", "b"]));
    let told = tidings(&recorded(&before), &after);
    let told = Vec::from_iter(told.iter().map(|it| (it.reason, &*it.message, it.is_warning)));
    assert_eq!(told, [("HostFailed", "metal/b: bad image", true), ("Halted", "", true)]);
    assert_eq!(tidings(&recorded(&after), &after), []);
}

#[test]
fn a_cause_that_hosts_share_is_written_once() {
    let last = status(Phase::Halted, 4, &["a", "b"]);
    let written = json!(recorded(&last));
    let shared = json!([{ "namespace": "metal", "names": ["a", "b"], "message": "bad image" }]);
    assert_eq!(written["troubles"], shared);
    assert_eq!(sent(json!({ "reboot": true }), written).status, Some(last));
}
