use rackwright_bmc::Reset::{HardOff, HardRestart, On};
use rackwright_proto::agent::v1::task;
use rackwright_proto::hardware::v1::*;
use rackwright_proto::inventory::v1::HostState::*;
use rackwright_proto::inventory::v1::{ErrorType, HostSpec, InspectionMode};

use super::world::*;

type Guard<'a> = &'a dyn Fn(&mut World);

pub fn mirror(name: &str) -> HardwareRaidVolume {
    HardwareRaidVolume { name: name.into(), level: "1".into(), ..Default::default() }
}

pub fn hardware_raid<const N: usize>(volumes: [HardwareRaidVolume; N]) -> Option<Raid> {
    Some(Raid { hardware: Some(HardwareRaid { volumes: volumes.into() }), software: None })
}

pub fn software_raid(levels: &[&str]) -> Option<Raid> {
    let volume = |level: &&str| SoftwareRaidVolume { level: (*level).into(), ..Default::default() };
    let volumes = levels.iter().map(volume).collect();
    Some(Raid { hardware: None, software: Some(SoftwareRaid { volumes }) })
}

/// Available, with a volume that it was not asked for.
fn with_old_volume() -> World {
    let mut world = World::new();
    world.machine.raid.volumes = vec![mirror("old")];
    assert_eq!(world.run(MINUTE), Available);
    world
}

fn inspections(world: &World) -> usize {
    world.events().into_iter().filter(|event| *event == "InspectionComplete").count()
}

#[test]
fn an_absent_list_keeps_volumes_and_an_empty_one_deletes_them() {
    let mut world = with_old_volume().with(|spec| spec.raid = hardware_raid([mirror("new")]));
    assert_eq!((world.run(MINUTE), inspections(&world)), (Available, 2));
    for raid in [None, Some(Raid::default()), software_raid(&[])] {
        world.change(|spec| spec.raid = raid);
        assert_eq!(
            (world.run(MINUTE), &world.host.status.raid),
            (Available, &hardware_raid([mirror("new")]))
        );
    }
    assert_eq!(world.machine.raid.volumes, [mirror("new")]);
    world.change(|spec| spec.raid = hardware_raid([]));
    assert_eq!((world.run(MINUTE), world.machine.raid.volumes.len()), (Available, 0));
}

#[test]
fn volumes_that_match_are_only_recorded() {
    let mut world = with_old_volume().with(|spec| spec.raid = hardware_raid([mirror("old")]));
    assert_eq!(
        (world.run(MINUTE), world.machine.raid.writes, inspections(&world)),
        (Available, 0, 1)
    );
    assert_eq!(world.host.status.raid, world.host.spec.raid);
}

#[test]
fn no_volume_is_touched_if() {
    let cases: [(Guard, _); 8] = [
        (&|world| world.gateway_up = false, Preparing),
        (&|world| world.change(|spec| spec.unreadable_settings = vec!["x".into()]), Preparing),
        (&|world| world.change(|spec| spec.externally_provisioned = true), ExternallyProvisioned),
        (&|world| world.facts.rival = Some("it belongs to another".into()), Registering),
        (
            &|world| {
                let spared_disks = vec![DiskHints { rotational: Some(true), ..Default::default() }];
                let rules = CleaningRules { spared_disks, ..Default::default() };
                world.change(|spec| spec.cleaning = Some(rules));
            },
            Preparing,
        ),
        (
            &|world| {
                world.change(|spec| spec.raid.as_mut().unwrap().software = Some(Default::default()))
            },
            Available,
        ),
        (
            &|world| {
                world.host.status.raid = world.host.spec.raid.clone();
                world.lose_store();
            },
            Available,
        ),
        (
            &|world| {
                world.host.status.set_state(Provisioned);
                world.lose_store();
            },
            Provisioned,
        ),
    ];
    for (index, (guard, state)) in cases.into_iter().enumerate() {
        let mut world = with_old_volume().with(|spec| spec.raid = hardware_raid([mirror("new")]));
        guard(&mut world);
        assert_eq!((world.run(30 * MINUTE), world.machine.raid.writes), (state, 0), "case {index}");
    }
}

#[test]
fn no_status_that_baremetal_operator_writes_leads_to_a_rebuild() {
    let built = hardware_raid([mirror("built")]).unwrap();
    let no_software = Some(SoftwareRaid::default());
    // It copies the spec. Once that is gone, it keeps the volumes and adds an empty software list.
    let kept = Raid { software: no_software.clone(), ..built.clone() };
    let cases = [
        (Some(built.clone()), built.clone()),
        (hardware_raid([]), hardware_raid([]).unwrap()),
        (None, kept.clone()),
        (Some(Raid::default()), kept.clone()),
        (Some(built), kept),
        (None, Raid { hardware: None, software: no_software }),
    ];
    for (index, (spec, recorded)) in cases.into_iter().enumerate() {
        let mut world = with_old_volume().installed();
        (world.host.spec.raid, world.host.status.raid) = (spec, Some(recorded));
        world.lose_store();
        world.change(|spec| spec.image = image("two"));
        assert_eq!((world.run(MINUTE), world.machine.writes), (Provisioned, 2), "case {index}");
        assert_eq!(world.machine.raid.writes, 0, "case {index}");
    }
}

#[test]
fn volumes_of_a_server_that_may_be_the_wrong_one_are_kept_even_if_it_is_off() {
    let mut world = World::new().with(|spec| {
        spec.set_inspection_mode(InspectionMode::Disabled);
        (spec.boot_mac_address, spec.raid) = ("52:54:00:00:00:99".into(), hardware_raid([]));
    });
    world.machine.raid.volumes = vec![mirror("old")];
    assert_eq!((world.run(30 * MINUTE), world.machine.bmc_writes), (Registering, 0));
    assert!(world.error().contains("does not list the boot MAC"), "{}", world.error());
    world.retry();
    assert_eq!((world.run(MINUTE), world.machine.raid.volumes.len()), (Available, 0));
}

#[test]
fn a_bad_layout_is_a_preparation_error_that_costs_nothing() {
    let cases = [
        (software_raid(&["0"]), "level 1"),
        (hardware_raid([mirror("twice"), mirror("twice")]), "\"twice\""),
        (
            hardware_raid([HardwareRaidVolume { level: "6".into(), ..mirror("wide") }]),
            "too few drives",
        ),
    ];
    for (raid, cause) in cases {
        let good = hardware_raid([mirror("old")]);
        let mut world = with_old_volume().with(|spec| spec.raid = good.clone());
        world.run(MINUTE);
        world.change(|spec| spec.raid = raid);
        assert_eq!(
            (world.run(MINUTE), world.host.status.error_type()),
            (Preparing, ErrorType::Preparation)
        );
        assert!(world.error().contains(cause), "{}", world.error());
        assert_eq!(world.host.status.raid, good);
        world.change(|spec| spec.raid = good);
        assert_eq!(
            (world.run(MINUTE), world.machine.raid.writes, inspections(&world)),
            (Available, 0, 1)
        );
    }
}

#[test]
fn a_layout_that_is_taken_back_half_way_is_built_again() {
    let mut world = with_old_volume().with(|spec| spec.raid = hardware_raid([mirror("old")]));
    world.run(MINUTE);
    world.change(|spec| spec.raid = hardware_raid([mirror("new")]));
    world.run_until(MINUTE, |world| world.machine.raid.writes == 1);
    world.restart();
    world.change(|spec| spec.raid = hardware_raid([mirror("old")]));
    assert_eq!((world.run(MINUTE), world.machine.raid.writes), (Available, 2));
    assert_eq!(world.machine.raid.volumes, [mirror("old")]);
}

#[test]
fn a_controller_gets_one_boot_for_each_round() {
    let ways = [(false, vec![HardOff, On, HardOff, On]), (true, vec![HardRestart, HardRestart])];
    for (disable_power_off, resets) in ways {
        let mut world = with_old_volume().with(|spec: &mut HostSpec| {
            spec.set_inspection_mode(InspectionMode::Disabled);
            (spec.raid, spec.disable_power_off) =
                (hardware_raid([mirror("new")]), disable_power_off);
        });
        (world.machine.raid.waits_for_boot, world.machine.raid.boot_lag) = (true, 60);
        world.machine.resets.clear();
        assert_eq!((world.run(20 * MINUTE), &world.machine.resets), (Available, &resets));
    }
}

#[test]
fn a_boot_that_does_not_satisfy_the_controller_is_an_error() {
    let mut world = with_old_volume().with(|spec| spec.raid = hardware_raid([]));
    (world.machine.raid.waits_for_boot, world.machine.raid.boot_lag) = (true, 1000);
    let boots = world.machine.boots;
    world.run_until(40 * MINUTE, |world| !world.error().is_empty());
    assert_eq!(world.error(), "the RAID controller still waits for a boot, 30m after one");
    assert_eq!(world.machine.boots, boots + 1);
}

#[test]
fn software_raid_is_built_by_each_deploy() {
    let raid = software_raid(&["1", "0"]);
    let mut world = World::at(IPMI).with(|spec| spec.raid = raid.clone());
    assert_eq!((world.run(MINUTE), &world.host.status.raid), (Available, &raid));
    let mut world = world.installed();
    let Some(task::Work::Deploy(deploy)) = world.machine.last_task.clone().unwrap().work else {
        panic!("not a deploy")
    };
    assert_eq!(deploy.software_raid, raid.clone().unwrap().software);

    world.change(|spec| spec.raid = None);
    assert_eq!((world.run(MINUTE), &world.host.status.raid), (Provisioned, &raid));
    world.change(|spec| spec.image = None);
    assert_eq!((world.run(MINUTE), &world.host.status.raid), (Available, &None));
}
