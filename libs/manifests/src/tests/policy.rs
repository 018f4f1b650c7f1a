use std::time::UNIX_EPOCH;

use rackwright_proto::Selector;
use rackwright_proto::maintenance::v1::{PolicySpec, PolicyStatus};
use rackwright_proto::meta::v1::Origin;
use rackwright_rules::read_policy;
use serde_json::{Value, json};

use super::{errors, object, try_read};
use crate::Manifest;
use crate::kubernetes::LabelSelector;
use crate::rackwright::*;

const POLICY: &str = "\
apiVersion: rackwright.io/v1alpha1
kind: MaintenancePolicy
metadata: {name: workers}
spec:
  selector:
    matchLabels: {role: worker, spare: ''}
    matchExpressions:
    - {key: rack, operator: In, values: [a, b]}
    - {key: zone, operator: NotIn, values: [c]}
    - {key: example.com/gpu, operator: Exists}
    - {key: frozen, operator: DoesNotExist}
  maxUnavailable: 10%
  maxUnavailableControlPlane: 2
  topology:
  - {label: rack, maxUnavailable: 1, maxDomains: 3}
  hours:
    timeZone: Europe/Berlin
    periods:
    - days: [Sat, Sun]
      start: 22:00
      end: 04:00
  approval: Manual
  paused: true
  drain: {force: true, deleteEmptyDirData: true, timeout: 1h30m, gracePeriod: 0s, skipWaitForDelete: 5m}
  ownNodeLast: false
";

fn manifest(spec: Value) -> Value {
    json!({ "apiVersion": API_VERSION, "kind": "MaintenancePolicy", "metadata": { "name": "p" }, "spec": spec })
}

fn converted(spec: Value) -> PolicySpec {
    policy_to_proto(&object(manifest(spec)), Origin::Kubernetes).spec.unwrap()
}

#[test]
fn every_field_makes_the_round_trip() {
    let Manifest::MaintenancePolicy(read) = try_read(POLICY).unwrap().remove(0) else { panic!() };
    let policy = policy_to_proto(&read, Origin::Direct);
    assert_eq!(policy_from_proto(&policy), *read);
    let spec = policy.spec.unwrap();
    assert_eq!(
        spec.selector,
        "role=worker,spare=,rack in (a,b),zone notin (c),example.com/gpu,!frozen"
    );
    assert_eq!((&*spec.max_unavailable, &*spec.max_unavailable_control_plane), ("10%", "2"));
    assert_eq!(spec.hours.unwrap().periods[0].start, "22:00");
    assert_eq!(spec.drain.unwrap().timeout.unwrap().seconds, 5400);
    assert!(spec.manual_approval && spec.paused && spec.own_node_in_turn);
}

#[test]
fn an_empty_policy_has_the_defaults_of_the_api() {
    assert_eq!(converted(json!(null)), PolicySpec::default());
    assert_eq!(converted(json!({ "selector": {}, "ownNodeLast": true })), PolicySpec::default());
}

#[test]
fn what_cannot_be_read_is_refused_by_name_and_fails_closed() {
    let term = |term| json!({ "selector": { "matchExpressions": [term] } });
    let hours = |zone, start| json!({ "hours": { "timeZone": zone, "periods": [{ "start": start, "end": "04:00" }] } });
    for (spec, field) in [
        (json!({ "selector": { "matchLabels": { "a": "b,c" } } }), "selector.matchLabels[a]"),
        (json!({ "selector": { "matchLabels": { "a": "=b" } } }), "selector.matchLabels[a]"),
        (json!({ "selector": { "matchLabels": { "a!": "b" } } }), "selector.matchLabels[a!]"),
        (term(json!({ "key": "!a", "operator": "Exists" })), "selector.matchExpressions[0].key"),
        (term(json!({ "key": "", "operator": "Exists" })), "selector.matchExpressions[0].key"),
        (term(json!({ "key": "a", "operator": "In" })), "selector.matchExpressions[0].values"),
        (
            term(json!({ "key": "a", "operator": "In", "values": ["b,c"] })),
            "selector.matchExpressions[0].values",
        ),
        (
            term(json!({ "key": "a", "operator": "Exists", "values": ["b"] })),
            "selector.matchExpressions[0].values",
        ),
        (term(json!({ "key": "a", "values": ["b"] })), "selector.matchExpressions[0].operator"),
        (json!({ "maxUnavailable": "110%" }), "maxUnavailable"),
        (json!({ "maxUnavailable": "" }), "maxUnavailable"),
        (json!({ "maxUnavailableControlPlane": -1 }), "maxUnavailableControlPlane"),
        (
            json!({ "topology": [{ "label": "rack", "maxUnavailable": "2.5%" }] }),
            "topology[0].maxUnavailable",
        ),
        (hours("Europe/Berlim", "22:00"), "hours.timeZone"),
        (hours("UTC", "25:00"), "hours.periods[0].start"),
        (json!({ "drain": { "gracePeriod": "30" } }), "drain.gracePeriod"),
    ] {
        let said = errors(manifest(spec.clone()).to_string());
        assert!(said.contains(&format!("MaintenancePolicy p: spec.{field}: ")), "{said}");
        assert_eq!(said.lines().count(), 1, "{said}");
        assert!(!read_policy(&converted(spec)).violations.is_empty(), "{field}");
    }
    assert!(errors(POLICY.replace("10%", "0.1")).contains("spec.maxUnavailable: must be a whole"));
    assert!(converted(json!({ "approval": "ByVote" })).manual_approval);
}

#[test]
fn selector_text_keeps_its_meaning_as_a_manifest() {
    for text in ["a==x", " a = x , a=y", "a!=x", "a  notin ( x, y ),b", "a in ()", "! a", "a="] {
        let again = LabelSelector::from_text(text).to_text("").unwrap();
        for value in [None, Some(""), Some("x"), Some("y")] {
            let matches = |text: &str| text.parse::<Selector>().unwrap().matches(|_| value);
            assert_eq!(matches(&again), matches(text), "{text} as {again} on {value:?}");
        }
    }
    assert!(LabelSelector::from_text("a in b").to_text("").is_err());
}

#[test]
fn the_status_says_what_is_wrong_in_the_manifests_spelling() {
    let status = |spec, invalid| {
        let closed_because = "closed".into();
        let status = PolicyStatus {
            invalid,
            closed_because,
            max_unavailable: Some(0),
            ..PolicyStatus::default()
        };
        json!(policy_status_from_proto(&object(manifest(spec)), &status, UNIX_EPOCH))
    };
    let good = status(json!({}), false);
    assert_eq!((&good["maxUnavailable"], &good["closedBecause"]), (&json!(0), &json!("closed")));
    assert_eq!(good["conditions"][0]["status"], "True");
    let bad = &status(json!({ "maxUnavailable": "many" }), true)["conditions"][0];
    assert_eq!((&bad["type"], &bad["status"]), (&json!("Valid"), &json!("False")));
    assert!(bad["message"].as_str().unwrap().starts_with("spec.maxUnavailable: \"many\""));
}
