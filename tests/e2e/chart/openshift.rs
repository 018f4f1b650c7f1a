//! A cluster with upstream's three CRDs, and stand-ins for what charts use of OpenShift,
//! cert-manager and Open Cluster Management.

use std::fs;

use base64::prelude::*;
use serde_json::{Value, json};

use super::registry::Registry;
use super::rig::{Ground, KERNEL_LABEL, Site, repository, resource};
use crate::support::{Cluster, Mesh, Run, corpus, tool};

/// Each with the suffix that upstream gives its objects.
pub const KERNELS: [(&str, &str); 2] = [
    ("4.18.0-305.40.2.el8_4.x86_64", "e383247e62b56585"),
    ("4.18.0-305.28.1.el8_4.x86_64", "9fc22c2a546999c"),
];
pub const FPGA: &str = "feature.node.kubernetes.io/pci-1d0f.present";
const RHCOS: &str = "Red Hat Enterprise Linux CoreOS 410.84.202201102104-0 (Ootpa)";

pub struct OpenShift {
    pub site: Site,
    pub registry: Registry,
    /// The cluster's own, which is for the first kernel.
    pub toolkit: String,
}

impl OpenShift {
    /// `worker-0` and `worker-1` each run one of the kernels. `master` is tainted.
    pub async fn start() -> Self {
        let (cluster, registry) = tokio::join!(Cluster::start(), Registry::open());
        cluster.install_crds(&definitions()).await;
        let ground = Ground::on(cluster).await;
        let (api, (_, toolkit)) =
            (&ground.api, registry.push_release("4.10.3", KERNELS[0].0).await);

        for (index, (kernel, _)) in KERNELS.into_iter().enumerate() {
            let labels = json!({"node-role.kubernetes.io/worker": "", KERNEL_LABEL: kernel});
            ground.add_node(&format!("worker-{index}"), labels, kernel, RHCOS).await;
        }
        api.patch("Node worker-0", json!({"metadata": {"labels": {FPGA: "true"}}})).await;
        let kernel = "4.18.0-305.19.1.el8_4.x86_64";
        ground.add_node("master", json!({KERNEL_LABEL: kernel}), kernel, RHCOS).await;
        let taint = json!({"key": "node-role.kubernetes.io/master", "effect": "NoSchedule"});
        api.patch("Node master", json!({"spec": {"taints": [taint]}})).await;

        let history = json!([
            {"state": "Partial", "version": "4.10.9"},
            {"state": "Completed", "version": "4.10.3"},
        ]);
        api.create("ClusterVersion version", json!({"status": {"history": history}})).await;
        api.create("Namespace openshift", json!({})).await;
        let item = json!({"created": "2022-03-01T00:00:00Z", "dockerImageReference": toolkit});
        let status = json!({"tags": [{"tag": "latest", "items": [item]}]});
        api.create("ImageStream openshift/driver-toolkit", json!({"status": status})).await;
        api.create("Namespace openshift-machine-config-operator", json!({})).await;
        let system = json!({"data": {"osImageURL": format!("{}/machine-os:1", registry.port)}});
        api.create("ConfigMap openshift-machine-config-operator/machine-config-osimageurl", system)
            .await;
        Self { site: Site::start(ground, Mesh::builder()).await, registry, toolkit }
    }

    pub fn helm(&self, line: &str) -> Run {
        tool("helm", line.split(' ')).env("HOME", self.site.path("home"))
    }

    /// Packages a chart of the corpus into the ground's directory, and returns it with its resource.
    pub async fn package(&self, name: &str, version: &str) -> (Vec<u8>, Value) {
        let chart = corpus(&format!("special-resources/charts/{name}-{version}"));
        self.helm("package --destination").arg(self.site.path("")).arg(&chart).succeeds().await;
        let manifest = fs::read_to_string(chart.join(format!("{name}.yaml"))).unwrap();
        let archive = fs::read(self.site.path(&format!("{name}-{version}.tgz"))).unwrap();
        (archive, serde_saphyr::from_str(&manifest).unwrap())
    }

    /// Makes the ConfigMap that the `cm://` URL of a chart names.
    pub async fn publish_in_cluster(&self, chart: &Value, archive: &[u8]) {
        let [name, version, url] = [&chart["name"], &chart["version"], &chart["repository"]["url"]]
            .map(|field| field.as_str().unwrap());
        let (path, (index, file)) =
            (url.strip_prefix("cm://").unwrap(), repository::index(name, version));
        let namespace = format!("Namespace {}", path.split_once('/').unwrap().0);
        self.site.api.create(&namespace, json!({"metadata": {"labels": {"team": "ours"}}})).await;
        let archive = BASE64_STANDARD.encode(archive);
        let map = json!({"data": {"index.yaml": index}, "binaryData": {file: archive}});
        self.site.api.create(&format!("ConfigMap {path}"), map).await;
    }
}

fn definitions() -> String {
    let files = fs::read_dir(corpus("special-resources/crds")).unwrap();
    let upstream = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    let namespaced =
        ["BuildConfig", "Build", "ImageStream", "Policy", "PlacementBinding", "PlacementRule"]
            .map(|kind| stand_in(kind, "Namespaced"));
    let global = ["ClusterVersion", "Proxy", "ManagedCluster"].map(|it| stand_in(it, "Cluster"));
    upstream.chain(namespaced).chain(global).collect::<Vec<_>>().join("\n---\n")
}

/// A CRD that takes anything, its status included.
pub fn stand_in(kind: &str, scope: &str) -> String {
    let it = resource(kind);
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({
        "name": it.version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema},
    });
    let names = json!({"kind": kind, "plural": it.plural});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", it.plural, it.group)},
        "spec": {"group": it.group, "scope": scope, "names": names, "versions": [version]},
    });
    serde_saphyr::to_string(&definition).unwrap()
}
