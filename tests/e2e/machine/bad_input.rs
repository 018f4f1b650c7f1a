//! Each mistake becomes a condition, and heals once it is mended.

use rackwright_sim::moc::{Kind, Operation};
use serde_json::json;

use super::rig::*;
use crate::support::eventually;

pub async fn an_expired_token(site: &Site) {
    let workload = site.workload("token").await;
    workload.create(json!({"spec": workload.plain_spec()})).await;
    let (cluster, reason) = (workload.own(CLUSTER), "ClusterReconciliationFailed");
    workload.hindered(&cluster, "NetworkInfrastructureReady", reason, "token has expired").await;
    site.assert_nothing_named("token");

    site.api.patch(LOGIN, json!({"stringData": {"value": site.agent.new_token()}})).await;
    workload.provisioned().await;
    workload.holds(&cluster, "Ready").await;
}

pub async fn exhausted_capacity(site: &Site) {
    let workload = site.plain_cluster("full").await;
    site.agent.set_capacity(site.agent.contents().vms.len());
    workload.add_machine("full-0", Duty::Worker, machine_spec()).await;
    for kind in [VM, MACHINE] {
        let what = workload.what(kind, "full-0");
        workload.hindered(&what, "VMRunning", "OutOfCapacity", "room for only").await;
    }
    site.agent.set_capacity(usize::MAX);
    heals(site, &workload, "full-0").await;
}

pub async fn an_unknown_size(site: &Site) {
    let sizes = ["Standard_Huge", "Default", "A2_v2", "NC96_H100"];
    a_bad_field(site, "size", ("vmSize", "Standard_Huge"), &sizes).await;
}

pub async fn a_bad_key(site: &Site) {
    a_bad_field(site, "key", ("sshPublicKey", KEY_LINE), &["encode it with base64"]).await;
}

pub async fn a_missing_bootstrap_secret(site: &Site) {
    let workload = site.plain_cluster("unfed").await;
    for name in ["unfed-0", "unfed-1"] {
        workload.add_bare_machine(name, Duty::Worker, json!({"spec": machine_spec()})).await;
        let (machine, secret) = (workload.what(MACHINE, name), format!("{name}-data"));
        workload.hindered(&machine, "VMRunning", "VMProvisionFailed", &secret).await;
        site.assert_nothing_named(name);
    }
    // The wait does not hold up a deletion.
    workload.delete_machine("unfed-1").await;
    workload.add_bootstrap_data("unfed-0").await;
    heals(site, &workload, "unfed-0").await;
}

async fn a_bad_field(site: &Site, cluster: &str, (field, value): (&str, &str), words: &[&str]) {
    let (workload, name) = (site.plain_cluster(cluster).await, format!("{cluster}-0"));
    let (machine, mut spec) = (workload.what(MACHINE, &name), machine_spec());
    spec[field] = value.into();
    workload.add_machine(&name, Duty::Worker, spec).await;
    for words in words {
        workload.hindered(&machine, "VMRunning", "VMProvisionFailed", words).await;
    }
    site.assert_nothing_named(&name);
    site.api.patch(&machine, json!({"spec": machine_spec()})).await;
    heals(site, &workload, &name).await;
}

async fn heals(site: &Site, workload: &Workload, name: &str) {
    workload.machine_is_ready(name).await;
    let machine = workload.holds(&workload.what(MACHINE, name), "Ready").await;
    assert_eq!(condition(&machine, "VMRunning")["status"], "True");
    let once = [(Kind::Nic, format!("{name}-nic")), (Kind::Vm, name.into())];
    assert_eq!(site.writes(name), once.map(|(kind, name)| (Operation::Post, kind, name)));
}

pub async fn a_bad_login_that_is_deleted(site: &Site) {
    let (workload, secret) = (site.workload("login").await, "Secret login/azurestackhcilogintoken");
    site.api.create(secret, json!({"stringData": {"value": "name: only"}})).await;
    let logins = || site.mesh.machine_cli(["get", "hcilogins", "-n", "login"]).succeeds();
    eventually("the login", async || logins().await.contains("no token").then_some(())).await;
    workload.create(json!({"spec": workload.plain_spec()})).await;
    let (cluster, reason) = (workload.own(CLUSTER), "ClusterReconciliationFailed");
    workload.hindered(&cluster, "NetworkInfrastructureReady", reason, "has no token").await;

    site.api.delete(secret).await;
    workload.provisioned().await;
}
