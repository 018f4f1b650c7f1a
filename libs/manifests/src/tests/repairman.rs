use std::time::{Duration, UNIX_EPOCH};

use rackwright_proto::maintenance::v1::{ClaimSpec, DrainMode, LimitStatus};
use rackwright_proto::meta::v1::Origin;
use serde_json::{Value, json};

use super::{errors, object, try_read};
use crate::repairman::*;
use crate::{LEASE_ANNOTATION, Manifest, Options, read_bytes};

fn request(metadata: Value, state: &str) -> Value {
    let spec = json!({ "name": "n1", "type": "node", "state": state });
    json!({ "apiVersion": API_VERSION, "kind": "MaintenanceRequest", "metadata": metadata, "spec": spec })
}

fn claim_spec(request: Value) -> Option<ClaimSpec> {
    request_to_claim(&object(request), Origin::Kubernetes)?.spec
}

fn selector(spec: Value) -> Value {
    json!({ "apiVersion": API_VERSION, "kind": "MaintenanceSelector", "metadata": { "name": "s" }, "spec": spec })
}

#[test]
fn a_request_claims_its_node_alone_and_undrained() {
    let request =
        object(request(json!({ "name": "r", "labels": { CLIENT_LABEL: "c" } }), "Pending"));
    let claim = request_to_claim(&request, Origin::Direct).unwrap();
    let (metadata, spec) = (claim.metadata.unwrap(), claim.spec.unwrap());
    assert_eq!((&*metadata.namespace, metadata.name), ("default", request.claim_name()));
    assert_eq!(rackwright_rules::check_claim(&spec), []);
    assert_eq!((&*spec.owner, spec.lease.unwrap().seconds), ("repairman/c/r", 3600));
    assert!(spec.exclusive && spec.unlimited_by_default && !spec.already_granted);
    assert_eq!(spec.drain.unwrap().mode(), DrainMode::Skip);
    assert_eq!(spec.target.unwrap().node.unwrap().name, "n1");
    assert_eq!(request_of_owner(&spec.owner), Some("r"));
}

#[test]
fn the_state_decides_whether_there_is_a_claim_and_whether_it_is_granted() {
    let granted = |state| Some(claim_spec(request(json!({ "name": "r" }), state))?.already_granted);
    assert_eq!(
        ["", "Pending", "Approved", "InProgress", "Completed"].map(granted),
        [Some(false), Some(false), Some(true), Some(true), None]
    );
    let mut untyped = request(json!({ "name": "r" }), "Pending");
    untyped["spec"] = json!({ "name": "n1" });
    assert!(errors(untyped.to_string()).contains("spec.type: must be \"node\""));
    assert_eq!(claim_spec(untyped), None);
}

#[test]
fn an_unreadable_lease_blocks_approval_but_frees_no_slot() {
    let leased = |text: &str, state| {
        request(json!({ "name": "r", "annotations": { LEASE_ANNOTATION: text } }), state)
    };
    assert_eq!(claim_spec(leased("1h30m", "Pending")).unwrap().lease.unwrap().seconds, 5400);
    for bad in ["soon", "", "0s", "-1h", "90", "11y"] {
        let said = errors(leased(bad, "Pending").to_string());
        assert!(said.contains(&format!("[rackwright.io/lease]: {bad:?} is not")), "{said}");
        let valid = |state| {
            rackwright_rules::check_claim(&claim_spec(leased(bad, state)).unwrap()).is_empty()
        };
        assert!(!valid("Pending") && valid("InProgress"), "{bad}");
    }
    let misspelt =
        request(json!({ "name": "r", "annotations": { "rackwright.io/laese": "1h" } }), "Pending");
    assert!(errors(misspelt.to_string()).contains("did you mean \"rackwright.io/lease\""));
}

#[test]
fn a_request_may_have_a_generated_name_and_loses_its_namespace() {
    let text = request(json!({ "generateName": "mr-", "namespace": "x" }), "Pending").to_string();
    for admit in [true, false] {
        let read =
            read_bytes("m", text.as_bytes(), &Options { admit, ..Options::default() }).unwrap();
        let Manifest::MaintenanceRequest(request) = &read[0].manifest else { panic!("{read:?}") };
        assert_eq!((&request.metadata.namespace, &*read[0].object.namespace), (&None, ""));
        let claim = request_to_claim(request, Origin::Direct).unwrap();
        assert_eq!(claim.spec.unwrap().owner, "repairman/-/mr-");
    }
    assert!(errors(text.replace("mr-", "MR_")).contains("metadata.generateName: must be"));
    assert!(errors(text.replace("mr-", "")).contains("metadata.name: is required"));
}

#[test]
fn a_limit_makes_the_round_trip_and_bad_ones_are_refused() {
    let mut manifest = json!({
        "apiVersion": API_VERSION, "kind": "MaintenanceLimit", "metadata": { "name": "node" },
        "spec": { "limit": 10, "policies": ["NotReady"] },
    });
    let text = manifest.to_string();
    assert!(errors(text.replace("10", "101")).contains("spec.limit: must be at most 100"));
    assert!(
        errors(text.replace("NotReady", "Notready")).contains("spec.policies[0]: \"Notready\"")
    );

    let Manifest::MaintenanceLimit(read) = try_read(text).unwrap().remove(0) else { panic!() };
    let mut limit = limit_to_proto(&read, Origin::Direct);
    assert_eq!(limit.spec.as_ref().unwrap().percent, 10);
    let unavailable = [("n1".into(), "NotReady".into())].into();
    limit.status = Some(LimitStatus { limit: 0, unavailable, observed_generation: 1 });
    manifest["status"] = json!({ "unavailable": { "n1": "NotReady" } });
    assert_eq!(json!(limit_from_proto(&limit)), manifest);
}

#[test]
fn only_a_selector_that_can_be_read_selects_nodes() {
    let selects = |spec| {
        let read = object::<MaintenanceSelector>(selector(spec)).spec.selector();
        read.map(|it| it.is_some_and(|it| it.matches(|_| Some("a")))).map_err(|it| it.field)
    };
    assert_eq!(selects(json!({ "foo": "bar" })), Ok(false));
    assert_eq!(selects(json!({ "nodeSelector": null })), Ok(false));
    assert_eq!(selects(json!({ "nodeSelector": {} })), Ok(true));
    assert_eq!(selects(json!({ "nodeSelector": { "matchLabels": { "rack": "a" } } })), Ok(true));
    assert_eq!(selects(json!({ "nodeSelector": { "matchLabels": { "rack": "b" } } })), Ok(false));
    for (bad, field) in [
        (json!({ "rack": "a" }), "spec.nodeSelector.rack"),
        (json!("rack=a"), "spec.nodeSelector"),
        (json!({ "matchLabels": { "rack": "a,b" } }), "spec.nodeSelector.matchLabels[rack]"),
    ] {
        let spec = json!({ "nodeSelector": bad });
        assert!(errors(selector(spec.clone()).to_string()).contains(&format!("{field}: ")));
        assert_eq!(selects(spec), Err(field.into()));
    }
}

#[test]
fn a_selectors_status_counts_every_node_and_lists_the_busy_first() {
    let node = |n| {
        let state = match n {
            0..50 => RequestState::Completed,
            149 => RequestState::InProgress,
            _ => RequestState::Pending,
        };
        SelectedNode { name: format!("n{n}"), request: format!("s-n{n}"), state: state.into() }
    };
    let nodes = || (0..150).map(node).collect();
    let mut selector: MaintenanceSelector = object(selector(json!({ "nodeSelector": {} })));
    let status = selector_status(&selector, nodes(), UNIX_EPOCH);
    assert_eq!(
        (status.total, status.pending, status.in_progress, status.completed),
        (150, 99, 1, 50)
    );
    assert_eq!((status.nodes.len(), &*status.nodes[0].name), (MAX_LISTED_NODES, "n149"));
    selector.status = Some(status.clone());
    assert_eq!(selector_status(&selector, nodes(), UNIX_EPOCH + Duration::from_mins(1)), status);

    selector.spec.node_selector = Some(json!({ "matchLabel": {} }));
    let valid = selector_status(&selector, Vec::new(), UNIX_EPOCH).conditions.remove(0);
    assert_eq!((valid.status.as_str(), &*valid.reason), ("False", "InvalidSelector"));
    assert!(valid.message.starts_with("spec.nodeSelector.matchLabel: unknown field"));
}
