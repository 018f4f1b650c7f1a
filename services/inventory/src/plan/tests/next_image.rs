//! A reinstall that cannot work leaves the host its system.

use rackwright_proto::hardware::v1::*;
use rackwright_proto::inventory::v1::HostState::*;
use rackwright_proto::inventory::v1::{BootMode, ErrorType, HostSpec, Reboot, SecretReference};

use super::raid::{hardware_raid, mirror, software_raid};
use super::world::*;
use crate::plan::preview;

const GIB: u64 = 1 << 30;

type Change = fn(&mut HostSpec);

fn disk(name: &str, gibibytes: u64) -> Disk {
    let (name, serial_number) = (format!("/dev/{name}"), name.into());
    Disk { name, serial_number, size_bytes: gibibytes * GIB, ..Disk::default() }
}

fn serial(number: &str) -> DiskHints {
    DiskHints { serial_number: number.into(), ..DiskHints::default() }
}

fn spare(spec: &mut HostSpec, number: &str) {
    spec.cleaning = Some(CleaningRules { spared_disks: vec![serial(number)], erase: 0 });
}

fn impossible_raid() -> Option<Raid> {
    hardware_raid([HardwareRaidVolume { level: "6".into(), ..mirror("wide") }])
}

/// Provisioned on the smaller of two disks, and given a new image of this size.
fn reinstalling(gibibytes: u64) -> World {
    let mut world = World::provisioned().with(|spec| spec.image = image("two"));
    *disks(&mut world) = vec![disk("sda", 10), disk("sdb", 100)];
    world.image_bytes = gibibytes * GIB;
    world
}

fn disks(world: &mut World) -> &mut Vec<Disk> {
    &mut world.host.status.hardware.as_mut().unwrap().disks
}

fn assert_kept(world: &mut World, cause: &str) {
    let writes = world.machine.bmc_writes;
    assert_eq!(world.run(6 * MINUTE), Provisioned, "{cause}");
    assert!(world.error().contains(cause), "{cause}: {}", world.error());
    assert_eq!(world.host.status.error_type(), ErrorType::Provisioning);
    assert_eq!((world.machine.bmc_writes, world.machine.cleans), (writes, 0), "{cause}");
}

fn assert_reinstalled(mut world: World, case: &str) {
    assert_eq!((world.run(2 * MINUTE), world.error()), (Provisioned, ""), "{case}");
    assert_eq!(world.host.status.image, image("two"), "{case}");
}

#[test]
fn what_is_sure_to_fail_costs_nothing() {
    let cases: [(u64, Change, _); 15] = [
        (11, |_| {}, "the image (11.0 GiB) is larger than the root disk (10.0 GiB)"),
        (11, |it| it.root_device_hints = Some(DiskHints::default()), "larger than the root disk"),
        (1, |it| it.root_device_hints = Some(serial("typo")), "no disk matches the root device"),
        (1, |it| spare(it, "typo"), "no disk matches entry 1 of the spared disks"),
        (
            1,
            |it| {
                let by_order = DiskHints { device_name: "/dev/sdb".into(), ..DiskHints::default() };
                it.cleaning.get_or_insert_default().spared_disks.push(by_order);
            },
            "another disk at the next boot",
        ),
        (1, |it| spare(it, "sda"), "the root disk is spared"),
        (1, |it| it.raid = impossible_raid(), "too few drives"),
        (1, |it| (it.raid, it.image) = (impossible_raid(), live_iso()), "too few drives"),
        (11, |it| it.raid = software_raid(&["1"]), "larger than software RAID volume 1"),
        (1, |it| it.raid = software_raid(&["0"]), "must be of level 1"),
        (1, |it| it.raid = software_raid(&["1", "0"]), "ask for all of a disk"),
        (
            1,
            |it| {
                it.raid = software_raid(&["1"]);
                spare(it, "sdb");
            },
            "needs 2 disks, and can have 1",
        ),
        (
            1,
            |it| (it.raid, it.boot_mode) = (software_raid(&["1"]), BootMode::Legacy.into()),
            "does not go with bootMode legacy",
        ),
        (
            1,
            |it| (it.architecture, it.boot_mode) = ("aarch64".into(), BootMode::Legacy.into()),
            "legacy",
        ),
        (
            1,
            |it| it.user_data = Some(SecretReference { name: "typo".into(), ..Default::default() }),
            "typo",
        ),
    ];
    for (size, change, cause) in cases {
        assert_kept(&mut reinstalling(size).with(change), cause);
    }
}

#[test]
fn what_may_work_goes_ahead() {
    let cases: [(u64, Change, _); 6] = [
        (10, |_| {}, "an exact fit"),
        (11, |it| it.root_device_hints = Some(serial("SDB")), "the larger disk"),
        (9, |it| it.raid = software_raid(&["1"]), "a mirror"),
        (500, |it| it.raid = hardware_raid([mirror("new")]), "volumes that are yet to be built"),
        (
            11,
            |it| it.root_device_hints.get_or_insert_default().wwn = "0x5000c500a1b2c3d4".into(),
            "a fact that the inventory lacks",
        ),
        (
            11,
            |it| {
                it.root_device_hints.get_or_insert_default().device_name =
                    "/dev/disk/by-path/pci-0000:18:00.0-ata-1".into()
            },
            "a kind of name that the inventory lacks",
        ),
    ];
    for (size, change, case) in cases {
        assert_reinstalled(reinstalling(size).with(change), case);
    }
}

#[test]
fn an_inventory_that_may_be_wrong_refuses_nothing() {
    let doubts: [(fn(&mut World), _); 4] = [
        (|world| world.host.status.hardware = None, "absent"),
        (|world| disks(world).iter_mut().for_each(|it| it.name = "Drive".into()), "from a BMC"),
        (|world| *disks(world) = vec![disk("vda", 1)], "without the disk that is in use"),
        (
            |world| {
                world.host.status.raid = hardware_raid([mirror("built")]);
                world.lose_store();
            },
            "perhaps older than the volumes",
        ),
    ];
    for (doubt, case) in doubts {
        let mut world = reinstalling(50);
        doubt(&mut world);
        assert_reinstalled(world, case);
    }
}

#[test]
fn volumes_that_were_inspected_here_are_judged() {
    let mut world = World::new().with(|spec| spec.raid = hardware_raid([mirror("a")])).installed();
    (*disks(&mut world), world.image_bytes) = (vec![disk("sda", 10)], 11 * GIB);
    assert_kept(&mut world.with(|spec| spec.image = image("two")), "larger than the root disk");
}

#[test]
fn a_retry_only_looks_again_and_removing_the_image_is_the_way_through() {
    let mut world = reinstalling(1).with(|spec| spec.raid = software_raid(&["1"]));
    disks(&mut world).pop();
    assert_kept(&mut world, "volume 1 needs 2 disks, and can have 1; it has /dev/sda (10.0 GiB)");
    let foretold = preview(world.host.clone(), None, world.facts.timing, world.facts.now);
    assert_eq!(foretold.len(), 1, "{foretold:?}");
    assert_eq!(foretold[0].message, format!("report an error: {}", world.error()));

    world.retry();
    assert_kept(&mut world, "remove its image");
    world.change(|spec| spec.image = None);
    assert_eq!(world.run(MINUTE), Available);
    assert_reinstalled(world.with(|spec| spec.image = image("two")), "set again");
}

#[test]
fn a_refused_layout_leaves_fencing_alone_and_can_be_corrected() {
    let mut world = reinstalling(1).with(|spec| spec.raid = impossible_raid());
    assert_kept(&mut world, "too few drives; to deprovision the host all the same");
    let fence = Reboot { id: "fence".into(), hold: true, ..Reboot::default() };
    world.change(|spec| spec.reboots.push(fence));
    assert_eq!((world.run(MINUTE / 6), world.machine.on), (Provisioned, false));
    world.change(|spec| (spec.raid, spec.reboots) = (hardware_raid([mirror("new")]), Vec::new()));
    assert_reinstalled(world, "corrected");
}
