mod faults;

use std::time::{Duration, Instant, SystemTime};

use rackwright_bmc::Subscribed;
use rackwright_faults::Reply;
use rackwright_store::reconcile::Next;
use rackwright_store::{Backoff, Key};

use super::feed::{Feed, Via};
use super::plan::{Audience, Facts, Outcome, Sight, Step, plan};
use super::prompts::Pace;
use super::source::{Members, Source};
use crate::reach::BmcId;
use crate::record::HostRecord;
use crate::tests::EventService;

const PREFIX: &str = "https://us.test/events/";
const INTERVAL: Duration = Duration::from_mins(5);

struct World {
    feed: Feed,
    prefix: Option<&'static str>,
    audience: Audience,
    heard: bool,
    now: SystemTime,
    sight: Option<Sight>,
    bmc: EventService,
    is_down: bool,
    calls: usize,
}

impl World {
    fn new(destinations: &[&str]) -> Self {
        let listed = |(id, destination): (usize, &&str)| Subscribed {
            id: id.to_string(),
            destination: (*destination).into(),
            context: String::new(),
        };
        Self {
            feed: Feed { token: "mine".into(), ..Feed::new(&Source("bmc".into())) },
            prefix: Some(PREFIX),
            audience: Audience::Ready(Via::of(&HostRecord::default()).into()),
            heard: false,
            now: SystemTime::UNIX_EPOCH,
            sight: None,
            bmc: EventService::holding(destinations.iter().enumerate().map(listed).collect()),
            is_down: false,
            calls: 0,
        }
    }

    /// Plans and calls until there is nothing to do now.
    fn settle(&mut self) -> Next<Step> {
        let mut outcome = None;
        for _ in 0..100 {
            let facts = Facts {
                now: self.now,
                first_check: SystemTime::UNIX_EPOCH,
                check_interval: INTERVAL,
                backoff: Backoff { first: Duration::from_secs(10), longest: INTERVAL },
                random: 0,
                prefix: self.prefix,
                audience: self.audience.clone(),
                restarted: None,
                heard: self.heard,
                sight: self.sight.as_ref(),
                is_live: &|token| [&*self.feed.token, "alias"].contains(&token),
            };
            let plan = plan(&self.feed, &facts, outcome.as_ref());
            if plan.record != self.feed {
                self.bmc.trial.wrote("the feed");
            }
            self.feed = plan.record;
            match plan.next {
                Next::Do(step) => outcome = self.call(step),
                next => return next,
            }
        }
        panic!("the plan does not settle");
    }

    /// `None` after a crash.
    fn call(&mut self, step: Step) -> Option<Outcome> {
        self.calls += 1;
        let reply = match step {
            _ if self.is_down => Reply::Lost,
            Step::List => self.bmc.list().map(|listed| {
                self.sight = Some(Sight { at: self.now, listed });
                Outcome::Done
            }),
            Step::Unsubscribe { id } => self.bmc.unsubscribe(&id).map(|()| {
                self.sight.iter_mut().for_each(|sight| sight.listed.retain(|each| each.id != id));
                Outcome::Done
            }),
            Step::Subscribe { destination } => {
                self.bmc.subscribe(&destination).map(|id| Outcome::Subscribed { id, destination })
            }
        };
        match reply {
            Reply::Came(outcome) => return Some(outcome),
            Reply::Lost => return Some(Outcome::Failed("no answer".into())),
            Reply::Crash => {}
            Reply::Suffer(_lost_store) => {
                self.feed = Feed { token: self.bmc.trial.random().to_string(), ..Feed::default() }
            }
        }
        self.sight = None;
        None
    }
}

#[test]
fn one_subscription_stays_and_only_our_stale_ones_go() {
    let [mine, alias, lost] = ["mine", "alias", "lost"].map(|token| format!("{PREFIX}{token}"));
    let (moved, theirs) = ("https://before.test/events/mine", "https://them.test/events/lost");
    let mut world = World::new(&[&lost, theirs, &mine, moved, &alias, &mine]);
    world.settle();
    assert_eq!(world.bmc.destinations(), [theirs, &mine, &alias]);

    world.audience = Audience::Gone;
    assert_eq!(world.settle(), Next::Remove);
    assert_eq!(world.bmc.destinations(), [theirs, &alias]);
}

#[test]
fn a_feed_is_relied_on_only_while_it_is_known_to_work() {
    let mut world = World::new(&[]);
    world.settle();
    assert!(world.feed.confirmed && !world.feed.is_flowing());
    world.heard = true;
    world.settle();
    assert!(world.feed.is_flowing());

    (world.is_down, world.now) = (true, world.now + INTERVAL);
    world.settle();
    assert!(!world.feed.is_flowing());
    (world.is_down, world.now) = (false, world.now + INTERVAL);
    world.bmc.held.clear();
    world.settle();
    assert!(world.feed.is_flowing() && world.bmc.held.len() == 1);

    (world.prefix, world.heard) = (Some("https://moved.test/events/"), false);
    world.settle();
    assert_eq!(world.bmc.destinations(), ["https://moved.test/events/mine"]);
    assert!(!world.feed.is_flowing());
}

#[test]
fn a_bmc_that_hides_destinations_gets_no_second_subscription() {
    let mut world = World::new(&[]);
    world.settle();
    world.bmc.held[0].destination.clear();
    world.now += INTERVAL;
    world.settle();
    assert_eq!(world.bmc.destinations(), [""]);
}

#[test]
fn turning_the_listener_off_unsubscribes() {
    let mut world = World::new(&[]);
    world.settle();
    world.prefix = None;
    assert_eq!((world.settle(), world.bmc.held.len()), (Next::Remove, 0));
}

#[test]
fn a_bmc_that_is_left_alone_is_not_called_even_when_its_host_goes() {
    let mut world = World::new(&[]);
    world.settle();
    let calls = world.calls;
    (world.audience, world.now) = (Audience::LeftAlone, world.now + INTERVAL);
    world.settle();
    world.audience = Audience::Gone;
    assert_eq!((world.settle(), world.calls), (Next::Remove, calls));
}

#[test]
fn a_dead_bmc_does_not_keep_its_feed_for_ever() {
    let mut world = World::new(&[]);
    world.settle();
    (world.audience, world.is_down, world.calls) = (Audience::Gone, true, 0);
    while let Next::Rest(Some(until)) = world.settle() {
        world.now = until;
    }
    assert_eq!(world.calls, 6);
}

#[test]
fn prompts_come_at_once_in_a_burst_and_then_at_a_pace() {
    let (mut pace, start) = (Pace::default(), Instant::now());
    assert!((0..16).all(|_| pace.book(start).is_zero()));
    assert_eq!(pace.book(start), Duration::from_secs(15));
    assert_eq!(pace.book(start + Duration::from_secs(15)), Duration::from_secs(15));
    assert!(pace.book(start + Duration::from_mins(10)).is_zero());
}

#[test]
fn only_a_host_with_an_account_of_its_own_relies_on_events() {
    let source = |username| Some(Source::new(&BmcId("https://bmc.test:443".into()), username));
    let [first, second] = ["first", "second"].map(|name| Key::new("rack", name));
    let mut members = Members::default();
    members.place(&first, source("a"));
    for (other, own) in [(source("b"), source("a")), (source("a"), None), (None, source("a"))] {
        members.place(&second, other);
        assert_eq!(members.own_source_of(&first), own.as_ref());
    }
}
