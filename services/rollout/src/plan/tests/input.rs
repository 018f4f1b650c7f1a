//! Rollouts that cannot be carried out, and rollouts that meet.

use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::rollout::v1::{Order, Phase, Rollout, RolloutSpec};
use tonic::Code;

use super::fleet::{Flaw, Machine};
use super::world::*;
use crate::intent;

type Edit<T> = fn(&mut T);

#[test]
fn a_rollout_with_a_problem_starts_nothing() {
    let cases: [(Edit<World>, &str); 4] = [
        (
            |it| it.apply(NAME, RolloutSpec { selector: "rack=9".into(), ..spec() }),
            "it selects no host",
        ),
        (
            |it| it.apply(NAME, RolloutSpec { namespaces: vec!["lab".into()], ..spec() }),
            "it selects no host",
        ),
        (
            |it| it.apply(NAME, spec_with(|spec, _| spec.firmware[0].model = "R7".into())),
            r#"no selected host has the model "R7"; they are "R1" of "Acme""#,
        ),
        (|it| it.digest = None, "vfs does not exist"),
    ];
    for (spoil, problem) in cases {
        let mut world = World::with(2, spec());
        spoil(&mut world);
        world.idle();
        assert_eq!((world.status().phase(), &*world.status().message), (Phase::Blocked, problem));
        assert_eq!(world.status().problems[0], problem);
        assert!(world.machines.values().all(|it| it.is_clear() && it.windows == 0));
        let saves = world.saves;
        world.idle();
        assert_eq!(world.saves, saves);

        world.digest = Some("2".into());
        world.apply(NAME, spec());
        world.complete();
    }
}

#[test]
fn rollouts_that_contradict_start_nothing_on_the_hosts_that_they_share() {
    let rivals: [(Edit<RolloutSpec>, &str); 2] = [
        (|it| it.firmware[0].updates[0].version = "3".into(), "version of the bios firmware"),
        (
            |it| _ = it.firmware[0].bios_settings.insert("Turbo".into(), "off".into()),
            "value of the BIOS setting Turbo",
        ),
    ];
    for (contradict, subject) in rivals {
        let ours = RolloutSpec { bios_settings: [("Turbo".into(), "on".into())].into(), ..spec() };
        let mut theirs = RolloutSpec { selector: "rack=1".into(), ..ours.clone() };
        contradict(&mut theirs);
        let mut world = World::with(4, ours);
        world.apply("rival", theirs.clone());
        world.until_phase(Phase::Blocked);
        assert_eq!(world.each(|it| it.windows), [1, 0, 1, 0]);
        assert_eq!(world.host("h1").message, format!("rollout rival wants another {subject}"));

        world.apply("rival", RolloutSpec { aborted: true, ..theirs });
        world.complete();
        assert_eq!(world.each(Machine::counts), [(1, 1, 1); 4]);
    }
}

#[test]
fn a_contradiction_takes_back_a_host_that_is_queued() {
    let mut world = World::with(1, spec());
    world.windows_per_rack = 0;
    world.until_queued("h0");
    world.apply("rival", spec_with(|spec, _| spec.firmware[0].updates[0].version = "3".into()));
    world.until_phase(Phase::Blocked);
    assert!(world.machine("h0").is_clear());
}

#[test]
fn rollouts_that_only_overlap_take_turns() {
    let mut world = World::with(4, spec());
    world.apply("autumn", reboot_only());
    world.until(|world| world.runs.values().all(|it| it.record.status.phase() == Phase::Completed));
    assert_eq!(world.each(Machine::counts), [(2, 1, 2); 4]);
}

#[test]
fn a_direct_rollout_that_is_invalid_is_refused() {
    let now = World::new(0).now;
    for (namespace, spec, field) in [
        ("lab", spec(), "metadata.namespace"),
        (
            "default",
            spec_with(|_, strategy| strategy.wave_size = "0".into()),
            "spec.strategy.wave_size",
        ),
    ] {
        let metadata = Metadata { namespace: namespace.into(), ..Metadata::default() };
        let sent = Rollout { spec: Some(spec), ..Rollout::default() };
        let error = intent::admit(metadata, &sent, None, now).err().unwrap();
        assert!(error.code() == Code::InvalidArgument && error.message().starts_with(field));
    }
}

#[test]
fn an_order_is_carried_out_once_and_an_abort_is_final() {
    let mut record = World::with(0, spec()).runs.remove(NAME).unwrap().record;
    let mut steer =
        |order, id| intent::steer(&mut record, order, id, "").map(|()| record.is_paused());
    assert!(steer(Order::Pause, "a").unwrap());
    assert!(!steer(Order::Resume, "b").unwrap());
    assert!(!steer(Order::Pause, "a").unwrap());
    assert_eq!(steer(Order::Unspecified, "c").unwrap_err().code(), Code::InvalidArgument);
    steer(Order::Abort, "d").unwrap();
    assert_eq!(steer(Order::Resume, "e").unwrap_err().code(), Code::FailedPrecondition);
}

#[test]
fn a_host_that_a_service_objects_to_is_blocked_until_that_is_mended() {
    let mut world = World::with(3, spec());
    world.machine("h0").flaw = Flaw::LacksSetting;
    world.until_phase(Phase::Blocked);
    assert_eq!(world.each(|it| it.windows), [0, 1, 1]);
    assert_eq!((world.host("h0").wave, &*world.host("h0").message), (0, "Turbo does not exist"));
    world.machine("h0").flaw = Flaw::None;
    world.complete();
    assert_eq!(world.each(Machine::counts), [(1, 1, 1); 3]);
}
