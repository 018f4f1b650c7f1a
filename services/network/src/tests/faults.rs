//! A node's changes from the edit of a policy to the end of the window, with a fault at each step.

use std::time::{Duration, SystemTime};

use rackwright_claims::ClaimSight;
use rackwright_faults::{Cached, Fault, Point, Reply, Trial, Watched, Workflow};
use rackwright_proto::change::v1::AssignmentState;
use rackwright_proto::maintenance::v1::Report;
use rackwright_proto::network::v1::{NodeReport, Orders, SyncState};
use rackwright_store::reconcile::Next;
use rackwright_store::{Known, Proto};

use super::peers::{Agent, Maintenance};
use super::{MINUTE, World};
use crate::agents::Presence;
use crate::assignments;
use crate::maintenance::RestarterSight;
use crate::plan::{self, Call};
use crate::rulebook::Rulebook;

/// From a crash until the service is back.
const OUTAGE: Duration = Duration::from_secs(20);
/// An agent whose report did not arrive sends it again after this.
const REPORT_AGAIN: Duration = Duration::from_secs(10);

struct Site {
    trial: Trial,
    service: World,
    rulebook: Rulebook,
    agent: Agent,
    maintenance: Maintenance,
    watches: Watches,
    reports: Cached<NodeReport>,
    next_report: SystemTime,
    has_moved: bool,
}

#[derive(Default)]
struct Watches {
    claim: Watched<Option<ClaimSight>>,
    restarter: Watched<Option<RestarterSight>>,
    restart: Watched<String>,
    orders: Watched<Orders>,
}

fn check(name: &str, story: impl Fn(&Trial) -> Site) {
    Workflow::new(format!("network: {name}"), story).also(Point::Call, Fault::LostStore).check();
}

fn known<T: Clone>(seen: &Option<T>) -> Known<T> {
    seen.clone().map_or(Known::Absent, Known::Present)
}

impl Site {
    /// The node has four virtual functions, as its policy asks.
    fn settled(trial: &Trial) -> Self {
        let service = World::settled();
        let mut site = Self {
            trial: trial.clone(),
            rulebook: service.rulebook(),
            agent: Agent { vfs: 4, ..Agent::default() },
            maintenance: Maintenance::default(),
            watches: Watches::default(),
            reports: Cached::default(),
            next_report: service.now,
            has_moved: false,
            service,
        };
        site.pass(MINUTE);
        trial.begin();
        site
    }

    fn edit(&mut self, edit: impl FnOnce(&mut World)) {
        edit(&mut self.service);
        self.rulebook = self.service.rulebook();
    }

    fn hear<T>(&mut self, reply: Reply<T>) -> Option<T> {
        self.has_moved = true;
        match reply {
            Reply::Came(answer) => return Some(answer),
            Reply::Lost => {}
            Reply::Crash => self.restart(),
            Reply::Suffer(_) => {
                // The rollout sends its assignment again.
                self.edit(|old| {
                    *old =
                        World { assignment: old.assignment.take(), ..old.as_the_gateway_has_it() }
                });
                self.restart();
            }
        }
        None
    }

    fn restart(&mut self) {
        let (service, maintenance) = (&mut self.service, &self.maintenance);
        service.now += OUTAGE;
        (service.started, service.agent, service.has_reported) =
            (service.now, Presence::Away(None), false);
        service.calls.clear();
        self.watches.claim.list(&maintenance.claim);
        self.watches.restarter.list(&maintenance.restarter);
        self.watches.restart.list(&maintenance.restart_id);
    }

    /// Returns when it wants to plan again.
    fn run_service(&mut self) -> Option<SystemTime> {
        let (trial, now, watches) = (&self.trial, self.service.now, &mut self.watches);
        let claim = &self.maintenance.claim;
        watches.claim.follow(
            trial,
            format_args!("claim {:?}", claim.as_ref().map(|it| it.state)),
            claim,
            now,
        );
        watches.restarter.follow(trial, "restarter", &self.maintenance.restarter, now);
        watches.restart.follow(trial, "restart", &self.maintenance.restart_id, now);
        self.service.claim = known(watches.claim.seen());
        self.service.restarter = known(watches.restarter.seen());

        let planned = self.service.plan_once(&self.rulebook);
        if planned.record != self.service.node {
            (self.service.node, self.has_moved) = (planned.record, true);
            trial.wrote("the node");
        }
        let step = match planned.next {
            Next::Do(step) => step,
            Next::Rest(until) => return until,
            other => panic!("{other:?}"),
        };
        let reply = match trial.call(step.name(), || self.maintenance.serve(trial, &step)) {
            Reply::Lost => Reply::Came(Err("no answer")),
            reply => reply,
        };
        let failure = self.hear(reply)?.err().map(String::from);
        Call::note(&mut self.service.calls, &step, failure, now);
        None
    }

    fn run_agent(&mut self) {
        let now = self.service.now;
        self.agent.back_at.take_if(|at| *at <= now);
        if self.agent.back_at.is_some() {
            return;
        }
        let restart_id = self.watches.restart.seen().clone();
        let orders = plan::orders(&self.service.node, &self.rulebook, true, restart_id);
        if self.service.agent != Presence::Connected {
            (self.service.agent, self.has_moved) = (Presence::Connected, true);
            self.watches.orders.list(&orders);
        }
        self.watches.orders.follow(&self.trial, "orders", &orders, now);
        let orders = self.watches.orders.seen();
        let report = self.agent.follow(&self.trial, orders, self.maintenance.is_drained);
        if self.agent.restart(&self.trial, &orders.restart_id, now) {
            assert!(self.maintenance.is_drained, "the node restarts with its pods on");
            (self.service.agent, self.service.has_reported) = (Presence::Away(Some(now)), false);
            self.has_moved = true;
        } else if now >= self.next_report {
            self.deliver(report);
        }
    }

    fn deliver(&mut self, report: NodeReport) {
        if self.service.has_reported && self.service.node.report.as_deref() == Some(&report) {
            return;
        }
        let (trial, progress) = (self.trial.clone(), report.progress());
        self.next_report = self.service.now + REPORT_AGAIN;
        let read = self.reports.read(&trial, format!("look for {progress:?}"), report.clone());
        let Some(sent) = self.hear(read) else { return };
        // An agent may be late with a report, but never goes back to one that it has replaced.
        if sent == report {
            self.reports = Cached::default();
        }
        let reply = trial.call(format!("report {progress:?}"), || {
            let World { node, has_reported, .. } = &mut self.service;
            (node.report, node.spec.reported, *has_reported) =
                (Some(Proto(sent.clone())), None, true);
        });
        if self.hear(reply).is_some() && sent == report {
            self.next_report = self.service.now;
        }
    }

    /// Everybody moves once, or else the clock leaps, at most by `longest`.
    fn tick(&mut self, longest: Duration) {
        self.has_moved = self.maintenance.advance(&self.trial);
        let wanted = self.run_service();
        self.run_agent();
        if self.has_moved {
            return;
        }
        if self.trial.at(Point::Wait, "waiting").is_some() {
            return self.restart();
        }
        let (Watches { claim, restarter, restart, orders }, now) =
            (&self.watches, self.service.now);
        let lists =
            [claim.relist_at(), restarter.relist_at(), restart.relist_at(), orders.relist_at()];
        let alarms = lists.into_iter().chain([wanted, self.agent.back_at, Some(self.next_report)]);
        self.service.now = alarms.flatten().filter(|at| *at > now).fold(now + longest, Ord::min);
    }

    fn pass(&mut self, time: Duration) {
        let end = self.service.now + time;
        while self.service.now < end {
            self.tick(time);
        }
    }

    fn play_until(&mut self, is_reached: impl Fn(&Self) -> bool) {
        for _ in 0..1000 {
            if is_reached(self) {
                return;
            }
            self.tick(10 * MINUTE);
        }
        panic!("it is stuck: {}", self.service.node.status.activity);
    }

    fn finish_with(mut self, vfs: u32, windows: u32) -> Self {
        self.play_until(|site| site.agent.vfs == vfs && site.maintenance.claim.is_none());
        assert_eq!(self.maintenance.windows, windows);
        self
    }

    fn assignment_state(&self) -> AssignmentState {
        let World { assignment, node, .. } = &self.service;
        assignments::status(assignment.as_ref().unwrap(), Some(node), &self.rulebook).state()
    }
}

impl rackwright_faults::World for Site {
    /// The virtual functions, the IOMMU, whether a claim is left, and what users are shown.
    type End = (u32, bool, bool, SyncState, String);

    fn rest(&mut self) {
        self.pass(120 * MINUTE);
    }

    fn end(&self) -> Self::End {
        let (node, has_claim) = (&self.service.node, self.maintenance.claim.is_some());
        (
            self.agent.vfs,
            self.agent.has_iommu,
            has_claim,
            node.sync_state(),
            node.status.activity.clone(),
        )
    }
}

#[test]
fn a_layout_that_needs_a_drain() {
    check("a layout that needs a drain", |trial| {
        let mut site = Site::settled(trial);
        site.edit(|it| it.policies[0].spec.num_vfs = 8);
        site.finish_with(8, 1)
    });
}

#[test]
fn a_layout_that_needs_a_reboot() {
    check("a layout that needs a reboot", |trial| {
        let mut site = Site::settled(trial);
        site.edit(|it| {
            let spec = &mut it.policies[0].spec;
            (spec.num_vfs, spec.device_type) = (8, "vfio-pci".into());
        });
        let site = site.finish_with(8, 1);
        assert!(site.agent.has_iommu);
        site
    });
}

#[test]
fn an_edit_as_a_window_closes_waits_for_the_next() {
    check("an edit as a window closes", |trial| {
        let mut site = Site::settled(trial);
        site.edit(|it| it.policies[0].spec.num_vfs = 8);
        site.play_until(|site| site.maintenance.told == Some(Report::Verified));
        site.edit(|it| it.policies[0].spec.num_vfs = 16);
        site.finish_with(16, 2)
    });
}

#[test]
fn a_held_change_leaves_the_node_alone_until_its_release() {
    check("a held change and its release", |trial| {
        let mut site = Site::settled(trial);
        site.edit(|it| it.hold("a", |spec| spec.num_vfs = 8));
        // A restart has the agent report, which is when a store can be lost.
        site.restart();
        site.pass(60 * MINUTE);
        assert_eq!((site.agent.vfs, site.maintenance.windows), (4, 0));

        site.service.take_assignment("a", trial.random());
        site.play_until(|site| site.assignment_state() == AssignmentState::Claimed);
        site.maintenance.has_company = true;
        site.play_until(|site| site.assignment_state() == AssignmentState::Done);
        site.service.assignment = None;
        site.finish_with(8, 1)
    });
}
