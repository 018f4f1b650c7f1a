//! A backup of a host that was made over gRPC, whose server has been provisioned since.

use rackwright_proto::inventory::v1::HostState::{self, *};
use rackwright_proto::inventory::v1::{CleaningMode, ErrorType, HostSpec};
use rackwright_proto::meta::v1::Origin;
use rackwright_store::Record;

use super::raid::{hardware_raid, mirror};
use super::world::{MINUTE, World, image};
use crate::record::HostRecord;

fn direct() -> World {
    let mut world = World::new();
    world.host.metadata.set_origin(Origin::Direct);
    world.gateway_up = false;
    world.machine.raid.volumes = vec![mirror("old")];
    world
}

fn restore(world: &mut World, mut backup: HostRecord) {
    backup.distrust();
    world.host = backup;
    world.restart();
}

fn harm(world: &World) -> impl PartialEq + std::fmt::Debug + use<> {
    (world.machine.writes, world.machine.cleans, world.machine.raid.writes)
}

fn assert_held(world: &mut World, state: HostState) {
    let before = (harm(world), world.machine.resets.len());
    assert_eq!((world.run(20 * MINUTE), world.activity()), (state, "waiting for rackwright retry"));
    assert!(world.error().starts_with("the host was restored from a backup"), "{}", world.error());
    assert_eq!((harm(world), world.machine.resets.len()), before);
}

/// Restored as it was while available.
fn in_use() -> World {
    let mut world = direct();
    assert_eq!(world.run(MINUTE), Available);
    let backup = world.host.clone();
    let mut world = world.installed();
    restore(&mut world, backup);
    world
}

#[test]
fn a_raid_change_waits_for_a_retry() {
    let mut world = in_use().with(|spec| spec.raid = hardware_raid([mirror("new")]));
    assert_held(&mut world, Preparing);
    assert_eq!(world.host.status.error_type(), ErrorType::Preparation);
    world.retry();
    assert_eq!((world.run(2 * MINUTE), world.error()), (Available, ""));
    assert_eq!(world.machine.raid.volumes, [mirror("new")]);
}

#[test]
fn a_change_of_image_waits_for_a_retry_even_without_cleaning() {
    let mut world =
        direct().with(|spec| spec.set_cleaning_mode(CleaningMode::Disabled)).installed();
    let backup = world.host.clone();
    restore(&mut world, backup);
    world.change(|spec| spec.image = image("two"));
    assert_held(&mut world, Deprovisioning);
    world.retry();
    assert_eq!((world.run(2 * MINUTE), world.error(), world.machine.writes), (Provisioned, "", 2));
}

#[test]
fn a_held_host_is_kept_as_externally_provisioned() {
    let changes: [(fn(&mut HostSpec), _); 2] = [
        (|spec| spec.image = image("one"), Provisioning),
        (|spec| spec.raid = hardware_raid([]), Preparing),
    ];
    for (change, state) in changes {
        let mut world = in_use().with(change);
        assert_held(&mut world, state);
        let before = harm(&world);
        world.change(|spec| spec.externally_provisioned = true);
        assert_eq!((world.run(MINUTE), world.error()), (ExternallyProvisioned, ""));
        assert_eq!((harm(&world), world.machine.on), (before, true));
    }
}

#[test]
fn no_backup_destroys_data_when_the_manifest_is_applied_again() {
    for saves in 1.. {
        let mut world = direct().with(|spec| {
            (spec.raid, spec.image) = (hardware_raid([mirror("new")]), image("one"));
        });
        if world.run_until(2 * MINUTE, |world| world.saves >= saves) == Provisioned {
            assert!(saves > 15);
            break;
        }
        let backup = world.host.clone();
        assert_eq!(world.run(2 * MINUTE), Provisioned);
        world.machine.raid.volumes = vec![mirror("later")];
        let before = harm(&world);
        restore(&mut world, backup);
        world.change(|spec| spec.paused = false);
        world.run(20 * MINUTE);
        assert_eq!(harm(&world), before, "after {saves} saves");
    }
}
