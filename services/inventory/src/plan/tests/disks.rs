use rackwright_proto::agent::v1::task::Work;
use rackwright_proto::hardware::v1::{CleaningRules, Disk, DiskHints, EraseMethod, Erasure};
use rackwright_proto::inventory::v1::CleaningMode;
use rackwright_proto::inventory::v1::HostState::*;

use super::world::{MINUTE, World};

fn rules() -> Option<CleaningRules> {
    let spared_disks = vec![DiskHints { serial_number: "DATA".into(), ..DiskHints::default() }];
    Some(CleaningRules { spared_disks, erase: EraseMethod::Overwrite.into() })
}

fn last_work(world: &World) -> Work {
    world.machine.last_task.clone().unwrap().work.unwrap()
}

fn cleaning_for_ever() -> World {
    let mut world = World::provisioned().with(|spec| spec.image = None);
    world.machine.stalls_at = Some(1);
    world.run(MINUTE);
    world
}

#[test]
fn the_rules_reach_the_agent_and_what_it_did_is_recorded() {
    let mut world = World::new().with(|spec| spec.cleaning = rules()).installed();
    assert!(
        matches!(last_work(&world), Work::Deploy(it) if it.spared_disks == rules().unwrap().spared_disks)
    );

    let disk = |name: &str, serial: &str| {
        Some(Disk { name: name.into(), serial_number: serial.into(), ..Disk::default() })
    };
    world.machine.erasures = vec![
        Erasure {
            disk: disk("/dev/sda", ""),
            method: EraseMethod::Overwrite.into(),
            skip_reason: "".into(),
        },
        Erasure { disk: disk("/dev/sdb", "DATA"), method: 0, skip_reason: "spared".into() },
    ];
    world.change(|spec| spec.image = None);
    assert_eq!(world.run(MINUTE), Available);
    assert!(matches!(last_work(&world), Work::Clean(it) if it.rules == rules()));
    assert_eq!(world.host.status.last_cleaning.as_ref().unwrap().erasures, world.machine.erasures);
    let event = world.host.status.events.iter().find(|event| event.reason == "DisksCleaned");
    assert_eq!(
        event.unwrap().message,
        "/dev/sda: overwritten with zeros; /dev/sdb (DATA): not erased, spared"
    );
}

#[test]
fn cleaning_may_take_any_time_while_it_makes_progress() {
    let mut world = cleaning_for_ever();
    world.facts.timing.task_timeout = 10 * MINUTE;
    for percent in 2..8 {
        world.machine.stalls_at = Some(percent);
        assert_eq!((world.run(9 * MINUTE), world.error()), (Deprovisioning, ""));
    }
    world.run_until(2 * MINUTE, |world| !world.error().is_empty());
    assert!(world.error().starts_with("the agent made no progress for 10m"), "{}", world.error());
}

#[test]
fn a_disk_that_is_spared_during_cleaning_stops_that_task() {
    let mut world = cleaning_for_ever();
    let boots = world.machine.boots;
    world.change(|spec| spec.cleaning = rules());
    world.run(MINUTE);
    assert_eq!(world.machine.boots, boots);
    world.machine.stalls_at = None;
    assert_eq!((world.run(MINUTE), world.machine.cleans), (Available, 1));
    assert!(matches!(last_work(&world), Work::Clean(it) if it.rules == rules()));
}

#[test]
fn a_drive_that_erases_itself_keeps_its_power_without_showing_progress() {
    let rules = CleaningRules { erase: EraseMethod::AtaSecureErase.into(), spared_disks: vec![] };
    let mut world = cleaning_for_ever().with(|spec| spec.cleaning = Some(rules));
    world.facts.timing.task_timeout = MINUTE;
    let boots = world.machine.boots;
    assert_eq!((world.run(10 * MINUTE), world.error()), (Deprovisioning, ""));
    assert_eq!(world.machine.boots, boots);
}

#[test]
fn an_erase_that_disabled_cleaning_overrides_is_pointed_out() {
    let mut world = World::new().with(|spec| spec.cleaning = rules()).installed();
    assert!(world.host.status.warnings.is_empty());
    world.change(|spec| spec.set_cleaning_mode(CleaningMode::Disabled));
    world.run(MINUTE);
    let [warning] = &world.host.status.warnings.clone()[..] else { panic!("not one warning") };
    assert!(warning.starts_with("rackwright.io/erase is ignored"), "{warning}");

    world.change(|spec| spec.image = None);
    assert_eq!((world.run(MINUTE), world.machine.cleans), (Available, 0));
    let event = world.host.status.events.iter().find(|it| it.reason == "DeprovisioningStarted");
    assert!(event.unwrap().message.ends_with(warning));
    world.change(|spec| spec.cleaning = None);
    world.run(MINUTE);
    assert!(world.host.status.warnings.is_empty());
}

#[test]
fn a_named_erase_method_that_fails_leads_to_auto_first() {
    for (method, is_offered) in [
        (EraseMethod::NvmeFormat, true),
        (EraseMethod::Auto, false),
        (EraseMethod::Metadata, false),
    ] {
        let rules = Some(CleaningRules { erase: method.into(), spared_disks: vec![] });
        let mut world = World::provisioned().with(|it| (it.image, it.cleaning) = (None, rules));
        world.machine.refuses_tasks = true;
        world.run_until(MINUTE, |world| !world.error().is_empty());
        let (first, _) = world.error().split_once("; to go on without cleaning").unwrap();
        assert_eq!(first.ends_with("set rackwright.io/erase to auto"), is_offered, "{first}");
    }
}
