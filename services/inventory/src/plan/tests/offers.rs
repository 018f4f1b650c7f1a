//! What a machine is given if it boots from the network by itself.

use rackwright_proto::inventory::v1::Detach;
use rackwright_proto::inventory::v1::HostState::*;

use super::world::*;

type Change<'a> = &'a dyn Fn(&mut World);

fn detach(world: &mut World) {
    world.change(|spec| spec.detach = Some(Detach::default()));
}

fn is_offered(world: &World) -> bool {
    world.machine.on_network.is_some()
}

#[test]
fn a_boot_that_is_called_off_leaves_no_offer_and_costs_the_bmc_nothing() {
    let restored = World::at(IPXE).installed().host.status.0;
    let endings: [Change; 5] = [
        &detach,
        &|world| {
            detach(world);
            world.delete();
        },
        &|world| world.facts.rival = Some("it belongs to another".into()),
        &|world| {
            world.machine.unreachable = true;
            world.change(|spec| spec.bmc.as_mut().unwrap().address = "redfish://192.0.2.9".into());
        },
        &|world| {
            world.machine.on = true;
            world.change(|spec| spec.image = image("one"));
            world.apply(world.host.spec.0.clone(), Some(restored.clone()), true);
        },
    ];
    for payload in [image("one"), live_iso()] {
        for (index, ending) in endings.iter().enumerate() {
            let mut world = World::at(IPXE).with(|spec| spec.online = false);
            world.run(MINUTE);
            world.change(|spec| (spec.online, spec.image) = (true, payload.clone()));
            world.run_until(MINUTE, is_offered);
            assert!(is_offered(&world));
            let writes = world.machine.bmc_writes;
            world.restart();
            ending(&mut world);
            world.run(MINUTE);
            assert!(!is_offered(&world), "case {index}");
            assert_eq!(world.machine.bmc_writes, writes, "case {index}");
        }
    }
}

#[test]
fn a_machine_cannot_boot_into_a_task_that_it_has_done() {
    let mut world = World::at(IPXE).with(|spec| spec.image = image("one"));
    world.run_until(MINUTE, |world| world.host.work.dirty);
    world.change(|spec| spec.paused = true);
    assert_eq!((world.run(MINUTE), world.machine.writes), (Provisioning, 1));
    assert!(world.host.task().is_some() && !is_offered(&world));
}

#[test]
fn a_withdrawal_that_fails_is_tried_again_and_is_no_error_of_the_host() {
    let mut world = World::at(IPXE);
    world.run_until(MINUTE, is_offered);
    detach(&mut world);
    world.refuses_withdrawals = true;
    let steps = world.steps;
    world.run(5 * MINUTE);
    assert!(is_offered(&world) && world.steps < steps + 10);
    assert_eq!(world.host.status.error_count, 0);
    world.refuses_withdrawals = false;
    world.run(2 * MINUTE);
    assert!(!is_offered(&world));
}

#[test]
fn a_live_iso_stays_on_offer_for_as_long_as_its_host_is_ours() {
    let cases: [(Change, bool); 7] = [
        (&|world| world.machine.unreachable = true, true),
        (&|world| world.facts.secrets.0.clear(), true),
        (&|world| world.change(|spec| spec.paused = true), true),
        (
            &|world| {
                world.change(|spec| spec.image = image("two"));
                world.change(|spec| spec.image.as_mut().unwrap().checksum = "f".repeat(64));
            },
            true,
        ),
        (&detach, false),
        (&|world| world.facts.rival = Some("it belongs to another".into()), false),
        (&|world| world.facts.synced = false, false),
    ];
    for (index, (change, is_renewed)) in cases.into_iter().enumerate() {
        let mut world = World::at(IPXE).with(|spec| spec.image = live_iso());
        world.run(MINUTE);
        change(&mut world);
        world.run(5 * MINUTE);
        assert!(is_offered(&world), "case {index}");
        // As if it had expired at the image service.
        world.machine.on_network = None;
        assert_eq!(world.run(11 * MINUTE), Provisioned, "case {index}");
        assert_eq!(is_offered(&world), is_renewed, "case {index}");
    }
}
