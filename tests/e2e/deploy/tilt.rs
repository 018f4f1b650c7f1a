//! Both modes of the Tiltfile.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener};

use tempfile::TempDir;

use super::{KUSTOMIZATIONS, items, project, text};
use crate::support::{Run, tool};

/// More than the local mode takes.
const PORTS: u16 = 50;

/// Tilt, with none of the developer's own settings or clusters.
fn tilt(home: &TempDir, line: &str) -> Run {
    tool("tilt", line.split(' '))
        .arg("--file")
        .arg(project("Tiltfile"))
        .env("TILT_DISABLE_ANALYTICS", "1")
        .env("TILT_DEV_DIR", home.path().join("tilt"))
        .env("KUBECONFIG", home.path().join("no-kubeconfig"))
        .env("KUBECACHEDIR", home.path().join("cache"))
}

/// The first of a run of free ports, below those that Linux hands to the other tests.
fn free_ports() -> u16 {
    let is_free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
    let mut firsts = (20_000..30_000).step_by(PORTS.into());
    firsts.find(|&first| (first..first + PORTS).all(is_free)).unwrap()
}

fn images(yaml: &str) -> impl Iterator<Item = &str> {
    let lines = yaml.lines().map(|line| line.trim_start_matches([' ', '-']));
    lines.filter_map(|line| line.strip_prefix("image: "))
}

#[tokio::test]
async fn cluster_mode_builds_the_image_that_every_container_uses() {
    let result = tilt(&TempDir::new().unwrap(), "alpha tiltfile-result").json().await;
    let mut built_for = BTreeSet::new();
    for resource in items(&result["Manifests"]) {
        // Tilt itself accepts a build that no container uses, and would pull the published image.
        let built: Vec<_> = items(&resource["ImageTargets"]).map(|it| &it["selector"]).collect();
        let target = &resource["DeployTarget"];
        let yaml = target["yaml"].as_str().unwrap_or_default();
        if yaml.lines().any(|line| line == "kind: CronJob") {
            assert_eq!(target["PodReadinessMode"], "ignore", "Tilt would wait for its schedule");
        }
        for image in images(yaml) {
            assert_eq!(built, [image.split(':').next().unwrap()], "{}", resource["Name"]);
            built_for.insert(text(&resource["Name"]));
        }
    }

    let mut containers = 0;
    for folder in KUSTOMIZATIONS {
        let yaml = tool("kustomize", ["build"]).arg(project(folder)).succeeds().await;
        containers += images(&yaml).count();
    }
    assert!(built_for.contains("inventory") && built_for.contains("simulator"), "{built_for:?}");
    assert_eq!(built_for.len(), containers);
}

#[tokio::test]
async fn local_mode_brings_the_simulated_hosts_to_available() {
    let home = TempDir::with_prefix("with a space ").unwrap();
    // Its own deadline comes before the test's, because only Tilt can stop what it has started.
    let log = tilt(&home, "ci --port=0 --timeout=110s")
        .args(["--", "--local", "--hosts=2", &format!("--first-port={}", free_ports())])
        .args(["--binary", env!("CARGO_BIN_EXE_rackwright"), "--state-dir"])
        .arg(home.path().join("state"))
        .succeeds()
        .await;
    for expected in
        ["export KUBECONFIG=", "(mutual TLS)", "host-0 condition met", "host-1 condition met"]
    {
        assert!(log.contains(expected), "no {expected:?} in:\n{log}");
    }
}
