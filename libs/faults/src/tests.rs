//! A tiny flasher, with each of its safeguards broken in turn.

use std::time::{Duration, SystemTime};

use crate::*;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    SendsNoOrderId,
    ForgetsOrderIdInSecondCrash,
    IgnoresBudget,
    StaysLoggedIn,
    SavesForever,
    GivesUp,
}

struct Flasher {
    trial: Trial,
    flaw: Option<Flaw>,
    orders: Vec<usize>,
    sessions: usize,
    has_retried: bool,
}

impl Flasher {
    fn flash(trial: &Trial, flaw: Option<Flaw>) -> Self {
        let (orders, sessions, has_retried) = Default::default();
        let mut world = Self { trial: trial.clone(), flaw, orders, sessions, has_retried };
        let (has, mut crashes) = (|it| flaw == Some(it), 0);
        trial.begin();
        for attempt in 0.. {
            let forgot = has(Flaw::ForgetsOrderIdInSecondCrash) && crashes > 1;
            let order = if has(Flaw::SendsNoOrderId) || forgot { attempt } else { 0 };
            world.has_retried = attempt > 0;
            world.sessions += usize::from(has(Flaw::StaysLoggedIn));
            trial.uses("the budget", if has(Flaw::IgnoresBudget) { attempt + 1 } else { 1 }, 1);
            match trial.call("flash", || world.take(order)) {
                Reply::Came(()) => break,
                _ if has(Flaw::GivesUp) => break,
                reply => crashes += usize::from(reply == Reply::Crash),
            }
        }
        world
    }

    fn take(&mut self, order: usize) {
        if !self.orders.contains(&order) {
            self.orders.push(order);
            self.trial.effect(Effect::Flash, "bios");
        }
    }
}

impl World for Flasher {
    type End = bool;

    fn rest(&mut self) {
        if self.has_retried && self.flaw == Some(Flaw::SavesForever) {
            self.trial.wrote("the record");
        }
    }

    fn end(&self) -> bool {
        !self.orders.is_empty()
    }

    fn open_sessions(&self) -> usize {
        self.sessions
    }
}

fn examine(flaw: Option<Flaw>, seeds: u64) -> Result<(), String> {
    Workflow::new("flash", |trial: &Trial| Flasher::flash(trial, flaw)).examine(0, seeds)
}

#[test]
fn each_kind_of_harm_is_found_and_named() {
    assert_eq!(examine(None, 200), Ok(()));
    for (flaw, harm) in [
        (Flaw::SendsNoOrderId, "Flash of bios: 2 times, and 1 undisturbed\n  after CrashAfter"),
        (Flaw::IgnoresBudget, "the budget is exceeded: 2 of 1"),
        (Flaw::StaysLoggedIn, "sessions leak: 2 are open, and 1 undisturbed"),
        (Flaw::SavesForever, "writes do not stop"),
        (Flaw::GivesUp, "it ends as false, and undisturbed as true"),
    ] {
        let report = examine(Some(flaw), 0).unwrap_err();
        assert!(report.contains(harm), "{report}");
    }
}

#[test]
fn seeds_find_what_takes_two_faults_and_find_it_again() {
    let flaw = Some(Flaw::ForgetsOrderIdInSecondCrash);
    assert_eq!(examine(flaw, 0), Ok(()));
    let report = examine(flaw, 200).unwrap_err();
    assert!(report.contains("visit 1\n  again with RACKWRIGHT_FAULT_SEED="), "{report}");
    assert_eq!(examine(flaw, 200), Err(report));
}

#[test]
fn a_story_that_no_fault_can_strike_fails() {
    let story = |_: &Trial| Flasher::flash(&Trial::default(), None);
    assert!(Workflow::new("idle", story).examine(0, 1).unwrap_err().contains("no fault can"));
}

#[test]
fn a_dropped_event_is_made_up_for_by_the_next_list() {
    let step = fault::Step { point: Point::Event, name: "claim".into() };
    let strike = fault::Strike { step, visit: 0, fault: Fault::DroppedEvent };
    let trial = Trial::with(schedule::Schedule::exactly(vec![strike]));
    trial.begin();
    let (mut claim, now) = (Watched::default(), SystemTime::UNIX_EPOCH);
    assert!(!claim.follow(&trial, "claim", &1, now));
    assert!(!claim.follow(&trial, "claim", &1, now + Duration::from_secs(1)));
    assert!(claim.follow(&trial, "claim", &1, claim.relist_at().unwrap()));
    assert_eq!(*claim.seen(), 1);
}
