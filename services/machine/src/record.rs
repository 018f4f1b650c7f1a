//! What the service stores.

use std::collections::BTreeSet;
use std::time::SystemTime;

use rackwright_moc::Credential;
use rackwright_proto::machine::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_rules::machine::default_vnet;
use rackwright_store::{Proto, Record, resources};
use serde::{Deserialize, Serialize};

use crate::ledger::{Ledger, Place};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LoginRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<LoginSpec>,
    pub status: Proto<LoginStatus>,
    /// Kept, since a token may be good for one login only.
    pub credential: Option<Credential>,
    /// The digest of the document that led to the credential.
    pub traded: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<ClusterSpec>,
    pub status: Proto<ClusterStatus>,
    pub ledger: Ledger,
    /// The marks of other clusters on its group or network. Whoever leaves last removes those.
    pub inherited: BTreeSet<String>,
    /// It is being removed, and no longer needs its group or network.
    pub has_withdrawn: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VmRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<VirtualMachineSpec>,
    pub status: Proto<VirtualMachineStatus>,
    pub ledger: Ledger,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BalancerRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<LoadBalancerSpec>,
    pub status: Proto<LoadBalancerStatus>,
    pub ledger: Ledger,
    /// The replica that may have a claim in maintenance.
    pub replacing: Option<String>,
    /// How many replicas run, and since when. The agent's own count follows soon after.
    pub running: Option<(usize, SystemTime)>,
}

resources!(LoginRecord, ClusterRecord, VmRecord, BalancerRecord);

impl Record for LoginRecord {
    const KIND: &'static str = "login";
}

impl Record for ClusterRecord {
    const KIND: &'static str = "cluster";

    fn terms(&self) -> Vec<String> {
        vec![of_cluster(&self.metadata, self.cluster_name())]
    }
}

impl Record for VmRecord {
    const KIND: &'static str = "virtual machine";

    fn terms(&self) -> Vec<String> {
        let (metadata, spec) = (&self.metadata, &self.spec);
        vec![of_cluster(metadata, &spec.cluster_name), of_balancer(metadata, &spec.load_balancer)]
    }
}

impl Record for BalancerRecord {
    const KIND: &'static str = "load balancer";

    fn terms(&self) -> Vec<String> {
        vec![of_cluster(&self.metadata, &self.spec.cluster_name)]
    }
}

/// The term of a cluster and its members, in the namespace of `neighbour`.
pub fn of_cluster(neighbour: &Metadata, cluster_name: &str) -> String {
    format!("cluster {}/{cluster_name}", neighbour.namespace)
}

pub fn of_balancer(neighbour: &Metadata, name: &str) -> String {
    format!("balancer {}/{name}", neighbour.namespace)
}

pub fn phase(progress: &Option<Progress>) -> Phase {
    progress.as_ref().map_or(Phase::Unspecified, Progress::phase)
}

impl ClusterRecord {
    pub fn cluster_name(&self) -> &str {
        if self.spec.cluster_name.is_empty() {
            &self.metadata.name
        } else {
            &self.spec.cluster_name
        }
    }

    pub fn wanted_place(&self) -> Place {
        let ClusterSpec { resource_group, location, vnet_name, vnet_group, .. } = &*self.spec;
        let name = self.cluster_name();
        Place {
            name: name.into(),
            group: resource_group.clone(),
            location: location.clone(),
            vnet: if vnet_name.is_empty() { default_vnet(name) } else { vnet_name.clone() },
            vnet_group: if vnet_group.is_empty() { resource_group } else { vnet_group }.clone(),
        }
    }

    pub fn place(&self) -> Place {
        self.ledger.place.clone().unwrap_or_else(|| self.wanted_place())
    }

    /// Whether members may be made in it.
    pub fn is_open(&self) -> bool {
        self.status.provisioned && self.metadata.delete_time.is_none()
    }
}
