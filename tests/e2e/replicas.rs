//! Two replicas of every part on PostgreSQL, and one rollout during which each of them fails.

use std::time::Instant;

use futures::future::select_all;
use rackwright_sim::{Hold, HoldPoint, RedfishWrite, most_down_together};
use serde_json::json;

use crate::rollout::change::{apply, bios, manifests};
use crate::rollout::fleet::{Fleet, LONG, NAME};
use crate::rollout::{ONCE, assert_each_node_changed_once, each};
use crate::support::{Fault, Mesh, Outage, Part, PostgresServer, Replicas};

/// The mishaps take four windows. One is spare, in case a lease lapses by itself and a point is missed.
const NODES: usize = 5;
const POWER_OFF: HoldPoint = HoldPoint::After(RedfishWrite::PowerOff);

#[derive(Clone, Copy, Debug)]
enum Mishap {
    Replica(Part, Fault),
    DatabaseRestarts,
}

/// Each comes while a server is held at its point. A window passes the three points in this order.
const MISHAPS: [(HoldPoint, Mishap); 11] = [
    (HoldPoint::Flash, Mishap::Replica(Part::Firmware, Fault::Pause)),
    (POWER_OFF, Mishap::Replica(Part::Inventory, Fault::Pause)),
    (HoldPoint::SelfTest, Mishap::Replica(Part::Maintenance, Fault::CutOff)),
    (HoldPoint::Flash, Mishap::Replica(Part::Image, Fault::Kill)),
    (POWER_OFF, Mishap::Replica(Part::Network, Fault::Pause)),
    (HoldPoint::SelfTest, Mishap::Replica(Part::Rollout, Fault::Kill)),
    (HoldPoint::Flash, Mishap::DatabaseRestarts),
    (POWER_OFF, Mishap::Replica(Part::Machine, Fault::Kill)),
    (HoldPoint::SelfTest, Mishap::Replica(Part::Chart, Fault::Pause)),
    (HoldPoint::Flash, Mishap::Replica(Part::Firmware, Fault::Kill)),
    (POWER_OFF, Mishap::Replica(Part::Gateway, Fault::Pause)),
];

/// Stops whichever server comes to a point next.
struct Trap(HoldPoint, Vec<Hold>);

impl Trap {
    fn set(fleet: &Fleet, point: HoldPoint) -> Self {
        Self(point, fleet.lab.rack.hosts().iter().map(|server| server.hold(point)).collect())
    }

    /// Returns the index of the server.
    async fn sprung(&self) -> usize {
        let (outcome, index, _) =
            select_all(self.1.iter().map(|it| Box::pin(it.reached(LONG)))).await;
        outcome.map(|()| index).unwrap_or_else(|_| panic!("no server came to {:?}", self.0))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rollout_does_each_thing_once_while_replicas_and_the_database_fail() {
    let (mut database, start) = (PostgresServer::start().await, Instant::now());
    let mesh = Mesh::builder().replicated(&database).isolated(Part::Maintenance, &[]);
    let mesh = mesh.flags(Part::Gateway, ["--lease-duration", "5s"]);
    let mut fleet = Fleet::start(NODES, mesh).await;
    let replicas = Replicas::new(&database, fleet.site.api.clone());
    // A wave has several nodes, so only the maintenance service keeps them apart.
    let one_at_a_time = json!({"spec": {"maxUnavailable": 1}});
    fleet.site.api.patch(&format!("MaintenancePolicy {NAME}"), one_at_a_time).await;
    fleet.build_driver("v2").await;

    let (mut trap, since) = (Trap::set(&fleet, MISHAPS[0].0), Instant::now());
    apply(&fleet, &manifests(&fleet, bios(&fleet, "2.0.0", "")).await).await;
    let mut outage: Option<Outage> = None;
    for (index, (point, mishap)) in MISHAPS.into_iter().enumerate() {
        let host = fleet.lab.rack.host(trap.sprung().await).name();
        let next = MISHAPS.get(index + 1).map_or(HoldPoint::SelfTest, |(point, _)| *point);
        let (next, mesh) = (Trap::set(&fleet, next), &mut fleet.site.mesh);
        // The work has gone on without the last victim, which comes back to a world that has changed.
        if let Some(outage) = outage.take() {
            outage.end(mesh).await;
        }
        // It shows only if the test fails.
        eprintln!("{:.0?}: {mishap:?}, with {host} at {point:?}", start.elapsed());
        match mishap {
            Mishap::Replica(part, fault) => {
                let outage = outage.insert(replicas.victim(mesh, part, fault, &host).await);
                outage.begin(mesh);
                trap = next;
                replicas.taken_over(mesh, outage).await;
            }
            Mishap::DatabaseRestarts => {
                database.stop();
                trap = next;
                database.start_again().await;
            }
        }
    }
    trap.sprung().await;
    outage.unwrap().end(&mut fleet.site.mesh).await;
    drop(trap);

    fleet.rollout_completes().await;
    for service in Part::SERVICES {
        replicas.are_settled(&fleet.site.mesh, service).await;
    }
    // One of them was paused, and has started afresh.
    for process in fleet.site.mesh.replicas(Part::Network) {
        let name = std::fs::read_to_string(format!("/proc/{}/comm", process.id())).unwrap();
        assert_eq!(name, "rackwright\n");
    }
    assert_each_node_changed_once(&fleet, since).await;
    assert_eq!(fleet.tallies(), each(&fleet, ONCE));
    for server in fleet.lab.rack.hosts() {
        let counts = server.counts();
        assert_eq!((counts.update_requests, counts.disk_writes), (1, 0), "{}", server.name());
    }
    assert_eq!(most_down_together(fleet.lab.rack.hosts(), since), 1);
    assert_eq!(fleet.pool.history().most_disrupted, 1);
}
