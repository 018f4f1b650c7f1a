//! The health gate, the soak, the threshold, and the orders that follow a halt.

use std::time::Duration;

use rackwright_claims::{ClaimSight, on_node};
use rackwright_proto::inventory::v1::ErrorType;
use rackwright_proto::maintenance::v1::ClaimState;
use rackwright_proto::rollout::v1::{HostPhase, Order, Phase};

use super::fleet::{Flaw, Machine};
use super::world::*;
use crate::record::Part;
use crate::sights::Health;
use crate::step::Step;

fn halted_by_canary(flaw: Flaw) -> World {
    let mut world = World::with(4, spec_with(|_, strategy| strategy.max_failures = "50%".into()));
    world.machine("h0").flaw = flaw;
    world.until_phase(Phase::Halted);
    world.idle();
    assert_eq!(world.each(|it| it.windows), [1, 0, 0, 0]);
    assert!(world.machines.values().all(Machine::is_clear));
    world
}

#[test]
fn any_failure_of_a_canary_halts() {
    for (flaw, cause) in [
        (Flaw::BadImage, "the canary default/h0 failed: firmware: as the model says"),
        (Flaw::NeverReady, "after 30s: its node is not Ready"),
        (Flaw::BmcWarns, "the health Warning, and was Ok"),
    ] {
        let message = halted_by_canary(flaw).status().message.clone();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_warning_that_was_there_before_is_no_failure() {
    let mut world = World::with(2, spec());
    world.machine("h0").host.health = Health::Warning;
    world.complete();
    assert_eq!((world.status().counts.unwrap().done, world.waves()), (2, vec![2, 1]));
}

#[test]
fn an_excused_canary_has_not_passed() {
    let mut world = halted_by_canary(Flaw::BadImage);
    world.steer(Order::Resume);
    assert_eq!(world.status().phase(), Phase::Canary);
    world.complete();
    assert_eq!(world.waves(), [1, 1, 2, 2]);
    assert_eq!(world.each(Machine::counts), [(1, 1, 1); 4]);
    assert_eq!(world.status().message, "3 hosts changed, 0 skipped, 1 failed");
}

#[test]
fn a_retry_tries_the_failed_host_first() {
    let mut world = halted_by_canary(Flaw::BadImage);
    world.machine("h0").flaw = Flaw::None;
    world.steer(Order::Retry);
    world.complete();
    assert_eq!((world.waves(), world.each(|it| it.flashes)), (vec![1, 2, 2, 2], vec![2, 1, 1, 1]));
}

#[test]
fn a_halt_outlasts_the_failed_host() {
    let mut world = halted_by_canary(Flaw::BadImage);
    world.machines.remove(&key("h0"));
    world.apply(NAME, spec());
    world.idle();
    assert_eq!((world.status().phase(), world.each(|it| it.windows)), (Phase::Halted, vec![0; 3]));
}

/// All in one rack, so each window that closes makes room for the next.
pub fn failing_in_a_row(max_failures: &str) -> World {
    let spec = spec_with(|_, strategy| {
        (strategy.wave_size, strategy.max_failures) = ("100%".into(), max_failures.into());
    });
    let mut world = World::with(0, spec);
    for name in ["h0", "h1", "h2", "h3", "h4"] {
        world.machines.insert(key(name), Machine::new(name, 0));
        world.machine(name).flaw = if name == "h0" { Flaw::None } else { Flaw::BadImage };
    }
    world
}

#[test]
fn no_window_opens_once_the_threshold_is_passed() {
    for (max_failures, windows) in [("0", 2), ("10%", 2), ("1", 3), ("40%", 4)] {
        let mut world = failing_in_a_row(max_failures);
        world.until_phase(Phase::Halted);
        world.idle();
        assert_eq!(world.each(|it| it.windows).iter().sum::<u32>(), windows, "{max_failures}");
    }
}

#[test]
fn a_host_that_turns_unhealthy_in_the_soak_fails() {
    let ailments: [fn(&mut Machine); 3] = [
        |it| it.up = false,
        |it| it.host.health = Health::Critical,
        |it| it.host.error = Some((ErrorType::PowerManagement, "no answer".into())),
    ];
    for ail in ailments {
        let mut world = World::with(3, spec());
        world.until_phase(Phase::Soaking);
        ail(world.machine("h0"));
        world.until_phase(Phase::Halted);
        assert!(world.host("h0").message.starts_with("in the soak: "));
        assert_eq!(world.each(|it| it.windows), [1, 0, 0]);
    }
}

#[test]
fn a_users_reboot_prolongs_the_soak_and_fails_only_a_host_that_does_not_come_back() {
    type Sequel = fn(&mut Machine);
    let sequels: [(Sequel, Phase); 3] = [
        (|it| it.up = true, Phase::Completed),
        (|_| {}, Phase::Halted),
        (|it| it.host.kept_off = true, Phase::Halted),
    ];
    for (sequel, phase) in sequels {
        let mut world = World::with(2, spec());
        world.until_phase(Phase::Soaking);
        let began = world.now;
        (world.machine("h0").host.reboot, world.machine("h0").up) = (Some("1".into()), false);
        world.until(|world| world.now > began);
        world.machine("h0").host.reboot = None;
        world.until(|world| world.now > began + SOAK + Duration::from_secs(2));
        assert_eq!((world.status().phase(), world.status().wave), (Phase::Soaking, 1));
        sequel(world.machine("h0"));
        world.until_phase(phase);
    }
}

#[test]
fn somebody_elses_window_is_no_failure_of_the_soak() {
    let mut world = World::with(2, spec());
    world.until_phase(Phase::Soaking);
    let (spec, state) = (on_node("kernel", "h0").into(), ClaimState::Waiting);
    world
        .machine("h0")
        .claims
        .insert("kernel".into(), ClaimSight { spec, state, ..Default::default() });
    world.machine("h0").up = false;
    world.until_phase(Phase::Completed);
    assert_eq!(world.host("h0").phase(), HostPhase::Done);
}

#[test]
fn a_window_that_maintenance_fails_is_a_failure() {
    let mut world = World::with(2, spec());
    world.until_in_window("h0");
    world.machine("h0").fail_window();
    world.until_phase(Phase::Halted);
    assert!(world.host("h0").message.starts_with("its window failed"));
}

#[test]
fn a_host_that_is_refused_or_never_answered_for_is_blocked_and_untouched() {
    for flaw in [Flaw::Refuses, Flaw::Silent] {
        let mut world = World::with(3, spec());
        world.machine("h0").flaw = flaw;
        world.until_phase(Phase::Blocked);
        world.idle();
        assert_eq!(world.each(|it| it.windows), [0, 1, 1]);
        assert!(world.status().message.starts_with("1 host cannot be changed; default/h0: "));
        assert!(world.machine("h0").is_clear());
        let mut calls = world.steps.iter().flat_map(|step| match step {
            Step::Call(calls, _) => &calls[..],
            _ => &[],
        });
        assert!(!calls.any(|(host, call)| host.name == "h0" && call.part() == Some(Part::Network)));

        world.machine("h0").flaw = Flaw::None;
        world.steer(Order::Resume);
        world.complete();
        assert_eq!(world.each(Machine::counts), [(1, 1, 1); 3]);
    }
}

#[test]
fn a_denied_claim_blocks_its_host_and_an_expired_one_is_filed_again() {
    let mut world = World::with(3, spec_with(|_, strategy| strategy.canaries = Some(0)));
    world.windows_per_rack = 0;
    world.until_queued("h2");
    for (name, state) in [("h0", ClaimState::Denied), ("h1", ClaimState::Expired)] {
        world.machine(name).claims.get_mut("rollout/spring").unwrap().state = state;
    }
    world.windows_per_rack = 1;
    world.until_phase(Phase::Blocked);
    world.idle();
    assert_eq!(world.host("h0").phase(), HostPhase::Blocked);
    assert_eq!(world.each(|it| it.windows), [0, 1, 1]);
}

#[test]
fn a_claim_that_is_given_up_keeps_the_others_waiting_but_not_for_ever() {
    for is_denied in [false, true] {
        let mut world = World::with(1, spec());
        (world.machine("h0").flaw, world.windows_per_rack) = (Flaw::KeepsClaim, 0);
        world.until_queued("h0");
        if is_denied {
            let claim = world.machine("h0").claims.get_mut("rollout/spring").unwrap();
            claim.state = ClaimState::Denied;
        } else {
            world.steer(Order::Abort);
        }
        let began = world.now;
        world.until(|world| !world.machines[&key("h0")].claims.contains_key("rollout/spring"));
        assert!(world.now >= began + Duration::from_mins(1));
        world.until_phase(if is_denied { Phase::Blocked } else { Phase::Aborted });
    }
}
