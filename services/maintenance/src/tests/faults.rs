//! Whole windows, with a fault at each step.

use std::time::Duration;

use rackwright_faults::{Fault, Point, Trial, Workflow, World};
use rackwright_proto::maintenance::v1::*;

use super::model::{MINUTE, Model, claim_on, key};
use super::owners::{Owner, Work};

struct Site {
    model: Model,
    owners: Vec<Owner>,
    /// Each with its nodes, and how many of them may be cordoned or down.
    limits: Vec<(&'static str, &'static [&'static str], usize)>,
}

#[derive(Debug, PartialEq)]
struct End {
    /// Of each node: cordons, drains and reboots.
    counts: Vec<[u32; 3]>,
    unavailable: Vec<String>,
    work: Vec<Work>,
    windows: usize,
}

fn check(name: &str, story: impl Fn(&Trial) -> Site) {
    Workflow::new(format!("maintenance: {name}"), story)
        .also(Point::Call, Fault::LostStore)
        .also(Point::Wait, Fault::LostStore)
        .check();
}

fn rebooting(node: &str, owner: &str, timing: Timing) -> ClaimSpec {
    ClaimSpec { reboot: true, timing: timing.into(), ..claim_on(node, owner) }
}

fn firmware() -> ClaimSpec {
    rebooting("n0", "firmware", Timing::BeforeReboot)
}

fn driver(node: &str) -> ClaimSpec {
    ClaimSpec { timing: Timing::AfterReboot.into(), ..claim_on(node, "driver") }
}

impl Site {
    fn new(trial: &Trial, nodes: usize, claims: impl IntoIterator<Item = ClaimSpec>) -> Self {
        let mut model = Model::new(nodes);
        (model.trial, model.boot_time) = (trial.clone(), 3 * MINUTE);
        Self { model, owners: claims.into_iter().map(Owner::of).collect(), limits: Vec::new() }
    }

    fn without_a_host(mut self) -> Self {
        self.model.servers.clear();
        self.model.add_agent("n0");
        self
    }

    /// Nothing then tells a node that is back from one that still reads Ready, so it boots at once.
    fn without_boot_ids(mut self) -> Self {
        self.model.node("n0").spec.boot_id.clear();
        self.model.machines.get_mut("n0").unwrap().has_no_boot_id = true;
        self.model.boot_time = Duration::ZERO;
        self
    }

    fn is_unavailable(&self, node: &str) -> bool {
        self.model.is_down(node) || self.model.nodes[&key(node)].spec.unschedulable
    }

    /// Everybody moves once, or else the clock leaps.
    fn tick(&mut self) {
        let before = self.model.moves;
        self.owners.iter_mut().for_each(|owner| owner.run(&mut self.model));
        self.model.follow_fleet();
        self.model.schedule();
        // The gateway comes last, so that whatever does not wait for it is done first.
        for part in [0, 2, 1] {
            self.model.advance(part);
            for (name, nodes, allowed) in &self.limits {
                let used = nodes.iter().filter(|node| self.is_unavailable(node)).count();
                self.model.trial.uses(name, used, *allowed);
            }
        }
        let model = &mut self.model;
        if model.moves != before {
            return;
        }
        match model.trial.at(Point::Wait, format!("waiting with {:?} held", model.held())) {
            Some(fault) => model.suffer(fault),
            None => model.now = model.next_alarm().unwrap_or(model.now + 30 * MINUTE),
        }
    }

    fn play_until(&mut self, is_reached: impl Fn(&Self) -> bool) {
        self.model.trial.begin();
        for _ in 0..1000 {
            if is_reached(self) {
                return;
            }
            self.tick();
        }
        let windows = self.model.windows.values().map(|it| (it.status.phase(), &it.status.message));
        panic!("it is stuck at {:?}", Vec::from_iter(windows));
    }

    /// Plays to the end, at which the nodes must have had these cordons, drains and reboots.
    fn finish(mut self, counts: &[[u32; 3]]) -> Self {
        self.play_until(|site| {
            site.model.windows.is_empty()
                && site.model.mirrors.is_empty()
                && site.owners.iter().all(Owner::is_finished)
        });
        assert_eq!(self.end().counts, counts);
        self
    }

    fn succeed(self, counts: &[[u32; 3]]) -> Self {
        let site = self.finish(counts);
        assert!(site.owners.iter().all(|owner| owner.work == Work::Verified));
        assert!(site.model.claims.values().all(|claim| claim.status.state() == ClaimState::Done));
        assert!(!site.is_unavailable("n0"));
        site
    }
}

impl World for Site {
    type End = End;

    fn rest(&mut self) {
        let end = self.model.now + 45 * MINUTE;
        while self.model.now < end {
            self.tick();
        }
    }

    fn end(&self) -> End {
        let machines = &self.model.machines;
        End {
            counts: machines.values().map(|it| [it.cordons, it.drains, it.reboots]).collect(),
            unavailable: machines.keys().filter(|it| self.is_unavailable(it)).cloned().collect(),
            work: self.owners.iter().map(|owner| owner.work).collect(),
            windows: self.model.windows.len(),
        }
    }
}

#[test]
fn nodes_take_turns_under_their_budgets() {
    check("nodes under budgets", |trial| {
        let mut site = Site::new(trial, 5, ["n0", "n1", "n2", "n3"].map(driver));
        for (node, rack) in [("n0", "a"), ("n1", "a"), ("n2", "b"), ("n3", "c"), ("n4", "d")] {
            site.model.label(node, "rack", rack);
        }
        let rack =
            TopologyLimit { label: "rack".into(), max_unavailable: "1".into(), max_domains: 0 };
        let (max_unavailable, topology) = ("3".into(), vec![rack]);
        site.model.policy("all", PolicySpec { max_unavailable, topology, ..Default::default() });
        site.limits = vec![
            ("the fleet's budget", &["n0", "n1", "n2", "n3", "n4"], 3),
            ("rack a", &["n0", "n1"], 1),
        ];
        // An admin's cordon takes a slot, and is not ours to lift.
        site.model.node("n4").spec.unschedulable = true;
        let site = site.succeed(&[[1, 1, 0], [1, 1, 0], [1, 1, 0], [1, 1, 0], [0; 3]]);
        assert_eq!(site.end().unavailable, ["n4"]);
        site
    });
}

#[test]
fn claims_share_one_reboot_by_inventory() {
    check("a shared reboot by inventory", |trial| {
        let mut site =
            Site::new(trial, 1, [firmware(), rebooting("n0", "driver", Timing::AfterReboot)]);
        site.model.file("kernel", rebooting("n0", "kernel", Timing::Never));
        site.succeed(&[[1, 1, 1]])
    });
}

#[test]
fn claims_share_one_restart_by_the_agent() {
    check("a shared restart by the agent", |trial| {
        Site::new(trial, 1, [firmware(), rebooting("n0", "driver", Timing::AfterReboot)])
            .without_a_host()
            .succeed(&[[1, 1, 1]])
    });
}

#[test]
fn without_boot_ids_the_halves_of_a_reboot_tell_how_far_it_came() {
    check("a reboot without boot IDs", |trial| {
        Site::new(trial, 1, [firmware()]).without_boot_ids().succeed(&[[1, 1, 1]])
    });
}

#[test]
fn without_boot_ids_the_agent_tells_of_its_restart() {
    check("a restart without boot IDs", |trial| {
        Site::new(trial, 1, [firmware()]).without_a_host().without_boot_ids().succeed(&[[1, 1, 1]])
    });
}

#[test]
fn a_users_earlier_reboot_does_not_pass_for_the_windows_own() {
    check("a reboot just after a user's", |trial| {
        let mut site = Site::new(trial, 1, [firmware()]);
        let now = Some(site.model.now.into());
        site.model.server("h0").disruption =
            Some(Disruption { reason: "rebooted".into(), start_time: now, end_time: now });
        site.model.boot("n0");
        site.play_until(|site| site.owners[0].work != Work::Wanted);
        // The order is held up until the user's boot has shown.
        site.model.gateway_up = false;
        site.play_until(|site| !site.model.is_down("n0"));
        site.model.gateway_up = true;
        site.succeed(&[[1, 1, 2]])
    });
}

#[test]
fn work_that_fails_gets_no_reboot() {
    check("work that fails", |trial| {
        let mut site = Site::new(trial, 1, [firmware()]);
        site.owners[0].fails_to_stage = true;
        site.finish(&[[1, 1, 0]])
    });
}

#[test]
fn a_node_that_stays_down_keeps_its_slot_until_it_is_repaired() {
    check("a node that stays down", |trial| {
        let mut site = Site::new(trial, 2, [firmware()]);
        site.limits = vec![("the default budget", &["n0", "n1"], 1)];
        site.model.machines.get_mut("n0").unwrap().never_returns = true;
        site.play_until(|site| site.model.machines["n0"].drains > 0);
        site.owners.push(Owner::of(driver("n1")));
        site.play_until(|site| site.owners[0].is_finished());
        site.rest();
        assert_eq!(site.end().unavailable, ["n0"]);
        site.model.machines.get_mut("n0").unwrap().never_returns = false;
        site.model.boot("n0");
        let site = site.finish(&[[1, 1, 2], [1, 1, 0]]);
        assert_eq!(site.end().work, [Work::Failed, Work::Verified]);
        site
    });
}
