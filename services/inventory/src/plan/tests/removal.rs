//! Deprovisioning, deletion and detachment.

use rackwright_proto::image::v1::ImageFormat;
use rackwright_proto::inventory::v1::HostState::*;
use rackwright_proto::inventory::v1::*;
use rackwright_proto::meta::v1::Origin;

use super::world::{MINUTE, SpecChange, World, image};

#[test]
fn deprovisioning_finishes_while_offline_and_cleans_only_if_asked() {
    for (mode, cleans) in [(CleaningMode::Unspecified, 1), (CleaningMode::Disabled, 0)] {
        let mut world = World::provisioned();
        world.change(|spec| {
            (spec.image, spec.online, spec.cleaning_mode) = (None, false, mode.into())
        });
        assert_eq!((world.run(MINUTE), &world.host.status.image), (Available, &None));
        assert_eq!(
            (world.machine.cleans, world.machine.on, &world.machine.media),
            (cleans, false, &None)
        );
    }
}

#[test]
fn a_live_iso_that_never_booted_is_withdrawn_without_cleaning() {
    let mut world = World::new();
    world.run(MINUTE);
    let url = "http://192.0.2.2/typo.iso".into();
    world.change(|spec| {
        spec.image = Some(Image { url, format: ImageFormat::LiveIso.into(), ..Image::default() })
    });
    world.run_until(MINUTE, |world| world.machine.media.is_some());
    world.change(|spec| spec.image = None);
    assert_eq!(
        (world.run(MINUTE), world.machine.cleans, &world.machine.media),
        (Available, 0, &None)
    );
}

#[test]
fn deletion_cleans_and_powers_off() {
    for origin in [Origin::Kubernetes, Origin::Direct] {
        let mut world = World::provisioned();
        world.host.metadata.set_origin(origin);
        world.delete();
        assert_eq!(
            (world.run(MINUTE), world.machine.cleans, world.machine.on),
            (Deleting, 1, false)
        );
        assert_eq!((world.host.status.released, world.removed), (true, origin == Origin::Direct));
    }
}

#[test]
fn deletion_gives_up_on_a_dead_bmc_but_not_quickly() {
    let mut world = World::provisioned();
    world.machine.unreachable = true;
    world.delete();
    assert_eq!(world.run(4 * MINUTE), Deprovisioning);
    assert_eq!(world.run(15 * MINUTE), Deleting);
    assert!(
        world.events().contains(&"CleaningAbandoned")
            && world.events().contains(&"PowerOffAbandoned")
    );
}

#[test]
fn some_deletions_touch_nothing() {
    let cases: [&dyn Fn(&mut World); 3] = [
        &|world| world.change(|spec| spec.detach = Some(Detach::default())),
        &|world| world.facts.secrets.0.clear(),
        &|world| world.facts.rival = Some("the server belongs to host rack/other".into()),
    ];
    for prepare in cases {
        let mut world = World::provisioned();
        let steps = world.steps;
        prepare(&mut world);
        world.delete();
        assert_eq!((world.run(MINUTE), world.steps), (Deleting, steps));
    }
}

#[test]
fn a_provisioned_host_is_protected_from_a_removed_image_by() {
    let guards: [SpecChange; 5] = [
        &|spec| spec.paused = true,
        &|spec| spec.detach = Some(Detach::default()),
        &|spec| spec.externally_provisioned = true,
        &|spec| spec.unreadable_settings = vec!["annotation x".into()],
        &|spec| spec.bmc.as_mut().unwrap().address = "redfish-virtualmedia://192.0.2.99".into(),
    ];
    for guard in guards {
        let mut world = World::provisioned();
        world.change(|spec| spec.image = None);
        world.change(guard);
        assert!(matches!(world.run(60 * MINUTE), Provisioned | ExternallyProvisioned));
        assert_eq!((world.machine.cleans, world.machine.boots, world.machine.on), (0, 2, true));
    }
}

#[test]
fn a_detached_host_is_let_go_and_taken_back() {
    let mut world = World::provisioned();
    world.change(|spec| spec.detach = Some(Detach { delay_deletion: true, force: false }));
    world.delete();
    assert_eq!(
        (world.run(MINUTE), world.host.status.operational_status()),
        (Provisioned, OperationalStatus::Detached)
    );
    assert!(!world.facts.connected);
    world.change(|spec| spec.detach = None);
    assert_eq!((world.run(MINUTE), world.machine.cleans), (Deleting, 1));
}

#[test]
fn a_detach_stops_work_that_has_not_reached_the_disks_and_lets_a_write_end() {
    let mut booting = World::provisioned().with(|spec| spec.image = None);
    booting.run_until(MINUTE, |world| world.machine.booted.is_some());
    booting.change(|spec| spec.detach = Some(Detach::default()));
    let writes = booting.machine.bmc_writes;
    assert_eq!((booting.run(60 * MINUTE), booting.machine.cleans), (Deprovisioning, 0));
    assert_eq!(booting.machine.bmc_writes, writes);

    let mut writing = World::new().with(|spec| spec.image = image("one"));
    writing.run_until(MINUTE, |world| world.host.work.dirty);
    writing.change(|spec| spec.detach = Some(Detach::default()));
    assert_eq!(writing.run(MINUTE), Provisioned);
    for world in [booting, writing] {
        assert_eq!(world.host.status.operational_status(), OperationalStatus::Detached);
    }
}

#[test]
fn turning_externally_provisioned_off_erases_nothing_by_itself() {
    let mut world = World::new().with(|spec| spec.externally_provisioned = true);
    world.machine.on = true;
    world.run(MINUTE);
    world.change(|spec| spec.externally_provisioned = false);
    assert_eq!(world.run(60 * MINUTE), ExternallyProvisioned);
    assert!(world.activity().contains("set its image"));

    world.change(|spec| spec.image = image("one"));
    assert_eq!((world.run(60 * MINUTE), &world.host.status.image), (Provisioned, &image("one")));
    assert_eq!(world.machine.bmc_writes, 0);
    world.change(|spec| spec.image = None);
    assert_eq!((world.run(MINUTE), world.machine.cleans), (Available, 1));
}

#[test]
fn a_deleted_host_logs_out_before_it_is_let_go() {
    let mut world = World::provisioned();
    world.delete();
    world.run_until(MINUTE, |world| world.host.status.released);
    assert!(world.host.status.released && !world.facts.connected);
}
