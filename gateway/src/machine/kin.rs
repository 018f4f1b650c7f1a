//! How the objects find each other. A cluster goes by the key of Cluster API's Cluster, which need
//! not exist.

use std::sync::Arc;

use rackwright_manifests::hci::mirror::{self, text};
use rackwright_rules::machine::DEFAULT_API_PORT;
use rackwright_store::Key;

use super::Session;
use super::orders;
use super::raw::{Link, Raw};
use crate::cluster::Object;

/// The cluster of an AzureStackHCICluster.
pub fn cluster_key(provider: &Raw) -> Key {
    provider.beside(mirror::cluster_name(&provider.metadata).unwrap_or(provider.name()))
}

impl Session {
    /// The AzureStackHCICluster of a cluster.
    pub fn provider_of(&self, cluster: &Key) -> Option<Arc<Raw>> {
        let core = self.core_clusters.get(cluster);
        let named = core.and_then(|it| {
            self.clusters.get(&it.beside(it.spec["infrastructureRef"]["name"].as_str()?))
        });
        named.or_else(|| self.clusters.linked(Link::Cluster, cluster).pop())
    }

    /// Cluster API's Machine that owns a machine or a virtual machine.
    pub fn core_machine_of(&self, object: &Raw) -> Option<Arc<Raw>> {
        self.core_machines.get(&object.beside(object.core_owner("Machine")?))
    }

    pub fn cluster_of_machine(&self, machine: &Raw) -> Option<Key> {
        let core = self.core_machine_of(machine);
        let theirs = core
            .as_ref()
            .and_then(|it| mirror::cluster_name(&it.metadata).or(it.spec["clusterName"].as_str()));
        let own = theirs.or(mirror::cluster_name(&machine.metadata)).map(|it| machine.beside(it));
        own.or_else(|| self.vm_of(machine).map(|vm| self.cluster_of_vm(&vm)))
    }

    /// `spec.clusterName` names the AzureStackHCICluster.
    pub fn cluster_of_vm(&self, vm: &Raw) -> Key {
        if let Some(name) = mirror::cluster_name(&vm.metadata) {
            return vm.beside(name);
        }
        let named = vm.beside(text(&vm.spec["clusterName"]));
        self.clusters.get(&named).map_or(named, |provider| cluster_key(&provider))
    }

    /// The virtual machine of its name, unless that is somebody else's.
    pub fn vm_of(&self, machine: &Raw) -> Option<Arc<Raw>> {
        self.vms.get(&machine.key()).filter(|vm| orders::belongs_to(vm, machine))
    }

    pub fn machines_of(&self, cluster: &Key) -> Vec<Arc<Raw>> {
        let mut machines = self.machines.linked(Link::Cluster, cluster);
        for core in self.core_machines.linked(Link::Cluster, cluster) {
            machines.extend(self.machines.linked(Link::Machine, &core.key()));
        }
        for vm in self.vms_of(cluster) {
            machines.extend(self.machines.get(&vm.key()).filter(|it| orders::belongs_to(&vm, it)));
        }
        distinct(machines)
    }

    pub fn vms_of(&self, cluster: &Key) -> Vec<Arc<Raw>> {
        let mut vms = self.vms.linked(Link::Cluster, cluster);
        if let Some(provider) = self.provider_of(cluster) {
            vms.extend(self.vms.linked(Link::Cluster, &provider.key()));
        }
        vms.retain(|vm| self.cluster_of_vm(vm) == *cluster);
        distinct(vms)
    }

    pub fn api_port(&self, cluster: &Key) -> u32 {
        let core = self.core_clusters.get(cluster);
        let port = core.and_then(|it| it.spec["clusterNetwork"]["apiServerPort"].as_i64());
        port.filter(|it| *it != 0).map_or(DEFAULT_API_PORT, |it| it.try_into().unwrap_or(u32::MAX))
    }

    /// A load balancer's AzureStackHCICluster, and then itself.
    pub fn balancer_lineage(&self, balancer: Arc<Raw>) -> Vec<Arc<Raw>> {
        let cluster = mirror::cluster_name(&balancer.metadata).map(|name| balancer.beside(name));
        cluster.and_then(|it| self.provider_of(&it)).into_iter().chain([balancer]).collect()
    }

    /// The objects that a virtual machine was made for, and then itself.
    pub fn vm_lineage(&self, vm: Arc<Raw>) -> Vec<Arc<Raw>> {
        let balancer = mirror::balancer_name(&vm.metadata);
        let mut lineage = match balancer.and_then(|name| self.balancers.get(&vm.beside(name))) {
            Some(balancer) => self.balancer_lineage(balancer),
            None => Vec::from_iter(
                self.machines.get(&vm.key()).filter(|it| orders::belongs_to(&vm, it)),
            ),
        };
        lineage.push(vm);
        lineage
    }

    /// A pause reaches from the Cluster, and from each object, to all that was made for it.
    pub fn is_paused(&self, cluster: Option<&Key>, lineage: &[Arc<Raw>]) -> bool {
        let core = cluster.and_then(|key| self.core_clusters.get(key));
        core.iter().chain(lineage).any(|it| it.is_paused())
    }
}

fn distinct(mut objects: Vec<Arc<Raw>>) -> Vec<Arc<Raw>> {
    objects.sort_by(|a, b| a.name().cmp(b.name()));
    objects.dedup_by(|a, b| a.name() == b.name());
    objects
}
