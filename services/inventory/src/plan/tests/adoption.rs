//! What Kubernetes has recorded keeps a lost store from doing harm.

use rackwright_proto::hardware::v1::{HardwareRaid, Raid};
use rackwright_proto::inventory::v1::HostState::*;
use rackwright_proto::inventory::v1::{AgentImage, BootMode, ErrorType, HostStatus, Reboot};

use super::world::{EVERY_PATH, IPMI, MINUTE, World, image, live_iso};
use crate::plan::preview;

#[test]
fn a_provisioned_host_is_adopted_untouched() {
    let mut world = World::provisioned();
    world.machine.resets.clear();
    world.lose_store();
    world.machine.unreachable = true;
    assert_eq!(
        (world.run(MINUTE), world.host.status.error_type()),
        (Provisioned, ErrorType::ProvisionedRegistration)
    );
    world.machine.unreachable = false;
    assert_eq!((world.run(10 * MINUTE), world.error()), (Provisioned, ""));
    assert_eq!((world.machine.resets.len(), world.machine.writes, world.machine.cleans), (0, 1, 0));
}

#[test]
fn losing_the_store_at_any_moment_never_writes_twice() {
    for plans in 1.. {
        let mut world = World::new();
        world.change(|spec| spec.image = image("one"));
        if world.run_until(MINUTE, |world| world.saves >= plans) == Provisioned {
            assert!(plans > 15);
            break;
        }
        let (state, resets) = (world.host.status.state(), world.machine.resets.len());
        let writes = world.machine.writes;
        world.lose_store();
        if state == Provisioning {
            assert_eq!(
                (world.run(20 * MINUTE), world.activity()),
                (Provisioning, "waiting for rackwright retry")
            );
            assert_eq!((world.machine.writes, world.machine.resets.len()), (writes, resets));
            world.host.inbox.awaits_retry = false;
        }
        assert_eq!(
            (world.run(2 * MINUTE), world.machine.writes),
            (Provisioned, writes + 1),
            "after {plans} saves"
        );
    }
}

#[test]
fn deleting_a_host_that_was_adopted_in_mid_write_erases_nothing() {
    let mut world = World::new();
    world.change(|spec| spec.image = image("one"));
    world.run_until(MINUTE, |world| world.machine.writes == 1);
    world.lose_store();
    world.delete();
    assert_eq!((world.run(60 * MINUTE), world.machine.cleans), (Deprovisioning, 0));
    assert!(world.error().contains("rackwright retry -n rack node"));
}

#[test]
fn no_disk_is_touched_until_kubernetes_records_the_operation() {
    let mut world = World::new();
    world.gateway_up = false;
    world.change(|spec| spec.image = image("one"));
    assert_eq!((world.run(20 * MINUTE), world.machine.writes), (Provisioning, 0));
    world.gateway_up = true;
    assert_eq!(world.run(MINUTE), Provisioned);

    world.gateway_up = false;
    world.change(|spec| spec.image = None);
    assert_eq!(
        (world.run(20 * MINUTE), world.machine.cleans, world.machine.on),
        (Deprovisioning, 0, true)
    );
}

#[test]
fn nothing_happens_before_the_first_sync() {
    let mut world = World::new();
    world.facts.synced = false;
    assert_eq!((world.run(10 * MINUTE), world.steps), (Unspecified, 0));
}

#[test]
fn a_stale_backup_yields_to_the_status_in_kubernetes() {
    let mut world = World::new();
    world.run(MINUTE);
    let backup = world.host.clone();
    world.change(|spec| spec.image = image("one"));
    world.run(MINUTE);

    let latest = std::mem::replace(&mut world.host, backup);
    world.restart();
    world.apply(latest.spec.0, Some(latest.status.0), true);
    assert_eq!((world.run(10 * MINUTE), world.machine.writes), (Provisioned, 1));
}

#[test]
fn a_status_without_an_image_is_no_reason_to_erase() {
    let mut world = World::provisioned();
    world.host.status.image = None;
    world.lose_store();
    assert_eq!((world.run(10 * MINUTE), world.machine.cleans), (Provisioned, 0));
}

#[test]
fn a_status_that_is_restored_after_its_object_still_counts() {
    let restored = World::provisioned().host;
    let mut world = World::new();
    world.facts.now += 60 * MINUTE;
    world.change(|spec| spec.image = image("one"));
    world.run_until(MINUTE, |world| world.host.status.state() == Inspecting);
    world.apply(restored.spec.0, Some(restored.status.0), true);
    assert_eq!((world.run(10 * MINUTE), world.machine.writes), (Provisioned, 0));
}

#[test]
fn a_reboot_that_may_have_happened_is_not_repeated() {
    let mut world = World::provisioned();
    world.change(|spec| spec.reboots.push(Reboot { id: "once".into(), ..Reboot::default() }));
    world.run(MINUTE);
    let skips = |world: &World| world.events().iter().filter(|it| **it == "RebootSkipped").count();
    let foretold = |world: &World| {
        let all = preview(world.host.clone(), None, world.facts.timing, world.facts.now);
        all.into_iter().map(|it| it.message).collect::<Vec<_>>()
    };
    assert_eq!(skips(&world), 0);
    world.lose_store();
    assert_eq!(foretold(&world), ["count the pending reboot as done, without rebooting"]);
    world.run(MINUTE);
    assert_eq!((world.machine.boots, skips(&world), foretold(&world).len()), (3, 1, 0));
}

#[test]
fn a_host_that_arrives_provisioned_sees_no_write_whatever_its_spec_holds() {
    for (address, payload) in
        EVERY_PATH.into_iter().flat_map(|it| [(it, image("one")), (it, live_iso())])
    {
        let mut world = World::at(address);
        world.machine.on = true;
        let mut spec = world.host.spec.0.clone();
        (spec.image, spec.data_image_url) = (payload.clone(), "http://192.0.2.2/data.iso".into());
        spec.raid = Some(Raid { hardware: Some(HardwareRaid::default()), software: None });
        spec.agent_image =
            Some(AgentImage { error_message: "broken".into(), ..Default::default() });
        if address != IPMI {
            spec.set_boot_mode(BootMode::UefiSecureBoot);
        }
        let status = HostStatus { state: Provisioned.into(), image: payload, ..Default::default() };
        world.apply(spec, Some(status), false);
        assert_eq!((world.run(30 * MINUTE), world.error()), (Provisioned, ""), "{address}");
        assert_eq!(
            (world.machine.bmc_writes, world.host.status.powered_on),
            (0, true),
            "{address}"
        );
    }
}
