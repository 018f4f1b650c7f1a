//! What happens inside a window.

use rackwright_proto::maintenance::v1::ClaimState::*;
use rackwright_proto::maintenance::v1::*;

use super::model::{MINUTE, Model, claim_on, key};

fn rebooting(owner: &str, timing: Timing) -> ClaimSpec {
    ClaimSpec { reboot: true, timing: timing.into(), ..claim_on("n0", owner) }
}

fn three_claims() -> Model {
    let mut model = Model::new(2);
    model.file("firmware", rebooting("firmware", Timing::BeforeReboot));
    model.file("driver", rebooting("driver", Timing::AfterReboot));
    model.file("kernel", rebooting("kernel", Timing::Never));
    model
}

fn counts(model: &Model) -> [u32; 3] {
    let machine = &model.machines["n0"];
    [machine.cordons, machine.drains, machine.reboots]
}

fn finish(model: &mut Model) {
    for _ in 0..6 {
        model.do_turns();
        model.pass(MINUTE);
    }
}

#[test]
fn three_claims_share_one_cordon_one_drain_and_one_reboot() {
    let mut model = three_claims();
    let states = |model: &Model| ["firmware", "driver", "kernel"].map(|name| model.state(name));
    model.pass(MINUTE);
    assert_eq!((states(&model), counts(&model)), ([Working, Waiting, Waiting], [1, 1, 0]));
    assert_eq!(model.message("driver"), "waiting for firmware to stage");
    model.do_turns();
    model.settle();
    assert_eq!((states(&model), counts(&model)), ([Verifying, Verifying, Waiting], [1, 1, 1]));

    model.file("late", rebooting("late", Timing::Never));
    model.settle();
    assert!(model.message("late").starts_with("waiting for window n0-"));
    model.release("late");
    finish(&mut model);
    assert_eq!((states(&model), counts(&model)), ([Done; 3], [1, 1, 1]));
    assert!(model.windows.is_empty() && !model.node("n0").spec.unschedulable);
}

#[test]
fn neither_a_drain_nor_a_reboot_starts_before_it_is_mirrored() {
    let mut model = three_claims();
    model.gateway_up = false;
    model.pass(60 * MINUTE);
    assert_eq!(
        (counts(&model), model.message("kernel").as_str()),
        (
            [0; 3],
            "waiting for Kubernetes to record the window, which needs the CRD of MaintenanceWindow"
        )
    );
    model.gateway_up = true;
    model.settle();
    model.gateway_up = false;
    finish(&mut model);
    assert_eq!((counts(&model), model.machines["n0"].off), ([1, 1, 0], false));
}

#[test]
fn a_blocked_drain_names_its_cause_and_fails_at_its_deadline() {
    let mut model = three_claims();
    model.machines.get_mut("n0").unwrap().blocked = true;
    model.pass(59 * MINUTE);
    assert_eq!(
        (model.state("firmware"), model.message("firmware").as_str()),
        (Waiting, "pod a/b is held by PodDisruptionBudget a/c")
    );
    model.pass(2 * MINUTE);
    assert_eq!(
        model.message("firmware"),
        "the drain took over 1h: pod a/b is held by PodDisruptionBudget a/c"
    );
    assert_eq!(
        (model.state("firmware"), counts(&model), model.node("n0").spec.unschedulable),
        (Failed, [1, 0, 0], false)
    );
}

#[test]
fn a_cordon_that_was_lifted_is_put_back_before_the_reboot() {
    let mut model = three_claims();
    model.pass(MINUTE);
    model.node("n0").spec.unschedulable = false;
    model.machines.get_mut("n0").unwrap().has_pods = true;
    finish(&mut model);
    assert_eq!(counts(&model), [2, 2, 1]);
}

#[test]
fn a_late_claim_waits_for_its_own_drain() {
    let mut model = Model::new(1);
    let cordon = Some(Drain { mode: DrainMode::Cordon.into(), ..Drain::default() });
    model.file("light", ClaimSpec { drain: cordon, ..claim_on("n0", "light") });
    model.settle();
    model.machines.get_mut("n0").unwrap().blocked = true;
    model.file("heavy", claim_on("n0", "heavy"));
    model.pass(MINUTE);
    assert_eq!([model.state("light"), model.state("heavy")], [Working, Waiting]);
    model.machines.get_mut("n0").unwrap().blocked = false;
    model.pass(MINUTE);
    assert_eq!((model.state("heavy"), counts(&model)), (Working, [1, 1, 0]));
}

#[test]
fn further_reboots_are_bounded() {
    let mut model = Model::new(1);
    model.file("a", rebooting("a", Timing::AfterReboot));
    model.pass(MINUTE);
    while model.state("a") == Verifying {
        model.report("a", Report::RebootAgain);
        model.settle();
    }
    assert_eq!(
        (model.message("a").as_str(), counts(&model)),
        ("another reboot was asked for after 4", [1, 1, 4])
    );
}

#[test]
fn a_failure_stops_the_reboot() {
    let mut model = three_claims();
    model.settle();
    model.report("firmware", Report::Failed);
    model.settle();
    finish(&mut model);
    assert_eq!(
        (model.state("kernel"), model.message("kernel").as_str()),
        (Failed, "firmware failed: it broke")
    );
    assert_eq!((counts(&model), model.held().len()), ([1, 1, 0], 0));
}

#[test]
fn a_node_that_stays_down_keeps_its_slot_until_it_is_back_released_or_deleted() {
    let ways_out: [fn(&mut Model); 3] = [
        |model| model.node("n0").spec.set_readiness(Readiness::Ready),
        |model| model.window().inbox.released = true,
        |model| _ = model.nodes.remove(&key("n0")),
    ];
    for way_out in ways_out {
        let mut model = Model::new(2);
        model.limit(50, &[]);
        model.machines.get_mut("n0").unwrap().never_returns = true;
        model.file("a", rebooting("a", Timing::Never));
        model.file("next", claim_on("n1", "b"));
        model.pass(MINUTE);
        model.pass(600 * MINUTE);
        assert_eq!(model.message("a"), "gave up after 30m of waiting for the node to be Ready");
        model.release("a");
        model.pass(600 * MINUTE);
        assert_eq!((model.held(), model.node("n0").spec.unschedulable), (vec!["n0".into()], true));
        way_out(&mut model);
        model.settle();
        assert_eq!(model.held(), ["n1"]);
    }
}

#[test]
fn an_owner_that_vanishes_loses_its_claim_but_a_node_that_it_left_down_keeps_the_slot() {
    for left_cordoned in [false, true] {
        let mut model = Model::new(1);
        let skip = Some(Drain { mode: DrainMode::Skip.into(), ..Drain::default() });
        model.file("a", ClaimSpec { lease: None, drain: skip, ..claim_on("n0", "a") });
        model.pass(9 * MINUTE);
        model.node("n0").spec.unschedulable = left_cordoned;
        assert_eq!(model.state("a"), Working);
        model.pass(2 * MINUTE);
        assert_eq!((model.state("a"), model.held().len()), (Expired, usize::from(left_cordoned)));
        assert_eq!(model.node("n0").spec.unschedulable, left_cordoned);
    }
}

#[test]
fn a_passive_claim_only_joins_a_window_that_reboots() {
    let mut model = Model::new(1);
    model
        .file("passive", ClaimSpec { passive: true, ..rebooting("passive", Timing::BeforeReboot) });
    model.file("quiet", claim_on("n0", "quiet"));
    finish(&mut model);
    assert_eq!((model.state("passive"), counts(&model)), (Queued, [1, 1, 0]));
    model.file("kernel", rebooting("kernel", Timing::Never));
    finish(&mut model);
    assert_eq!((model.state("passive"), counts(&model)), (Done, [2, 2, 1]));
}

#[test]
fn a_claim_waits_for_the_owners_that_it_expects() {
    let mut model = Model::new(1);
    model.file(
        "rollout",
        ClaimSpec {
            expected_owners: vec!["a".into(), "b".into()],
            ..rebooting("rollout", Timing::Never)
        },
    );
    model.file("b", ClaimSpec { no_change: true, ..claim_on("n0", "b") });
    model.pass(MINUTE);
    assert_eq!(model.message("rollout"), "waiting for the claims of a");
    model.file("a", rebooting("a", Timing::BeforeReboot));
    finish(&mut model);
    assert_eq!((model.state("rollout"), counts(&model)), (Done, [1, 1, 1]));
}

#[test]
fn a_claim_that_is_filed_anew_is_not_taken_for_the_old_one() {
    let mut model = Model::new(1);
    model.file("a", claim_on("n0", "a"));
    model.settle();
    model.do_turns();
    model.settle();
    model.file("a", claim_on("n0", "a"));
    model.settle();
    assert_eq!((model.state("a"), counts(&model)), (Working, [2, 2, 0]));
}

#[test]
fn a_late_claim_gets_no_turn_before_it_is_mirrored() {
    let mut model = three_claims();
    model.settle();
    model.gateway_up = false;
    model.file("late", claim_on("n0", "late"));
    model.pass(MINUTE);
    assert_eq!(model.state("late"), Waiting);
}

#[test]
fn no_turn_begins_on_a_fenced_host() {
    let mut model = Model::new(1);
    model.server("h0").disruption = Some(Disruption::default());
    model.file("a", claim_on("n0", "a"));
    model.pass(MINUTE);
    assert_eq!(
        (model.state("a"), model.message("a").as_str()),
        (Waiting, "a user has taken the host down")
    );
}

#[test]
fn a_window_without_a_node_takes_no_claim_that_needs_a_drain() {
    let mut model = Model::new(1);
    let link = std::mem::take(&mut model.node("n0").spec.provider_id);
    let target = Some(Target {
        node: None,
        host: Some(HostName { namespace: String::new(), name: "h0".into() }),
    });
    let drain = Some(Drain { mode: DrainMode::Skip.into(), ..Drain::default() });
    model.file("bare", ClaimSpec { target, drain, ..claim_on("", "bare") });
    model.settle();
    model.node("n0").spec.provider_id = link;
    model.file("drained", rebooting("drained", Timing::Never));
    model.pass(MINUTE);
    assert_eq!((model.state("drained"), counts(&model)), (Queued, [0; 3]));
}

#[test]
fn a_window_whose_node_is_unknown_just_now_still_counts() {
    let mut model = Model::new(2);
    model.policy("one", PolicySpec { max_unavailable: "1".into(), ..PolicySpec::default() });
    model.file("a", claim_on("n0", "a"));
    model.settle();
    let host = Some(HostName { namespace: String::new(), name: "not-reported-yet".into() });
    (model.window().spec.target, model.window().spec.node_uid) =
        (Some(Target { node: None, host }), String::new());
    model.node("n0").spec.unschedulable = false;
    model.file("b", claim_on("n1", "b"));
    model.settle();
    assert!(model.message("b").starts_with("waiting for budget one: 1 of 1 in use (n0-"));
}

#[test]
fn our_own_node_is_rebooted_only_after_a_full_drain() {
    let mut model = Model::new(1);
    model.own_node = Some(key("n0"));
    let drain = Some(Drain { pod_selector: "app=gpu".into(), ..Drain::default() });
    model.file("a", ClaimSpec { drain, ..rebooting("a", Timing::Never) });
    model.pass(MINUTE);
    assert!(model.message("a").contains("runs Rackwright"));
}

#[test]
fn a_node_that_goes_with_its_released_claim_fails_nothing() {
    let mut model = Model::new(1);
    model.file("replace", claim_on("n0", "machine"));
    model.settle();
    model.release("replace");
    model.nodes.clear();
    model.settle();
    let last = model.history.last().unwrap();
    assert_eq!((last.action(), last.reason.as_str()), (Action::Closed, "completed"));
}

#[test]
fn a_users_reboot_counts_on_only_if_it_came_after_the_windows_own() {
    let mut model = Model::new(1);
    let reboot = |model: &mut Model| {
        let now = Some(model.now.into());
        model.server("h0").disruption =
            Some(Disruption { reason: "rebooted".into(), start_time: now, end_time: now });
        model.settle();
    };
    let is_up = |model: &Model| crate::schedule::units(&model.world(), &[])[0].up;
    reboot(&mut model);
    assert!(!is_up(&model));
    model.file("a", rebooting("a", Timing::AfterReboot));
    model.settle();
    model.pass(MINUTE / 2);
    assert_eq!((model.state("a"), counts(&model), is_up(&model)), (Verifying, [1, 1, 1], true));
    model.pass(MINUTE / 2);
    reboot(&mut model);
    assert!(!is_up(&model));
}

#[test]
fn an_older_boot_id_from_a_watch_that_lags_proves_no_reboot() {
    let mut model = three_claims();
    model.pass(MINUTE);
    model.do_turns();
    model.schedule();
    model.node("n0").spec.boot_id = "of a user's reboot".into();
    model.advance(0);
    assert_eq!(model.window().status.message, "waiting for the watch on the node to catch up");
    model.settle();
    assert_eq!((model.state("firmware"), counts(&model)), (Verifying, [1, 1, 1]));
}

#[test]
fn a_store_that_is_lost_while_the_mirror_lags_drains_nothing_again() {
    let mut model = Model::new(1);
    model.file("a", claim_on("n0", "a"));
    model.schedule();
    model.run_gateway();
    model.gateway_up = false;
    for _ in 0..3 {
        model.do_turns();
        model.settle();
    }
    model.lose_stores();
    model.gateway_up = true;
    finish(&mut model);
    assert_eq!((model.state("a"), counts(&model)), (Done, [1, 1, 0]));
}

#[test]
fn a_cordon_is_lifted_once_the_end_is_mirrored_or_the_gateway_stays_away() {
    let mut model = Model::new(1);
    model.file("a", claim_on("n0", "a"));
    model.settle();
    model.gateway_up = false;
    model.release("a");
    model.pass(4 * MINUTE);
    assert!(model.node("n0").spec.unschedulable);
    model.pass(MINUTE);
    assert!(!model.node("n0").spec.unschedulable);
}
