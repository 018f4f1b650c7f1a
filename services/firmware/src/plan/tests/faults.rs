//! Faults at every step of firmware work, on each occasion.

use std::cell::Cell;
use std::collections::BTreeMap;

use rackwright_faults::{self as faults, Effect, Fault, Point, Trial, Workflow};
use rackwright_proto::change::v1::AssignmentState::{self, Claimed, Done, Failed};
use rackwright_proto::firmware::v1::Update;
use rackwright_proto::inventory::v1::Occasion;

use super::assignments::{IMAGES, TURBO_OFF};
use super::peers::{INVENTORY_DIES_AFTER, INVENTORY_DIES_BEFORE};
use super::world::{BMC_DIES, HOUR, MAINTENANCE_FORGETS, MINUTE, World};

type Images = &'static [(&'static str, &'static str)];

const BIOS: Images = &[("bios", "2")];
const BMC_AND_BIOS: Images = &[("bios", "2"), ("bmc", "2")];

#[derive(Debug, PartialEq)]
pub struct End {
    flashes: Vec<String>,
    versions: BTreeMap<String, String>,
    settings: BTreeMap<String, String>,
    pending: BTreeMap<String, String>,
    shown_versions: Vec<String>,
    drift: usize,
    logged: Vec<Update>,
    is_flashing: bool,
    failure: String,
    assignment: AssignmentState,
    has_passed: bool,
    has_claim: bool,
}

impl faults::World for World {
    type End = End;

    fn rest(&mut self) {
        self.run(6 * MINUTE);
    }

    fn end(&self) -> End {
        let (machine, shown) = (&self.machine, &self.record.shown);
        End {
            flashes: machine.flashes.clone(),
            versions: machine.versions.clone(),
            settings: machine.settings.clone(),
            pending: machine.pending.clone(),
            shown_versions: shown
                .log
                .components
                .iter()
                .map(|it| it.current_version.clone())
                .collect(),
            drift: shown.drift.len(),
            logged: self.updates.recorded.updates.clone(),
            is_flashing: self.updates.recorded.flashing,
            failure: self.answer().failure,
            assignment: self.status().state(),
            has_passed: self.has_passed(),
            has_claim: self.claim.is_some(),
        }
    }
}

impl World {
    #[track_caller]
    fn until(&mut self, is_reached: impl Fn(&Self) -> bool) {
        self.run_until(3 * HOUR, &is_reached);
        assert!(is_reached(self), "stuck {:?}, {:?}", self.record.shown.activity, self.status());
    }

    fn is_queued(&self) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.is_queued())
    }

    fn is_as_wanted(&self) -> bool {
        let shown = &self.record.shown;
        shown.updates.observed_generation == self.updates.metadata.generation
            && !(shown.updates.change_detected || shown.settings.change_detected)
            && !shown.log.flashing
    }

    /// Offers the occasion until the host's own intents are met, and retries as the host asks.
    fn carry_out_intents(&mut self, occasion: Occasion) {
        let mut is_retry = false;
        for _ in 0..10 {
            if occasion == Occasion::Window {
                self.until(|it| it.is_queued() || it.is_as_wanted() || it.has_failed());
                if self.is_queued() {
                    self.disturb(Effect::Drain, is_retry);
                    self.open_window();
                }
                self.until(|it| it.claim.as_ref().is_none_or(|claim| claim.is_queued()));
            } else {
                if occasion == Occasion::PowerOn {
                    self.disturb(Effect::Reboot, is_retry);
                }
                self.ask(occasion);
            }
            self.until(|it| it.has_passed() && it.record.visit.is_none());
            self.until(|it| it.record.server.is_some() && it.record.shown.unreachable.is_empty());
            if self.is_as_wanted() {
                return;
            }
            is_retry = self.has_failed();
            if let Some(failure) = self.record.failure() {
                assert!(
                    failure.contains("the store was lost") || self.has_lost_twice(),
                    "{failure}"
                );
                self.host.retry_id = self.trial.random().to_string();
                self.until(|it| !it.has_failed());
            }
        }
        panic!("no occasion is enough");
    }

    /// What a retry needs is its user's choice.
    fn disturb(&self, effect: Effect, is_retry: bool) {
        if !is_retry {
            self.trial.effect(effect, "the workload");
        }
    }

    /// An image that was lost on its way is sent again once only.
    fn has_lost_twice(&self) -> bool {
        self.record.flashes.iter().any(|it| it.resent && it.message.contains("lost the update"))
            && self.has_failed()
    }

    fn has_failed(&self) -> bool {
        self.record.failure().is_some()
    }

    /// Opens a window whenever one is asked for, until the assignment ends or is lost.
    fn carry_out_assignment(&mut self, is_retry: bool) {
        let has_ended =
            |it: &Self| it.assignment.is_none() || matches!(it.status().state(), Done | Failed);
        while !has_ended(self) {
            self.until(|it| has_ended(it) || it.status().state() == Claimed && it.is_queued());
            if !has_ended(self) {
                let claim = self.claim.as_ref().unwrap();
                assert_eq!(claim.spec.expected_owners, ["rollout/spring"], "any window will do");
                self.disturb(Effect::Drain, is_retry);
                self.open_window();
                self.until(|it| has_ended(it) || it.is_queued());
            }
        }
    }
}

fn with_mishaps_of_peers<S: Fn(&Trial) -> World>(name: &str, story: S) -> Workflow<S> {
    Workflow::new(format!("firmware: {name}"), story)
        .also(Point::Call, INVENTORY_DIES_BEFORE)
        .also(Point::Call, INVENTORY_DIES_AFTER)
        .also(Point::Call, BMC_DIES)
        .also(Point::Wait, BMC_DIES)
        // Only a boot shows whether an image that nobody can account for has arrived.
        .tolerate(Effect::Reboot, &[INVENTORY_DIES_BEFORE, BMC_DIES])
}

/// A flash that was only announced is observed through a boot, and its retry needs a new occasion.
fn with_lost_stores<S: Fn(&Trial) -> World>(workflow: Workflow<S>) -> Workflow<S> {
    workflow
        .also(Point::Call, Fault::LostStore)
        .also(Point::Wait, Fault::LostStore)
        .tolerate(Effect::Reboot, &[Fault::LostStore])
        .tolerate(Effect::Drain, &[Fault::LostStore])
}

fn own_intents(
    name: &str,
    occasion: Occasion,
    images: Images,
) -> Workflow<impl Fn(&Trial) -> World> {
    with_lost_stores(with_mishaps_of_peers(name, move |trial| {
        let mut world = World::new(trial);
        if occasion != Occasion::Preparing {
            world = world.available().provisioned().on_reboot();
        }
        world.want_settings(TURBO_OFF);
        world.want_updates(images);
        trial.begin();
        world.carry_out_intents(occasion);
        world
    }))
}

#[test]
fn preparing() {
    own_intents("settings and updates while preparing", Occasion::Preparing, BMC_AND_BIOS).check();
}

#[test]
fn power_on() {
    own_intents("settings and updates at a power-on", Occasion::PowerOn, BIOS).check();
}

#[test]
fn window() {
    own_intents("settings and updates in a window", Occasion::Window, BIOS).check();
}

#[test]
fn bmc_restart() {
    with_mishaps_of_peers("a BMC that must be restarted for its new image", |trial| {
        let mut world = World::new(trial);
        world.machine.waits_for_reset = true;
        world.want_updates(&[("bmc", "2")]);
        trial.begin();
        world.carry_out_intents(Occasion::Preparing);
        world
    })
    .check();
}

#[test]
fn left_alone() {
    Workflow::new("firmware: a provisioned host without a policy", |trial: &Trial| {
        let mut world = World::new(trial).available().provisioned();
        trial.begin();
        world.want_settings(TURBO_OFF);
        world.want_updates(&IMAGES);
        world.run(MINUTE);
        world.ask(Occasion::PowerOn);
        world.until(World::has_passed);
        assert!(world.machine.patches.is_empty());
        world
    })
    .also(Point::Call, Fault::LostStore)
    .also(Point::Wait, Fault::LostStore)
    .check();
}

fn assignment(name: &str, is_provisioned: bool, images: Images) {
    let (proved, unproved) = (Cell::new(0), Cell::new(0));
    let story = |trial: &Trial| {
        let mut world = World::new(trial).available();
        if is_provisioned {
            world = world.provisioned();
        }
        trial.begin();
        for round in 0.. {
            world.assign(images, TURBO_OFF);
            world.carry_out_assignment(round > 0);
            if world.has_lost_twice() {
                continue;
            }
            if world.assignment.is_some() {
                return world;
            }
            match after_lost_store(&mut world, images) {
                Done => {
                    proved.set(proved.get() + 1);
                    break;
                }
                _ => unproved.set(unproved.get() + 1),
            }
        }
        world
    };
    let mut workflow = with_lost_stores(with_mishaps_of_peers(name, story));
    if is_provisioned {
        workflow = workflow.also(Point::Call, MAINTENANCE_FORGETS);
    }
    workflow.check();
    assert!(proved.get() > 0 && unproved.get() > 0);
}

/// The rollout is slow to bring the assignment back. Returns how that ends, with no image sent.
fn after_lost_store(world: &mut World, images: Images) -> AssignmentState {
    let (was_held, sent) = (world.answer().hold, world.images_sent());
    world.run(18 * MINUTE);
    assert_eq!(world.answer().hold, was_held);
    while world.assignment.is_none() {
        world.assign(images, TURBO_OFF);
        world.assignment.as_mut().unwrap().may_have_begun = true;
        world.carry_out_assignment(false);
    }
    let is_whole = world.machine.flashes.len() == images.len();
    let status = world.status();
    let expected = (sent, if is_whole { Done } else { Failed });
    assert_eq!((world.images_sent(), status.state()), expected, "{}", status.message);
    status.state()
}

#[test]
fn assignment_of_an_available_host() {
    assignment("an available host's assignment", false, BIOS);
}

#[test]
fn assignment_in_a_window() {
    assignment("an assignment in a window", true, BMC_AND_BIOS);
}
