//! Nodes and hosts, joined into the units that budgets count.

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::maintenance::v1::{HostName, NodeName, Readiness, Target};
use rackwright_proto::meta::v1::Origin;
use rackwright_store::{Key, Stored};

use super::World;
use crate::record::{NodeRecord, RestarterRecord, ServerRecord, host_key, node_key, time};

pub const HOME: &str = DEFAULT_NAMESPACE;
const CLUSTER_LABEL: &str = "rackwright.io/cluster";
const HOST_UID_LABEL: &str = "metal3.io/uuid";
/// Kubernetes takes up to a minute to notice that a node is down.
pub const NOTICE_TIME: Duration = Duration::from_secs(90);

/// An index into [`Fleet::units`].
pub type UnitId = usize;

/// One machine: a node, its host, or both.
pub struct Unit<'a> {
    pub node: Option<&'a Stored<NodeRecord>>,
    pub server: Option<&'a Stored<ServerRecord>>,
    pub restarter: Option<&'a RestarterRecord>,
    /// A user has taken its host down.
    pub disrupted: bool,
    /// A window holds a slot for it.
    pub held: bool,
}

pub struct Fleet<'a> {
    pub units: Vec<Unit<'a>>,
    /// Windows that hold a slot for a node or host that is not known just now.
    pub strays: Vec<&'a str>,
    by_node: HashMap<&'a Key, UnitId>,
    by_host: HashMap<&'a Key, UnitId>,
}

impl<'a> Fleet<'a> {
    pub fn new(world: &'a World) -> Self {
        let unit =
            |node| Unit { node, server: None, restarter: None, disrupted: false, held: false };
        let mut fleet = Self {
            units: world.nodes.iter().map(|node| unit(Some(&**node))).collect(),
            by_node: world.nodes.iter().enumerate().map(|(id, node)| (&node.key, id)).collect(),
            by_host: HashMap::new(),
            strays: Vec::new(),
        };
        for restarter in &world.restarters {
            if let Some(id) = fleet.by_node.get(&restarter.key) {
                fleet.units[*id].restarter = Some(&restarter.record);
            }
        }
        let links = links(world, &fleet.by_node);
        let mut hosts_per_node = HashMap::<UnitId, usize>::new();
        links.iter().flatten().for_each(|node| *hosts_per_node.entry(*node).or_default() += 1);

        for (server, link) in world.servers.iter().zip(links) {
            // Rebooting the wrong host after draining the right node is worse than doing nothing.
            let id = link.filter(|node| hosts_per_node[node] == 1).unwrap_or_else(|| {
                fleet.units.push(unit(None));
                fleet.units.len() - 1
            });
            let disruption = server.record.spec.disruption.as_ref();
            fleet.units[id].disrupted = disruption.is_some()
                && counts_until(&server.record).is_none_or(|end| world.now < end);
            fleet.units[id].server = Some(server);
            fleet.by_host.insert(&server.key, id);
        }
        fleet
    }

    pub fn find(&self, target: &Target) -> Option<UnitId> {
        match (&target.node, &target.host) {
            (Some(node), _) => self.by_node.get(&node_key(node)).copied(),
            (None, Some(host)) => self.by_host.get(&host_key(host)).copied(),
            (None, None) => None,
        }
    }
}

/// When a disruption that has ended stops counting.
pub fn counts_until(server: &ServerRecord) -> Option<SystemTime> {
    let end = time(server.spec.disruption.as_ref()?.end_time)?;
    Some(if server.restarted_after == Some(end) { end } else { end + NOTICE_TIME })
}

/// The one node of each server, if it has exactly one.
fn links(world: &World, by_node: &HashMap<&Key, UnitId>) -> Vec<Option<UnitId>> {
    if world.servers.is_empty() {
        return Vec::new();
    }
    let mut naming = HashMap::<&str, Vec<UnitId>>::new();
    for (id, node) in world.nodes.iter().enumerate() {
        let by_label = node.record.metadata.labels.get(HOST_UID_LABEL).map(String::as_str);
        // Either "metal3://NAMESPACE/HOST/MACHINE" or "metal3://HOST-UID".
        let provider = node.record.spec.provider_id.strip_prefix("metal3://");
        let by_provider = provider.map(|id| id.rsplit_once('/').map_or(id, |(host, _)| host));
        by_label
            .into_iter()
            .chain(by_provider)
            .for_each(|name| naming.entry(name).or_default().push(id));
    }
    let link = |server: &Stored<ServerRecord>| {
        // Whoever runs another cluster writes its nodes' labels, and must not reach others' hosts by them.
        let in_reach = |id: &UnitId| {
            let cluster = &world.nodes[*id].key.namespace;
            cluster == HOME
                || cluster
                    .split_once('.')
                    .is_some_and(|(namespace, _)| namespace == server.key.namespace)
        };
        if let Some(node) = &server.record.spec.node {
            return by_node.get(&node_key(node)).copied().filter(in_reach);
        }
        let names = [server.record.spec.host_uid.clone(), server.key.to_string()];
        let mut nodes = names
            .iter()
            .filter_map(|name| naming.get(name.as_str()))
            .flatten()
            .copied()
            .filter(in_reach);
        nodes.next().filter(|first| nodes.all(|other| other == *first))
    };
    world.servers.iter().map(|server| link(server)).collect()
}

impl<'a> Unit<'a> {
    pub fn cluster(&self) -> Option<&'a str> {
        self.node.map(|node| node.key.namespace.as_str())
    }

    pub fn name(&self) -> Cow<'a, str> {
        match (self.node, self.server) {
            (Some(node), _) if node.key.namespace == HOME => node.key.name.as_str().into(),
            (Some(node), _) => node.key.to_string().into(),
            (None, server) => {
                server.map(|server| format!("host {}", server.key)).unwrap_or_default().into()
            }
        }
    }

    pub fn target(&self) -> Target {
        Target {
            node: self.node.map(|node| NodeName {
                cluster: node.key.namespace.clone(),
                name: node.key.name.clone(),
            }),
            host: self.server.map(|host| HostName {
                namespace: host.key.namespace.clone(),
                name: host.key.name.clone(),
            }),
        }
    }

    pub fn label(&self, label: &str) -> Option<&'a str> {
        let labels = match (self.node, self.server) {
            (Some(_), _) if label == CLUSTER_LABEL => return self.cluster(),
            (Some(node), _) => &node.record.metadata.labels,
            (None, server) => &server?.record.metadata.labels,
        };
        labels.get(label).map(String::as_str)
    }

    pub fn is_control_plane(&self) -> bool {
        ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"]
            .iter()
            .any(|role| self.label(role).is_some())
    }

    /// Its node belongs to no cluster.
    pub fn is_direct(&self) -> bool {
        self.node.is_some_and(|node| node.record.metadata.origin() == Origin::Direct)
    }

    pub fn is_cordoned(&self) -> bool {
        self.node.is_some_and(|node| node.record.spec.unschedulable)
    }

    pub fn is_up(&self) -> bool {
        !self.disrupted
            && self.node.is_none_or(|node| node.record.spec.readiness() == Readiness::Ready)
    }
}
