//! What the chart service works with: a cluster, a repository, a directory, and helm.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Objects, Repository};
use crate::support::Cluster;

/// Whom the gateway and the services act as.
pub(super) const PRODUCT: &str = "gateway";

pub struct Ground {
    pub api: Objects,
    pub repository: Repository,
    pub cluster: Arc<Cluster>,
    directory: TempDir,
}

impl Ground {
    pub async fn on(cluster: Arc<Cluster>) -> Self {
        let (api, repository) = (Objects(cluster.client().await), Repository::start().await);
        let ground = Self { api, repository, cluster, directory: TempDir::new().unwrap() };
        fs::create_dir(ground.path("charts")).unwrap();
        fs::write(ground.path("registries.conf"), "").unwrap();
        ground.install_helm();
        ground.admit_the_product().await;
        ground
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// The real helm, behind a script that notes the arguments of each run.
    pub fn install_helm(&self) {
        let folders = env::var_os("PATH").unwrap_or_default();
        let real = env::split_paths(&folders).map(|it| it.join("helm")).find(|it| it.is_file());
        let real = real.expect("helm is on the PATH; scripts/test installs what the tests need");
        let (runs, draft) = (self.path("helm-runs"), self.path("helm.new"));
        let (note, run) = (runs.display(), real.display());
        fs::write(&draft, format!("#!/bin/sh\necho \"$*\" >>'{note}'\nexec '{run}' \"$@\"\n"))
            .unwrap();
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
        fs::write(runs, "").unwrap();
        fs::rename(draft, self.path("helm")).unwrap();
    }

    pub fn helm_runs(&self) -> Vec<String> {
        fs::read_to_string(self.path("helm-runs")).unwrap().lines().map(String::from).collect()
    }

    /// The product's requests to change something, whether or not they did. Leases aside.
    pub async fn writes(&self) -> u64 {
        let request = http::Request::get("/metrics").body(Vec::new()).unwrap();
        let metrics = self.api.0.request_text(request).await.unwrap();
        let counter = "apiserver_flowcontrol_dispatched_requests_total{flow_schema=\"writes\"";
        let line = metrics.lines().find(|line| line.starts_with(counter)).unwrap();
        line.rsplit_once(' ').unwrap().1.parse().unwrap()
    }

    /// A Ready node, with no feature labels unless `labels` has them.
    pub async fn add_node(&self, name: &str, labels: Value, kernel: &str, os_image: &str) {
        let info = json!({"kernelVersion": kernel, "osImage": os_image, "architecture": "amd64"});
        let status = json!({"nodeInfo": info, "conditions": [{"type": "Ready", "status": "True"}]});
        let node = json!({"metadata": {"labels": labels}, "status": status});
        self.api.create(&format!("Node {name}"), node).await;
    }

    /// The API server counts requests by flow schema, so the product's writes get their own.
    async fn admit_the_product(&self) {
        let group = "rbac.authorization.k8s.io";
        let role = json!({"apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin"});
        let binding = json!({"roleRef": role, "subjects": [{"kind": "User", "name": PRODUCT}]});
        self.api.create("ClusterRoleBinding product", binding).await;
        for (name, precedence, resource) in [("leases", 10, "leases"), ("writes", 11, "*")] {
            let rule = json!({
                "verbs": ["create", "update", "patch", "delete", "deletecollection"],
                "apiGroups": ["*"], "resources": [resource], "namespaces": ["*"],
                "clusterScope": true,
            });
            let user = json!({"kind": "User", "user": {"name": PRODUCT}});
            let spec = json!({
                "matchingPrecedence": precedence,
                "priorityLevelConfiguration": {"name": "workload-high"},
                "rules": [{"subjects": [user], "resourceRules": [rule]}],
            });
            self.api.create(&format!("FlowSchema {name}"), json!({"spec": spec})).await;
        }
    }
}
