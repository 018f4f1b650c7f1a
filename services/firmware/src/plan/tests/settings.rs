//! BIOS settings on a host that is being prepared.

use super::world::{HOUR, MINUTE, World};

#[test]
fn only_what_differs_is_sent_and_then_nothing_is_written() {
    let mut world = World::preparing();
    world.want_settings([("Turbo", "Off"), ("Retries", "3")]);
    world.run_until(HOUR, World::has_passed);
    assert_eq!((&world.machine.patches[..], world.machine.boots), (&[vec!["Turbo".into()]][..], 1));
    assert_eq!(world.machine.settings["Turbo"], "Off");
    assert!(!world.record.shown.settings.change_detected);

    world.run(MINUTE);
    let (saves, steps) = (world.saves, world.steps);
    world.run(HOUR);
    assert_eq!((world.saves, world.steps), (saves, steps + 12));
}

#[test]
fn one_invalid_setting_keeps_all_from_being_sent_and_the_host_is_told_why() {
    let cases = [
        ("Turbo", "Maybe", r#"Turbo cannot be "Maybe": it takes one of "On", "Off""#),
        ("Retries", "21", "it takes a plain whole number from 0 to 20"),
        ("Retries", "07", "it takes a plain whole number from 0 to 20"),
        ("Cache", "2 MB", "Cache is read-only"),
        ("turbo", "Off", "turbo is not a setting of this BIOS (Turbo is); schema-1 lists them"),
        ("AdminPassword", "hunter2", "AdminPassword is a password"),
        ("Setup7", "hunter2", "Setup7 is a password"),
    ];
    for (name, value, message) in cases {
        let mut world = World::preparing();
        world.want_settings([("Turbo", "Off"), ("Retries", "5"), (name, value)]);
        world.run(HOUR);
        let answer = world.answer();
        assert!(answer.warning.contains(message), "{}", answer.warning);
        assert!(!format!("{answer:?} {:?}", world.record.shown.drift).contains("hunter2"));
        assert!(
            world.has_passed() && answer.failure.is_empty() && world.machine.patches.is_empty()
        );
    }
}

#[test]
fn a_setting_that_does_not_take_is_given_up_with_the_bmcs_words_until_a_retry() {
    let mut world = World::preparing();
    world.machine.ignores_settings = true;
    world.want_settings([("Turbo", "Off")]);
    world.run(24 * HOUR);
    assert_eq!(world.machine.boots, 2);
    let failure = world.answer().failure;
    assert!(
        failure.ends_with(r#"Turbo is "On", not "Off"; the BMC says: Turbo needs a licence"#),
        "{failure}"
    );

    (world.machine.ignores_settings, world.host.retry_id) = (false, "again".into());
    world.run(HOUR);
    assert_eq!((world.machine.boots, world.answer().failure.as_str()), (3, ""));
}

#[test]
fn drift_is_mended_on_an_idle_host_and_only_shown_on_a_live_one() {
    for (mut world, boots) in [(World::preparing(), 1), (World::live(), 0)] {
        world.policy = Default::default();
        world.want_settings([("Turbo", "On")]);
        world.run(HOUR);
        world.machine.settings.insert("Turbo".into(), "Off".into());
        world.run(HOUR);
        assert_eq!(
            (world.machine.boots, world.record.shown.drift.len() as u32),
            (boots, 1 - boots)
        );
        assert!(world.claim.is_none());
    }
}

#[test]
fn a_setting_that_keeps_clearing_itself_is_not_repaired_for_ever() {
    let mut world = World::preparing();
    world.want_settings([("Turbo", "Off")]);
    for _ in 0..6 {
        world.machine.settings.insert("Turbo".into(), "On".into());
        world.run(HOUR / 2);
    }
    assert_eq!(world.machine.boots, 3);
    assert!(world.answer().failure.ends_with("lost its settings 3 times: Turbo"));
}
