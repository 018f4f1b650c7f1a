//! What a preview tells.

use rackwright_proto::change::v1::{Disruption, Forecast};

use super::assignments::provisioned;
use super::world::{MINUTE, World};

fn lines(forecast: &Forecast) -> Vec<String> {
    let differences = forecast.differences.iter();
    differences.map(|it| format!("{}: {} > {}", it.subject, it.current, it.wanted)).collect()
}

#[test]
fn own_and_assigned_changes_are_told_apart() {
    let mut world = provisioned();
    world.want_updates(&[("nic:a", "2")]);
    world.want_settings([("Retries", "9")]);
    world.assign(&[("bios", "2"), ("bmc", "1")], [("Turbo", "Off"), ("Cache", "1 MB")]);
    let [own, assigned] = world.forecast();
    assert_eq!(lines(&own), ["firmware nic:a: 1 > a new image", "BIOS setting Retries: 3 > 9"]);
    assert_eq!((own.disruption(), &*own.claim_owner), (Disruption::Unspecified, ""));
    assert_eq!(lines(&assigned), ["firmware bios: 1 > 2", "BIOS setting Turbo: On > Off"]);
    assert_eq!((assigned.disruption(), &*assigned.claim_owner), (Disruption::Reboot, "firmware"));

    world.policy = World::live().policy;
    assert_eq!(world.forecast()[0].claim_owner, "firmware");
}

#[test]
fn an_available_host_needs_no_claim_and_a_matching_one_nothing() {
    let mut world = World::preparing();
    world.run(MINUTE);
    world.assign(&[("bios", "2")], []);
    let [_, assigned] = world.forecast();
    assert_eq!((assigned.disruption(), &*assigned.claim_owner), (Disruption::Reboot, ""));
    world.assign(&[("bios", "1")], [("Turbo", "On")]);
    assert_eq!(world.forecast(), [Forecast::default(), Forecast::default()]);
}

#[test]
fn passwords_are_problems_and_are_not_quoted() {
    let mut world = provisioned();
    world.want_settings([("Setup7", "hunter2")]);
    world.assign(&[], [("Setup7", "hunter3"), ("AdminPassword", "hunter4")]);
    let forecasts = world.forecast();
    assert!(forecasts.iter().all(|it| !it.problems.is_empty()));
    assert!(!format!("{forecasts:?}").contains("hunter"));
}
