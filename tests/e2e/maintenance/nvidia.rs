//! NVIDIA's NodeMaintenance, through the gateway.

use serde_json::{Value, json};

use super::fleet::{create, default_account, get, pod, pod_names};
use super::removals::a_removal_takes_a_slot_without_queueing;
use super::repairman_site::Site;
use crate::support::Cluster;

fn node_maintenance(name: &str, node: &str) -> Value {
    json!({
        "apiVersion": "maintenance.nvidia.com/v1alpha1",
        "kind": "NodeMaintenance",
        "metadata": {"name": name},
        "spec": {"requestorID": "driver.example.com", "nodeName": node, "drainSpec": {}},
    })
}

fn ready(object: &Value) -> &Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null)
}

async fn is_cordoned(site: &Site, node: &str) -> bool {
    get(&site.cluster, &format!("node {node}")).await["spec"]["unschedulable"] == true
}

#[tokio::test]
async fn a_node_maintenance_shares_the_budget_and_is_ready_after_its_drain() {
    let mut site = Site::start(Cluster::private().await, 3).await;
    site.limit(34, 1).await;
    let mut witness = site.witness(1).await;
    site.request([0]).await;
    witness.until_approved(&["n0"]).await;

    let mut shared = node_maintenance("driver", "n1");
    shared["spec"]["additionalRequestors"] = json!(["other.example.com"]);
    create(&site.cluster, &[default_account(), pod("app", "n1"), shared]).await;
    let names_n0 = |it: &Value| ready(it)["message"].as_str().is_some_and(|it| it.contains("n0"));
    assert_eq!(ready(&site.until("nodemaintenance driver", names_n0).await)["reason"], "Pending");
    assert!(!is_cordoned(&site, "n1").await);

    site.set("n0", "Completed").await;
    let object = site.until("nodemaintenance driver", |it| ready(it)["status"] == "True").await;
    assert_eq!(object["metadata"]["finalizers"], json!(["maintenance.nvidia.com/finalizer"]));
    assert_eq!(pod_names(&site.cluster).await, "");
    site.until("nodemaintenance driver", |it| it["status"]["drain"]["drainProgress"] == 100).await;

    // Neither a deletion while it is shared nor the loss of the store takes its node away.
    site.kubectl("delete nodemaintenance driver --wait=false").await;
    site.replace_store_and_sync().await;
    site.request([2]).await;
    assert!(site.event("n2", "MaintenanceWaiting").await.contains("n1"));
    assert!(is_cordoned(&site, "n1").await);
    assert_eq!(ready(&get(&site.cluster, "nodemaintenance driver").await)["status"], "True");

    let leave = r#"{"spec":{"additionalRequestors":null}}"#;
    site.kubectl(&format!("patch nodemaintenance driver --type=merge -p {leave}")).await;
    site.until("nodemaintenances", |list| list["items"] == json!([])).await;
    assert!(!is_cordoned(&site, "n1").await);
    witness.until_approved(&["n2"]).await;
    site.set("n2", "Completed").await;

    let mut abandoned = node_maintenance("abandoned", "n1");
    abandoned["metadata"]["annotations"] = json!({"rackwright.io/lease": "1s"});
    create(&site.cluster, &[abandoned]).await;
    site.event("abandoned", "MaintenanceExpired").await;
    site.until("nodemaintenances", |list| list["items"] == json!([])).await;
    assert!(!is_cordoned(&site, "n1").await);

    // An API server takes long to start, so this scenario borrows it.
    site.kubectl("delete maintenancerequests --all").await;
    a_removal_takes_a_slot_without_queueing(&mut site).await;
}
