//! Which replica does the work, and what may befall it.

use rackwright_store::{Card, Key, Share};
use rustix::process::Signal;
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;

use super::manifests::NAMESPACE;
use super::network::GRPC;
use super::{Mesh, Objects, Part, PostgresServer, eventually};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Kill,
    Pause,
    /// Only for a part that [`super::Builder::isolated`] names.
    CutOff,
}

/// A fault that has been inflicted, and not yet mended.
#[must_use]
pub struct Outage {
    part: Part,
    fault: Fault,
    host: String,
    victim: usize,
}

/// Reads the leases where the replicas keep them.
pub struct Replicas {
    database: PgPool,
    api: Objects,
}

impl Replicas {
    pub fn new(database: &PostgresServer, api: Objects) -> Self {
        let database = PgPoolOptions::new().max_connections(1).connect_lazy(&database.url());
        Self { database: database.unwrap(), api }
    }

    /// Picks the replica that leads, or for inventory and firmware the one that has `host`.
    pub async fn victim(&self, mesh: &mut Mesh, part: Part, fault: Fault, host: &str) -> Outage {
        let mut victim = self.working(mesh, part, host, None).await;
        if fault == Fault::CutOff && victim != Mesh::ISOLATED {
            assert!(!is_divided(part), "a restart would give {host} to either replica");
            mesh.replica(part, victim).terminate().await;
            let other = std::mem::replace(&mut victim, Mesh::ISOLATED);
            self.working(mesh, part, host, Some(other)).await;
            mesh.replica(part, other).restart().await;
        }
        Outage { part, fault, host: host.into(), victim }
    }

    /// Waits until the victim's work is the other replica's.
    pub async fn taken_over(&self, mesh: &Mesh, outage: &Outage) {
        self.working(mesh, outage.part, &outage.host, Some(outage.victim)).await;
    }

    /// Waits until both replicas of a service are there, and any shares are dealt out between them.
    pub async fn are_settled(&self, mesh: &Mesh, part: Part) {
        if part == Part::Gateway {
            return;
        }
        eventually(&format!("both replicas of {part:?}"), async || {
            let leases = self.leases(mesh, part).await?;
            let holds =
                |kind, replica| leases.iter().any(|it| it.0.starts_with(kind) && it.1 == replica);
            let is_working =
                |it| holds("replica/", it) && (!is_divided(part) || holds("hosts/", it));
            (is_working(0) && is_working(1)).then_some(())
        })
        .await;
    }

    /// The index of a host that the isolated replica has, if the part divides its hosts at all.
    #[allow(dead_code, reason = "for the benchmark")]
    pub async fn host_of_the_isolated(&self, mesh: &Mesh, part: Part, hosts: &[String]) -> usize {
        eventually("a host of the isolated replica", async || {
            for (index, host) in hosts.iter().enumerate() {
                if !is_divided(part) || self.holder(mesh, part, host).await == Some(Mesh::ISOLATED)
                {
                    return Some(index);
                }
            }
            None
        })
        .await
    }

    /// `None` while nobody has that work.
    async fn holder(&self, mesh: &Mesh, part: Part, host: &str) -> Option<usize> {
        if part == Part::Gateway {
            let lease = format!("coordination.k8s.io/v1/Lease {NAMESPACE}/rackwright-gateway");
            let holder = self.api.find(&lease).await?["spec"]["holderIdentity"].to_string();
            let mut ids = mesh.replicas(part).map(|process| format!("_{}_", process.id()));
            return ids.position(|id| holder.contains(&id));
        }
        let share = if is_divided(part) {
            Share::of("", &Key::new("default", host))
        } else {
            Share::lead()
        };
        let leases = self.leases(mesh, part).await?.into_iter();
        let is_it = |name: &str| format!("{share:?}").contains(&format!("{name:?}"));
        leases.filter(|(name, _)| is_it(name)).map(|(_, replica)| replica).next()
    }

    async fn working(&self, mesh: &Mesh, part: Part, host: &str, but: Option<usize>) -> usize {
        let look = async || self.holder(mesh, part, host).await.filter(|it| Some(*it) != but);
        eventually(&format!("a working replica of {part:?}, other than {but:?}"), look).await
    }

    /// The name and the holder of each that has not run out.
    async fn leases(&self, mesh: &Mesh, service: Part) -> Option<Vec<(String, usize)>> {
        let query =
            "SELECT name, card FROM rackwright_leases WHERE service = $1 AND expires > now()";
        let reading = sqlx::query_as(query).bind(service.name()).fetch_all(&self.database);
        let rows: Vec<(String, Vec<u8>)> = reading.await.ok()?;
        let all = mesh.address(service.role());
        let holder = |card: &[u8]| {
            let card: Card = rmp_serde::from_slice(card).unwrap();
            all.split(',').position(|it| it == card.addresses[GRPC]).unwrap()
        };
        Some(rows.into_iter().map(|(name, card)| (name, holder(&card))).collect())
    }
}

impl Outage {
    pub fn begin(&self, mesh: &mut Mesh) {
        match self.fault {
            Fault::Kill => mesh.replica(self.part, self.victim).kill(),
            Fault::Pause => mesh.replica(self.part, self.victim).signal(Signal::STOP),
            Fault::CutOff => mesh.island(self.part).cut_off(),
        }
    }

    pub async fn end(self, mesh: &mut Mesh) {
        match self.fault {
            Fault::Kill => mesh.replica(self.part, self.victim).restart().await,
            Fault::Pause => mesh.replica(self.part, self.victim).signal(Signal::CONT),
            Fault::CutOff => mesh.island(self.part).reconnect(),
        }
    }
}

fn is_divided(part: Part) -> bool {
    matches!(part, Part::Inventory | Part::Firmware)
}
