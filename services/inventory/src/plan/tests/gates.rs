//! Gates, with the test as their keeper.

use rackwright_bmc::Reset::{On, SoftOff};
use rackwright_mesh::Role;
use rackwright_proto::inventory::v1::{
    ErrorType, Gate, GateAnswer, GateState, HostState, Occasion, Reboot,
};
use rackwright_store::Proto;

use super::world::{MINUTE, World, image};

const MOMENT: std::time::Duration = std::time::Duration::from_secs(5);

pub fn kept(mut world: World) -> World {
    world.facts.keepers = [Role::Firmware].into();
    world
}

pub fn gate(world: &World) -> Gate {
    world.host.status.gates.first().cloned().unwrap_or_default()
}

fn answer(world: &mut World, answer: GateAnswer) {
    let passage_id = gate(world).passage_id;
    let passage_id = if passage_id.is_empty() { "own".into() } else { passage_id };
    world
        .host
        .inbox
        .answers
        .insert("firmware".into(), Proto(GateAnswer { passage_id, ..answer }).into());
    world.run(MOMENT);
}

pub fn pass(world: &mut World) {
    answer(world, GateAnswer::default());
}

pub fn hold(world: &mut World, occasion: Occasion, boot_id: &str) {
    let (deadline, boot_id) = (Some((world.facts.now + 15 * MINUTE).into()), boot_id.into());
    let (occasion, activity) = (occasion.into(), "flashing".into());
    answer(
        world,
        GateAnswer { hold: true, occasion, activity, deadline, boot_id, ..Default::default() },
    );
}

pub fn reboot(world: &mut World, hold: bool, hard: bool) {
    world.change(|spec| spec.reboots = vec![Reboot { id: "r".into(), hold, hard, force: false }]);
    world.run(MOMENT);
}

#[test]
fn a_host_is_provisioned_only_once_its_keeper_has_passed_its_latest_spec() {
    let mut world = kept(World::new());
    assert_eq!(world.run(60 * MINUTE), HostState::Preparing);
    assert_eq!(world.activity(), "waiting for the firmware service");
    let warning = GateAnswer { warning: "X is read-only".into(), ..Default::default() };
    answer(&mut world, warning.clone());
    assert_eq!(world.host.status.state(), HostState::Available);

    world.change(|spec| spec.image = image("one"));
    assert_eq!(world.run(MINUTE), HostState::Available);
    answer(&mut world, warning);
    assert_eq!(world.run(MINUTE), HostState::Provisioned);
    assert_eq!(
        (world.error(), &world.host.status.warnings[..]),
        ("", &["X is read-only".into()][..])
    );
    assert_eq!(world.events().iter().filter(|it| **it == "FirmwareWarning").count(), 2);

    world.change(|spec| spec.image = image("two"));
    assert_eq!((world.run(MINUTE), gate(&world).state()), (HostState::Available, GateState::Asked));
}

#[test]
fn a_keepers_failure_keeps_a_host_from_being_provisioned() {
    let mut world = kept(World::new());
    world.change(|spec| spec.image = image("one"));
    world.run(MINUTE);
    answer(&mut world, GateAnswer { failure: "bad image".into(), ..Default::default() });
    let saves = world.saves;
    assert_eq!(world.run(60 * MINUTE), HostState::Preparing);
    assert_eq!(
        (world.host.status.error_type(), world.error()),
        (ErrorType::Preparation, "bad image")
    );
    assert_eq!(world.saves, saves);
    pass(&mut world);
    assert_eq!((world.run(MINUTE), world.error()), (HostState::Provisioned, ""));
}

#[test]
fn a_keeper_that_is_silent_or_dies_does_not_keep_a_host_off() {
    let mut world = kept(World::provisioned());
    reboot(&mut world, false, false);
    world.run(MINUTE);
    assert!(world.machine.on);

    let mut world = kept(World::provisioned());
    reboot(&mut world, false, false);
    hold(&mut world, Occasion::PowerOn, "");
    world.run(14 * MINUTE);
    assert_eq!((world.machine.on, world.activity()), (false, "flashing"));
    world.run(3 * MINUTE);
    assert!(world.machine.on);
}

#[test]
fn a_running_host_is_never_held_for_a_power_on() {
    let mut world = kept(World::provisioned());
    world.machine.resets.clear();
    hold(&mut world, Occasion::PowerOn, "one");
    hold(&mut world, Occasion::Preparing, "one");
    assert_eq!((world.host.held_for(), &world.machine.resets[..]), (None, &[][..]));
}

#[test]
fn a_fenced_host_comes_back_without_stopping_at_the_gate() {
    let mut world = kept(World::provisioned());
    reboot(&mut world, true, true);
    assert_eq!((world.machine.on, gate(&world).state()), (false, GateState::Unspecified));
    world.change(|spec| spec.reboots.clear());
    world.run(MOMENT);
    assert_eq!((world.machine.on, gate(&world).state()), (true, GateState::Unspecified));
}

#[test]
fn a_hold_rides_out_a_bmc_restart_and_delays_cleaning_but_not_fencing() {
    let mut world = kept(World::provisioned());
    world.machine.resets.clear();
    hold(&mut world, Occasion::Window, "");
    world.machine.unreachable = true;
    world.run(5 * MINUTE);
    assert_eq!((world.error(), world.host.held_for()), ("", Some(Occasion::Window)));
    world.machine.unreachable = false;

    reboot(&mut world, true, false);
    world.change(|spec| spec.reboots.clear());
    world.delete();
    assert_eq!(world.run(MINUTE), HostState::Provisioned);
    assert_eq!(world.machine.resets, [SoftOff, On]);
    pass(&mut world);
    assert_eq!(world.run(MINUTE), HostState::Deleting);
}
