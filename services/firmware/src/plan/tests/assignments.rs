//! What a rollout assigns, beside the host's own intents.

use rackwright_proto::change::v1::AssignmentState::{self, *};
use rackwright_proto::change::v1::Disruption;
use rackwright_proto::hardware::v1::BiosAttribute;
use rackwright_proto::inventory::v1::Occasion;
use rackwright_proto::maintenance::v1::{ClaimState, Report};

use super::world::{HOUR, MINUTE, World, texts};
use crate::step::Step;

pub const IMAGES: [(&str, &str); 3] = [("nic:a", "2"), ("bios", "2"), ("bmc", "2")];
pub const TURBO_OFF: [(&str, &str); 1] = [("Turbo", "Off")];

/// Provisioned, and without a policy.
pub fn provisioned() -> World {
    World::preparing().available().provisioned()
}

/// Runs for an hour, and returns the status's message.
#[track_caller]
fn reaches(world: &mut World, state: AssignmentState) -> String {
    world.run(HOUR);
    assert_eq!(world.status().state(), state, "{}", world.status().message);
    world.status().message
}

#[track_caller]
fn after_window(world: &mut World, state: AssignmentState) -> String {
    reaches(world, Claimed);
    world.open_window();
    reaches(world, state)
}

fn is_untouched(world: &World) -> bool {
    let machine = &world.machine;
    machine.flashes.is_empty() && machine.patches.is_empty() && machine.boots == 0
}

#[test]
fn it_needs_no_policy_shares_one_reboot_and_never_shows_as_the_hosts_own() {
    let mut world = provisioned();
    world.gateway_up = false;
    world.assign(&IMAGES, TURBO_OFF);
    reaches(&mut world, Claimed);
    let status = world.status();
    assert_eq!(status.disruption(), Disruption::Reboot);
    assert!(status.claim_owners == ["firmware"] && is_untouched(&world));

    world.open_window();
    world.run_until(HOUR, |world| {
        let shown = &world.record.shown;
        assert!(shown.log.updates.is_empty() && !shown.log.flashing && shown.drift.is_empty());
        assert!(!shown.settings.change_detected && !shown.updates.change_detected);
        // A time without a version would mark one of the host's own flashes as under way.
        for it in &shown.log.components {
            assert_eq!(it.update_time.is_none(), it.last_version_flashed.is_empty());
        }
        false
    });
    reaches(&mut world, Done);
    assert_eq!(world.machine.flashes, ["bmc", "bios", "nic:a"]);
    assert_eq!(world.reports, [Report::Staged, Report::Verified]);
    assert!(world.record.shown.log.components.iter().all(|it| it.current_version == "2"));

    world.assignment = None;
    world.run(HOUR);
    assert_eq!((world.machine.settings["Turbo"].as_str(), world.machine.boots), ("Off", 1));
    assert!(world.record.flashes.is_empty() && world.claim.is_none() && !world.answer().hold);
    for it in &world.record.shown.log.components {
        assert!(it.last_version_flashed == "2" && it.update_time.is_some(), "{it:?}");
    }
}

#[test]
fn an_available_host_gets_it_at_once_and_what_it_has_is_skipped() {
    let mut world = World::preparing().available();
    world.assign(&[("bios", "2"), ("bmc", "1")], [("Turbo", "Off"), ("Cache", "1 MB")]);
    world.run_until(HOUR, |world| world.claim.is_some());
    reaches(&mut world, Done);
    assert_eq!(world.machine.patches, [["Turbo"]]);
    assert!(world.machine.flashes == ["bios"] && world.machine.boots == 1 && world.has_passed());
}

#[test]
fn done_is_said_only_from_a_new_reading() {
    let mut world = provisioned();
    world.assign(&[("bios", "1")], [("Turbo", "On")]);
    reaches(&mut world, Done);
    assert!(world.claim.is_none() && is_untouched(&world));

    world.machine.settings.insert("Turbo".into(), "Off".into());
    world.assign(&[("bios", "1")], [("Turbo", "On")]);
    reaches(&mut world, Claimed);
}

#[test]
fn the_hosts_own_intents_join_only_under_their_policy() {
    for (mut world, flashes, retries) in [(provisioned(), 1, "3"), (World::live(), 2, "9")] {
        world.want_updates(&[("nic:a", "2")]);
        world.want_settings([("Retries", "9")]);
        world.assign(&[("bios", "2")], TURBO_OFF);
        after_window(&mut world, Done);
        let machine = &world.machine;
        assert_eq!(
            (machine.flashes.len(), machine.settings["Retries"].as_str()),
            (flashes, retries)
        );
        assert_eq!((machine.boots, machine.patches.len(), world.record.failure()), (1, 1, None));
    }
}

#[test]
fn a_users_reboot_does_only_the_hosts_own_work() {
    let mut world = World::live();
    world.assign(&IMAGES, TURBO_OFF);
    reaches(&mut world, Claimed);
    world.ask(Occasion::PowerOn);
    reaches(&mut world, Claimed);
    assert!(world.has_passed() && is_untouched(&world));

    world.want_settings([("Retries", "9")]);
    world.ask(Occasion::PowerOn);
    reaches(&mut world, Claimed);
    assert!(world.machine.patches == [["Retries"]] && world.machine.flashes.is_empty());
}

#[test]
fn conflicts_and_what_does_not_exist_are_refused() {
    type Case = (fn(&mut World), &'static str);
    let cases: [Case; 7] = [
        (|it| it.want_settings([("Turbo", "On")]), "give Turbo another value"),
        (|it| it.want_updates(&[("bios", "3")]), "give bios another image, not 2"),
        (
            |it| {
                it.want_updates(&[("bios", "2")]);
                it.updates.spec.updates[0].version = "3".into();
            },
            "give bios version 3, not 2",
        ),
        (|it| it.assign(&[("nic:b", "2")], TURBO_OFF), "there is no nic:b, only bios"),
        (|it| it.assign(&[], [("Turbu", "Off")]), "Turbu is not a setting"),
        (|it| it.assign(&[], [("Retries", "99")]), "from 0 to 20"),
        (|it| it.host.inaccessible = Some("the host is detached".into()), "is detached"),
    ];
    for (spoil, cause) in cases {
        let mut world = provisioned();
        world.assign(&[("bios", "2")], TURBO_OFF);
        spoil(&mut world);
        let message = reaches(&mut world, Refused);
        assert!(message.contains(cause), "{message}");
        assert_eq!(world.forecast()[1].problems, [message]);
        assert!(world.claim.is_none() && is_untouched(&world) && world.answer().failure.is_empty());
    }
}

#[test]
fn a_conflict_that_comes_and_goes_takes_the_claim_along() {
    let mut world = provisioned();
    world.assign(&[], TURBO_OFF);
    reaches(&mut world, Claimed);
    world.want_settings([("Turbo", "On")]);
    reaches(&mut world, Refused);
    assert!(world.claim.is_none());
    world.want_settings(TURBO_OFF);
    after_window(&mut world, Done);
}

#[test]
fn an_image_that_the_host_wants_too_is_flashed_once() {
    for mut world in [provisioned(), World::live()] {
        world.want_updates(&[("bios", "2")]);
        world.assign(&[("bios", "2")], []);
        after_window(&mut world, Done);
        (world.assignment, world.policy) = (None, World::live().policy);
        world.ask(Occasion::PowerOn);
        world.run(HOUR);
        assert!(world.machine.flashes == ["bios"] && !world.record.shown.updates.change_detected);
    }
}

#[test]
fn a_wrong_checksum_fails_before_any_claim() {
    let mut world = provisioned();
    world.assign(&IMAGES, TURBO_OFF);
    world.assignment.as_mut().unwrap().spec.updates[0].checksum = "0".repeat(64);
    world.run_until(HOUR, |world| world.claim.is_some());
    assert!(world.claim.is_none() && is_untouched(&world));
    assert_eq!(reaches(&mut world, Failed), "cannot update nic:a: wrong checksum (tried 3 times)");
}

#[test]
fn a_failure_stays_until_the_assignment_goes_and_a_new_one_gets_new_tries() {
    type Spoil = fn(&mut World);
    let cases: [(Spoil, &str); 2] = [
        (|it| it.assign(&[("bios", "bad")], TURBO_OFF), "not signed"),
        (|it| it.machine.ignores_settings = true, "Turbo needs a licence"),
    ];
    for (spoil, cause) in cases {
        let mut world = provisioned();
        world.assign(&[], TURBO_OFF);
        spoil(&mut world);
        let message = after_window(&mut world, Failed);
        assert!(message.contains(cause) && world.answer().failure == message, "{message}");

        let (boots, patches) = (world.machine.boots, world.machine.patches.len());
        world.host.retry_id = "again".into();
        world.restart();
        reaches(&mut world, Failed);
        assert_eq!((world.machine.boots, world.machine.patches.len()), (boots, patches));
        assert!(world.claim.is_none());

        world.assignment = None;
        world.run(MINUTE);
        assert_eq!(world.answer().failure, "");
        world.machine.ignores_settings = false;
        world.assign(&[("bios", "2")], TURBO_OFF);
        after_window(&mut world, Done);
    }
}

#[test]
fn a_version_that_goes_back_for_good_fails_it_before_the_next_image() {
    let mut world = World::preparing().available();
    world.assign(&IMAGES, []);
    world.run_until(HOUR, |world| world.record.version_of("bmc") == Some("2"));
    world.machine.versions.insert("bmc".into(), "1".into());
    assert_eq!(reaches(&mut world, Failed), "bmc went back from 2 to 1");
    assert_eq!(world.machine.flashes, ["bmc"]);
}

#[test]
fn the_error_of_a_flash_that_may_still_run_outlasts_its_assignment() {
    let mut world = provisioned();
    world.machine.never_finishes = true;
    world.assign(&[("bios", "2")], []);
    after_window(&mut world, Working);
    reaches(&mut world, Failed);
    assert_eq!(world.reports, [Report::Failed]);
    world.assignment = None;
    world.run(HOUR);
    assert!(world.answer().failure.contains("may still be flashing"));
    world.assign(&[("bios", "2")], []);
    assert!(reaches(&mut world, Refused).contains("may still be flashing"));
}

#[test]
fn deleting_it_follows_the_flash_to_its_end_and_takes_back_the_settings() {
    let mut world = provisioned();
    world.assign(&[("bios", "2")], TURBO_OFF);
    reaches(&mut world, Claimed);
    world.open_window();
    world.run_until(HOUR, |world| !world.machine.patches.is_empty());
    world.assignment = None;
    world.run(HOUR);
    assert_eq!((world.record.version_of("bios"), world.machine.boots), (Some("2"), 1));
    assert!(world.machine.settings["Turbo"] == "On" && world.claim.is_none());
}

#[test]
fn a_window_that_ends_early_leaves_the_rest_to_the_next() {
    let mut world = provisioned();
    world.assign(&[("bios", "2")], TURBO_OFF);
    reaches(&mut world, Claimed);
    world.open_window();
    world.run_until(HOUR, |world| !world.machine.patches.is_empty());
    world.claim.as_mut().unwrap().state = ClaimState::Failed;
    after_window(&mut world, Done);
    assert_eq!((world.machine.flashes.len(), world.machine.boots), (1, 1));
}

/// The new BIOS has Eco, and neither Retries nor a Turbo that can be on.
fn before_a_new_schema(is_known: bool) -> World {
    let mut world = provisioned();
    let turbo = world.attributes["Turbo"].clone();
    let only_off = BiosAttribute { allowable_values: vec!["Off".into()], ..turbo.clone() };
    world.new_attributes = Some([("Eco".into(), turbo), ("Turbo".into(), only_off)].into());
    world.machine.new_settings = Some(texts([("Eco", "Off"), ("Turbo", "Off")]));
    world.knows_new_attributes = is_known;
    world
}

#[test]
fn settings_are_checked_against_the_new_bios_once_some_host_runs_it() {
    let mut world = before_a_new_schema(true);
    world.assign(&[("bios", "2")], [("Turbo", "On")]);
    assert!(reaches(&mut world, Refused).starts_with("with BIOS 2, Turbo cannot be"));
    world.assign(&[("bios", "2")], [("Eco", "On"), ("Turbo", "Off")]);
    assert_eq!(world.forecast()[1].notes, ["Eco needs BIOS 2, and so a second boot"]);
    after_window(&mut world, Done);
    assert_eq!(world.machine.patches, [["Turbo"], ["Eco"]]);
    assert_eq!(world.reports, [Report::Staged, Report::RebootAgain, Report::Verified]);
}

#[test]
fn an_unknown_new_bios_is_not_trusted_to_bring_a_setting_or_to_keep_one() {
    let mut world = before_a_new_schema(false);
    world.assign(&[("bios", "2")], [("Eco", "On")]);
    assert!(reaches(&mut world, Refused).contains("no such server runs BIOS 2 yet"));
    world.assign(&[("bios", "2")], [("Retries", "9")]);
    assert!(after_window(&mut world, Failed).starts_with("Retries is not a setting"));
    assert_eq!(world.machine.boots, 1);
}

#[test]
fn its_claim_waits_for_the_rollouts_window_and_keeps_its_spec_in_that() {
    let leaders = |world: &World| world.claim.as_ref().unwrap().spec.expected_owners.clone();
    let mut world = World::live();
    world.want_settings([("Retries", "9")]);
    world.run(MINUTE);
    assert!(leaders(&world).is_empty());
    world.assign(&[("bios", "2")], []);
    world.run(MINUTE);
    assert_eq!(leaders(&world), ["rollout/spring"]);

    // Maintenance loses its store.
    world.claim = None;
    world.run(MINUTE);
    assert_eq!(leaders(&world), ["rollout/spring"]);
    world.assignment = None;
    world.run(MINUTE);
    assert!(leaders(&world).is_empty());

    world.assign(&[("bios", "2")], []);
    world.machine.never_finishes = true;
    reaches(&mut world, Claimed);
    world.open_window();
    world.run(MINUTE);
    world.assignment = None;
    world.run(10 * MINUTE);
    let renewal = world.memory.last_like(&Step::FileClaim { expected_owners: Vec::new() }).unwrap();
    assert!(renewal.fault.is_none() && world.now < renewal.at + 4 * MINUTE);
}

#[test]
fn a_window_that_its_own_claim_has_joined_already_does_only_the_hosts_own_work() {
    let mut world = World::live();
    world.want_settings([("Retries", "9")]);
    world.run(MINUTE);
    world.claim.as_mut().unwrap().state = ClaimState::Waiting;
    world.assign(&[("bios", "2")], TURBO_OFF);
    assert!(reaches(&mut world, Unspecified).contains("not the rollout's"));

    world.open_window();
    reaches(&mut world, Claimed);
    assert!(world.machine.patches == [["Retries"]] && world.machine.flashes.is_empty());
    after_window(&mut world, Done);
    assert!(world.machine.flashes == ["bios"] && world.machine.boots == 2);
}

#[test]
fn it_is_claimed_only_once_its_claim_waits_for_the_rollout() {
    let mut world = World::live();
    world.want_settings([("Retries", "9")]);
    world.run(MINUTE);
    world.assign(&[("bios", "2")], []);
    world.run_until(HOUR, |world| {
        let is_claimed = world.status().state() == Claimed;
        assert!(!is_claimed || world.seen_claim().spec.expected_owners == ["rollout/spring"]);
        is_claimed
    });
    assert_eq!(world.status().state(), Claimed);
}

#[test]
fn a_hold_whose_assignment_never_comes_back_lasts_as_long_as_a_flash_may() {
    let mut world = provisioned();
    world.assign(&[("bios", "2")], []);
    reaches(&mut world, Claimed);
    world.open_window();
    world.run_until(HOUR, |world| world.images_sent() == 1);
    world.lose_store();
    world.run(HOUR - MINUTE);
    assert!(world.answer().hold && world.claim.is_some());
    world.run(2 * MINUTE);
    assert!(!world.answer().hold && world.claim.is_none());
}
