//! Part of a fleet moves over from baremetal-operator, whose part the test plays, and back.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use rackwright_manifests::metal3::firmware::HostFirmwareSettings;
use rackwright_manifests::metal3::keys::*;
use rackwright_manifests::metal3::{
    BareMetalHost, BmcEventSubscription, HardwareData, PreprovisioningImage,
};
use rackwright_mesh::Role;
use rackwright_proto::firmware::v1::GetBiosIntentRequest;
use rackwright_proto::firmware::v1::bios_intent_service_client::BiosIntentServiceClient;
use serde_json::json;

use super::site::{Site, object, state};
use crate::support::{Port, eventually, side_by_side};

const HANDOVER: &str = "rackwright.io/handover";

#[tokio::test]
async fn hosts_are_handed_over_and_back_and_the_others_are_never_written() {
    let (mut site, listener) = (Site::of(4).await, Port::reserve());
    let subscription = |name: &str| {
        let spec = json!({"hostName": name, "destination": format!("http://{listener}/")});
        object("BMCEventSubscription", name, spec)
    };
    site.apply(&subscription("host-0")).await;
    tokio::join!(site.provision(0), site.provision(1), site.provision(2));
    let made = |it: &BmcEventSubscription| {
        it.status.as_ref().is_some_and(|it| !it.subscription_id.is_empty())
    };
    site.object_where("host-0", "made", made).await;
    site.object_where("host-0", "made", |it: &HostFirmwareSettings| it.status.is_some()).await;

    // From here on, they all stand for hosts that baremetal-operator has provisioned.
    site.restart_gateway("--host-selector=rack=a --preprovisioning-images=build").await;
    site.inventory_empties().await;

    // Each of these would get a finalizer, an owner or a label, or lose a finalizer.
    let stray = |kind: &str, version: &str, finalizer: &str| {
        let metadata = json!({"name": "host-3-former", "finalizers": [finalizer]});
        format!("---\n{}\n", json!({"apiVersion": version, "kind": kind, "metadata": metadata}))
    };
    let theirs = [
        site.manifests(3),
        subscription("host-3"),
        object("DataImage", "host-3", json!({"url": site.lab.files.url("data.iso")})),
        object("HostFirmwareSettings", "host-3", json!({"settings": {}})),
        object("HostUpdatePolicy", "host-3", json!({})),
        object("PreprovisioningImage", "host-3", json!({"acceptFormats": ["iso"]})),
        stray("Secret", "v1", SECRET_FINALIZER),
        stray("HardwareData", "metal3.io/v1alpha1", HARDWARE_DATA_FINALIZER),
    ];
    let created =
        site.cluster.kubectl("create -f - -o jsonpath={.metadata.resourceVersion}{\"\\n\"}");
    let created = created.args(["-n", &site.namespace]).stdin(theirs.concat()).succeeds().await;

    side_by_side!(
        a_host_is_taken_once_ironic_has_let_go_and_is_given_back(&site),
        a_host_that_leaves_and_is_deleted_at_once_keeps_its_disks(&site),
        a_deletion_cleans_once_the_host_does_not_show_detached(&site),
    );
    let versions = site.versions("host-3").await;
    assert_eq!(versions.len(), created.lines().count(), "{versions:?}");
    for row in versions {
        assert!(created.lines().any(|version| row.ends_with(&format!(" {version}"))), "{row}");
    }
    assert_eq!(site.lab.rack.host(3).counts().requests, 0);

    // A namespace that is no longer served is given up in the same way.
    site.kubectl("label bmh host-0 rack=a").await;
    eventually("the host to be adopted", async || site.stored(0).await).await;
    site.polled(0).await;
    site.stop_gateway().await;
    let before = (site.effects(0), site.versions("host-0").await);
    let other = site.cluster.own_namespace().await;
    site.gateway =
        Some(site.mesh.another_gateway_with(&format!("--watch-namespace={other}")).await);
    site.inventory_empties().await;
    assert_eq!((site.effects(0), site.versions("host-0").await), before);
}

async fn offer(site: &Site, index: usize) {
    site.kubectl(&format!("annotate bmh host-{index} {DETACHED_ANNOTATION}={HANDOVER}")).await;
    site.kubectl(&format!("label bmh host-{index} rack=a")).await;
}

/// baremetal-operator says that Ironic has forgotten the host.
async fn let_go(site: &Site, index: usize) -> BareMetalHost {
    let detached = json!({"status": {"operationalStatus": "detached"}});
    site.patch(&format!("bmh host-{index} --subresource=status"), detached).await;
    site.host_where(index, "taken", |host| {
        host.status.as_ref().is_some_and(|status| status.operational_status.as_str() == "OK")
    })
    .await
}

async fn firmware_holds_settings(site: &Site, wanted: bool) {
    let intents = BiosIntentServiceClient::new(site.mesh.channel(Role::Admin, Role::Firmware));
    let request = GetBiosIntentRequest { namespace: site.namespace.clone(), name: "host-0".into() };
    eventually("firmware to follow the selector", async || {
        let reply = intents.clone().get_bios_intent(request.clone()).await;
        (reply.map(drop).map_err(|status| status.code())
            == wanted.then_some(()).ok_or(tonic::Code::NotFound))
        .then_some(())
    })
    .await;
}

async fn a_host_is_taken_once_ironic_has_let_go_and_is_given_back(site: &Site) {
    let server = site.lab.rack.host(0);
    let subscriptions = || Vec::from_iter(server.subscriptions().into_iter().map(|it| it.id));
    let before = (site.effects(0), subscriptions());
    firmware_holds_settings(site, false).await;
    offer(site, 0).await;
    eventually("the handover to wait", async || {
        let log = site.gateway().log();
        log.lines()
            .any(|line| line.contains("has not detached it") && line.contains("host-0"))
            .then_some(())
    })
    .await;
    assert_eq!(site.stored(0).await, None);

    let host = let_go(site, 0).await;
    assert_eq!(
        host.annotations()[PAUSED_ANNOTATION],
        format!("{HANDOVER}/{}", host.uid().unwrap())
    );
    firmware_holds_settings(site, true).await;
    site.polled(0).await;
    assert_eq!((site.effects(0), subscriptions()), before);
    site.power_cycle(0).await;
    site.polled(0).await;

    let before = (site.effects(0), subscriptions());
    site.kubectl("label bmh host-0 rack-").await;
    site.forgotten(0).await;
    firmware_holds_settings(site, false).await;
    site.kubectl(&format!("annotate bmh host-0 {DETACHED_ANNOTATION}- {PAUSED_ANNOTATION}-")).await;
    let host = site.state(0, "provisioned").await;
    assert_eq!(host.finalizers(), [HOST_FINALIZER]);
    let status = host.status.unwrap();
    assert_eq!((status.operational_status.as_str(), status.powered_on), ("OK", true));
    assert_eq!(status.provisioning.image.url, site.lab.image_url());
    assert_eq!(
        site.api::<Secret>().get("host-0-bmc").await.unwrap().finalizers(),
        [SECRET_FINALIZER]
    );
    assert_eq!((site.effects(0), subscriptions()), before);
}

async fn a_host_that_leaves_and_is_deleted_at_once_keeps_its_disks(site: &Site) {
    let before = site.effects(1);
    site.kubectl("label bmh host-1 rack=a").await;
    site.polled(1).await;

    let (hosts, unlabel) = (site.api::<BareMetalHost>(), json!({"metadata": {"labels": null}}));
    hosts.patch("host-1", &Default::default(), &kube::api::Patch::Merge(unlabel)).await.unwrap();
    hosts.delete("host-1", &Default::default()).await.unwrap();
    site.forgotten(1).await;
    eventually("its Secret to be forgotten", async || {
        (!site.stored_secrets().await.contains(&"host-1-bmc".into())).then_some(())
    })
    .await;

    let host = hosts.get("host-1").await.unwrap();
    assert_eq!(
        (state(&host), host.finalizers()),
        ("provisioned", &[HOST_FINALIZER.to_owned()][..])
    );
    assert_eq!(
        site.api::<HardwareData>().get("host-1").await.unwrap().finalizers(),
        [HARDWARE_DATA_FINALIZER]
    );
    assert_eq!(
        site.api::<Secret>().get("host-1-bmc").await.unwrap().finalizers(),
        [SECRET_FINALIZER]
    );
    assert_eq!(site.effects(1), before);
}

async fn a_deletion_cleans_once_the_host_does_not_show_detached(site: &Site) {
    offer(site, 2).await;
    let_go(site, 2).await;
    site.kubectl("annotate bmh host-2 baremetalhost.metal3.io/detached-").await;
    site.kubectl("delete bmh host-2").await;
    assert!(!site.lab.rack.host(2).disk(0).is_bootable().unwrap());
    site.gone::<Secret>("host-2-bmc").await;
    site.gone::<HardwareData>("host-2").await;
    site.gone::<PreprovisioningImage>("host-2").await;
}
