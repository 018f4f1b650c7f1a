//! Who is granted, and what the others are told.

use rackwright_proto::maintenance::v1::*;

use super::model::{MINUTE, Model, claim_on, key};

fn at_most(amount: &str) -> PolicySpec {
    PolicySpec { max_unavailable: amount.into(), ..PolicySpec::default() }
}

fn request(node: &str) -> ClaimSpec {
    let drain = Some(Drain { mode: DrainMode::Skip.into(), ..Drain::default() });
    ClaimSpec {
        exclusive: true,
        unlimited_by_default: true,
        drain,
        ..claim_on(node, &format!("repairman/{node}"))
    }
}

/// Files one claim on each node, named as the node.
fn claim_all(model: &mut Model, spec: impl Fn(&str) -> ClaimSpec) {
    for node in model.machines.keys().cloned().collect::<Vec<_>>() {
        model.file(&node, spec(&node));
    }
    model.settle();
}

fn own(node: &str) -> ClaimSpec {
    claim_on(node, "firmware")
}

#[test]
fn without_limits_own_work_goes_one_at_a_time_and_requests_all_at_once() {
    let mut model = Model::new(3);
    claim_all(&mut model, own);
    assert_eq!(
        (model.held(), model.message("n2").as_str()),
        (vec!["n0".into()], "waiting for the default budget: 1 of 1 in use (n0)")
    );
    let mut model = Model::new(3);
    model.label("n0", "node-role.kubernetes.io/control-plane", "");
    model.label("n1", "node-role.kubernetes.io/control-plane", "");
    claim_all(&mut model, request);
    assert_eq!(model.held().len(), 3);
}

#[test]
fn repairmans_arithmetic() {
    for (percent, down, expected) in [(5, 0, 1), (0, 0, 1), (25, 0, 2), (25, 1, 1), (10, 3, 0)] {
        let mut model = Model::new(10);
        model.limit(percent, &["None", "NotReady", "Unschedulable"]);
        model.node("n9").spec.set_readiness(Readiness::Unspecified);
        for index in 0..down {
            let node = &mut model.node(&format!("n{index}")).spec;
            node.set_readiness(Readiness::NotReady);
            node.unschedulable = true;
        }
        (5..9).for_each(|index| model.file(&format!("n{index}"), request(&format!("n{index}"))));
        model.settle();
        let status = model.limits[&key("node")].status.clone().unwrap();
        assert_eq!(
            (status.limit, model.held().len(), status.unavailable.len()),
            (expected, expected as usize, down)
        );
        assert!(status.unavailable.values().all(|policy| policy == "NotReady"));
    }
}

#[test]
fn a_node_counts_once_and_does_not_block_its_own_repair() {
    let mut model = Model::new(10);
    model.limit(10, &["NotReady"]);
    model.node("n3").spec.set_readiness(Readiness::NotReady);
    model.file("healthy", request("n0"));
    model.settle();
    assert_eq!(
        model.message("healthy"),
        "waiting for MaintenanceLimit node: 1 of 1 in use (n3 is down)"
    );
    model.file("first", request("n3"));
    model.file("second", ClaimSpec { owner: "repairman/other".into(), ..request("n3") });
    model.settle();
    assert_eq!(
        [model.state("first"), model.state("second")],
        [ClaimState::Working, ClaimState::Queued]
    );
    model.limit(20, &["NotReady"]);
    model.settle();
    assert_eq!(model.held(), ["n0", "n3"]);
}

#[test]
fn one_per_rack_and_one_zone_at_a_time() {
    let mut model = Model::new(8);
    for index in 0..8 {
        model.label(&format!("n{index}"), "rack", &(index / 2).to_string());
        model.label(&format!("n{index}"), "zone", ["a", "b"][index / 4]);
    }
    let rack = TopologyLimit { label: "rack".into(), max_unavailable: "1".into(), max_domains: 0 };
    let zone =
        TopologyLimit { label: "zone".into(), max_unavailable: String::new(), max_domains: 1 };
    model.policy("spread", PolicySpec { topology: vec![rack, zone], ..PolicySpec::default() });
    claim_all(&mut model, own);
    assert_eq!(model.held(), ["n0", "n2"]);
    assert_eq!(model.message("n1"), "waiting for budget spread in rack=0: 1 of 1 in use (n0)");
    assert_eq!(model.message("n4"), "waiting for budget spread across zone: 1 of 1 in use (a)");
    let grant = model.history.iter().find(|entry| entry.action() == Action::Granted).unwrap();
    assert!(
        grant.limits.iter().any(|limit| limit.starts_with("budget spread in rack=")),
        "{grant:?}"
    );
}

#[test]
fn the_control_plane_goes_one_at_a_time_and_a_cordon_is_no_excuse() {
    let mut model = Model::new(4);
    model.policy("wide", at_most("100%"));
    (0..3).for_each(|index| {
        model.label(&format!("n{index}"), "node-role.kubernetes.io/control-plane", "")
    });
    model.node("n0").spec.unschedulable = true;
    model.node("n2").spec.set_readiness(Readiness::Unspecified);
    claim_all(&mut model, own);
    assert_eq!(model.held(), ["n2", "n3"]);
    assert_eq!(model.message("n0"), "waiting for the control-plane budget: 1 of 1 in use (n2)");
}

/// Releases each claim as soon as it is granted, and returns their order.
fn order_served(model: &mut Model) -> String {
    let mut order = Vec::new();
    model.settle();
    while let Some(name) = model
        .claims
        .values()
        .find(|claim| claim.has_turn())
        .map(|claim| claim.metadata.name.clone())
    {
        model.release(&name);
        model.settle();
        order.push(name);
    }
    order.join(" ")
}

#[test]
fn owners_take_turns_emergencies_go_first_and_our_own_node_last() {
    let mut model = Model::new(7);
    model.own_node = Some(key("n0"));
    for (index, owner) in
        ["bulk/0", "bulk/1", "bulk/2", "bulk/3", "bulk/4", "small"].into_iter().enumerate()
    {
        model.file(&format!("n{index}"), claim_on(&format!("n{index}"), owner));
    }
    model.file("n6", claim_on("n6", "bulk/6"));
    model.claim("n6").inbox.emergency_until = Some(model.now + MINUTE);
    assert_eq!(order_served(&mut model), "n6 n5 n1 n2 n3 n4 n0");
}

#[test]
fn an_emergency_passes_closed_hours_until_it_expires_but_never_the_budget() {
    let mut model = Model::new(3);
    let periods =
        vec![WeeklyPeriod { days: vec!["Sun".into()], start: "02:00".into(), end: "03:00".into() }];
    model.policy(
        "night",
        PolicySpec {
            hours: Some(Hours { time_zone: "Europe/Berlin".into(), periods }),
            ..at_most("1")
        },
    );
    claim_all(&mut model, own);
    assert_eq!(
        model.message("n0"),
        "outside the hours of policy night (Sun 02:00-03:00 Europe/Berlin)"
    );
    for name in ["n1", "n2"] {
        model.claim(name).inbox.emergency_until = Some(model.now + MINUTE);
    }
    model.pass(2 * MINUTE);
    assert_eq!(model.held(), ["n1"]);
    model.release("n1");
    model.settle();
    assert_eq!(model.held(), [""; 0]);
    model.pass(36 * 60 * MINUTE);
    assert_eq!(model.held(), ["n0"]);
}

#[test]
fn approval_pause_and_an_invalid_policy_hold_even_an_emergency() {
    let bad_zone = Some(Hours { time_zone: "Mars/Olympus".into(), periods: Vec::new() });
    for (spec, cause) in [
        (PolicySpec { manual_approval: true, ..PolicySpec::default() }, "waiting for approval"),
        (PolicySpec { paused: true, ..PolicySpec::default() }, "policy p is paused"),
        (PolicySpec { hours: bad_zone, ..PolicySpec::default() }, "Mars/Olympus"),
        (PolicySpec { selector: "a in (".into(), ..PolicySpec::default() }, "spec.selector"),
        (at_most("120%"), "120%"),
    ] {
        let mut model = Model::new(1);
        let manual = spec.manual_approval;
        model.policy("p", spec);
        model.file("a", own("n0"));
        model.claim("a").inbox.emergency_until = Some(model.now + MINUTE);
        model.settle();
        assert!(model.message("a").contains(cause), "{}", model.message("a"));
        model.claim("a").inbox.approved_by = Some("admin".into());
        model.settle();
        assert_eq!(model.state("a") == ClaimState::Working, manual);
    }
}

#[test]
fn what_a_user_did_directly_counts_until_the_node_can_tell() {
    let mut model = Model::new(2);
    let disruption =
        Disruption { reason: "fenced".into(), start_time: Some(model.now.into()), end_time: None };
    model.server("h1").disruption = Some(disruption.clone());
    model.file("a", own("n0"));
    model.pass(60 * MINUTE);
    assert_eq!(model.message("a"), "waiting for the default budget: 1 of 1 in use (n1 is down)");
    model.server("h1").disruption =
        Some(Disruption { end_time: Some(model.now.into()), ..disruption });
    model.pass(MINUTE);
    assert_eq!(model.state("a"), ClaimState::Queued);
    model.pass(MINUTE);
    assert_eq!(model.state("a"), ClaimState::Working);
    assert_eq!(model.history.iter().filter(|entry| entry.action() == Action::Disrupted).count(), 1);
}

#[test]
fn hosts_are_linked_to_exactly_one_node_or_to_none() {
    let on_host = |name: &str| ClaimSpec {
        target: Some(Target {
            node: None,
            host: Some(HostName { namespace: String::new(), name: name.into() }),
        }),
        reboot: true,
        ..own("")
    };
    let mut model = Model::new(6);
    model.policy("wide", at_most("100%"));
    (0..5).for_each(|index| model.node(&format!("n{index}")).spec.provider_id.clear());
    model.label("n0", "metal3.io/uuid", "uid-h0");
    model.node("n1").spec.provider_id = "metal3://uid-h1".into();
    model.server("h2").node = Some(NodeName { cluster: String::new(), name: "n2".into() });
    model.label("n3", "metal3.io/uuid", "uid-h5");
    let mut foreign = model.nodes.remove(&key("n4")).unwrap();
    (foreign.metadata.namespace, foreign.spec.provider_id) =
        ("tenant.cluster".into(), "metal3://uid-h4".into());
    model.nodes.insert(rackwright_store::Key::of(&foreign.metadata), foreign);
    (0..6).for_each(|index| model.file(&format!("h{index}"), on_host(&format!("h{index}"))));
    model.settle();
    assert_eq!(model.held(), ["n0", "n1", "n2"]);
    for host in ["h3", "h4", "h5"] {
        assert_eq!(
            model.message(host),
            format!("the node of host default/{host} cannot be found; link it, or skip the drain")
        );
    }

    let skip = Some(Drain { mode: DrainMode::Skip.into(), ..Drain::default() });
    model.file("h3", ClaimSpec { drain: skip, ..on_host("h3") });
    model.settle();
    assert_eq!(model.state("h3"), ClaimState::Working);
}

#[test]
fn nothing_is_granted_or_expired_before_the_first_sync() {
    let mut model = Model::new(3);
    model.synced = false;
    model.limit(10, &[]);
    model.file("new", request("n0"));
    model.file("running", ClaimSpec { already_granted: true, ..request("n1") });
    model.file("running too", ClaimSpec { already_granted: true, ..request("n2") });
    model.pass(400 * 24 * 60 * MINUTE);
    assert_eq!((model.held().len(), model.state("new")), (0, ClaimState::Queued));
    (model.synced, model.started) = (true, model.now);
    model.settle();
    assert_eq!(model.held(), ["n1", "n2"]);
}
