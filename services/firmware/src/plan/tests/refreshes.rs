//! How often a host is read.

use rackwright_proto::inventory::v1::Occasion;

use super::world::{HOUR, MINUTE, World};
use crate::peers::Phase;

/// It was read half an hour ago, and its BIOS has changed since.
fn changed_unseen() -> World {
    let mut world = World::live();
    world.run(35 * MINUTE);
    world.machine.settings.insert("Turbo".into(), "Off".into());
    world.machine.versions.insert("bios".into(), "2".into());
    world.run(MINUTE);
    assert_eq!(world.record.version_of("bios"), Some("1"));
    world
}

#[test]
fn a_host_of_which_nothing_is_wanted_is_read_once_an_hour() {
    type Wish = fn(&mut World);
    let cases: [(Wish, usize); 4] = [
        (|_| {}, 1),
        (|it| it.want_settings([]), 1),
        (|it| it.want_settings([("Turbo", "On")]), 12),
        (|it| it.assign(&[("bios", "1")], []), 12),
    ];
    for (wish, readings) in cases {
        let mut world = World::live();
        wish(&mut world);
        world.run(HOUR + 2 * MINUTE);
        let steps = world.steps;
        world.run(3 * HOUR);
        assert_eq!(world.steps - steps, 3 * readings);
    }
}

#[test]
fn a_new_wish_is_judged_by_a_new_reading() {
    let mut world = changed_unseen();
    world.want_settings([("Turbo", "On")]);
    world.run_until(MINUTE, |it| it.record.shown.settings.observed_generation == 1);
    assert!(world.record.shown.settings.change_detected);

    let mut world = changed_unseen();
    world.want_updates(&[("bios", "3")]);
    world.run_until(MINUTE, |it| it.record.shown.updates.observed_generation == 1);
    assert_eq!(world.record.version_of("bios"), Some("2"));
}

#[test]
fn a_host_that_is_switched_restarted_or_put_to_another_use_is_read_soon() {
    let changes: [fn(&mut World); 3] = [
        |it| it.host.powered_on ^= true,
        |it| it.ask(Occasion::PowerOn),
        |it| it.host.phase = Phase::Other,
    ];
    for change in changes {
        let mut world = changed_unseen();
        change(&mut world);
        world.run(5 * MINUTE);
        assert_eq!(world.record.version_of("bios"), Some("2"));
    }
}
