//! What changes under a rollout midway: its orders, its hosts and its target.

use rackwright_proto::inventory::v1::HostState;
use rackwright_proto::rollout::v1::{HostPhase, Order, Phase, RolloutSpec};

use super::fleet::Machine;
use super::world::*;
use crate::record::Part;

/// The canary is done, h1 and h2 are in their windows, and h3 and h4 are queued behind them.
fn midway(spec: RolloutSpec) -> World {
    let mut world = World::with(6, spec);
    world.until_in_window("h2");
    assert_eq!(world.each(|it| it.windows), [1, 1, 1, 0, 0, 0]);
    world
}

#[test]
fn a_pause_lets_open_windows_end_and_opens_no_other() {
    let mut world = midway(spec());
    world.steer(Order::Pause);
    world.until_phase(Phase::Paused);
    world.idle();
    assert_eq!(world.each(|it| it.reboots), [1, 1, 1, 0, 0, 0]);
    assert_eq!(
        (world.host("h2").phase(), &*world.status().message),
        (HostPhase::Done, "paused by ada")
    );
    world.steer(Order::Resume);
    world.complete();
    assert_eq!(world.each(Machine::counts), [(1, 1, 1); 6]);
}

#[test]
fn whatever_else_stops_it_holds_its_claims_until_it_is_over() {
    let stops: [fn(&mut World); 5] = [
        |world| world.apply(NAME, RolloutSpec { paused: true, ..spec() }),
        |world| {
            world.apply(NAME, RolloutSpec { unreadable: "a typo".into(), ..Default::default() })
        },
        |world| world.apply(NAME, RolloutSpec { selector: "a in b".into(), ..spec() }),
        |world| world.digest = None,
        |world| world.away = vec![Part::Network],
    ];
    for stop in stops {
        let mut world = midway(spec());
        stop(&mut world);
        world.idle();
        assert!(matches!(world.status().phase(), Phase::Paused | Phase::Blocked));
        assert_eq!(world.each(|it| it.windows), [1, 1, 1, 0, 0, 0]);
        (world.digest, world.away) = (Some("2".into()), Vec::new());
        world.apply(NAME, spec());
        world.complete();
        assert_eq!(world.each(Machine::counts), [(1, 1, 1); 6]);
        assert_eq!(world.waves(), [1, 2, 2, 2, 2, 3]);
    }
}

#[test]
fn an_abort_and_a_deletion_give_back_the_hosts_that_have_had_no_window() {
    for deletes in [false, true] {
        let mut world = midway(spec());
        if deletes {
            world.delete();
            world.until(|world| world.runs.is_empty());
        } else {
            world.steer(Order::Abort);
            world.until_phase(Phase::Aborted);
        }
        assert!(world.machines.values().all(Machine::is_clear));
        let moves = world.moves;
        world.idle();
        assert_eq!(world.moves, moves);
        assert_eq!(world.each(|it| it.runs.concat()), ["222", "222", "222", "111", "111", "111"]);
    }
}

#[test]
fn a_queued_host_that_leaves_is_not_touched_and_one_that_joins_is_changed() {
    let departures: [fn(&mut Machine); 5] = [
        |it| it.host.labels = Machine::new("other", 1).host.labels,
        |it| it.host.deleted = true,
        |it| it.host.paused = true,
        |it| it.host.detached = true,
        |it| it.host.state = HostState::Deprovisioning,
    ];
    for (index, depart) in departures.into_iter().enumerate() {
        let mut world = midway(RolloutSpec { selector: "name!=other".into(), ..spec() });
        depart(world.machine("h3"));
        world.machines.insert(key("h6"), Machine::new("h6", 0));
        world.until_phase(if index < 2 { Phase::Completed } else { Phase::Blocked });
        assert_eq!(world.each(|it| it.windows), [1, 1, 1, 0, 1, 1, 1]);
        assert!(world.machine("h3").is_clear());

        if index >= 2 {
            *world.machine("h3") = Machine::new("h3", 1);
            world.complete();
            assert_eq!(world.each(Machine::counts), [(1, 1, 1); 7]);
        }
    }
}

#[test]
fn a_host_that_is_deleted_in_its_window_is_no_failure() {
    let mut world = midway(spec());
    world.machine("h1").host.deleted = true;
    world.complete();
    assert_eq!(world.status().message, "5 hosts changed, 0 skipped, 0 failed");
}

#[test]
fn a_queued_host_that_gets_a_node_is_drained() {
    let mut world = World::with(1, spec());
    (world.machine("h0").has_node, world.windows_per_rack) = (false, 0);
    world.until_queued("h0");
    world.machine("h0").has_node = true;
    world.idle();
    world.windows_per_rack = 1;
    world.complete();
    assert_eq!(world.machine("h0").runs, ["2", "2", "2"]);
}

#[test]
fn a_new_target_begins_with_a_canary_and_disturbs_no_window() {
    let mut world = midway(spec());
    world.apply(NAME, spec_with(|spec, _| spec.firmware[0].updates[0].version = "3".into()));
    world.until(|world| world.status().wave == 1);
    assert_eq!(world.each(|it| it.runs[0].clone()), ["2", "2", "2", "1", "1", "1"]);
    world.complete();
    assert_eq!(world.waves().iter().filter(|wave| **wave == 1).count(), 1);
    assert_eq!(world.each(|it| it.flashes), [2, 2, 2, 1, 1, 1]);
    assert!(world.machines.values().all(|it| it.runs == ["3", "2", "2"]));
}

#[test]
fn a_new_version_of_a_policy_reboots_no_host_twice() {
    let spec = spec_with(|spec, _| (spec.firmware, spec.reboot) = (Vec::new(), true));
    let mut world = midway(spec);
    for digest in ["3", "4"] {
        world.digest = Some(digest.into());
        world.complete();
        assert_eq!(world.each(|it| (it.reboots, it.runs[1] == digest)), [(1, true); 6]);
    }
}

#[test]
fn a_rebooted_host_that_leaves_and_comes_back_is_not_rebooted_again() {
    let mut world = World::with(2, reboot_only());
    for selector in ["", "rack=1", ""] {
        world.apply(NAME, RolloutSpec { selector: selector.into(), ..reboot_only() });
        world.complete();
    }
    assert_eq!(world.each(|it| it.reboots), [1, 1]);
}
