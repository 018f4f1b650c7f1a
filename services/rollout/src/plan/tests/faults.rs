//! Faults at every step of a rollout.

use std::time::Duration;

use rackwright_faults::{self as faults, Fault, Point, Trial, Workflow};
use rackwright_proto::WireDuration;
use rackwright_proto::inventory::v1::HostState;
use rackwright_proto::rollout::v1::{Counts, Phase, RolloutSpec};

use super::failures::failing_in_a_row;
use super::fleet::{Flaw, Machine, Tally};
use super::world::*;

/// Longer than any wait of a plan, or of a watch for its next list.
const REST: Duration = Duration::from_secs(31);

#[derive(Debug, PartialEq)]
pub struct End {
    rollout: Option<(Phase, u32, u32)>,
    /// What each runs and has been through, and whether it is in a window. Sorted, since they are alike.
    hosts: Vec<(String, Tally, bool)>,
    claimed: usize,
}

impl faults::World for World {
    type End = End;

    fn rest(&mut self) {
        let end = self.now + REST;
        self.until(|world| world.now >= end);
    }

    fn end(&self) -> End {
        let mut hosts = self.each(|it| (it.runs.concat(), it.counts(), it.is_in_window()));
        hosts.sort();
        let rollout = self.runs.get(NAME).map(|run| {
            let Counts { done, failed, .. } = run.record.status.counts.unwrap_or_default();
            (run.record.status.phase(), done, failed)
        });
        End { rollout, hosts, claimed: self.machines.values().filter(|it| !it.is_clear()).count() }
    }
}

impl World {
    fn under(mut self, trial: &Trial) -> Self {
        self.trial = trial.clone();
        self.list_watches();
        trial.begin();
        self
    }

    fn windows(&self) -> usize {
        self.machines.values().map(|it| it.windows as usize).sum()
    }

    /// The canary is alone until it is through.
    fn until_canary_is_through(&mut self) {
        self.until(|world| {
            let touched = world.machines.values().filter(|it| !it.is_clear() || it.windows > 0);
            world.trial.uses("the canaries", touched.count(), 1);
            world.machines.values().any(|it| it.windows > 0 && it.is_clear())
        });
    }
}

fn workflow<W: faults::World, S: Fn(&Trial) -> W>(name: &str, story: S) -> Workflow<S> {
    let workflow = Workflow::new(format!("rollout: {name}"), story);
    workflow.also(Point::Call, Fault::LostStore).also(Point::Wait, Fault::LostStore)
}

/// The fewer its readings, the cheaper a story.
fn without_soak(mut spec: RolloutSpec) -> RolloutSpec {
    spec.strategy.as_mut().unwrap().soak = Some(WireDuration::default());
    spec
}

#[test]
fn whole() {
    workflow("firmware, a policy and a chart", |trial| {
        let mut world = World::with(2, without_soak(spec())).under(trial);
        world.until_canary_is_through();
        world.complete();
        assert_eq!(world.each(Machine::counts), [(1, 1, 1); 2]);
        world
    })
    .also(Point::Wait, NETWORK_FORGETS)
    .also(Point::Wait, CHART_FORGETS)
    .also(Point::Wait, MAINTENANCE_FORGETS)
    .check();
}

#[test]
fn reboot_only_and_left_alone() {
    workflow("a reboot of some hosts", |trial| {
        let spec = RolloutSpec { selector: "name!=h1".into(), ..without_soak(reboot_only()) };
        let mut world = World::with(3, spec).under(trial);
        world.until_canary_is_through();
        world.complete();
        assert_eq!(world.each(Machine::counts), [(1, 0, 1), (0, 0, 0), (1, 0, 1)]);
        world
    })
    .also(Point::Wait, MAINTENANCE_FORGETS)
    .check();
}

/// A flash whose record is lost is proved, or halts the rollout.
struct ProvedOrHalted(World);

impl faults::World for ProvedOrHalted {
    type End = bool;

    fn rest(&mut self) {
        self.0.rest();
    }

    fn end(&self) -> bool {
        let Self(world) = self;
        world.status().phase() == Phase::Halted
            || world.machines.values().all(|it| it.runs[0] == "2")
    }
}

#[test]
fn lost_flashes() {
    for state in [HostState::Provisioned, HostState::Available] {
        workflow(&format!("a flash of a host that is {state:?}"), |trial| {
            let spec = spec_with(|spec, _| (spec.sriov_policies, spec.charts) = Default::default());
            let mut world = World::with(1, without_soak(spec));
            world.machine("h0").host.state = state;
            let mut world = world.under(trial);
            world.until(|world| matches!(world.status().phase(), Phase::Completed | Phase::Halted));
            ProvedOrHalted(world)
        })
        .also(Point::Call, FIRMWARE_FORGETS)
        .also(Point::Wait, FIRMWARE_FORGETS)
        .also(Point::Call, ALL_FORGET)
        .also(Point::Wait, ALL_FORGET)
        .check();
    }
}

#[test]
fn threshold() {
    workflow("a halt at the threshold", |trial| {
        let mut world = failing_in_a_row("1");
        let spec = spec_with(|spec, strategy| {
            (spec.sriov_policies, spec.charts) = Default::default();
            (strategy.wave_size, strategy.max_failures) = ("100%".into(), "1".into());
            strategy.canaries = Some(0);
        });
        world.apply(NAME, spec);
        world.machines.retain(|key, it| it.flaw == Flaw::BadImage && key.name != "h4");
        world.until_queued("h3");
        let mut world = world.under(trial);
        world.until(|world| {
            trial.uses("the windows up to the threshold", world.windows(), 2);
            let cleared = world.machines.values().filter(|it| it.is_clear()).count();
            world.status().phase() == Phase::Halted && cleared == 2
        });
        world
    })
    .check();
}

#[test]
fn unhealthy_canary() {
    workflow("a canary that falls ill", |trial| {
        let mut spec = reboot_only();
        // It outlasts a broken watch of the hosts.
        spec.strategy.as_mut().unwrap().soak = REST.try_into().ok();
        let mut world = World::with(2, spec);
        world.machine("h0").flaw = Flaw::BmcWarns;
        let mut world = world.under(trial);
        world.until_canary_is_through();
        world.until_phase(Phase::Halted);
        world
    })
    .check();
}

/// Ended with one host in its window and one queued behind it, or with one half assigned.
fn ended(trial: &Trial, has_window: bool, deletes: bool) -> World {
    let spec = spec_with(|_, strategy| strategy.canaries = Some(0));
    let mut world = World::with(1, spec.clone());
    if has_window {
        world.machines.insert(key("h1"), Machine::new("h1", 0));
        world.windows_per_rack = 0;
        world.until_queued("h1");
        world.windows_per_rack = 1;
        world = world.under(trial);
        world.until(|world| world.windows() > 0);
    } else {
        world.windows_per_rack = 0;
        world = world.under(trial);
        world.until(|world| world.machines[&key("h0")].assignments[2].is_some());
    }
    if deletes {
        world.delete();
        world.until(|world| world.runs.is_empty());
    } else {
        world.apply(NAME, RolloutSpec { aborted: true, ..spec });
        world.until_phase(Phase::Aborted);
    }
    let is_whole = |it: &Machine| it.runs.concat() == if it.windows == 1 { "222" } else { "111" };
    assert!(world.machines.values().all(|it| it.is_clear() && is_whole(it)));
    world
}

#[test]
fn abort() {
    workflow("an abort while a host is being assigned", |trial| ended(trial, false, false)).check();
    workflow("an abort in a window", |trial| ended(trial, true, false)).check();
}

#[test]
fn deletion() {
    workflow("a deletion in a window", |trial| ended(trial, true, true)).check();
}
