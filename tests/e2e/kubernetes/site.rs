//! One test's namespace, servers and mesh.

use std::fmt::Debug;
use std::fs;
use std::sync::Arc;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use kube::{Api, Client, Resource};
use rackwright_manifests::metal3::BareMetalHost;
use rackwright_manifests::metal3::keys::PROGRESSING_CONDITION;
use rackwright_proto::inventory::v1::{
    Host, HostStatus, ListHostsRequest, ListSecretsRequest, Step,
};
use rackwright_sim::{Counts, Running, Server};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::collector::Collector;
use crate::support::{Builder, Cluster, Lab, ManualRoles, Mesh, Part, Process, eventually};

/// For tests that wait for a Lease to expire.
const SHORT_LEASE: &str = "5s";
/// An API server that is busy with many scenarios must not cost the gateway its lead.
const LONG_LEASE: &str = "60s";

pub struct Site {
    /// Dropping it is `kill -9`.
    pub gateway: Option<Process>,
    pub mesh: Mesh,
    pub lab: Lab,
    pub traces: Collector,
    pub namespace: String,
    pub cluster: Arc<Cluster>,
    client: Client,
}

impl Site {
    /// In the shared cluster, with the accounts of `deploy/` and a gateway that serves one namespace.
    pub async fn start() -> Self {
        Self::of(2).await
    }

    /// The same, for a test that kills a gateway.
    pub async fn with_short_lease() -> Self {
        Self::in_one_namespace(Cluster::shared().await, 2, SHORT_LEASE).await
    }

    /// The same, with room for scenarios that run side by side.
    pub async fn of(hosts: usize) -> Self {
        Self::in_one_namespace(Cluster::shared().await, hosts, LONG_LEASE).await
    }

    pub async fn serving_one_namespace_of(cluster: Arc<Cluster>) -> Self {
        Self::in_one_namespace(cluster, 2, LONG_LEASE).await
    }

    async fn in_one_namespace(cluster: Arc<Cluster>, hosts: usize, lease: &str) -> Self {
        let namespace = cluster.own_namespace().await;
        let mesh = confined_to(&namespace).cluster(&cluster);
        Self::with(cluster, namespace, mesh, hosts, lease).await
    }

    /// The manual's install for one namespace, where the gateway has rights in no other.
    pub async fn with_the_manuals_roles(cluster: Arc<Cluster>) -> Self {
        let namespace = cluster.own_namespace().await;
        ManualRoles::install(&cluster, &namespace).await.bind_gateway().await;
        let mesh = confined_to(&namespace).kubeconfig(cluster.kubeconfig("gateway"));
        Self::with(cluster, namespace, mesh, 2, LONG_LEASE).await
    }

    /// With the accounts of `deploy/`.
    pub async fn serving_all_of(cluster: Arc<Cluster>) -> Self {
        cluster.kubectl("create namespace hosts").succeeds().await;
        let mesh = Mesh::builder().cluster(&cluster);
        Self::with(cluster, "hosts".into(), mesh, 2, SHORT_LEASE).await
    }

    async fn with(
        cluster: Arc<Cluster>,
        namespace: String,
        mesh: Builder,
        hosts: usize,
        lease: &str,
    ) -> Self {
        let (lab, traces) = (Lab::start(hosts).await, Collector::start());
        let mut mesh = mesh
            .separate()
            .tls()
            .boot_image(&lab)
            .flags(Part::Inventory, ["--poll-interval", "500ms"])
            .env("RACKWRIGHT_LEASE_DURATION", lease)
            .env("RACKWRIGHT_OTLP_ENDPOINT", &traces.url)
            .env("OTEL_BSP_SCHEDULE_DELAY", "250")
            .start()
            .await;
        let (gateway, client) = (Some(mesh.take(Part::Gateway)), cluster.client().await);
        Self { gateway, mesh, lab, traces, namespace, cluster, client }
    }

    pub fn gateway(&self) -> &Process {
        self.gateway.as_ref().unwrap()
    }

    pub async fn start_gateway(&mut self) {
        self.gateway = Some(self.mesh.another_gateway().await);
    }

    pub async fn restart_gateway(&mut self, flags: &str) {
        self.stop_gateway().await;
        self.gateway = Some(self.mesh.another_gateway_with(flags).await);
    }

    pub async fn stop_gateway(&mut self) {
        assert!(self.gateway.take().unwrap().terminate().await.success());
    }

    /// Kills inventory, and starts it again without its data.
    pub async fn replace_store(&mut self) {
        self.mesh.process(Part::Inventory).kill();
        fs::remove_dir_all(self.mesh.data_dir().join("inventory")).unwrap();
        self.mesh.process(Part::Inventory).restart().await;
    }

    pub async fn kubectl(&self, line: &str) -> String {
        self.cluster.kubectl(line).args(["-n", &self.namespace]).succeeds().await
    }

    pub async fn apply(&self, manifests: &str) {
        let apply = self.cluster.kubectl("apply -f -").args(["-n", &self.namespace]);
        apply.stdin(manifests).succeeds().await;
    }

    /// A merge patch of `what`, which may end in further flags.
    pub async fn patch(&self, what: &str, patch: Value) {
        let line = format!("patch {what} -n {} --type=merge -p", self.namespace);
        self.cluster.kubectl(&line).arg(patch.to_string()).succeeds().await;
    }

    /// The version of each object that has to do with Metal3 and whose name starts with `prefix`.
    pub async fn versions(&self, prefix: &str) -> Vec<String> {
        let kinds = "bmh,hardwaredata,hfs,hostfirmwarecomponents,hostupdatepolicies,dataimages,bes,\
                     ppimg,secrets";
        let columns = "NAME:.metadata.name,KIND:.kind,VERSION:.metadata.resourceVersion";
        let table =
            self.kubectl(&format!("get {kinds} --no-headers -o custom-columns={columns}")).await;
        let rows = table.lines().filter(|row| row.starts_with(prefix));
        rows.map(|row| Vec::from_iter(row.split_whitespace()).join(" ")).collect()
    }

    /// A server's Secret and host, as YAML that ends inside the host's spec.
    pub fn manifests(&self, index: usize) -> String {
        self.lab.rack.host(index).manifests().replace("  namespace: default\n", "")
    }

    /// The same, with one annotation on the host.
    pub fn annotated_manifests(&self, index: usize, key: &str, value: &str) -> String {
        let annotations = json!({key: value});
        self.manifests(index)
            .replace("\nspec:\n", &format!("\n  annotations: {annotations}\nspec:\n"))
    }

    pub async fn enrol(&self, index: usize, more_spec: &str) {
        self.apply(&(self.manifests(index) + more_spec)).await;
    }

    /// Returns once the server runs its operating system.
    pub async fn provision(&self, index: usize) -> BareMetalHost {
        self.enrol(index, &self.lab.image_yaml()).await;
        let server = self.lab.rack.host(index);
        self.host_where(index, "provisioned and running", |host| {
            state(host) == "provisioned"
                && is_on(host)
                && server.status().running == Running::OperatingSystem
        })
        .await
    }

    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub async fn host_where(
        &self,
        index: usize,
        what: &str,
        is_met: impl Fn(&BareMetalHost) -> bool,
    ) -> BareMetalHost {
        self.object_where(&format!("host-{index}"), what, is_met).await
    }

    pub async fn object_where<K>(&self, name: &str, what: &str, is_met: impl Fn(&K) -> bool) -> K
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
        K: Clone + Debug + DeserializeOwned,
    {
        eventually(&format!("{} {name} to be {what}", K::kind(&())), async || {
            self.api().get_opt(name).await.unwrap().filter(&is_met)
        })
        .await
    }

    pub async fn state(&self, index: usize, wanted: &str) -> BareMetalHost {
        self.host_where(index, wanted, |host| state(host) == wanted).await
    }

    pub async fn gone<K>(&self, name: &str)
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
        K: Clone + Debug + DeserializeOwned,
    {
        eventually(&format!("{} {name} to go", K::kind(&())), async || {
            self.api::<K>().get_opt(name).await.unwrap().is_none().then_some(())
        })
        .await;
    }

    /// The events with this reason, once there is one.
    pub async fn events(&self, reason: &str) -> Vec<Event> {
        let wanted = ListParams::default().fields(&format!("reason={reason}"));
        eventually(&format!("the event {reason}"), async || {
            Some(self.api().list(&wanted).await.unwrap().items).filter(|found| !found.is_empty())
        })
        .await
    }

    /// The host as inventory has it.
    pub async fn stored(&self, index: usize) -> Option<Host> {
        self.mesh.host(&format!("{}/host-{index}", self.namespace)).await
    }

    pub async fn forgotten(&self, index: usize) {
        eventually("inventory to forget the host", async || {
            self.stored(index).await.is_none().then_some(())
        })
        .await;
    }

    /// Holds a server off, and lets it boot again.
    pub async fn power_cycle(&self, index: usize) {
        let annotate = format!("annotate bmh host-{index} reboot.metal3.io/test");
        self.kubectl(&format!(r#"{annotate}={{"mode":"hard"}}"#)).await;
        self.host_where(index, "off", |host| !is_on(host)).await;
        self.kubectl(&format!("{annotate}-")).await;
        self.host_where(index, "on", is_on).await;
    }

    pub async fn stored_where(&self, index: usize, is_met: impl Fn(&HostStatus) -> bool) {
        self.mesh.wait_for(&format!("{}/host-{index}", self.namespace), is_met).await;
    }

    pub async fn stored_secrets(&self) -> Vec<String> {
        let page = self.mesh.secrets().list_secrets(ListSecretsRequest::default()).await.unwrap();
        page.into_inner().secrets.into_iter().map(|secret| secret.metadata.unwrap().name).collect()
    }

    pub async fn inventory_empties(&self) {
        eventually("inventory to be empty", async || {
            let page = self.mesh.hosts().list_hosts(ListHostsRequest::default()).await.unwrap();
            (page.get_ref().hosts.is_empty() && self.stored_secrets().await.is_empty())
                .then_some(())
        })
        .await;
    }

    /// What has been done to a server, apart from talking to its BMC.
    pub fn effects(&self, index: usize) -> Counts {
        effects(self.lab.rack.host(index))
    }

    /// Waits until inventory has looked at a server often enough to have done what it meant to.
    pub async fn polled(&self, index: usize) {
        self.polled_as(index, self.lab.rack.host(index)).await;
    }

    /// The same, for a server of another site's rack.
    pub async fn polled_as(&self, index: usize, server: &Server) {
        let requests = || server.counts().requests;
        let idle = |status: &HostStatus| {
            status.activity.as_ref().is_none_or(|it| it.step() == Step::Waiting)
        };
        for _ in 0..3 {
            self.stored_where(index, idle).await;
            let before = requests();
            eventually("a poll", async || (requests() > before).then_some(())).await;
        }
    }

    /// How many such writes the gateway has sent so far, whether they succeeded or not.
    pub async fn writes(&self, kind: &str, verb: &str) -> u32 {
        self.writes_where(|line| line.contains(&format!(r#"kind="{kind}",verb="{verb}""#))).await
    }

    pub async fn firmware_writes(&self) -> u32 {
        self.writes_where(|line| line.contains("Firmware") || line.contains("UpdatePolicy")).await
    }

    async fn writes_where(&self, counts: impl Fn(&str) -> bool) -> u32 {
        let metrics = self.gateway().metrics().await;
        let writes = metrics
            .lines()
            .filter(|line| line.starts_with("rackwright_gateway_writes_total") && counts(line));
        writes.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum()
    }
}

fn confined_to(namespace: &str) -> Builder {
    Mesh::builder()
        .env("RACKWRIGHT_WATCH_NAMESPACE", namespace)
        .env("RACKWRIGHT_LEASE_NAMESPACE", namespace)
}

pub fn effects(server: &Server) -> Counts {
    let (events_delivered, events_lost) = (0, 0);
    Counts {
        requests: 0,
        logins: 0,
        registry_fetches: 0,
        events_delivered,
        events_lost,
        ..server.counts()
    }
}

/// A manifest of one of Metal3's kinds.
pub fn object(kind: &str, name: &str, spec: Value) -> String {
    let metadata = json!({"name": name});
    let object = json!({"apiVersion": "metal3.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec});
    format!("---\n{object}\n")
}

pub fn secret(name: &str, data: Value) -> String {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
    format!("---\n{secret}\n")
}

pub fn state(host: &BareMetalHost) -> &str {
    host.status.as_ref().map_or("", |status| status.provisioning.state.as_str())
}

pub fn is_on(host: &BareMetalHost) -> bool {
    host.status.as_ref().is_some_and(|status| status.powered_on)
}

pub fn progress(host: &BareMetalHost) -> &str {
    let mut conditions = host.status.iter().flat_map(|status| &status.conditions);
    conditions.find(|it| it.type_ == PROGRESSING_CONDITION).map_or("", |it| &it.message)
}
