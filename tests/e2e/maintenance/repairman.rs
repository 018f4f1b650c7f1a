//! repairman's kinds and MaintenancePolicy, through the gateway.

use std::fs;

use rackwright_manifests::repairman::RequestState::{Approved, Completed, Pending};
use rackwright_proto::maintenance::v1::{
    ListClaimsRequest, ListWindowsRequest, ReleaseWindowRequest,
};
use serde_json::{Value, json};

use super::fleet::{create, get};
use super::repairman_site::{Site, Witness, repairman};
use crate::support::{Cluster, Part, corpus, eventually, rackwright};

/// Once all `slots` are taken, completes half of the work and starts the rest. False at the end.
async fn work(site: &Site, witness: &mut Witness, total: usize, slots: usize) -> bool {
    let done = witness.those(Completed).len();
    witness
        .until("every slot to be taken", |seen| seen.granted().len() == slots.min(total - done))
        .await;
    for name in witness.those(Approved) {
        site.set(&name, "InProgress").await;
    }
    let finished = Vec::from_iter(witness.granted().into_iter().take(slots / 2));
    for name in &finished {
        site.set(name, "Completed").await;
    }
    let done = done + finished.len();
    witness.until("the completions", |seen| seen.those(Completed).len() == done).await;
    done < total
}

async fn until_nothing_is_held(site: &Site) {
    site.until("maintenancewindows", |list| list["items"] == json!([])).await;
    let claims = site.mesh.claims().list_claims(ListClaimsRequest::default()).await.unwrap();
    assert_eq!(claims.into_inner().claims, []);
}

#[tokio::test]
async fn a_hundred_requests_keep_to_their_limit_through_crashes_and_a_lost_store() {
    let mut site = Site::start(Cluster::private().await, 100).await;
    site.limit(10, 10).await;
    site.event("node", "UpdatedLimits").await;
    let mut witness = site.witness(10).await;
    site.request(0..100).await;

    // Most blows land while freed slots are being handed on.
    let mut round = 0;
    while work(&site, &mut witness, 100, 10).await {
        round += 1;
        match round {
            2 => site.mesh.process(Part::Maintenance).restart().await,
            4 => site.mesh.process(Part::Gateway).restart().await,
            6 => site.replace_store().await,
            8 => {
                witness.until("full slots", |seen| seen.granted().len() == 10).await;
                site.replace_store_and_sync().await;
            }
            10 => {
                site.mesh.process(Part::Gateway).kill();
                site.kubectl("delete maintenancewindows --all --wait=false").await;
                site.replace_store().await;
                site.mesh.process(Part::Gateway).restart().await;
            }
            _ => {}
        }
    }
    until_nothing_is_held(&site).await;
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn requests_are_served_under_repairmans_own_crds() {
    let theirs = ["requests", "limits", "selectors"].map(|kind| {
        let file = format!("maintenance/crds/repairman.k8s.io_maintenance{kind}.yaml");
        fs::read_to_string(corpus(&file)).unwrap()
    });
    let cluster = Cluster::start().await;
    cluster.install_crds(&theirs.join("\n---\n")).await;
    let mut site = Site::start(cluster, 12).await;
    site.limit(34, 4).await;
    let mut witness = site.witness(4).await;
    site.request(0..12).await;
    work(&site, &mut witness, 12, 4).await;
    site.replace_store().await;
    while work(&site, &mut witness, 12, 4).await {}
    let windows = async || {
        site.mesh
            .windows()
            .list_windows(ListWindowsRequest::default())
            .await
            .ok()
            .filter(|it| it.get_ref().windows.is_empty())
    };
    eventually("the end of every window", windows).await;
}

async fn our_crds(wanted: impl Fn(&str) -> bool) -> String {
    let all = rackwright(["crds"]).succeeds().await;
    Vec::from_iter(all.split("\n---\n").filter(|crd| wanted(crd))).join("\n---\n")
}

#[tokio::test]
async fn a_slot_is_handed_on_however_its_request_ends() {
    let site = Site::start(Cluster::private().await, 5).await;
    site.limit(20, 1).await;
    let mut witness = site.witness(1).await;
    site.request([0]).await;
    witness.until_approved(&["n0"]).await;
    site.event("n0", "MaintenanceApproved").await;
    site.request([1]).await;
    assert!(site.event("n1", "MaintenanceWaiting").await.contains("n0"));

    site.set("n0", "Pending").await;
    witness.until_approved(&["n1"]).await;

    // A deleted mirror comes back.
    let is_one = |list: &Value| list["items"].as_array().unwrap().len() == 1;
    site.kubectl("delete maintenancewindows --all --wait=false").await;
    let mirror = &site.until("maintenancewindows", is_one).await["items"][0];
    let name = mirror["metadata"]["name"].as_str().unwrap().into();
    let release = ReleaseWindowRequest { name, reason: "it is stuck".into(), ..Default::default() };
    site.mesh.windows().release_window(release).await.unwrap();
    witness.until_approved(&["n0"]).await;
    assert_eq!(witness.those(Completed), ["n1"]);
    assert!(site.event("n1", "MaintenanceFailed").await.contains("it is stuck"));

    // Any edit renews the lease.
    let expiry = async || {
        let claims = site
            .mesh
            .claims()
            .list_claims(ListClaimsRequest::default())
            .await
            .unwrap()
            .into_inner()
            .claims;
        let granted =
            claims.into_iter().find(|claim| claim.spec.as_ref().unwrap().already_granted)?;
        granted.status?.expire_time.map(|time| (time.seconds, time.nanos))
    };
    let before = eventually("the lease", expiry).await;
    site.kubectl("annotate maintenancerequest n0 heartbeat=1").await;
    eventually("its renewal", async || expiry().await.filter(|after| *after > before)).await;

    site.request([2]).await;
    site.kubectl("annotate maintenancerequest n0 rackwright.io/lease=1s").await;
    witness.until_approved(&["n2"]).await;
    site.event("n0", "MaintenanceExpired").await;

    site.request([3]).await;
    site.kubectl("delete node n2").await;
    witness.until_approved(&["n3"]).await;

    site.kubectl(r#"patch maintenancerequest n3 --type=merge -p {"spec":{"name":"n4"}}"#).await;
    let node = |list: &Value| list["items"][0]["spec"]["target"]["node"]["name"].clone();
    site.until("maintenancewindows", |list| is_one(list) && node(list) == "n4").await;
    site.kubectl("delete maintenancerequest n3").await;
    until_nothing_is_held(&site).await;
}

#[tokio::test]
async fn selectors_and_policies_are_served_once_their_crds_arrive() {
    let mut site = Site::start(Cluster::start().await, 4).await;
    site.mesh.process(Part::Gateway).line_after("maintenance is in sync").await;
    let is_window = |crd: &str| crd.contains("name: maintenancewindows.rackwright.io");
    site.cluster.install_crds(&our_crds(|crd| !is_window(crd)).await).await;
    site.limit(25, 1).await;
    let mut witness = site.witness(1).await;

    site.kubectl("label node n0 n1 n2 rack=a").await;
    let rack = json!({"nodeSelector": {"matchLabels": {"rack": "a"}}});
    create(&site.cluster, &[repairman("MaintenanceSelector", "rack", rack)]).await;
    witness.until("an approval", |seen| seen.granted().len() == 1).await;
    site.until("maintenanceselector rack", |it| it["status"]["pending"] == 2).await;
    site.cluster.install_crds(&our_crds(is_window).await).await;
    site.set(&witness.granted()[0], "Completed").await;
    witness.until("the next", |seen| seen.those(Completed).len() + seen.granted().len() == 2).await;

    // What is completed is not filed again, and what is approved is not withdrawn.
    site.mesh.process(Part::Gateway).restart().await;
    site.kubectl("label node n3 rack=a").await;
    let counts = |it: &Value| {
        json!(["total", "pending", "approved", "completed"].map(|field| &it["status"][field]))
    };
    site.until("maintenanceselector rack", |it| counts(it) == json!([4, 2, 1, 1])).await;
    site.kubectl("label node n3 rack-").await;
    site.until("maintenanceselector rack", |it| counts(it) == json!([3, 1, 1, 1])).await;
    site.kubectl("delete maintenanceselector rack").await;
    witness.until("the withdrawal", |seen| seen.those(Pending).is_empty()).await;
    assert_eq!(
        get(&site.cluster, "maintenancerequests").await["items"].as_array().unwrap().len(),
        2
    );

    let hours = json!({"timeZone": "Mars/Olympus", "periods": [{"days": ["Sat"], "start": "01:00", "end": "05:00"}]});
    let policy = json!({
        "apiVersion": "rackwright.io/v1alpha1", "kind": "MaintenancePolicy",
        "metadata": {"name": "nights"}, "spec": {"hours": hours},
    });
    create(&site.cluster, &[policy]).await;
    let valid = |policy: &Value| policy["status"]["conditions"][0].clone();
    let verdict =
        valid(&site.until("maintenancepolicy nights", |it| valid(it)["status"] == "False").await);
    let message = verdict["message"].as_str().unwrap();
    assert!(
        message.contains("spec.hours.timeZone") && message.contains("Mars/Olympus"),
        "{message}"
    );

    // One that is deleted while the gateway is away is pruned.
    site.mesh.process(Part::Gateway).kill();
    site.kubectl("delete maintenancepolicy nights").await;
    site.mesh.process(Part::Gateway).restart().await;
    let mut policies = site.mesh.policies();
    eventually("the policy to go", async || {
        let held = policies.list_policies(tonic::Request::new(Default::default())).await.unwrap();
        held.into_inner().policies.is_empty().then_some(())
    })
    .await;
}
