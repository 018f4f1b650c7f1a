use rackwright_faults::{self as faults, Fault, Point, Reply, Trial, Watched, Workflow};
use rackwright_proto::meta::v1::Origin;

use super::*;
use crate::tests::EventService;

const THEIRS: &str = "https://them.test/in";

struct World {
    record: SubscriptionRecord,
    facts: Facts,
    outcome: Option<Outcome>,
    bmc: EventService,
    /// The ID in Kubernetes, which is all that a lost store gets back.
    recorded: Watched<String>,
}

impl World {
    fn new(trial: &Trial) -> Self {
        let mut bmc = EventService::holding(vec![at("0", THEIRS)]);
        let mut record = record("", false);
        record.metadata.set_origin(Origin::Kubernetes);
        bmc.trial = trial.clone();
        trial.begin();
        Self { record, facts: facts(), outcome: None, bmc, recorded: Watched::default() }
    }

    fn step(&mut self) {
        let (plan, trial) =
            (plan(&self.record, &self.facts, self.outcome.take().as_ref()), &self.bmc.trial);
        if plan.record != self.record {
            trial.wrote("the record");
        }
        self.record = plan.record;
        self.recorded.follow(trial, "the ID", &self.record.status.subscription_id, self.facts.now);
        let reply = match plan.next {
            Next::Do(Step::Subscribe) => {
                self.bmc.subscribe(DESTINATION).map(|id| Outcome::Subscribed { id })
            }
            Next::Do(Step::List) => self.bmc.list().map(Outcome::Listed),
            Next::Do(Step::Unsubscribe { id }) => {
                self.bmc.unsubscribe(&id).map(|()| Outcome::Unsubscribed)
            }
            Next::Rest(Some(until)) => return self.facts.now = until,
            _ => return,
        };
        match reply {
            Reply::Came(outcome) => self.outcome = Some(outcome),
            Reply::Lost => self.outcome = Some(Outcome::Failed("no answer".into())),
            Reply::Crash => {}
            Reply::Suffer(_lost_store) => {
                let metadata = self.record.metadata.clone();
                self.record =
                    SubscriptionRecord { metadata, ..record(self.recorded.seen(), false) };
            }
        }
    }

    fn run_until(&mut self, is_met: impl Fn(&SubscriptionRecord) -> bool) {
        let mut steps = 0..100;
        while !is_met(&self.record) {
            steps.next().expect("the subscription does not get there");
            self.step();
        }
    }

    fn delete(mut self) -> Self {
        self.record.metadata.delete_time = Some(self.facts.now.into());
        self.run_until(|record| record.status.released);
        assert_eq!(self.bmc.destinations(), [THEIRS]);
        self
    }
}

impl faults::World for World {
    type End = (Vec<String>, String);

    fn rest(&mut self) {
        self.facts.now += Duration::from_hours(1);
        self.step();
    }

    fn end(&self) -> Self::End {
        (self.bmc.destinations(), self.record.status.error_message.clone())
    }
}

fn check(name: &str, story: impl Fn(World) -> World) {
    Workflow::new(name, |trial: &Trial| story(World::new(trial)))
        .also(Point::Call, Fault::LostStore)
        .also(Point::Read, Fault::LostStore)
        .check();
}

#[test]
fn the_life_of_a_subscription() {
    check("inventory: make and delete a subscription", |mut world| {
        world.run_until(|record| !record.status.subscription_id.is_empty());
        assert_eq!(world.bmc.destinations(), [THEIRS, DESTINATION]);
        world.delete()
    });
}

#[test]
fn a_subscription_that_is_deleted_while_it_is_made() {
    check("inventory: delete a subscription while it is made", |mut world| {
        world.step();
        world.delete()
    });
}
