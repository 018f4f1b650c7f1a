//! Claims that expect others.

use rackwright_proto::maintenance::v1::ClaimState::*;
use rackwright_proto::maintenance::v1::*;

use super::model::{GROUP, MINUTE, Model, claim_on};

fn leader(node: &str) -> ClaimSpec {
    ClaimSpec {
        expected_owners: vec!["network".into(), "firmware".into()],
        reboot: true,
        timing: Timing::AfterReboot.into(),
        ..claim_on(node, "rollout")
    }
}

fn file_followers(model: &mut Model) {
    model.file("firmware", ClaimSpec { passive: true, ..claim_on("n0", "firmware") });
    model.file("network", ClaimSpec { pool_group: GROUP.into(), ..claim_on("n0", "network") });
    model.pass(MINUTE);
}

fn assert_one_window(model: &mut Model) {
    for _ in 0..6 {
        model.do_turns();
        model.pass(MINUTE);
    }
    assert_eq!(["rollout", "network", "firmware"].map(|it| model.state(it)), [Done; 3]);
    let machine = &model.machines["n0"];
    assert_eq!([machine.cordons, machine.drains, machine.reboots], [1, 1, 1]);
}

#[test]
fn a_held_claim_holds_those_that_it_expects_and_nobody_else() {
    let mut model = Model::new(2);
    model.file("rollout", ClaimSpec { hold: "it is paused".into(), ..leader("n0") });
    file_followers(&mut model);
    assert_eq!(model.message("rollout"), "it is paused");
    assert_eq!(model.message("network"), "waiting for the window of rollout");
    model.file("other", claim_on("n1", "network"));
    model.pass(MINUTE);
    assert_eq!(model.held(), ["n1"]);

    model.release("other");
    model.claim("rollout").spec.hold.clear();
    assert_one_window(&mut model);
}

#[test]
fn a_leader_waits_for_room_in_the_pool_of_its_follower() {
    let mut model = Model::new(2);
    model.policy("wide", PolicySpec { max_unavailable: "2".into(), ..PolicySpec::default() });
    model.pool("narrow", "", "1");
    model.file("other", ClaimSpec { pool_group: GROUP.into(), ..claim_on("n1", "network") });
    model.file("rollout", leader("n0"));
    file_followers(&mut model);
    assert_eq!(model.message("rollout"), "waiting for pool default/narrow: 1 of 1 in use (n1)");
    model.release("other");
    assert_one_window(&mut model);
}

#[test]
fn the_approval_of_a_leader_is_that_of_its_company() {
    let mut model = Model::new(1);
    model.policy("careful", PolicySpec { manual_approval: true, ..PolicySpec::default() });
    model.file("rollout", leader("n0"));
    file_followers(&mut model);
    model.claim("network").inbox.approved_by = Some("admin".into());
    model.pass(MINUTE);
    assert_eq!(model.message("rollout"), "waiting for approval, as policy careful asks");
    assert!(model.held().is_empty());

    model.claim("network").inbox.approved_by = None;
    model.claim("rollout").inbox.approved_by = Some("admin".into());
    assert_one_window(&mut model);
}

#[test]
fn a_denied_leader_keeps_its_company_back_until_it_is_released() {
    let mut model = Model::new(1);
    model.file("rollout", leader("n0"));
    model.claim("rollout").inbox.denied_because = Some("not today".into());
    file_followers(&mut model);
    assert_eq!(model.message("network"), "waiting for rollout, whose claim has ended");
    model.release("rollout");
    model.pass(MINUTE);
    assert_eq!(model.state("network"), Working);
}

#[test]
fn a_follower_that_expects_its_leader_never_goes_alone() {
    let mut model = Model::new(1);
    let expected_owners = vec!["rollout".into()];
    model.file("network", ClaimSpec { expected_owners, ..claim_on("n0", "network") });
    model.file("firmware", ClaimSpec { passive: true, ..claim_on("n0", "firmware") });
    model.pass(MINUTE);
    assert_eq!(model.message("network"), "waiting for the claims of rollout");
    model.file("rollout", leader("n0"));
    assert_one_window(&mut model);
}

#[test]
fn a_rollout_gets_no_further_window_until_it_has_seen_a_failure() {
    let mut model = Model::new(2);
    model.file("first", claim_on("n0", "rollout/june"));
    model.file("second", claim_on("n1", "rollout/june"));
    model.settle();
    model.report("first", Report::Failed);
    model.pass(MINUTE);
    assert_eq!((model.state("first"), model.held()), (Failed, Vec::new()));
    assert_eq!(model.message("second"), "waiting for its owner to look at a failed window");
    model.release("first");
    model.settle();
    assert_eq!(model.held(), ["n1"]);
}

#[test]
fn a_rollout_leads_an_older_claim_that_expects_it() {
    let mut model = Model::new(1);
    model.policy("careful", PolicySpec { manual_approval: true, ..PolicySpec::default() });
    for (owner, other) in [("network", "rollout/june"), ("rollout/june", "network")] {
        model.file(
            owner,
            ClaimSpec { expected_owners: vec![other.into()], ..claim_on("n0", owner) },
        );
    }
    model.settle();
    assert_eq!(model.message("network"), "waiting for the window of rollout/june");
    assert_eq!(model.message("rollout/june"), "waiting for approval, as policy careful asks");
}
