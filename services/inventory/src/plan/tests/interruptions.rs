//! Every step of every operation is crashed and failed, before and after its effect.

use rackwright_bmc::Reset;
use rackwright_proto::inventory::v1::{BootMode, HostState, Reboot};

use super::raid::{hardware_raid, mirror};
use super::world::{EVERY_PATH, IPMI, MINUTE, Mishap, World, image, live_iso};

/// Runs `scenario` once for each mishap at each of its steps, and returns each world as it ends.
fn disturbed(
    scenario: impl Fn() -> World,
    end: impl Fn(&World) -> bool,
) -> Vec<(String, Mishap, World)> {
    let mut calm = scenario();
    let first = calm.steps;
    calm.run_until(MINUTE, &end);
    assert!(end(&calm) && calm.steps > first + 2);

    let mishaps = [Mishap::CrashBefore, Mishap::CrashAfter, Mishap::FailBefore, Mishap::FailAfter];
    let run = |(step, mishap)| {
        let mut world = scenario();
        world.mishap = Some((step, mishap));
        // Long enough for a boot to time out.
        world.run_until(45 * MINUTE, |world| world.mishap.is_none() && end(world));
        world.run(MINUTE / 4);
        let case = format!("{mishap:?} step {step}");
        assert!(
            world.mishap.is_none() && end(&world) && world.error().is_empty(),
            "{case}: {}",
            world.error()
        );
        (case, mishap, world)
    };
    (first..calm.steps).flat_map(|step| mishaps.map(|mishap| (step, mishap))).map(run).collect()
}

fn is_provisioned(world: &World) -> bool {
    world.host.status.state() == HostState::Provisioned
}

#[test]
fn provisioning_writes_once() {
    let by_agent = EVERY_PATH.map(|address| (address, true));
    for (address, boot_image_for_inspection) in by_agent.into_iter().chain([(EVERY_PATH[0], false)])
    {
        let scenario = || {
            let mut world = World::at(address);
            if address != IPMI {
                world.change(|spec| spec.set_boot_mode(BootMode::UefiSecureBoot));
            }
            (world.boot_image, world.machine.on) = (boot_image_for_inspection, true);
            world.change(|spec| spec.image = image("one"));
            world
        };
        for (case, mishap, world) in disturbed(scenario, is_provisioned) {
            assert_eq!(
                (world.machine.writes, world.machine.on, &world.machine.booted),
                (1, true, &None),
                "{case}"
            );
            assert_eq!(world.machine.booted_securely, address != IPMI, "{case}");
            if matches!(mishap, Mishap::CrashBefore | Mishap::CrashAfter) {
                assert_eq!(world.machine.boots, 2, "{case}");
            }
        }
    }
}

#[test]
fn a_live_iso_ends_up_running() {
    for address in EVERY_PATH {
        let scenario = || World::at(address).with(|spec| spec.image = live_iso());
        for (case, _, world) in disturbed(scenario, is_provisioned) {
            assert_eq!(world.machine.booted, live_iso().map(|iso| iso.url), "{address} {case}");
        }
    }
}

#[test]
fn without_power_offs_the_installed_system_is_started_exactly_once() {
    for address in EVERY_PATH {
        let scenario = || {
            let mut world = World::at(address);
            world.machine.on = true;
            world.with(|spec| (spec.disable_power_off, spec.image) = (true, image("one")))
        };
        for (case, _, world) in disturbed(scenario, is_provisioned) {
            let machine = &world.machine;
            assert!(machine.resets.iter().all(|reset| *reset == Reset::HardRestart), "{case}");
            assert_eq!(
                (machine.writes, machine.boots_since_write, &machine.booted),
                (1, 1, &None),
                "{address} {case}"
            );
        }
    }
}

#[test]
fn raid_volumes_are_built_once_and_then_inspected() {
    for at_boot in [false, true] {
        let scenario = || {
            let mut world = World::new().with(|spec| spec.raid = hardware_raid([mirror("new")]));
            world.machine.raid.volumes = vec![mirror("old")];
            world.machine.raid.waits_for_boot = at_boot;
            world
        };
        let is_available = |world: &World| world.host.status.state() == HostState::Available;
        for (case, _, world) in disturbed(scenario, is_available) {
            assert_eq!(
                (&world.machine.raid.volumes, world.machine.raid.writes),
                (&vec![mirror("new")], 2),
                "{case}"
            );
            assert_eq!(world.host.status.raid, world.host.spec.raid, "{case}");
            assert_eq!(world.host.status.hardware.as_ref().unwrap().disks[0].name, "new", "{case}");
        }
    }
}

#[test]
fn a_data_image_is_swapped_within_one_reboot() {
    let scenario = || {
        let mut world = World::provisioned();
        for url in ["http://192.0.2.2/old.iso", "http://192.0.2.2/new.iso"] {
            world.run(MINUTE / 6);
            let reboots = vec![Reboot { id: url.into(), ..Reboot::default() }];
            world.change(|spec| (spec.data_image_url, spec.reboots) = (url.into(), reboots));
        }
        world
    };
    for (case, _, world) in disturbed(scenario, |world| world.machine.boots > 3) {
        assert_eq!(world.machine.boots, 4, "{case}");
        assert_eq!(world.machine.data_at_boot, ["http://192.0.2.2/new.iso"], "{case}");
    }
}

#[test]
fn deletion_cleans_once() {
    for address in EVERY_PATH {
        let scenario = || {
            let mut world = World::at(address).installed();
            world.delete();
            world
        };
        for (case, _, world) in disturbed(scenario, |world| world.host.status.released) {
            let machine = &world.machine;
            assert_eq!(
                (machine.cleans, machine.on, &machine.media, &machine.on_network),
                (1, false, &None, &None),
                "{address} {case}"
            );
        }
    }
}

#[test]
fn a_reboot_boots_once() {
    let scenario = || {
        let mut world = World::provisioned();
        world.change(|spec| spec.reboots.push(Reboot { id: "once".into(), ..Reboot::default() }));
        world
    };
    let rebooted = |world: &World| world.machine.boots > 2 && world.host.status.powered_on;
    for (case, _, world) in disturbed(scenario, rebooted) {
        assert_eq!(world.machine.boots, 3, "{case}");
    }
}

#[test]
fn a_write_that_ends_while_the_service_is_down_is_not_repeated() {
    let mut world = World::new();
    world.change(|spec| spec.image = image("one"));
    world.run_until(MINUTE, |world| world.machine.writes == 1);
    world.facts.now += 600 * MINUTE;
    world.restart();
    assert_eq!(
        (world.run(MINUTE), world.machine.writes, world.machine.boots),
        (HostState::Provisioned, 1, 2)
    );
}
