//! An assignment and the roll that answers it, with faults at each step.

use std::time::{Duration, SystemTime};

use rackwright_faults::{Cached, Reply, Trial, Workflow, World};
use rackwright_proto::change::v1::{AssignmentState, Held};
use rackwright_store::reconcile::Next;

use super::AssignmentRecord;
use super::plan::{Confirmation, Facts, plan};
use crate::record::ReleaseRecord;
use crate::roll::tests::world::{self as roll, BAD, TIMEOUT};

const NODE: &str = "n1";

struct Assigned {
    roll: roll::World,
    release: ReleaseRecord,
    assignment: AssignmentRecord,
    confirmation: Option<Confirmation>,
    direct_read: Cached<String>,
}

impl Assigned {
    fn to(image: &str, trial: &Trial) -> Self {
        let mut roll = roll::World::on_trial(2, trial);
        roll.hold_for("june");
        roll.apply("kmod", image);
        let mut release = ReleaseRecord { digest: "1".into(), ..ReleaseRecord::default() };
        (release.metadata.name, release.spec.rollout) = ("x".into(), "june".into());
        let mut assignment = AssignmentRecord::default();
        (assignment.metadata.name, assignment.spec.rollout) = (NODE.into(), "june".into());
        assignment.spec.releases.push(Held { name: "x".into(), digest: "1".into() });
        Self { roll, release, assignment, confirmation: None, direct_read: Cached::default() }
    }

    fn run(&mut self) {
        let permit = self.assignment.permit_for(&self.release).map(|it| (NODE.into(), it));
        self.roll.hold.as_mut().unwrap().permits = permit.into_iter().collect();
        let crashes = self.roll.crashes;
        self.roll.run(1);
        self.release.answers = self.roll.answers.clone();
        self.confirmation.take_if(|_| self.roll.crashes > crashes);
        while self.step() {}
    }

    /// Returns whether to plan again.
    fn step(&mut self) -> bool {
        let now = SystemTime::UNIX_EPOCH + self.roll.elapsed;
        let facts = Facts {
            now,
            releases: vec![&self.release],
            knows_all_releases: true,
            has_cluster: true,
            confirmation: self.confirmation.as_ref(),
            timeout: TIMEOUT,
        };
        let before = self.assignment.clone();
        let next = plan(&mut self.assignment, &facts);
        if self.assignment != before {
            self.roll.trial.wrote("the assignment");
        }
        let Next::Do(sighting) = next else { return false };
        let truth = self.roll.evidence(NODE);
        let result = match self.direct_read.read(&self.roll.trial, "confirm", truth) {
            Reply::Came(found) if found == sighting["x"] => Ok(()),
            Reply::Came(_) | Reply::Lost => Err("not confirmed".into()),
            Reply::Crash | Reply::Suffer(_) => {
                self.roll.crash();
                self.confirmation = None;
                return false;
            }
        };
        self.confirmation = Some(Confirmation { sighting, at: now, result });
        true
    }

    /// The rollout acts on the first such verdict that it sees.
    fn verdict(&mut self) -> AssignmentState {
        use AssignmentState::{Done, Failed, Refused};
        for _ in 0..200 {
            self.run();
            if let state @ (Done | Failed | Refused) = self.assignment.status.state() {
                return state;
            }
        }
        panic!("stuck at {:?}", *self.assignment.status);
    }
}

impl World for Assigned {
    type End = (AssignmentState, <roll::World as World>::End);

    fn rest(&mut self) {
        (0..4).for_each(|_| self.run());
        self.roll.elapsed += Duration::from_hours(2);
        (0..3).for_each(|_| self.run());
    }

    fn end(&self) -> Self::End {
        (self.assignment.status.state(), World::end(&self.roll))
    }
}

#[test]
fn a_node_is_done_only_when_its_new_driver_works() {
    Workflow::new("chart: an assignment is done", |trial: &Trial| {
        let mut world = Assigned::to("b", trial);
        assert_eq!(world.verdict(), AssignmentState::Done);
        assert_eq!(world.roll.images("kmod"), ["a", "b"], "it is done too early");
        assert!(world.roll.pods().all(|pod| pod.is_ready));
        world
    })
    .check();
}

#[test]
fn a_bad_driver_fails_its_assignment() {
    Workflow::new("chart: an assignment fails", |trial: &Trial| {
        let mut world = Assigned::to(BAD, trial);
        assert_eq!(world.verdict(), AssignmentState::Failed);
        assert_eq!(world.roll.images("kmod"), ["a", BAD]);
        world
    })
    .check();
}
