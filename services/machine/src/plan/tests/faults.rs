//! The life of each kind, with a fault at each step.

use rackwright_faults::{Fault, Point, Trial, Workflow};
use rackwright_proto::machine::v1::{Phase, Reason};

use super::clusters::cluster;
use super::machines::{ALL, machine};
use super::site::{LATE_EFFECT, Site};
use super::{SECOND, World, metadata};
use crate::ledger::Part;
use crate::record::{BalancerRecord, phase};

fn workflow<S: Fn(&Trial) -> Site>(name: &str, story: S) -> Workflow<S> {
    Workflow::new(format!("machine: {name}"), story).also(Point::Call, LATE_EFFECT)
}

fn check(name: &str, story: impl Fn(&Trial) -> Site) {
    workflow(name, story)
        .also(Point::Call, Fault::LostStore)
        .also(Point::Read, Fault::LostStore)
        .check();
}

impl rackwright_faults::World for Site {
    /// What the agent holds, the records' phases, and the number of claims.
    type End = (Vec<(Part, String)>, Vec<Phase>, usize);

    fn rest(&mut self) {
        self.pass(70 * SECOND);
    }

    fn end(&self) -> Self::End {
        (self.agent.held.keys().cloned().collect(), self.phases(), self.claims.len())
    }
}

impl Site {
    fn with_machine(trial: &Trial) -> Self {
        let mut site = Self::new(trial);
        site.vms.insert("a".into(), machine("a"));
        site
    }

    /// Its cluster is ready. It asks for one replica of version 1.
    fn with_balancer(trial: &Trial) -> Self {
        let mut site = Self::new(trial);
        site.cluster = Some(cluster("a"));
        site.play_until_all_are(Phase::Provisioned);
        let (mut record, like) =
            (BalancerRecord { metadata: metadata("lb"), ..Default::default() }, machine("").spec.0);
        (record.spec.cluster_name, record.spec.size, record.spec.image) =
            ("a".into(), like.size, like.image);
        site.balancer = Some(record);
        site.ask_for_version("1");
        site
    }

    fn ask_for_version(&mut self, version: &str) {
        self.balancer.as_mut().unwrap().spec.image.as_mut().unwrap().version = version.into();
    }

    fn provide(&mut self) {
        self.play_until_all_are(Phase::Provisioned);
        // An order that outlasts both its store and its record is beyond anybody's reach.
        self.pass(15 * SECOND);
    }

    fn delete_all(&mut self) {
        let now = Some(self.agent.now.into());
        self.cluster.iter_mut().for_each(|it| it.metadata.delete_time = now);
        self.vms.values_mut().for_each(|it| it.metadata.delete_time = now);
        self.play_until_all_are(Phase::Gone);
    }
}

#[test]
fn a_cluster_is_made_and_removed_in_order() {
    check("a cluster", |trial| {
        let mut site = Site::new(trial);
        site.cluster.insert(cluster("a")).spec.kubeconfig = "first".into();
        trial.begin();
        site.provide();
        site.delete_all();
        let made = "create Network,create Group,create Vault,create Kubeconf";
        let removed = "delete Kubeconf,delete Vault,delete Network,delete Group";
        assert_eq!(site.agent.writes.join(","), format!("{made},{removed}"));
        assert_eq!(site.agent.parts(), []);
        site
    });
}

#[test]
fn a_machine_is_made_once_and_leaks_nothing() {
    check("a virtual machine", |trial| {
        let mut site = Site::with_machine(trial);
        trial.begin();
        site.provide();
        assert!(site.vms["a"].spec.bootstrap_data.is_empty());
        site.delete_all();
        let expected = ["create Nic", "create Vm", "delete Vm", "delete Nic", "delete Disk"];
        assert_eq!(site.agent.writes, expected);
        assert_eq!(site.agent.parts(), []);
        site
    });
}

#[test]
fn a_deletion_in_the_middle_of_a_creation_leaks_nothing() {
    for part in [Part::Nic, Part::Vm] {
        let story = |trial: &Trial| {
            let mut site = Site::with_machine(trial);
            trial.begin();
            site.play_until(|site| site.last_order == Some(part));
            site.delete_all();
            site
        };
        workflow(&format!("a deletion just after the order of a {part:?}"), story).check();
    }
}

#[test]
fn a_machine_of_somebody_else_is_left_alone() {
    check("somebody else's machine", |trial| {
        let mut site = Site::with_machine(trial);
        site.agent = World::with_unmarked(&ALL);
        trial.begin();
        site.play_until(|site| {
            site.vms["a"].status.progress.iter().any(|it| it.reason() == Reason::Conflict)
        });
        site.delete_all();
        assert_eq!((site.agent.parts(), site.agent.writes.len()), (ALL.into(), 0));
        site
    });
}

#[test]
fn a_network_of_somebody_else_and_a_group_with_their_machine_stay() {
    check("somebody else's network", |trial| {
        let mut site = Site::new(trial);
        let place = site.cluster.insert(cluster("a")).place();
        site.agent.held.insert((Part::Network, "net".into()), place.probe(Part::Network));
        trial.begin();
        site.provide();
        site.agent.held.insert((Part::Vm, "theirs".into()), place.probe(Part::Vm));
        site.delete_all();
        assert_eq!(site.agent.parts(), [Part::Group, Part::Network, Part::Vm]);
        site
    });
}

#[test]
fn a_load_balancer_is_made_and_removed_with_its_replica() {
    check("a load balancer", |trial| {
        let mut site = Site::with_balancer(trial);
        let of_the_cluster = site.agent.parts();
        trial.begin();
        site.provide();
        site.balancer.as_mut().unwrap().metadata.delete_time = Some(site.agent.now.into());
        site.play_until(|site| {
            site.balancer.iter().any(|it| phase(&it.status.progress) == Phase::Gone)
        });
        assert_eq!(site.agent.parts(), of_the_cluster);
        site
    });
}

#[test]
fn a_replica_is_replaced_in_a_window_while_its_successor_serves() {
    check("a load balancer's new image", |trial| {
        let mut site = Site::with_balancer(trial);
        site.provide();
        site.replica_limits = Some((1, 2));
        site.ask_for_version("2");
        trial.begin();
        site.play_until(|site| {
            site.vms.values().all(|it| it.spec.image.iter().any(|it| it.version == "2"))
        });
        site.provide();
        site
    });
}
