mod faults;
mod held;
mod service;
pub mod world;

use std::time::Duration;

use rackwright_proto::maintenance::v1::ClaimState;
use serde_json::json;

use super::driver::{GENERATION_LABEL, REQUIRED};
use super::exclusion;
use crate::desired::KERNEL_LABEL;
use world::{BAD, MISSING, World};

fn rolling_to(image: &str) -> World {
    let mut world = World::new(3);
    world.apply("kmod", image);
    world
}

fn halted_by(image: &str) -> World {
    let mut world = rolling_to(image);
    world.run_until(|it| it.claims.get("n0").is_some_and(|it| it.state == ClaimState::Failed));
    world
}

fn renamed(image: &str) -> World {
    let mut world = World::new(3);
    world.set("kmod").is_retiring = true;
    world.apply("next", image);
    world
}

#[test]
fn one_window_covers_every_driver_of_a_node() {
    let mut world = World::new(2);
    world.apply("peer", "a");
    world.run(3);
    world.apply("kmod", "b");
    world.apply("peer", "b");
    world.run_until(World::is_at_rest);
    assert_eq!(world.drained, ["n0", "n1"]);
    assert_eq!(world.deleted, ["n0", "n0", "n1", "n1"]);
}

#[test]
fn a_halt_drains_no_other_node_and_outlives_the_store() {
    let mut world = halted_by(BAD);
    assert_eq!(world.claims["n0"].message, "pod kmod-n0 is not Ready after 2m");
    world.node("n0").is_ready = false;
    world.lose_store();
    world.run(1);
    assert!(world.is_halted());
    world.run(100);
    assert_eq!(world.drained, ["n0"]);
}

#[test]
fn a_halt_ends_when_the_pod_becomes_ready() {
    let mut world = halted_by(BAD);
    world.set("kmod").pods.iter_mut().for_each(|pod| pod.is_ready = true);
    world.run_until(|it| it.deleted.len() == 2);
    assert!(!world.is_halted());
}

#[test]
fn a_mended_template_is_tried_on_the_failed_node_alone() {
    let mut world = halted_by(BAD);
    world.apply("kmod", "c");
    world.run_until(|it| it.deleted.len() == 2);
    assert_eq!(Vec::from_iter(world.claims.keys()), ["n0"]);
    world.run_until(World::is_at_rest);
    assert_eq!(world.images("kmod"), ["c"; 3]);
}

#[test]
fn a_rollback_restarts_only_the_failed_node() {
    for (image, windows) in [(BAD, 2), (MISSING, 1)] {
        let mut world = halted_by(image);
        world.apply("kmod", "a");
        world.run_until(World::is_at_rest);
        assert_eq!(world.deleted, ["n0", "n0"]);
        assert_eq!(world.drained.len(), windows);
        assert_eq!(world.images("kmod"), ["a"; 3]);
    }
}

#[test]
fn a_change_in_a_turn_is_made_in_that_turn() {
    let mut world = rolling_to(BAD);
    world.run_until(|it| it.images("kmod").contains(&BAD));
    world.apply("kmod", "c");
    world.run_until(World::is_at_rest);
    assert_eq!(world.images("kmod"), ["c"; 3]);
    assert_eq!(world.drained, ["n0", "n1", "n2"]);
}

#[test]
fn unknown_claims_are_neither_absent_nor_granted() {
    let mut world = rolling_to("b");
    world.run_until(|it| !it.drained.is_empty());
    let calls = world.calls;
    world.is_blind = true;
    world.run(50);
    assert_eq!((world.calls, world.message()), (calls, "waiting for the maintenance service"));
    world.sets.clear();
    world.run(1);
    assert!(world.status.is_some());
    world.is_blind = false;
    world.run_until(World::is_at_rest);
}

#[test]
fn a_denial_stands_until_the_template_changes() {
    let mut world = rolling_to("b");
    world.run(1);
    world.end("n0", ClaimState::Denied, "denied by admin: busy");
    world.run(100);
    assert_eq!(world.images("kmod"), ["a", "b", "b"]);
    assert_eq!(world.message(), "n0: denied by admin: busy");
    world.apply("kmod", "c");
    world.run_until(World::is_at_rest);
    assert_eq!(world.images("kmod"), ["c"; 3]);
}

#[test]
fn an_expired_claim_is_filed_again_at_once_and_a_failed_one_later() {
    let mut world = rolling_to("b");
    world.run(1);
    world.end("n0", ClaimState::Failed, "the drain took over 1h");
    world.end("n1", ClaimState::Expired, "");
    world.run(40);
    assert_eq!(world.images("kmod"), ["a", "b", "b"]);
    assert_eq!(world.message(), "n0: the drain took over 1h");
    world.run_until(World::is_at_rest);
    assert_eq!(world.images("kmod"), ["b"; 3]);
}

#[test]
fn a_node_that_vanishes_in_its_turn_holds_up_nobody() {
    let mut world = rolling_to("b");
    world.run_until(|it| !it.deleted.is_empty());
    world.nodes.remove("n0");
    world.run_until(World::is_at_rest);
    assert_eq!(world.images("kmod"), ["b"; 2]);
}

#[test]
fn pods_without_a_successor_or_a_generation_get_no_window() {
    let mut world = rolling_to("b");
    world.node("n0").labels.insert("kernel".into(), "6".into());
    world.node("n1").is_tainted = true;
    world.set("kmod").pods[2].labels.remove(GENERATION_LABEL);
    world.run(5);
    assert_eq!((world.calls, world.status), (0, None));
}

#[test]
fn a_bad_successor_halts_a_retirement_and_the_old_driver_can_return() {
    let mut world = renamed(BAD);
    world.run_until(World::is_halted);
    world.run(10);
    assert_eq!(world.images("kmod"), ["a"; 2]);
    world.sets.remove("next");
    world.apply("kmod", "a");
    world.run_until(World::is_at_rest);
    assert_eq!(world.images("kmod"), ["a"; 3]);
    assert_eq!(world.drained, ["n0"]);
}

#[test]
fn no_driver_is_retired_for_one_that_cannot_be_pulled() {
    let mut world = renamed(MISSING);
    world.run(50);
    assert_eq!(world.images("kmod"), ["a"; 3]);
    assert!(world.claims.is_empty() && world.message().starts_with("n0: the old driver stays"));
    world.apply("next", "b");
    world.run_until(|it| it.is_at_rest() && it.sets.len() == 1);
}

#[test]
fn an_edit_that_was_undone_gets_no_window() {
    let mut world = rolling_to("b");
    world.apply("kmod", "a");
    let status = json!({"observedGeneration": 3, "updatedNumberScheduled": 3});
    world.set("kmod").patch(&json!({"metadata": {"generation": 3}, "status": status}));
    world.run(5);
    assert_eq!((world.calls, world.status), (0, None));
}

#[test]
fn a_node_that_has_booted_another_kernel_needs_no_window_whatever_its_label() {
    let mut world = World::new(1);
    let spec = json!({"nodeSelector": {KERNEL_LABEL: "5"}});
    world.set("kmod").patch(&json!({"spec": {"template": {"spec": spec}}}));
    world.set("kmod").is_retiring = true;
    world.node("n0").labels.insert(KERNEL_LABEL.into(), "5".into());
    world.node("n0").kernel = "6".into();
    world.run(2);
    assert_eq!((world.calls, world.sets.len()), (0, 0));
}

#[test]
fn an_exclusion_holds_in_each_term_of_the_charts_affinity() {
    let mut world = World::new(3);
    let term = |operator, value| json!({"matchExpressions": [{"key": "kernel", "operator": operator, "values": [value]}]});
    let terms = [term("In", "5"), term("Gt", "4")];
    let affinity = json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}});
    world.set("kmod").patch(&json!({"spec": {"template": {"spec": {"affinity": affinity}}}}));
    world.set("kmod").is_retiring = true;
    world.is_closed = true;
    let patch = exclusion::patch(&world.set("kmod").live.object, Some("n1"));
    world.set("kmod").patch(&patch);
    world.run(3);
    assert_eq!(world.images("kmod").len(), 2);
    world.apply("kmod", "a");
    world.run(3);
    assert_eq!(world.images("kmod").len(), 3);
}

#[test]
fn a_thousand_queued_claims_cost_a_write_each_an_hour() {
    let mut world = World::new(1000);
    world.is_closed = true;
    world.apply("kmod", "b");
    world.run(9);
    world.elapsed += Duration::from_mins(55);
    world.run(1);
    assert_eq!(world.calls, 1000);
    assert!(world.message().starts_with("n0: the limit is full; "));
    assert!(world.message().ends_with("; and 997 more"));
    world.elapsed += Duration::from_mins(10);
    world.run(9);
    assert_eq!(world.calls, 2000);
}

#[test]
fn failed_calls_back_off_and_are_told() {
    let mut world = rolling_to("b");
    world.refuses_all = true;
    world.run(60);
    assert!((5..15).contains(&world.steps), "{}", world.steps);
    assert!(world.message().starts_with("no route; "));
}
