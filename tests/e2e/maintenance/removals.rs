//! Machines that Cluster API is removing, with the test in Cluster API's place.

use rackwright_proto::maintenance::v1::{ClaimState, ListClaimsRequest};
use serde_json::{Value, json};

use super::clusters::create_with_crd;
use super::fleet::{create, get, pod, pod_names};
use super::repairman_site::Site;
use crate::support::eventually;

fn machine(name: &str, node: Value) -> Value {
    json!({
        "apiVersion": "cluster.x-k8s.io/v1beta1",
        "kind": "Machine",
        "metadata": {"name": name, "finalizers": ["cluster.x-k8s.io/machine"]},
        "spec": {"clusterName": "edge", "infrastructureRef": {"kind": "AzureStackHCIMachine"}},
        "status": {"nodeRef": node},
    })
}

/// Waits until exactly these Machines have claims, in these states.
async fn until_claims(site: &Site, wanted: &[(&str, ClaimState)]) {
    eventually(&format!("{wanted:?}"), async || {
        let listed = site.mesh.claims().list_claims(ListClaimsRequest::default()).await.ok()?;
        let claims = listed.into_inner().claims;
        let found = claims.iter().filter_map(|claim| {
            let machine = claim.spec.as_ref()?.owner.strip_prefix("cluster-api/default/")?;
            Some((machine, claim.status.as_ref()?.state()))
        });
        let mut found: Vec<_> = found.collect();
        found.sort();
        (found == wanted).then_some(())
    })
    .await;
}

async fn finish_removal(site: &Site, machine: &str) {
    let unheld = r#"{"metadata":{"finalizers":null}}"#;
    site.kubectl(&format!("patch machine {machine} --type=merge -p {unheld}")).await;
}

/// Needs the idle nodes n0 to n2 under a limit of one, the default account, and no request.
pub async fn a_removal_takes_a_slot_without_queueing(site: &mut Site) {
    use ClaimState::{Queued, Working};
    let mut at_home = Vec::new();
    for name in ["n0", "n1"] {
        let uid = get(&site.cluster, &format!("node {name}")).await["metadata"]["uid"].take();
        at_home.push(machine(name, json!({"name": name, "uid": uid})));
    }
    // Its node has a namesake here, but is in a cluster that maintenance does not follow.
    create_with_crd(&site.cluster, "Namespaced", machine("far", json!({"name": "n2"}))).await;
    create(&site.cluster, &at_home).await;
    create(&site.cluster, &[pod("stays", "n1")]).await;

    // The limit is used up, and n0 is in a window already.
    site.request([0]).await;
    site.until("maintenancerequest n0", |it| it["spec"]["state"] == "Approved").await;
    site.kubectl("delete machines --all --wait=false").await;
    let all = [("far", Queued), ("n0", Working), ("n1", Working)];
    until_claims(site, &all).await;
    assert_eq!(get(&site.cluster, "node n1").await["spec"]["unschedulable"], Value::Null);
    assert_eq!(pod_names(&site.cluster).await, "stays");

    site.set("n0", "Completed").await;
    site.request([2]).await;
    site.replace_store_and_sync().await;
    until_claims(site, &all).await;

    finish_removal(site, "n0").await;
    until_claims(site, &[("far", Queued), ("n1", Working)]).await;
    assert_ne!(get(&site.cluster, "maintenancerequest n2").await["spec"]["state"], "Approved");
    site.kubectl("delete node n1").await;
    site.until("maintenancerequest n2", |it| it["spec"]["state"] == "Approved").await;

    finish_removal(site, "n1").await;
    finish_removal(site, "far").await;
    until_claims(site, &[]).await;
}
