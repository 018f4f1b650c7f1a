//! Every step of every operation is crashed and failed, before and after its effect.

use rackwright_proto::inventory::v1::{HostState, Reboot};

use super::world::{MINUTE, Mishap, World, image};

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
        world.run(3 * MINUTE);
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

#[test]
fn provisioning_writes_once() {
    for boot_image_for_inspection in [true, false] {
        let scenario = || {
            let mut world = World::new();
            (world.boot_image, world.machine.on) = (boot_image_for_inspection, true);
            world.change(|spec| spec.image = image("one"));
            world
        };
        for (case, mishap, world) in
            disturbed(scenario, |world| world.host.status.state() == HostState::Provisioned)
        {
            assert_eq!(
                (world.machine.writes, world.machine.on, &world.machine.booted),
                (1, true, &None),
                "{case}"
            );
            if matches!(mishap, Mishap::CrashBefore | Mishap::CrashAfter) {
                assert_eq!(world.machine.boots, 2, "{case}");
            }
        }
    }
}

#[test]
fn deletion_cleans_once() {
    let scenario = || {
        let mut world = World::provisioned();
        world.delete();
        world
    };
    for (case, _, world) in disturbed(scenario, |world| world.host.status.released) {
        assert_eq!(
            (world.machine.cleans, world.machine.on, &world.machine.media),
            (1, false, &None),
            "{case}"
        );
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
