//! A running chart service and what surrounds it, for the tests and the benchmark.

mod ground;
pub mod repository;

use std::ops::Deref;

use rackwright_mesh::Role;
use rackwright_proto::chart::v1::release_service_client::ReleaseServiceClient;
use rackwright_proto::chart::v1::{GetReleaseRequest, ReleaseStatus};
use serde_json::{Value, json};

pub use self::ground::Ground;
pub use self::repository::Repository;
use crate::support::{Builder, Mesh, eventually};
pub use crate::support::{Objects, name_of, resource, revision};

pub const KERNEL: &str = "6.8.0-45-generic";
pub const UBUNTU: &str = "Ubuntu 24.04.1 LTS";
pub const KERNEL_LABEL: &str = "feature.node.kubernetes.io/kernel-version.full";
/// Of upstream's labels and annotations.
pub const PREFIX: &str = "specialresource.openshift.io";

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
        let mesh = mesh
            .separate()
            .chart()
            .cluster(&ground.cluster)
            .env("RACKWRIGHT_HELM", ground.path("helm"))
            .env("RACKWRIGHT_CHART_DIR", ground.path("charts"))
            .env("RACKWRIGHT_REGISTRIES_CONF", ground.path("registries.conf"))
            .env("RACKWRIGHT_UPDATE_GRAPH_URL", format!("{}/graph", ground.repository.url));
        Self { mesh: mesh.start().await, ground }
    }

    pub fn stop(self) -> Ground {
        self.ground
    }

    /// Adds the node `NAME-0`, and a resource that selects it.
    pub async fn deploy(&self, name: &str, files: &[(&str, &str)], values: Value) -> Value {
        self.add_node(&format!("{name}-0"), json!({"pool": name}), KERNEL, UBUNTU).await;
        self.create(name, spec(name, self.repository.publish(name, "1.0.0", files), values)).await
    }

    pub async fn create(&self, name: &str, spec: Value) -> Value {
        self.api.create(&format!("SpecialResource {name}"), json!({"spec": spec})).await
    }

    /// Returns once the service has looked at the change.
    pub async fn edit(&self, name: &str, spec: Value) -> ReleaseStatus {
        let edited =
            self.api.patch(&format!("SpecialResource {name}"), json!({"spec": spec})).await;
        let generation = edited["metadata"]["generation"].as_i64().unwrap();
        self.release(name, "its edit", |status| status.observed_generation >= generation).await
    }

    /// Waits until this condition is the true one, with this reason and such a message.
    pub async fn condition(&self, name: &str, kind: &str, reason: &str, words: &str) -> Value {
        let is_met = |resource: &Value| {
            let it = condition(resource, kind);
            let message = it["message"].as_str().unwrap_or_default();
            let is_current = it["observedGeneration"] == resource["metadata"]["generation"];
            is_current
                && it["status"] == "True"
                && it["reason"] == reason
                && message.contains(words)
        };
        let wish = format!("{kind}, {reason}, {words:?}");
        let resource = self.api.until(&format!("SpecialResource {name}"), &wish, is_met).await;
        let others = match kind {
            "Ready" => "SpecialResourceIsReady",
            "Errored" => "ErrorHasOccurred",
            _ => "Progressing",
        };
        for other in ["Ready", "Progressing", "Errored"].into_iter().filter(|it| *it != kind) {
            let other = condition(&resource, other);
            assert_eq!([&other["status"], &other["reason"]], ["False", others], "{name}");
        }
        let message = condition(&resource, kind)["message"].as_str().unwrap();
        assert_eq!(resource["status"]["state"], format!("{kind}: {message}"));
        resource
    }

    pub async fn ready(&self, name: &str) -> Value {
        self.condition(name, "Ready", "Success", "").await
    }

    pub async fn working_on(&self, name: &str, file: &str) -> Value {
        let message = format!("Working on: templates/{file}");
        self.condition(name, "Progressing", "HandlingState", &message).await
    }

    /// Waits for the status that the service itself gives.
    pub async fn release(
        &self,
        name: &str,
        wish: &str,
        is_met: impl Fn(&ReleaseStatus) -> bool,
    ) -> ReleaseStatus {
        let mut releases = ReleaseServiceClient::new(self.mesh.channel(Role::Admin, Role::Chart));
        let request = GetReleaseRequest { namespace: String::new(), name: name.into() };
        let mut last = None;
        eventually(&format!("{name}: {wish}"), async || {
            let status = releases.get_release(request.clone()).await.ok()?.into_inner().release?;
            let status = status.status?;
            // What it printed shows only if the test fails.
            let now = format!("{:?} {} {:?}", status.phase(), status.message, status.roll);
            if last.replace(now.clone()).as_ref() != Some(&now) && cfg!(debug_assertions) {
                eprintln!("{name}: {now}");
            }
            Some(status).filter(&is_met)
        })
        .await
    }

    /// Waits until the states that a node is labelled with are just these, each as `NAME-DIGITS`.
    pub async fn node_has_states(&self, node: &str, of: &str, states: &[&str]) {
        let prefix = format!("{PREFIX}/state-");
        let is_met = |node: &Value| {
            let labels = node["metadata"]["labels"].as_object().unwrap().iter();
            let ready = labels.filter(|(_, value)| *value == "Ready");
            let found = ready.filter_map(|(key, _)| key.strip_prefix(&prefix));
            found.filter(|state| state.starts_with(of)).eq(states.iter().copied())
        };
        self.api.until(&format!("Node {node}"), &format!("states {states:?}"), is_met).await;
    }
}

/// For the nodes with the label `pool=NAME`, in the namespace `NAME`.
pub fn spec(name: &str, chart: Value, values: Value) -> Value {
    json!({"namespace": name, "chart": chart, "nodeSelector": {"pool": name}, "set": set(values)})
}

pub fn set(mut values: Value) -> Value {
    (values["kind"], values["apiVersion"]) = ("Values".into(), "sro.openshift.io/v1beta1".into());
    values
}

pub fn condition<'a>(resource: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = resource["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}

pub fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap()
}

/// A template whose `data.value` is `.Values.value`.
pub fn config_map(name: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n\
         data: {{value: '{{{{ .Values.value }}}}'}}\n"
    )
}

/// The status of a DaemonSet whose pods are all there and current.
pub fn available(set: &Value, pods: usize) -> Value {
    json!({
        "observedGeneration": set["metadata"]["generation"], "numberMisscheduled": 0,
        "desiredNumberScheduled": pods, "currentNumberScheduled": pods, "numberReady": pods,
        "updatedNumberScheduled": pods, "numberAvailable": pods,
    })
}

#[track_caller]
pub fn assert_in_order<'a>(objects: impl IntoIterator<Item = &'a Value>) {
    let found: Vec<_> =
        objects.into_iter().map(|it| (revision(it), &it["kind"], name_of(it))).collect();
    assert!(found.is_sorted_by_key(|it| it.0), "{found:?}");
}
