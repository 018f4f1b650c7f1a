//! Rollouts in which nothing goes wrong.

use std::time::Duration;

use rackwright_proto::inventory::v1::HostState;
use rackwright_proto::rollout::v1::{HostPhase, Order, Phase};

use super::fleet::{Flaw, Machine};
use super::world::*;
use crate::record::Part;
use crate::step::Step;

#[test]
fn all_of_a_hosts_changes_share_one_window() {
    let mut world = World::with(8, spec());
    world.complete();
    assert_eq!(world.each(Machine::counts), [(1, 1, 1); 8]);
    assert!(world.machines.values().all(|it| it.runs == ["2", "2", "2"]));
    assert_eq!(world.waves(), [1, 2, 2, 2, 2, 3, 3, 3]);
    assert_eq!(world.status().message, "8 hosts changed, 0 skipped, 0 failed");
    assert_eq!((world.status().wave, world.status().waves), (3, 3));
}

#[test]
fn it_gathers_before_the_canary_and_soaks_after_it() {
    let mut world = World::with(3, spec());
    let began = world.now;
    world.until(|world| world.status().wave == 1);
    assert!(world.now >= began + GATHER_TIME);
    world.until_phase(Phase::Soaking);
    let soaking = world.now;
    assert_eq!(world.each(|it| it.windows), [1, 0, 0]);
    world.until(|world| world.status().wave == 2);
    assert!(world.now >= soaking + SOAK);
}

#[test]
fn hosts_that_match_are_skipped_and_are_no_canaries() {
    let mut world = World::with(4, spec());
    world.machine("h0").runs = ["2", "2", "2"].map(Into::into);
    world.machine("h1").runs[0] = "2".into();
    world.complete();
    assert_eq!(world.host("h0").phase(), HostPhase::Skipped);
    assert_eq!(world.each(Machine::counts), [(0, 0, 0), (1, 0, 0), (1, 1, 1), (1, 1, 1)]);
    // The canary is one that gets all of the change.
    assert_eq!(world.waves(), [0, 2, 1, 2]);
}

#[test]
fn a_canary_that_turns_out_to_match_is_replaced() {
    let mut world = World::with(3, spec());
    world.until(|world| world.status().wave == 1);
    world.machine("h0").runs = ["2", "2", "2"].map(Into::into);
    world.complete();
    assert_eq!((world.host("h0").phase(), world.waves()), (HostPhase::Skipped, vec![1, 1, 2]));
    assert_eq!(world.each(|it| it.windows), [0, 1, 1]);
}

#[test]
fn canaries_come_from_their_selector_and_are_of_different_models() {
    let spec = spec_with(|spec, strategy| {
        spec.firmware.push(spec.firmware[0].clone());
        spec.firmware[1].model = "R2".into();
        (strategy.canaries, strategy.canary_selector) = (Some(2), "rack=1".into());
    });
    let mut world = World::with(6, spec);
    world.machine("h5").model.model = "R2".into();
    world.complete();
    assert_eq!(world.waves(), [2, 1, 2, 2, 2, 1]);
}

#[test]
fn a_spare_host_needs_no_window_and_one_without_a_node_no_drain() {
    let mut world = World::with(3, spec());
    world.machine("h1").host.state = HostState::Available;
    world.machine("h2").has_node = false;
    world.complete();
    assert_eq!(world.each(Machine::counts), [(1, 1, 1), (0, 1, 1), (1, 1, 1)]);
    assert_eq!(world.machine("h1").runs, ["2", "1", "1"]);
    assert_eq!(world.status().counts.unwrap().done, 3);
}

#[test]
fn a_reboot_alone_needs_none_of_the_three_services() {
    let mut world = World::with(3, reboot_only());
    world.away = Part::ALL.into();
    world.complete();
    assert_eq!(world.each(Machine::counts), [(1, 0, 1); 3]);
}

#[test]
fn a_completed_rollout_does_nothing_until_it_is_resumed() {
    let mut world = World::with(2, spec());
    world.complete();
    let (moves, status) = (world.moves, world.status().clone());
    world.machines.insert(key("h2"), Machine::new("h2", 0));
    world.apply(NAME, spec());
    world.idle();
    world.digest = None;
    world.idle();
    assert_eq!((world.moves, world.status()), (moves, &status));

    world.digest = Some("2".into());
    world.steer(Order::Resume);
    world.complete();
    assert_eq!(world.each(Machine::counts), [(1, 1, 1); 3]);
}

#[test]
fn ten_thousand_hosts_take_few_steps_and_saves() {
    let mut world = World::new(10_000);
    world.apply(
        NAME,
        spec_with(|spec, strategy| {
            *spec = reboot_only();
            (strategy.canaries, strategy.wave_size) = (Some(0), "10%".into());
        }),
    );
    world.windows_per_rack = usize::MAX;
    world.until_phase(Phase::Soaking);
    assert_eq!(world.machines.values().filter(|it| it.reboots == 1).count(), 1000);
    assert!(world.saves < 30 && world.steps.len() < 30, "{} {}", world.saves, world.steps.len());
    let size = |step: &Step| if let Step::Call(calls, _) = step { calls.len() } else { 0 };
    assert_eq!(world.steps.iter().map(size).max(), Some(512));
}

#[test]
fn a_slow_host_keeps_its_place_and_a_stuck_one_loses_it() {
    for (silence, windows) in [(4, [1, 1, 0]), (60, [0, 1, 1])] {
        let mut world = World::with(3, spec_with(|_, strategy| strategy.canaries = Some(0)));
        world.machine("h0").flaw = Flaw::Silent;
        world.until(|world| world.status().wave == 1);
        let end = world.now + Duration::from_secs(silence);
        world.until(|world| world.now >= end);
        world.machine("h0").flaw = Flaw::None;
        world.until(|world| world.machines.values().filter(|it| it.windows > 0).count() >= 2);
        assert_eq!(world.each(|it| it.windows), windows);
        world.complete();
    }
}

#[test]
fn a_policy_that_is_being_read_delays_it_and_does_not_block_it() {
    let mut world = World::with(1, spec());
    world.unread = Some("being read".into());
    world.idle();
    let status = world.status();
    assert_eq!((status.phase(), &*status.message, status.wave), (Phase::Canary, "being read", 0));
    world.unread = None;
    world.complete();
}

#[test]
fn a_queued_claim_tells_what_changes_and_its_host_what_it_waits_for() {
    let spec = spec_with(|spec, _| spec.bios_settings = [("Pin".into(), "1234".into())].into());
    let mut world = World::with(1, spec);
    world.windows_per_rack = 0;
    world.until_queued("h0");
    let claim = world.machine("h0").claims.get_mut("rollout/spring").unwrap();
    assert_eq!(
        claim.spec.reason,
        "rollout spring: bios firmware 2; SR-IOV policy vfs; chart gpu; BIOS settings Pin"
    );
    claim.message = "waiting for budget racks: 1 of 1 in use (h7)".into();
    world.idle();
    assert_eq!(world.host("h0").message, "waiting for budget racks");
}
