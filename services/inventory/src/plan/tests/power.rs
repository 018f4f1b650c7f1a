use rackwright_bmc::Reset::{self, *};
use rackwright_proto::inventory::v1::{ErrorType, Image, Reboot};

use super::world::{MINUTE, World, image};

fn settled() -> World {
    let mut world = World::provisioned();
    world.machine.resets.clear();
    world
}

fn resets(world: &mut World, minutes: u32) -> Vec<Reset> {
    world.run(minutes * MINUTE);
    std::mem::take(&mut world.machine.resets)
}

fn reboot(id: &str, hold: bool, hard: bool) -> Reboot {
    Reboot { id: id.into(), hold, hard, force: false }
}

#[test]
fn a_settled_host_costs_one_read_per_interval_and_no_write() {
    let mut world = settled();
    world.restart();
    let (steps, saves) = (world.steps, world.saves);
    world.run(10 * MINUTE);
    assert_eq!((world.steps - steps, world.saves - saves), (10, 0));
}

#[test]
fn power_off_is_soft_then_hard() {
    let mut world = settled();
    world.machine.ignores_soft_off = true;
    world.change(|spec| spec.online = false);
    assert_eq!((resets(&mut world, 2), world.host.status.powered_on), (vec![SoftOff], true));
    assert_eq!((resets(&mut world, 2), world.host.status.powered_on), (vec![HardOff], false));
}

#[test]
fn a_withdrawn_power_off_does_not_end_in_a_power_cut() {
    let mut world = settled();
    world.machine.ignores_soft_off = true;
    world.change(|spec| spec.online = false);
    assert_eq!(resets(&mut world, 1), [SoftOff]);
    world.change(|spec| spec.online = true);
    assert_eq!(resets(&mut world, 10), []);
}

#[test]
fn a_slow_power_on_is_not_mistaken_for_the_boot_of_the_agent() {
    let mut world = World::new();
    (world.boot_image, world.machine.ignores_resets) = (false, true);
    world.run(MINUTE / 12);
    world.change(|spec| spec.image = image("one"));
    world.run(MINUTE / 12);
    (world.machine.on, world.machine.ignores_resets) = (true, false);
    assert_eq!(
        (resets(&mut world, 1), world.machine.writes),
        (vec![On, HardOff, On, HardOff, On], 1)
    );
}

#[test]
fn a_reboot_happens_once_and_its_id_can_be_used_again() {
    let mut world = settled();
    for (hard, off) in [(false, SoftOff), (true, HardOff)] {
        world.change(|spec| spec.reboots = vec![reboot("reboot.metal3.io", false, hard)]);
        assert_eq!(resets(&mut world, 10), [off, On]);
        assert_eq!(world.host.status.completed_reboots, ["reboot.metal3.io"]);
        world.change(|spec| spec.reboots.clear());
        assert_eq!(resets(&mut world, 1), []);
    }
}

#[test]
fn holds_keep_a_host_off_until_the_last_is_lifted() {
    let mut world = settled();
    world.change(|spec| spec.reboots = vec![reboot("a", true, false), reboot("b", true, true)]);
    assert_eq!((resets(&mut world, 5), world.activity()), (vec![HardOff], "held off by a, b"));
    world.change(|spec| _ = spec.reboots.pop());
    assert_eq!((resets(&mut world, 5), world.host.status.powered_on), (vec![], false));
    world.change(|spec| spec.reboots.clear());
    assert_eq!(resets(&mut world, 1), [On]);
}

#[test]
fn a_host_that_may_not_be_powered_off_restarts_instead() {
    let mut world = settled();
    world.change(|spec| {
        (spec.disable_power_off, spec.reboots) = (true, vec![reboot("a", false, true)])
    });
    assert_eq!(resets(&mut world, 5), [HardRestart]);
    world.change(|spec| spec.online = false);
    assert_eq!(resets(&mut world, 5), []);
}

#[test]
fn an_unreachable_bmc_never_reads_as_off() {
    let mut world = settled();
    world.machine.unreachable = true;
    world.change(|spec| spec.reboots = vec![reboot("fence", true, true)]);
    world.run(5 * MINUTE);
    assert_eq!(
        (world.host.status.powered_on, world.host.status.error_type()),
        (true, ErrorType::PowerManagement)
    );
    world.machine.unreachable = false;
    assert_eq!(
        (resets(&mut world, 11), world.host.status.powered_on, world.error()),
        (vec![HardOff], false, "")
    );
}

#[test]
fn a_lying_bmc_is_named() {
    let mut world = settled();
    world.machine.ignores_resets = true;
    world.change(|spec| spec.online = false);
    world.run(5 * MINUTE);
    assert_eq!(world.error(), "the BMC agreed to power off, but after 1m the host is still on");
    assert!(world.host.status.powered_on);
}

#[test]
fn a_failed_read_does_not_cut_a_shutdown_short() {
    let mut world = settled();
    world.machine.ignores_soft_off = true;
    world.change(|spec| spec.online = false);
    world.run(MINUTE / 6);
    world.machine.unreachable = true;
    world.run_until(MINUTE, |world| !world.error().is_empty());
    world.machine.unreachable = false;
    assert_eq!(resets(&mut world, 2), [SoftOff]);
    assert_eq!(resets(&mut world, 2), [HardOff]);
}

#[test]
fn a_host_that_may_have_come_on_does_not_read_as_off() {
    let mut world = settled();
    world.change(|spec| spec.online = false);
    world.run(MINUTE);
    world.change(|spec| spec.online = true);
    world.run_until(MINUTE, |world| world.machine.on);
    world.machine.unreachable = true;
    world.run(MINUTE);
    assert!(world.host.status.powered_on);
}

#[test]
fn backing_out_before_anything_was_booted_leaves_the_power_alone() {
    let mut waiting = World::new();
    waiting.machine.on = true;
    waiting.change(|spec| spec.preprovisioning_network_data_name = "missing".into());
    waiting.run(MINUTE);
    waiting.change(|spec| spec.externally_provisioned = true);
    assert_eq!(resets(&mut waiting, 1), []);

    let mut failing = World::new();
    resets(&mut failing, 1);
    failing.change(|spec| {
        spec.image = image("one").map(|image| Image { checksum: "f".repeat(64), ..image })
    });
    failing.run(MINUTE);
    failing.change(|spec| spec.image = None);
    assert_eq!(resets(&mut failing, 1), []);
}

#[test]
fn a_deletion_waits_for_a_setting_that_cannot_be_read() {
    let mut world = settled();
    world.change(|spec| spec.unreadable_settings = vec!["annotation detatched".into()]);
    world.delete();
    assert_eq!(resets(&mut world, 60), []);
    assert!(world.activity().contains("detatched"));
}

#[test]
fn a_bmc_that_sends_events_is_polled_slowly_and_read_when_it_does() {
    let mut world = settled();
    world.facts.listening = true;
    let steps = world.steps;
    world.run(20 * MINUTE);
    assert_eq!(world.steps - steps, 4);

    world.machine.cut_power();
    world.facts.prompted = Some(world.facts.now);
    world.run(MINUTE / 30);
    assert_eq!(world.machine.resets, [On]);
    let steps = world.steps;
    world.run(4 * MINUTE);
    assert_eq!(world.steps, steps, "one event is acted on once");
}
