//! What a rollout relies on when stores are lost.

use rackwright_proto::rollout::v1::{Order, Phase};

use super::fleet::Machine;
use super::world::*;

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
