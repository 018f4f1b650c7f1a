//! What the chart service works with: a cluster, a repository, a directory, and helm.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Objects, Repository};
use crate::support::Cluster;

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
        ground.api.count_writes().await;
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

    pub async fn writes(&self) -> u64 {
        self.api.writes().await
    }

    /// A Ready node, with no feature labels unless `labels` has them.
    pub async fn add_node(&self, name: &str, labels: Value, kernel: &str, os_image: &str) {
        let info = json!({"kernelVersion": kernel, "osImage": os_image, "architecture": "amd64"});
        let status = json!({"nodeInfo": info, "conditions": [{"type": "Ready", "status": "True"}]});
        let node = json!({"metadata": {"labels": labels}, "status": status});
        self.api.create(&format!("Node {name}"), node).await;
    }
}
