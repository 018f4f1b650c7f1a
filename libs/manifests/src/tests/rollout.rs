use std::time::{Duration, UNIX_EPOCH};

use rackwright_proto::Timestamp;
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::rollout::v1::{self as api, HostPhase, HostProgress, Order, Phase};
use serde_json::{Value, json};

use super::{errors, object, try_read};
use crate::rackwright::*;
use crate::{Manifest, sriov, sro};

const ROLLOUT: &str = "\
apiVersion: rackwright.io/v1alpha1
kind: Rollout
metadata: {name: spring}
spec:
  selector: {matchLabels: {role: worker}}
  namespaces: [metal]
  firmware:
  - model: R650
    vendor: Dell
    updates: [{component: bios, url: 'http://127.0.0.1/bios.bin', version: '2.1'}]
    biosSettings: {SysProfile: Performance}
  biosSettings: {Cores: 8, Sriov: true}
  sriovPolicies: [fast]
  charts: [gpu]
  reboot: true
  strategy:
    canaries: 0
    canarySelector: {matchLabels: {spare: 'yes'}}
    waveSize: 10%
    soak: 1h30m
    maxFailures: 2
    healthTimeout: 20m
  paused: true
";

fn rollout() -> Rollout {
    match try_read(ROLLOUT).unwrap().remove(0) {
        Manifest::Rollout(rollout) => *rollout,
        other => panic!("not a rollout: {other:?}"),
    }
}

fn host(name: &str, phase: HostPhase, wave: u32) -> HostProgress {
    let (namespace, name) = ("metal".into(), name.into());
    HostProgress { namespace, name, phase: phase.into(), wave, ..HostProgress::default() }
}

fn recorded(status: &api::RolloutStatus) -> RolloutStatus {
    rollout_status(status, &RolloutStatus::default(), UNIX_EPOCH)
}

#[test]
fn a_spec_goes_to_the_api_and_back() {
    let sent = rollout_to_proto(&rollout(), Origin::Direct);
    let spec = sent.spec.clone().unwrap();
    assert_eq!(Vec::from_iter(spec.bios_settings.values()), ["8", "true"]);
    let strategy = spec.strategy.unwrap();
    assert_eq!((strategy.canaries, &*strategy.canary_selector), (Some(0), "spare=yes"));
    assert_eq!((strategy.soak.unwrap().seconds, &*strategy.max_failures), (5400, "2"));

    let mut expected = json!(rollout());
    expected["spec"]["biosSettings"] = json!({ "Cores": "8", "Sriov": "true" });
    assert_eq!(json!(rollout_from_proto(&sent)), expected);
}

#[test]
fn a_bad_spec_is_refused_by_field() {
    for (good, bad, error) in [
        ("Cores: 8", "Cores: 1.10", "spec.biosSettings[Cores]: must be text, a whole number"),
        ("Cores: 8", "Cores: [8]", "spec.biosSettings[Cores]: must be text, a whole number"),
        (", version: '2.1'", "", "spec.firmware[0].updates[0].version: is required"),
        ("1h30m", "soon", "spec.strategy.soak: \"soon\" is not a duration"),
        ("10%", "lots", "spec.strategy.waveSize: "),
        ("canaries: 0", "canaries: -1", "spec.strategy.canaries: must be at least 0"),
        ("role: worker", "role: 'a,b'", "spec.selector.matchLabels[role]: "),
        ("selector: {m", "selectr: {m", "did you mean \"selector\""),
    ] {
        let errors = errors(ROLLOUT.replacen(good, bad, 1));
        assert!(errors.contains(error), "{bad}: {errors}");
    }
}

#[test]
fn a_bad_spec_from_kubernetes_is_unreadable_and_can_still_be_aborted() {
    let mut rollout = rollout();
    (rollout.spec.strategy.soak, rollout.spec.aborted) = (Some("soon".into()), true);
    rollout.status = Some(RolloutStatus { checkpoint: 7, ..RolloutStatus::default() });
    let sent = rollout_to_proto(&rollout, Origin::Kubernetes);
    let spec = sent.spec.unwrap();
    assert!(spec.aborted && spec.unreadable.starts_with("spec.strategy.soak: "));
    assert_eq!(sent.status.unwrap().checkpoint, 7);
    assert_eq!(rollout_to_proto(&rollout, Origin::Direct).status, None);
}

#[test]
fn the_status_keeps_all_that_cannot_be_found_out_again() {
    let time = |seconds| Some(Timestamp { seconds, nanos: 5 });
    let mut status = api::RolloutStatus {
        observed_generation: 2,
        phase: Phase::Halted.into(),
        message: "c failed".into(),
        target: "abc".into(),
        checkpoint: 9,
        wave: 2,
        waves: 4,
        soak_until: time(30),
        hosts: vec![
            HostProgress { rebooted: true, ..host("a", HostPhase::Pending, 0) },
            host("b", HostPhase::Working, 2),
            HostProgress { message: "no".into(), excused: true, ..host("c", HostPhase::Failed, 2) },
            HostProgress { rebooted: true, ..host("d", HostPhase::Done, 1) },
            host("e", HostPhase::Released, 2),
            host("y", HostPhase::Pending, 0),
            host("z", HostPhase::Skipped, 0),
        ],
        counts: Some(api::Counts { selected: 7, pending: 2, done: 1, ..api::Counts::default() }),
        problems: vec!["no host is an R750".into()],
        order: Order::Pause.into(),
        order_reason: "ann: lunch".into(),
        start_time: time(10),
        end_time: time(20),
    };
    let stored: RolloutStatus = object(json!(recorded(&status)));
    status.hosts.truncate(5);
    assert_eq!(api::RolloutStatus::from(&stored), status);
}

#[test]
fn the_status_of_ten_thousand_hosts_takes_half_of_what_etcd_allows() {
    let phases = [HostPhase::Done, HostPhase::Failed, HostPhase::Blocked];
    let hosts = (0..10_000).map(|number| HostProgress {
        message: "x".repeat(200),
        ..host(&format!("{number:063}"), phases[number as usize % 3], number / 100)
    });
    let status = api::RolloutStatus {
        hosts: hosts.collect(),
        problems: vec!["x".repeat(5000); 1000],
        ..Default::default()
    };
    let stored = recorded(&status);
    assert_eq!(api::RolloutStatus::from(&stored).hosts.len(), 10_000);
    assert!(json!(stored).to_string().len() < 768 << 10);
}

#[test]
fn exactly_one_condition_holds_and_keeps_its_time() {
    for (phase, expected) in [
        (Phase::Soaking, "Reconciling"),
        (Phase::Paused, "Reconciling"),
        (Phase::Halted, "Stalled"),
        (Phase::Aborted, "Stalled"),
        (Phase::Completed, "Ready"),
    ] {
        let status = api::RolloutStatus { phase: phase.into(), ..Default::default() };
        let first = recorded(&status);
        let holding = first.conditions.iter().filter(|it| it.status.as_str() == "True");
        assert_eq!(Vec::from_iter(holding.map(|it| &*it.type_)), [expected]);
        assert_eq!(rollout_status(&status, &first, UNIX_EPOCH + Duration::from_secs(9)), first);
    }
}

fn held(annotations: Value) -> [Value; 2] {
    let metadata = json!({ "name": "it", "annotations": annotations });
    let nics = json!({ "pfNames": ["ens1f0"] });
    let repository = json!({ "name": "own", "url": "cm://default/charts" });
    let chart = json!({ "name": "driver", "version": "1.0.0", "repository": repository });
    [
        json!({
            "apiVersion": "sriovnetwork.openshift.io/v1", "kind": "SriovNetworkNodePolicy",
            "metadata": metadata,
            "spec": { "resourceName": "it", "nodeSelector": {}, "numVfs": 4, "nicSelector": nics },
        }),
        json!({
            "apiVersion": sro::API_VERSION, "kind": "SpecialResource", "metadata": metadata,
            "spec": { "namespace": "gpu", "chart": chart },
        }),
    ]
}

#[test]
fn the_annotation_moves_into_the_spec_and_back_and_no_chart_sees_it() {
    let [policy, resource] = held(json!({ ROLLOUT_ANNOTATION: "spring" }));
    try_read(format!("{policy}\n---\n{resource}")).unwrap();
    let policy = sriov::policy_to_proto(&object(policy), Origin::Direct);
    let release = sro::release_to_proto(&object(resource), Origin::Direct);
    assert_eq!(rollout_of(&sriov::policy_from_proto(&policy).metadata), Ok(Some("spring")));
    assert_eq!(rollout_of(&sro::release_from_proto(&release).metadata), Ok(Some("spring")));
    assert_eq!(policy.spec.unwrap().rollout, "spring");

    let [_, plain] = held(json!({}));
    let mut plain = sro::release_to_proto(&object(plain), Origin::Direct);
    plain.spec.as_mut().unwrap().rollout = "spring".into();
    assert_eq!(release, plain);
}

#[test]
fn an_unreadable_annotation_is_refused_and_holds_the_change() {
    for (key, value, cause) in [
        (ROLLOUT_ANNOTATION, "", "must be the name of a Rollout"),
        (ROLLOUT_ANNOTATION, "Spring 27", "must be the name of a Rollout"),
        ("rackwright.io/rolout", "spring", "did you mean \"rackwright.io/rollout\""),
    ] {
        let [policy, resource] = held(json!({ key: value }));
        for manifest in [&policy, &resource] {
            assert!(errors(manifest.to_string()).contains(cause), "{manifest}");
        }
        let policy = sriov::policy_to_proto(&object(policy), Origin::Kubernetes).spec.unwrap();
        let release = sro::release_to_proto(&object(resource), Origin::Kubernetes).spec.unwrap();
        assert_eq!([policy.rollout, release.rollout], ["unreadable-annotation"; 2]);
        assert!(release.unreadable.contains(cause));
    }
}
