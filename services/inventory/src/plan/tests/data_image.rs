use rackwright_proto::inventory::v1::HostState::*;
use rackwright_proto::inventory::v1::{CleaningMode, DataImageStatus, Reboot};

use super::world::{EVERY_PATH, IPMI, MINUTE, World};
use crate::step::FaultKind;

const DATA: &str = "http://192.0.2.2/data.iso";

fn reboot(world: &mut World) {
    let id = world.machine.boots.to_string();
    world.change(|spec| spec.reboots = vec![Reboot { id, ..Reboot::default() }]);
    world.run(MINUTE);
}

fn status(world: &World) -> DataImageStatus {
    world.host.status.data_image.clone().unwrap_or_default()
}

fn wanting_data(world: World) -> World {
    world.installed().with(|spec| spec.data_image_url = DATA.into())
}

#[test]
fn it_is_attached_and_removed_only_at_a_boot() {
    for disable_power_off in [false, true] {
        let mut world =
            wanting_data(World::new().with(|spec| spec.disable_power_off = disable_power_off));
        world.run(10 * MINUTE);
        assert!(world.machine.data_images.is_empty());
        reboot(&mut world);
        assert_eq!(
            (&*status(&world).attached_url, &*world.machine.data_at_boot),
            (DATA, &[DATA.into()][..])
        );

        world.machine.data_images.clear();
        reboot(&mut world);
        assert_eq!(world.machine.data_at_boot, [DATA], "a BMC that has lost it gets it again");

        world.change(|spec| spec.data_image_url.clear());
        world.lose_store();
        world.run(10 * MINUTE);
        assert_eq!((&*status(&world).attached_url, world.machine.data_images.len()), (DATA, 1));
        reboot(&mut world);
        assert_eq!((&*status(&world).attached_url, world.machine.data_at_boot.len()), ("", 0));
    }
}

#[test]
fn its_failures_are_its_own_and_delay_a_fenced_host_least() {
    for (fenced, fault, attempts) in
        [(false, FaultKind::Other, 3), (false, FaultKind::Refused, 1), (true, FaultKind::Other, 1)]
    {
        let mut world = wanting_data(World::new());
        world.machine.data_image_fault = Some(fault);
        let hold = Reboot { id: "hold".into(), hold: true, hard: fenced, force: false };
        world.change(|spec| spec.reboots = vec![hold]);
        world.run(MINUTE);
        world.change(|spec| spec.reboots.clear());
        world.run(if attempts == 1 { MINUTE / 60 } else { MINUTE });
        assert_eq!((world.machine.on, world.error()), (true, ""));
        assert_eq!(
            (status(&world).error_count, &*status(&world).error_message),
            (attempts, "no such ISO")
        );

        world.machine.data_image_fault = None;
        reboot(&mut world);
        assert_eq!((status(&world).error_count, &*status(&world).attached_url), (0, DATA));
    }
}

#[test]
fn one_that_was_attached_just_before_a_crash_is_not_forgotten() {
    let mut world = wanting_data(World::new());
    world.machine.cut_power();
    world.run_until(2 * MINUTE, |world| !world.machine.data_images.is_empty());
    world.restart();
    world.change(|spec| spec.data_image_url.clear());
    world.run(MINUTE);
    assert!(world.machine.on && world.machine.data_images.is_empty());
}

#[test]
fn deprovisioning_removes_it_on_every_path() {
    for address in EVERY_PATH {
        let mut world = wanting_data(World::at(address));
        reboot(&mut world);
        assert_eq!(status(&world).error_message.contains("IPMI"), address == IPMI);
        world.change(|spec| {
            (spec.image, spec.cleaning_mode) = (None, CleaningMode::Disabled.into())
        });
        assert_eq!((world.run(MINUTE), &world.host.status.data_image), (Available, &None));
        assert!(world.machine.on && world.machine.data_images.is_empty(), "{address}");
    }
}
