//! What takes the service to itself: counting its work, and stopping it.

use std::fs;

use futures::future::join_all;
use rackwright_proto::chart::v1::Phase;
use serde_json::{Value, json};

use super::rig::*;
use crate::support::{Part, eventually};

/// With defaults and rewritten values, which must not be taken for drift.
const WORKLOAD: &str = "
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: driver
  annotations:
    specialresource.openshift.io/kernel-affine: 'true'
spec:
  selector: {matchLabels: {app: driver}}
  template:
    metadata: {labels: {app: driver}}
    spec:
      containers: [{name: driver, image: driver, env: [], resources: {limits: {cpu: 0.5}}}]
";
const REST: &str = "
apiVersion: v1
kind: Secret
metadata: {name: token}
stringData: {token: '{{ randAlphaNum 16 }}'}
---
apiVersion: v1
kind: Service
metadata: {name: driver}
spec: {ports: [{port: 80}]}
";

/// More than a start has steps, since a refresh may come between any two of them.
async fn some_refreshes(site: &Site, chart: &Value) {
    let enough = site.repository.refreshes(chart) + 12;
    let look = async || (site.repository.refreshes(chart) >= enough).then_some(());
    eventually("some refreshes", look).await;
}

async fn objects(site: &Site) -> Vec<Value> {
    let kinds = ["SpecialResource", "Node", "DaemonSet", "Secret settled/", "Service settled/"];
    join_all(kinds.map(|kind| site.api.list(kind))).await.concat()
}

pub async fn a_settled_resource_costs_nothing(site: &mut Site) {
    // A random value is drawn anew once the store is lost, so at first there is none.
    let fixed = REST.replace("randAlphaNum 16", ".Values.value");
    let files = [("templates/0000-driver.yaml", WORKLOAD), ("templates/rest.yaml", &fixed)];
    let chart = site.deploy("settled", &files, json!({"value": "1"})).await["spec"]["chart"].take();
    site.ready("settled").await;
    site.node_has_states("settled-0", "settled", &["settled-0000"]).await;
    let costs = async |site: &Site, chart: &Value| {
        some_refreshes(site, chart).await;
        (site.helm_runs().len(), site.writes().await)
    };
    // The events of an installation are written after its status.
    let final_costs = async |site: &Site| {
        eventually("the last write", async || {
            let first = costs(site, &chart).await;
            (costs(site, &chart).await == first).then_some(first)
        })
        .await
    };
    let before = final_costs(site).await;
    assert_ne!(before.0, 0);
    assert_eq!(costs(site, &chart).await, before, "while it runs");

    let held = objects(site).await;
    site.mesh.process(Part::Chart).kill();
    fs::remove_dir_all(site.mesh.data_dir().join("chart")).unwrap();
    site.mesh.process(Part::Chart).restart().await;
    site.release("settled", "ready again", |status| status.phase() == Phase::Ready).await;
    // Only an apply can tell that an object has not drifted meanwhile, and it changes nothing.
    let writes = costs(site, &chart).await.1 - before.1;
    assert!(writes <= 3, "{writes} writes for 3 objects after the loss of the store");
    assert_eq!(objects(site).await, held);

    let files = [("templates/0000-driver.yaml", WORKLOAD), ("templates/rest.yaml", REST)];
    let token = site.api.get("Secret settled/token").await;
    // The same version with other content, which a refresh must notice.
    site.repository.publish("settled", "1.0.0", &files);
    site.api.until("Secret settled/token", "a new token", |it| it["data"] != token["data"]).await;
    some_refreshes(site, &chart).await;
    site.ready("settled").await;
    let before = final_costs(site).await;
    site.mesh.process(Part::Chart).restart().await;
    assert_eq!(costs(site, &chart).await, before, "after kill -9");
}

pub async fn only_charts_miss_helm(site: &mut Site) {
    let token = site.api.get("Secret settled/token").await;
    fs::remove_file(site.path("helm")).unwrap();
    site.mesh.process(Part::Chart).restart().await;
    site.edit("settled", json!({"set": {"value": "2"}})).await;
    site.condition("settled", "Errored", "FailedToDeployChart", "helm").await;
    assert_eq!(site.api.get("Secret settled/token").await, token);
    assert_eq!(site.api.list("DaemonSet settled/").await.len(), 1);
    site.mesh.cli(["get", "hosts"]).succeeds().await;

    site.install_helm();
    site.ready("settled").await;
}

pub async fn the_last_good_chart_outlasts_a_restart(site: &mut Site) {
    let chart = site.deploy("reserve", &[("templates/a.yaml", &config_map("a"))], json!({})).await;
    site.ready("reserve").await;
    let folder = "/private/reserve/1.0.0";
    assert!(chart["spec"]["chart"]["repository"]["url"].as_str().unwrap().ends_with(folder));
    let repairs = async |site: &mut Site, reason, words| {
        site.condition("reserve", "Errored", reason, words).await;
        site.mesh.process(Part::Chart).kill();
        site.api.delete("ConfigMap reserve/a").await;
        site.mesh.process(Part::Chart).restart().await;
        site.api.appears("ConfigMap reserve/a").await;
    };
    site.repository.publish("reserve", "1.0.0", &[("templates/a.yaml", r#"{{ fail "oops" }}"#)]);
    repairs(site, "FailedToDeployChart", "oops").await;
    site.repository.put(&format!("{folder}/index.yaml"), "[");
    repairs(site, "ChartFailure", "index.yaml").await;
}
