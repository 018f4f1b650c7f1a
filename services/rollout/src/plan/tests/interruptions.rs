//! Each mishap at each move of a rollout.

use rackwright_proto::inventory::v1::HostState;
use rackwright_proto::rollout::v1::{Order, Phase};

use super::failures::failing_in_a_row;
use super::fleet::Machine;
use super::world::*;
use crate::record::Part;

const OF_THE_SERVICE: [Mishap; 5] = [
    Mishap::CrashBeforeStep,
    Mishap::CrashAfterStep,
    Mishap::LostRequest,
    Mishap::LostReply,
    Mishap::LostStore,
];

/// `story` runs a new world to its end, and checks what came of it.
fn at_every_move(mishaps: &[Mishap], new: impl Fn() -> World, story: impl Fn(&mut World)) {
    let mut undisturbed = new();
    story(&mut undisturbed);
    for mishap in mishaps {
        for at in 1..=undisturbed.moves {
            let mut world = new();
            world.mishap = Some((at, *mishap));
            story(&mut world);
        }
    }
}

#[test]
fn no_mishap_changes_a_count() {
    let lost = [Part::Network, Part::Chart].map(Mishap::LostAssignments);
    at_every_move(
        &[&OF_THE_SERVICE[..], &lost].concat(),
        || World::with(4, spec()),
        |world| {
            world.complete();
            assert_eq!(world.each(Machine::counts), [(1, 1, 1); 4], "{:?}", world.mishap);
            assert_eq!(world.status().counts.unwrap().done, 4, "{:?}", world.mishap);
        },
    );
}

#[test]
fn no_mishap_reboots_a_host_twice() {
    at_every_move(
        &OF_THE_SERVICE,
        || World::with(3, reboot_only()),
        |world| {
            world.complete();
            assert_eq!(world.each(|it| it.reboots), [1; 3], "{:?}", world.mishap);
        },
    );
}

#[test]
fn a_flash_whose_record_is_lost_is_proved_or_fails_and_is_never_repeated() {
    let new = || {
        let mut world = World::with(3, spec());
        world.machine("h2").host.state = HostState::Available;
        world
    };
    let mishaps = [Mishap::LostStore, Mishap::LostAssignments(Part::Firmware), Mishap::LostStores];
    at_every_move(&mishaps, new, |world| {
        world.until(|world| matches!(world.status().phase(), Phase::Completed | Phase::Halted));
        let is_within = |it: &Machine| it.flashes <= 1 && it.reboots <= 1 && it.windows <= 1;
        assert!(world.machines.values().all(is_within), "{:?}", world.mishap);
        let is_changed = world.machines.values().all(|it| it.runs[0] == "2");
        assert!(is_changed || world.status().phase() == Phase::Halted, "{:?}", world.mishap);
    });
}

#[test]
fn no_mishap_lets_a_window_pass_the_threshold() {
    at_every_move(
        &OF_THE_SERVICE,
        || failing_in_a_row("1"),
        |world| {
            world.until_phase(Phase::Halted);
            world.until(|world| world.machines[&key("h2")].is_clear());
            assert_eq!(world.each(|it| it.windows), [1, 1, 1, 0, 0], "{:?}", world.mishap);
        },
    );
}

#[test]
fn no_mishap_lets_an_abort_leave_anything_behind() {
    at_every_move(
        &OF_THE_SERVICE,
        || World::with(4, spec()),
        |world| {
            world.until_in_window("h1");
            world.apply(NAME, spec_with(|spec, _| spec.aborted = true));
            world.until_phase(Phase::Aborted);
            assert!(world.machines.values().all(Machine::is_clear), "{:?}", world.mishap);
            let is_whole =
                |it: &Machine| it.runs.concat() == if it.windows == 1 { "222" } else { "111" };
            assert!(world.machines.values().all(is_whole), "{:?}", world.mishap);
        },
    );
}

#[test]
fn nothing_begins_before_the_sync_and_the_checkpoint() {
    let mut world = World::with(2, spec());
    (world.synced, world.gateway_is_up) = (false, false);
    world.idle();
    assert_eq!(world.moves, 0);
    world.synced = true;
    world.idle();
    assert_eq!(world.host("h0").message, "waiting for Kubernetes to record its release");
    assert!(world.machines.values().all(Machine::is_clear));
    world.gateway_is_up = true;
    world.complete();
}

#[test]
fn a_store_from_an_old_backup_gives_way_to_kubernetes() {
    let mut world = World::with(3, reboot_only());
    world.until_in_window("h0");
    let backup = world.runs[NAME].record.clone();
    world.complete();
    world.idle();
    world.runs.get_mut(NAME).unwrap().record = backup;
    world.apply(NAME, reboot_only());
    world.idle();
    assert_eq!(
        (world.status().phase(), world.each(|it| it.reboots)),
        (Phase::Completed, vec![1; 3])
    );
}

#[test]
fn a_window_that_maintenance_has_lost_is_not_asked_for_again() {
    let mut world = World::with(1, reboot_only());
    world.until(|world| world.status().counts.is_some_and(|counts| counts.working == 1));
    *world.machine("h0") = Machine::new("h0", 0);
    world.until_phase(Phase::Halted);
    assert!(world.host("h0").message.contains("maintenance has lost its window"));
    assert_eq!(world.machine("h0").windows, 0);
    world.steer(Order::Retry);
    world.complete();
    assert_eq!(world.machine("h0").reboots, 1);
}
