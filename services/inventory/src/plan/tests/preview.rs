use rackwright_proto::inventory::v1::{Consequence, Detach, SecretReference};

use super::raid::{hardware_raid, mirror};
use super::world::{EVERY_PATH, MINUTE, World, image};
use crate::plan::preview;

fn consequences(world: &World) -> Vec<Consequence> {
    preview(world.host.clone(), world.facts.rival.clone(), world.facts.timing, world.facts.now)
}

fn messages(world: &World, wanted: impl Fn(&Consequence) -> bool) -> Vec<String> {
    consequences(world).into_iter().filter(wanted).map(|it| it.message).collect()
}

fn arriving(mut world: World) -> World {
    world.lose_store();
    world.facts.secrets.0.clear();
    world
}

#[test]
fn a_settled_host_would_only_be_watched() {
    for address in EVERY_PATH {
        let mut available = World::at(address);
        available.run(MINUTE);
        assert_eq!(consequences(&arriving(available)), []);
        assert_eq!(consequences(&arriving(World::at(address).installed())), []);
    }
}

#[test]
fn it_foretells_each_power_change_of_a_new_host() {
    for address in EVERY_PATH {
        let world = World::at(address).with(|spec| spec.image = image("one"));
        assert_eq!(messages(&world, |it| it.erases), ["clean the disks, and write the image"]);
        let foretold = messages(&world, |it| it.disrupts);
        assert_eq!(foretold, ["power on", "cut the power", "power on"]);
        assert_eq!(world.installed().machine.resets.len(), foretold.len());
    }
}

#[test]
fn it_shows_what_a_difference_between_spec_and_status_would_cost() {
    let changed = |change: &dyn Fn(&mut World)| {
        let mut world = arriving(World::provisioned());
        change(&mut world);
        messages(&world, |it| {
            it.erases || it.message.contains("error") || it.message == "shut down"
        })
    };
    assert_eq!(changed(&|world| world.change(|spec| spec.online = false)), ["shut down"]);
    assert_eq!(changed(&World::delete), ["clean the disks (metadata erased)"]);
    let detached = changed(&|world| {
        world.change(|spec| spec.detach = Some(Detach::default()));
        world.delete();
    });
    assert!(detached.is_empty());
    assert_eq!(
        changed(&|world| world.facts.rival = Some("it belongs to another".into())),
        ["report an error: it belongs to another"]
    );
    let reinstalled = changed(&|world| {
        world.change(|spec| {
            spec.user_data = Some(SecretReference { name: "unsent".into(), namespace: "".into() });
            (spec.image, spec.raid) = (image("two"), hardware_raid([mirror("new")]));
        })
    });
    assert_eq!(
        reinstalled,
        [
            "clean the disks (metadata erased)",
            "build the RAID volumes, unless they match already",
            "clean the disks, and write the image"
        ]
    );
}

#[test]
fn a_host_can_be_previewed_in_the_middle_of_any_work() {
    let mut world = World::new().with(|spec| spec.image = image("one"));
    while world.machine.writes == 0 {
        let erasing = messages(&world, |it| it.erases || it.message.contains("error"));
        assert_eq!(erasing, ["clean the disks, and write the image"], "{}", world.activity());
        let saves = world.saves;
        world.run_until(MINUTE, |world| world.saves > saves);
    }
}
