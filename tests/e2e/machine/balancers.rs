//! Scaling and upgrading load balancers.

use rackwright_proto::maintenance::v1::{
    ApplyPolicyRequest, Claim, ListClaimsRequest, Policy, PolicySpec,
};
use rackwright_proto::meta::v1::Metadata;
use rackwright_sim::moc::{Kind, Operation};
use serde_json::{Value, json};

use super::rig::*;
use crate::support::eventually;

pub async fn replicas_follow_the_spec(site: &Site) {
    let workload = site.workload("scaled").await;
    workload.create(json!({"spec": workload.balanced_spec(1)})).await;
    let endpoint = workload.provisioned().await["spec"]["controlPlaneEndpoint"].take();
    let other_port = json!({"spec": {"clusterNetwork": {"apiServerPort": 7443}}});
    site.api.patch(&workload.own("Cluster"), other_port).await;
    for replicas in [3, 2] {
        edit(&workload, json!({"replicas": replicas})).await;
        let balancer = settled(site, &workload, replicas, "1").await;
        assert_eq!(balancer["status"]["address"], endpoint["host"]);
    }
    assert_eq!(
        site.api.get(&workload.own(CLUSTER)).await["spec"]["controlPlaneEndpoint"],
        endpoint
    );
    workload.delete().await;
    site.assert_nothing_named("scaled");
}

pub async fn an_upgrade_keeps_its_replicas_and_waits_for_its_claim(site: &Site) {
    let workload = site.workload("rolled").await;
    let name = workload.balancer();
    workload.create(json!({"spec": workload.balanced_spec(2)})).await;
    workload.provisioned().await;
    settled(site, &workload, 2, "1").await;
    let serving = || named(&site.agent.contents().balancers, &name).replication_count;
    let steps = || -> Vec<_> {
        site.writes(&name).into_iter().filter(|it| it.1 == Kind::Vm).map(|it| it.0).collect()
    };

    pause_maintenance(site, &name, true).await;
    edit(&workload, json!({"image": {"version": "2"}})).await;
    let balancer = workload.what(BALANCER, &name);
    let waiting =
        workload.hindered(&balancer, "LoadBalancerReplicasReady", "Upgrading", "paused").await;
    assert_eq!(waiting["status"]["phase"], "upgrading");
    assert_eq!((claims(site, &name).await, serving()), (1, 3));
    assert_eq!(steps(), [Operation::Post; 3]);

    pause_maintenance(site, &name, false).await;
    let never_short = eventually("the end of the upgrade", async || {
        assert!(serving() >= 2, "{:?}", steps());
        (steps().len() >= 6).then_some(())
    });
    tokio::join!(never_short, settled(site, &workload, 2, "2"));
    let (add, remove) = (Operation::Post, Operation::Delete);
    assert_eq!(steps()[2..], [add, remove, add, remove]);
    eventually("the claims to go", async || (claims(site, &name).await == 0).then_some(())).await;
}

async fn edit(workload: &Workload, balancer: Value) {
    let change = json!({"spec": {"azureStackHCILoadBalancer": balancer}});
    workload.api.patch(&workload.own(CLUSTER), change).await;
}

/// Waits until just so many replicas exist, all of this version, and returns the load balancer.
async fn settled(site: &Site, workload: &Workload, replicas: usize, version: &str) -> Value {
    let name = workload.balancer();
    eventually(&format!("{replicas} replicas of {name}, version {version}"), async || {
        let objects = site.api.list(&workload.what(VM, "")).await;
        let is_current = |vm: &Value| {
            let labels = &vm["metadata"]["labels"];
            labels["msft.microsoft/os-version"] == version
                && labels["msft.microsoft/load-balancer"] == *name
        };
        (objects.len() == replicas && objects.iter().all(is_current)).then_some(())
    })
    .await;
    let is_met = |it: &Value| {
        let status = &it["status"];
        status["phase"] == "provisioned"
            && [&status["replicas"], &status["readyReplicas"]] == [replicas; 2]
    };
    let balancer = site.api.until(&workload.what(BALANCER, &name), "its replicas", is_met).await;
    // Each has a NIC and a disk.
    assert_eq!(site.names(&format!("{name}-")).len(), 3 * replicas);
    balancer
}

async fn pause_maintenance(site: &Site, balancer: &str, paused: bool) {
    let selector = format!("msft.microsoft/load-balancer={balancer}");
    let policy = Some(Policy {
        metadata: Some(Metadata { name: balancer.into(), ..Metadata::default() }),
        spec: Some(PolicySpec { selector, paused, ..PolicySpec::default() }),
        status: None,
    });
    let request = ApplyPolicyRequest { policy, validate_only: false };
    site.mesh.policies().apply_policy(request).await.unwrap();
}

async fn claims(site: &Site, balancer: &str) -> usize {
    let listed = site.mesh.claims().list_claims(ListClaimsRequest::default()).await.unwrap();
    let is_its =
        |claim: &&Claim| claim.spec.as_ref().is_some_and(|it| it.reason.contains(balancer));
    listed.get_ref().claims.iter().filter(is_its).count()
}
