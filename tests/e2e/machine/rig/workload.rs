//! One workload cluster, for which the test does what Cluster API's own controllers would.

use futures::future::join_all;
use serde_json::{Value, json};

use super::definitions::{CORE, INFRASTRUCTURE};
use super::{KEY, condition};
use crate::support::{Objects, name_of};

pub const CLUSTER: &str = "AzureStackHCICluster";
pub const MACHINE: &str = "AzureStackHCIMachine";
pub const VM: &str = "AzureStackHCIVirtualMachine";
pub const BALANCER: &str = "AzureStackHCILoadBalancer";
pub const KUBERNETES: &str = "v1.30.4";
/// All bootstrap data starts with this. Its length is a multiple of three, so its base64 does too.
pub const BOOTSTRAP: &str = "#cloud-config join-token=5ecre7-7okens ";
pub const CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";
const CORE_FINALIZER: &str = "cluster.x-k8s.io/test";

#[derive(Clone, Copy, PartialEq)]
pub enum Duty {
    ControlPlane,
    Worker,
}

#[derive(Clone)]
pub struct Workload {
    pub api: Objects,
    pub version: &'static str,
    pub namespace: String,
    pub name: String,
}

impl Workload {
    /// An object of its namespace, as [`Objects`] names it. With no name, all of the kind.
    pub fn what(&self, kind: &str, name: &str) -> String {
        let Self { version, namespace, .. } = self;
        match kind {
            "Secret" | "Event" => format!("{kind} {namespace}/{name}"),
            "Cluster" | "Machine" => format!("{CORE}/{version}/{kind} {namespace}/{name}"),
            _ => format!("{INFRASTRUCTURE}/{version}/{kind} {namespace}/{name}"),
        }
    }

    pub fn own(&self, kind: &str) -> String {
        self.what(kind, &self.name)
    }

    pub fn group(&self) -> String {
        format!("{}-group", self.name)
    }

    pub fn balancer(&self) -> String {
        format!("{}-load-balancer", self.name)
    }

    /// The spec of an AzureStackHCICluster with an endpoint of the user's, and no load balancer.
    pub fn plain_spec(&self) -> Value {
        json!({
            "resourceGroup": self.group(), "location": "rack", "version": KUBERNETES,
            "controlPlaneEndpoint": {"host": "127.0.0.1", "port": 6443},
        })
    }

    pub fn balanced_spec(&self, replicas: u32) -> Value {
        let image = json!({"osType": "Linux", "version": "1"});
        json!({
            "resourceGroup": self.group(), "location": "rack", "version": KUBERNETES,
            "azureStackHCILoadBalancer": {
                "vmSize": "Standard_A2_v2", "sshPublicKey": KEY, "replicas": replicas, "image": image,
            },
        })
    }

    /// Makes the Cluster, and its AzureStackHCICluster from `infrastructure`.
    pub async fn create(&self, infrastructure: Value) {
        self.create_cluster(json!({})).await;
        self.create_infrastructure(infrastructure).await;
    }

    pub async fn create_cluster(&self, mut spec: Value) -> Value {
        spec["infrastructureRef"] = self.reference(CLUSTER, &self.name);
        let cluster = json!({"metadata": {"finalizers": [CORE_FINALIZER]}, "spec": spec});
        self.api.create(&self.own("Cluster"), cluster).await
    }

    /// The user makes it, and it gets its owner afterwards.
    pub async fn create_infrastructure(&self, object: Value) {
        self.api.create(&self.own(CLUSTER), object).await;
        let owner = owner(&self.api.get(&self.own("Cluster")).await);
        let metadata = json!({"ownerReferences": [owner], "labels": {CLUSTER_LABEL: self.name}});
        self.api.patch(&self.own(CLUSTER), json!({"metadata": metadata})).await;
    }

    /// Waits for the AzureStackHCICluster, and passes its news on to the Cluster.
    pub async fn provisioned(&self) -> Value {
        let found = self.api.until_field(&self.own(CLUSTER), self.ready_field(), true).await;
        let (cluster, endpoint) = (self.own("Cluster"), &found["spec"]["controlPlaneEndpoint"]);
        if endpoint["host"].as_str().is_some_and(|host| !host.is_empty()) {
            self.api.patch(&cluster, json!({"spec": {"controlPlaneEndpoint": endpoint}})).await;
        }
        let status = match self.version {
            "v1beta2" => json!({"initialization": {"infrastructureProvisioned": true}}),
            _ => json!({"infrastructureReady": true}),
        };
        self.api.set_status(&cluster, status).await;
        found
    }

    pub async fn pause(&self, paused: bool) {
        self.api.patch(&self.own("Cluster"), json!({"spec": {"paused": paused}})).await;
    }

    pub async fn add_machine(&self, name: &str, duty: Duty, spec: Value) {
        self.add_bootstrap_data(name).await;
        self.add_bare_machine(name, duty, json!({"spec": spec})).await;
    }

    pub async fn add_bootstrap_data(&self, machine: &str) {
        let secret = json!({
            "metadata": {"labels": {CLUSTER_LABEL: self.name}},
            "type": "cluster.x-k8s.io/secret",
            "stringData": {"value": format!("{BOOTSTRAP}{machine}"), "format": "cloud-config"},
        });
        self.api.create(&self.what("Secret", &format!("{machine}-data")), secret).await;
    }

    /// Makes a Machine, which it returns, and its AzureStackHCIMachine from `object`.
    pub async fn add_bare_machine(&self, name: &str, duty: Duty, mut object: Value) -> Value {
        let mut labels = json!({CLUSTER_LABEL: self.name});
        if duty == Duty::ControlPlane {
            labels["cluster.x-k8s.io/control-plane"] = "".into();
        }
        let spec = json!({
            "clusterName": self.name, "version": KUBERNETES,
            "bootstrap": {"dataSecretName": format!("{name}-data")},
            "infrastructureRef": self.reference(MACHINE, name),
        });
        let metadata = json!({"labels": labels, "finalizers": [CORE_FINALIZER]});
        let machine = json!({"metadata": metadata, "spec": spec});
        let machine = self.api.create(&self.what("Machine", name), machine).await;
        object["metadata"]["labels"] = labels;
        object["metadata"]["ownerReferences"] = json!([owner(&machine)]);
        self.api.create(&self.what(MACHINE, name), object).await;
        machine
    }

    pub async fn machine_is_ready(&self, name: &str) -> Value {
        self.api.until_field(&self.what(MACHINE, name), self.ready_field(), true).await
    }

    /// Waits until a condition is false for this reason, with these words in its message.
    pub async fn hindered(&self, what: &str, kind: &str, reason: &str, words: &str) -> Value {
        let is_met = |object: &Value| {
            let it = condition(object, kind);
            let message = it["message"].as_str().unwrap_or_default();
            it["status"] == "False" && it["reason"] == reason && message.contains(words)
        };
        self.api.until(what, &format!("not {kind}, for {reason}, {words:?}"), is_met).await
    }

    pub async fn holds(&self, what: &str, kind: &str) -> Value {
        self.api.until(what, kind, |object| condition(object, kind)["status"] == "True").await
    }

    pub async fn delete_machine(&self, name: &str) {
        self.delete_pair(&self.what("Machine", name), &self.what(MACHINE, name), async {}).await;
    }

    /// Workers first, then the control plane, and then the infrastructure.
    pub async fn delete(&self) {
        let machines = async {
            let all = self.api.list(&self.what("Machine", "")).await;
            let is_worker =
                |it: &&Value| it["metadata"]["labels"]["cluster.x-k8s.io/control-plane"].is_null();
            let (workers, control_plane): (Vec<_>, Vec<_>) = all.iter().partition(is_worker);
            for some in [workers, control_plane] {
                join_all(some.into_iter().map(|it| self.delete_machine(name_of(it)))).await;
            }
        };
        self.delete_pair(&self.own("Cluster"), &self.own(CLUSTER), machines).await;
    }

    pub fn ready_field(&self) -> &'static str {
        match self.version {
            "v1beta2" => "/status/initialization/provisioned",
            _ => "/status/ready",
        }
    }

    async fn delete_pair(&self, core: &str, infrastructure: &str, first: impl Future<Output = ()>) {
        self.api.delete(core).await;
        first.await;
        self.api.delete(infrastructure).await;
        self.api.goes(infrastructure).await;
        self.api.patch(core, json!({"metadata": {"finalizers": null}})).await;
    }

    fn reference(&self, kind: &str, name: &str) -> Value {
        let mut reference = json!({"kind": kind, "name": name});
        match self.version {
            "v1beta2" => reference["apiGroup"] = INFRASTRUCTURE.into(),
            version => reference["apiVersion"] = format!("{INFRASTRUCTURE}/{version}").into(),
        }
        reference
    }
}

pub fn owner(object: &Value) -> Value {
    json!({
        "apiVersion": object["apiVersion"], "kind": object["kind"], "name": name_of(object),
        "uid": object["metadata"]["uid"], "controller": true, "blockOwnerDeletion": true,
    })
}

pub fn machine_spec() -> Value {
    json!({"vmSize": "Standard_A4_v2", "location": "rack", "sshPublicKey": KEY})
}
