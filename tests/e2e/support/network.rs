//! Stands in for the cluster's network: a loopback port for each port of a pod or a Service.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::manifests::{items, text};
use super::{Manifests, Part, Port};

pub(super) const GRPC: &str = "grpc";
pub(super) const METRICS: &str = "metrics";

pub(super) struct Network {
    routes: BTreeMap<(Part, &'static str), Route>,
    _reserved: Vec<Port>,
    _balancers: JoinSet<()>,
}

struct Route {
    service: SocketAddr,
    replicas: Vec<SocketAddr>,
}

impl Network {
    /// `known` has the Services' ports that are reserved already.
    pub async fn new(
        manifests: &'static Manifests,
        replicas: usize,
        known: &[((Part, &str), &Port)],
    ) -> Self {
        let (mut routes, mut reserved, mut balancers) =
            (BTreeMap::new(), Vec::new(), JoinSet::new());
        let mut reserve = || {
            reserved.push(Port::reserve());
            reserved[reserved.len() - 1].address()
        };
        for part in Part::SERVICES {
            let ports = items(&manifests.container(part.name())["ports"]);
            for name in ports.map(|it| text(&it["name"])).filter(|it| *it != METRICS) {
                let known = known.iter().find(|(it, _)| *it == (part, name));
                let service = known.map_or_else(&mut reserve, |(_, port)| port.address());
                let mut route = Route { service, replicas: vec![service] };
                if replicas > 1 {
                    route.replicas = (0..replicas).map(|_| reserve()).collect();
                    let listener = TcpListener::bind(service).await.unwrap();
                    balancers.spawn(balance(listener, route.replicas.clone()));
                }
                routes.insert((part, name), route);
            }
        }
        Self { routes, _reserved: reserved, _balancers: balancers }
    }

    /// As a Service with a cluster IP.
    pub fn service(&self, part: Part, port: &'static str) -> SocketAddr {
        self.routes[&(part, port)].service
    }

    /// As a headless Service: the addresses of all replicas, separated by commas.
    pub fn headless(&self, part: Part, port: &'static str) -> String {
        let replicas = self.routes[&(part, port)].replicas.iter();
        Vec::from_iter(replicas.map(SocketAddr::to_string)).join(",")
    }

    pub fn listener(&self, part: Part, replica: usize, port: &'static str) -> SocketAddr {
        self.routes[&(part, port)].replicas[replica]
    }

    pub fn listeners(&self, part: Part, replica: usize) -> Vec<SocketAddr> {
        let own = self.routes.iter().filter(|((owner, _), _)| *owner == part);
        own.map(|(_, route)| route.replicas[replica]).collect()
    }
}

/// A replica that has ended gets no connections. One that is silent still gets its turn, as it does
/// in a cluster until its readiness probe has failed.
async fn balance(listener: TcpListener, mut replicas: Vec<SocketAddr>) {
    let mut connections = JoinSet::new();
    loop {
        let (mut client, _) = listener.accept().await.unwrap();
        replicas.rotate_left(1);
        let in_turn = replicas.clone();
        connections.spawn(async move {
            let mut replica = TcpStream::connect(&in_turn[..]).await?;
            client.set_nodelay(true)?;
            replica.set_nodelay(true)?;
            copy_bidirectional(&mut client, &mut replica).await
        });
        while connections.try_join_next().is_some() {}
    }
}
