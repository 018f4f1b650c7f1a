//! The plan against model BMCs, with the secret's origin played by the test.

mod faults;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use rackwright_faults::{Effect, Reply, Trial, Watched};
use rackwright_proto::inventory::v1::RotationPhase::{self, *};
use rackwright_proto::meta::v1::Origin::{self, Direct, Kubernetes};
use rackwright_rules::password::{NEXT_PASSWORD, PASSWORD};
use rackwright_store::reconcile::Next;
use rackwright_store::{Backoff, Key};

use super::plan::{Answer, Call, Facts, Fault, Users, plan};
use super::reason::{Reason, is_passing_reason};
use crate::reach::{BmcId, Obstacle};
use crate::secrets::SecretRecord;
use crate::tests::BmcCache;

#[derive(Default)]
struct Machine {
    password: String,
    refuses: Option<&'static str>,
    ignores_changes: bool,
    refusals: usize,
    /// The refusals that the faults so far may cost.
    excused: usize,
    changes: usize,
    cache: BmcCache<String>,
}

struct World {
    secret: SecretRecord,
    machines: Vec<Machine>,
    users: BTreeMap<BmcId, Users>,
    answers: Vec<Answer>,
    synced: bool,
    now: SystemTime,
    trial: Trial,
    /// The phase as the gateway sees it.
    watched: Watched<RotationPhase>,
}

fn bmc(index: usize) -> BmcId {
    BmcId(index.to_string())
}

impl World {
    fn new(origin: Origin, bmcs: usize) -> Self {
        let users = |index| Users {
            names: vec![format!("h{index}a"), format!("h{index}b")],
            via: Ok(Key::new("rack", "host")),
            hindrance: None,
            edition: 0,
        };
        let machine = |_| Machine { password: "old".into(), ..Machine::default() };
        let mut world = Self {
            secret: SecretRecord::default(),
            machines: (0..bmcs).map(machine).collect(),
            users: (0..bmcs).map(|index| (bmc(index), users(index))).collect(),
            answers: Vec::new(),
            synced: true,
            now: SystemTime::UNIX_EPOCH,
            trial: Trial::default(),
            watched: Watched::default(),
        };
        world.secret.metadata.set_origin(origin);
        world.apply("old", None);
        world
    }

    fn apply(&mut self, password: &str, next: Option<&str>) {
        let mut sent =
            SecretRecord { metadata: self.secret.metadata.clone(), ..Default::default() };
        let keys = [("username", Some("admin")), (PASSWORD, Some(password)), (NEXT_PASSWORD, next)];
        sent.content
            .data
            .extend(keys.iter().filter_map(|(key, it)| Some(((*key).into(), (*it)?.into()))));
        sent.follow(Some(&self.secret));
        self.secret = sent;
    }

    fn keys(&self) -> (String, Option<String>) {
        (
            self.secret.text(PASSWORD).unwrap().into(),
            self.secret.text(NEXT_PASSWORD).map(Into::into),
        )
    }

    fn phase(&self) -> RotationPhase {
        self.secret.rotation.view().unwrap_or_default().phase()
    }

    fn reason(&self, host: &str) -> Option<String> {
        self.secret.rotation.view()?.pending_hosts.get(host).cloned()
    }

    fn passwords(&self) -> Vec<&str> {
        self.machines.iter().map(|machine| &*machine.password).collect()
    }

    /// What the hosts of a BMC log in with.
    fn in_use(&self, index: usize) -> &str {
        match self.secret.rotation.change() {
            Some(change) => change.text(change.in_use(Some(&bmc(index)))),
            None => self.secret.text(PASSWORD).unwrap(),
        }
    }

    /// One write of the gateway, or one plan with its calls.
    fn step(&mut self) {
        self.now += Duration::from_secs(1);
        let ((password, next), phase) = (self.keys(), self.phase());
        let is_news = self.watched.follow(&self.trial, "the phase", &phase, self.now);
        match phase {
            Requested if is_news => self.apply(&password, Some("new")),
            Changed if is_news => self.apply(&next.unwrap(), None),
            _ => self.plan_and_call(),
        }
    }

    fn plan_and_call(&mut self) {
        let facts = Facts {
            now: self.now,
            random: u16::MAX,
            backoff: Backoff { first: Duration::from_secs(10), longest: Duration::from_mins(10) },
            synced: self.synced,
            bmcs: self.users.clone(),
            busy: &BTreeSet::new(),
        };
        let plan = plan(&self.secret, &facts, &std::mem::take(&mut self.answers));
        if plan.record != self.secret {
            self.trial.wrote("the secret");
        }
        self.secret = plan.record;
        let Next::Do(calls) = plan.next else { return };
        for call in calls {
            let reply = self.send(&call);
            if !matches!(reply, Reply::Came(_)) {
                self.machines.iter_mut().for_each(|machine| machine.excused += 1);
            }
            match reply {
                Reply::Came(result) => self.answers.push(Answer { call, result }),
                Reply::Lost => self.answers.push(Answer { call, result: Err(Fault::Uncertain) }),
                Reply::Crash => return self.answers.clear(),
                Reply::Suffer(_lost_store) => {
                    self.secret.rotation = Default::default();
                    self.secret.follow(None);
                    return self.answers.clear();
                }
            }
        }
    }

    fn send(&mut self, call: &Call) -> Reply<Result<(), Fault>> {
        let (trial, index) = (self.trial.clone(), call.bmc.0.parse::<usize>().unwrap());
        if call.change_to.is_some() {
            // A repeat meets a BMC that has just ended the old password.
            let mut arrivals = 0;
            return trial.call(format_args!("change {index}"), || {
                self.machines[index].excused += 2 * std::mem::replace(&mut arrivals, 1);
                self.call(call, index, None)
            });
        }
        let machine = &mut self.machines[index];
        // A BMC may take a moment to go by its new password.
        match machine.cache.read(
            &trial,
            format_args!("log in to {index}"),
            machine.password.clone(),
        ) {
            Reply::Came(valid) => {
                machine.excused += 2 * usize::from(valid != machine.password);
                Reply::Came(self.call(call, index, Some(valid)))
            }
            Reply::Lost => {
                _ = self.call(call, index, None);
                Reply::Lost
            }
            Reply::Crash => Reply::Crash,
            Reply::Suffer(fault) => Reply::Suffer(fault),
        }
    }

    fn call(&mut self, call: &Call, index: usize, valid: Option<String>) -> Result<(), Fault> {
        let (change, machine) = (self.secret.rotation.change().unwrap(), &mut self.machines[index]);
        if valid.as_ref().unwrap_or(&machine.password) != change.text(call.password) {
            machine.refusals += 1;
            return Err(Fault::Unauthorized("401".into()));
        }
        let Some(new) = call.change_to.map(|new| change.text(new)) else { return Ok(()) };
        assert_eq!(self.secret.target_password(), Some(new), "it must be in the secret first");
        if machine.refuses == Some(new) {
            return Err(Fault::Other("too simple".into()));
        }
        machine.changes += 1;
        self.trial.effect(Effect::Creation, format_args!("a password on {index}"));
        if !machine.ignores_changes {
            machine.password = new.into();
        }
        Ok(())
    }

    fn run(&mut self, seconds: usize) {
        (0..seconds).for_each(|_| self.step());
    }

    /// With "new" on the first BMC, and refused by the second.
    fn half_way(origin: Origin) -> Self {
        let mut world = Self::new(origin, 2);
        world.machines[1].refuses = Some("new");
        world.secret.order_rotation("1", "new");
        world.run(8);
        assert_eq!((world.phase(), world.passwords()), (Changing, vec!["new", "old"]));
        world
    }

    fn assert_settled_on(&self, password: &str) {
        assert!(self.passwords().iter().all(|has| *has == password), "{:?}", self.passwords());
        assert_eq!(self.keys(), (password.into(), None));
        assert!(self.secret.rotation.change().is_none());
    }
}

#[test]
fn a_rotation_costs_one_change_and_no_refused_login_for_each_bmc() {
    for origin in [Direct, Kubernetes] {
        let mut world = World::new(origin, 70);
        world.secret.order_rotation("1", "new");
        world.run(20);
        world.assert_settled_on("new");
        assert_eq!(world.phase(), Done);
        assert!(world.secret.rotation.has_taken("1"));
        assert!(world.machines.iter().all(|it| (it.changes, it.refusals) == (1, 0)));
    }
}

#[test]
fn a_refusal_is_reported_while_each_host_uses_what_its_bmc_has() {
    let mut world = World::half_way(Direct);
    world.run(3600);
    assert_eq!([world.in_use(0), world.in_use(1)], ["new", "old"]);
    assert!(world.reason("h1b").unwrap().ends_with("too simple"));
    assert_eq!((world.reason("h0a"), world.machines[1].refusals), (None, 0));

    world.machines[1].refuses = None;
    world.secret.order_rotation("2", "unused");
    world.run(5);
    world.assert_settled_on("new");
}

#[test]
fn each_way_back_reaches_every_bmc() {
    for (origin, password, next, end) in [
        (Direct, "old", Some("old"), "old"),
        (Direct, "old", Some("other"), "other"),
        (Kubernetes, "new", Some("old"), "old"),
        (Kubernetes, "old", None, "old"),
    ] {
        let mut world = World::half_way(origin);
        world.apply(password, next);
        world.run(10);
        world.assert_settled_on(end);
        assert_eq!(world.phase(), if next.is_some() { Done } else { Unspecified });
        assert!(world.machines.iter().all(|machine| machine.refusals == 0));
    }
}

#[test]
fn an_old_manifest_does_not_overwrite_a_direct_secret() {
    let mut world = World::half_way(Direct);
    world.apply("old", None);
    assert_eq!(world.keys(), ("old".into(), Some("new".into())));
    world.machines[1].refuses = None;
    world.run(60);
    world.secret.order_rotation("2", "newer");
    world.run(10);
    for next in [None, Some("new"), Some("newer")] {
        world.apply("old", next);
        world.assert_settled_on("newer");
    }

    // After a reset to the factory's password.
    world.machines[0].password = "old".into();
    world.apply("old", Some("old"));
    world.run(10);
    world.assert_settled_on("old");
}

#[test]
fn bmcs_follow_a_secret_that_kubernetes_puts_back() {
    let mut world = World::new(Kubernetes, 2);
    world.apply("old", Some("own"));
    world.run(10);
    world.assert_settled_on("own");
    world.apply("old", None);
    assert_eq!(world.in_use(0), "own");
    world.run(10);
    world.assert_settled_on("old");

    world.apply("set by hand", None);
    world.run(10);
    assert_eq!(world.passwords(), ["old", "old"]);
}

#[test]
fn a_bmc_that_only_pretends_is_found_out() {
    let mut world = World::new(Direct, 1);
    world.machines[0].ignores_changes = true;
    world.secret.order_rotation("1", "new");
    world.run(600);
    assert_eq!((world.phase(), world.in_use(0)), (Changing, "old"));
    assert!(world.reason("h0a").unwrap().contains("keeps the old one"));
    assert!(world.machines[0].refusals <= 8);
}

#[test]
fn a_bmc_that_takes_neither_password_is_seldom_tried() {
    let mut world = World::new(Direct, 1);
    world.machines[0].password = "unknown".into();
    world.secret.order_rotation("1", "new");
    world.run(100);
    assert_eq!(world.machines[0].refusals, 2);
    world.run(3500);
    assert_eq!(world.machines[0].refusals, 10);

    world.apply("unknown", None);
    world.run(10);
    world.assert_settled_on("new");
}

#[test]
fn nothing_is_promoted_before_every_host_is_known_and_reached() {
    let mut world = World::new(Kubernetes, 2);
    let mut users = std::mem::take(&mut world.users);
    world.apply("old", Some("new"));
    world.run(10);
    assert_eq!(world.phase(), Changing);

    world.synced = false;
    world.users.extend(users.pop_first());
    world.run(10);
    assert_eq!((world.phase(), world.passwords()), (Changing, vec!["new", "old"]));

    world.synced = true;
    let ready = users[&bmc(1)].clone();
    let paused = Users { via: Err(Reason::lasting("paused")), ..ready.clone() };
    let at_work = Users { hindrance: Some(Reason::lasting("at work")), ..ready.clone() };
    for (users, reason) in [(paused, "paused"), (at_work, "at work")] {
        world.users.insert(bmc(1), users);
        world.run(10);
        assert_eq!((&*world.reason("h1a").unwrap(), world.passwords()[1]), (reason, "old"));
    }
    world.users.insert(bmc(1), ready);
    world.run(10);
    world.assert_settled_on("new");
}

#[test]
fn a_reason_says_whether_it_passes_and_names_only_another_host() {
    let unsent = "the gateway has not sent the host yet";
    let mut world = World::new(Kubernetes, 1);
    world.apply("old", Some("new"));
    let mut shown = |obstacle| {
        world.users.get_mut(&bmc(0)).unwrap().via = Err(Reason::obstacle("h0a", &obstacle));
        world.run(1);
        ["h0a", "h0b"].map(|host| world.reason(host).unwrap())
    };
    let (passing, lasting) = (shown(Obstacle::Unsent), shown(Obstacle::Paused));
    assert_eq!(passing, [format!("waiting: {unsent}"), format!("waiting: h0a: {unsent}")]);
    assert_eq!(lasting, ["the host is paused", "h0a: the host is paused"]);
    assert!(passing.iter().all(|reason| is_passing_reason(reason)));
    assert!(!lasting.iter().any(|reason| is_passing_reason(reason)));
}
