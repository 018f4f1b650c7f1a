//! Mishaps at the moment of a write to the agent.
//!
//! Many clusters go through their lives together, and each is held at another write. One mishap then
//! strikes at all of those writes.

use std::collections::BTreeSet;
use std::fs;

use futures::future::join_all;
use rackwright_sim::Hold;
use rackwright_sim::moc::Kind::{self, Balancer, Disk, Group, Network, Nic, Vault, Vm};
use rackwright_sim::moc::Operation::{self, Delete, Post};
use rackwright_sim::moc::When::{self, After, Before};
use serde_json::json;

use super::rig::*;
use crate::support::{DEADLINE, Part};

/// Enough to take up all holds: a load balancer and its replica are held at the same time.
const CLUSTERS: usize = 10;

#[derive(Clone, Copy)]
pub enum Mishap {
    /// A write that is held before its effect has that once the service runs again.
    KillService,
    /// Requests and replies.
    LoseMessages,
    KillGateway,
    LoseStore,
}

impl Mishap {
    async fn strike(self, site: &mut Site, holds: Vec<Hold>) {
        match self {
            Self::LoseMessages => return holds.into_iter().for_each(Hold::discard),
            Self::KillService => site.mesh.process(Part::Machine).restart().await,
            Self::KillGateway => site.mesh.process(Part::Gateway).restart().await,
            Self::LoseStore => {
                site.mesh.process(Part::Machine).kill();
                fs::remove_dir_all(site.mesh.data_dir().join("machine")).unwrap();
                site.mesh.process(Part::Machine).restart().await;
            }
        }
        holds.into_iter().for_each(Hold::release);
    }

    /// Strikes once, when `work` is held at each of these writes.
    async fn during(
        self,
        site: &mut Site,
        (operation, kinds, moments): (Operation, &[Kind], &[When]),
        work: impl IntoIterator<Item: Future<Output = ()>>,
    ) {
        let points = kinds.iter().flat_map(|kind| moments.iter().map(move |when| (*kind, *when)));
        let holds: Vec<_> =
            points.map(|(kind, when)| site.agent.hold(kind, operation, when)).collect();
        let strike = async {
            for hold in &holds {
                hold.reached(DEADLINE).await.unwrap();
            }
            self.strike(site, holds).await;
        };
        tokio::join!(join_all(work), strike);
    }
}

pub async fn at_each_write(site: &mut Site, name: &str, mishap: Mishap) {
    let mut all = Vec::new();
    for index in 0..CLUSTERS {
        all.push(site.workload(&format!("{name}{index}")).await);
    }
    let (both, after) = (&[Before, After][..], &[After][..]);
    let made = [Network, Group, Vault, Nic, Vm, Balancer];
    mishap.during(site, (Post, &made, both), all.iter().map(provision)).await;
    mishap.during(site, (Post, &[Nic, Vm], both), all.iter().map(add_machine)).await;
    assert_eq!(site.agent.contents().vms.len(), 2 * CLUSTERS, "{:?}", site.names(name));

    let deletions = all.iter().map(async |it| it.delete_machine(&machine_of(it)).await);
    mishap.during(site, (Delete, &[Vm, Nic, Disk], both), deletions).await;
    all.iter().for_each(|it| site.assert_nothing_named(&machine_of(it)));
    let rest = [Balancer, Vm, Nic, Disk, Vault, Network, Group];
    mishap.during(site, (Delete, &rest, after), all.iter().map(Workload::delete)).await;
    assert_made_once_and_gone(site, name, CLUSTERS);
}

pub async fn at_a_machines_creation(site: &mut Site, name: &str, mishap: Mishap) {
    let workload = site.workload(name).await;
    provision(&workload).await;
    mishap.during(site, (Post, &[Vm], &[After]), [add_machine(&workload)]).await;
    workload.delete().await;
    assert_made_once_and_gone(site, name, 1);
}

async fn provision(workload: &Workload) {
    workload.create(json!({"spec": workload.balanced_spec(1)})).await;
    workload.provisioned().await;
}

fn machine_of(workload: &Workload) -> String {
    format!("{}-machine", workload.name)
}

async fn add_machine(workload: &Workload) {
    workload.add_machine(&machine_of(workload), Duty::ControlPlane, machine_spec()).await;
    workload.machine_is_ready(&machine_of(workload)).await;
}

/// Each cluster has had one replica and one machine.
#[track_caller]
fn assert_made_once_and_gone(site: &Site, name: &str, clusters: usize) {
    let made: Vec<_> = site.writes(name).into_iter().filter(|it| it.0 == Post).collect();
    assert_eq!(made.iter().collect::<BTreeSet<_>>().len(), made.len(), "{made:?}");
    assert_eq!(made.iter().filter(|it| it.1 == Vm).count(), 2 * clusters, "{made:?}");
    site.assert_nothing_named("");
}
