//! What is lost never costs a server its disks, its power or its uptime.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use rackwright_manifests::metal3::keys::{DELETE_FOR_MOVE_ANNOTATION, STATUS_ANNOTATION};
use rackwright_manifests::metal3::{BareMetalHost, HardwareData};
use rackwright_proto::inventory::v1::HostState;
use rackwright_sim::{HoldPoint, RedfishWrite};
use rustix::process::Signal;

use super::site::{Site, progress};
use crate::support::{Cluster, DEADLINE, eventually};

#[tokio::test]
async fn a_new_store_adopts_what_is_provisioned_and_asks_before_writing_again() {
    let mut site = Site::start().await;
    site.provision(0).await;
    let hold = site.lab.rack.host(1).hold(HoldPoint::DiskWrite);
    site.enrol(1, &site.lab.image_yaml()).await;
    hold.reached(DEADLINE).await.unwrap();
    let before = [site.effects(0), site.effects(1)];

    site.replace_store().await;
    site.host_where(1, "awaiting a retry", |host| progress(host).contains("rackwright retry"))
        .await;
    site.stored_where(0, |status| status.state() == HostState::Provisioned).await;
    site.polled(0).await;
    assert_eq!([site.effects(0), site.effects(1)], before);
    site.state(0, "provisioned").await;
    assert_eq!(site.events("ProvisioningComplete").await.len(), 1);

    hold.discard();
    site.mesh.cli(["retry", "host-1", "-n", &site.namespace]).succeeds().await;
    site.state(1, "provisioned").await;
    assert!(site.lab.rack.host(1).disk(0).holds(&site.lab.image).unwrap());
    assert_eq!(site.effects(0), before[0]);
}

#[tokio::test]
async fn no_disk_is_written_while_the_gateway_is_down() {
    let mut site = Site::with_short_lease().await;
    let hold = site.lab.rack.host(0).hold(HoldPoint::Before(RedfishWrite::PowerOn));
    site.enrol(0, &site.lab.image_yaml()).await;
    hold.reached(DEADLINE).await.unwrap();
    site.events("Registered").await;
    site.gateway = None;
    hold.release();

    site.stored_where(0, |status| {
        status.activity.as_ref().is_some_and(|it| it.message.contains("waiting for Kubernetes"))
    })
    .await;
    // The next gateway first has to sit out the Lease, which gives a stray write its chance.
    let hold = site.lab.rack.host(0).hold(HoldPoint::DiskWrite);
    assert_eq!(site.lab.rack.host(0).counts().disk_writes, 0);
    site.start_gateway().await;
    hold.reached(DEADLINE).await.unwrap();
    let recorded = site.api::<BareMetalHost>().get("host-0").await.unwrap().status.unwrap();
    assert_eq!(recorded.provisioning.state.as_str(), "provisioning");
    hold.release();

    site.state(0, "provisioned").await;
    site.events("ProvisioningComplete").await;
    for reason in ["Registered", "InspectionComplete"] {
        assert_eq!(site.events(reason).await.len(), 1, "{reason}");
    }
}

#[tokio::test]
async fn a_host_that_vanishes_or_moves_is_forgotten_untouched() {
    let mut site = Site::start().await;
    tokio::join!(site.provision(0), site.provision(1));
    let before = [site.effects(0), site.effects(1)];

    site.kubectl(&format!("annotate bmh host-1 {DELETE_FOR_MOVE_ANNOTATION}=")).await;
    site.kubectl("delete bmh host-1").await;

    site.stop_gateway().await;
    site.kubectl(r#"patch bmh host-0 --type=merge -p {"metadata":{"finalizers":null}}"#).await;
    site.kubectl("delete bmh host-0").await;
    site.start_gateway().await;

    site.inventory_empties().await;
    for name in ["host-0", "host-1"] {
        site.gone::<HardwareData>(name).await;
        site.gone::<Secret>(&format!("{name}-bmc")).await;
    }
    assert_eq!([site.effects(0), site.effects(1)], before);
}

#[tokio::test]
async fn a_status_annotation_restores_a_host_untouched() {
    let site = Site::start().await;
    let status = site.provision(0).await.status.unwrap();
    let before = site.effects(0);
    site.kubectl(&format!("annotate bmh host-0 {DELETE_FOR_MOVE_ANNOTATION}=")).await;
    site.kubectl("delete bmh host-0").await;
    site.gone::<Secret>("host-0-bmc").await;

    let annotated = |value: &str| {
        site.annotated_manifests(0, STATUS_ANNOTATION, value) + &site.lab.image_yaml()
    };
    site.apply(&annotated("{\"provisioning\":")).await;
    site.events("HostUnreadable").await;
    site.apply(&annotated(&serde_json::to_string(&status).unwrap())).await;
    site.state(0, "provisioned").await;
    site.host_where(0, "rid of its annotation", |host| {
        !host.annotations().contains_key(STATUS_ANNOTATION)
    })
    .await;
    site.polled(0).await;
    assert_eq!(site.effects(0), before);
}

#[tokio::test]
async fn another_gateway_takes_over() {
    let mut site = Site::with_short_lease().await;
    site.enrol(0, "").await;
    site.state(0, "available").await;
    let standby = site.mesh.another_gateway().await;
    eventually("the second gateway to stand by", async || {
        standby.log().contains("another gateway holds it").then_some(())
    })
    .await;
    assert!(!standby.log().contains("now leads"));

    // Replacing the first gateway kills it, so its Lease has to expire.
    site.gateway = Some(standby);
    site.enrol(1, "").await;
    site.state(1, "available").await;

    // A leader gives way when it finds the Lease taken, and leads again once that has expired.
    let terms = |site: &Site| site.gateway().log().matches("now leads").count();
    let before = terms(&site);
    let theft = r#"{"spec":{"holderIdentity":"another"}}"#;
    site.kubectl(&format!("patch lease rackwright-gateway --type=merge -p {theft}")).await;
    eventually("another term", async || (terms(&site) > before).then_some(())).await;
    assert!(site.gateway().log().contains("the Lease is lost"));

    site.stop_gateway().await;
    let lease = site.api::<Lease>().get("rackwright-gateway").await.unwrap();
    assert_eq!(lease.spec.unwrap().holder_identity, None);
}

#[tokio::test]
async fn a_leader_that_is_cut_off_stops_and_later_carries_on() {
    let site = Site::serving_all_of(Cluster::private().await).await;
    site.provision(0).await;
    let before = site.effects(0);

    site.cluster.api_server().signal(Signal::STOP);
    eventually("the gateway to stop leading", async || {
        site.gateway().metrics().await.contains("rackwright_gateway_leader 0").then_some(())
    })
    .await;
    site.cluster.api_server().signal(Signal::CONT);

    site.enrol(1, "").await;
    site.state(1, "available").await;
    assert_eq!(site.effects(0), before);
}

#[tokio::test]
async fn an_undecodable_host_holds_up_no_other() {
    let mut site = Site::serving_all_of(Cluster::private().await).await;
    site.stop_gateway().await;
    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/description";
    let loosen = format!(r#"[{{"op":"replace","path":"{field}/type","value":"boolean"}}]"#);
    site.kubectl(&format!("patch crd baremetalhosts.metal3.io --type=json -p {loosen}")).await;
    eventually("the new schema to be served", async || {
        let apply = site.cluster.kubectl(&format!("apply -n {} -f -", site.namespace));
        let output = apply.stdin(site.manifests(0) + "  description: true\n").output().await;
        output.code.filter(|code| *code == 0)
    })
    .await;

    site.start_gateway().await;
    site.enrol(1, "").await;
    site.state(1, "available").await;
    site.events("HostUnreadable").await;
    assert_eq!(site.stored(0).await, None);

    site.enrol(0, "").await;
    site.state(0, "available").await;
}
