use rackwright_faults::{self as faults, Fault, Point, Trial, Workflow};

use super::*;

const THEIRS: &str = "https://them.test/in";
const LOST: &str = "https://us.test/events/lost";

impl faults::World for World {
    type End = (Vec<String>, bool);

    fn rest(&mut self) {
        self.now += INTERVAL;
        self.settle();
    }

    fn end(&self) -> Self::End {
        let without_token = |it: &String| it.replace(&self.feed.token, "TOKEN");
        let mut destinations: Vec<_> = self.bmc.destinations().iter().map(without_token).collect();
        destinations.sort();
        (destinations, self.feed.confirmed)
    }
}

impl World {
    fn beside_others(trial: &Trial) -> Self {
        let mut world = Self::new(&[LOST, THEIRS]);
        world.bmc.trial = trial.clone();
        trial.begin();
        world
    }

    /// Or until the feed is removed.
    fn run_until(&mut self, is_met: impl Fn(&Self) -> bool) {
        for _ in 0..50 {
            match self.settle() {
                Next::Rest(Some(until)) if !is_met(self) => self.now = until,
                _ => return,
            }
        }
        panic!("the feed does not get there");
    }

    fn is_subscribed(&self) -> bool {
        self.feed.confirmed
            && self.bmc.destinations().iter().any(|it| it.ends_with(&self.feed.token))
    }
}

#[test]
fn the_life_of_a_feed() {
    Workflow::new("inventory: subscribe to a BMC's events, again, and no more", |trial: &Trial| {
        let mut world = World::beside_others(trial);
        world.run_until(World::is_subscribed);
        // A restart of the BMC loses ours, and somebody else is given its ID.
        let ours = world.bmc.held.iter_mut().find(|it| it.destination.ends_with("mine"));
        ours.unwrap().destination = "https://others.test/in".into();
        world.run_until(World::is_subscribed);
        world.audience = Audience::Gone;
        world.run_until(|_| false);
        assert!(world.bmc.destinations().iter().all(|it| !it.starts_with(PREFIX)));
        world
    })
    .check();
}

#[test]
fn a_feed_whose_store_is_lost() {
    Workflow::new("inventory: subscribe to a BMC's events, and lose the store", |trial: &Trial| {
        let mut world = World::beside_others(trial);
        // A new store has a new token, and so rightly replaces our subscription.
        world.bmc.is_counted = Some(|it| it == LOST || !it.starts_with(PREFIX));
        world.run_until(World::is_subscribed);
        world.now += INTERVAL;
        world.run_until(World::is_subscribed);
        world
    })
    .also(Point::Call, Fault::LostStore)
    .also(Point::Read, Fault::LostStore)
    .check();
}
