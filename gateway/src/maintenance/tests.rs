//! The decisions, without a cluster or a service.

use kube::ResourceExt;
use kube::api::ObjectMeta;
use rackwright_manifests::rackwright::window_from_proto;
use rackwright_manifests::repairman::{
    CLIENT_LABEL, MaintenanceRequest, MaintenanceSelector, RequestState,
};
use rackwright_proto::Selector;
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::Key;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::claims::Requester;
use super::plan::*;
use super::{clusters, rules, selectors};

fn from<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn window(phase: WindowPhase, checkpoint: u64, claims: &[&str]) -> Window {
    let participant = |uid: &&str| Participant {
        metadata: Some(Metadata { uid: (*uid).into(), ..Default::default() }),
        ..Default::default()
    };
    let target =
        Target { node: Some(NodeName { cluster: "default".into(), name: "a".into() }), host: None };
    Window {
        metadata: None,
        spec: Some(WindowSpec { target: Some(target), ..Default::default() }),
        status: Some(WindowStatus {
            phase: phase.into(),
            checkpoint,
            participants: claims.iter().map(participant).collect(),
            ..Default::default()
        }),
    }
}

fn claim(state: ClaimState, already_granted: bool) -> Claim {
    Claim {
        metadata: None,
        spec: Some(ClaimSpec { already_granted, ..Default::default() }),
        status: Some(ClaimStatus { state: state.into(), ..Default::default() }),
    }
}

#[test]
fn a_mirror_only_moves_forward() {
    use WindowPhase::{Done, Working};
    let mirror = window_from_proto(&window(Working, 5, &["1"]));
    for (held, expected) in [
        (window(Working, 4, &["1"]), MirrorStep::Adopt),
        (window(Done, 4, &[]), MirrorStep::Adopt),
        (window(Working, 5, &["1"]), MirrorStep::Keep),
        (window(Working, 5, &[]), MirrorStep::Refresh),
        (window(Working, 6, &["1"]), MirrorStep::Replace),
        (window(Done, 6, &[]), MirrorStep::Remove),
    ] {
        assert_eq!(mirror_step(&window_from_proto(&held), Some(&mirror)), expected);
    }
    assert_eq!(mirror_step(&mirror, None), MirrorStep::Create);
    assert_eq!(mirror_step(&window_from_proto(&window(Done, 6, &[])), None), MirrorStep::Remove);
}

#[test]
fn a_mirror_overstates_until_it_shows_that_the_slot_is_free() {
    let [working, failed, released] =
        [WindowPhase::Working, WindowPhase::Failed, WindowPhase::Released]
            .map(|phase| window(phase, 1, &[]));
    assert!(overstates(&window_from_proto(&working), &released));
    assert!(!overstates(&window_from_proto(&working), &failed));
    assert!(!overstates(&window_from_proto(&released), &released));
}

#[test]
fn only_a_pending_request_whose_turn_has_come_is_approved() {
    use ClaimState::{Denied, Expired, Queued, Waiting, Working};
    use RequestState::{Approved, InProgress, Pending};
    for (state, claim, expected) in [
        (Pending, claim(Queued, false), RequestStep::Wait),
        (Pending, claim(Waiting, false), RequestStep::Wait),
        (Pending, claim(Working, false), RequestStep::Approve),
        (Pending, claim(Working, true), RequestStep::Requeue),
        (Pending, claim(Expired, true), RequestStep::Requeue),
        (Pending, claim(Denied, false), RequestStep::GiveUp),
        (Approved, claim(Queued, true), RequestStep::Keep),
        (InProgress, claim(Working, true), RequestStep::Keep),
        (InProgress, claim(Expired, true), RequestStep::Complete),
    ] {
        assert_eq!(request_step(state, &claim), expected, "{state:?} {claim:?}");
    }
}

#[test]
fn a_request_is_not_counted_once_its_claim_or_window_has_ended() {
    let (open, released) =
        (window(WindowPhase::Working, 1, &[]), window(WindowPhase::Released, 2, &[]));
    let working = claim(ClaimState::Working, true);
    assert!(is_counted(&working, Some(&open)));
    assert!(!is_counted(&working, Some(&released)) && !is_counted(&working, None));
    assert!(!is_counted(&claim(ClaimState::Expired, true), Some(&open)));
    assert!(is_counted(&claim(ClaimState::Queued, true), None));
    assert!(!is_counted(&claim(ClaimState::Queued, false), None));
}

#[test]
fn a_finalizer_waits_for_its_own_window_only() {
    use WindowPhase::{Done, Restoring, Working};
    assert!(is_giving_back(&window(Working, 1, &["mine"]), "a", "mine"));
    assert!(is_giving_back(&window(Restoring, 2, &[]), "a", "mine"));
    assert!(!is_giving_back(&window(Restoring, 2, &[]), "b", "mine"));
    assert!(!is_giving_back(&window(Working, 1, &["other"]), "a", "mine"));
    assert!(!is_giving_back(&window(Done, 3, &[]), "a", "mine"));
}

#[test]
fn an_owner_leads_back_to_its_object() {
    let of = |owner: &str| Requester::of(&ClaimSpec { owner: owner.into(), ..Default::default() });
    assert_eq!(of("repairman/-/mr-1"), Some(Requester::Repairman(Key::new("", "mr-1"))));
    assert_eq!(of("nvidia/a.b/team.x.y"), Some(Requester::Nvidia(Key::new("team", "x.y"))));
    assert_eq!(of("firmware"), None);
}

#[test]
fn an_undecodable_policy_is_sent_as_an_invalid_one() {
    let policy = rules::unreadable(&from(json!({"name": "p", "uid": "1"})));
    assert_eq!(policy.metadata.unwrap().uid, "1");
    assert!(policy.spec.unwrap().selector.parse::<Selector>().is_err());
}

#[test]
fn only_the_kubeconfig_among_a_clusters_secrets_is_taken() {
    let of = |name| {
        clusters::cluster_of(&from(
            json!({"namespace": "n", "name": name, "labels": {clusters::LABEL: "edge"}}),
        ))
    };
    assert_eq!(of("edge-kubeconfig"), Some(Key::new("n", "edge")));
    assert_eq!((of("edge-ca"), of("edge-user-kubeconfig")), (None, None));
}

fn selector(uid: &str, rule: Value) -> MaintenanceSelector {
    let metadata =
        json!({"namespace": "n", "name": "s", "uid": uid, "labels": {CLIENT_LABEL: "me"}});
    from(json!({"metadata": metadata, "spec": {"nodeSelector": rule}}))
}

/// How many requests are filed, withdrawn and reported, with nodes a and b in rack 1 and c in none.
fn counts(
    selector: Option<&MaintenanceSelector>,
    filed: &[MaintenanceRequest],
) -> ([usize; 3], Vec<MaintenanceRequest>) {
    let nodes: [ObjectMeta; 3] = [("a", "1"), ("b", "1"), ("c", "")]
        .map(|(name, rack)| from(json!({"name": name, "labels": {"rack": rack}})));
    let plan = selectors::plan(selector, &nodes.each_ref(), &Vec::from_iter(filed));
    ([plan.file.len(), plan.withdraw.len(), plan.progress.len()], plan.file)
}

#[test]
fn a_selector_files_once_and_withdraws_only_what_is_pending() {
    let rack = |uid| selector(uid, json!({"matchLabels": {"rack": "1"}}));
    let (first, mut filed) = counts(Some(&rack("1")), &[]);
    assert_eq!(first, [2, 0, 2]);
    assert_eq!(selectors::selector_of(&filed[0].metadata), Some(Key::new("n", "s")));
    assert_eq!(filed[0].labels()[CLIENT_LABEL], "me");
    filed[0].spec.state = RequestState::Completed.into();

    let with = |selector: MaintenanceSelector| counts(Some(&selector), &filed).0;
    assert_eq!(with(rack("1")), [0, 0, 2]);
    assert_eq!(with(selector("1", json!({}))), [1, 0, 3]);
    assert_eq!(with(selector("1", Value::Null)), [0, 1, 1]);
    assert_eq!(with(selector("1", json!({"matchLabel": {}}))), [0, 0, 2]);
    assert_eq!(with(rack("2")), [2, 1, 2]);
    assert_eq!(counts(None, &filed).0, [0, 1, 0]);
}
