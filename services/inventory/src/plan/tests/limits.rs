use rackwright_proto::inventory::v1::HostState::*;
use rackwright_proto::inventory::v1::OperationalStatus;
use rackwright_store::Key;

use super::world::*;
use crate::record::Turn;
use crate::turns::Turns;

#[test]
fn only_hosts_that_boot_by_ipxe_are_delayed() {
    for address in EVERY_PATH {
        let mut world = World::at(address);
        world.facts.has_turn = false;
        let state = world.run(10 * MINUTE);
        if [IPXE, IPMI].contains(&address) {
            assert_eq!(world.host.status.operational_status(), OperationalStatus::Delayed);
            assert_eq!((state, world.machine.bmc_writes), (Inspecting, 0));
            world.facts.has_turn = true;
        }
        assert_eq!(
            (world.run(MINUTE), world.host.status.operational_status(), world.host.turn()),
            (Available, OperationalStatus::Ok, Turn::Unneeded)
        );
    }
}

#[test]
fn a_host_that_cannot_use_a_turn_leaves_the_queue_and_later_has_its_place_again() {
    let mut world = World::at(IPXE);
    world.facts.has_turn = false;
    world.run(MINUTE);
    let place = world.host.turn();
    assert!(matches!(place, Turn::Wanted { .. }));
    for paused in [true, false] {
        world.change(|spec| spec.paused = paused);
        world.run(MINUTE);
        assert_eq!(world.host.turn(), if paused { Turn::Unneeded } else { place });
    }
    world.facts.secrets.0.clear();
    world.run(MINUTE);
    assert_eq!(world.host.turn(), Turn::Unneeded);
}

#[test]
fn a_delayed_deploy_renews_its_urls() {
    let mut world = World::at(IPXE);
    world.run(MINUTE);
    world.facts.has_turn = false;
    world.change(|spec| spec.image = image("one"));
    world.run(10 * MINUTE);
    (world.facts.has_turn, world.config_drive) = (true, None);
    assert_eq!((world.run(MINUTE), world.fetches.len()), (Provisioned, 2));
    assert!(world.config_drive.is_some());
}

#[test]
fn the_limit_holds_for_a_fleet_through_restarts() {
    let mut fleet: Vec<_> =
        (0..7).map(|_| World::at(IPXE).with(|spec| spec.image = image("one"))).collect();
    let key = |index: usize| Key::new("rack", &index.to_string());
    let restore = |fleet: &[World]| {
        let saved = fleet.iter().enumerate().map(|(index, it)| (key(index), it.host.turn()));
        Turns::new(2.try_into().unwrap(), saved)
    };
    let (mut turns, mut most) = (restore(&fleet), 0);
    for round in 1..400 {
        if round % 11 == 0 {
            fleet.iter_mut().for_each(World::restart);
            turns = restore(&fleet);
        }
        for (index, world) in fleet.iter_mut().enumerate() {
            let (before, saves) = (world.host.turn(), world.saves);
            world.facts.has_turn = turns.is_granted(&key(index));
            world.run_until(MINUTE / 60, |world| world.saves > saves);
            if world.host.turn() != before {
                turns.note(&key(index), world.host.turn());
            }
            assert!(world.host.task().is_none() || world.host.turn() == Turn::Held);
        }
        most = most.max(fleet.iter().filter(|it| it.host.turn() == Turn::Held).count());
    }
    assert_eq!(most, 2);
    assert!(fleet.iter().all(|it| it.host.status.state() == Provisioned && it.machine.writes == 1));
}

#[test]
fn a_deploy_that_keeps_failing_waits_for_a_retry_or_another_image() {
    let mut world = World::new().with(|spec| spec.image = image("one"));
    world.machine.fails_writes = true;
    let cures: [&dyn Fn(&mut World); 2] =
        [&World::retry, &|world| world.change(|spec| spec.image = image("two"))];
    for (cure, writes) in cures.into_iter().zip([5, 10]) {
        world.run(30 * MINUTE);
        world.change(|spec| spec.description = writes.to_string());
        world.restart();
        assert_eq!((world.run(30 * MINUTE), world.machine.writes), (Provisioning, writes));
        assert_eq!(
            world.error(),
            "gave up after 5 failed deploys; change the image, or run: rackwright retry -n rack node; \
             the last failure: the disk is failing"
        );
        cure(&mut world);
    }
    world.machine.fails_writes = false;
    assert_eq!((world.run(MINUTE), world.host.status.provisioning_fail_count), (Provisioned, 0));
}

#[test]
fn the_retry_limit_can_be_lifted() {
    let mut world = World::new().with(|spec| spec.image = image("one"));
    (world.machine.fails_writes, world.facts.deploy_limit) = (true, None);
    world.run(60 * MINUTE);
    assert!(world.host.status.provisioning_fail_count > 5);
}
