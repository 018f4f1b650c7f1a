//! The follower through a window, with crashes between any two things that it does to its node.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use rackwright_faults::{Effect, Point, Reply, Trial, Watched, Workflow, World};
use rackwright_rules::sriov::compare::IOMMU_ARGUMENTS;

use super::*;
use crate::node::{Call, Programs};

const ROUND: Duration = Duration::from_secs(30);
const MOST_ROUNDS: usize = 50;
/// Its virtual functions are in use, and no order changes them.
const BYSTANDER: u32 = 2;

/// The node's kernel and programs. A call on them is neither lost nor repeated, so only a crash
/// strikes here.
#[derive(Clone)]
struct Mortal {
    trial: Trial,
    kernel: FakeKernel,
    host: Host,
}

struct Crash;

impl Mortal {
    fn may_crash(&self, step: String) {
        if self.trial.at(Point::Wait, step).is_some() {
            resume_unwind(Box::new(Crash));
        }
    }

    fn change<T>(&self, what: &str, make: impl FnOnce() -> T) -> T {
        self.may_crash(format!("before {what}"));
        self.trial.wrote(what);
        let outcome = make();
        self.may_crash(format!("after {what}"));
        outcome
    }
}

impl Kernel for Mortal {
    fn store(&self, attribute: &str, value: &str) -> Result<()> {
        self.change(&format!("{attribute} = {value}"), || {
            let present = self.host.read(attribute)?.filter(|count| count != "0");
            match attribute.strip_suffix("/sriov_numvfs") {
                Some(nic) if value != "0" => {
                    self.trial.effect(Effect::Creation, format!("{value} VFs of {nic}"));
                }
                Some(nic) if present.is_some() => {
                    self.trial.effect(Effect::Deletion, format!("the VFs of {nic}"));
                }
                _ => {}
            }
            self.kernel.store(attribute, value)
        })
    }

    fn change_link(&self, index: u32, change: &LinkChange) -> Result<()> {
        self.change(&format!("link {index} {change:?}"), || self.kernel.change_link(index, change))
    }

    fn vf_vlans(&self, index: u32) -> Result<BTreeMap<u32, u32>> {
        self.kernel.vf_vlans(index)
    }
}

impl Programs for Mortal {
    fn run(&self, call: &Call) -> Result<Option<Output>> {
        let line = call.to_string();
        if line.starts_with("devlink -j") || line.starts_with("grubby --info") {
            return self.host.try_run(call);
        }
        self.change(&line, || self.host.try_run(call))
    }
}

/// The rig's orders are the service's, and reach the agent through `heard`.
struct Node {
    rig: Rig,
    trial: Trial,
    heard: Watched<Orders>,
    clock: SystemTime,
    next_boots_arguments: BTreeSet<&'static str>,
    /// The last report that the service got.
    report: NodeReport,
    is_drained: bool,
}

impl Node {
    fn changes_to(trial: &Trial, wanted: PfLayout) -> Self {
        let mut rig = Rig::new();
        rig.kernel.put("/usr/sbin/grubby", "");
        rig.kernel.put("/proc/cmdline", "ro");
        let report = succeeded(rig.order([pf(1, 1, []), pf(BYSTANDER, 1, [])]));
        rig.agent = None;
        let mut heard = Watched::default();
        heard.list(&rig.orders);
        rig.orders.layout.as_mut().unwrap().interfaces[0] = wanted;
        rig.orders.layout_id = "changed".into();
        let mut node = Self {
            rig,
            trial: trial.clone(),
            heard,
            clock: SystemTime::UNIX_EPOCH,
            next_boots_arguments: BTreeSet::new(),
            report,
            is_drained: false,
        };
        node.round_of_the_agent();
        trial.begin();
        for _ in 0..MOST_ROUNDS {
            node.round();
            if node.report.layout_id == "changed" && node.report.progress() == Progress::Succeeded {
                return node;
            }
        }
        panic!("it is stuck at {:?}: {}", node.report.progress(), node.report.message);
    }

    fn round(&mut self) {
        (self.rig.now, self.clock) = (self.rig.now + ROUND, self.clock + ROUND);
        self.heard.follow(&self.trial, "orders", &self.rig.orders, self.clock);
        if let Some(report) = self.round_of_the_agent().filter(|it| *it != self.report) {
            let (trial, step) = (self.trial.clone(), format!("report {:?}", report.progress()));
            if trial.call(step, || self.take(&report)) == Reply::Crash {
                self.crash();
            }
        }
        let calls = self.rig.fake.take_calls();
        for update in calls.iter().filter(|call| call.starts_with("grubby --update")) {
            let named = IOMMU_ARGUMENTS.into_iter().filter(|argument| update.contains(argument));
            self.next_boots_arguments.extend(named);
        }
        if calls.iter().any(|call| call.starts_with("systemd-run")) {
            self.reboot();
        }
    }

    /// Its last report, unless it crashed.
    fn round_of_the_agent(&mut self) -> Option<NodeReport> {
        let Rig { kernel, fake, agent, now, .. } = &mut self.rig;
        let mortal =
            Mortal { trial: self.trial.clone(), kernel: kernel.clone(), host: fake.host.clone() };
        let start = || {
            let host = Host::new(fake.host.path("/"), Arc::new(mortal.clone()));
            let machine = Machine::open(host, Box::new(mortal), None).unwrap();
            Follower::start(machine, "node-1".into()).unwrap()
        };
        let mut last = None;
        let round = AssertUnwindSafe(|| {
            let agent = agent.get_or_insert_with(start);
            agent.follow(self.heard.seen(), *now, &mut |report| last = Some(report));
        });
        match catch_unwind(round) {
            Ok(()) => return last,
            Err(cause) if cause.is::<Crash>() => self.crash(),
            Err(cause) => resume_unwind(cause),
        }
        None
    }

    fn crash(&mut self) {
        self.rig.agent = None;
        self.heard.list(&self.rig.orders);
    }

    fn reboot(&mut self) {
        self.trial.effect(Effect::Reboot, "the node");
        let arguments = Vec::from_iter(self.next_boots_arguments.iter().copied());
        self.rig.kernel.put("/proc/cmdline", format!("ro {}", arguments.join(" ")));
        self.rig.kernel.boot();
        self.crash();
    }

    /// What the network and maintenance services make of a report.
    fn take(&mut self, report: &NodeReport) {
        self.report = report.clone();
        let orders = &mut self.rig.orders;
        let permit = match report.progress() {
            Progress::Succeeded => Permit::Unspecified,
            Progress::Failed => panic!("it failed: {}", report.message),
            _ if !report.restarted_id.is_empty() => Permit::Finish,
            Progress::NeedsDrain => Permit::Apply,
            Progress::NeedsReboot => Permit::Stage,
            Progress::Staged => return orders.restart_id = "the window's".into(),
            Progress::Unspecified | Progress::Working => return,
        };
        orders.set_permit(permit);
        orders.permit_id = format!("{permit:?}");
        let was_drained = std::mem::replace(&mut self.is_drained, permit != Permit::Unspecified);
        if self.is_drained && !was_drained {
            self.trial.effect(Effect::Drain, "the node");
        }
    }
}

impl World for Node {
    /// The driver of each virtual function of both NICs, and whether the node is drained.
    type End = ([Vec<Option<String>>; 2], bool);

    fn rest(&mut self) {
        (0..2).for_each(|_| self.round());
    }

    fn end(&self) -> Self::End {
        let drivers = |nic| {
            let vfs = Device::pci(&self.rig.fake.host, &address(nic)).vfs();
            vfs.iter().map(|(_, vf)| vf.driver()).collect()
        };
        ([1, BYSTANDER].map(drivers), self.is_drained)
    }
}

#[test]
fn a_change_under_a_drain_is_made_once_and_spares_the_other_nic() {
    let story = |trial: &Trial| Node::changes_to(trial, pf(1, 2, []));
    Workflow::new("node agent: a change under a drain", story).check();
}

#[test]
fn a_change_that_needs_a_reboot_gets_one() {
    let story = |trial: &Trial| Node::changes_to(trial, pf(1, 2, [group("1-1", "vfio-pci")]));
    Workflow::new("node agent: a change with a reboot", story).check();
}
