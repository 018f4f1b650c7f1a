//! Annotations, and sharing a host with others.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use rackwright_manifests::metal3::HardwareData;
use rackwright_manifests::metal3::keys::*;
use rackwright_sim::Power;

use super::site::{Site, is_on};
use crate::support::eventually;

#[tokio::test]
async fn a_reboot_annotation_reboots_once_and_a_suffixed_one_holds() {
    let site = Site::start().await;
    site.provision(0).await;
    let (server, before) = (site.lab.rack.host(0), site.lab.rack.host(0).counts());

    for reboots in 1..=2 {
        site.kubectl("annotate bmh host-0 reboot.metal3.io=").await;
        site.host_where(0, "back on", |host| {
            is_on(host)
                && !host.annotations().contains_key(REBOOT_ANNOTATION)
                && server.counts().boots >= before.boots + reboots
        })
        .await;
        site.polled(0).await;
        assert_eq!(server.counts().boots, before.boots + reboots);
    }

    site.kubectl(r#"annotate bmh host-0 reboot.metal3.io/fence={"mode":"hard"}"#).await;
    site.host_where(0, "off", |host| !is_on(host)).await;
    site.polled(0).await;
    assert_eq!(server.status().power, Power::Off);
    site.kubectl("annotate bmh host-0 reboot.metal3.io/fence-").await;
    site.host_where(0, "on", is_on).await;
    assert_eq!(server.counts().boots, before.boots + 3);
    assert_eq!(server.counts().disk_writes, before.disk_writes);
}

#[tokio::test]
async fn inspecting_again_replaces_hardware_data_and_keeps_others_conditions() {
    let site = Site::start().await;
    let supplied = "apiVersion: metal3.io/v1alpha1\nkind: HardwareData\n\
                    metadata: {name: host-0}\nspec: {hardware: {hostname: supplied}}\n";
    site.apply(supplied).await;
    site.enrol(0, "  inspectionMode: disabled\n").await;
    let host = site.state(0, "available").await;
    assert_eq!(host.status.unwrap().hardware.unwrap().hostname, "supplied");

    let theirs = r#"{"type":"Theirs","status":"True","reason":"Set","message":"","lastTransitionTime":"2026-01-01T00:00:00Z"}"#;
    let add = format!(r#"[{{"op":"add","path":"/status/conditions/-","value":{theirs}}}]"#);
    site.kubectl(&format!("patch bmh host-0 --subresource=status --type=json -p {add}")).await;
    site.enrol(0, "").await;
    site.kubectl("annotate bmh host-0 inspect.metal3.io=").await;
    assert_eq!(site.events("InspectionComplete").await.len(), 1);
    let inspected = site.host_where(0, "inspected, and rid of its order", |host| {
        let hardware = host.status.as_ref().and_then(|status| status.hardware.as_ref());
        hardware.is_some_and(|it| it.hostname != "supplied")
            && !host.annotations().contains_key(INSPECT_ANNOTATION)
    });
    let host = inspected.await;
    assert_eq!(host.spec.architecture, "x86_64");
    let status = host.status.unwrap();
    assert!(status.conditions.iter().any(|condition| condition.type_ == "Theirs"));
    eventually("new HardwareData", async || {
        let data = site.api::<HardwareData>().get("host-0").await.unwrap();
        (data.spec.hardware == status.hardware).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_paused_host_is_sent_but_not_written() {
    let site = Site::start().await;
    site.apply(&site.annotated_manifests(0, PAUSED_ANNOTATION, "")).await;
    let managers = "get bmh/host-0 secret/host-0-bmc -o jsonpath={..manager}";
    eventually("inventory to be told", async || site.stored(0).await?.spec.filter(|it| it.paused))
        .await;
    site.enrol(1, "").await;
    site.state(1, "available").await;
    let writers = site.kubectl(&format!("{managers} --show-managed-fields")).await;
    assert!(writers.contains("kubectl") && !writers.contains("rackwright"), "{writers}");
    assert_eq!(site.lab.rack.host(0).counts().requests, 0);

    site.kubectl(&format!("annotate bmh host-0 {PAUSED_ANNOTATION}-")).await;
    site.state(0, "available").await;
}

#[tokio::test]
async fn a_direct_host_of_the_same_name_is_left_alone() {
    let mut site = Site::start().await;
    let unmanaged = format!(
        "apiVersion: metal3.io/v1alpha1\nkind: BareMetalHost\n\
         metadata: {{name: host-0, namespace: {}}}\nspec: {{online: false}}\n",
        site.namespace
    );
    site.mesh.apply(&unmanaged).await;
    site.enrol(0, "").await;
    site.events("HostRefused").await;

    // It holds up neither the next sync nor its own deletion.
    site.stop_gateway().await;
    site.start_gateway().await;
    eventually("the sync", async || site.gateway().log().contains("in sync").then_some(())).await;
    site.kubectl("delete bmh host-0").await;
    assert!(site.stored(0).await.unwrap().metadata.unwrap().delete_time.is_none());
    assert_eq!(site.events("HostRefused").await.len(), 1);

    site.gone::<Secret>("host-0-bmc").await;
    site.enrol(0, "").await;
    site.mesh
        .cli(["delete", "host", "host-0", "-n", &site.namespace, "--wait=false"])
        .succeeds()
        .await;
    site.state(0, "available").await;
}
