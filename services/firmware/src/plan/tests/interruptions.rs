//! Every mishap at every step, on each occasion.

use rackwright_proto::inventory::v1::Occasion;

use super::world::Mishap::{self, *};
use super::world::{HOUR, MINUTE, World};

const OCCASIONS: [Occasion; 3] = [Occasion::Preparing, Occasion::PowerOn, Occasion::Window];

/// Also returns the steps at which a mishap can make a difference.
fn interrupted(occasion: Occasion, mishap: Option<(usize, Mishap)>) -> (World, Vec<usize>) {
    let mut world =
        if occasion == Occasion::Preparing { World::preparing() } else { World::live() };
    world.want_settings([("Turbo", "Off")]);
    world.want_updates(&[("bios", "2"), ("bmc", "2")]);
    match occasion {
        Occasion::Window => {
            world.run(MINUTE);
            world.open_window();
        }
        _ => world.ask(occasion),
    }
    let before = world.steps;
    world.mishap = mishap.map(|(step, mishap)| (before + step, mishap));
    world.run_until(3 * HOUR, |world| {
        world.has_passed() && world.claim.is_none() && world.steps > before + 5
    });
    let steps = world.turns.iter().filter_map(|step| step.checked_sub(before)).collect();
    (world, steps)
}

#[test]
fn each_image_is_flashed_exactly_once() {
    let mishaps =
        [CrashBefore, CrashAfter, LostReply, InventoryDiesBefore, InventoryDiesAfter, BmcDies];
    for occasion in OCCASIONS {
        let (_, steps) = interrupted(occasion, None);
        for mishap in steps.into_iter().flat_map(|step| mishaps.map(|mishap| (step, mishap))) {
            let (world, _) = interrupted(occasion, Some(mishap));
            let case = format!("{occasion:?} {mishap:?}: {:?}", world.answer());
            assert_eq!(world.machine.flashes, ["bmc", "bios"], "{case}");
            assert_eq!(
                [world.record.version_of("bmc"), world.record.version_of("bios")],
                [Some("2"); 2],
                "{case}"
            );
            assert!(
                world.record.shown.drift.is_empty() && world.record.failure().is_none(),
                "{case}"
            );
            let most_boots = if matches!(mishap.1, InventoryDiesBefore | BmcDies) { 2 } else { 1 };
            assert!(world.machine.boots <= most_boots, "{case}");
        }
    }
}

#[test]
fn after_the_loss_of_the_store_nothing_is_flashed_twice_and_what_is_unproved_waits_for_a_retry() {
    let (_, steps) = interrupted(Occasion::Preparing, None);
    for step in steps {
        let (mut world, _) = interrupted(Occasion::Preparing, Some((step, StoreLost)));
        if let Some(failure) = world.record.failure() {
            assert!(failure.contains("the store was lost"), "{step}: {failure}");
            world.host.retry_id = "again".into();
        }
        world.run(HOUR);
        assert_eq!(world.machine.flashes, ["bmc", "bios"], "{step}");
        assert!(world.record.failure().is_none() && !world.record.shown.log.flashing, "{step}");
    }
}
