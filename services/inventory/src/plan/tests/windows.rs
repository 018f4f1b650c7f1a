//! Reboots that maintenance orders, and what it is told.

use rackwright_bmc::Reset::{On, SoftOff};
use rackwright_proto::inventory::v1::Reboot;
use rackwright_proto::maintenance::v1::{RebootStep, ServerSpec};

use super::world::{MINUTE, World};
use crate::maintenance::{Order, describe};

pub fn order(step: RebootStep) -> Order {
    Order::Reboot { id: "w-1".into(), step, window: "w".into() }
}

pub fn told(world: &World) -> ServerSpec {
    describe(&world.host).unwrap().spec.unwrap()
}

pub fn done(world: &World) -> Option<RebootStep> {
    told(world).done.map(|done| done.step())
}

/// Plays the window: orders each step until it is reported done.
fn reboot(world: &mut World) {
    for step in [RebootStep::PowerOff, RebootStep::PowerOn] {
        world.order = order(step);
        world.run_until(MINUTE, |world| done(world) == Some(step));
        assert_eq!((done(world), world.machine.on), (Some(step), step == RebootStep::PowerOn));
    }
    world.run(5 * MINUTE);
}

#[test]
fn a_host_found_off_after_the_store_was_lost_waits_to_hear_of_its_window() {
    let mut world = World::provisioned();
    world.order = order(RebootStep::PowerOff);
    world.run(MINUTE / 6);
    world.lose_store();
    world.order = Order::Unknown;
    world.run(MINUTE);
    reboot(&mut world);
    assert_eq!(world.machine.boots, 3);
}

#[test]
fn a_host_is_not_left_off_because_maintenance_is_down() {
    let mut world = World::provisioned();
    world.machine.resets.clear();
    world.order = order(RebootStep::PowerOff);
    world.run_until(MINUTE, |world| !world.machine.on);
    world.order = Order::Unknown;
    world.run(3 * MINUTE);
    world.order = order(RebootStep::PowerOff);
    world.run(3 * MINUTE);
    assert_eq!(
        (done(&world), world.machine.resets),
        (Some(RebootStep::PowerOn), vec![SoftOff, On])
    );
}

#[test]
fn fencing_waits_for_nobody_and_is_recorded() {
    let mut world = World::provisioned();
    world.order = Order::Unknown;
    world.change(|spec| {
        spec.reboots.push(Reboot { id: "fence".into(), hold: true, ..Reboot::default() })
    });
    assert_eq!(told(&world).disruption.unwrap().reason, "it is held off by fence");
    world.run(MINUTE / 6);
    assert_eq!(
        (world.machine.on, told(&world).reboot_obstacle.as_str()),
        (false, "it is held off by fence")
    );

    world.change(|spec| spec.reboots.clear());
    assert_eq!(told(&world).disruption.unwrap().end_time, None);
    world.run(MINUTE / 6);
    let disruption = told(&world).disruption.unwrap();
    assert!(
        world.machine.on
            && disruption.start_time.unwrap().seconds < disruption.end_time.unwrap().seconds
    );
}

#[test]
fn a_reboot_that_could_not_begin_does_not_begin_without_word_of_its_window() {
    let mut world = World::provisioned();
    (world.machine.unreachable, world.order) = (true, order(RebootStep::PowerOff));
    world.run(MINUTE);
    (world.machine.unreachable, world.order) = (false, Order::Unknown);
    world.run(20 * MINUTE);
    assert_eq!((world.machine.boots, world.machine.on), (2, true));
}

#[test]
fn hard_fencing_does_not_wait_for_a_windows_shutdown() {
    let mut world = World::provisioned();
    (world.machine.ignores_soft_off, world.order) = (true, order(RebootStep::PowerOff));
    world.run(MINUTE / 6);
    world.change(|spec| {
        spec.reboots.push(Reboot { id: "fence".into(), hold: true, hard: true, force: false })
    });
    world.run(MINUTE / 6);
    assert!(!world.machine.on);
}
