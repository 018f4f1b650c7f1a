//! Firmware images on a host that is being prepared.

use super::world::{HOUR, MINUTE, World};

fn updated(updates: &[(&str, &str)], change: impl FnOnce(&mut World)) -> World {
    let mut world = World::preparing();
    world.want_updates(updates);
    change(&mut world);
    world.run(6 * HOUR);
    world
}

#[test]
fn the_bmc_goes_first_and_the_rest_shares_one_boot_with_the_settings() {
    let all = [("nic:a", "4"), ("bios", "3"), ("bmc", "2")];
    let world = updated(&all, |world| world.want_settings([("Turbo", "Off")]));
    assert_eq!(world.machine.flashes, ["bmc", "bios", "nic:a"]);
    assert_eq!((world.machine.boots, world.machine.bmc_restarts), (1, 0));
    assert!(world.answer().activity.starts_with("bmc went from 1 to 2; bios went from 1 to 3"));
    let log = &world.record.shown.log;
    assert_eq!((&log.updates, log.flashing), (&world.updates.spec.updates, false));
    let bios = &log.components[0];
    assert_eq!(
        [&bios.initial_version, &bios.current_version, &bios.last_version_flashed],
        ["1", "3", "3"]
    );
}

#[test]
fn a_bmc_that_takes_one_job_at_a_time_gets_a_boot_for_each() {
    let world = updated(&[("bios", "2"), ("nic:a", "2")], |world| {
        world.machine.one_job_per_boot = true;
        world.want_settings([("Turbo", "Off")]);
    });
    assert_eq!((world.machine.boots, world.answer().failure.as_str()), (3, ""));
    assert_eq!(world.machine.settings["Turbo"], "Off");
}

#[test]
fn a_bmc_that_does_not_restart_by_itself_is_restarted_once() {
    let world = updated(&[("bmc", "2")], |world| world.machine.waits_for_reset = true);
    assert_eq!((world.machine.bmc_restarts, world.machine.boots), (1, 0));
    assert_eq!(world.record.version_of("bmc"), Some("2"));
}

#[test]
fn a_failed_read_is_not_taken_for_the_restart_that_a_bmc_needs() {
    let world = updated(&[("bmc", "2")], |world| {
        world.machine.waits_for_reset = true;
        world.run_until(HOUR, |world| world.situation() == "waiting for the new bmc version");
        world.machine.away_until = Some(world.now + MINUTE);
    });
    assert_eq!((world.machine.bmc_restarts, world.record.version_of("bmc")), (1, Some("2")));
}

#[test]
fn a_bad_image_costs_no_boot_and_stops_what_follows_until_it_is_replaced() {
    let mut world = updated(&[("bios", "bad"), ("nic:a", "2")], |_| {});
    assert_eq!(world.answer().failure, "cannot update bios: not signed (tried 3 times)");
    assert_eq!((world.machine.boots, world.machine.flashes.len()), (0, 0));
    assert!(
        world.record.shown.log.updates.is_empty() && world.record.shown.updates.change_detected
    );

    world.want_updates(&[("bios", "2"), ("nic:a", "2")]);
    world.run(HOUR);
    assert_eq!((world.answer().failure.as_str(), world.machine.flashes.len()), ("", 2));
}

#[test]
fn a_wrong_checksum_or_an_unknown_nic_sends_nothing() {
    let world =
        updated(&[("bios", "2")], |world| world.updates.spec.updates[0].checksum = "0".repeat(64));
    assert!(world.answer().failure.contains("wrong checksum") && world.machine.flashes.is_empty());
    let world = updated(&[("nic:b", "2")], |_| {});
    assert!(world.answer().warning.ends_with("there is no nic:b, only bios, bmc, nic:a"));
    assert_eq!(world.machine.boots, 0);
}

#[test]
fn a_finished_task_without_a_new_version_is_a_failure_and_is_not_repeated() {
    let mut world = updated(&[("bios", "1")], |_| {});
    assert!(world.answer().failure.contains("it still runs 1"));
    world.want_settings([("Turbo", "Off")]);
    world.run(HOUR);
    world.updates.spec.updates[0].version = "1".into();
    world.run(HOUR);
    assert_eq!((world.answer().failure.as_str(), world.machine.flashes.len()), ("", 1));
}

#[test]
fn only_the_stated_version_counts_as_success() {
    let world =
        updated(&[("bios", "2")], |world| world.updates.spec.updates[0].version = "3".into());
    assert_eq!(world.answer().failure, "cannot update bios: it now runs 2, and not 3");
}

#[test]
fn a_url_is_flashed_once_even_if_it_leaves_the_spec_or_the_store_is_lost() {
    let mut world = updated(&[("bios", "2")], |_| {});
    for updates in [&[][..], &[("bios", "2")], &[("bios", "bad")], &[("bios", "2")]] {
        world.want_updates(updates);
        world.run(HOUR);
    }
    let log = world.record.shown.log.clone();
    world.lose_store();
    world.run(HOUR);
    assert_eq!((world.machine.flashes.len(), &world.record.shown.log), (1, &log));
}

#[test]
fn nothing_is_flashed_until_kubernetes_has_recorded_it() {
    let world = updated(&[("bios", "2")], |world| world.gateway_up = false);
    assert!(world.machine.flashes.is_empty());
    assert!(world.answer().failure.ends_with("waiting for Kubernetes to record the bios update"));
}

#[test]
fn somebody_elses_pending_job_gets_a_whole_boot_first() {
    let world = updated(&[("bios", "2")], |world| world.machine.has_foreign_job = true);
    assert_eq!((world.machine.boots, world.record.version_of("bios")), (2, Some("2")));
}

#[test]
fn an_update_whose_task_vanishes_is_judged_by_its_version_and_sent_again_once_at_most() {
    let world = updated(&[("bios", "2")], |world| world.machine.forgets_tasks = true);
    assert_eq!((world.machine.flashes.len(), world.answer().failure.as_str()), (1, ""));
    let world = updated(&[("bios", "1")], |world| world.machine.forgets_tasks = true);
    assert_eq!(world.machine.flashes.len(), 2);
}
