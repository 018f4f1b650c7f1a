//! The kinds of the machine service, shown as the custom resources of the Azure Stack HCI provider.

use std::rc::Rc;

use anyhow::Result;
use futures::FutureExt;
use rackwright_manifests::hci::mirror::{self, INFRASTRUCTURE_GROUP};
use rackwright_mesh::Role;
use rackwright_mesh::status::cut;
use rackwright_proto::machine::v1::{self as api, Phase};
use rackwright_proto::meta::v1::Metadata;
use rackwright_rules::machine::{default_vnet, image_name, own_balancer};
use rackwright_store::Key;
use serde_json::{Value, json};

use super::Column::{Always, Wide};
use super::verbs::{Deletion, Service, Verbs, WithDelete};
use super::words::{UNSEEN, plain_word, with_detail};
use super::{Column, Item, Kind, Object, WITHHELD_ANNOTATION, metadata_of, plain_metadata};
use crate::client::{Server, found};
use crate::output::{self, Progress, Sheet};

const STATE: Column = Always("STATE");
const REASON: Column = Wide("REASON");
const MESSAGE: Column = Always("MESSAGE");
/// The list of sizes would make every row of a table too wide to read. `describe` has it whole.
const LONGEST_MESSAGE: usize = 120;

const COMMON: Kind = Kind {
    name: "",
    aliases: &[],
    group: INFRASTRUCTURE_GROUP,
    service: Role::Machine,
    columns: &[],
    widest: |title| if title == "STATE" { "provisioning" } else { "" }.into(),
    states: || vec!["pending", "provisioning", "provisioned", "failed", "deleting", "gone"],
    conditions: &[],
    verbs: &WithDelete { from: CLUSTERS, delete: delete_cluster },
};

pub static HCI_CLUSTER: Kind = Kind {
    name: "azurestackhcicluster.infrastructure.cluster.x-k8s.io",
    aliases: &["azurestackhcicluster", "azurestackhciclusters", "hcicluster", "hciclusters"],
    columns: &[Always("GROUP"), Wide("LOCATION"), Always("VNET"), STATE, REASON, MESSAGE],
    conditions: &["Ready", "NetworkInfrastructureReady"],
    ..COMMON
};

pub static HCI_VM: Kind = Kind {
    name: "azurestackhcivirtualmachine.infrastructure.cluster.x-k8s.io",
    aliases: &["azurestackhcivirtualmachine", "azurestackhcivirtualmachines", "hcivm", "hcivms"],
    columns: &[
        Always("CLUSTER"),
        Always("SIZE"),
        Wide("IMAGE"),
        Always("ADDRESS"),
        STATE,
        REASON,
        MESSAGE,
    ],
    conditions: &["Ready", "VMRunning", "Provisioned"],
    verbs: &Service(virtual_machine),
    ..COMMON
};

pub static HCI_BALANCER: Kind = Kind {
    name: "azurestackhciloadbalancer.infrastructure.cluster.x-k8s.io",
    aliases: &["azurestackhciloadbalancer", "azurestackhciloadbalancers", "hcilb", "hcilbs"],
    columns: &[
        Always("CLUSTER"),
        Always("ENDPOINT"),
        Always("REPLICAS"),
        Wide("VERSION"),
        STATE,
        REASON,
        MESSAGE,
    ],
    states: || [(COMMON.states)(), vec!["upgrading"]].concat(),
    conditions: &["Ready", "LoadBalancerInfrastructureReady", "LoadBalancerReplicasReady"],
    verbs: &Service(load_balancer),
    ..COMMON
};

pub static HCI_LOGIN: Kind = Kind {
    name: "hcilogin",
    aliases: &["hcilogin", "hcilogins"],
    group: "",
    columns: &[Always("IDENTITY"), Always("EXPIRES"), STATE, REASON, MESSAGE],
    verbs: &Service(login),
    ..COMMON
};

/// An object of any of the four kinds.
struct Shown {
    metadata: Metadata,
    progress: api::Progress,
    manifest: Value,
    /// Those before STATE.
    cells: Vec<String>,
    /// What `describe` tells besides the spec and the conditions.
    details: Vec<(&'static str, String)>,
}

fn cluster(cluster: api::Cluster) -> Option<Item> {
    let (metadata, manifest) = (metadata_of(&cluster).clone(), mirror::cluster_object(&cluster));
    let (spec, status) = (cluster.spec.unwrap_or_default(), cluster.status.unwrap_or_default());
    let vnet = match (&*spec.vnet_name, &*spec.cluster_name) {
        ("", "") => default_vnet(&metadata.name),
        ("", name) => default_vnet(name),
        (named, _) => named.into(),
    };
    let kubeconfig = if status.kubeconfig_stored { "in the key vault" } else { "" };
    Some(Rc::new(Shown {
        metadata,
        progress: status.progress.unwrap_or_default(),
        manifest,
        cells: vec![spec.resource_group, spec.location, vnet],
        details: vec![("Kubeconfig", kubeconfig.into()), ("Left behind", status.left.join("; "))],
    }))
}

fn virtual_machine(vm: api::VirtualMachine) -> Option<Item> {
    let (metadata, manifest) = (metadata_of(&vm).clone(), mirror::virtual_machine_object(&vm));
    let (spec, status) = (vm.spec.unwrap_or_default(), vm.status.unwrap_or_default());
    let image = spec.image.as_ref().and_then(image_name).unwrap_or_default();
    let (addresses, state) = (status.addresses.join(","), status.state().as_str_name());
    Some(Rc::new(Shown {
        metadata,
        progress: status.progress.unwrap_or_default(),
        manifest,
        cells: vec![spec.cluster_name, spec.size, image, addresses.clone()],
        details: vec![
            ("At the agent", plain_word(state, "VM_STATE_")),
            ("Addresses", addresses),
            ("Host name", status.computer_name),
            ("Replica of", spec.load_balancer),
        ],
    }))
}

fn load_balancer(balancer: api::LoadBalancer) -> Option<Item> {
    let manifest = mirror::load_balancer_object(&balancer);
    let metadata = metadata_of(&balancer).clone();
    let (spec, status) = (balancer.spec.unwrap_or_default(), balancer.status.unwrap_or_default());
    let endpoint = match &*status.address {
        "" => String::new(),
        address => format!("{address}:{}", status.port),
    };
    let serving = format!("{}/{}", status.ready_replicas, spec.replicas.unwrap_or(1));
    let version = spec.image.unwrap_or_default().version;
    Some(Rc::new(Shown {
        metadata,
        progress: status.progress.unwrap_or_default(),
        manifest,
        cells: vec![spec.cluster_name.clone(), endpoint.clone(), serving.clone(), version],
        details: vec![
            ("Cluster", spec.cluster_name),
            ("Endpoint", endpoint),
            ("Backend pool", spec.backend_pool),
            ("Serving", serving),
            ("Removing", status.to_remove.join(", ")),
        ],
    }))
}

fn login(login: api::Login) -> Option<Item> {
    let metadata = metadata_of(&login).clone();
    let api::LoginStatus { progress, identity, expire_time } = login.status.unwrap_or_default();
    let (mut progress, expires) = (progress.unwrap_or_default(), output::time(expire_time));
    if metadata.delete_time.is_some() && progress.phase() == Phase::Provisioned {
        progress.set_phase(Phase::Deleting);
        progress.message = "it stays until nothing uses it".into();
    }
    let mut plain = plain_metadata(&metadata);
    plain["annotations"] = json!({ WITHHELD_ANNOTATION: "value" });
    Some(Rc::new(Shown {
        metadata,
        progress,
        manifest: json!({ "apiVersion": "v1", "kind": "Secret", "metadata": plain }),
        cells: vec![identity.clone(), expires.clone()],
        details: vec![("Identity", identity), ("Expires", expires)],
    }))
}

impl Shown {
    fn reason(&self) -> String {
        plain_word(self.progress.reason().as_str_name(), "REASON_")
    }
}

impl Object for Shown {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn manifest(&self) -> Result<Value> {
        Ok(self.manifest.clone())
    }

    fn cells(&self) -> Vec<String> {
        let message = cut(mirror::respell(&self.progress.message), LONGEST_MESSAGE);
        let standing = [self.state().into(), self.reason(), message];
        [&self.cells[..], &standing].concat()
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        sheet.tree("Spec", &self.manifest["spec"]);
        sheet.field("State", self.progress().words).field("Reason", self.reason());
        for (label, value) in &self.details {
            sheet.field(label, value);
        }
        let conditions = mirror::items(&self.manifest["status"]["conditions"]).iter();
        let row = |it: &Value| ["type", "status", "reason"].map(|at| mirror::text(&it[at]).into());
        sheet.table("Conditions", ["TYPE", "STATUS", "REASON"], conditions.map(row));
        Ok(())
    }

    fn state(&self) -> &'static str {
        match self.progress.phase() {
            Phase::Unspecified => "",
            Phase::Pending => "pending",
            Phase::Provisioning => "provisioning",
            Phase::Provisioned => "provisioned",
            Phase::Upgrading => "upgrading",
            Phase::Failed => "failed",
            Phase::Deleting => "deleting",
            Phase::Gone => "gone",
        }
    }

    fn is_current(&self) -> bool {
        self.progress.observed_generation >= self.metadata.generation
    }

    fn progress(&self) -> Progress {
        let words = with_detail(self.state(), &mirror::respell(&self.progress.message));
        Progress { words: if self.is_current() { words } else { UNSEEN.into() }, percent: None }
    }
}

const CLUSTERS: Service<api::Cluster> = Service(cluster);

/// A cluster would wait for ever for its own load balancer, so that is deleted with it.
fn delete_cluster(server: &Server, key: &Key, forget: bool) -> Deletion {
    let (server, key) = (server.clone(), key.clone());
    async move {
        let Some(stored) = CLUSTERS.get(&server, &key).await? else { return Ok(None) };
        let gone = CLUSTERS.delete(&server, &key, forget).await?;
        let name = stored.metadata().labels.get(mirror::CLUSTER_NAME_LABEL);
        let name = name.unwrap_or(&key.name);
        let own = Key::new(&key.namespace, &own_balancer(name));
        let Key { namespace, name: own_name } = own.clone();
        let request = api::GetLoadBalancerRequest { namespace, name: own_name };
        let reply = found(server.hci_balancers().get_load_balancer(request).await)?;
        let spec = reply.and_then(|reply| reply.into_inner().load_balancer?.spec);
        if spec.is_some_and(|spec| spec.cluster_name == *name) {
            HCI_BALANCER.verbs.delete(&server, &own, forget).await?;
        }
        Ok(gone)
    }
    .boxed_local()
}
