//! A running machine service and what surrounds it, for the tests and the benchmark.

pub mod definitions;
pub mod direct;
mod workload;

use std::ops::Deref;
use std::sync::Arc;

use rackwright_moc::Resource;
use rackwright_sim::moc::{CloudAgent, Kind, Operation, Options};
use serde_json::{Value, json};

pub use self::workload::*;
use crate::support::{Builder, Cluster, Mesh, Objects, Part};

pub const KEY_LINE: &str = "ssh-ed25519 AAAA test";
/// The same, as a spec has it.
pub const KEY: &str = "c3NoLWVkMjU1MTkgQUFBQSB0ZXN0";
pub const LOGIN: &str = "Secret default/caphlogintoken";

/// An API server and a cloud agent.
pub struct Ground {
    pub api: Objects,
    pub agent: CloudAgent,
    pub cluster: Arc<Cluster>,
    version: &'static str,
}

impl Ground {
    /// With Rackwright's CRDs, stand-ins for Cluster API's, and a login.
    pub async fn start(agent: Options) -> Self {
        let crds = [definitions::own().await, definitions::stand_ins("v1beta2")].concat();
        let ground = Self::with(&crds, "v1beta2", agent).await;
        ground.add_login(LOGIN).await;
        ground
    }

    pub async fn with(crds: &[Value], version: &'static str, agent: Options) -> Self {
        let cluster = Cluster::start().await;
        let list = json!({"apiVersion": "v1", "kind": "List", "items": crds});
        cluster.install_crds(&list.to_string()).await;
        let api = Objects(cluster.client().await);
        api.count_writes().await;
        Self { api, agent: CloudAgent::start(agent).await.unwrap(), cluster, version }
    }

    pub async fn add_login(&self, secret: &str) {
        let data = json!({"value": self.agent.login_document()});
        self.api.create(secret, json!({"stringData": data})).await;
    }

    /// In a new namespace of the same name.
    pub async fn workload(&self, name: &str) -> Workload {
        self.api.create(&format!("Namespace {name}"), json!({})).await;
        self.workload_in(name, name)
    }

    pub fn workload_in(&self, namespace: &str, name: &str) -> Workload {
        let (api, version) = (self.api.clone(), self.version);
        Workload { api, version, namespace: namespace.into(), name: name.into() }
    }

    /// A provisioned cluster with no load balancer.
    pub async fn plain_cluster(&self, name: &str) -> Workload {
        let workload = self.workload(name).await;
        workload.create(json!({"spec": workload.plain_spec()})).await;
        workload.provisioned().await;
        workload
    }

    /// The writes that took effect on names that start with `prefix`, in order.
    pub fn writes(&self, prefix: &str) -> Vec<(Operation, Kind, String)> {
        let calls = self.agent.calls().into_iter().filter(|it| it.name.starts_with(prefix));
        let writes = calls.filter(|it| it.took_effect && it.operation != Operation::Get);
        writes.map(|it| (it.operation, it.kind, it.name)).collect()
    }

    /// The names at the agent that start with `prefix`, sorted.
    pub fn names(&self, prefix: &str) -> Vec<String> {
        fn of<R: Resource>(all: &[R]) -> Vec<String> {
            all.iter().map(|it| it.name().into()).collect()
        }
        let it = self.agent.contents();
        let shared = [of(&it.groups), of(&it.networks), of(&it.vaults), of(&it.secrets)];
        let members = [of(&it.nics), of(&it.vms), of(&it.disks), of(&it.balancers)];
        let mut names = [shared, members].concat().concat();
        names.retain(|name| name.starts_with(prefix));
        names.sort();
        names
    }

    #[track_caller]
    pub fn assert_nothing_named(&self, prefix: &str) {
        assert_eq!(self.names(prefix), [""; 0]);
    }
}

pub struct Site {
    pub mesh: Mesh,
    ground: Ground,
}

impl Deref for Site {
    type Target = Ground;

    fn deref(&self) -> &Ground {
        &self.ground
    }
}

impl Site {
    pub async fn start(ground: Ground, mesh: Builder) -> Self {
        let mesh = using(&ground.agent, mesh).separate().cluster(&ground.cluster);
        Self { mesh: mesh.start().await, ground }
    }
}

pub fn using(agent: &CloudAgent, mesh: Builder) -> Builder {
    let (port, login_port) = (agent.port().to_string(), agent.login_port().to_string());
    let flags = ["--moc-host", agent.host(), "--moc-port", &port, "--moc-login-port", &login_port];
    mesh.machine().flags(Part::Machine, flags)
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}

#[track_caller]
pub fn named<'a, R: Resource>(all: &'a [R], name: &str) -> &'a R {
    all.iter().find(|it| it.name() == name).unwrap_or_else(|| panic!("the agent lacks {name}"))
}
