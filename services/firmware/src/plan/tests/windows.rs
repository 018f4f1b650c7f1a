//! Changes on a host that has an operating system.

use std::time::SystemTime;

use rackwright_proto::inventory::v1::Occasion;
use rackwright_proto::maintenance::v1::{ClaimState, Report};

use super::world::{HOUR, MINUTE, World};

fn waiting() -> World {
    let mut world = World::live();
    world.want_settings([("Turbo", "Off")]);
    world.want_updates(&[("bios", "2")]);
    world.run(HOUR);
    assert!(world.machine.flashes.is_empty() && world.machine.patches.is_empty());
    assert_eq!(world.record.shown.activity, "waiting for a reboot");
    world
}

fn is_changed(world: &World) -> bool {
    world.machine.versions["bios"] == "2" && world.machine.settings["Turbo"] == "Off"
}

#[test]
fn changes_wait_for_a_window_and_share_its_one_reboot() {
    let mut world = waiting();
    world.open_window();
    world.run(HOUR);
    assert_eq!(
        (&world.reports[..], world.machine.boots),
        (&[Report::Staged, Report::Verified][..], 1)
    );
    assert!(is_changed(&world) && world.claim.is_none() && !world.answer().hold);
}

#[test]
fn further_reboots_happen_inside_the_same_window() {
    let mut world = waiting();
    world.machine.one_job_per_boot = true;
    world.open_window();
    world.run(HOUR);
    assert_eq!(world.reports, [Report::Staged, Report::RebootAgain, Report::Verified]);
    assert!(is_changed(&world));
}

#[test]
fn a_users_reboot_does_as_well_but_only_for_what_the_policy_allows() {
    let mut world = waiting();
    world.policy.updates = 0;
    world.ask(Occasion::PowerOn);
    world.run(HOUR);
    assert_eq!((world.machine.settings["Turbo"].as_str(), world.machine.boots), ("Off", 1));
    assert!(world.has_passed() && world.machine.flashes.is_empty() && world.claim.is_none());
}

#[test]
fn nothing_begins_on_a_host_that_a_user_has_taken_down() {
    let mut world = waiting();
    world.host.taken_down = true;
    world.open_window();
    world.run(HOUR);
    assert!(world.machine.flashes.is_empty() && world.answer().failure.is_empty());
}

#[test]
fn a_window_that_ends_without_its_reboot_is_not_made_to_reboot() {
    let mut world = waiting();
    world.open_window();
    world.run_until(HOUR, |world| !world.machine.patches.is_empty());
    world.claim.as_mut().unwrap().state = ClaimState::Verifying;
    world.want_settings([]);
    world.run(HOUR);
    assert_eq!((world.machine.boots, world.claim.as_ref().unwrap().state), (0, ClaimState::Queued));

    // The staged image is verified in the next, and the settings that nobody wants are taken back.
    world.open_window();
    world.run(HOUR);
    assert_eq!((world.machine.flashes.len(), world.record.version_of("bios")), (1, Some("2")));
    assert_eq!((world.machine.settings["Turbo"].as_str(), world.machine.boots), ("On", 1));
}

#[test]
fn a_bad_image_leaves_the_window_but_a_flash_that_hangs_fails_it() {
    let mut world = waiting();
    world.want_updates(&[("bios", "bad")]);
    world.open_window();
    world.run(HOUR);
    assert!(
        world.reports.is_empty() && world.claim.is_none() && !world.answer().failure.is_empty()
    );

    let mut world = waiting();
    world.machine.never_finishes = true;
    world.open_window();
    world.run(2 * HOUR);
    assert_eq!((&world.reports[..], world.machine.boots), (&[Report::Failed][..], 0));
}

#[test]
fn nothing_lets_go_of_a_host_while_its_flash_may_be_under_way() {
    let upsets: [fn(&mut World); 4] = [
        |world| world.host.leaving = true,
        |world| world.host.paused = true,
        |world| world.claim = None,
        |world| world.lose_store(),
    ];
    for (index, upset) in upsets.into_iter().enumerate() {
        for occasion in [Occasion::Window, Occasion::PowerOn] {
            let mut world = waiting();
            world.machine.never_finishes = true;
            if occasion == Occasion::Window {
                world.open_window()
            } else {
                world.ask(occasion)
            }
            world.run(MINUTE);
            upset(&mut world);
            world.run(18 * MINUTE);
            let lapse = SystemTime::try_from(world.answer().deadline.unwrap()).unwrap();
            assert!(world.answer().hold && lapse > world.now, "{index} {occasion:?}");
        }
    }
}

#[test]
fn a_deletion_waits_for_the_boot_that_applies_an_image() {
    let mut world = waiting();
    world.ask(Occasion::PowerOn);
    world.run_until(HOUR, |world| world.machine.boots == 1);
    world.host.leaving = true;
    world.run_until(HOUR, World::has_passed);
    assert!(is_changed(&world));
}

#[test]
fn a_users_reboot_is_not_stretched_by_a_fence_or_by_a_later_edit() {
    let mut world = waiting();
    world.want_updates(&[("bios", "2"), ("bmc", "2")]);
    world.ask(Occasion::PowerOn);
    for taken_down in [false, true, false] {
        world.host.taken_down = taken_down;
        world.run(MINUTE / 12);
    }
    world.run(HOUR);
    assert_eq!(world.machine.flashes, ["bmc"]);

    world.ask(Occasion::PowerOn);
    world.run_until(HOUR, |world| world.machine.boots == 1);
    world.want_settings([("Retries", "9")]);
    world.run(HOUR);
    assert_eq!((world.machine.boots, world.record.shown.drift.len()), (1, 1));
}
